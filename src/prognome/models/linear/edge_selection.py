"""Selection of edges by correlation, for many outcomes and inner folds in one pass."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
from scipy import stats

from prognome.compiled import kernel
from prognome.errors import InputError
from prognome.models.base import LinearRegressor
from prognome.models.linear.dual_ridge import Split
from prognome.parameters import P_VALUE, is_positive
from prognome.prepare.training_set import TrainingSet, products
from prognome.text.notes import Note

NONE_PASSED = Note("no_feature_passed")
_SHARE = {"a share, such as 0.05, above 0 and at most 1": partial(is_positive, most=1)}


@dataclass(eq=False, repr=False)
class SelectsEdges(LinearRegressor):
    """A model that keeps the edges which pass a threshold, or else a share of the strongest."""

    threshold: float | None = field(default=None, metadata=P_VALUE)
    sparsity: float | None = field(default=None, metadata=_SHARE, kw_only=True)

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        super().check_parameters()
        if None not in (self.threshold, self.sparsity):
            raise InputError(
                "'threshold' and 'sparsity' are two ways to select edges; give only one."
            )


@lru_cache(maxsize=1024)
def critical_r(threshold: float, freedom: int) -> float:
    """Return the size of correlation whose two-sided p-value is ``threshold``."""
    if threshold >= 1:
        return 0.0
    if freedom < 1:
        return np.inf
    t = stats.t.isf(threshold / 2, freedom)
    return float(t / np.hypot(t, np.sqrt(freedom)))


def correlations(
    training: TrainingSet, Y: np.ndarray, splits: Sequence[Split] = ()
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield columns, and their correlations shaped (1 + n_splits, n_targets, n_columns).

    The first entry is for all training people; the others for the training part of each split.
    A constant edge gets NaN. With confounds, these are partial correlations.
    """
    n_people, n_targets = Y.shape
    targets = np.zeros((1 + len(splits), n_targets, n_people))
    targets[0] = (Y - Y.mean(axis=0)).T
    left_out = np.ones((len(splits), n_people), training.dtype)
    for number, split in enumerate(splits):
        targets[1 + number][:, split.train] = split.residuals(Y).T
        left_out[number, split.train] = 0
    norms = np.linalg.norm(targets, axis=2, keepdims=True)
    varies = norms > 1e-12 * np.linalg.norm(Y, axis=0)[:, None]
    unit = np.divide(targets, norms, out=np.zeros_like(targets), where=varies)
    weights = np.vstack([unit.reshape(-1, n_people), left_out]).astype(training.dtype)
    sizes = np.array([n_people, *(len(split.train) for split in splits)])
    for columns, sums, squares in products(training, weights, left_out):
        yield columns, _normalise(sums, squares, sizes, n_targets)


@kernel
def _normalise(
    sums: np.ndarray, squares: np.ndarray, sizes: np.ndarray, n_targets: int
) -> np.ndarray:
    """Divide by each edge's spread in each split: the whole, less the people left out."""
    width = squares.shape[1]
    r, inverse = np.empty((len(sizes), n_targets, width)), np.empty(width)
    for fit in range(len(sizes)):
        for k in range(width):
            spread = np.float64(squares[0, k])
            if fit:
                total_out = np.float64(sums[len(sizes) * n_targets + fit - 1, k])
                spread -= squares[fit, k] + total_out * total_out / sizes[fit]
            inverse[k] = 1 / np.sqrt(spread) if spread > 1e-5 * squares[0, k] else np.nan
        for target in range(n_targets):
            for k in range(width):
                r[fit, target, k] = sums[fit * n_targets + target, k] * inverse[k]
    return r


def gathered(found: Iterable[tuple[np.ndarray, np.ndarray]], n_features: int) -> np.ndarray:
    """Join runs of correlations along their last axis. A constant edge gets zero."""
    whole = np.empty(0, np.float32)
    for columns, r in found:
        whole = whole if whole.size else np.zeros((*r.shape[:-1], n_features), np.float32)
        whole[..., columns[0] : columns[-1] + 1] = np.where(np.isnan(r), 0, r)
    return whole


def strongest(sizes: np.ndarray, share: float) -> np.ndarray:
    """Mark a share of each row, at least one, and any that tie with the last. Only above zero."""
    cut = sizes.shape[-1] - max(round(share * sizes.shape[-1]), 1)
    bars = np.apply_along_axis(lambda row: np.partition(row, cut)[cut], -1, sizes)
    return np.asarray((sizes >= bars[..., None]) & (sizes > 0))


def sparse_tiers(
    training: TrainingSet, Y: np.ndarray, share: float, splits: Sequence[Split] = ()
) -> np.ndarray:
    """Return :func:`tiers` for one tier, which is a share of the edges."""
    r = gathered(correlations(training, Y, splits), training.n_features)
    return (~strongest(np.abs(r, out=r), share)).astype(np.uint8).transpose(1, 0, 2)


def tiers(
    training: TrainingSet, Y: np.ndarray, thresholds: Sequence[float], splits: Sequence[Split] = ()
) -> np.ndarray:
    """Find the strictest of some ascending thresholds that each edge passes.

    Returns
    -------
    ndarray of uint8, shape (n_targets, 1 + n_splits, n_features)
        A position in ``thresholds``; one past the end for an edge that passes none.
    """
    freedoms = [training.n_people - 2 - training.covariates.shape[1]]
    freedoms += [len(split.train) - 1 - split.basis.shape[1] for split in splits]
    bars = np.array([[critical_r(p, freedom) for freedom in freedoms] for p in thresholds])
    found = np.full((len(freedoms), Y.shape[1], training.n_features), len(thresholds), np.uint8)
    for columns, r in correlations(training, Y, splits):
        size = np.abs(r, out=r)
        for bar in bars:
            found[:, :, columns[0] : columns[-1] + 1] -= size >= bar[:, None, None]
    return found.transpose(1, 0, 2)


def rank_correlations(
    training: TrainingSet, Y: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield columns, and their rank correlations shaped (1, n_targets, n_columns).

    Features are ranked after missing values are filled and any confounds removed. A constant edge
    or target gets NaN.
    """
    targets = (stats.rankdata(Y, axis=0) - (len(Y) + 1) / 2).T
    lengths = np.linalg.norm(targets, axis=1, keepdims=True)
    targets = (targets / np.where(lengths > 0, lengths, np.nan)).astype(training.dtype)
    for chunk in training.chunks():
        values = np.ascontiguousarray(chunk.values.T)
        to_unit_ranks(values)
        yield chunk.columns, (targets @ values.T)[None]


def to_unit_ranks(values: np.ndarray) -> None:
    """Replace each row by its ranks, centred and of length one. Ties share their mean rank."""
    _rank_in_place(values, _orders(values))


def _orders(values: np.ndarray) -> np.ndarray:
    """Return each row's argsort. A plain sort of keys that carry their place is twice as quick."""
    if values.dtype != np.float32:
        return np.argsort(values, axis=1)
    keys = _keys(values.view(np.int32))
    keys.sort(axis=1)
    return np.bitwise_and(keys, 0xFFFFFFFF, out=keys)


@kernel
def _keys(bits: np.ndarray) -> np.ndarray:
    """Return integers in the order of some floats, each with its place in its lower half."""
    keys = np.empty(bits.shape, np.int64)
    for row in range(len(bits)):
        for place in range(bits.shape[1]):
            size = np.int64(bits[row, place] & 0x7FFFFFFF)
            keys[row, place] = ((-size if bits[row, place] < 0 else size) << 32) | place
    return keys


@kernel
def _rank_in_place(values: np.ndarray, orders: np.ndarray) -> None:
    n = values.shape[1]
    for row in range(len(values)):
        line, order, start, squares = values[row], orders[row], 0, 0.0
        while start < n:
            stop, value = start + 1, line[order[start]]
            while stop < n and line[order[stop]] == value:
                stop += 1
            rank = (start + stop - n) / 2
            for place in range(start, stop):
                line[order[place]] = rank
            squares += (stop - start) * rank * rank
            start = stop
        line *= values.dtype.type(1 / np.sqrt(squares))
