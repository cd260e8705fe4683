"""Figures of what a model's probabilities are worth."""

from dataclasses import replace
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from prognome.engine.references import row_label
from prognome.plotting.choices import choose
from prognome.plotting.predictions import plot_calibration
from prognome.plotting.style import BLUE, GREY, RED, axes, label, legend, literal
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.stats.classification import CHOOSING_ALL, CHOOSING_NONE
from prognome.targets.classes import ClassTarget


def plot_decision_curve(
    result: Evaluation | Prediction, event: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the net benefit of each model, and of choosing everyone or no one.

    ``event`` is "response" or "remission", if the result has both.
    """
    table = result.decision_curve.reindex(columns=["event", "threshold", "strategy", "net_benefit"])
    event = choose("decision curve", event, table["event"])
    rows, ax, markers = table[table["event"] == event], axes(ax), cycle("xD^s")
    for place, (name, part) in enumerate(rows.groupby("strategy", sort=False)):
        x, y, name = part["threshold"], part["net_benefit"], literal(row_label(name), 26)
        if name in (CHOOSING_ALL, CHOOSING_NONE):
            line = "--" if name == CHOOSING_ALL else ":"
            ax.plot(x, y, line, color=GREY, linewidth=1, label=f"Choosing {name}")
        elif place:
            style = f"-{next(markers)}"
            ax.plot(x, y, style, color=RED, linewidth=1, markersize=4, fillstyle="none", label=name)
        else:
            ax.plot(x, y, color=BLUE, linewidth=2, zorder=3, label=name)
    # Far below zero a strategy is simply harmful, and would squeeze the rest of the figure.
    top = max(rows["net_benefit"].max(), 0.05)
    ax.set(xlim=(0, 1), ylim=(-0.2 * top, 1.05 * top))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, 3)
    return label(ax, x=f"Threshold for the chance of {event}", y="Net benefit")


def plot_chances(
    result: Evaluation | Prediction, event: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the share who reached "response" or "remission", in bands of their predicted chance."""
    criteria = {each.name: each for each in result.target.criteria}
    criterion = criteria[choose("chance of response or remission", event, criteria)]
    table, as_class = result.predictions, ClassTarget(criterion.column)
    table = table.assign(
        observed=table.get(criterion.column), predicted=table[criterion.chance_column]
    )
    if isinstance(result, Evaluation):
        result = replace(result, predictions=table, setup=replace(result.setup, target=as_class))
    else:
        result = replace(result, predictions=table, model=replace(result.model, outcome=as_class))
    ax = plot_calibration(result, ax=ax)
    return label(ax, x=f"Predicted chance of {criterion.name}", y="Observed share")
