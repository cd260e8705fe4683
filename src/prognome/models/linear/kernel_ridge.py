"""Ridge regression for many targets at once, from one eigendecomposition. Plain array code."""

from typing import NamedTuple

import numpy as np

from prognome.data.algebra import eigen

# Multiples of the features' total variance, so that units change nothing. The strongest wins ties.
PENALTIES = np.logspace(3.5, -2.5, 13)
# Generalised cross-validation takes all people to weigh alike, which misleads in smaller samples.
GENERALISED_FROM = 400


class Spectrum(NamedTuple):
    """A kernel's eigenvalues, over ``unit``, and its eigenvectors in columns."""

    values: np.ndarray
    vectors: np.ndarray
    unit: float

    @classmethod
    def of(cls, kernel: np.ndarray) -> "Spectrum":
        """Decompose a people-by-people matrix of inner products."""
        variance = kernel.diagonal().mean(dtype=np.float64) - kernel.mean(dtype=np.float64)
        unit = float(variance) if variance > 0 else 1.0
        values, vectors = eigen(kernel / kernel.dtype.type(unit))
        return cls(np.maximum(values, 0).astype(np.float64), vectors, unit)


class Solution(NamedTuple):
    """Dual coefficients, and each person's error when their group is left out; by target."""

    duals: np.ndarray
    errors: np.ndarray


def solve(
    spectrum: Spectrum,
    fixed: np.ndarray,
    Y: np.ndarray,
    groups: np.ndarray,
    penalties: np.ndarray = PENALTIES,
) -> Solution:
    """Fit every column of ``Y`` with the penalty that suits it best.

    ``fixed`` holds the orthonormal terms that are not penalised: the constant and any covariates.
    Penalties are compared by leaving out each group or, among many people who share none, by
    generalised cross-validation, which needs no product with the eigenvectors.
    """
    vectors = spectrum.vectors
    rotated, turned = vectors.T @ Y.astype(vectors.dtype), vectors.T @ fixed.astype(vectors.dtype)
    inverses = [_Inverse.of(spectrum.values + penalty, turned) for penalty in penalties]
    members = _by_size(groups)
    if members[0].shape == (len(Y), 1) and len(Y) >= GENERALISED_FROM:
        scores = _generalised_errors(inverses, rotated.astype(np.float64))
    else:
        fits = (inverse.solve(vectors, rotated, members) for inverse in inverses)
        scores = np.array([np.square(fit.errors, dtype=np.float64).sum(axis=0) for fit in fits])
    best, (duals, errors) = scores.argmin(axis=0), np.empty((2, *Y.shape), vectors.dtype)
    for step in np.unique(best):
        these = np.flatnonzero(best == step)
        duals[:, these], errors[:, these] = inverses[step].solve(
            vectors, rotated[:, these], members
        )
    return Solution(duals / vectors.dtype.type(spectrum.unit), errors)


def errors_without_features(fixed: np.ndarray, Y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the held-out errors of the unpenalised terms alone."""
    residuals, errors = Y - fixed @ (fixed.T @ Y), np.empty(Y.shape)
    for people in _by_size(groups):
        blocks = np.eye(people.shape[1]) - fixed[people] @ fixed[people].mT
        errors[people] = _divide(residuals[people], blocks, 1.0)
    return errors


class _Inverse(NamedTuple):
    """In the eigenvectors' basis, the map from targets to duals: ``diagonal`` less ``low @ low.T``.

    The second part frees the fixed terms of the penalty, so one decomposition serves any of them.
    """

    diagonal: np.ndarray
    low: np.ndarray

    @classmethod
    def of(cls, penalised: np.ndarray, fixed: np.ndarray) -> "_Inverse":
        root = penalised[:, None] ** -0.5
        return cls(1 / penalised, root * np.linalg.qr(root * fixed)[0])

    def solve(
        self, vectors: np.ndarray, rotated: np.ndarray, members: list[np.ndarray]
    ) -> Solution:
        diagonal, low = self.diagonal.astype(vectors.dtype), self.low.astype(vectors.dtype)
        duals = vectors @ (diagonal[:, None] * rotated - low @ (low.T @ rotated))
        errors, low = np.empty_like(duals), vectors @ low
        for people in members:
            rows = vectors[:, None] if people.shape == (len(vectors), 1) else vectors[people]
            whole = np.einsum("gik,k,gjk->gij", rows, diagonal, rows)
            sizes = whole.trace(axis1=1, axis2=2)[:, None] / people.shape[1]
            errors[people] = _divide(duals[people], whole - low[people] @ low[people].mT, sizes)
        return Solution(duals, errors)


def _generalised_errors(inverses: list[_Inverse], rotated: np.ndarray) -> np.ndarray:
    """Return, by penalty and target, the duals' squared length over the squared trace."""
    diagonals, lows = (np.array(parts) for parts in zip(*inverses, strict=True))
    both = np.concatenate([lows, diagonals[:, :, None] * lows], axis=2).mT
    products = both.reshape(-1, len(rotated)) @ rotated
    along, weighted = np.split(products.reshape(*both.shape[:2], -1), 2, axis=1)
    lengths = diagonals**2 @ rotated**2 + (along * (lows.mT @ lows @ along - 2 * weighted)).sum(
        axis=1
    )
    traces = diagonals.sum(axis=1) - np.square(lows).sum(axis=(1, 2))
    return np.asarray(lengths / traces[:, None] ** 2)


def _by_size(groups: np.ndarray) -> list[np.ndarray]:
    """Return, for each size of group, an array of groups by their members."""
    _, firsts, numbers, sizes = np.unique(groups, True, True, True)
    order = np.argsort(firsts[numbers], kind="stable")
    return [order[sizes[numbers][order] == size].reshape(-1, size) for size in np.unique(sizes)]


def _divide(values: np.ndarray, blocks: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
    """Solve each group's small system. What only its own group could tell has an error of zero."""
    scales, turns = np.linalg.eigh(blocks)
    inverse = 1 / np.where(scales > 1e-4 * sizes, scales, np.inf)[:, :, None]
    return np.asarray(
        values * inverse if blocks.shape[1] == 1 else turns * inverse.mT @ turns.mT @ values
    )
