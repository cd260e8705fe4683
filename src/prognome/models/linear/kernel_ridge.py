"""Ridges for many outcomes from one eigendecomposition, and their shares in a sum."""

from typing import NamedTuple

import numpy as np

from prognome.data.algebra import eigen
from prognome.prepare.basic_steps import residuals_from

# Multiples of the features' total variance, so that units change nothing. The strongest wins ties.
PENALTIES = np.logspace(3.5, -2.5, 13)
# Generalised cross-validation takes all people to weigh alike, which misleads in smaller samples.
GENERALISED_FROM = 400
# It judges by the people who share a group with nobody, so nearly everyone must be such a person.
MOST_IN_GROUPS = 0.05
# A prior share counts as much as this many people whose prediction is one SD of the target.
PRIOR_PEOPLE = 3
_TOLERANCE, _MOST_SWEEPS = 1e-10, 5000


class Spectrum(NamedTuple):
    """A kernel's eigenvalues, over ``unit``, and its eigenvectors in columns.

    ``absent`` holds the eigenvectors' rows for any of the kernel's people who do not train.
    """

    values: np.ndarray
    vectors: np.ndarray
    unit: float
    absent: np.ndarray

    @classmethod
    def of(cls, kernel: np.ndarray) -> "Spectrum":
        """Decompose a people-by-people matrix of inner products."""
        unit = _total_variance(kernel)
        values, vectors = eigen(kernel / kernel.dtype.type(unit))
        return cls(np.maximum(values, 0).astype(np.float64), vectors, unit, vectors[:0])

    def among(self, rows: np.ndarray, kernel: np.ndarray) -> "Spectrum":
        """Stand in for the spectrum of some people's ``kernel``, without decomposing that.

        Each other person gets an unpenalised term of their own, which leaves them out exactly.
        """
        unit, absent = _total_variance(kernel), np.delete(self.vectors, rows, axis=0)
        return Spectrum(self.values * (self.unit / unit), self.vectors[rows], unit, absent)


def _total_variance(kernel: np.ndarray) -> float:
    variance = kernel.diagonal().mean(dtype=np.float64) - kernel.mean(dtype=np.float64)
    return float(variance) if variance > 0 else 1.0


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
    Penalties are compared by leaving out each group or, among many people who mostly share none, by
    generalised cross-validation, which needs no product with the eigenvectors.
    """
    vectors = spectrum.vectors
    rotated = vectors.T @ Y.astype(vectors.dtype)
    turned = vectors.T @ fixed.astype(vectors.dtype)
    turned = np.hstack([turned, spectrum.absent.T], dtype=np.float64)
    inverses = [
        _Inverse.of(spectrum.values + penalty, turned, vectors.dtype) for penalty in penalties
    ]
    members = _by_size(groups)
    in_groups = [people.ravel() for people in members if people.shape[1] > 1]
    if len(Y) >= GENERALISED_FROM and sum(map(len, in_groups)) <= MOST_IN_GROUPS * len(Y):
        skipped = vectors[np.concatenate([np.empty(0, int), *in_groups])]
        scores = np.array([inverse.generalised_errors(rotated, skipped) for inverse in inverses])
    else:
        fits = (inverse.solve(vectors, rotated, members) for inverse in inverses)
        scores = np.array([np.square(fit.errors, dtype=np.float64).sum(axis=0) for fit in fits])
    best = scores.argmin(axis=0)
    duals, errors = np.empty((2, *Y.shape), vectors.dtype)
    for step in np.unique(best):
        these = np.flatnonzero(best == step)
        duals[:, these], errors[:, these] = inverses[step].solve(
            vectors, rotated[:, these], members
        )
    return Solution(duals / vectors.dtype.type(spectrum.unit), errors)


def errors_without_features(fixed: np.ndarray, Y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the held-out errors of the unpenalised terms alone."""
    residuals, errors = residuals_from(fixed, Y), np.empty(Y.shape)
    for people in _by_size(groups):
        systems = np.eye(people.shape[1]) - fixed[people] @ fixed[people].mT
        errors[people] = _divide(residuals[people], systems, 1.0)
    return errors


class _Inverse(NamedTuple):
    """In the eigenvectors' basis, the map from targets to duals: ``diagonal`` less ``low @ low.T``.

    The second part frees the fixed terms of the penalty, so one decomposition serves any of them.
    """

    diagonal: np.ndarray
    low: np.ndarray

    @classmethod
    def of(cls, penalised: np.ndarray, fixed: np.ndarray, dtype: np.dtype) -> "_Inverse":
        root = penalised[:, None] ** -0.5
        scaled = root * fixed
        low = scaled @ np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled)).T
        return cls((1 / penalised).astype(dtype), (root * low).astype(dtype))

    def duals(self, rotated: np.ndarray) -> np.ndarray:
        """Return them in the eigenvectors' basis."""
        duals = self.diagonal[:, None] * rotated
        duals -= self.low @ (self.low.T @ rotated)
        return np.asarray(duals)

    def solve(
        self, vectors: np.ndarray, rotated: np.ndarray, members: list[np.ndarray]
    ) -> Solution:
        duals = vectors @ self.duals(rotated)
        errors, low = np.empty_like(duals), vectors @ self.low
        for people in members:
            rows = vectors[:, None] if people.shape == (len(vectors), 1) else vectors[people]
            whole = np.einsum("gik,k,gjk->gij", rows, self.diagonal, rows)
            sizes = whole.trace(axis1=1, axis2=2)[:, None] / people.shape[1]
            errors[people] = _divide(duals[people], whole - low[people] @ low[people].mT, sizes)
        return Solution(duals, errors)

    def generalised_errors(self, rotated: np.ndarray, skipped: np.ndarray) -> np.ndarray:
        """Return the duals' squared length over the squared trace, without some people's rows."""
        duals = self.duals(rotated)
        lengths = _squares(duals) - _squares(skipped @ duals)
        trace = (1 - _squares(skipped)) @ self.diagonal
        trace -= (_squares(self.low) - _squares(skipped @ self.low)).sum()
        return np.asarray(lengths / trace**2)


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->j", columns, columns, dtype=np.float64))


def _by_size(groups: np.ndarray) -> list[np.ndarray]:
    """Return, for each size of group, an array of groups by their members."""
    _, firsts, numbers, sizes = np.unique(groups, True, True, True)
    order = np.argsort(firsts[numbers], kind="stable")
    return [order[sizes[numbers][order] == size].reshape(-1, size) for size in np.unique(sizes)]


def _divide(values: np.ndarray, systems: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
    """Solve each group's small system. What only its own group could tell has an error of zero."""
    scales, turns = np.linalg.eigh(systems)
    inverse = 1 / np.where(scales > 1e-4 * sizes, scales, np.inf)[:, :, None]
    return np.asarray(
        values * inverse if systems.shape[1] == 1 else turns * inverse.mT @ turns.mT @ values
    )


def shares(predictions: np.ndarray, Y: np.ndarray, priors: np.ndarray | float) -> np.ndarray:
    """Return weights from 0 to 1 under which some models' predictions best add up to each target.

    Held-out predictions are noisy in small samples, so each weight is drawn toward its prior.

    Parameters
    ----------
    predictions : ndarray of shape (n_models, n_people, n_targets)
    Y : ndarray of shape (n_people, n_targets)
    priors : float, or ndarray of shape (n_models,)

    Returns
    -------
    ndarray of shape (n_models, n_targets)
    """
    count = len(predictions)
    pull = PRIOR_PEOPLE * np.where(Y.any(axis=0), np.mean(Y**2, axis=0), 1)
    found = np.full((Y.shape[1], count), priors, dtype=float).T
    system = np.einsum("int,jnt->ijt", predictions, predictions) + np.eye(count)[..., None] * pull
    wanted = np.einsum("int,nt->it", predictions, Y) + found * pull
    for _ in range(_MOST_SWEEPS):  # coordinate descent, for all targets at once
        before = found.copy()
        for model in range(count):
            step = (wanted[model] - (system[model] * found).sum(axis=0)) / system[model, model]
            found[model] = np.minimum(np.maximum(found[model] + step, 0), 1)
        if not np.abs(found - before).max() > _TOLERANCE:
            break
    return found
