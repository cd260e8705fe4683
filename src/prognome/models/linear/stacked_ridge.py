"""The default model, a weighted sum of ridges, for one outcome or for a whole battery."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length

from prognome.data.features import LOGARITHMS, FeatureMatrix, Layout
from prognome.data.shapes import count_nodes
from prognome.errors import InputError
from prognome.models.base import Batteries, LinearRegressor, Predictions, Shape
from prognome.models.formula import Formula
from prognome.models.linear import stack_members
from prognome.models.linear.kernel_ridge import shares
from prognome.models.linear.stack_members import SHARED_FROM, SIZES, Member, Targets
from prognome.models.views import VIEWS
from prognome.parameters import P_VALUE, SEED, one_of
from prognome.prepare.basic_steps import orthonormal_terms
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream
from prognome.text.notes import Note

# Noise lets the selecting member join with a chance of this over the number of people. Small
# samples need the lower bar, and can afford it in every permutation.
SELECTING_PEOPLE = 6
MIN_OBSERVED = 3
# Scores that correlate with the target usually share its brain signal too.
PRIOR_SHARE = 0.8
# If no score correlates with the target this well, none counts as much as the target itself.
FULL_WEIGHT_CORRELATION = 0.3


@dataclass(frozen=True)
class Stack:
    """Members, their shares by target, and what they add up to for the people who are held out.

    ``among`` marks the people whose mean sets the intercept. ``about`` holds any further attributes
    of a fitted model, by target.
    """

    members: list[Member]
    shares: np.ndarray
    held_out: np.ndarray
    among: np.ndarray
    about: Mapping[str, Any] = field(default_factory=dict)


def _weighed(members: list[Member], priors: list[float], targets: Targets) -> Stack:
    held_out = np.array([member.held_out for member in members])
    found = shares(held_out, targets.unexplained, np.array(priors))
    return Stack(members, found, np.einsum("mnt,mt->nt", held_out, found), targets.among)


def _shares_spectra(shape: Shape) -> bool:
    return shape.is_plain and shape.n_people >= SHARED_FROM


@dataclass(eq=False, repr=False)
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

    threshold: float | None = field(default=None, metadata=P_VALUE)
    _: KW_ONLY
    edges: str | None = field(default=None, metadata=one_of(*LOGARITHMS))
    random_state: RandomState = field(default=0, metadata=SEED)

    def formula(self) -> Formula:
        """Return the sum of its members."""
        return self.formula_

    def fit_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries
    ) -> Iterator[Self]:
        """Solve for all outcomes at once, and form each one's weights as it is asked for."""
        self.check_parameters()
        return self._learn_each(training, Y, self._share(training, Y, batteries), None)

    def predict_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries, rows: np.ndarray
    ) -> Predictions:
        """Predict from the kernels, without forming any weights."""
        self.check_parameters()
        stack = self._solve(training, Y, batteries, rows)
        weighed = zip(stack.shares, stack.members, strict=True)
        sums = sum(share * member.sums for share, member in weighed)
        terms = orthonormal_terms(training.cohort, training.rows)[np.r_[training.rows, rows]]
        sums = sums - terms @ (training.covariates.T @ np.asarray(sums)[: len(Y)])
        sums += (Y - sums[: len(Y)])[stack.among].mean(axis=0)
        fitted = sums[: len(Y), 0]
        return Predictions(sums[len(Y) :].T, set(), stack.held_out.T, lambda: ({}, fitted))

    def describe(self, *, adjusted: bool) -> str:
        """Name the method, which :meth:`describe_further` explains."""
        return Note("model_stack")

    def describe_further(self, layout: Layout) -> list[str]:
        """Name the regressions that it sums for these tasks, and say how they were weighed."""
        views = [phrase for view in VIEWS for phrase in view.describe(layout)]
        apart = layout.separate_fits if len(layout.distinct_feature_sets) > 1 else None
        parts = [Note("model_stack_members", views=views, apart=apart, unnamed=layout.is_unnamed)]
        if self.threshold != 1:
            most = SIZES[-1] if layout.tasks[-1].stop > SIZES[-1] else None
            bar = {"threshold": self.threshold, "people": SELECTING_PEOPLE}
            parts.append(Note("model_stack_selecting", most=most, **bar))
        return [Note.of(*parts, Note("model_stack_weights"))]

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for the screening, and two decompositions per feature set that a batch shares."""
        n, p, members = shape.n_people, shape.n_features, 2 * shape.n_sets
        cubic = 3e-11 if _shares_spectra(shape) else 1.3e-10
        once = members * (0.004 + cubic * n**3 + 4e-8 * n * n) + 2e-9 * n * p
        each = 1e-4 + members * 1.5e-10 * n * n + (6e-11 * n + 2e-9) * p
        each += 1e-7 * p * SELECTING_PEOPLE / n  # for the permutations in which features are ranked
        return {repr(self): once / shape.n_targets + each}

    def shared_seconds(self, shape: Shape) -> float:
        """Allow for the logarithms, everyone's inner products, and any shared decompositions."""
        n, logs = shape.n_people, shape.n_logarithms
        spectra = 2.6e-10 * shape.n_sets * n**3 if _shares_spectra(shape) else 0
        return spectra + 2e-7 * n * logs + 1.5e-11 * n * n * (shape.n_features + logs)

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the logarithms, two kernels per feature set, and a batch of outcomes."""
        n, members = shape.n_people, 2 * shape.n_sets
        shared = shape.n_logarithms * n * shape.itemsize + 8 * members * n * n
        by_target = (80 + 24 * members) * n + 16 * min(shape.n_features, 4096)
        return {"stack": (shared, (20 + 8 * members) * n * n + by_target * shape.n_targets)}

    def _features(self, values: np.ndarray) -> FeatureMatrix:
        if self.edges and not count_nodes(values.shape[1]):
            raise InputError(f"No connectome has {values.shape[1]} edges; leave 'edges' out.")
        edges = Layout((slice(0, values.shape[1]),), kinds=(self.edges,)) if self.edges else None
        return FeatureMatrix(values, edges)

    def _solve(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries, others: np.ndarray
    ) -> Stack:
        return self._stack(Targets(training, np.ones(len(Y), dtype=bool), Y, others))

    def _stack(self, targets: Targets) -> Stack:
        members = list(stack_members.kernel_members(targets))
        priors = [1 / len(members)] * len(members)
        dense = _weighed(members, priors, targets)
        if self.threshold == 1:
            return dense
        chance = min(SELECTING_PEOPLE / len(targets.Y), 0.5)
        threshold = self.threshold or chance / targets.training.n_features
        generator = stream(as_seed(self.random_state), "inner folds")
        errors = targets.unexplained - dense.held_out
        selecting = stack_members.selecting_member(targets, errors, threshold, generator)
        return _weighed([*members, selecting], [*priors, 0], targets) if selecting else dense

    def _share(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries = ()
    ) -> Sequence[tuple[Stack, int]]:
        batteries = batteries if len(batteries) else list(Y.T[:, :, None])
        stack = self._solve(training, Y, batteries, training.rows[:0])
        return [(stack, column) for column in range(Y.shape[1])]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: tuple[Stack, int]) -> None:
        (stack, column), formula = shared, Formula(training.n_features)
        for share, member in zip(stack.shares[:, column], stack.members, strict=True):
            formula = member.view.added(formula, training.layout, share * member.weights(column))
        errors = y - formula.predict_people(training, training.rows)
        self.intercept_ = float(errors[stack.among].mean())
        self.coef_, self.logarithms_ = np.asarray(formula.weights), formula.logarithms
        self.formula_ = replace(formula, intercept=self.intercept_)
        for name, values in stack.about.items():
            setattr(self, name, values[column])


class BatteryRidge(StackedRidge):
    """Predict one score from the brain alone, having also learned from the other scores.

    Two :class:`StackedRidge` models are blended. One learns the outcome, from those who have it.
    The other learns a composite of all observed scores, from everyone; it is less noisy, but
    misleads if the other scores have other causes. Held-out predictions of the observed outcome
    set the blend.

    Parameters
    ----------
    threshold, edges, random_state
        As in :class:`StackedRidge`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    loadings_ : ndarray of shape (1 + n_auxiliary,)
        Each standardised score's weight in the composite; the outcome's is 1.
    share_ : float
        The composite model's part in the blend.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 50))
    >>> scores = X[:, :1] + rng.normal(size=(80, 5))
    >>> scores[:30, 0] = np.nan
    >>> int(BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:]).coef_.argmax())
    0
    """

    learns_from_battery = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        auxiliary: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
        y : array-like of shape (n_people,)
            May have NaN if there are auxiliary scores.
        groups : array-like of shape (n_people,), optional
        auxiliary : array-like of shape (n_people, n_scores), optional
            Other scores, with NaN where missing. Without any, this is :class:`StackedRidge`.
        """
        if auxiliary is None:
            return super().fit(X, y, groups)
        check_consistent_length(X, y, auxiliary)
        scores = np.column_stack([y, auxiliary])
        battery = check_array(scores, dtype=float, ensure_all_finite="allow-nan")
        if np.isfinite(battery[:, 0]).sum() < MIN_OBSERVED:
            raise InputError(f"At least {MIN_OBSERVED} people must have the outcome.")
        training, target = self._read(X, np.nan_to_num(battery[:, 0]), groups)
        self._learn(training, target, self._share(training, target[:, None], [battery])[0])
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the people who have the outcome."""
        known = ~np.isnan(truth := np.ravel(y).astype(float))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(truth[known], self.predict(X)[known], sample_weight=weights))

    def describe(self, *, adjusted: bool) -> str:
        """Name both models of the blend."""
        return Note("model_battery")

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for two stacks."""
        return {name: 2 * seconds + 1e-3 for name, seconds in super().seconds(shape).items()}

    def _solve(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries, others: np.ndarray
    ) -> Stack:
        """Learn from batteries that have the target, their first column, in the same people.

        Those alone set the intercept. The others may be of another kind: adults among children.
        """
        known = ~np.isnan(batteries[0][:, 0])
        adjusted = [_without_confounds(battery, training.covariates) for battery in batteries]
        measured = np.transpose([each[known, 0] for each in adjusted])
        observed = Targets(training, known, measured, others)
        composites, loadings = zip(*map(composite, adjusted), strict=True)
        direct, share = self._stack(observed), np.zeros(len(batteries))
        if len(loadings[0]) > 1:
            scaled = np.transpose(composites) * observed.Y.std(axis=0)
            whole = self._stack(Targets(training, known | True, scaled, others))
            change = whole.held_out[known] - direct.held_out
            errors = observed.unexplained - direct.held_out
            (share,) = shares((change - change.mean(axis=0))[None], errors, PRIOR_SHARE)
            parts = np.vstack([direct.shares * (1 - share), whole.shares * share])
            members = [*direct.members, *whole.members]
            direct = Stack(members, parts, direct.held_out + share * change, known)
        return replace(direct, about={"loadings_": loadings, "share_": share})


def composite(battery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's expected common factor, in SDs of the first score, and the loadings.

    A score loads by its correlation with the first, less what chance would give. People with fewer
    scores are drawn toward the mean.
    """
    observed = ~np.isnan(battery)
    counts = np.maximum(observed.sum(axis=0), 1)
    centred = np.where(observed, battery - np.nansum(battery, axis=0) / counts, 0)
    spread = np.sqrt(np.square(centred).sum(axis=0) / counts)
    varies = spread > 1e-12 * np.abs(np.nan_to_num(battery)).max(axis=0)
    z = centred / np.where(varies, spread, np.inf)
    pairs = np.maximum(observed[observed[:, 0]].sum(axis=0), 1)
    r = np.clip(z[:, 0] @ z / pairs, -0.99, 0.99)
    r = np.sign(r) * np.sqrt(np.maximum(r**2 - 2 / pairs, 0))
    shared = max(np.abs(r[1:]).max(initial=0), FULL_WEIGHT_CORRELATION)
    loadings = np.concatenate([[1], r[1:] / shared])
    noise, whole = (1 - shared) / shared, loadings @ loadings
    return z @ loadings / (observed @ loadings**2 + noise) * (1 + noise / whole), loadings


def _without_confounds(battery: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """Centre and adjust each score on the people who have it."""
    design, adjusted = np.column_stack([np.ones(len(battery)), confounds]), battery.copy()
    for scores in adjusted.T:
        if (known := ~np.isnan(scores)).any():
            slopes = np.linalg.lstsq(design[known], scores[known], 1e-7)[0]
            left = scores[known] - design[known] @ slopes
            # What remains of a score that is constant, or is a confound, is rounding error.
            scores[known] = left * (np.abs(left).max() > 1e-9 * np.abs(scores[known]).max())
    return adjusted
