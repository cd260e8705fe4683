"""The default recipe for ridge CPM: threshold and penalty tuned in folds that select afresh."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognome.data.algebra import add_gram
from prognome.models.linear import dual_ridge
from prognome.models.linear.dual_ridge import Split
from prognome.models.linear.fitted_ridge import Ridge, ridge_weights
from prognome.models.stacking import shares
from prognome.prepare.training_set import TrainingSet

# Multiples of the mean squared length of a person's edges, so that units change nothing.
# The strongest comes first and wins ties.
RELATIVE_PENALTIES = np.logspace(4, -2, 25)
# Each block's ridge is already shrunk. Blocks that know different things add up, and deserve 1
# each; two that know the same deserve a half.
PRIOR_BLOCK_SHARE = 0.75
_OUT = np.uint8(255)  # a tier that no threshold reaches


def fit_nested(
    training: TrainingSet,
    y: np.ndarray,
    thresholds: Sequence[float],
    tiers: np.ndarray,
    splits: Sequence[Split],
) -> Ridge:
    """Tune in inner folds that select their own edges, a block at a time, and weigh the blocks."""
    layout = training.features.layout
    if len(blocks := layout.distinct_feature_sets) == 1:
        return _fit_block(training, y, thresholds, tiers, splits, None)
    fits = [
        _fit_block(
            training,
            y,
            thresholds,
            np.where(layout.in_feature_set(block), tiers, _OUT),
            splits,
            block,
        )
        for block in blocks
    ]
    held_out = np.column_stack([np.asarray(fit.held_out) for fit in fits])
    parts = shares(held_out.T[:, :, None], (y - y.mean())[:, None], PRIOR_BLOCK_SHARE)[:, 0]
    used = [fit.edges for fit, part in zip(fits, parts, strict=True) if part]
    return replace(
        fits[int(np.argmax(parts * held_out.std(axis=0)))],
        edges=np.sort(np.concatenate([np.empty(0, np.intp), *used])),
        weights=parts @ [fit.weights for fit in fits],
        intercept=y.mean() + parts @ [fit.intercept - y.mean() for fit in fits],
        held_out=held_out @ parts,
        shares=tuple(parts.tolist()),
    )


def _fit_block(
    training: TrainingSet,
    y: np.ndarray,
    thresholds: Sequence[float],
    tiers: np.ndarray,
    splits: Sequence[Split],
    block: int | None,
) -> Ridge:
    n_selecting = sum(threshold < 1 for threshold in thresholds)
    # Strong edges pass in every inner fold, so their Gram matrix is made once.
    is_core = (tiers == 0).all(axis=0) & (n_selecting > 0)
    core, tiers = _gram(training, is_core), np.where(is_core, _OUT, tiers)
    errors = np.zeros((len(thresholds), len(RELATIVE_PENALTIES)))
    held_out = np.zeros((len(y), *errors.shape))
    for split, split_tiers in zip(splits, tiers[1:], strict=True):
        gram, unexplained = core.copy(), split.errors(y)[:, None]
        for tier in range(len(thresholds)):
            # Thresholds are nested, so each adds its edges to the one before.
            gram = (
                _gram(training, split_tiers == tier, gram)
                if tier < n_selecting
                else training.gram(block)
            )
            held_out[split.test, tier] = added = dual_ridge.explained(
                gram, y, split, _penalties(gram)
            )
            errors[tier] += np.square(unexplained - added).sum(axis=0)
    tier, step = divmod(int(errors.argmin()), len(RELATIVE_PENALTIES))
    edges = np.flatnonzero((tiers[0] <= tier) | is_core)
    gram = _gram(training, tiers[0] <= tier, core) if tier < n_selecting else training.gram(block)
    penalty = _penalties(gram)[step] if len(edges) else np.inf
    weights, offset = ridge_weights(training, training.chunks(edges), gram, y, penalty)
    return Ridge(
        thresholds[tier], edges, penalty, weights, y.mean() - offset, held_out[:, tier, step].copy()
    )


def _gram(training: TrainingSet, wanted: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
    blocks = (block.values for block in training.chunks(np.flatnonzero(wanted)))
    return training.gram_of(blocks) if onto is None else add_gram(onto, blocks)


def _penalties(gram: np.ndarray) -> np.ndarray:
    return RELATIVE_PENALTIES * np.trace(gram, dtype=np.float64) / len(gram)
