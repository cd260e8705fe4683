"""The training people of one fold, as every model sees them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prognome.data.algebra import add_gram
from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, Memo, runs
from prognome.data.streaming import centred_copy, weighted_sums
from prognome.prepare.catalogue import BASIC_STEPS
from prognome.prepare.removal import orthonormal_terms, project_out
from prognome.prepare.step import Cohort, PlannedStep, Preparation, Step

CACHED_BYTES = 2**19
# Up to this size, features that have been through a step without shortcuts are kept for the fold.
MOST_COPIED_BYTES = 2**28


@dataclass(frozen=True)
class Chunk:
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
        self.rows = np.arange(len(self.features.values)) if rows is None else rows
        self.n_people, self.n_features = len(self.rows), self.features.values.shape[1]
        alone = np.arange(self.n_people)
        self.groups = alone if groups is None else np.unique(groups, return_inverse=True)[1]
        self.covariates = np.empty((self.n_people, 0))
        if self.cohort.covariates.size:
            self.covariates = orthonormal_terms(self.cohort, self.rows)[self.rows]
        self._planned = [step for step in steps if step.kind.is_needed(self.cohort)]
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
        plain = None if self.unadjusted is self else self.unadjusted.logarithms
        return self.remember("logarithms", lambda: self._on(logs, self.cohort.covariates, plain))

    def _on(
        self,
        features: FeatureMatrix,
        covariates: np.ndarray | None,
        unadjusted: "TrainingSet | None" = None,
    ) -> "TrainingSet":
        cohort, steps = Cohort(features, covariates, self.cohort.table), self._planned
        return TrainingSet(
            cohort, self.rows, groups=self.groups, steps=steps, unadjusted=unadjusted
        )

    @property
    def _has_shortcuts(self) -> bool:
        return all(kind.has_shortcuts for kind, _ in self._planned)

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
        copy = FeatureMatrix(values, self.features.layout)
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

    def fallbacks(self, others: np.ndarray) -> set[tuple[str, str]]:
        """Return each step's notes on what it cannot do for the training people and some others."""
        return {
            (kind.kind, note)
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
        """Whether the steps do no more for the training people than put the mean in each gap."""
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
        return self._on(FeatureMatrix(values, self.features.layout), self.cohort.covariates)

    def residuals(self, Y: np.ndarray) -> np.ndarray:
        """Remove the covariates' effect from columns of scores."""
        return np.asarray(Y - self.covariates @ (self.covariates.T @ Y))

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
        width = width or max(CACHED_BYTES // (self.n_people * self.dtype.itemsize), PRODUCT_WIDTH)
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

    def gram(self, block: int | None = None) -> np.ndarray:
        """Return the inner products over all columns, or over one block of the layout."""
        return self.remember(("gram", block), lambda: self._gram(block))

    def _gram(self, block: int | None) -> np.ndarray:
        shares_work = self.n_people < len(self.features.values)
        if shares_work and (gram := self._from_shared_products(self.rows, block)) is not None:
            return gram.astype(self.dtype, copy=False)
        columns = (
            None if block is None else np.flatnonzero(self.features.layout.in_feature_set(block))
        )
        return self.gram_of(chunk.values for chunk in self.chunks(columns))

    def kernel(self, block: int, people: np.ndarray) -> np.ndarray:
        """Return the inner products of some people, the training people first, with the latter."""
        if len(self.features.layout.distinct_feature_sets) == 1:
            products = self._from_shared_products(people, None)
        else:
            products = self._from_shared_products(people, block)
        if products is None:
            columns = np.flatnonzero(self.features.layout.in_feature_set(block))
            pieces = self.preparation.pieces(len(people), columns)
            parts = (self._centred(people, run) for run in pieces)
            products = add_gram(np.zeros((len(people),) * 2, self.dtype), parts)
        return products[:, : self.n_people]

    def _centred(self, people: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if (quickest := self.quickest).is_plain:
            values = quickest.features.take(people, columns)
        else:
            values = self.preparation.part(people, columns, self.dtype)
        values -= values[: self.n_people].mean(axis=0)
        return values

    def _from_shared_products(self, people: np.ndarray, block: int | None) -> np.ndarray | None:
        """Cut centred products from those that all folds share, if every step can adjust them."""
        if not self._has_shortcuts or self.features.absent()[people].any():
            return None
        products = self.features.products(block)[np.ix_(people, people)]
        for kind, _ in self._planned:
            if not kind.adjust_products(products, self.cohort, self.rows, people, block):
                return None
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
        sums = weighted_sums(self.features.values, weights)
        if self._has_shortcuts and all(
            kind.adjust_sums(sums, self.cohort, self.rows, weights) for kind, _ in self._planned
        ):
            return sums
        everyone, sums = np.arange(len(sums)), 0 * sums
        for run in self.preparation.pieces(len(everyone), np.flatnonzero(weights)):
            sums += self.preparation.part(everyone, run) @ weights[run]
        return sums

    def pad(self, weights: np.ndarray) -> np.ndarray:
        """Widen rows of weights on the training people to everyone."""
        padded = np.zeros((len(weights), len(self.features.values)), weights.dtype)
        padded[:, self.rows] = weights
        return padded
