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
    (p, n), rank = completed.shape, int(n_components)
    reconstruction, means, scales = np.zeros((p, n)), np.empty(p), np.ones(p)
    components, shrinkage = np.empty((rank, p)), np.zeros(rank)
    passes, converged = _passes(
        (completed, reconstruction, means, scales, components, shrinkage),
        np.where(missing.T, 0.0, 1.0).ravel(),
        np.argwhere(missing.T).copy(),
        scale,
        float(ridge),
        float(tol),
        floor,
        max_iter if rank else 1,
    )
    converged = converged or not rank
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
    fit: tuple[np.ndarray, ...],
    observed: np.ndarray,
    holes: np.ndarray,
    scale: bool,
    ridge: float,
    tol: float,
    floor: float,
    max_passes: int,
) -> tuple[int, bool]:
    """Iterate in place on the arrays of a ``PCAFit``, with its tables as measures by people.

    Only loops and products belong here: other array expressions take seconds to compile.
    """
    completed, reconstruction, means, scales, components, shrinkage = fit
    (p, n), fitted = completed.shape, reconstruction
    z, previous, passes = np.empty((p, n)), np.inf, 0
    while True:
        passes += 1
        _standardise(completed, scale, z, means, scales)
        shrunk = _shrink(z, ridge, components, shrinkage)
        if len(shrunk):
            fitted = shrunk.T @ (components @ z)
        error = _squared_error(z.ravel(), fitted.ravel(), observed) / n
        converged = passes >= MIN_PASSES and (abs(1 - error / previous) < tol or error < floor)
        if converged or passes == max_passes:
            for j in range(p):
                for i in range(n):
                    reconstruction[j, i] = fitted[j, i] * scales[j] + means[j]
            return passes, converged
        previous = error
        _fill(completed, holes, fitted, means, scales)


@summing_kernel
def _standardise(
    completed: np.ndarray, scale: bool, z: np.ndarray, means: np.ndarray, scales: np.ndarray
) -> None:
    p, n = completed.shape
    for j in range(p):
        total, square = 0.0, 0.0
        for i in range(n):
            total += completed[j, i]
        means[j] = mean = total / n
        for i in range(n):
            square += (completed[j, i] - mean) * (completed[j, i] - mean)
        if scale:
            scales[j] = np.sqrt(square / n)
        inverse = 1 / scales[j]
        for i in range(n):
            z[j, i] = (completed[j, i] - mean) * inverse


@summing_kernel
def _shrink(
    z: np.ndarray, ridge: float, components: np.ndarray, shrinkage: np.ndarray
) -> np.ndarray:
    """Write the leading components and how far each is shrunk, and return their product."""
    (p, n), rank = z.shape, len(components)
    ascending, vectors = np.linalg.eigh(z @ z.T)
    kept, rest, shrunk = min(p, n - 1), 0.0, np.empty((rank, p))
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
    return shrunk


@summing_kernel
def _squared_error(z: np.ndarray, fitted: np.ndarray, observed: np.ndarray) -> float:
    error = 0.0
    for cell in range(len(z)):
        error += observed[cell] * (z[cell] - fitted[cell]) * (z[cell] - fitted[cell])
    return error


@summing_kernel
def _fill(
    completed: np.ndarray,
    holes: np.ndarray,
    fitted: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
) -> None:
    for hole in range(len(holes)):
        j, i = holes[hole, 0], holes[hole, 1]
        completed[j, i] = means[j] + scales[j] * fitted[j, i]
