"""Estimate a run's time and memory from its shape, without fitting anything.

The constants were measured on one 2 GHz core. Expect the time to be right within a factor of three.
"""

from dataclasses import dataclass

from prognome.engine.fitting import INNER_FOLDS
from prognome.engine.folds import make_folds
from prognome.engine.footprint import Footprint, shape_of
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner
from prognome.imputers.base import BatteryImputer
from prognome.inference import intervals, learning_curve


@dataclass(frozen=True)
class Cost:
    """What ``prognome run`` will need."""

    seconds: float
    n_bytes: float
    n_jobs: int


def estimate(problem: Problem, runner: Runner) -> Cost:
    """Add up the cross-validations that the design calls for."""
    design, n = problem.design, len(problem.battery)
    n_folds = len(make_folds(problem, "folds", 0))
    n_train = n * (1 - 1 / n_folds)
    once = design.n_repeats * n_folds * _fold_seconds(problem, n_train)
    if intervals.why_not(problem) is None:
        in_halves = 2 * intervals.count_halvings(problem) * intervals.folds_per_half(problem)
        once += in_halves * _fold_seconds(problem, n_train / 2)
    seconds = once * (2 if problem.comparators.adjusted else 1)
    baseline = problem.target.baseline
    if baseline and baseline not in problem.comparators.adjusted:
        seconds += design.n_permutations * n_folds * _fold_seconds(problem.primary(), n_train)
    tested = problem if design.permutes_all else problem.primary()
    seconds += design.n_permutations * n_folds * _fold_seconds(tested, n_train)
    for share in learning_curve.SHARES if design.learning_curve else ():
        seconds += (
            learning_curve.DRAWS * n_folds * _fold_seconds(problem.primary(), share * n_train)
        )
    footprint = Footprint.of(problem)
    threads = runner.threads(footprint)
    return Cost(
        seconds / threads.count(), footprint.total(threads.most_callers), threads.most_callers
    )


def _fold_seconds(problem: Problem, n: float) -> float:
    shape, parts = shape_of(problem)._replace(n_people=n), dict[str, float]()
    for model in problem.models.values():
        parts |= model.seconds(shape)
    models = sum(parts.values()) + _covariate_seconds(problem, n, shape.n_features)
    models *= len(problem.target.outputs) * (INNER_FOLDS if problem.target.is_class else 1)
    if problem.tested.all() and problem.target.n_parts == 1:
        return models  # nothing to impute, so one fit serves all
    imputers = [each for each in problem.imputers.values() if isinstance(each, BatteryImputer)]
    imputing = sum(imputer.seconds(n, problem.battery.shape[1]) for imputer in imputers)
    return len(problem.imputers) * models + imputing


def _covariate_seconds(problem: Problem, n: float, p: int) -> float:
    """Allow for the comparators, and for freeing the features of the covariates."""
    adjusted = problem.adjusted
    terms = adjusted.numbers.shape[1] + int(adjusted.categories.max(axis=0, initial=0).sum())
    return (0.001 + 1e-6 * n * terms + 3e-9 * n * p) * (len(problem.comparators.columns) > 1)
