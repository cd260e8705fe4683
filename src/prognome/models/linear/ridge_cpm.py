"""Ridge connectome-based predictive modelling (Liang and Scheinost 2020, section 2.1)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from prognome.data.algebra import add_gram
from prognome.data.features import Layout
from prognome.data.partition import deal
from prognome.models.base import Shape
from prognome.models.linear import dual_ridge, edge_selection
from prognome.models.linear.dual_ridge import Split, squared_errors
from prognome.models.linear.edge_selection import SelectsEdges
from prognome.models.linear.kernel_ridge import shares
from prognome.parameters import SEED, is_count, is_positive, one_of, require
from prognome.prepare.training_set import Chunk, TrainingSet
from prognome.seeds import RandomState, as_seed, stream
from prognome.text.notes import Note

TUNED_THRESHOLDS = (0.001, 0.01, 0.05, 1.0)
PAPER_THRESHOLD = 0.01
INNER_FOLDS = {"nested": 5, "paper": 10}
# Multiples of the mean squared length of a person's edges, so that units change nothing.
# The strongest comes first and wins ties.
RELATIVE_PENALTIES = np.logspace(4, -2, 25)
# Each feature set's ridge is already shrunk. Sets that know different things add up, and deserve 1
# each; two that know the same deserve a half.
PRIOR_SET_SHARE = 0.75
_OUT = np.uint8(255)  # a tier that no threshold reaches
# Wide chunks are given large pages, which are quicker to fill.
_KEPT_BYTES, _KEPT_WIDTH = 2**26, 8192
# glmnet standardises afresh in each inner fold, at a Gram matrix apiece. Past this many
# people x people x edges, the folds share one standardisation, which by then is nearly theirs.
RESTANDARDISING_LIMIT = 2e8
_GRID = {
    "a list of numbers above 0": lambda alphas: (
        np.ndim(alphas) == 1 and len(alphas) > 0 and all(map(is_positive, alphas))
    )
}
_FOLDS = {"2 or more": lambda cv: is_count(cv, 2) or hasattr(cv, "get_n_splits")}
# Gives the same edges each time that it is called.
Chunks = Callable[[], Iterable[Chunk]]


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCPM(SelectsEdges):
    """Ridge regression on the edges that correlate with the outcome.

    Parameters
    ----------
    threshold : float, optional
        Keep edges whose two-sided Pearson p-value is at most this; 1.0 keeps all. By default it is
        tuned among .001, .01, .05 and 1.0, or is .01 with ``recipe="paper"``. If no edge passes,
        the training mean is predicted.
    sparsity : float, optional
        In place of a threshold, keep this share of all edges: those that correlate most strongly.
    recipe : {"nested", "paper"}, default="nested"
        "nested" tunes in inner folds that each select edges, and leaves edges in their own units.
        Only a table in mixed units is standardised.
        "paper" follows Liang and Scheinost: it selects once, standardises the edges, and takes
        glmnet's one-standard-error penalty.
    alphas : sequence of float, optional
        With "paper", penalties to choose from by leave-one-out error, as in scikit-learn's
        ``RidgeCV``. With groups, the inner folds choose.
    cv : int or scikit-learn splitter, optional
        The inner folds: by default 5, or 10 with "paper".
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        In the features' own units; zero for edges that were not selected.
    intercept_ : float
    support_ : ndarray of bool, shape (n_features,)
    threshold_ : float
        NaN if edges were selected by sparsity.
    alpha_ : float
        The penalty, as in scikit-learn's ``Ridge``; on standardised edges with "paper".
    block_weights_ : ndarray of shape (n_feature_sets,)
        The weight of each set of features in the same units: all functional connectomes are one
        set, and each other task is another. The nested recipe tunes a ridge for each, and weighs
        them by their predictions in the inner folds. The threshold and penalty above are then those
        of the set that counts most.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 300))
    >>> y = X[:, :3].sum(axis=1)
    >>> RidgeCPM().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    True
    """

    finds_missing = True

    recipe: str = field(default="nested", metadata=one_of(*INNER_FOLDS))
    alphas: Sequence[float] | None = field(default=None, metadata=_GRID)
    cv: Any = field(default=None, metadata=_FOLDS)
    random_state: RandomState = field(default=0, metadata=SEED)

    @property
    def gives_held_out(self) -> bool:  # type: ignore[override]
        """The nested recipe predicts every training person in its inner folds."""
        return self.recipe == "nested"

    @property
    def needs_one_unit(self) -> bool:  # type: ignore[override]
        """The paper's recipe standardises in any case."""
        return self.recipe == "nested"

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        super().check_parameters()
        if self.alphas is not None:
            require(self, "recipe", self.recipe == "paper", '"paper" when there are alphas')

    def selections(self) -> dict[str, np.ndarray]:
        """Return the selected edges."""
        return {"selected": np.flatnonzero(self.support_)}

    def choices(self) -> dict[str, float]:
        """Return the threshold or the share of edges, and the penalty."""
        rule = {"sparsity": self.sparsity} if self.sparsity else {"threshold": self.threshold_}
        return {name: float(value) for name, value in rule.items()} | {"penalty": self.alpha_}

    def describe(self, *, adjusted: bool) -> str:
        """Say how the edges and the penalty were chosen."""
        count = INNER_FOLDS[self.recipe] if self.cv is None else self.cv
        folds = f"{count}-fold " if isinstance(count, int) else ""
        below = [f"{each:g}" for each in self._thresholds() if each < 1]
        selection = Note("selects_correlated", thresholds=below)
        if self.sparsity:
            selection = Note("selects_share", share=self.sparsity)
        words = {"selection": selection if below else Note("selects_all"), "folds": folds}
        if self.recipe == "paper":
            given = 0 if self.alphas is None else len(self.alphas)
            return Note("model_ridge_cpm_paper", given=given, **words)
        return Note("model_ridge_cpm", thresholds=below, **words)

    def describe_further(self, layout: Layout) -> list[str]:
        """Say how tasks in different units were combined."""
        sentences = super().describe_further(layout)
        if self.recipe == "nested" and len(layout.distinct_feature_sets) > 1:
            sentences.append(Note("model_ridge_cpm_sets", apart=layout.separate_fits))
        return sentences

    def seconds(self, shape: Shape) -> dict[str, float]:
        """On permuted scores, each inner fold's Gram matrices take in a twentieth of the edges."""
        products = 5e-12 * shape.n_people**2 * shape.n_features
        products += 6e-8 * shape.n_features if self.sparsity else 0
        return {name: seconds + products for name, seconds in super().seconds(shape).items()}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Selection by sparsity holds every inner fold's correlations at once."""
        held = {"correlations": (0.0, 36.0 * shape.n_targets * shape.n_features)}
        return super().memory(shape) | (held if self.sparsity else {})

    def _thresholds(self) -> tuple[float, ...]:
        """Return the tiers of selection. The recipes ask only whether one is 1, for all edges."""
        if given := self.threshold or self.sparsity:
            return (float(given),)
        return (PAPER_THRESHOLD,) if self.recipe == "paper" else TUNED_THRESHOLDS

    def _splits(self, training: TrainingSet) -> list[Split]:
        if self.cv is None or is_count(self.cv):
            generator = stream(as_seed(self.random_state), "inner folds")
            folds = deal(training.groups, self.cv or INNER_FOLDS[self.recipe], generator)
            tests = [folds == fold for fold in range(folds.max() + 1)]
            return [Split.without(test, training.covariates) for test in tests if not test.all()]
        takes_groups = "groups" in check_cv(self.cv).get_metadata_routing().split.requests
        parts = self.cv.split(training.rows, groups=training.groups if takes_groups else None)
        return [Split.of(train, test, training.covariates) for train, test in parts if len(train)]

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[Any]:
        splits = self._splits(training)
        selecting = splits if self.recipe == "nested" else []
        if self.sparsity:
            tiers = edge_selection.sparse_tiers(training, Y, self.sparsity, selecting)
        else:
            tiers = edge_selection.tiers(training, Y, self._thresholds(), selecting)
        if self.recipe == "nested":
            return [(_Nested(training, splits, self._thresholds()), each) for each in tiers]
        paper = _Paper(training, splits, self.alphas, tiers)
        return [(paper, each) for each in tiers]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Any) -> None:
        recipe, tiers = shared
        ridge: _Ridge = recipe.fit(y, tiers)
        self.coef_, self.intercept_ = ridge.weights, float(ridge.intercept)
        self.threshold_ = np.nan if self.sparsity else self._thresholds()[ridge.tier]
        self.alpha_ = float(ridge.penalty)
        self.block_weights_ = np.array(ridge.shares)
        self.held_out_ = np.zeros(len(y)) if ridge.held_out is None else ridge.held_out
        self.support_ = np.zeros(training.n_features, dtype=bool)
        self.support_[ridge.edges] = True
        if not len(ridge.edges):
            self.notes_.append(edge_selection.NONE_PASSED)


class _Ridge(NamedTuple):
    """A fitted ridge in the features' own units, and the choices that led to it."""

    edges: np.ndarray
    penalty: float
    weights: np.ndarray
    intercept: float
    tier: int = 0
    # What the edges added to each person's prediction in the inner fold that held them out.
    held_out: np.ndarray | None = None
    shares: tuple[float, ...] = (1.0,)


def _solve(
    training: TrainingSet, chunks: Iterable[Chunk], gram: np.ndarray, y: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    """Return a weight per feature, and the intercept."""
    if not 0 < penalty < np.inf:
        return np.zeros(training.n_features), y.mean()
    weights, offset = training.primal_weights(dual_ridge.solve(gram, y, penalty), chunks)
    return weights, y.mean() - offset


class _Nested(NamedTuple):
    """The default recipe: threshold and penalty are tuned in inner folds that select afresh."""

    training: TrainingSet
    splits: Sequence[Split]
    thresholds: Sequence[float]

    def fit(self, y: np.ndarray, tiers: np.ndarray) -> _Ridge:
        """Tune a ridge for each feature set, and weigh them."""
        layout = self.training.layout
        if len(layout.distinct_feature_sets) == 1:
            return self._fit_set(y, tiers, None)
        fits = [
            self._fit_set(y, np.where(layout.in_feature_set(feature_set), tiers, _OUT), feature_set)
            for feature_set in layout.distinct_feature_sets
        ]
        held_out = np.column_stack([np.asarray(fit.held_out) for fit in fits])
        parts = shares(held_out.T[:, :, None], (y - y.mean())[:, None], PRIOR_SET_SHARE)[:, 0]
        used = [fit.edges for fit, part in zip(fits, parts, strict=True) if part]
        return fits[int(np.argmax(parts * held_out.std(axis=0)))]._replace(
            edges=np.sort(np.concatenate([np.empty(0, np.intp), *used])),
            weights=parts @ [fit.weights for fit in fits],
            intercept=y.mean() + parts @ [fit.intercept - y.mean() for fit in fits],
            held_out=held_out @ parts,
            shares=tuple(parts.tolist()),
        )

    def _fit_set(self, y: np.ndarray, tiers: np.ndarray, feature_set: int | None) -> _Ridge:
        training, n_selecting = self.training, sum(threshold < 1 for threshold in self.thresholds)

        def values(wanted: np.ndarray) -> Iterator[np.ndarray]:
            return (chunk.values for chunk in training.chunks(np.flatnonzero(wanted)))

        def widened(gram: np.ndarray, wanted: np.ndarray, tier: int) -> np.ndarray:
            is_all = tier >= n_selecting
            return training.gram(feature_set) if is_all else add_gram(gram, values(wanted))

        # Strong edges pass in every inner fold, so their Gram matrix is made once.
        is_core = (tiers == 0).all(axis=0) & (n_selecting > 0)
        core, tiers = training.gram_of(values(is_core)), np.where(is_core, _OUT, tiers)
        errors = np.zeros((len(self.thresholds), len(RELATIVE_PENALTIES)))
        held_out = np.zeros((len(y), *errors.shape))
        for split, split_tiers in zip(self.splits, tiers[1:], strict=True):
            gram, unexplained = core.copy(), split.errors(y)[:, None]
            for tier in range(len(self.thresholds)):
                # Thresholds are nested, so each adds its edges to the one before.
                gram = widened(gram, split_tiers == tier, tier)
                added = dual_ridge.explained(gram, y, split, _penalties(gram))
                held_out[split.test, tier] = added
                errors[tier] += np.square(unexplained - added).sum(axis=0)
        tier, step = divmod(int(errors.argmin()), len(RELATIVE_PENALTIES))
        edges = np.flatnonzero((tiers[0] <= tier) | is_core)
        gram = widened(core, tiers[0] <= tier, tier)
        penalty = _penalties(gram)[step] if len(edges) else np.inf
        weights, intercept = _solve(training, training.chunks(edges), gram, y, penalty)
        return _Ridge(edges, penalty, weights, intercept, tier, held_out[:, tier, step].copy())


def _penalties(gram: np.ndarray) -> np.ndarray:
    return RELATIVE_PENALTIES * np.trace(gram, dtype=np.float64) / len(gram)


def _standardised(training: TrainingSet, edges: np.ndarray) -> Chunks:
    """Put some edges at unit variance."""
    # Gathering scattered edges costs a good part of their Gram matrix, so keep them if few.
    few = len(edges) * training.n_people * training.dtype.itemsize <= _KEPT_BYTES
    kept = list(training.chunks(edges, _KEPT_WIDTH, scaled=True)) if few else []
    return lambda: kept or training.chunks(edges, scaled=True)


class _Paper:
    """Liang and Scheinost's recipe: edges selected once and standardised, and glmnet's penalty."""

    def __init__(
        self, training: TrainingSet, splits: Sequence[Split], alphas: Any, tiers: np.ndarray
    ) -> None:
        self.training, self.splits, self.alphas = training, splits, alphas
        # Targets that differ only in their imputed values select mostly the same edges.
        self.is_common = (tiers[:, 0] == 0).all(axis=0)
        self.common = _standardised(training, np.flatnonzero(self.is_common))
        self.common_gram = training.gram_of(chunk.values for chunk in self.common())

    def fit(self, y: np.ndarray, tiers: np.ndarray) -> _Ridge:
        """Fit the edges that passed, with the best of ``alphas`` or else glmnet's penalty."""
        edges, penalty = np.flatnonzero(tiers[0] == 0), np.inf
        own = _standardised(self.training, edges[~self.is_common[edges]])
        gram = add_gram(self.common_gram.copy(), (chunk.values for chunk in own()))

        def chunks() -> Iterator[Chunk]:
            return chain(self.common(), own())

        if len(edges) and self.alphas is not None:
            penalty = self._best_alpha(y, gram)
        elif len(edges) and self.splits:
            penalty = self._glmnet_penalty(y, chunks, gram, len(edges))
        weights, intercept = _solve(self.training, chunks(), gram, y, penalty)
        return _Ridge(edges, penalty, weights, intercept)

    def _best_alpha(self, y: np.ndarray, gram: np.ndarray) -> float:
        alphas = np.array(self.alphas, dtype=float)
        if self.training.groups.max() + 1 == len(y):
            errors = dual_ridge.leave_one_out(gram, y, self.training.covariates, alphas).T ** 2
        else:
            errors = np.array([squared_errors(gram, y, split, alphas) for split in self.splits])
        return float(alphas[errors.sum(axis=0).argmin()])

    def _glmnet_penalty(
        self, y: np.ndarray, chunks: Chunks, gram: np.ndarray, n_edges: int
    ) -> float:
        """Return the strongest penalty within one standard error of the best."""
        centred = (y - y.mean()).astype(self.training.dtype)
        largest = max(float(np.abs(centred @ chunk.values).max()) for chunk in chunks())
        if not largest:
            return np.inf
        # glmnet's 100 values of lambda start from the largest |z'y| of any standardised edge.
        top = largest / (0.001 * len(y))
        grid = np.geomspace(top, top * (1e-4 if len(y) >= n_edges else 1e-2), 100)
        errors, sizes = [], [len(split.test) for split in self.splits]
        for split in self.splits:
            penalties = _glmnet_penalties(grid, y[split.train])
            if len(y) ** 2 * n_edges <= RESTANDARDISING_LIMIT:
                gram = self.training.gram_of(_restandardise(each, split) for each in chunks())
            errors.append(squared_errors(gram, y, split, penalties) / len(split.test))
        curve = np.average(errors, axis=0, weights=sizes)
        variance = np.average((errors - curve) ** 2, axis=0, weights=sizes)
        bar = curve.min() + np.sqrt(variance[curve.argmin()] / max(len(sizes) - 1, 1))
        return float(_glmnet_penalties(grid, y)[np.argmax(curve <= bar)])


def _restandardise(chunk: Chunk, split: Split) -> np.ndarray:
    """Rescale standardised edges to the split's own SDs, and drop any that are constant there."""
    out, size = np.delete(chunk.values, split.train, axis=0), len(split.train)
    squares = len(chunk.values) - np.square(out).sum(axis=0)
    variance = squares / size - (out.sum(axis=0) / size) ** 2
    return chunk.values * np.where(variance > 1e-4, np.maximum(variance, 1e-4) ** -0.5, 0)


def _glmnet_penalties(grid: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Put lambda on the scale of the Gram matrix. glmnet's first model is the intercept alone."""
    penalties = grid * len(y) / y.std() if y.std() > 0 else np.full(len(grid), np.inf)
    penalties[0] = np.inf
    return penalties
