"""Leave out the columns or regions that a section's ``drop`` names, such as the global signal."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.data.connectomes.triangles import FileLayout
from prognome.errors import InputError, suggestion
from prognome.readers.tables.table import plain


def _is_named(label: str, name: str | int) -> bool:
    """Tell whether an entry of ``drop``, which may hold wildcards, stands for a label."""
    return isinstance(name, str) and (label == name or fnmatchcase(plain(label), plain(name)))


def mark_kept(
    size: int, labels: Sequence[str] | None, drop: Sequence[str | int], source: Path | str
) -> np.ndarray:
    """Mark what stays. A number is a position from 1, and text is a label."""
    stays = np.ones(size, dtype=bool)
    for name in drop:
        if isinstance(name, int):
            found = [name - 1] if name <= size else []
            hint = f"It has {size}."
        else:
            found = [
                position for position, label in enumerate(labels or ()) if _is_named(label, name)
            ]
            hint = suggestion(name, labels) if labels else "It has no labels; give a number from 1."
        if not found:
            raise InputError(f"{source} has no column {name!r} to drop. {hint}")
        stays[found] = False
    return stays


def without_dropped_nodes(nodes: pd.DataFrame, drop: Sequence[str | int]) -> pd.DataFrame:
    """Remove the rows of a node table that ``drop`` names, which would otherwise stay as gaps."""
    names = nodes.filter(["key", "node", "label"]).to_numpy()
    stays = [not any(_is_named(label, name) for label in row for name in drop) for row in names]
    return nodes[stays].reset_index(drop=True)


def kept_regions(
    size: int, labels: Sequence[str] | None, layout: FileLayout, source: str
) -> tuple[np.ndarray, list[str] | None]:
    """Mark the regions that stay, and label them. Regions without names keep their numbers."""
    stays = mark_kept(size, labels, layout.drop, source)
    if stays.sum() < 2:
        raise InputError(f"'drop' leaves fewer than two regions of {source}.")
    if labels is None and layout.nodes is None:
        labels = [str(number + 1) for number in range(size)]
    return stays, None if labels is None else np.array(labels)[stays].tolist()
