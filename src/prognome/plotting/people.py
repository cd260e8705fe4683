"""Figures of who took part: the flow of participants, as counts, and the scores that they lack."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from prognome.errors import InputError
from prognome.plotting.predictions import figures_of
from prognome.plotting.style import BLUE, GREY, PALE, RED, axes, label, literal, name_rows
from prognome.results.evaluation import Evaluation
from prognome.results.records import Participation

_MOST_REASONS, _LETTERS = 8, 52
# Across the figure: the middle of the main boxes, and the left edge of those beside them.
_SPINE, _SIDE = 0.17, 0.36


class FlowStage(NamedTuple):
    """The lines of one box, and of the box of those who go no further."""

    lines: list[str]
    leaving: Sequence[str] = ()

    @property
    def height(self) -> float:
        """The room for both, in lines of text."""
        return len(self.lines) + len(self.leaving) + 3


def flow_stages(result: Evaluation) -> list[FlowStage]:
    """Count who was found, included and tested, and why the others were not."""
    people, setup = result.people, result.setup
    left_out = people.loc[people["part"] == Participation.LEFT_OUT, "role"]
    return [
        FlowStage([f"Found: {len(people):,}"], _reasons("Excluded", left_out.map(_reason))),
        FlowStage([f"Included: {setup.n_included:,}"], _reasons("Not tested", _untested(result))),
        FlowStage([f"Tested: {setup.n_tested:,}", *_groups(result)]),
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


def plot_missing_scores(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw a row per score or scan and a column per person, with like patterns side by side."""
    if result.missing.empty:
        raise InputError("prognome 0.2.0 did not store who lacks which score. Run the study again.")
    ax, table = axes(ax), result.missing
    marks = table.to_numpy().T
    ax.imshow(
        marks[:, np.lexsort(~marks[::-1])],
        ListedColormap([PALE, RED]),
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


def _reason(role: str) -> str:
    """Leave out the opening of a role, which the title of its box has said."""
    return role.partition(": ")[2]


def _untested(result: Evaluation) -> pd.Series:
    """Say why each person who was included was not tested."""
    setup, parts = result.setup, result.people["part"]
    use = "filled in for training only"
    if setup.models[0] in setup.models_without_imputation:
        use = "their other scores were used for training"
    reasons = {
        Participation.TRAINS: f"outcome missing; {use}",
        Participation.UNUSED: "outcome missing",
        Participation.UNDER_MEAN: (
            "all scores missing; used only for training with the imputer 'mean'"
        ),
    }
    scores = result.missing.iloc[:, : len(result.target.measures)].reset_index(drop=True)
    has_none = scores.all(axis=1).reindex(parts.index, fill_value=False)
    is_unused = parts == Participation.UNUSED
    return parts.map(reasons).mask(is_unused & has_none, "all scores missing").dropna()


def _groups(result: Evaluation) -> Iterator[str]:
    """Count those tested in each arm, and those who had each event."""
    people = result.predictions.drop_duplicates("participant_id")
    for arm, name in result.claim.arms.items():
        yield f"{literal(name, 22)}: {sum(people['arm'] == arm):,}"
    for name, count in figures_of(result).count_outcomes():
        yield f"{literal(name, 22)}: {count:,.0f}"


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
