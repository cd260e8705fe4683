"""The training people of one fold, as every model sees them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from prognome.data.algebra import add_gram
from prognome.data.centring import centred_copy
from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, Memo, runs
from prognome.data.streaming import stream_products, weighted_sums

_CACHED_BYTES, _STREAM_WIDTH = 2**19, 16384


@dataclass(frozen=True)
class Block:
    """Some columns of a training set: gaps filled, centred, free of the confounds, and scaled."""

    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    slopes: np.ndarray
    factors: np.ndarray | float


class TrainingSet(Memo):
    """A view of some people's features. All that it learns, it learns from those people.

    Gaps are filled with the column's training mean, and confounds are regressed out of each column.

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

    def blocks(
        self,
        columns: np.ndarray | None = None,
        width: int | None = None,
        *,
        padded: bool = False,
        scaled: bool = False,
    ) -> Iterator[Block]:
        """Yield the given ascending columns, or all of them, a block at a time."""
        basis = (self._pad(self.confounds.T).T if padded else self.confounds).astype(self.dtype)
        width = width or max(_CACHED_BYTES // (self.n_people * self.dtype.itemsize), PRODUCT_WIDTH)
        for run in runs(np.arange(self.n_features) if columns is None else columns, width):
            values, means, squares = centred_copy(
                self.features.values,
                self.rows,
                run,
                padded=padded,
                scaled=scaled and not basis.size,
            )
            slopes = np.empty((0, len(run)), self.dtype)
            if basis.size:
                slopes = basis.T @ values
                values -= basis @ slopes if values.flags.c_contiguous else (slopes.T @ basis.T).T
                left = np.einsum("ij,ij->j", values, values)
                # What remains of a column that the confounds explain is rounding error.
                values[:, left < 1e-9 * squares] = 0
                squares = np.where(left < 1e-9 * squares, 0.0, left)
            factors = np.sqrt(self.n_people / squares).astype(self.dtype) if scaled else 1.0
            if scaled and basis.size:
                values *= factors
            yield Block(run, values, means, squares, slopes, factors)

    def products(
        self, weights: np.ndarray, square_weights: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield runs of columns, with weighted sums of their values and of their squares.

        Each row of either matrix holds a weight per person; a lone row of ``weights`` must sum to
        zero. The plain sum of squares is put first.
        """
        values = self.features.values
        width = max(_CACHED_BYTES // (self.n_people * self.dtype.itemsize), 64)
        padded = values.flags.f_contiguous and 4 * self.n_people >= 3 * len(values)
        for_values, for_squares = (
            (self._pad(each) if padded else each).T.copy() for each in (weights, square_weights)
        )
        streams = len(weights) == 1 and not len(square_weights) and not self.confounds.size
        for run in runs(np.arange(self.n_features), _STREAM_WIDTH):
            if streams:
                sums, squares = stream_products(
                    self.features.values, self.rows, run[0], run[-1] + 1, weights[0]
                )
                if streams := bool(np.isfinite(squares).all()):
                    yield run, sums[None], squares[None]
                    continue
            for block in self.blocks(run, width, padded=padded):
                sums, squares = (block.values.T @ for_values).T, block.squares[None]
                if len(square_weights):
                    squared = np.square(block.values, out=block.values)
                    squares = np.vstack([squares, (squared.T @ for_squares).T])
                yield block.columns, np.ascontiguousarray(sums), squares
        if streams and self.n_people == len(self.features.values):
            self.features.found_finite()

    def gram_of(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        """Sum the people-by-people inner products of some blocks."""
        return add_gram(np.zeros((self.n_people, self.n_people), self.dtype), blocks)

    @property
    def gram(self) -> np.ndarray:
        """The inner products over all columns, cut from the products that folds share."""
        return self.remember("gram", self._gram)

    def _gram(self) -> np.ndarray:
        if self.n_people == len(self.features.values):
            return self.gram_of(block.values for block in self.blocks())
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
        values = self.features.take(rows)
        people, columns = self.features.gaps()[rows].nonzero()
        if len(people):
            values[people, columns] = self._fill_values[columns]
        for block in self.blocks() if self.confounds.size else ():
            values[:, block.columns] -= confounds.astype(self.dtype) @ block.slopes
        values.flags.writeable = False
        return values

    def weigh(self, weights: np.ndarray, rows: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        """Return ``prepared(rows, confounds) @ weights``, without copying any features."""
        if weights is not self._weighed[0]:  # a model is asked about its test and training people
            sums = weighted_sums(self.features.values, weights)
            if not self.features.is_finite():
                sums += self.features.gaps() @ (weights * self._fill_values)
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

    def _pad(self, weights: np.ndarray) -> np.ndarray:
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
