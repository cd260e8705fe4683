"""The default model: a ridge on each block and form of the features, and their weighted sum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prognome.data.features import LOGARITHMS, MIXED_UNITS, SHRINKAGE, FeatureMatrix, Layout
from prognome.data.shapes import count_nodes
from prognome.errors import InputError, joined
from prognome.models.base import Predictions, Shape
from prognome.models.formula import Formula, Logarithms
from prognome.models.linear.selecting_member import SIZES, selecting_member
from prognome.models.linear.stack_members import SHARED_FROM, Member, Targets, kernel_members
from prognome.models.linear.weights import LinearRegressor
from prognome.models.stacking import shares
from prognome.parameters import is_positive, require, require_seed
from prognome.prepare.removal import orthonormal_terms
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream

# Noise lets the selecting member join with a chance of this over the number of people. Small
# samples need the lower bar, and can afford it in every permutation.
SELECTING_PEOPLE = 6
_FORMS = {
    "correlations": "the matrix logarithm of each participant's correlation matrix "
    f"(shrunk by {SHRINKAGE:.0%} towards the identity matrix)",
    "counts": "the logarithm of one plus each connection weight",
    MIXED_UNITS: "the standardised regional measures",
}


@dataclass(frozen=True)
class Stack:
    """Members, their shares by target, and what they add up to for the people who are held out.

    ``about`` holds any further attributes of a fitted model, by target.
    """

    members: list[Member]
    shares: np.ndarray
    held_out: np.ndarray
    about: Mapping[str, Any] = field(default_factory=dict)


def _weighed(members: list[Member], priors: list[float], targets: Targets) -> Stack:
    held_out = np.array([member.held_out for member in members])
    found = shares(held_out, targets.unexplained, np.array(priors))
    return Stack(members, found, np.einsum("mnt,mt->nt", held_out, found))


def _shares_spectra(shape: Shape) -> bool:
    return shape.is_plain and shape.n_people >= SHARED_FROM


class StackedRidge(LinearRegressor):
    """A weighted sum of ridge regressions on the features and on transformations of them.

    Each task or table gets a ridge regression on its features as they are; functional connectomes
    share one. Correlations get another on the matrix logarithm of each person's connectome, counts
    on log(1 + x), and a table on its standardised columns. A plain array counts as a table if the
    training people's values show mixed units. If a single feature predicts clearly, a ridge
    regression on the strongest few is added. Penalties and weights are chosen by leaving out each
    training person, or group, in turn.

    Parameters
    ----------
    threshold : float, optional
        The p-value that the strongest feature must reach for that last regression to be added. By
        default it is 6 / (people * features). With 1.0, nothing is ever selected.
    edges : {"correlations", "counts"}, optional
        For ``fit`` alone: says that each row of ``X`` is a connectome, as Fisher z or as counts, in
        the order of ``numpy.triu_indices``. A study knows this of its own tasks.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds in which the strongest features are selected.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights of the features as they are.
    logarithms_ : Logarithms or None
        The weights of their logarithms.
    intercept_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 300))
    >>> y = X[:, :3].sum(axis=1)
    >>> StackedRidge().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    True
    """

    batch_size, default_permutations, repeated_people = 1000, 999, 1000
    gives_held_out = True

    def __init__(
        self,
        threshold: float | None = None,
        *,
        edges: str | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.threshold = threshold
        self.edges = edges
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        is_p_value = self.threshold is None or is_positive(self.threshold, most=1)
        require(self, "threshold", is_p_value, "a p-value above 0 and at most 1")
        require(self, "edges", self.edges in (None, *LOGARITHMS), '"correlations" or "counts"')
        require_seed(self)

    def formula(self) -> Formula:
        """Return the weights of the features and of their logarithms."""
        return replace(super().formula(), logarithms=self.logarithms_)

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Apply the weights to the features and their logarithms where they lie."""
        predicted = super().predict_people(training, rows)
        if self.logarithms_ and training.logarithms:
            predicted += training.logarithms.weigh(self.logarithms_.weights, rows)
        return predicted

    def fit_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Sequence[np.ndarray]
    ) -> Iterator[Self]:
        """Solve for all responses at once, and form each one's weights as it is asked for."""
        self.check_parameters()
        return self._learn_each(training, Y, self._parts(training, Y, batteries))

    def predict_outcomes(
        self,
        training: TrainingSet,
        Y: np.ndarray,
        batteries: Sequence[np.ndarray],
        rows: np.ndarray,
    ) -> Predictions:
        """Predict from the kernels, without forming any weights."""
        self.check_parameters()
        stack, among = self._solve(training, Y, batteries, rows)
        sums = sum(
            share * member.sums for share, member in zip(stack.shares, stack.members, strict=True)
        )
        terms = orthonormal_terms(training.cohort, training.rows)[np.r_[training.rows, rows]]
        sums = sums - terms @ (training.covariates.T @ np.asarray(sums)[: len(Y)])
        sums += (Y - sums[: len(Y)])[among].mean(axis=0)
        fitted = sums[: len(Y), 0]
        return Predictions(sums[len(Y) :].T, set(), stack.held_out.T, lambda: ({}, fitted))

    def describe(self, *, adjusted: bool) -> str:
        """Name the method, which :meth:`describe_further` explains."""
        return "a stacked ridge regression"

    def describe_further(self, layout: Layout) -> list[str]:
        """Name the regressions that it sums for these tasks, and say how they were weighed."""
        forms = ["the untransformed features", *(w for k, w in _FORMS.items() if k in layout.kinds)]
        if layout.holds_predictors:
            forms = ["the standardised predictors"]
        text = f"Stacking started from {joined(f'a ridge regression on {form}' for form in forms)}"
        if len(layout.distinct_feature_sets) > 1:
            text += f", with {layout.separate_fits}"
        if layout.is_unnamed:
            text += ", and one on the standardised features if their SDs showed mixed units"
        if self.threshold != 1:
            bar = f"min({SELECTING_PEOPLE}/n, 0.5)/m, for n training participants and m features"
            most = f"at most {SIZES[-1]} " if layout.tasks[-1].stop > SIZES[-1] else ""
            text += (
                f". A further ridge regression, on {most}features selected for their "
                "correlation with the outcome, was added if any feature correlated with the "
                "remaining cross-validated error at "
                f"p ≤ {f'{self.threshold:g}' if self.threshold else bar}"
            )
        return [
            f"{text}. The predictions were combined in a weighted sum, and the weights and "
            "penalties were chosen by cross-validation within the training set."
        ]

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for the screening, and two decompositions per feature set that a batch shares."""
        n, p, members = shape.n_people, shape.n_features, 2 * shape.n_blocks
        cubic = 3e-11 if _shares_spectra(shape) else 1.3e-10
        once = members * (0.004 + cubic * n**3 + 4e-8 * n * n) + 2e-9 * n * p
        each = 1e-4 + members * 1.5e-10 * n * n + (6e-11 * n + 2e-9) * p
        each += 1e-7 * p * SELECTING_PEOPLE / n  # for the permutations in which features are ranked
        return {repr(self): once / shape.n_targets + each}

    def shared_seconds(self, shape: Shape) -> float:
        """Allow for the logarithms, everyone's inner products, and any shared decompositions."""
        n, logs = shape.n_people, shape.n_logarithms
        spectra = 2.6e-10 * shape.n_blocks * n**3 if _shares_spectra(shape) else 0
        return spectra + 2e-7 * n * logs + 1.5e-11 * n * n * (shape.n_features + logs)

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the logarithms, two kernels per feature set, and a batch of outcomes."""
        n, members = shape.n_people, 2 * shape.n_blocks
        shared = shape.n_logarithms * n * shape.itemsize + 8 * members * n * n
        by_target = (80 + 24 * members) * n + 16 * min(shape.n_features, 4096)
        return {"stack": (shared, (20 + 8 * members) * n * n + by_target * shape.n_targets)}

    def _features(self, values: np.ndarray) -> FeatureMatrix:
        if self.edges and not count_nodes(values.shape[1]):
            raise InputError(f"No connectome has {values.shape[1]} edges; leave 'edges' out.")
        edges = Layout((slice(0, values.shape[1]),), kinds=(self.edges,)) if self.edges else None
        return FeatureMatrix(values, edges)

    def _solve(
        self,
        training: TrainingSet,
        Y: np.ndarray,
        batteries: Sequence[np.ndarray],
        others: np.ndarray,
    ) -> tuple[Stack, np.ndarray]:
        """Return the stack, and the people whose mean sets the intercept."""
        everyone = np.ones(len(Y), dtype=bool)
        return self._stack(Targets(training, everyone, Y, others)), everyone

    def _stack(self, targets: Targets) -> Stack:
        members = list(kernel_members(targets))
        priors = [1 / len(members)] * len(members)
        dense = _weighed(members, priors, targets)
        if self.threshold == 1:
            return dense
        chance = min(SELECTING_PEOPLE / len(targets.Y), 0.5)
        threshold = self.threshold or chance / targets.training.n_features
        generator, errors = stream(as_seed(self.random_state), "inner folds"), dense.held_out
        selecting = selecting_member(targets, targets.unexplained - errors, threshold, generator)
        return _weighed([*members, selecting], [*priors, 0], targets) if selecting else dense

    def _parts(
        self, training: TrainingSet, Y: np.ndarray, batteries: Sequence[np.ndarray]
    ) -> list[tuple[Stack, np.ndarray, int]]:
        stack, among = self._solve(training, Y, batteries, training.rows[:0])
        return [(stack, among, column) for column in range(Y.shape[1])]

    def _share(
        self, training: TrainingSet, Y: np.ndarray
    ) -> Sequence[tuple[Stack, np.ndarray, int]]:
        return self._parts(training, Y, list(Y.T[:, :, None]))

    def _learn(
        self, training: TrainingSet, y: np.ndarray, shared: tuple[Stack, np.ndarray, int]
    ) -> None:
        (stack, among, column), logarithms = shared, training.logarithms
        weights = [np.zeros(each.n_features if each else 0) for each in (training, logarithms)]
        for share, member in zip(stack.shares[:, column], stack.members, strict=True):
            weights[member.is_logarithm] += share * member.weights(column)
        for name, values in stack.about.items():
            setattr(self, name, values[column])
        self.coef_, self.intercept_ = weights[0], 0.0
        self.logarithms_ = (
            Logarithms.of(training.features.layout, weights[1]) if logarithms else None
        )
        self.intercept_ = float((y - self.predict_people(training, training.rows))[among].mean())
