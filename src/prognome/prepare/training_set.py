"""The training people of one fold as every model sees them, by the quickest exact route."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from prognome.data.algebra import add_gram
from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, Memo, runs
from prognome.data.streaming import centred_copy, stream_products, weighted_sums
from prognome.prepare.basic_steps import orthonormal_terms, project_out, residuals_from
from prognome.prepare.catalogue import BASIC_STEPS
from prognome.prepare.step import Cohort, PlannedStep, Preparation, Step

CACHED_BYTES = 2**19
# Up to this size, features that have been through a step without shortcuts are kept for the fold.
MOST_COPIED_BYTES = 2**28
_RUN_WIDTH, _LEAST_WIDTH, _FEW_WEIGHTS = 4096, 64, 64
# Past this many SDs from zero, float32 sums of a feature that is not centred lose accuracy.
_MOST_OFFSET = 100


class Chunk(NamedTuple):
    """Some columns of a training set: prepared, centred, and scaled by ``factors``."""

    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    factors: np.ndarray | float


class TrainingSet(Memo):
    """A view of some people's features, prepared by steps that learn from those people alone.

    It takes a shortcut only if every step offers it. Models never know which route was taken.

    Parameters
    ----------
    cohort : Cohort or FeatureMatrix
    rows : ndarray of int, optional
        The training people; by default everyone.
    groups : ndarray of shape (n_rows,), optional
        People who must stay together in inner folds and bootstrap samples.
    steps : sequence of PlannedStep
    unadjusted : TrainingSet, optional
        The same people without the covariates, if other training sets share it.

    Attributes
    ----------
    covariates : ndarray of shape (n_rows, n_terms)
        Orthonormal columns that sum to zero.
    """

    def __init__(
        self,
        cohort: Cohort | FeatureMatrix,
        rows: np.ndarray | None = None,
        *,
        groups: np.ndarray | None = None,
        steps: Sequence[PlannedStep] = BASIC_STEPS,
        unadjusted: "TrainingSet | None" = None,
    ) -> None:
        super().__init__()
        self.cohort = cohort if isinstance(cohort, Cohort) else Cohort(cohort)
        self.features, self.dtype = self.cohort.features, self.cohort.features.values.dtype
        self.layout = self.features.layout
        self.rows = np.arange(len(self.features.values)) if rows is None else rows
        self.n_people, self.n_features = len(self.rows), self.features.values.shape[1]
        alone = np.arange(self.n_people)
        self.groups = alone if groups is None else np.unique(groups, return_inverse=True)[1]
        self.covariates = np.empty((self.n_people, 0))
        if self.cohort.covariates.size:
            self.covariates = orthonormal_terms(self.cohort, self.rows)[self.rows]
        self._planned = [step for step in steps if step.kind.is_needed(self.cohort)]
        self._has_shortcuts = all(kind.has_shortcuts for kind, _ in self._planned)
        self._weighed, self._unadjusted = (np.empty(0), np.empty(0)), unadjusted

    @property
    def unadjusted(self) -> "TrainingSet":
        """The same features with the covariates left in, for a model that removes them itself."""
        if not self.cohort.covariates.size:
            return self._unadjusted or self
        self._unadjusted = self._unadjusted or self._on(self.features, None)
        return self._unadjusted

    @property
    def logarithms(self) -> "TrainingSet | None":
        """The features' logarithms, prepared by the same steps."""
        if (logs := self.features.logarithms()) is None:
            return None
        found = self.remember("logarithms", lambda: self._on(logs, self.cohort.covariates))
        if self.unadjusted is not self:
            found._unadjusted = self.unadjusted.logarithms
        return found

    def _on(self, features: FeatureMatrix, covariates: np.ndarray | None) -> "TrainingSet":
        cohort = Cohort(features, covariates, self.cohort.table)
        return TrainingSet(cohort, self.rows, groups=self.groups, steps=self._planned)

    @property
    def quickest(self) -> "TrainingSet":
        """The same values, from a copy if some step would have to be repeated at every reading.

        The copy still holds the covariates, so all outcomes and permutations of a fold share it.
        """
        if self._has_shortcuts or self.features.values.nbytes > MOST_COPIED_BYTES:
            return self

        def on_copy() -> TrainingSet:
            copy = self.unadjusted.remember("copy", self.unadjusted._copy)
            cohort = Cohort(copy, self.cohort.covariates)
            steps = [step for step in self._planned if step.kind.has_shortcuts]
            return TrainingSet(cohort, self.rows, groups=self.groups, steps=steps)

        return self.remember("quickest", on_copy)

    def _copy(self) -> FeatureMatrix:
        values = np.empty_like(self.features.values, order="F")
        everyone = np.arange(len(values))
        for run in self.preparation.pieces(len(everyone)):
            values[:, run[0] : run[-1] + 1] = self.preparation.part(everyone, run, self.dtype)
        copy = FeatureMatrix(values, self.layout)
        copy.found_finite()
        return copy

    @property
    def preparation(self) -> Preparation:
        """The fitted steps. They are fitted only if no shortcut serves."""
        return self.remember("preparation", self._fit_steps)

    def _fit_steps(self) -> Preparation:
        shared = () if self.unadjusted is self else self.unadjusted.preparation.steps
        fitted: list[Step] = list(shared)
        for kind, names in self._planned[len(shared) :]:
            fitted.append(kind.fit(Preparation(self.cohort, tuple(fitted)), self.rows, names))
        return Preparation(self.cohort, tuple(fitted))

    def fallbacks(self, others: np.ndarray) -> set[str]:
        """Return each step's notes on what it cannot do for the training people and some others."""
        return {
            note
            for kind, names in self._planned
            for note in kind.fallbacks(self.cohort, self.rows, others, names)
        }

    @property
    def is_plain(self) -> bool:
        """Whether everyone's features serve as they are."""
        return len(self._planned) == 1 and self.features.is_finite()

    @property
    def lacks_scans(self) -> bool:
        """Whether any training person lacks a whole scan."""
        return self.remember("lacks scans", lambda: bool(self.features.absent()[self.rows].any()))

    @property
    def needs_only_means(self) -> bool:
        """Whether the steps do no more for the training people than fill in the means."""
        return len(self._planned) == 1 and not self.lacks_scans

    @property
    def can_pad(self) -> bool:
        """Whether chunks are quicker to make with a row for everyone."""
        values = self.features.values
        most = values.flags.f_contiguous and 4 * self.n_people >= 3 * len(values)
        return most and self.needs_only_means

    def subset(self, kept: np.ndarray) -> "TrainingSet":
        """Return the training set of the people marked, with the steps refitted on them."""
        if kept.all():
            return self
        return TrainingSet(
            self.cohort, self.rows[kept], groups=self.groups[kept], steps=self._planned
        )

    def divided_by(self, scales: np.ndarray) -> "TrainingSet":
        """Return the same people and steps, on a copy of the features in other units."""
        values = self.features.values / scales.astype(self.dtype)
        return self._on(FeatureMatrix(values, self.layout), self.cohort.covariates)

    def residuals(self, Y: np.ndarray) -> np.ndarray:
        """Remove the covariates' effect from columns of scores."""
        return residuals_from(self.covariates, Y)

    def width(self, least: int) -> int:
        """Return how many columns fit in the processor's cache, or at least so many."""
        return int(max(CACHED_BYTES // (self.n_people * self.dtype.itemsize), least))

    def chunks(
        self,
        columns: np.ndarray | None = None,
        width: int | None = None,
        *,
        padded: bool = False,
        scaled: bool = False,
    ) -> Iterator[Chunk]:
        """Yield the given ascending columns, or all of them, a chunk at a time."""
        if self.quickest is not self:
            yield from self.quickest.chunks(columns, width, padded=padded, scaled=scaled)
            return
        width = width or self.width(PRODUCT_WIDTH)
        is_quick = self.needs_only_means
        for run in runs(np.arange(self.n_features) if columns is None else columns, width):
            values, means, squares = centred_copy(
                self.features.values, self.rows, run, padded=padded, scaled=scaled and is_quick
            )
            if not is_quick:
                values += means
                self.preparation.apply(values, self.rows, run)
                values, means, left = centred_copy(values, *map(np.arange, values.shape))
                # What remains of a column that the steps explain is rounding error.
                values[:, left < 1e-9 * squares] = 0
                squares = np.where(left < 1e-9 * squares, 0.0, left)
            factors = np.sqrt(self.n_people / squares).astype(self.dtype) if scaled else 1.0
            if scaled and not is_quick:
                values *= factors
            yield Chunk(run, values, means, squares, factors)

    def gram_of(self, chunks: Iterable[np.ndarray]) -> np.ndarray:
        """Sum the people-by-people inner products of some chunks."""
        return add_gram(np.zeros((self.n_people, self.n_people), self.dtype), chunks)

    def columns(self, feature_set: int | None) -> np.ndarray:
        """Return the columns of one feature set, or all."""
        if feature_set is None:
            return np.arange(self.n_features)
        return np.flatnonzero(self.layout.in_feature_set(feature_set))

    def _unless_only(self, feature_set: int | None) -> int | None:
        """Give a study's only feature set the name of all columns, so that they share products."""
        return feature_set if len(self.layout.distinct_feature_sets) > 1 else None

    def gram(self, feature_set: int | None = None) -> np.ndarray:
        """Return the inner products over all columns, or over one feature set."""
        feature_set = self._unless_only(feature_set)
        return self.remember(("gram", feature_set), lambda: self._gram(feature_set))

    def _gram(self, feature_set: int | None) -> np.ndarray:
        shares_work = self.n_people < len(self.features.values)
        if shares_work and (gram := self._from_shared_products(self.rows, feature_set)) is not None:
            return gram.astype(self.dtype, copy=False)
        return self.gram_of(chunk.values for chunk in self.chunks(self.columns(feature_set)))

    def kernel(self, feature_set: int, people: np.ndarray) -> np.ndarray:
        """Return the inner products of some people, the training people first, with the latter."""
        products = self._from_shared_products(people, self._unless_only(feature_set))
        if products is None:
            pieces = self.preparation.pieces(len(people), self.columns(feature_set))
            parts = (self._centred(people, run) for run in pieces)
            products = add_gram(np.zeros((len(people),) * 2, self.dtype), parts)
        return products[:, : self.n_people]

    def primal_weights(self, dual: np.ndarray, chunks: Iterable[Chunk]) -> tuple[np.ndarray, float]:
        """Turn dual coefficients into a weight per feature, and the weights' sum at the mean."""
        weights, offset = np.zeros(self.n_features), 0.0
        for chunk in chunks:
            weights[chunk.columns] = dual.astype(chunk.values.dtype) @ chunk.values * chunk.factors
            offset += weights[chunk.columns] @ chunk.means
        return weights, offset

    def _centred(self, people: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if (quickest := self.quickest).is_plain:
            values = quickest.features.take(people, columns)
        else:
            values = self.preparation.part(people, columns, self.dtype)
        values -= values[: self.n_people].mean(axis=0)
        return values

    def _from_shared_products(
        self, people: np.ndarray, feature_set: int | None
    ) -> np.ndarray | None:
        """Cut centred products from those that all folds share, if every step can adjust them."""
        if not self._has_shortcuts or self.features.absent()[people].any():
            return None
        products = self.features.products(feature_set)[np.ix_(people, people)]
        for kind, _ in self._planned:
            kind.adjust_products(products, self.cohort, self.rows, people, feature_set)
        project_out(products, np.full((len(people), 1), self.n_people**-0.5), self.n_people)
        return products

    @property
    def matrix(self) -> np.ndarray:
        """The training people's features as one array, for models that need them all at once."""
        return self.prepared(self.rows)

    def prepared(self, rows: np.ndarray) -> np.ndarray:
        """Prepare any people's features with what the training people taught."""
        return self.remember(("prepared", rows.tobytes()), lambda: self.preparation.whole(rows))

    def weigh(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return ``prepared(rows) @ weights``, without a copy of the features."""
        if weights is not self._weighed[0]:  # a model is asked about its test and training people
            self._weighed = weights, self.quickest._everyones_sums(weights)
        return np.asarray(self._weighed[1][rows])

    def _everyones_sums(self, weights: np.ndarray) -> np.ndarray:
        if self._has_shortcuts and not self.features.absent().any():
            sums = weighted_sums(self.features.values, weights)
            for kind, _ in self._planned:
                kind.adjust_sums(sums, self.cohort, self.rows, weights)
            return sums
        everyone = np.arange(len(self.features.values))
        sums = np.zeros(len(everyone))
        for run in self.preparation.pieces(len(everyone), np.flatnonzero(weights)):
            sums += self.preparation.part(everyone, run) @ weights[run]
        return sums

    def pad(self, weights: np.ndarray) -> np.ndarray:
        """Widen rows of weights on the training people to everyone."""
        padded = np.zeros((len(weights), len(self.features.values)), weights.dtype)
        padded[:, self.rows] = weights
        return padded


def products(
    training: TrainingSet, weights: np.ndarray, square_weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield runs of columns, with weighted sums of their centred values and of their squares.

    Each row of either matrix holds a weight per person. Without ``square_weights``, each row of
    ``weights`` must sum to zero. The plain sum of squares is put first.
    """
    training = training.quickest
    features = training.features
    in_place = not len(square_weights) and training.needs_only_means
    in_place &= len(weights) == 1 or (features.is_finite() and features.values.flags.f_contiguous)
    for run in runs(np.arange(training.n_features), _RUN_WIDTH):
        found = _in_place(training, weights, run) if in_place else None
        in_place = found is not None
        yield run, *(found or _from_copies(training, weights, square_weights, run))
    if in_place and training.n_people == len(features.values):
        features.found_finite()


def _in_place(
    training: TrainingSet, weights: np.ndarray, run: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Read the features where they lie, unless they have missing values or are far from zero."""
    values, rows = training.features.values, training.rows
    if len(weights) == 1:
        sums, squares = stream_products(values, rows, run[0], run[-1] + 1, weights[0])
        return (sums[None], squares[None]) if np.isfinite(squares).all() else None
    everyone, sums = training.pad(weights), np.empty((len(weights), len(run)), training.dtype)
    squares = np.empty(len(run), training.dtype)
    # For a few weights, BLAS should find each part in the cache. For many, it wants long parts.
    many = len(weights) > _FEW_WEIGHTS
    for part in runs(run, _RUN_WIDTH if many else training.width(_LEAST_WIDTH)):
        here = slice(part[0] - run[0], part[-1] + 1 - run[0])
        chunk = values[:, part[0] : part[-1] + 1]
        squares[here] = stream_products(values, rows, part[0], part[-1] + 1, weights[0])[1]
        sums[:, here] = everyone @ chunk if many else (chunk.T @ np.ascontiguousarray(everyone.T)).T
    if (len(rows) * (squares > 0) * values[rows[0], run] ** 2 > _MOST_OFFSET**2 * squares).any():
        return None
    sums[:, squares <= 0] = 0
    return sums, squares[None]


def _from_copies(
    training: TrainingSet, weights: np.ndarray, square_weights: np.ndarray, run: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    padded = training.can_pad
    for_values, for_squares = (
        (training.pad(each) if padded else each).T.copy() for each in (weights, square_weights)
    )
    sums = np.empty((len(weights), len(run)), training.dtype)
    squares = np.empty((1 + len(square_weights), len(run)), training.dtype)
    # BLAS lays the weights out anew for each chunk, so many weights call for wide chunks.
    width = training.width(PRODUCT_WIDTH if len(weights) > _FEW_WEIGHTS else _LEAST_WIDTH)
    for chunk in training.chunks(run, width, padded=padded):
        part = slice(chunk.columns[0] - run[0], chunk.columns[-1] + 1 - run[0])
        sums[:, part], squares[0, part] = (chunk.values.T @ for_values).T, chunk.squares
        if len(square_weights):
            squares[1:, part] = (np.square(chunk.values, out=chunk.values).T @ for_squares).T
    return sums, squares
