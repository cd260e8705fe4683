"""Turn matrices into edges and back, and tell from its values how an array lays them out."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import rankdata

from prognome.data.labels import counts_up
from prognome.errors import InputError

MIN_NODES = 10
# Fisher z beyond this is a correlation of .995, which few edges of a real connectome reach.
LARGEST_Z, MOST_BEYOND = 3, 0.05
# Enough rows and columns to tell a symmetric matrix from a time series.
_CORNER = 12
# So many people and nodes settle it, whatever the size of the study.
_MOST_PEOPLE, _MOST_NODES = 128, 64
_FEWEST_PEOPLE = 8
# One order must lead the other by so many standard errors, and by this factor.
_CLEAR_T, _CLEAR_RATIO = 5, 1.5
# The mean connectome is one case, so it must show the same at most of many nodes.
_MANY_NODES, _CLEAR_SHARE = 30, 0.9

ORDERS = (
    'edge_order = "triu" (NumPy\'s triu_indices, MATLAB\'s lower triangle) or "tril" (nilearn, '
    "MATLAB's upper triangle)"
)


def count_nodes(n_edges: int) -> int:
    """Return the nodes that have so many edges between them, or 0 if no number of them has."""
    n_nodes = (1 + math.isqrt(1 + 8 * n_edges)) // 2
    return n_nodes if n_nodes * (n_nodes - 1) == 2 * n_edges else 0


def square(edges: np.ndarray, n_nodes: int, diagonal: float = 0) -> np.ndarray:
    """Put edges back in a symmetric matrix."""
    matrix, above = np.full((n_nodes, n_nodes), diagonal, edges.dtype), above_diagonal(n_nodes)
    matrix[above] = matrix.T[above] = edges
    return matrix


def from_lower(values: np.ndarray) -> np.ndarray:
    """Reorder the lower triangle of a matrix as the upper one."""
    above = above_diagonal(count_nodes(len(values)))
    matrix = np.zeros(above.shape, values.dtype)
    matrix[above.T] = values
    return np.asarray(matrix.T[above])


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


def are_squares(vectors: Sequence[Any] | np.ndarray) -> bool:
    """Tell whether each row is a whole matrix."""
    return any(is_flat_square(np.asarray(row)) for row in vectors[:3])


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


def _is_mirrored(corner: np.ndarray) -> bool:
    """Judge symmetry against the spread, since raw signals differ little from their mean."""
    edges = corner[above_diagonal(len(corner))]
    if not _varies(edges):
        return False
    known = edges[np.isfinite(edges)]
    spread = np.median(np.abs(known - np.median(known)))
    return bool(np.allclose(corner, corner.T, rtol=0, atol=1e-3 * spread, equal_nan=True))


def likely_order(X: np.ndarray) -> str | None:
    """Return "triu" or "tril" if the people's vectors clearly show one of them.

    Three edges that close a triangle vary together: if A goes with B and B with C, then A goes with
    C. Read in the wrong order, most such triples have no node in common, and the pattern fades.
    """
    n_nodes, some = count_nodes(X.shape[1]), X[:: -(-len(X) // _MOST_PEOPLE) or 1]
    if n_nodes < MIN_NODES or len(some) < _FEWEST_PEOPLE:
        return None
    if all(holds_diagonal(row, n_nodes - 1, "tril") and (row != row[0]).any() for row in some):
        return "tril"
    nodes = np.linspace(0, n_nodes - 2, min(n_nodes - 1, _MOST_NODES)).round().astype(int)
    first, second = (nodes[ends] for ends in np.triu_indices(len(nodes), k=1))
    readings = [
        np.ma.masked_invalid(some[:, columns].astype(float))
        for columns in (
            first * (2 * n_nodes - first - 3) // 2 + second - 1,  # triu
            second * (second - 1) // 2 + first,  # tril
            second * (second + 1) // 2 + first,  # tril with the diagonal
        )
    ]
    for order, ahead, behind in _leading(list(map(_by_person, readings))):
        if np.mean(ahead - behind) > _CLEAR_T * np.std(ahead - behind, ddof=1) / len(some) ** 0.5:
            return order
    if len(nodes) >= _MANY_NODES:
        for order, ahead, behind in _leading(list(map(_by_node, readings))):
            if np.mean(ahead > behind) >= _CLEAR_SHARE:
                return order
    return None


def holds_diagonal(vector: np.ndarray, n_nodes: int, order: str) -> bool:
    """With its diagonal, a matrix has as many values as the next larger one has without."""
    ends = np.cumsum(np.arange(1, n_nodes + 1))
    diagonal = vector[ends - 1 if order == "tril" else len(vector) - ends]
    return bool(n_nodes > 2 and diagonal[0] != 0 and np.allclose(diagonal, diagonal[0], 1e-6, 0))


def _leading(closures: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the order that leads on average, if one does, with its figures and the other's."""
    # For partial correlations and in the tangent space, the products are negative.
    upper, *others = (each * np.sign(each.mean()) for each in closures)
    lower = max(others, key=np.mean)
    for order, ahead, behind in (("triu", upper, lower), ("tril", lower, upper)):
        if ahead.mean() > _CLEAR_RATIO * behind.mean():
            yield order, ahead, behind


def _by_person(edges: np.ma.MaskedArray) -> np.ndarray:
    """Judge how people differ. The median keeps an effect in a few nodes from deciding."""
    # Each person first, or people in other units would all differ from the rest in one way.
    for axis in (1, 0, 1):
        edges = (edges - edges.mean(axis, keepdims=True)) / edges.std(axis, keepdims=True)
    return np.asarray(np.median(_closure(edges.filled(0).clip(-3, 3)), axis=1))


def _by_node(edges: np.ma.MaskedArray) -> np.ndarray:
    """Judge what people share, which serves where lesions or tracts make them differ otherwise."""
    ranks = rankdata(edges.mean(axis=0).filled(0))
    return np.asarray(_closure((ranks - ranks.mean())[None] / len(ranks))[0])


def _closure(edges: np.ndarray) -> np.ndarray:
    """Sum the products of edges around each node's triangles, for each row."""
    n_nodes = count_nodes(edges.shape[1])
    matrices = np.zeros((len(edges), n_nodes, n_nodes), np.float32)
    matrices[:, *np.triu_indices(n_nodes, k=1)] = edges
    matrices += matrices.mT
    return np.asarray((matrices @ matrices * matrices).sum(axis=2))


def kind_of_edges(values: np.ndarray) -> str:
    """Tell, from some people, what edges are that no reader has vouched for."""
    known = values[:: len(values) // 32 + 1]
    known = known[np.isfinite(known) & (known != 0)]
    if not (known < 0).any():
        return "counts"
    return "other" if np.mean(np.abs(known) > LARGEST_Z) > MOST_BEYOND else "correlations"
