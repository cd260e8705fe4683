"""The two ways to choose a ridge CPM's edges and penalty: nested, and the paper's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognome.data.training_set import Block, TrainingSet
from prognome.models import dual_ridge
from prognome.models.dual_ridge import Split
from prognome.models.linear import primal_weights

# Multiples of the mean squared length of a person's edges, so that units change nothing.
# The strongest comes first and wins ties.
RELATIVE_PENALTIES = np.logspace(4, -2, 25)
_KEPT_BYTES = 2**26
# glmnet standardises afresh in each inner fold, at a Gram matrix apiece. Past this many
# people x people x edges, the folds share one standardisation, which by then is nearly theirs.
RESTANDARDISING_LIMIT = 2e9


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge in the features' own units, and the choices that led to it."""

    threshold: float
    edges: np.ndarray
    penalty: float
    weights: np.ndarray
    intercept: float


def fit_nested(
    training: TrainingSet,
    y: np.ndarray,
    thresholds: Sequence[float],
    tiers: np.ndarray,
    splits: Sequence[Split],
) -> Ridge:
    """Choose the threshold and the penalty in inner folds that select their own edges."""
    errors = np.zeros((len(thresholds), len(RELATIVE_PENALTIES)))
    for split, split_tiers in zip(splits, tiers[1:], strict=True):
        gram = np.zeros((training.n_people,) * 2, training.dtype)
        for tier, threshold in enumerate(thresholds):
            if threshold >= 1:
                gram = training.gram
            else:  # thresholds are nested, so each adds its edges to the one before
                for block in training.blocks(np.flatnonzero(split_tiers == tier)):
                    gram += block.values @ block.values.T
            errors[tier] += dual_ridge.squared_errors(gram, y, split, _penalties(gram))
    tier, step = divmod(int(errors.argmin()), len(RELATIVE_PENALTIES))
    edges = np.flatnonzero(tiers[0] <= tier)
    if thresholds[tier] >= 1:
        gram = training.gram
    else:
        gram = training.gram_of(block.values for block in training.blocks(edges))
    penalty = _penalties(gram)[step] if len(edges) else np.inf
    weights, offset = _weights(training, training.blocks(edges), gram, y, penalty)
    return Ridge(thresholds[tier], edges, penalty, weights, y.mean() - offset)


def fit_paper(
    training: TrainingSet,
    y: np.ndarray,
    threshold: float,
    edges: np.ndarray,
    splits: Sequence[Split],
) -> Ridge:
    """Standardise edges selected once, then take glmnet's one-standard-error penalty."""
    scales = np.ones(training.n_features)

    def standardised() -> Iterable[Block]:
        for block in training.blocks(edges):
            scale = scales[block.columns] = np.sqrt(block.squares / len(y))
            np.multiply(block.values, (1 / scale).astype(training.dtype), out=block.values)
            yield replace(block, means=block.means / scale)

    # Gathering scattered edges costs as much as their Gram matrix, so keep them if they are few.
    few = len(edges) * len(y) * training.dtype.itemsize <= _KEPT_BYTES
    kept = list(standardised()) if few else []
    gram = np.zeros((len(y), len(y)), training.dtype)
    centred, largest = (y - y.mean()).astype(training.dtype), 0.0
    for block in kept or standardised():
        gram += block.values @ block.values.T
        largest = max(largest, float(np.abs(centred @ block.values).max()))
    penalty = np.inf
    if largest > 0 and splits:
        grid = glmnet_grid(largest, len(y), len(edges))
        grams: Iterable[np.ndarray] = [gram] * len(splits)
        if len(y) ** 2 * len(edges) <= RESTANDARDISING_LIMIT:
            grams = (
                training.gram_of(_restandardise(block, split) for block in kept or standardised())
                for split in splits
            )
        curve, standard_error = glmnet_curve(grams, y, splits, grid)
        best = curve.argmin()
        chosen = np.argmax(curve <= curve[best] + standard_error[best])
        penalty = float(_glmnet_penalties(grid, y)[chosen])
    weights, offset = _weights(training, kept or standardised(), gram, y, penalty)
    return Ridge(threshold, edges, penalty, weights / scales, y.mean() - offset)


def glmnet_grid(largest_product: float, n_people: int, n_edges: int) -> np.ndarray:
    """Return glmnet's 100 values of lambda, from the largest |z'y| of any standardised edge."""
    top = largest_product / (0.001 * n_people)
    return np.geomspace(top, top * (1e-4 if n_people >= n_edges else 1e-2), 100)


def glmnet_curve(
    grams: Iterable[np.ndarray], y: np.ndarray, splits: Sequence[Split], grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cross-validated error at each lambda, and its standard error."""
    sizes = np.array([len(split.test) for split in splits])
    errors = np.array(
        [
            dual_ridge.squared_errors(gram, y, split, _glmnet_penalties(grid, y[split.train]))
            / len(split.test)
            for gram, split in zip(grams, splits, strict=True)
        ]
    )
    curve = np.average(errors, axis=0, weights=sizes)
    variance = np.average((errors - curve) ** 2, axis=0, weights=sizes)
    return curve, np.sqrt(variance / max(len(splits) - 1, 1))


def _restandardise(block: Block, split: Split) -> np.ndarray:
    """Rescale standardised edges to the split's own SDs, and drop any that are constant there."""
    out, size = np.delete(block.values, split.train, axis=0), len(split.train)
    variance = (len(block.values) - np.square(out).sum(axis=0)) / size - (
        out.sum(axis=0) / size
    ) ** 2
    return block.values * np.where(variance > 1e-4, np.maximum(variance, 1e-4) ** -0.5, 0)


def _glmnet_penalties(grid: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Put lambda on the scale of the Gram matrix. glmnet's first model is the intercept alone."""
    penalties = grid * len(y) / y.std() if y.std() > 0 else np.full(len(grid), np.inf)
    penalties[0] = np.inf
    return penalties


def _penalties(gram: np.ndarray) -> np.ndarray:
    return RELATIVE_PENALTIES * np.trace(gram, dtype=np.float64) / len(gram)


def _weights(
    training: TrainingSet, blocks: Iterable[Block], gram: np.ndarray, y: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    if not 0 < penalty < np.inf:
        return np.zeros(training.n_features), 0.0
    dual = dual_ridge.solve(gram, y, penalty)
    return primal_weights(blocks, dual, training.n_features)
