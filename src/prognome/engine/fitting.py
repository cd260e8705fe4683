"""The unit of work: fit every model to a batch of targets in one fold, and predict."""

import hashlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from prognome.covariates.model import CovariateModel, Fit, Terms, image_weight
from prognome.data.algebra import orthonormal
from prognome.data.partition import alike
from prognome.engine.fold_result import Explanation, FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.imputers.catalogue import Imputer
from prognome.models.base import BatchRegressor
from prognome.models.linear.battery_ridge import BatteryRidge
from prognome.models.linear.weights import LinearRegressor
from prognome.prepare.training_set import TrainingSet
from prognome.targets.base import FoldTarget
from prognome.version import __version__

MIN_TRAINED = 3
# A covariate is far beyond a range if it passes an end by this share of the range.
FAR_BEYOND = 0.25
NO_ROOM = "there were as many clinical predictors as training people, so the images were not used"


class Detail(IntEnum):
    """How much a task tells of what its models used."""

    NONE, SELECTIONS, PATTERNS = range(3)


def seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Copy an estimator, and seed every ``random_state`` in it that the user left open."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def seeded_imputers(problem: Problem, fold: Fold) -> list[Imputer]:
    """Return the problem's imputers, seeded for one fold."""
    return [
        None if imputer is None else seeded(imputer, fold.seed)
        for imputer in problem.imputers.values()
    ]


def work_key(problem: Problem, fold: Fold, scores: np.ndarray, detail: Detail = Detail.NONE) -> str:
    """Name a task by what it computes, within one study."""
    names = (list(problem.models), problem.comparators, list(problem.imputers), problem.target)
    digest = hashlib.sha256(repr((__version__, names, fold.seed, int(detail))).encode())
    for array in (
        fold.test,
        fold.pool,
        scores,
        problem.covariates.numbers,
        problem.covariates.categories,
    ):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def expected_scores(
    problem: Problem, train: np.ndarray, batteries: Sequence[np.ndarray]
) -> Sequence[np.ndarray | float]:
    """Return what the covariates predict of each training battery, if an imputer will need it.

    It is NaN for people who are unlike any who have the target, such as adults among children.
    """
    has_gaps = np.isnan(np.asarray(batteries)[..., : problem.target.n_own]).any()
    if not (problem.comparators.adjusted and problem.imputes and has_gaps):
        return [0.0] * len(batteries)
    model = CovariateModel(problem.adjusted, train, train[:0])
    expected, numbers = model.expected(np.hstack(batteries)), model.numbers
    if (has_target := problem.target.testable(batteries[0])).any():
        low, high = numbers[has_target].min(axis=0), numbers[has_target].max(axis=0)
        beyond = np.maximum(low - numbers, numbers - high) > FAR_BEYOND * (high - low)
        expected[beyond.any(axis=1)] = np.nan
    return np.split(expected, len(batteries), axis=1)


def fold_targets(problem: Problem, fold: Fold, batteries: np.ndarray) -> list[FoldTarget]:
    """Return the target of each battery under each imputer."""
    train, imputers = fold.train(problem.groups), seeded_imputers(problem, fold)
    expected = expected_scores(problem, train, list(batteries[:, train]))
    return [
        target
        for battery, known in zip(batteries, expected, strict=True)
        for target in problem.target.prepare(battery[train], battery[fold.test], imputers, known)
    ]


def fit_fold(
    problem: Problem, fold: Fold, targets: Sequence[FoldTarget], detail: Detail = Detail.NONE
) -> FoldResult:
    """Fit and predict. Targets with the same training people share their feature work."""
    shape = (len(targets), len(problem.all_models), len(fold.test))
    result = FoldResult(np.array([target.truth for target in targets]), np.full(shape, np.nan))
    train = fold.train(problem.groups)
    for numbers in alike((np.isnan(t.train).tobytes(), t.measured.tobytes()) for t in targets):
        trains = ~np.isnan(targets[numbers[0]].train)
        if (measured := targets[numbers[0]].measured[trains]).sum() >= MIN_TRAINED:
            Y = np.column_stack([targets[number].train[trains] for number in numbers])
            scores = [targets[number].battery[trains] for number in numbers]
            batch = _Batch(np.array(numbers), train[trains], measured, Y, scores)
            _fit_batch(problem, fold, batch, result, detail)
    for predicted, target in zip(result.predicted, targets, strict=True):
        predicted[:] = target.offset + target.scale * predicted
    for explanation in result.explanations.values():
        if explanation.contrast is not None:
            explanation.contrast[:] *= np.sign(targets[0].scale)
    return result


class _Batch(NamedTuple):
    """Targets, by their numbers, that the same people train and the same people measured."""

    numbers: np.ndarray
    rows: np.ndarray
    measured: np.ndarray
    Y: np.ndarray
    scores: list[np.ndarray]

    def only(self, columns: list[int]) -> "_Batch":
        scores = [self.scores[column] for column in columns]
        return self._replace(numbers=self.numbers[columns], Y=self.Y[:, columns], scores=scores)


def _fit_batch(
    problem: Problem, fold: Fold, batch: _Batch, result: FoldResult, detail: Detail
) -> None:
    """Fill in each comparator, which learns from measured targets only, and then the models."""
    for name, columns in problem.comparators.columns.items():
        covariates = problem.covariates.only(columns)
        model = CovariateModel(covariates, batch.rows, fold.test)
        for some, terms, fits in model.fit(batch.Y, batch.measured):
            design = terms.design[terms.n_train :]
            predicted = np.array([fit.predict(design) for fit in fits])
            result.predicted[batch.numbers[some], problem.all_models.index(name)] = predicted
            if name == problem.comparators.rival and problem.models:
                result.predicted[batch.numbers[some], : len(problem.models)] = predicted[:, None]
                _add_images(problem, fold, batch.only(some), terms, fits, result, detail)
    for name in problem.adjusted.unseen(batch.rows, fold.test):
        note = f"a level of '{name}' was new to training, and got the average level's effect"
        result.notes.add((problem.comparators.rival, note))


def _add_images(
    problem: Problem,
    fold: Fold,
    batch: _Batch,
    terms: Terms,
    fits: Sequence[Fit],
    result: FoldResult,
    detail: Detail,
) -> None:
    """Let each model learn what the covariates leave unexplained, and add that to their part."""
    numbers, rows, measured, Y, scores = batch
    if not has_room(terms):
        result.notes.update((name, NO_ROOM) for name in problem.models)
        return
    training = TrainingSet(
        problem.features, rows, groups=problem.groups[rows], confounds=terms.train
    )
    # Without gaps all imputers give one target, which is then fitted once.
    twins = alike((y.tobytes(), each.tobytes()) for y, each in zip(Y.T, scores, strict=True))
    firsts, test_terms = [columns[0] for columns in twins], terms.others
    residuals, design = training.residuals(Y[:, firsts]), terms.design[terms.n_train :]
    centres = residuals[measured].mean(axis=0)
    weights = [image_weight(design, terms.rotation, fits[first].covariance) for first in firsts]
    for position, (name, model) in enumerate(problem.models.items()):
        batteries = [scores[first] for first in firsts]
        fitted_each = fit_each(seeded(model, fold.seed), training, residuals, batteries)
        for columns, fitted, centre, weight in zip(
            twins, fitted_each, centres, weights, strict=True
        ):
            predicted = _predict(fitted, training, fold.test, test_terms)
            result.predicted[numbers[columns], position] += weight * (predicted - centre)
            result.notes.update((name, note) for note in getattr(fitted, "notes_", ()))
            if detail and numbers[columns[0]] == 0:
                selections = fitted.selections() if isinstance(fitted, BatchRegressor) else {}
                contrast = _contrast(fitted, training) if detail is Detail.PATTERNS else None
                result.explanations[name] = Explanation(selections, contrast)


def has_room(terms: Terms) -> bool:
    """Tell whether the covariates leave enough people's worth of data to learn from the images."""
    return bool(terms.n_train >= terms.rotation.shape[1] + MIN_TRAINED)


def is_ours(model: BaseEstimator) -> bool:
    """A subclass with its own ``fit`` or ``predict`` must not be bypassed."""
    methods = (type(model).fit, type(model).predict)
    return isinstance(model, BatchRegressor) and all(
        m.__module__.startswith("prognome.") for m in methods
    )


def fit_each(
    model: BaseEstimator, training: TrainingSet, Y: np.ndarray, scores: Sequence[np.ndarray]
) -> Iterator[BaseEstimator]:
    """Yield a fitted copy of any regressor for each column of ``Y``."""
    if not isinstance(model, LinearRegressor) and len(training.lacking(training.rows)):
        # A filled scan can be told from a real one. Who lacks a scan must not predict the target.
        absent = training.features.absent()[training.rows]
        basis = orthonormal(np.column_stack([training.confounds, absent]))
        Y = Y - basis @ (basis.T @ Y)
    if is_ours(model):
        is_battery = isinstance(model, BatteryRidge)
        yield from (
            model.fit_batteries(training, Y, scores) if is_battery else model.fit_each(training, Y)
        )
        return
    has_groups = training.groups.max() + 1 < training.n_people
    takes_groups = has_fit_parameter(model, "groups") or hasattr(model, "refit")
    extra = {"groups": training.groups} if has_groups and takes_groups else {}
    for y in Y.T:
        yield clone(model).fit(training.matrix, y.copy(), **extra)


def _predict(
    fitted: BaseEstimator, training: TrainingSet, rows: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    if is_ours(fitted):
        return np.asarray(fitted.predict_people(training, rows, terms))
    return np.ravel(fitted.predict(training.prepared(rows, terms)))


def _contrast(fitted: BaseEstimator, training: TrainingSet) -> np.ndarray:
    own = _predict(fitted, training, training.rows, training.confounds).astype(float)
    centred = own - own.mean() - training.confounds @ (training.confounds.T @ own)
    contrast = np.zeros(len(training.features.values))
    if centred.std() > 1e-10 * np.abs(own).max():
        contrast[training.rows] = centred / (centred.std() * len(centred))
    return contrast
