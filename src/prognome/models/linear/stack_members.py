"""The members of a stacked ridge: one for each view of a feature set, and one that selects."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from prognome.data.algebra import add_gram, orthonormal, solve_leading
from prognome.data.features import runs
from prognome.data.partition import deal
from prognome.models.linear import kernel_ridge
from prognome.models.linear.dual_ridge import Split, with_constant
from prognome.models.linear.edge_selection import critical_r
from prognome.models.linear.kernel_ridge import Spectrum
from prognome.models.views import AS_GIVEN, VIEWS, View, is_table, table_scales
from prognome.prepare.basic_steps import residuals_from
from prognome.prepare.training_set import TrainingSet, products

# From so many people on, members solve in the features' own precision, which is quicker.
_MANY_PEOPLE = 400
# From so many on, one decomposition for the cohort serves every fold that has most of its people.
SHARED_FROM, _MOST_OF_COHORT = 2000, 0.85
SIZES = (1, 3, 10, 30, 100, 300)
# Multiples of a selected feature's sum of squares.
PENALTIES = (3.0, 0.3, 0.03)
INNER_FOLDS = 5
# A feature that hardly varies correlates through a few people. Its SD counts as at least this
# share of the usual one in its feature set.
LEAST_SD = 0.5
# In SDs. Unclipped, one extreme person would make each of their extreme features stand out.
_LARGEST_ERROR = 3
_SCORES_AT_ONCE = 2**24


class Targets:
    """What all members learn, and whom they predict.

    Attributes
    ----------
    training : TrainingSet
    among : ndarray of bool
        The training people who have these targets.
    Y : ndarray of shape (n_among, n_targets)
    others : ndarray of int
        People to predict, besides the training people.
    people : ndarray of int
        The training people, then the others.
    fixed : ndarray of shape (n_among, n_terms)
        The constant and the covariates, orthonormal over those who have the targets.
    residuals, unexplained : ndarray of shape (n_among, n_targets)
        What those terms leave of the targets, and the same for people who are held out.
    """

    def __init__(
        self, training: TrainingSet, among: np.ndarray, Y: np.ndarray, others: np.ndarray
    ) -> None:
        self.training, self.among, self.Y, self.others = training, among, Y, others
        self.people, self.groups = np.r_[training.rows, others], training.groups[among]
        self.fixed = with_constant(orthonormal(training.covariates[among]))
        self.residuals = residuals_from(self.fixed, Y)
        self.unexplained = kernel_ridge.errors_without_features(self.fixed, Y, self.groups)


class Member(NamedTuple):
    """One fitted member, for every target.

    Attributes
    ----------
    held_out : ndarray of shape (n_among, n_targets)
        What it adds to each person's prediction when they are left out.
    sums : ndarray of shape (n_people, n_targets)
        Its weighted sum of the features, before covariates are removed from them.
    weights : callable
        Gives one target's weights, which are formed only if they are asked for.
    view : View
        What the weights apply to.
    """

    held_out: np.ndarray
    sums: np.ndarray
    weights: Callable[[int], np.ndarray]
    view: View = AS_GIVEN


def kernel_members(targets: Targets) -> Iterator[Member]:
    """Yield a ridge for each view of each feature set that the view suits."""
    for view in VIEWS:
        if features := view.features(targets.training.unadjusted):
            for feature_set in features.layout.distinct_feature_sets:
                if view.suits(features, feature_set):
                    yield _member(targets, view, features, feature_set)


def _member(targets: Targets, view: View, features: TrainingSet, feature_set: int) -> Member:
    """Fit one ridge. Its kernel and spectrum serve every set of covariates in the fold."""

    def kernel_of(training: TrainingSet, people: np.ndarray) -> np.ndarray:
        return view.kernel(training, feature_set, people).astype(precision(training))

    name = view.name, feature_set, targets.others.tobytes()
    among = np.flatnonzero(targets.among)
    kernel = features.remember(name, lambda: kernel_of(features, targets.people))
    if not targets.among.all():
        kernel = kernel[:, targets.among]

    def decompose() -> Spectrum:
        square = kernel[: len(among)] if targets.among.all() else kernel[among]
        fewest = max(SHARED_FROM, _MOST_OF_COHORT * len(features.features.values))
        if not (view.is_shared and features.is_plain and len(among) >= fewest):
            return Spectrum.of(square)
        everyone = TrainingSet(features.features)
        of_cohort = everyone.features.remember(
            ("spectrum", view.name, feature_set),
            lambda: Spectrum.of(kernel_of(everyone, everyone.rows)),
        )
        return of_cohort.among(features.rows[among], square)

    spectrum = features.remember((*name, among.tobytes()), decompose)
    duals, errors = kernel_ridge.solve(spectrum, targets.fixed, targets.residuals, targets.groups)

    def weights(column: int) -> np.ndarray:
        dual = np.bincount(among, duals[:, column], features.n_people)
        return view.weights(features, feature_set, dual)

    return Member(targets.unexplained - errors, kernel @ duals, weights, view)


def precision(training: TrainingSet) -> np.dtype:
    """Return the type of number in which members solve."""
    return training.dtype if training.n_people >= _MANY_PEOPLE else np.dtype(np.float64)


def selecting_member(
    targets: Targets, errors: np.ndarray, threshold: float, generator: np.random.Generator
) -> Member | None:
    """Fit a ridge on the strongest features, for the targets where one of them stands out.

    It must correlate with the other members' held-out ``errors`` at p ≤ ``threshold``, judged by
    the spread of all the correlations. Few permuted targets pass, even if they keep a diffuse
    signal such as their site's, so a permutation costs little more than one product.
    """
    plain, (n, n_targets) = targets.training.unadjusted, targets.Y.shape
    errors = np.clip(_of_unit_length(errors) * np.sqrt(n), -_LARGEST_ERROR, _LARGEST_ERROR)
    scales, strongest = _screen(targets, residuals_from(targets.fixed, errors))
    bar = critical_r(threshold, n - 1 - targets.fixed.shape[1]) * np.sqrt(n)
    if not len(passing := np.flatnonzero(strongest > bar)):
        return None
    if not (folds := deal(targets.groups, INNER_FOLDS, generator)).any():
        return None
    # The last split holds nobody out.
    splits = [Split.without(folds == fold, targets.fixed[:, 1:]) for fold in range(folds.max() + 2)]
    held_out, sums = np.zeros((n, n_targets)), np.zeros((len(targets.people), n_targets))
    fits: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for some in runs(passing, max(_SCORES_AT_ONCE // (len(splits) * plain.n_features), 1)):
        unit = _of_unit_length(targets.residuals[:, some])
        for column, ranked in zip(some, _rank(targets, unit, splits, scales), strict=True):
            used, places = np.unique(ranked, return_inverse=True)
            values = plain.preparation.part(targets.people, used) / scales[used]
            known = values[: plain.n_people][targets.among]
            known = np.asfortranarray(known - known.mean(axis=0), precision(plain))
            held_out[:, column], slopes = _tune(known, targets.residuals[:, column], splits, places)
            kept = places[-1, : len(slopes)]
            sums[:, column] = values[:, kept] @ slopes
            fits[column] = used[kept], slopes / scales[used[kept]]

    def weights(column: int) -> np.ndarray:
        columns, slopes = fits.get(column, (np.empty(0, int), np.empty(0)))
        return np.bincount(columns, slopes, plain.n_features).astype(float)

    return Member(held_out, sums, weights)


def _of_unit_length(Y: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(Y, axis=0)
    return np.asarray(Y / np.where(lengths > 0, lengths, np.inf))


def _on_everyone(targets: Targets, Y: np.ndarray) -> np.ndarray:
    """Turn columns for the people who have the targets into rows for all training people."""
    weights = np.zeros((Y.shape[1], len(targets.among)), targets.training.dtype)
    weights[:, targets.among] = Y.T
    return weights


def _screen(targets: Targets, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's SD beyond the covariates, and each target's largest z score."""
    training, plain = targets.training, targets.training.unadjusted
    n_terms = training.covariates.shape[1]
    least = plain.remember("least SD", lambda: _least(plain))
    weights = np.vstack([training.covariates.T.astype(plain.dtype), _on_everyone(targets, errors)])
    scales = np.empty(plain.n_features)
    strongest, spread = np.zeros((2, errors.shape[1]))
    n_effective = 0.0
    for run, sums, (squares,) in products(plain, weights, weights[:0]):
        left = np.maximum(squares - np.square(sums[:n_terms]).sum(axis=0), 1e-4 * squares)
        scales[run] = np.maximum(np.sqrt(np.maximum(left, 0) / plain.n_people), least[run])
        n_effective += np.sum(left / scales[run] ** 2) / plain.n_people
        scaled = sums[n_terms:]
        scaled /= scales[run].astype(plain.dtype)
        strongest = np.maximum.reduce([strongest, scaled.max(axis=1), -scaled.min(axis=1)])
        spread += np.einsum("tj,tj->t", scaled, scaled)
    return scales, strongest * np.sqrt(max(n_effective, 0) / np.where(spread > 0, spread, np.inf))


def _least(training: TrainingSet) -> np.ndarray:
    least = np.empty(training.n_features)
    for feature_set in training.layout.distinct_feature_sets:
        columns = training.columns(feature_set)
        if is_table(training, feature_set):
            least[columns] = LEAST_SD * table_scales(training, feature_set)
        else:  # a thousand features show the usual SD
            sample = training.chunks(columns[:: len(columns) // 1000 + 1])
            usual = np.concatenate([chunk.squares for chunk in sample]).mean() / training.n_people
            least[columns] = LEAST_SD * np.sqrt(usual) or np.inf
    return least


def _rank(targets: Targets, Y: np.ndarray, splits: list[Split], scales: np.ndarray) -> np.ndarray:
    """Return the strongest features in order, shaped (n_targets, n_splits, n_kept)."""
    inner = np.zeros((len(Y), Y.shape[1], len(splits)))
    for number, split in enumerate(splits):
        inner[split.train, :, number] = split.residuals(Y)
    weights = _on_everyone(targets, inner.reshape(len(Y), -1))
    found = products(targets.training.unadjusted, weights, weights[:0])
    scores = np.hstack([-np.abs(sums) / scales[run].astype(sums.dtype) for run, sums, _ in found])
    most = min(SIZES[-1], len(scales), len(Y) // 2)
    best = np.argpartition(scores, most - 1, axis=1)[:, :most]
    order = np.argsort(np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1).reshape(Y.shape[1], len(splits), -1)


def _tune(
    values: np.ndarray, y: np.ndarray, splits: list[Split], places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Choose a size and a penalty in the inner folds, and fit the last split, which is everyone."""
    sizes = np.unique(np.minimum(SIZES, places.shape[1]))
    held_out, errors = np.zeros((len(y), len(PENALTIES), len(sizes))), 0.0
    for split, ranked in zip(splits[:-1], places, strict=False):
        chosen = values.T[ranked].T
        slopes = _slopes(chosen, y, split, PENALTIES, sizes)
        added = chosen @ slopes.reshape(len(ranked), -1).astype(chosen.dtype)
        held_out[split.test] = split.errors(added).reshape(-1, *slopes.shape[1:])
        errors += np.square(split.errors(y)[:, None, None] - held_out[split.test]).sum(axis=0)
    step, size = divmod(int(np.argmin(errors)), len(sizes))
    chosen = values.T[places[-1, : sizes[size]]].T
    slopes = _slopes(chosen, y, splits[-1], [PENALTIES[step]], sizes[[size]])
    return held_out[:, step, size], slopes.ravel()


def _slopes(
    values: np.ndarray, y: np.ndarray, split: Split, penalties: Sequence[float], sizes: np.ndarray
) -> np.ndarray:
    """Fit ridges on the first so many features. The result is features by penalties by sizes."""
    train, basis = values.T.take(split.train, axis=1), split.basis.astype(values.dtype)
    train -= (train @ basis) @ basis.T
    gram = add_gram(np.zeros((len(train),) * 2, values.dtype), [train])
    pulls = train @ y[split.train].astype(values.dtype)
    identity = np.eye(len(gram), dtype=gram.dtype)
    systems = (gram + identity * (penalty * len(split.train)) for penalty in penalties)
    return np.stack([solve_leading(each, pulls, sizes).T for each in systems], axis=1, dtype=float)
