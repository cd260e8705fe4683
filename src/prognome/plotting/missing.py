"""Figures of missing scores: those that a cohort lacks, and those that a simulation hid."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator

from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.choices import choose
from prognome.plotting.style import axes, label, literal, name_rows
from prognome.results.evaluation import Evaluation
from prognome.simulation.simulate import Simulation
from prognome.simulation.summary import TITLES, imputer_label

_IMPUTER_STYLES = {
    "full": ("black", ""),
    "complete": (style.RED, "s"),
    "mean": (style.ORANGE, "v"),
    "pca": (style.BLUE, "o"),
    "missforest": (style.GREEN, "^"),
}


def plot_missing_scores(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw a row per score or scan and a column per person, with like patterns side by side."""
    if result.missing.empty:
        raise InputError("prognome 0.2.0 did not store who lacks which score. Run the study again.")
    ax, table = axes(ax), result.missing
    marks = table.to_numpy().T
    ax.imshow(
        marks[:, np.lexsort(~marks[::-1])],
        ListedColormap([style.PALE, style.RED]),
        aspect="auto",
        interpolation="nearest",
        vmin=0,
        vmax=1,
        extent=(0, len(table), len(marks) - 0.5, -0.5),
    )
    ax.hlines(np.arange(1, len(marks)) - 0.5, 0, len(table), color="white", linewidth=2)
    name_rows(ax, (f"{name} ({count:,})" for name, count in table.sum().items()))
    ax.spines["left"].set_visible(False)
    return label(ax, x="People (a dark mark is a missing value)")


def plot_simulation(
    result: Simulation,
    metric: str | None = None,
    *,
    target: str | None = None,
    mechanism: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric against the share hidden, with a line and a 95% band per imputer.

    Each choice that is left open is the first in ``result.by_rate``.
    """
    ax, points = axes(ax), result.by_rate
    choices = {"target": target, "mechanism": mechanism, "model": model, "metric": metric}
    for column, given in choices.items():
        points = points[points[column] == choose(column, given, points[column])]
    for imputer, series in points.groupby("imputer", sort=False):
        if series["value"].notna().any():
            colour, marker = _IMPUTER_STYLES.get(imputer, (style.PURPLE, "D"))
            line = ("--" if imputer == "full" else "-") + (
                marker or ("" if series[1:].size else "_")
            )
            rates, ends = series["rate"], (series["low"], series["high"])
            name = literal(imputer_label(imputer))
            ax.plot(rates, series["value"], line, color=colour, ms=4, label=name)
            if len(series) > 1:
                ax.fill_between(rates, *ends, color=colour, alpha=0.15, lw=0)
            else:
                ax.vlines(rates, *ends, color=colour, alpha=0.5)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    if ax.lines:
        style.legend(ax, 3)
    metric = points["metric"].iloc[0]
    return label(ax, x="Share of scores hidden", y=TITLES.get(metric, metric))
