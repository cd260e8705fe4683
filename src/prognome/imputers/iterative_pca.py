"""Imputation by regularised iterative PCA (Liang and Scheinost 2020, section 2.2.3)."""

from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from prognome.compiled import summing_kernel
from prognome.imputers.base import BatteryImputer
from prognome.parameters import COUNT, SWITCH, is_count, is_positive
from prognome.text.notes import Note

MAX_COMPONENTS = 5
MIN_PASSES = 5
_is_rank = partial(is_count, least=0)
_FROM_ZERO = {"a number, 0 or more": lambda given: given == 0 or is_positive(given)}


@dataclass(eq=False, repr=False)
class IterativePCAImputer(BatteryImputer):
    """Fill in missing values by regularised PCA, as ``imputePCA`` of the R package missMDA does.

    ``fit_transform`` equals missMDA's ``completeObs``. ``transform`` gives each row the point at
    which that iteration would settle under the fitted model; on training rows the two differ by
    the stopping tolerance, about a thousandth of an SD. A constant column is filled with its
    constant and left out of the model.

    Parameters
    ----------
    n_components : int, optional
        By default chosen by generalised cross-validation on standardised scores, up to 5.
        Two columns always get one.
    min_components : int, default=0
        The least that it may choose. With none, missing values get the means.
    scale : bool, default=True
        Whether columns are scaled to unit variance.
    ridge : float, default=1.0
        Multiplies the shrinkage; 0 is missMDA's method "EM".
    tol : float, default=1e-6
        Stop when the error on observed cells changes by less than this share.
    max_iter : int, default=1000
    clip : bool, default=False
        Keep imputed values within each column's observed range.
    round : bool, default=False
        Round imputed values in columns that hold whole numbers.

    Attributes
    ----------
    n_components_ : int
    n_iter_ : int

    Examples
    --------
    >>> scores = np.arange(12.0)[:, None] * [1, 2, 3]
    >>> imputer = IterativePCAImputer(n_components=1).fit(scores)
    >>> imputer.transform([[2.0, np.nan, 6.0]]).round(6).tolist()
    [[2.0, 4.0, 6.0]]
    """

    n_components: int | None = field(default=None, metadata={"a whole number, 0 or more": _is_rank})
    _: KW_ONLY
    min_components: int = field(default=0, metadata={"0 or more": _is_rank})
    scale: bool = field(default=True, metadata=SWITCH)
    ridge: float = field(default=1.0, metadata=_FROM_ZERO)
    tol: float = field(default=1e-6, metadata=_FROM_ZERO)
    max_iter: int = field(default=1000, metadata=COUNT)
    clip: bool = field(default=False, metadata=SWITCH)
    round: bool = field(default=False, metadata=SWITCH)

    def describe(self) -> str:
        """Say how the scores were scaled and the rank was chosen."""
        return Note("imputer_pca", imputer=self, tidying=self._tidying)

    def _learn(self, table: np.ndarray) -> np.ndarray:
        self.varying_ = self.lowest_ < self.highest_
        filled = np.where(np.isnan(table), self.lowest_, table)
        self.n_components_, self.n_iter_ = 0, 1
        if not self.varying_.any():
            return filled
        modelled = table[:, self.varying_]
        self.n_components_ = self._rank(modelled)
        fit = iterate(modelled, self.n_components_, self.scale, self.ridge, self.tol, self.max_iter)
        self.means_, self.scales_, self.n_iter_ = fit.means, fit.scales, fit.passes
        self.components_, self.shrinkage_ = fit.components, fit.shrinkage
        if not fit.converged and self.tol > 0 and np.isnan(modelled).any():
            self.notes_.append(Note("pca_unsettled", passes=fit.passes))
        filled[:, self.varying_] = fit.completed
        return filled

    def _rank(self, table: np.ndarray) -> int:
        most = most_components(table)
        if self.n_components is None:
            if table.shape[1] <= 2:
                return most
            # In raw units the widest column alone would decide.
            return gcv_rank(table / np.nanstd(table, axis=0), self.min_components)
        if self.n_components > most and np.isnan(table).any():
            self.notes_.append(Note("pca_fewer_components", most=most, asked=self.n_components))
        return min(self.n_components, most)

    def _fill(self, table: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(table), self.lowest_, table)
        if not self.varying_.any():
            return filled
        z = (table[:, self.varying_] - self.means_) / self.scales_
        useful = self.shrinkage_ > 1e-12
        components, penalties = self.components_[useful], 1 / self.shrinkage_[useful] - 1
        patterns, pattern_of_row = np.unique(np.isnan(z), axis=0, return_inverse=True)
        for number, missing in enumerate(patterns):
            rows, seen = np.flatnonzero(pattern_of_row == number), components[:, ~missing]
            system = np.linalg.pinv(seen @ seen.T + np.diag(penalties), 1e-12, hermitian=True)
            weights = components[:, missing].T @ system @ seen
            # Summed column by column, not by BLAS, so that the batch cannot change a last digit.
            guess = np.zeros((len(rows), missing.sum()))
            for values, weight in zip(z[rows][:, ~missing].T, weights.T, strict=True):
                guess += values[:, None] * weight
            z[np.ix_(rows, missing)] = guess
        filled[:, self.varying_] = self.means_ + self.scales_ * z
        return filled


class PCAFit(NamedTuple):
    """The state of the last pass. ``completed`` holds the reconstruction of the pass before."""

    completed: np.ndarray
    fitted: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    components: np.ndarray
    shrinkage: np.ndarray
    passes: int
    converged: bool

    @property
    def reconstruction(self) -> np.ndarray:
        """What is fitted, in the table's own units."""
        return np.asarray(self.fitted * self.scales + self.means)


def iterate(
    table: np.ndarray,
    n_components: int,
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
    observed = np.where(missing.T, 0.0, 1.0).ravel()
    holes = np.argwhere(missing.T).copy()
    stopping = float(tol), floor, max_iter if n_components else 1
    return _passes(completed, observed, holes, int(n_components), scale, float(ridge), stopping)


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
    observed: np.ndarray,
    holes: np.ndarray,
    rank: int,
    scale: bool,
    ridge: float,
    stopping: tuple[float, float, int],
) -> PCAFit:
    """Iterate in place on a table of measures by people.

    Only loops and products belong here: other array expressions take seconds to compile.
    """
    (p, n), (tol, floor, max_passes) = completed.shape, stopping
    z, fitted, means, scales = np.empty((p, n)), np.zeros((p, n)), np.empty(p), np.ones(p)
    components, shrinkage, previous, passes = np.empty((rank, p)), np.zeros(rank), np.inf, 0
    while True:
        passes += 1
        _standardise(completed, scale, z, means, scales)
        shrunk = _shrink(z, ridge, components, shrinkage)
        if rank:
            fitted = shrunk.T @ (components @ z)
        error = _squared_error(z.ravel(), fitted.ravel(), observed) / n
        converged = passes >= MIN_PASSES and (abs(1 - error / previous) < tol or error < floor)
        if converged or passes == max_passes:
            settled = converged or not rank
            return PCAFit(
                completed.T, fitted.T, means, scales, components, shrinkage, passes, settled
            )
        previous = error
        for hole in range(len(holes)):
            j, i = holes[hole, 0], holes[hole, 1]
            completed[j, i] = means[j] + scales[j] * fitted[j, i]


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
