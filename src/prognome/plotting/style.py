"""The colours, labels and small conventions that all figures share."""

import re
from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

# Okabe and Ito's colours, which stay distinct under colour blindness. Where colour tells things
# apart, it is blue against vermilion, or a shape or a label says the same.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
SKY, GREY, PALE = "#56b4e9", "#667085", "#dde2e8"
SIGN_COLOURS = {"positive": RED, "negative": BLUE}
DIVERGING = LinearSegmentedColormap.from_list("sign", ["#003a5c", BLUE, "white", RED, "#6b2f00"])
# No white in the middle, where it would be lost on a brain.
SIGNED = LinearSegmentedColormap.from_list(
    "signed", [(0, "#002a5c"), (0.25, BLUE), (0.5, SKY), (0.5, ORANGE), (0.75, RED), (1, "#7b1f00")]
)
PATTERN = "Pattern"


def axes(ax: Axes | None) -> Axes:
    """Style the given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot  # chooses a backend, which a report never needs

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def literal(text: object, most: int = 40) -> str:
    """Shorten a user's text in the middle, and keep matplotlib from reading it as mathematics."""
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", str(text))
    if len(plain) > most:
        plain = f"{plain[: most - most // 3 - 1]}…{plain[-(most // 3) :]}"
    return plain.replace("$", r"\$")


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    """Label axes."""
    ax.set_title(literal(title), fontsize=10)
    ax.set_xlabel(literal(x, 50), fontsize=9)
    ax.set_ylabel(literal(y), fontsize=9)
    return ax


def name_rows(ax: Axes, names: Iterable[object], most: int = 40) -> None:
    """Name the rows 0, 1, 2… from the top down."""
    labels = [literal(name, most) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, columns: int) -> None:
    """Put the legend above the axes, where it hides nothing."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, fontsize=8)
