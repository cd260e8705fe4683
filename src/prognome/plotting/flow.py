"""The flow of participants through a study, as counts."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from prognome.plotting.style import BLUE, GREY, axes, literal
from prognome.results.evaluation import Evaluation

_LEFT_OUT = "left out: "
_ROLES = {
    "lacks the target; trains on their other scores": (
        "outcome missing; their other scores were used for training"
    ),
    "lacks the target; trains on an imputed value": "outcome missing; filled in for training only",
    "lacks the target; not used": "outcome missing",
    "has no score; trains only under mean": (
        "all scores missing; used only for training with the imputer 'mean'"
    ),
    "has no score; not used": "all scores missing",
}
_MOST_REASONS, _LETTERS = 8, 52
# Across the figure: the middle of the main boxes, and the left edge of those beside them.
_SPINE, _SIDE = 0.17, 0.36


class Stage(NamedTuple):
    """The lines of one box, and of the box of those who go no further."""

    lines: list[str]
    leaving: Sequence[str] = ()

    @property
    def height(self) -> float:
        """The room for both, in lines of text."""
        return len(self.lines) + len(self.leaving) + 3


def flow_stages(result: Evaluation) -> list[Stage]:
    """Count who was found, included and tested, and why the others were not."""
    roles = result.people["role"]
    is_out, is_tested = roles.str.startswith(_LEFT_OUT), roles == "tested"
    left_out = _reasons("Excluded", roles[is_out].str.removeprefix(_LEFT_OUT))
    untested = _reasons("Not tested", roles[~is_out & ~is_tested].replace(_ROLES))
    return [
        Stage([f"Found: {len(roles):,}"], left_out),
        Stage([f"Included: {sum(~is_out):,}"], untested),
        Stage([f"Tested: {is_tested.sum():,}", *_arms(result), *_events(result)]),
    ]


def plot_flow(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the people who were found, excluded, included and tested. Nobody is named."""
    ax, stages, top = axes(ax), flow_stages(result), 0.0

    def box(x: float, y: float, lines: Sequence[str], colour: str, align: str) -> None:
        frame = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": colour}
        ax.text(x, y, "\n".join(lines), fontsize=9, ha=align, va="top", bbox=frame, linespacing=1.3)

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        style = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 5}
        ax.annotate("", end, start, arrowprops=style, zorder=1)

    for stage in stages:
        box(_SPINE, top, stage.lines, BLUE, "center")
        if stage.leaving:
            box(_SIDE, side := top + len(stage.lines) + 1.5, stage.leaving, GREY, "left")
            arrow((_SPINE, side + 0.5), (_SIDE, side + 0.5))
        if stage is not stages[-1]:
            arrow((_SPINE, top), (_SPINE, top + stage.height))
        top += stage.height
    ax.set(xlim=(0, 1), ylim=(top - 2, -1))
    ax.set_axis_off()
    return ax


def _reasons(title: str, reasons: pd.Series) -> list[str]:
    counts = reasons.value_counts()
    shown = list(counts.items())[:_MOST_REASONS]
    if rest := counts.iloc[_MOST_REASONS:].sum():
        shown.append(("other reasons", rest))
    lines = [
        line
        for reason, count in shown
        for line in textwrap.wrap(
            f"• {literal(reason, 2 * _LETTERS)} ({count:,})", _LETTERS, subsequent_indent="   "
        )
    ]
    return [f"{title}: {len(reasons):,}", *lines] if lines else []


def _arms(result: Evaluation) -> list[str]:
    if not (trial := result.trial):
        return []
    counts = result.predictions.drop_duplicates("participant_id")["arm"].value_counts()
    names = {"control": trial.control, "treatment": trial.treatment}
    return [f"{literal(name, 22)}: {counts[arm]:,}" for arm, name in names.items()]


def _events(result: Evaluation) -> list[str]:
    people, target = result.predictions.drop_duplicates("participant_id"), result.target
    columns = {each.name.capitalize(): each.column for each in target.criteria}
    if target.is_class and len(target.family.outputs) == 1:
        columns = {literal(target.label, 22): "observed"}
    return [f"{name}: {people[column].sum():,.0f}" for name, column in columns.items()]
