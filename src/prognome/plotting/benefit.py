"""Figures of who benefits in a trial with two arms."""

from functools import partial

from matplotlib.axes import Axes

from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.accuracy import bracketed_p
from prognome.plotting.picture import Picture
from prognome.plotting.style import BLUE, GREY, RED, axes, label, legend, literal, outcome_title
from prognome.results.evaluation import Evaluation
from prognome.results.readings import regression_line
from prognome.results.records import BENEFIT_SLOPE
from prognome.results.trial import Trial

_ARM_STYLES = {"control": (BLUE, "o", "--"), "treatment": (RED, "^", "-")}


def benefit_pictures(result: Evaluation) -> list[Picture]:
    """Return what leads a trial's report and its Figure 1, if benefits could be predicted."""
    if result.benefit_bands.empty or result.benefit_bands["predicted"].isna().any():
        return []
    of_groups = (
        "People are grouped by their cross-validated predicted benefit. Dots show the observed "
        "difference between the arms in each group, with its 95% confidence interval."
    )
    p = bracketed_p(result, BENEFIT_SLOPE)
    of_people = (
        "Each person's outcome against their predicted benefit, with a regression line for each "
        f"arm.{f' Differences in benefit were tested by the benefit slope{p}.' if p else ''}"
    )
    return [
        Picture("benefit", of_groups, [partial(plot_benefit, result)]),
        Picture("arms", of_people, [partial(plot_arms, result)], (3.5, 3.0)),
    ]


def plot_benefit(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the observed benefit, with its 95% CI, in groups by the predicted benefit."""
    trial, ax, bands = _trial(result), axes(ax), result.benefit_bands
    average = result.effects.set_index("quantity").value["average_effect"]
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axhline(average, color=GREY, linestyle="--", linewidth=1, label="Average effect")
    ax.plot(bands["band"], bands["predicted"], "x", color=RED, label="Predicted")
    ax.vlines(bands["band"], bands["low"], bands["high"], color=BLUE, alpha=0.6)
    ax.plot(bands["band"], bands["observed"], "o", color=BLUE, markersize=4, label="Observed")
    ax.set(xticks=bands["band"], xlim=(0.5, len(bands) + 0.5))
    legend(ax, 2)
    y = f"{outcome_title('Benefit in', result.target.label)}\n"
    y += f"({trial.treatment} minus {trial.control})"
    x = "Groups by predicted benefit, low to high"
    if better := result.target.better:
        x += f"\n({'left' if better == 'lower' else 'right'} favours {trial.treatment})"
    return label(ax, x=x, y=y)


def plot_arms(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw each person's outcome against their predicted benefit, with a line for each arm."""
    trial, ax = _trial(result), axes(ax)
    by_person = result.of_main(result.predictions).groupby(["arm", "participant_id"])
    people = by_person[["benefit", "observed"]].mean().dropna()
    for arm, (colour, marker, line) in _ARM_STYLES.items():
        (x, y), name = people.loc[arm].to_numpy().T, f" {literal(trial.arms[arm], 18)}"
        ax.scatter(x, y, color=colour, marker=marker, label=name, **style.dots(len(people)))
        ax.plot(*regression_line(people.loc[arm], "benefit", "observed"), line, color=colour)
    ax.locator_params(nbins=5)
    legend(ax, 2)
    return label(ax, x="Predicted benefit", y=outcome_title("Observed", result.target.label))


def _trial(result: Evaluation) -> Trial:
    if not result.trial:
        raise InputError("This result has no arms to compare. Name 'arm' and 'control'.")
    return result.trial
