"""The steps of every study: missing values are filled first, and covariates removed last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from prognome.compiled import summing_kernel
from prognome.data.algebra import whitening
from prognome.data.features import PRODUCT_WIDTH, evenly_spaced, runs
from prognome.data.streaming import centred_copy
from prognome.prepare.step import MIN_SHARED, Cohort, Preparation, Step, Use

# A few slopes are all that is learned from the pairs of tasks, and this many features fix them.
_SAMPLED = 4096
MIN_PAIRS = 3


@dataclass(frozen=True, eq=False)
class FillMissing(Step):
    """A missing value gets the mean, and a missing scan its regression on the other tasks.

    Every feature has its own mean, and all share the slopes. Where no other task has the same
    features, or too few training people have both, the means stand alone.

    Attributes
    ----------
    means : ndarray of shape (n_features,)
    covariance : ndarray of shape (n_tasks, n_tasks)
        Between people, averaged over features.
    """

    means: np.ndarray
    covariance: np.ndarray
    kind = "fill gaps"
    has_shortcuts = True

    @classmethod
    def fit(cls, earlier: Preparation, rows: np.ndarray, names: Sequence[str]) -> Self:
        """Learn the means, and how the tasks vary together."""
        features = earlier.cohort.features
        layout, values, has = features.layout, features.values, ~features.absent()[rows]
        samples = [
            centred_copy(values, rows, np.r_[evenly_spaced(task, _SAMPLED)])[0]
            for task in layout.tasks
        ]
        covariance = np.zeros((len(samples),) * 2)
        for s, t in product(range(len(samples)), repeat=2):
            both = np.count_nonzero(has[:, s] & has[:, t])
            if layout.spaces[s] == layout.spaces[t] and both >= MIN_PAIRS:
                total = np.einsum("ij,ij->", samples[s], samples[t], dtype=np.float64)
                covariance[s, t] = total / (both * samples[s].shape[1])
        return cls(_means(values, rows, np.arange(values.shape[1])), covariance)

    def apply(
        self, values: np.ndarray, cohort: Cohort, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        """Put in the means, and then move the missing scans away from them."""
        features = cohort.features
        if not features.is_finite():
            np.copyto(values, self.means[columns], where=np.isnan(values))
        if not features.absent().any():
            return
        slopes = cohort.remember(self, lambda: self._slopes(features.absent()))[rows]
        for t, s in np.argwhere(slopes.any(axis=0)):
            task, source = features.layout.tasks[t], features.layout.tasks[s]
            part = slice(*np.searchsorted(columns, [task.start, task.stop]))
            served = np.flatnonzero(slopes[:, t, s])
            same = columns[part] - task.start + source.start
            known = features.values[np.ix_(rows[served], same)] - self.means[same]
            values[served, part] += slopes[served, t, s, None] * np.nan_to_num(known)

    def shareable(self, cohort: Cohort, rows: np.ndarray, use: Use) -> Self:
        """Forget the means of features that one person alone has. No model can have used those."""
        features = cohort.features
        scanned = features.layout.by_column((~features.absent()[rows]).sum(axis=0))
        counts = scanned - features.missing()[rows].sum(axis=0)
        return replace(self, means=self.means * (counts >= MIN_SHARED))

    @classmethod
    def adjust_products(
        cls,
        products: np.ndarray,
        cohort: Cohort,
        rows: np.ndarray,
        people: np.ndarray,
        feature_set: int | None,
    ) -> None:
        """Turn products that count missing values as zero into ones that count them as the mean."""
        features = cohort.features
        missing = features.missing()[people]
        incomplete = np.flatnonzero(np.diff(missing.indptr))
        columns = np.unique(missing.indices)
        if feature_set is not None:
            columns = columns[features.layout.in_feature_set(feature_set)[columns]]
        change = np.zeros((len(incomplete), len(people)))
        _add_fills(
            features.values, people.astype(np.uint32), len(rows), columns, incomplete, change
        )
        products[incomplete] += change
        products[:, incomplete] += change.T

    @classmethod
    def adjust_sums(
        cls, sums: np.ndarray, cohort: Cohort, rows: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add each missing value's weight times the mean."""
        if not (features := cohort.features).is_finite():
            missing = features.missing()
            means = cohort.remember(
                rows.tobytes(), lambda: _means(features.values, rows, np.unique(missing.indices))
            )
            sums += missing @ (weights * means)

    def _slopes(self, absent: np.ndarray) -> np.ndarray:
        """Return, by person, the weight for each absent task of each task that they have."""
        patterns, pattern_of_person = np.unique(absent, axis=0, return_inverse=True)
        slopes = np.zeros((len(patterns), *self.covariance.shape))
        spread = np.sqrt(np.where(self.covariance.diagonal() > 0, self.covariance.diagonal(), 1))
        correlation = self.covariance / np.outer(spread, spread)
        for weights, lacks in zip(slopes, patterns, strict=True):
            # Pairs rest on different people, so the matrix may be a little short of definite.
            inverse = np.linalg.pinv(correlation[np.ix_(~lacks, ~lacks)], 0.01, hermitian=True)
            weights[np.ix_(lacks, ~lacks)] = correlation[np.ix_(lacks, ~lacks)] @ inverse
        return np.asarray((slopes * spread[:, None] / spread)[pattern_of_person])


@summing_kernel
def _add_fills(
    values: np.ndarray,
    people: np.ndarray,
    n_train: int,
    columns: np.ndarray,
    incomplete: np.ndarray,
    change: np.ndarray,
) -> None:
    """Add, for each incomplete person, the means that fill them in times everyone's values."""
    line = np.empty(len(people))
    for column in columns:
        for i in range(len(people)):
            line[i] = values[people[i], column]
        total, count = 0.0, 0
        for i in range(n_train):
            total += 0.0 if np.isnan(line[i]) else line[i]
            count += not np.isnan(line[i])
        mean, lacking = total / max(count, 1), np.flatnonzero(np.isnan(line[incomplete]))
        # Half, because the change is added twice: by row and by column.
        line[incomplete[lacking]] = mean / 2
        for place in lacking:
            row = change[place]
            for i in range(len(people)):
                row[i] += mean * line[i]


def _means(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return some columns' means over some people, with zero for every other column."""
    means = np.zeros(values.shape[1], values.dtype)
    for run in runs(columns, PRODUCT_WIDTH):
        means[run] = centred_copy(values, rows, run)[1]
    return means


@dataclass(frozen=True, eq=False)
class RemoveCovariates(Step):
    """Subtracts ``(covariates - centre) @ left @ right``."""

    centre: np.ndarray
    left: np.ndarray
    right: np.ndarray
    kind = "remove covariates"
    has_shortcuts = True

    @classmethod
    def is_needed(cls, cohort: Cohort) -> bool:
        """Tell whether there are covariates."""
        return bool(cohort.covariates.size)

    @classmethod
    def fit(cls, earlier: Preparation, rows: np.ndarray, names: Sequence[str]) -> Self:
        """Find every feature's slopes by least squares."""
        terms = orthonormal_terms(earlier.cohort, rows)[rows]
        slopes = [terms.T @ earlier.part(rows, run) for run in earlier.pieces(len(rows))]
        return cls(*whitening(earlier.cohort.covariates[rows]), np.hstack(slopes))

    def apply(
        self, values: np.ndarray, cohort: Cohort, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        """Take away what the covariates explain."""
        terms = ((cohort.covariates[rows] - self.centre) @ self.left).astype(values.dtype)
        slopes = self.right[:, columns].astype(values.dtype, copy=False)
        values -= terms @ slopes if values.flags.c_contiguous else (slopes.T @ terms.T).T

    def shareable(self, cohort: Cohort, rows: np.ndarray, use: Use) -> Self:
        """Keep the slopes of the weighted sum, and of single features only where a tree reads them.

        Slopes for all features would give away the mean scan of every small site.
        """
        return self.for_one_sum(use, self.left @ (self.right @ use.only_summed))

    def for_one_sum(self, use: Use, slopes: np.ndarray) -> Self:
        """Stand in for the features that only a sum uses, given the slopes of that sum."""
        weights = use.only_summed
        return replace(
            self,
            left=np.column_stack([self.left, slopes]),
            right=np.vstack([self.right * use.singly, weights / (weights @ weights or 1)]),
        )

    @classmethod
    def adjust_products(
        cls,
        products: np.ndarray,
        cohort: Cohort,
        rows: np.ndarray,
        people: np.ndarray,
        feature_set: int | None,
    ) -> None:
        """Project the covariates out of the rows and the columns."""
        project_out(products, orthonormal_terms(cohort, rows)[people], len(rows))

    @classmethod
    def adjust_sums(
        cls, sums: np.ndarray, cohort: Cohort, rows: np.ndarray, weights: np.ndarray
    ) -> None:
        """A sum of adjusted features is the adjusted sum."""
        terms = orthonormal_terms(cohort, rows)
        sums -= terms @ (terms[rows].T @ sums[rows])


def orthonormal_terms(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    """Return everyone's covariates as terms that are centred and orthonormal over some people."""

    def compute() -> np.ndarray:
        centre, rotation = whitening(cohort.covariates[rows])
        return np.asarray((cohort.covariates - centre) @ rotation)

    return cohort.remember(("terms", rows.tobytes()), compute)


def residuals_from(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return what some orthonormal terms leave unexplained of each column."""
    return np.asarray(values - terms @ (terms.T @ values))


def project_out(products: np.ndarray, terms: np.ndarray, n_train: int) -> None:
    """Remove, from inner products, terms that are orthonormal over the first so many people."""
    products -= terms @ (terms[:n_train].T @ products[:n_train])
    products -= (products[:, :n_train] @ terms[:n_train]) @ terms.T
