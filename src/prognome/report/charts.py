"""Charts of an evaluation and of a simulation. Each draws on the axes that it is given."""

from textwrap import shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import beta

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#667085",
)
_IMPUTER_STYLES = {
    "full": ("black", ""),
    "complete": (RED, "s"),
    "mean": (ORANGE, "v"),
    "pca": (BLUE, "o"),
    "missforest": (GREEN, "^"),
}


def panels(
    count: int, per_row: int = 3, size: tuple[float, float] = (3.3, 3.1)
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a grid of axes."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8)
    return figure, axes


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Label axes. A dollar sign in a user's name stays a dollar sign."""
    ax.set_title(shorten(title, 45, placeholder="…"), fontsize=10, parse_math=False)
    ax.set_xlabel(x, fontsize=9, parse_math=False)
    ax.set_ylabel(y, fontsize=9, parse_math=False)


def agreement(
    ax: Axes,
    predictions: pd.DataFrame,
    *,
    has_classes: bool,
    title: str = "",
    among: pd.DataFrame | None = None,
) -> None:
    """Draw predictions against outcomes, on axes that would hold all of ``among``."""
    if has_classes:
        reliability(ax, predictions)
        label(ax, title, "Predicted probability", "Observed share")
        return
    values = (predictions if among is None else among)[["observed", "predicted"]].to_numpy()
    room = 0.05 * np.ptp(values) or 1.0
    observed_against_predicted(ax, predictions, (values.min() - room, values.max() + room))
    label(ax, title, "Observed", "Predicted")


def observed_against_predicted(
    ax: Axes, predictions: pd.DataFrame, limits: tuple[float, float]
) -> None:
    """Draw one repeat's held-out predictions, with the identity line."""
    size = np.clip(1500 / len(predictions), 5, 28)
    ax.plot(limits, limits, color=RED, linewidth=1)
    ax.scatter(
        predictions["observed"], predictions["predicted"], size, BLUE, alpha=0.6, linewidths=0
    )
    ax.set(xlim=limits, ylim=limits, aspect="equal")


def reliability(ax: Axes, predictions: pd.DataFrame) -> None:
    """Draw the observed share of a class, with 95% limits, by band of predicted probability."""
    ordered = predictions.sort_values("predicted")
    n_bands = int(np.clip(len(ordered) // 20, 2, 10))
    bands = ordered.groupby(np.arange(len(ordered)) * n_bands // len(ordered))
    hits, sizes = bands["observed"].sum(), bands.size()
    low, high = beta.ppf([[0.025], [0.975]], hits + 0.5, sizes - hits + 0.5)
    ax.plot([0, 1], [0, 1], color=RED, linewidth=1)
    ax.vlines(bands["predicted"].mean(), low, high, color=BLUE, alpha=0.5)
    ax.plot(bands["predicted"].mean(), hits / sizes, "o", color=BLUE, markersize=4)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")


def permutation_distribution(ax: Axes, statistics: np.ndarray) -> None:
    """Draw the permuted statistics, and the observed one, which comes first."""
    finite = statistics[np.isfinite(statistics)]
    span = (finite.min() - 1e-3, finite.max() + 1e-3)
    ax.hist(finite[1:], bins=50, range=span, color=GREY, label="permuted")
    ax.axvline(statistics[0], color=RED, label="observed")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, fontsize=8)


def learning_curve(ax: Axes, curve: pd.DataFrame) -> None:
    """Draw accuracy against the number of training people."""
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(curve["n_training"], curve["value"], "o-", color=BLUE)
    ax.set_xlim(left=0)


def curves_by_rate(ax: Axes, points: pd.DataFrame) -> None:
    """Draw one metric against the share hidden: a line and a 95% band per imputer."""
    for imputer, own in points.groupby("imputer", sort=False):
        if own["value"].notna().any():
            colour, marker = _IMPUTER_STYLES.get(imputer, (PURPLE, "D"))
            line = "--" if imputer == "full" else "-"
            marker = marker or "_" * (len(own) == 1)
            ax.plot(
                own["rate"],
                own["value"],
                line,
                color=colour,
                marker=marker,
                markersize=4,
                label=imputer,
            )
            if len(own) > 1:
                ax.fill_between(
                    own["rate"], own["low"], own["high"], color=colour, alpha=0.15, linewidth=0
                )
            else:
                ax.vlines(own["rate"], own["low"], own["high"], color=colour, alpha=0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(frameon=False, fontsize=7)
