"""The unit of work: fit every model to a batch of targets in one fold, and predict."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from prognome.data.training_set import TrainingSet
from prognome.evaluation.confounds import ConfoundModel, Extra
from prognome.evaluation.fold_result import Explanation, FoldResult
from prognome.evaluation.folds import Fold
from prognome.evaluation.problem import BASELINE, CONFOUNDS, MEAN, Problem
from prognome.imputers.catalogue import Imputer
from prognome.models.base import BatchRegressor
from prognome.targets.base import FoldTarget
from prognome.version import __version__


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


def task_key(problem: Problem, fold: Fold, scores: np.ndarray, patterns: bool = False) -> str:
    """Name a task by what it computes, within one study."""
    names = (problem.predictors, list(problem.imputers), problem.target.label)
    digest = hashlib.sha256(repr((__version__, names, fold.seed, patterns)).encode())
    for array in (fold.test, fold.pool, scores):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def fit_fold(
    problem: Problem, fold: Fold, targets: Sequence[FoldTarget], *, patterns: bool = False
) -> FoldResult:
    """Fit and predict. Targets with the same training people share their feature work."""
    train = fold.train(problem.groups)
    shape = (len(targets), len(problem.predictors), len(fold.test))
    trains = np.array([~np.isnan(target.train) for target in targets])
    result = FoldResult(np.array([target.truth for target in targets]), np.full(shape, np.nan))
    batches: dict[bytes, list[int]] = {}
    for number, mask in enumerate(trains):
        batches.setdefault(mask.tobytes(), []).append(number)
    for numbers in batches.values():
        mask = trains[numbers[0]]
        if mask.sum() >= 3:
            Y = np.column_stack([targets[number].train[mask] for number in numbers])
            confounds = ConfoundModel(problem.confounds, train[mask], fold.test)
            alike: dict[tuple[Extra, ...], list[int]] = {}
            for column, y in enumerate(Y.T):
                alike.setdefault(confounds.choose(y), []).append(column)
            for extras, columns in alike.items():
                own = [numbers[column] for column in columns]
                batch = _Batch(own, train[mask], Y[:, columns], *confounds.terms(extras))
                _fit_batch(problem, fold, batch, result, patterns)
    for predicted, target in zip(result.predicted, targets, strict=True):
        if target.baselines is not None:
            predicted[problem.predictors.index(BASELINE)] = _line(target.train, *target.baselines)
        predicted[:] = target.offset + target.scale * predicted
    for explanation in result.explanations.values():
        if explanation.contrast is not None:
            explanation.contrast[:] *= np.sign(targets[0].scale)
    return result


@dataclass(frozen=True)
class _Batch:
    """Targets, by their numbers, that have the same training rows and confound terms."""

    numbers: list[int]
    rows: np.ndarray
    Y: np.ndarray
    terms: np.ndarray
    test_terms: np.ndarray


def _fit_batch(
    problem: Problem, fold: Fold, batch: _Batch, result: FoldResult, patterns: bool
) -> None:
    """Fill in the results of some targets. Models learn what the confounds leave unexplained."""
    numbers, rows, Y, terms, test_terms = (
        batch.numbers,
        batch.rows,
        batch.Y,
        batch.terms,
        batch.test_terms,
    )
    if len(rows) < terms.shape[1] + 3:
        return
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
    twins: dict[bytes, list[int]] = {}
    for column, y in enumerate(Y.T):
        twins.setdefault(y.tobytes(), []).append(column)
    residuals = (Y - terms @ slopes)[:, [columns[0] for columns in twins.values()]]
    training = TrainingSet(problem.features, rows, groups=problem.groups[rows], confounds=terms)
    for position, (name, model) in enumerate(problem.models.items()):
        fits = _fit_each(seeded(model, fold.seed), training, residuals)
        for columns, fitted in zip(twins.values(), fits, strict=True):
            predicted = _predict(fitted, training, fold.test, test_terms)
            for column in columns:
                result.predicted[numbers[column], position] = predicted + from_confounds[column]
            result.notes.update((name, note) for note in getattr(fitted, "notes_", ()))
            if numbers[columns[0]] == 0:
                selections = fitted.selections() if isinstance(fitted, BatchRegressor) else {}
                contrast = _contrast(fitted, training) if patterns else None
                result.explanations[name] = Explanation(selections, contrast)


def _is_ours(model: BaseEstimator) -> bool:
    """A subclass with its own ``fit`` or ``predict`` must not be bypassed."""
    return type(model).fit is BatchRegressor.fit and type(model).predict is BatchRegressor.predict


def _fit_each(
    model: BaseEstimator, training: TrainingSet, Y: np.ndarray
) -> Iterator[BaseEstimator]:
    if _is_ours(model):
        yield from model.fit_each(training, Y)
        return
    has_groups = training.groups.max() + 1 < training.n_people
    takes_groups = has_fit_parameter(model, "groups") or hasattr(model, "refit")
    extra = {"groups": training.groups} if has_groups and takes_groups else {}
    for y in Y.T:
        yield clone(model).fit(training.matrix, y.copy(), **extra)


def _predict(
    fitted: BaseEstimator, training: TrainingSet, rows: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    if _is_ours(fitted):
        return np.asarray(fitted.predict_people(training, rows, terms))
    return np.ravel(fitted.predict(training.prepared(rows, terms)))


def _contrast(fitted: BaseEstimator, training: TrainingSet) -> np.ndarray:
    own = _predict(fitted, training, training.rows, training.confounds).astype(float)
    centred = own - own.mean() - training.confounds @ (training.confounds.T @ own)
    contrast = np.zeros(len(training.features.values))
    if centred.std() > 1e-10 * np.abs(own).max():
        contrast[training.rows] = centred / (centred.std() * len(centred))
    return contrast


def _line(y: np.ndarray, x: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by least squares on one score."""
    known = ~np.isnan(y + x)
    if not known.any():
        return np.full(len(new), np.nan)
    y, x = y[known], x[known]
    slope = (x - x.mean()) @ y / (x.var() * len(x)) if np.ptp(x) else 0.0
    return np.asarray(y.mean() + slope * (new - x.mean()))
