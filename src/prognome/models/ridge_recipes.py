"""The two ways to choose a ridge CPM's edges and penalty: nested, and the paper's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognome.data.algebra import add_gram
from prognome.data.training_set import Block, TrainingSet
from prognome.models import dual_ridge
from prognome.models.dual_ridge import Split
from prognome.models.linear import primal_weights
from prognome.models.stacking import shares

# Multiples of the mean squared length of a person's edges, so that units change nothing.
# The strongest comes first and wins ties.
RELATIVE_PENALTIES = np.logspace(4, -2, 25)
# Each block's ridge is already shrunk. Blocks that know different things add up, and deserve 1
# each; two that know the same deserve a half.
PRIOR_BLOCK_SHARE = 0.75
_OUT = np.uint8(255)  # a tier that no threshold reaches
# Wide blocks are given large pages, which are quicker to fill.
_KEPT_BYTES, _KEPT_WIDTH = 2**26, 8192
# glmnet standardises afresh in each inner fold, at a Gram matrix apiece. Past this many
# people x people x edges, the folds share one standardisation, which by then is nearly theirs.
RESTANDARDISING_LIMIT = 2e8


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge in the features' own units, and the choices that led to it."""

    threshold: float
    edges: np.ndarray
    penalty: float
    weights: np.ndarray
    intercept: float
    # What the edges added to each person's prediction in the inner fold that held them out.
    held_out: np.ndarray | None = None
    shares: tuple[float, ...] = (1.0,)


def fit_nested(
    training: TrainingSet,
    y: np.ndarray,
    thresholds: Sequence[float],
    tiers: np.ndarray,
    splits: Sequence[Split],
) -> Ridge:
    """Tune in inner folds that select their own edges, a block at a time, and weigh the blocks."""
    layout = training.features.layout
    if len(blocks := sorted(set(layout.blocks))) == 1:
        return _fit_block(training, y, thresholds, tiers, splits, None)
    fits = [
        _fit_block(
            training, y, thresholds, np.where(layout.in_block(block), tiers, _OUT), splits, block
        )
        for block in blocks
    ]
    held_out = np.column_stack([np.asarray(fit.held_out) for fit in fits])
    parts = shares(held_out, y - y.mean(), PRIOR_BLOCK_SHARE)
    return replace(
        fits[int(np.argmax(parts * held_out.std(axis=0)))],
        edges=np.sort(
            np.concatenate(
                [
                    fit.edges[: len(fit.edges) * bool(part)]
                    for fit, part in zip(fits, parts, strict=True)
                ]
            )
        ),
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
    weights, offset = _weights(training, training.blocks(edges), gram, y, penalty)
    return Ridge(
        thresholds[tier], edges, penalty, weights, y.mean() - offset, held_out[:, tier, step].copy()
    )


class Standardised:
    """Some edges at unit variance, added to those of ``base``, and the Gram matrix of them all."""

    def __init__(
        self, training: TrainingSet, edges: np.ndarray, base: "Standardised | None" = None
    ) -> None:
        self._training, self._edges, self._base = training, edges, base
        # Gathering scattered edges costs a good part of their Gram matrix, so keep them if few.
        few = len(edges) * training.n_people * training.dtype.itemsize <= _KEPT_BYTES
        self._kept = list(training.blocks(edges, _KEPT_WIDTH, scaled=True)) if few else []
        own = (block.values for block in self._own())
        self.gram: np.ndarray = add_gram(base.gram.copy(), own) if base else training.gram_of(own)

    def blocks(self) -> Iterator[Block]:
        """Yield all the edges."""
        yield from self._base.blocks() if self._base else ()
        yield from self._own()

    def _own(self) -> Iterable[Block]:
        return self._kept or self._training.blocks(self._edges, scaled=True)


def fit_paper(
    training: TrainingSet,
    y: np.ndarray,
    threshold: float,
    edges: np.ndarray,
    chosen: Standardised,
    splits: Sequence[Split],
    alphas: np.ndarray | None,
) -> Ridge:
    """Fit edges that were selected once, with the best of ``alphas`` or else glmnet's penalty."""
    penalty = np.inf
    if len(edges) and alphas is not None:
        if training.groups.max() + 1 == len(y):
            errors = np.square(
                dual_ridge.leave_one_out(chosen.gram, y, training.confounds, alphas)
            ).sum(axis=1)
        else:
            errors = np.sum(
                [dual_ridge.squared_errors(chosen.gram, y, split, alphas) for split in splits],
                axis=0,
            )
        penalty = alphas[errors.argmin()]
    elif len(edges) and splits:
        penalty = _glmnet_penalty(training, y, len(edges), chosen, splits)
    weights, offset = _weights(training, chosen.blocks(), chosen.gram, y, penalty)
    return Ridge(threshold, edges, penalty, weights, y.mean() - offset)


def _glmnet_penalty(
    training: TrainingSet,
    y: np.ndarray,
    n_edges: int,
    chosen: Standardised,
    splits: Sequence[Split],
) -> float:
    """Return the strongest penalty within one standard error of the best."""
    centred = (y - y.mean()).astype(training.dtype)
    largest = max(float(np.abs(centred @ block.values).max()) for block in chosen.blocks())
    if not largest:
        return np.inf
    grid = glmnet_grid(largest, len(y), n_edges)
    grams: Iterable[np.ndarray] = [chosen.gram] * len(splits)
    if len(y) ** 2 * n_edges <= RESTANDARDISING_LIMIT:
        grams = (
            training.gram_of(_restandardise(block, split) for block in chosen.blocks())
            for split in splits
        )
    curve, standard_error = glmnet_curve(grams, y, splits, grid)
    best = curve.argmin()
    return float(_glmnet_penalties(grid, y)[np.argmax(curve <= curve[best] + standard_error[best])])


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


def _gram(training: TrainingSet, wanted: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
    blocks = (block.values for block in training.blocks(np.flatnonzero(wanted)))
    return training.gram_of(blocks) if onto is None else add_gram(onto, blocks)


def _penalties(gram: np.ndarray) -> np.ndarray:
    return RELATIVE_PENALTIES * np.trace(gram, dtype=np.float64) / len(gram)


def _weights(
    training: TrainingSet, blocks: Iterable[Block], gram: np.ndarray, y: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    if not 0 < penalty < np.inf:
        return np.zeros(training.n_features), 0.0
    dual = dual_ridge.solve(gram, y, penalty)
    return primal_weights(blocks, dual, training.n_features)
