"""Decide once for a whole task what its values are, so that everyone is treated alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prognome.data.connectomes.layout import FileLayout
from prognome.data.connectomes.triangles import Triangle
from prognome.data.reading import EdgeKind
from prognome.errors import InputError, counted

# A Fisher z of 3 is an r of 0.995, which only copied regions reach.
_LARGE_Z, _MOST_LARGE = 3, 0.05


@dataclass(frozen=True)
class Scale:
    """What a task's edges are, whether they need Fisher's transform, and what to tell the user."""

    kind: EdgeKind
    is_r: bool = False
    note: str | None = None


def decide_scale(runs: Sequence[Triangle], layout: FileLayout) -> Scale:
    """Follow the model or the user's word; otherwise go by the formats and the values."""
    measured = [run for run in runs if np.nan_to_num(run.edges).any()]
    kind = _kind_as_trained(runs, layout) or _kind(measured, layout)
    if kind == "counts":
        for run in (run for run in measured if (run.edges < 0).any()):
            raise InputError(
                f"{run.source} has negative values, so it does not hold counts or weights, as "
                f"{'the model' if layout.trained else 'the study'} expects."
            )
        if layout.trained or any(run.scale == "counts" for run in runs):
            return Scale(kind)
        advice = "" if layout.values else ' If they are correlations, set values = "r" or "z".'
        return Scale(
            kind,
            note="No edge is negative, so the values were taken for counts or weights, as from "
            f"tractography, and used as they are.{advice}",
        )
    if all(run.scale == "z" for run in runs):
        return Scale(kind)
    return Scale(kind, *_holds_r(measured, layout.where))


def _kind_as_trained(runs: Sequence[Triangle], layout: FileLayout) -> EdgeKind | None:
    if layout.trained is None:
        return None
    kind = layout.trained.reading.kind or "correlations"  # as all edges were before it was recorded
    for run in runs:
        if run.scale == ("r" if kind == "counts" else "counts"):
            given = "correlations" if kind == "counts" else "counts"
            raise InputError(
                f"The model was not trained on {given}, which {run.source} is said to hold. Check "
                "the files, and leave out 'values'."
            )
    return kind


def _kind(runs: Sequence[Triangle], layout: FileLayout) -> EdgeKind:
    if any(run.scale == "counts" for run in runs):
        return "counts"
    if not runs or any(run.scale == "r" for run in runs):
        return "correlations"
    sizes = (np.abs(run.edges[np.isfinite(run.edges) & (run.edges != 0)]) for run in runs)
    too_large = np.median([np.sum(s > _LARGE_Z) / max(len(s), 1) for s in sizes]) > _MOST_LARGE
    says_so = any(run.scale == "z" for run in runs) and (
        layout.values or not layout.is_prognome_stack
    )
    if not too_large and (says_so or all(run.unit_diagonal for run in runs)):
        return "correlations"
    if not any((run.edges < 0).any() for run in runs):
        return "counts"
    return "other" if too_large else "correlations"


def _holds_r(runs: Sequence[Triangle], where: str) -> tuple[bool, str]:
    """A diagonal of ones means r, unless some edge exceeds 1. Anything else is used as it is."""
    like_r = [run for run in runs if run.scale == "r" or (run.scale is None and run.unit_diagonal)]
    if like_r and len(like_r) < len(runs):
        other = next(run for run in runs if run not in like_r)
        raise InputError(
            f"{like_r[0].source} seems to hold r, and {other.source} does not. If all are on one "
            f'scale, add values = "r" or values = "z" to {where}.'
        )
    large = [run for run in runs if run.exceeds_one()]
    if large and large[0].scale == "r":
        raise InputError(
            f"{large[0].source} should hold correlations, but has a value beyond 1. If they are "
            f'Fisher z already, set values = "z" in {where}.'
        )
    if large:
        return False, (
            f"There are values beyond 1 in {len(large)} of {counted(len(runs), 'matrix')}, such as "
            f"{Path(large[0].source).name}. These cannot be r, so all were used as they are."
        )
    if like_r:
        return True, "The correlations were converted to Fisher z, as is usual."
    return False, (
        "Nothing says whether the matrices hold r or Fisher z, so they were used as they are. If "
        'they hold r, set values = "r" to have them Fisher-transformed.'
    )
