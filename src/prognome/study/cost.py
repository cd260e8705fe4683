"""Estimate a run's time and memory from its shape, without fitting anything.

The constants were measured on one 2 GHz core. Expect the time to be right within a factor of three.
"""

import math
from dataclasses import dataclass

from sklearn.base import BaseEstimator

from prognome.engine.calibration import INNER_FOLDS
from prognome.engine.folds import make_folds
from prognome.engine.footprint import Footprint
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner
from prognome.imputers.miss_forest import MissForest
from prognome.inference import intervals, learning_curve
from prognome.models.forests.forest import RandomForest, count_tries
from prognome.models.forests.stepwise_bagging import StepwiseBagging
from prognome.models.linear.battery_ridge import BatteryRidge
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.summed_edges import CPM
from prognome.models.response_blend import RESAMPLES, ResponseBlend

_FLOPS, _CANDIDATES, _SWEEPS = 8e10, 20, 5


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
        in_halves = 2 * intervals.HALVINGS * intervals.folds_per_half(problem)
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
    p, measures = problem.features.values.shape[1], problem.battery.shape[1]
    selections = {
        m.n_selection_trees
        for m in problem.models.values()
        if isinstance(m, StepwiseBagging | ResponseBlend)
    }
    models = sum(_model_seconds(model, n, p) for model in problem.models.values())
    models += sum(selections) * _tree_seconds(n, p / 3)
    models += _covariate_seconds(problem, n, p)
    models *= INNER_FOLDS if problem.has_classes else 1
    if (
        problem.tested.all() and problem.target.n_own == 1
    ):  # nothing to impute, so one fit serves all
        return models
    forests = [i.n_estimators for i in problem.imputers.values() if isinstance(i, MissForest)]
    imputing = sum(forests) * _SWEEPS * measures * _tree_seconds(n, math.sqrt(measures))
    return len(problem.imputers) * (models + 0.003) + imputing


def _covariate_seconds(problem: Problem, n: float, p: int) -> float:
    """Allow for the comparators, and for freeing the features of the covariates."""
    adjusted = problem.adjusted
    terms = adjusted.numbers.shape[1] + int(adjusted.categories.max(axis=0, initial=0).sum())
    return (0.001 + 1e-6 * n * terms + 3e-9 * n * p) * (len(problem.comparators.columns) > 1)


def _model_seconds(model: BaseEstimator, n: float, p: int) -> float:
    if isinstance(model, ResponseBlend):
        parts = (RandomForest(model.n_estimators), StepwiseBagging(n_estimators=model.n_estimators))
        return sum(_model_seconds(part, n, p) for part in (*parts, *[RidgeCPM()] * RESAMPLES))
    if isinstance(model, BatteryRidge):
        return 2 * _model_seconds(RidgeCPM(), n, p)
    if isinstance(model, CPM):
        return 0.001 + 2e-10 * n * p
    if isinstance(model, RandomForest):
        return model.n_estimators * _tree_seconds(n, count_tries(model.max_features, p))
    if isinstance(model, StepwiseBagging):
        return (1 + _CANDIDATES * model.stepwise) * model.n_estimators * _tree_seconds(n, 4)
    # On permuted scores, an inner fold's Gram matrices take in about a twentieth of the edges.
    products = 0.4 * p if isinstance(model, RidgeCPM) else 0
    return 0.002 + 2.5e-7 * n * n + 2e-9 * n * p + n * n * products / _FLOPS


def _tree_seconds(n: float, tries: float) -> float:
    return (tries + 45) * n * 6e-10 * math.log2(max(n, 15) / 10) ** 2.2
