"""One cross-validation as work items, and its predictions pooled over the folds."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.engine.calibration import calibrate
from prognome.engine.fitting import Detail, Seen, fit_fold, fold_responses
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.runner import WorkItem, work_key
from prognome.errors import DataWarning
from prognome.targets.criteria import Chances


@dataclass(frozen=True)
class Pooled:
    """Each person's held-out truth and predictions. NaN marks someone who was not scored.

    Attributes
    ----------
    batteries : ndarray of shape (n_batteries, n_people, n_measures)
    observed : ndarray of shape (n_batteries, n_imputers, n_outputs, n_people)
    predicted : ndarray of shape (n_batteries, n_imputers, n_outputs, n_all_models, n_people)
    folds : ndarray of shape (n_people,)
    chances : Chances or None
        By battery and imputer, if the target has criteria.
    overshoot : ndarray or float
        How far each person's training mean was moved to put it on the scale.
    """

    batteries: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    folds: np.ndarray
    chances: Chances | None = None
    overshoot: np.ndarray | float = 0.0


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
    """Yield a work item per fold, each for a batch of batteries; by default the observed one.

    The first ``n_patterns`` folds also compute Haufe patterns. Given ``batteries``, chances are
    rough for the models that would need inner folds; see :class:`Detail`.
    """
    batch = problem.battery[None] if batteries is None else batteries
    cells = len(batch), len(problem.imputers), len(problem.target.outputs)
    n_people = len(problem.battery)
    pooled = Pooled(
        batch,
        np.full((*cells, n_people), np.nan),
        np.full((*cells, len(problem.all_models), n_people), np.nan),
        np.full(n_people, -1),
    )
    n_criteria = len(problem.target.criteria)
    chances = np.full((*cells[:2], n_criteria, *pooled.predicted.shape[-2:]), np.nan)

    def collect(fold: Fold, result: FoldResult) -> None:
        pooled.observed[..., fold.test] = result.truth.reshape(*cells, -1)
        pooled.predicted[..., fold.test] = result.predicted.reshape(*cells, -1, len(fold.test))
        pooled.folds[fold.test] = fold.number
        if result.chances.size:
            chances[..., fold.test] = result.chances.reshape(*chances.shape[:-1], -1)
        if when_fitted:
            when_fitted(fold, result)
        if fold is folds[-1]:
            when_pooled(_on_scale(problem, pooled, chances))

    least = Detail.ROUGH if n_criteria and batteries is not None else Detail.NONE
    for fold in folds:
        detail = Detail.SELECTIONS if when_fitted else least
        arguments = (problem, fold, batch, Detail.PATTERNS if fold.number < n_patterns else detail)
        key, work = partial(work_key, *arguments), partial(_run_fold, *arguments)
        yield WorkItem(key, work, partial(collect, fold))


def _on_scale(problem: Problem, pooled: Pooled, chances: np.ndarray) -> Pooled:
    """Keep the predictions within any range, and say who met each criterion."""
    target, mean = problem.target, [problem.all_models.index(MEAN)]
    before = target.baselines_in(pooled.batteries)[:, None]
    kept = target.on_scale(pooled.predicted, before[:, :, None, None])
    pooled = replace(
        pooled, predicted=kept, overshoot=pooled.predicted[..., mean, :] - kept[..., mean, :]
    )
    if met := [criterion.met(pooled.observed[:, :, 0], before) for criterion in target.criteria]:
        return replace(pooled, chances=Chances(np.stack(met, axis=2), chances))
    return pooled


def _run_fold(
    problem: Problem, fold: Fold, batteries: np.ndarray, detail: Detail, seen: Seen | None = None
) -> FoldResult:
    responses, n_outputs = fold_responses(problem, fold, batteries), len(problem.target.outputs)
    result = fit_fold(problem, fold, responses, detail, seen)
    calibrate(problem, fold, batteries, responses, result)
    for name, response in zip(problem.imputers, responses[::n_outputs], strict=False):
        result.notes.update((f"imputer {name}", note) for note in response.notes)
    return result


def cross_validated_now(problem: Problem, folds: list[Fold]) -> Pooled:
    """Run one cross-validation here and now, since it decides what the runner is given."""
    found: list[Pooled] = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        for item in cross_validation(problem, folds, found.append):
            item.collect(item.work())
    return found[0]
