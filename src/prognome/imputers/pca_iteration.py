"""The regularised iterative PCA of Josse and Husson, and its choice of rank by GCV."""

from typing import NamedTuple

import numpy as np

from prognome.compiled import summing_kernel

MAX_COMPONENTS = 5
MIN_PASSES = 5


class PCAFit(NamedTuple):
    """The state of the last pass. ``completed`` holds the reconstruction of the pass before."""

    completed: np.ndarray
    reconstruction: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    components: np.ndarray
    shrinkage: np.ndarray
    passes: int
    converged: bool


def iterate(
    table: np.ndarray,
    n_components: int,
    *,
    scale: bool = True,
    ridge: float = 1.0,
    tol: float = 1e-6,
    max_iter: int = 1000,
) -> PCAFit:
    """Fill a table that has no constant column, following the iterates of missMDA's imputePCA."""
    missing = np.isnan(table)
    completed = np.where(missing, np.nanmean(table, axis=0), table).T.copy()
    # missMDA's floor on the error is absolute, which stops unscaled data in small units too soon.
    floor = tol * (1.0 if scale else float(completed.var(axis=1).mean()))
    passes = max_iter if n_components else 1
    reconstruction, means, scales, components, shrinkage, passes, converged = _passes(
        completed,
        missing.T.copy(),
        int(n_components),
        scale,
        float(ridge),
        float(tol),
        floor,
        passes,
    )
    converged = converged or not n_components
    return PCAFit(
        completed.T, reconstruction.T, means, scales, components, shrinkage, passes, converged
    )


def most_components(table: np.ndarray) -> int:
    """Return the largest rank that leaves any freedom for the noise."""
    return int(max(min(table.shape[0] - 2, table.shape[1] - 1), 0))


def gcv_criterion(table: np.ndarray, rank: int) -> float:
    """Return missMDA's generalised cross-validation error, in the table's own units.

    It is infinite once the model has as many parameters as there are observed cells.
    """
    n_rows, n_columns = table.shape
    if rank == 0:
        return float(np.nanmean((table - np.nanmean(table, axis=0)) ** 2))
    cells = np.count_nonzero(~np.isnan(table))
    freedom = cells - n_columns - rank * (n_rows + n_columns - rank - 1)
    if freedom <= 0:
        return np.inf
    error = np.nanmean((table - iterate(table, rank).reconstruction) ** 2)
    return float((cells / freedom) ** 2 * error)


def gcv_rank(table: np.ndarray, least: int = 0) -> int:
    """Return the rank at the first local minimum of :func:`gcv_criterion`."""
    rank = min(least, most_components(table))
    lowest = gcv_criterion(table, rank)
    while rank < min(MAX_COMPONENTS, most_components(table)):
        following = gcv_criterion(table, rank + 1)
        if following > lowest or np.isinf(following):
            break
        rank, lowest = rank + 1, following
    return rank


@summing_kernel
def _passes(
    completed: np.ndarray,
    missing: np.ndarray,
    rank: int,
    scale: bool,
    ridge: float,
    tol: float,
    floor: float,
    max_passes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, bool]:
    """Iterate on a measures-by-people array, in place."""
    p, n = completed.shape
    z, means, scales = np.empty((p, n)), np.empty(p), np.ones(p)
    components, shrunk, shrinkage = np.empty((rank, p)), np.empty((rank, p)), np.zeros(rank)
    previous, passes, kept = np.inf, 0, min(p, n - 1)
    while True:
        passes += 1
        for j in range(p):
            total, square = 0.0, 0.0
            for i in range(n):
                total += completed[j, i]
            means[j] = mean = total / n
            for i in range(n):
                square += (completed[j, i] - mean) ** 2
            if scale:
                scales[j] = np.sqrt(square / n)
            inverse = 1 / scales[j]
            for i in range(n):
                z[j, i] = (completed[j, i] - mean) * inverse
        ascending, vectors = np.linalg.eigh(z @ z.T)
        rest = 0.0
        for k in range(rank, kept):
            rest += ascending[p - 1 - k]
        noise = ridge * (n * p / kept) * rest / ((n - 1 - rank) * (p - rank))
        noise = max(min(noise, ascending[p - 1 - rank]), 0.0)
        for k in range(rank):
            variance = ascending[p - 1 - k]
            shrinkage[k] = 1 - noise / variance if variance > 1e-12 * ascending[p - 1] else 0.0
            for j in range(p):
                components[k, j] = vectors[j, p - 1 - k]
                shrunk[k, j] = components[k, j] * shrinkage[k]
        fitted = shrunk.T @ (components @ z) if rank else np.zeros((p, n))
        error = 0.0
        for j in range(p):
            mean, spread = means[j], scales[j]
            for i in range(n):
                error += 0.0 if missing[j, i] else (z[j, i] - fitted[j, i]) ** 2
                fitted[j, i] = mean + spread * fitted[j, i]
        error /= n
        converged = passes >= MIN_PASSES and (abs(1 - error / previous) < tol or error < floor)
        if converged or passes == max_passes:
            return fitted, means, scales, components, shrinkage, passes, converged
        previous = error
        for j in range(p):
            for i in range(n):
                completed[j, i] = fitted[j, i] if missing[j, i] else completed[j, i]
