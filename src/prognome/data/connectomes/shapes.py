"""Find the matrices in an array by its values, since its shape alone can mislead."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prognome.data.labels import counts_up
from prognome.errors import InputError

# Enough rows and columns to tell a symmetric matrix from a time series.
_CORNER = 12


def upper(matrix: np.ndarray) -> np.ndarray:
    """Return the edges of a symmetric matrix."""
    return np.asarray(matrix[above_diagonal(len(matrix))], dtype=np.float32)


def above_diagonal(n_nodes: int) -> np.ndarray:
    """Mark the upper triangle."""
    return ~np.tri(n_nodes, dtype=bool)


def is_symmetric(matrix: np.ndarray) -> bool:
    """Allow for values that were rounded."""
    size = np.abs(matrix[np.isfinite(matrix) & above_diagonal(len(matrix))]).max(initial=0)
    return bool(np.allclose(matrix, matrix.T, rtol=0, atol=2e-3 * size, equal_nan=True))


def holds_a_matrix(values: np.ndarray) -> bool:
    """Recognise a connectome, also below rows or beside columns of labels, or above another."""
    n_rows, n_columns = values.shape
    side = min(n_rows, n_columns)
    corners = [
        values[row:, column:][: min(size, _CORNER), : min(size, _CORNER)].astype(float)
        for size in (side, side - 1, side - 2)
        for row in {0, side - size, n_rows - size}
        for column in {0, side - size, n_columns - size}
        if size >= 4
    ]
    if any(map(_is_mirrored, corners)):
        return True
    if n_rows != n_columns or side < 4 or not _varies(values := values.astype(float)):
        return False
    # A matrix with two directions, or with one triangle filled.
    halves = (np.nan_to_num(upper(half)) for half in (values, values.T))
    diagonal = np.round(values.diagonal() / np.ptp(values[np.isfinite(values)]), 6)
    return not _varies(diagonal) or not all(half.any() for half in halves)


def is_flat_square(values: np.ndarray) -> bool:
    """Recognise a whole matrix in one row, whose length may also be that of a triangle.

    The 1,225 values of 35 nodes are as many as the edges of 50.
    """
    if (side := math.isqrt(len(values))) ** 2 != len(values) or side < 4:
        return False
    matrix = values.reshape(side, side).astype(float)
    above, below = (np.count_nonzero(np.nan_to_num(upper(half))) for half in (matrix, matrix.T))
    if not _varies(values) or above + below < 2 * side:  # too sparse to tell
        return False
    alike = np.isclose(matrix, matrix[0, 0], rtol=1e-6, atol=0, equal_nan=True)
    has_diagonal = alike.diagonal().all() and alike.mean() ** side < 1e-4 / side
    return bool(has_diagonal or not (above and below) or is_symmetric(matrix))


def node_axes(stack: np.ndarray, source: Path | str) -> tuple[int, int]:
    """Find the two axes of nodes. If another axis is as long, symmetry tells them apart."""
    pairs = [(a, a + 1) for a in range(stack.ndim - 1) if stack.shape[a] == stack.shape[a + 1]]
    if len(pairs) > 1:
        corner = stack[(slice(_CORNER),) * stack.ndim]
        pairs = [
            p for p in pairs if np.allclose(corner, corner.swapaxes(*p), atol=1e-4, equal_nan=True)
        ]
    if len(pairs) != 1:
        raise InputError(
            f"{source} has shape {stack.shape}, in which no one pair of axes makes symmetric "
            "matrices. If it holds time series, name it under 'timeseries'."
        )
    return pairs[0]


def without_counter(
    values: np.ndarray, labels: Sequence[str] | None
) -> tuple[np.ndarray, Sequence[str] | None]:
    """Take off a column, and a row, that only number the nodes of a square matrix."""

    def counts(line: np.ndarray) -> bool:
        return len(line) > 4 and counts_up(line.tolist())

    if counts(values[1:, 0]) and np.array_equal(values[0, 1:], values[1:, 0]):
        return values[1:, 1:], labels and labels[1:]
    if values.shape[1] == len(values) + 1:
        for column, rest in ((0, slice(1, None)), (-1, slice(-1))):
            if counts(values[:, column]):
                return values[:, rest], labels[rest] if labels and labels[len(values) :] else labels
    return values, labels


def _varies(values: np.ndarray) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def _is_mirrored(block: np.ndarray) -> bool:
    """Judge symmetry against the spread, since raw signals differ little from their mean."""
    edges = block[above_diagonal(len(block))]
    if not _varies(edges):
        return False
    known = edges[np.isfinite(edges)]
    spread = np.median(np.abs(known - np.median(known)))
    return bool(np.allclose(block, block.T, rtol=0, atol=1e-3 * spread, equal_nan=True))
