"""Tell a table of measures from edges or voxels, where no space says what the columns are."""

import re

import numpy as np
import pandas as pd

from prognome.data.forms import MIN_NODES, count_nodes
from prognome.data.spaces import TableSpace

# The task of a DataFrame that was taken for a table.
UNNAMED_TABLE = "measures"
# The SDs of columns in one unit stay within this factor. Among more columns than a table usually
# has, they need not: voxels at the edge of the brain hardly vary.
OTHER_UNIT, MOST_MEASURES = 10, 2000
# With more zeros than this, as in lesion loads, the columns are sparse.
SPARSE_SHARE = 0.2
# A tract's count varies between people by more than this share of its mean, and a volume by less.
_UNSTEADY = 0.3

Rows = np.ndarray | slice


def has_mixed_units(values: np.ndarray, rows: Rows = slice(None)) -> bool:
    """Tell from some people's values whether the columns differ in units. NaN is missing.

    Counts and loads differ widely in size too, but by degrees. There only a jump counts.
    """
    sds, means, zeros = _summaries(values, rows)
    if len(sds) < 2:
        return False
    ordered = np.sort(sds)
    upper = ordered[(len(sds) - 1) // 2 :]
    if (upper[1:] > OTHER_UNIT * upper[:-1]).any():
        return True
    if zeros.mean() > SPARSE_SHARE:
        return False
    if _is_connectome_wide(values) and (means > 0).all() and np.median(sds / means) > _UNSTEADY:
        return False
    if values.shape[1] > MOST_MEASURES:
        return bool(upper[-1] > OTHER_UNIT**2 * upper[0])
    return bool(ordered[-1] > OTHER_UNIT * ordered[0])


def as_table(titles: pd.Index, values: np.ndarray) -> TableSpace | None:
    """Return the space of a DataFrame, unless its columns may be edges or voxels."""
    if titles.has_duplicates or not all(isinstance(title, str) for title in titles):
        return None
    are_numbered = len({re.sub(r"-?\d+", "", title) for title in titles}) < 2
    may_be_image = are_numbered or _is_connectome_wide(values) or len(titles) > MOST_MEASURES
    if may_be_image and not has_mixed_units(values):
        return None
    zeros = _summaries(values)[2]
    return TableSpace(list(titles), bool(zeros.sum() > SPARSE_SHARE * len(zeros)))


def _is_connectome_wide(values: np.ndarray) -> bool:
    return count_nodes(values.shape[1]) >= MIN_NODES


def _summaries(values: np.ndarray, rows: Rows = slice(None)) -> np.ndarray:
    """Return the SD, the mean and the share of zeros of each column that varies."""
    found = [np.empty((3, 0))]
    for start in range(0, values.shape[1] if len(values) else 0, MOST_MEASURES):
        part = values[:, start : start + MOST_MEASURES][rows].astype(float)
        part[np.isinf(part)] = np.nan
        part = part[:, np.fmax.reduce(part) > np.fmin.reduce(part)]
        found.append(np.array([np.nanstd(part, 0), np.nanmean(part, 0), (part == 0).mean(0)]))
    return np.hstack(found)
