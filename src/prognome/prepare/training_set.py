"""The training people of one fold, as every model sees them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from prognome.data.algebra import add_gram, orthonormal
from prognome.data.centring import centred_copy
from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, Memo, runs
from prognome.data.streaming import weighted_sums
from prognome.prepare.gaps import ScanFilling

CACHED_BYTES = 2**19


@dataclass(frozen=True)
class Chunk:
    """Some columns of a training set: gaps filled, centred, free of the confounds, and scaled."""

    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    slopes: np.ndarray
    factors: np.ndarray | float


class TrainingSet(Memo):
    """A view of some people's features. All that it learns, it learns from those people.

    Gaps are filled with the column's training mean, missing scans from the person's other tasks,
    and confounds are regressed out of each column.

    Parameters
    ----------
    features : FeatureMatrix
    rows : ndarray of int, optional
        The training people; by default everyone.
    groups : ndarray of shape (n_rows,), optional
        People who must stay together in inner folds and bootstrap samples.
    confounds : ndarray of shape (n_rows, n_terms), optional
        Orthonormal columns that sum to zero.
    """

    def __init__(
        self,
        features: FeatureMatrix,
        rows: np.ndarray | None = None,
        *,
        groups: np.ndarray | None = None,
        confounds: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.features = features
        self.rows = np.arange(len(features.values)) if rows is None else rows
        self.n_people, self.n_features = len(self.rows), features.values.shape[1]
        self.dtype = features.values.dtype
        alone = np.arange(self.n_people)
        self.groups = alone if groups is None else np.unique(groups, return_inverse=True)[1]
        self.confounds = np.empty((self.n_people, 0)) if confounds is None else confounds
        self._weighed = np.empty(0), np.empty(0)

    @property
    def is_plain(self) -> bool:
        """Whether the features serve as they are, with nothing to fill or adjust."""
        return not self.confounds.size and self.features.is_finite()

    @property
    def can_pad(self) -> bool:
        """Whether blocks are quicker to make with a row for everyone."""
        values = self.features.values
        most = values.flags.f_contiguous and 4 * self.n_people >= 3 * len(values)
        return self.remember("can pad", lambda: most and not len(self.lacking(self.rows)))

    def subset(self, kept: np.ndarray) -> "TrainingSet":
        """Return the training set of the people marked, with the confounds refitted on them."""
        if kept.all():
            return self
        confounds = orthonormal(self.confounds[kept])
        return TrainingSet(
            self.features, self.rows[kept], groups=self.groups[kept], confounds=confounds
        )

    def residuals(self, Y: np.ndarray) -> np.ndarray:
        """Remove the confounds' effect from columns of scores."""
        return np.asarray(Y - self.confounds @ (self.confounds.T @ Y))

    @property
    def scan_filling(self) -> ScanFilling:
        """How these people would fill a missing scan."""
        return self.remember("scan filling", lambda: ScanFilling.learn(self.features, self.rows))

    def chunks(
        self,
        columns: np.ndarray | None = None,
        width: int | None = None,
        *,
        padded: bool = False,
        scaled: bool = False,
    ) -> Iterator[Chunk]:
        """Yield the given ascending columns, or all of them, a block at a time."""
        basis = (self.pad(self.confounds.T).T if padded else self.confounds).astype(self.dtype)
        width = width or max(CACHED_BYTES // (self.n_people * self.dtype.itemsize), PRODUCT_WIDTH)
        lacking = self.lacking(self.rows)
        scaled_later = scaled and bool(basis.size or len(lacking))
        for run in runs(np.arange(self.n_features) if columns is None else columns, width):
            values, means, squares = centred_copy(
                self.features.values,
                self.rows,
                run,
                padded=padded,
                scaled=scaled and not scaled_later,
            )
            if len(lacking):
                values[lacking] += self._departures(self.rows[lacking], run)
                values -= (shift := values.mean(axis=0))
                means, squares = means + shift, np.einsum("ij,ij->j", values, values)
            slopes = np.empty((0, len(run)), self.dtype)
            if basis.size:
                slopes = basis.T @ values
                values -= basis @ slopes if values.flags.c_contiguous else (slopes.T @ basis.T).T
                left = np.einsum("ij,ij->j", values, values)
                # What remains of a column that the confounds explain is rounding error.
                values[:, left < 1e-9 * squares] = 0
                squares = np.where(left < 1e-9 * squares, 0.0, left)
            factors = np.sqrt(self.n_people / squares).astype(self.dtype) if scaled else 1.0
            if scaled_later:
                values *= factors
            yield Chunk(run, values, means, squares, slopes, factors)

    def gram_of(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        """Sum the people-by-people inner products of some blocks."""
        return add_gram(np.zeros((self.n_people, self.n_people), self.dtype), blocks)

    def gram(self, block: int | None = None) -> np.ndarray:
        """Return the inner products over all columns, or over one block of the layout."""
        return self.remember(("gram", block), lambda: self._gram(block))

    def _gram(self, block: int | None) -> np.ndarray:
        """Cut it from the products that folds share, where those serve."""
        columns = None if block is None else np.flatnonzero(self.features.layout.in_block(block))
        if (
            self.n_people == len(self.features.values)
            or columns is not None
            or len(self.lacking(self.rows))
        ):
            return self.gram_of(part.values for part in self.chunks(columns))
        gram = self.features.products()[np.ix_(self.rows, self.rows)]
        if not self.features.is_finite():
            self._add_filled_gaps(gram)
        basis = np.column_stack([np.full(self.n_people, self.n_people**-0.5), self.confounds])
        gram -= basis @ (basis.T @ gram)
        gram -= (gram @ basis) @ basis.T
        return gram.astype(self.dtype, copy=False)

    @property
    def matrix(self) -> np.ndarray:
        """The training people's features as one array, for models that need them all at once."""
        return self.prepared(self.rows, self.confounds)

    def prepared(self, rows: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        """Fill and adjust any people's features with what the training people taught."""
        return self.remember(("prepared", rows.tobytes()), lambda: self._prepare(rows, confounds))

    def _prepare(self, rows: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        values = self._filled(rows)
        if self.confounds.size:
            # In float64, so that rounding cannot put two people in another order for the trees.
            train = values if rows is self.rows else self._filled(self.rows)
            for run in runs(np.arange(self.n_features), PRODUCT_WIDTH):
                values[:, run] -= confounds @ (self.confounds.T @ train[:, run])
        values.flags.writeable = False
        return values

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        values = self.features.take(rows)
        people, columns = self.features.gaps()[rows].nonzero()
        if len(people):
            values[people, columns] = self._fill_values[columns]
        lacking = self.lacking(rows)
        for run in runs(np.arange(self.n_features * bool(len(lacking))), PRODUCT_WIDTH):
            cells = np.ix_(lacking, run)
            values[cells] = np.nan_to_num(values[cells]) + self._filled_scans(rows[lacking], run)
        return values

    def weigh(self, weights: np.ndarray, rows: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        """Return ``prepared(rows, confounds) @ weights``, without copying any features."""
        if weights is not self._weighed[0]:  # a model is asked about its test and training people
            sums = weighted_sums(self.features.values, weights)
            if not self.features.is_finite():
                sums += self.features.gaps() @ (weights * self._fill_values)
            lacking = self.lacking(np.arange(len(sums)))
            for run in runs(np.flatnonzero(weights), PRODUCT_WIDTH) if len(lacking) else ():
                sums[lacking] += self._filled_scans(lacking, run) @ weights[run]
            self._weighed = weights, sums
        everyone = self._weighed[1]
        return np.asarray(everyone[rows] - confounds @ (self.confounds.T @ everyone[self.rows]))

    @property
    def _fill_values(self) -> np.ndarray:
        """The training mean of each column in which anyone has a gap."""
        return self.remember("fill values", self._means_at_gaps)

    def _means_at_gaps(self) -> np.ndarray:
        means = np.zeros(self.n_features, self.dtype)
        for run in runs(np.unique(self.features.gaps().indices), PRODUCT_WIDTH):
            means[run] = centred_copy(self.features.values, self.rows, run)[1]
        return means

    def lacking(self, rows: np.ndarray) -> np.ndarray:
        """Return the positions, among some rows, of the people who lack a scan."""
        absent = self.features.absent()
        return np.flatnonzero(absent[rows].any(axis=1)) if absent.any() else rows[:0]

    def _departures(self, people: np.ndarray, columns: np.ndarray) -> np.ndarray:
        filling = self.scan_filling
        slopes = self.remember("scan slopes", lambda: filling.slopes(self.features.absent()))
        return filling.departures(self.features.values, people, slopes[people], columns)

    def _filled_scans(self, people: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values for some people's missing scans, and zero for those they have."""
        task_of_column = np.searchsorted(
            [task.stop for task in self.features.layout.tasks], columns, "right"
        )
        absent = self.features.absent()[people][:, task_of_column]
        return np.asarray(
            absent * self.scan_filling.means[columns] + self._departures(people, columns)
        )

    def pad(self, weights: np.ndarray) -> np.ndarray:
        """Widen rows of weights on the training people to everyone."""
        padded = np.zeros((len(weights), len(self.features.values)), weights.dtype)
        padded[:, self.rows] = weights
        return padded

    def _add_filled_gaps(self, products: np.ndarray) -> None:
        """Turn products that count gaps as zero into products that count them as the mean."""
        gaps = self.features.gaps()[self.rows]
        incomplete = np.flatnonzero(np.diff(gaps.indptr))
        change = np.zeros((len(incomplete), self.n_people))
        for run in runs(np.unique(gaps.indices), PRODUCT_WIDTH):
            values = self.features.take(self.rows, run).astype(np.float64)
            missing = np.isnan(values[incomplete])
            fill = missing * self._fill_values[run].astype(np.float64)
            # Half, because the change is added twice: by row and by column.
            values[incomplete] = np.where(missing, fill / 2, values[incomplete])
            change += fill @ values.T
        products[incomplete] += change
        products[:, incomplete] += change.T
