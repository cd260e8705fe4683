"""Pearson selection of edges, for many targets and inner folds in one pass over the features."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import stats

from prognome.compiled import kernel
from prognome.errors import InputError
from prognome.models.linear.dual_ridge import Split
from prognome.parameters import is_positive, require
from prognome.prepare.products import products
from prognome.prepare.training_set import TrainingSet

NONE_PASSED = (
    "no feature passed the threshold, so the model had nothing to learn from. This is usual when "
    "the signal is weak"
)


def check_rule(model: Any) -> None:
    """Refuse a model's ``threshold`` or ``sparsity`` if it is out of range, or both together."""
    for name, meaning in (("threshold", "a p-value"), ("sparsity", "a share, such as 0.05,")):
        is_usable = getattr(model, name) is None or is_positive(getattr(model, name), most=1)
        require(model, name, is_usable, f"{meaning} above 0 and at most 1")
    if None not in (model.threshold, model.sparsity):
        raise InputError("'threshold' and 'sparsity' are two ways to select edges; give only one.")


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
        targets[1 + number][:, split.train] = split.residuals(Y[split.train]).T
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
