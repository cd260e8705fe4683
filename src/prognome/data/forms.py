"""Logarithms of connectomes. Each rests on one person alone, so all folds can share it."""

import math
from collections.abc import Callable

import numpy as np

from prognome.data.algebra import eigen

# A correlation matrix is drawn this far toward the identity before its logarithm is taken.
SHRINKAGE = 0.3
# Fisher z beyond this is a correlation of .995, which few edges of a real connectome reach.
LARGEST_Z, MOST_BEYOND = 3, 0.05
MIN_NODES = 10


def matrix_logarithm(edges: np.ndarray) -> np.ndarray:
    """Return the edges of the logarithm of one person's shrunken correlations, from Fisher z.

    A missing edge counts as no correlation, and is missing in the result too.
    """
    n_nodes, gaps = count_nodes(len(edges)), np.isnan(edges)
    above, matrix = ~np.tri(n_nodes, dtype=bool), np.eye(n_nodes, dtype=edges.dtype)
    matrix[above] = matrix.T[above] = (1 - SHRINKAGE) * np.tanh(np.where(gaps, 0, edges))
    values, vectors = eigen(matrix)
    # True correlations have no value below the shrinkage. Thresholded, partial or filled ones do,
    # and there the logarithm goes on along its tangent.
    logs = np.log(np.maximum(values, SHRINKAGE)) + np.minimum(values / SHRINKAGE - 1, 0)
    return np.where(gaps, np.nan, ((vectors * logs) @ vectors.T)[above])


def log_counts(edges: np.ndarray) -> np.ndarray:
    """Return log(1 + x), which keeps a few thick tracts from outweighing all the others."""
    return np.asarray(np.log1p(np.maximum(edges, 0)))


LOGARITHMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "correlations": matrix_logarithm,
    "counts": log_counts,
}


def count_nodes(n_edges: int) -> int:
    """Return the nodes that have so many edges between them, or 0 if no number of them has."""
    n_nodes = (1 + math.isqrt(1 + 8 * n_edges)) // 2
    return n_nodes if n_nodes * (n_nodes - 1) == 2 * n_edges else 0


def kind_of_edges(values: np.ndarray) -> str:
    """Tell, from some people, what edges are that no reader has vouched for."""
    known = values[:: len(values) // 32 + 1]
    known = known[np.isfinite(known) & (known != 0)]
    if not (known < 0).any():
        return "counts"
    return "other" if np.mean(np.abs(known) > LARGEST_Z) > MOST_BEYOND else "correlations"
