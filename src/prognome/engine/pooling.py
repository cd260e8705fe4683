"""One cross-validation as tasks, and its predictions pooled over the folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prognome.engine.calibration import as_probabilities
from prognome.engine.fitting import Detail, fit_fold, fold_targets, work_key
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.runner import WorkItem


@dataclass(frozen=True)
class Pooled:
    """Each person's held-out truth and predictions. NaN marks someone who was not scored.

    Attributes
    ----------
    batteries : ndarray of shape (n_batteries, n_people, n_measures)
    observed : ndarray of shape (n_batteries, n_imputers, n_people)
    predicted : ndarray of shape (n_batteries, n_imputers, n_predictors, n_people)
    folds : ndarray of shape (n_people,)
    """

    batteries: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    folds: np.ndarray


FoldListener = Callable[[Fold, FoldResult], None]


def cross_validation(
    problem: Problem,
    folds: Sequence[Fold],
    when_pooled: Callable[[Pooled], None],
    *,
    batteries: np.ndarray | None = None,
    when_fitted: FoldListener | None = None,
    n_patterns: int = 0,
) -> Iterator[WorkItem]:
    """Yield a task per fold, each for the whole batch of batteries; by default the observed one.

    The first ``n_patterns`` folds also compute Haufe patterns.
    """
    batch = problem.battery[None] if batteries is None else batteries
    cells, n_people = (len(batch), len(problem.imputers)), len(problem.battery)
    pooled = Pooled(
        batch,
        np.full((*cells, n_people), np.nan),
        np.full((*cells, len(problem.all_models), n_people), np.nan),
        np.full(n_people, -1),
    )

    def collect(fold: Fold, result: FoldResult) -> None:
        pooled.observed[..., fold.test] = result.truth.reshape(*cells, -1)
        pooled.predicted[..., fold.test] = result.predicted.reshape(*cells, -1, len(fold.test))
        pooled.folds[fold.test] = fold.number
        if when_fitted:
            when_fitted(fold, result)
        if fold is folds[-1]:
            when_pooled(pooled)

    for fold in folds:
        detail = (
            Detail.PATTERNS
            if fold.number < n_patterns
            else Detail.SELECTIONS
            if when_fitted
            else Detail.NONE
        )
        arguments = (problem, fold, batch, detail)
        yield WorkItem(work_key(*arguments), partial(_run_fold, *arguments), partial(collect, fold))


def _run_fold(problem: Problem, fold: Fold, batteries: np.ndarray, detail: Detail) -> FoldResult:
    targets = fold_targets(problem, fold, batteries)
    result = fit_fold(problem, fold, targets, detail)
    if problem.has_classes:
        as_probabilities(problem, fold, targets, result.predicted)
    for name, target in zip(problem.imputers, targets, strict=False):
        result.notes.update((f"imputer {name}", note) for note in target.notes)
    return result
