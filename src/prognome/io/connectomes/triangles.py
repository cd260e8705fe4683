"""Reduce a matrix or a vector to its edges, and decide whether a cohort holds r or Fisher z."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prognome.data.reading import Reading
from prognome.data.spaces import square
from prognome.errors import InputError
from prognome.io.connectomes.layout import FileLayout, Numbers
from prognome.io.limits import require_few_nodes


@dataclass(frozen=True, eq=False)
class Triangle:
    """One run's edges in the order of ``numpy.triu_indices``, on the file's own scale."""

    source: str
    edges: np.ndarray
    n_nodes: int
    labels: Sequence[str] | None
    scale: str | None
    unit_diagonal: bool = False

    def exceeds_one(self) -> bool:
        """Tell whether any edge rules out a correlation."""
        return bool((np.abs(self.edges) > 1 + 1e-4).any())

    def matrix(self) -> np.ndarray:
        """Return the symmetric matrix, with NaN on its diagonal."""
        return square(self.edges, self.n_nodes, np.nan)


def upper(matrix: np.ndarray) -> np.ndarray:
    """Return the edges of a symmetric matrix."""
    return np.asarray(matrix[_above(len(matrix))], dtype=np.float32)


def to_triangle(numbers: Numbers, layout: FileLayout) -> Triangle:
    """Drop the diagonal, after taking what it tells about the scale."""
    values, source = np.squeeze(numbers.values), numbers.source
    scale = numbers.scale if layout.is_series else layout.values or numbers.scale
    trained = layout.trained.reading if layout.trained else None
    if values.ndim == 1:
        side = math.isqrt(len(values))
        if (
            layout.edge_order
            or side**2 != len(values)
            or not _is_symmetric(values.reshape(side, side))
        ):
            return _from_vector(
                values, source, scale or _as_trained(trained, False), layout.edge_order
            )
        values = values.reshape(side, side)
    if values.ndim == 2 and np.isnan(values[values.shape[1] :]).all():  # a spreadsheet's empty rows
        values = values[: values.shape[1]]
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(
            f"{source} has shape {values.shape}, which is not a square matrix. If it holds time "
            "series, name it under 'timeseries'."
        )
    require_few_nodes(len(values), source)
    with np.errstate(all="ignore"):
        values = _symmetric(values.astype(np.float64), source)
        diagonal = values.diagonal()
        scale = scale or _as_trained(trained, _is_unit(diagonal))
        if scale == "covariance":
            values, scale = values / np.sqrt(np.outer(diagonal, diagonal)), "r"
        elif scale is None and _looks_like_covariance(values):
            raise InputError(
                f'{source} looks like a covariance matrix. Add values = "covariance" to its '
                '[brain] section to turn it into correlations, or values = "z" to use it as it is.'
            )
        labels = numbers.columns or numbers.rows
        return Triangle(source, upper(values), len(values), labels, scale, _is_unit(diagonal))


def holds_correlations(triangles: Sequence[Triangle]) -> tuple[bool, str | None]:
    """Decide once for the whole cohort, so that nobody is transformed twice; with any note.

    A diagonal of ones means r, unless some edge exceeds 1. Anything else is used as it is.
    """
    if all(triangle.scale == "z" for triangle in triangles):
        return False, None
    measured = [triangle for triangle in triangles if np.nan_to_num(triangle.edges).any()]
    like_r = [t for t in measured if t.scale == "r" or (t.scale is None and t.unit_diagonal)]
    if like_r and len(like_r) < len(measured):
        other = next(triangle for triangle in measured if triangle not in like_r)
        raise InputError(
            f"{like_r[0].source} seems to hold r, and {other.source} does not. If all are on one "
            'scale, add values = "r" or values = "z" to their [brain] section.'
        )
    large = [triangle for triangle in measured if triangle.exceeds_one()]
    too_large = large[0] if large else None
    if too_large and too_large.scale == "r":
        raise InputError(
            f"{too_large.source} should hold correlations, but has a value beyond 1. If they are "
            'Fisher z already, set values = "z" in its [brain] section.'
        )
    if too_large:
        return False, (
            f"Values beyond 1 in {len(large)} of {len(measured)} matrices, such as "
            f"{Path(too_large.source).name}, rule out r, so all were used as they are."
        )
    if like_r:
        return True, "Correlations were Fisher-transformed."
    return False, (
        "Nothing says whether the matrices hold r or Fisher z, so they were used as they are; "
        'values = "r" would transform them.'
    )


def _is_unit(diagonal: np.ndarray) -> bool:
    alive = diagonal[~np.isnan(diagonal) & (diagonal != 0)]
    return len(alive) > 0 and bool(np.allclose(alive, 1, atol=1e-4))


def _as_trained(trained: Reading | None, is_unit: bool) -> str | None:
    """Read a new person's matrix as the training matrices were, if it looks like them."""
    if trained and trained.diagonal == ("ones" if is_unit else "other"):
        return trained.taken_as
    return "r" if trained and is_unit else None


def _above(n_nodes: int) -> np.ndarray:
    return ~np.tri(n_nodes, dtype=bool)


def _from_vector(values: np.ndarray, source: str, scale: str | None, order: str | None) -> Triangle:
    n_nodes = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n_nodes * (n_nodes - 1) // 2 != len(values):
        raise InputError(
            f"{source} has {len(values)} values, which are not the edges of any matrix."
        )
    if order is None:
        raise InputError(
            f"{source} is a vector of {len(values)} edges in an unknown order; the wrong one would "
            'predict as well but mislabel them. Add edge_order = "triu" (NumPy\'s triu_indices, '
            "MATLAB's lower triangle) or \"tril\" (nilearn, MATLAB's upper triangle). The vector "
            "must not hold the diagonal."
        )
    require_few_nodes(n_nodes, source)
    if _holds_diagonal(values, n_nodes - 1, order):
        raise InputError(
            f"{source} seems to hold the diagonal. Save it without (nilearn: "
            "discard_diagonal=True)."
        )
    if order == "tril":
        matrix = np.zeros((n_nodes, n_nodes), values.dtype)
        matrix[_above(n_nodes).T] = values
        values = upper(matrix.T)
    return Triangle(source, values, n_nodes, None, scale)


def _holds_diagonal(values: np.ndarray, n_nodes: int, order: str) -> bool:
    """With its diagonal, a matrix has as many values as the next larger one has without."""
    ends = np.cumsum(np.arange(1, n_nodes + 1))
    diagonal = values[ends - 1 if order == "tril" else len(values) - ends]
    return bool(n_nodes > 2 and diagonal[0] != 0 and (diagonal == diagonal[0]).all())


def _is_symmetric(matrix: np.ndarray) -> bool:
    size = np.abs(matrix[np.isfinite(matrix) & _above(len(matrix))]).max(initial=0)
    return bool(np.allclose(matrix, matrix.T, rtol=0, atol=2e-3 * size, equal_nan=True))


def _symmetric(matrix: np.ndarray, source: str) -> np.ndarray:
    """Accept a symmetric matrix, or one with a single triangle filled."""
    if _is_symmetric(matrix) or not np.nan_to_num(upper(matrix.T)).any():
        return matrix
    if not np.nan_to_num(upper(matrix)).any():
        return matrix.T
    raise InputError(
        f"{source} is not symmetric. Directed measures, such as CONN's regression, cannot be used."
    )


def _looks_like_covariance(matrix: np.ndarray) -> bool:
    variances = matrix.diagonal()
    known = variances[np.isfinite(variances) & (variances != 0)]
    if len(known) < 2 or known.min() <= 0 or np.ptp(known) < 1e-3 * known.max():
        return False
    return not (matrix**2 > 1.001 * np.outer(variances, variances)).any()
