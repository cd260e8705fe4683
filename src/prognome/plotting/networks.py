"""Figures that CPM papers show: accuracy over repeats, and network strengths."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from prognome.plotting.choices import choose
from prognome.plotting.style import (
    GREY,
    RED,
    SIGN_COLOURS,
    axes,
    dots,
    label,
    legend,
    outcome_title,
)
from prognome.results.evaluation import Evaluation


def plot_repeats(
    result: Evaluation, metric: str = "r2", *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of a model's score in each repeat, with the first imputer."""
    model = choose("repeats of a model", model, result.repeats.get("model", ()))
    table = result.repeats[result.repeats["model"] == model]
    table = table[table["imputer"] == table["imputer"].iloc[0]].dropna(subset="value")
    values = table.loc[table["metric"] == choose("metric", metric, table["metric"]), "value"]
    ax, span = axes(ax), (values.min() - 1e-3, values.max() + 1e-3)
    ax.hist(values, min(max(len(values) // 3, 5), 30), range=span, color=GREY, edgecolor="white")
    ax.axvline(values.mean(), color=RED, label="Mean")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.locator_params("x", nbins=4)
    legend(ax, 1)
    return label(ax, x=result.target.metrics[metric].title, y="Repeats")


def plot_strengths(
    result: Evaluation, sign: str = "positive", *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each person's mean edge in one network against their outcome, in the first repeat.

    A sum would mostly show how many edges the person's fold selected.
    """
    table, sign = result.strengths, choose("sign", sign, SIGN_COLOURS)
    model = choose("summed-edge model", model, table.get("model", ()))
    table = table[table["model"] == model]
    outcomes = result.predictions.drop_duplicates("participant_id").set_index("participant_id")
    people = table[(table["repeat"] == 1) & (table[f"n_{sign}"] > 0)]
    ax = axes(ax)
    ax.scatter(
        people["participant_id"].map(outcomes["observed"]),
        people[sign] / people[f"n_{sign}"],
        color=SIGN_COLOURS[sign],
        **dots(len(outcomes)),
    )
    if result.target.is_class:
        ax.set_xticks([0, 1], ["no", "yes"])
        ax.set_xlim(-0.5, 1.5)
    observed = outcome_title("Observed", result.target.label)
    return label(ax, f"{sign.capitalize()} network", observed, "Mean of its edges")
