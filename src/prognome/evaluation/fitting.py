"""The unit of work: fit every model to a batch of targets in one fold, and predict."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from prognome.data.algebra import orthonormal
from prognome.data.training_set import TrainingSet
from prognome.evaluation.confounds import ConfoundModel
from prognome.evaluation.fold_result import Explanation, FoldResult
from prognome.evaluation.folds import Fold
from prognome.evaluation.problem import BASELINE, CONFOUNDS, MEAN, Problem
from prognome.imputers.catalogue import Imputer
from prognome.models.base import BatchRegressor
from prognome.models.battery_ridge import BatteryRidge
from prognome.models.linear import LinearRegressor
from prognome.targets.base import FoldTarget
from prognome.version import __version__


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


def task_key(problem: Problem, fold: Fold, scores: np.ndarray, detail: Detail = Detail.NONE) -> str:
    """Name a task by what it computes, within one study."""
    names = (problem.predictors, list(problem.imputers), problem.target.label)
    digest = hashlib.sha256(repr((__version__, names, fold.seed, int(detail))).encode())
    for array in (fold.test, fold.pool, scores):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def fit_fold(
    problem: Problem, fold: Fold, targets: Sequence[FoldTarget], detail: Detail = Detail.NONE
) -> FoldResult:
    """Fit and predict. Targets with the same training people share their feature work."""
    shape = (len(targets), len(problem.predictors), len(fold.test))
    result = FoldResult(np.array([target.truth for target in targets]), np.full(shape, np.nan))
    for batch in _batches(problem, fold, targets):
        _fit_batch(problem, fold, batch, result, detail)
    for predicted, target in zip(result.predicted, targets, strict=True):
        if target.baselines is not None:
            predicted[problem.predictors.index(BASELINE)] = line(target.train, *target.baselines)
        predicted[:] = target.offset + target.scale * predicted
    for explanation in result.explanations.values():
        if explanation.contrast is not None:
            explanation.contrast[:] *= np.sign(targets[0].scale)
    return result


class _Batch(NamedTuple):
    """Targets, by their numbers, that have the same training rows and confound terms."""

    numbers: list[int]
    rows: np.ndarray
    Y: np.ndarray
    scores: list[np.ndarray]
    terms: np.ndarray
    test_terms: np.ndarray


def _batches(problem: Problem, fold: Fold, targets: Sequence[FoldTarget]) -> Iterator[_Batch]:
    """Yield the batches that have people enough to be fitted."""
    train, masks = fold.train(problem.groups), [~np.isnan(target.train) for target in targets]
    for numbers in _alike(mask.tobytes() for mask in masks):
        mask = masks[numbers[0]]
        if mask.sum() < 3:
            continue
        Y = np.column_stack([targets[number].train[mask] for number in numbers])
        confounds = ConfoundModel(problem.confounds, train[mask], fold.test)
        extras = [confounds.choose(y) for y in Y.T]
        for columns in _alike(map(frozenset, extras)):
            terms, test_terms = confounds.terms(extras[columns[0]])
            if mask.sum() >= terms.shape[1] + 3:
                own = [numbers[column] for column in columns]
                scores = [battery_of(targets[number])[mask] for number in own]
                yield _Batch(own, train[mask], Y[:, columns], scores, terms, test_terms)


def battery_of(target: FoldTarget) -> np.ndarray:
    """Return the scores that a battery model learns from."""
    return target.train[:, None] if target.scores is None else target.scores


def _alike(keys: Iterable[Hashable]) -> list[list[int]]:
    """Gather the positions of equal keys."""
    positions: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return list(positions.values())


def _fit_batch(
    problem: Problem, fold: Fold, batch: _Batch, result: FoldResult, detail: Detail
) -> None:
    """Fill in the results of some targets. Models learn what the confounds leave unexplained."""
    numbers, rows, Y, scores, terms, test_terms = batch
    slopes = terms.T @ Y
    from_confounds = (test_terms @ slopes).T
    result.predicted[numbers, problem.predictors.index(MEAN)] = Y.mean(axis=0)[:, None]
    if problem.confounds:
        alone = Y.mean(axis=0)[:, None] + from_confounds
        result.predicted[numbers, problem.predictors.index(CONFOUNDS)] = alone
    for name in problem.confounds.unseen(rows, fold.test):
        note = f"a level of '{name}' was new to training, and got the average level's effect"
        result.notes.add((CONFOUNDS, note))
    if not problem.models:
        return
    # Without gaps all imputers give one target, which is then fitted once.
    twins = _alike((y.tobytes(), own.tobytes()) for y, own in zip(Y.T, scores, strict=True))
    residuals = (Y - terms @ slopes)[:, [columns[0] for columns in twins]]
    training = TrainingSet(problem.features, rows, groups=problem.groups[rows], confounds=terms)
    for position, (name, model) in enumerate(problem.models.items()):
        fits = fit_each(
            seeded(model, fold.seed), training, residuals, [scores[columns[0]] for columns in twins]
        )
        for columns, fitted in zip(twins, fits, strict=True):
            predicted = _predict(fitted, training, fold.test, test_terms)
            for column in columns:
                result.predicted[numbers[column], position] = predicted + from_confounds[column]
            result.notes.update((name, note) for note in getattr(fitted, "notes_", ()))
            if detail and numbers[columns[0]] == 0:
                selections = fitted.selections() if isinstance(fitted, BatchRegressor) else {}
                contrast = _contrast(fitted, training) if detail is Detail.PATTERNS else None
                result.explanations[name] = Explanation(selections, contrast)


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


def line(y: np.ndarray, x: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by least squares on one score."""
    known = ~np.isnan(y + x)
    if not known.any():
        return np.full(len(new), np.nan)
    y, x = y[known], x[known]
    slope = (x - x.mean()) @ y / (x.var() * len(x)) if np.ptp(x) else 0.0
    return np.asarray(y.mean() + slope * (new - x.mean()))
