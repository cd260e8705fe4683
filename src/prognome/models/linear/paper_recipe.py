"""Liang and Scheinost's ridge CPM: edges selected once and standardised, and glmnet's penalty."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prognome.data.algebra import add_gram
from prognome.models.linear import dual_ridge
from prognome.models.linear.dual_ridge import Split
from prognome.models.linear.fitted_ridge import Ridge, ridge_weights
from prognome.prepare.training_set import Chunk, TrainingSet

# Wide chunks are given large pages, which are quicker to fill.
_KEPT_BYTES, _KEPT_WIDTH = 2**26, 8192
# glmnet standardises afresh in each inner fold, at a Gram matrix apiece. Past this many
# people x people x edges, the folds share one standardisation, which by then is nearly theirs.
RESTANDARDISING_LIMIT = 2e8


class Standardised:
    """Some edges at unit variance, added to those of ``base``, and the Gram matrix of them all."""

    def __init__(
        self, training: TrainingSet, edges: np.ndarray, base: "Standardised | None" = None
    ) -> None:
        self._training, self._edges, self._base = training, edges, base
        # Gathering scattered edges costs a good part of their Gram matrix, so keep them if few.
        few = len(edges) * training.n_people * training.dtype.itemsize <= _KEPT_BYTES
        self._kept = list(training.chunks(edges, _KEPT_WIDTH, scaled=True)) if few else []
        added = (chunk.values for chunk in self._own())
        self.gram: np.ndarray = (
            add_gram(base.gram.copy(), added) if base else training.gram_of(added)
        )

    def chunks(self) -> Iterator[Chunk]:
        """Yield all the edges."""
        yield from self._base.chunks() if self._base else ()
        yield from self._own()

    def _own(self) -> Iterable[Chunk]:
        return self._kept or self._training.chunks(self._edges, scaled=True)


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
                dual_ridge.leave_one_out(chosen.gram, y, training.covariates, alphas)
            ).sum(axis=1)
        else:
            errors = np.sum(
                [dual_ridge.squared_errors(chosen.gram, y, split, alphas) for split in splits],
                axis=0,
            )
        penalty = alphas[errors.argmin()]
    elif len(edges) and splits:
        penalty = _glmnet_penalty(training, y, len(edges), chosen, splits)
    weights, offset = ridge_weights(training, chosen.chunks(), chosen.gram, y, penalty)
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
    largest = max(float(np.abs(centred @ chunk.values).max()) for chunk in chosen.chunks())
    if not largest:
        return np.inf
    grid = glmnet_grid(largest, len(y), n_edges)
    grams: Iterable[np.ndarray] = [chosen.gram] * len(splits)
    if len(y) ** 2 * n_edges <= RESTANDARDISING_LIMIT:
        grams = (
            training.gram_of(_restandardise(chunk, split) for chunk in chosen.chunks())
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


def _restandardise(chunk: Chunk, split: Split) -> np.ndarray:
    """Rescale standardised edges to the split's own SDs, and drop any that are constant there."""
    out, size = np.delete(chunk.values, split.train, axis=0), len(split.train)
    variance = (len(chunk.values) - np.square(out).sum(axis=0)) / size - (
        out.sum(axis=0) / size
    ) ** 2
    return chunk.values * np.where(variance > 1e-4, np.maximum(variance, 1e-4) ** -0.5, 0)


def _glmnet_penalties(grid: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Put lambda on the scale of the Gram matrix. glmnet's first model is the intercept alone."""
    penalties = grid * len(y) / y.std() if y.std() > 0 else np.full(len(grid), np.inf)
    penalties[0] = np.inf
    return penalties
