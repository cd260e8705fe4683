"""What all figures share: colours, labels, and finding the part of a result to draw."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from prognome.data.spaces import Space
from prognome.data.spaces.base import tasks_of
from prognome.errors import InputError, suggestion
from prognome.results.classes import explained
from prognome.results.evaluation import Evaluation
from prognome.results.records import Importance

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
PATTERN, INK = "Pattern", "#1c2430"
# The smallest type that journals accept, in points.
SMALL = 7
_MOST_VECTOR_DOTS = 2000
Kind = TypeVar("Kind", bound=Space)


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Style the given axes, or those of a new pyplot figure, whose size is in inches."""
    if ax is None:
        from matplotlib import pyplot  # chooses a backend, which a report never needs

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def inches(ax: Axes) -> np.ndarray:
    """Return the width and height of the room that some axes were given."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    size, inner = np.asarray(box.size) / ax.figure.dpi, ax.figure.subplotpars
    if ax.figure.get_layout_engine():  # it will hand the figure's margins to the axes too
        return size / [inner.right - inner.left, inner.top - inner.bottom]
    return size


def is_wide(ax: Axes) -> bool:
    """Tell whether views of a brain fit better in one row than in two."""
    width, height = inches(ax)
    return bool(width > 1.8 * height)


def literal(text: object, most: int = 40) -> str:
    """Shorten a user's text in the middle, and keep matplotlib from reading it as mathematics."""
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", str(text))
    if len(plain) > most:
        plain = f"{plain[: most - most // 3 - 1]}…{plain[-(most // 3) :]}"
    return plain.replace("$", r"\$")


def dots(count: int) -> dict[str, Any]:
    """Style a dot for each person. A crowd's are small, and are drawn as an image."""
    size = np.clip(1500 / count, 5, 26)
    return {"s": size, "alpha": 0.6, "linewidths": 0, "rasterized": count > _MOST_VECTOR_DOTS}


def outcome_title(start: str, outcome: str) -> str:
    """Name the outcome on an axis, in two lines at most."""
    text = f"{start} {outcome.removeprefix('the ')}"
    return "\n".join(textwrap.wrap(text, 36, max_lines=2, placeholder="…"))


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    """Label axes. A label may have several lines."""
    ax.set_title(literal(title), fontsize=10)
    ax.set_xlabel("\n".join(literal(line, 50) for line in x.splitlines()), fontsize=9)
    ax.set_ylabel("\n".join(map(literal, y.splitlines())), fontsize=9)
    return ax


def name_rows(ax: Axes, names: Iterable[object], most: int = 40) -> None:
    """Name the rows 0, 1, 2… from the top down."""
    labels = [literal(name, most) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, columns: int) -> None:
    """Put the legend above the axes, where it hides nothing."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, fontsize=8)


def choose(what: str, given: str | None, among: Iterable[str]) -> str:
    """Return the given name, or by default the first."""
    names = list(dict.fromkeys(among))
    if not names:
        raise InputError(f"This result has no {what} to draw.")
    if given not in names and f"“{given}”" in names:  # a cut-off's own name
        return f"“{given}”"
    if given is not None and given not in names:
        raise InputError(f"This result has no {what} '{given}'. {suggestion(given, names)}")
    return names[0] if given is None else given


def choose_key(result: Evaluation, what: str, given: str | None, among: Iterable[str]) -> str:
    """Choose among keys of ``importance``. A model alone stands for its class with the best AUC."""
    names, keys = list(dict.fromkeys(among)), result.importance_keys
    model = given or next((keys[name][0] for name in names if name in keys), None)
    best = (each.key for each in explained(result, model) if each.key in names)
    return choose(what, next(best, given), names)


def features(
    result: Evaluation, kind: type[Kind], task: str | None, model: str | None
) -> tuple[Kind, Importance]:
    """Return one task's space, and what one model made of its features."""
    importance = result.importance[choose_key(result, "model", model, result.importance)]
    tasks = {
        name: (space, importance.of(columns))
        for name, space, columns in tasks_of(result.setup.spaces)
        if isinstance(space, kind)
    }
    return tasks[choose(f"task of {kind.unit}s", task, tasks)]
