"""Figures of who benefits in a trial with two arms."""

import numpy as np
from matplotlib.axes import Axes

from prognome.errors import InputError
from prognome.plotting.style import (
    BLUE,
    GREY,
    RED,
    axes,
    dots,
    label,
    legend,
    literal,
    outcome_title,
)
from prognome.results.evaluation import Evaluation
from prognome.results.records import Trial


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
    trial, table = _trial(result), result.predictions
    ax, main = axes(ax), (table[["model", "imputer"]] == list(result.setup.main_names))
    by_person = table[main.all(axis=1)].groupby(["arm", "participant_id"])
    people = by_person[["benefit", "observed"]].mean().dropna()
    styles = {
        "control": (trial.control, BLUE, "o", "--"),
        "treatment": (trial.treatment, RED, "^", "-"),
    }
    for arm, (name, colour, marker, line) in styles.items():
        x, y = people.loc[arm].to_numpy().T
        text = f" {literal(name, 18)}"
        ax.scatter(x, y, color=colour, marker=marker, label=text, **dots(len(people)))
        ends, slope = np.array([x.min(), x.max()]), np.linalg.lstsq((x - x.mean())[:, None], y)[0]
        ax.plot(ends, y.mean() + slope * (ends - x.mean()), line, color=colour)
    ax.locator_params(nbins=5)
    legend(ax, 2)
    return label(ax, x="Predicted benefit", y=outcome_title("Observed", result.target.label))


def _trial(result: Evaluation) -> Trial:
    if not result.trial:
        raise InputError("This result has no arms to compare. Name 'arm' and 'control'.")
    return result.trial
