"""Turn predictions into probabilities, by curves fitted to held-out training people.

A class's probability takes the place of its score. The chance of meeting a criterion, such as
response, is kept beside the prediction.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognome.engine.fitting import fit_fold, fold_responses
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.targets.records import FoldOutcome


def calibrate(
    problem: Problem,
    fold: Fold,
    batteries: np.ndarray,
    responses: Sequence[FoldOutcome],
    result: FoldResult,
) -> None:
    """Spend a fold's leads on its probabilities."""
    target = problem.target
    if result.leads.size and np.isfinite(result.predicted).any():
        if target.criteria:
            training = batteries[:, fold.train(problem.groups)]
            curves = _chance_curves(problem, training, responses, result)
            before = _by_response(problem, target.baselines_in(batteries[:, fold.test]))
            predicted = target.on_scale(result.predicted, before)
            pairs = zip(target.criteria, curves, strict=True)
            result.chances = np.stack([c.chance(curve, predicted, before) for c, curve in pairs], 1)
        else:
            _replace_scores(problem, responses, result)
    result.leads = np.empty(0)


def fit_curves(
    problem: Problem, responses: Sequence[FoldOutcome], result: FoldResult
) -> dict[str, np.ndarray]:
    """Return a curve per battery for each model, and for each reference model but the mean."""
    shape = (-1, len(problem.target.outputs), result.leads.shape[-1])
    observed = np.reshape([each.train[each.measured] for each in responses], shape)
    return {
        name: problem.target.fit_curve(result.leads[:, place].reshape(shape), observed)
        for place, name in enumerate(problem.all_models)
        if name != MEAN
    }


def final_chance_curves(problem: Problem, everyone: Fold) -> dict[str, np.ndarray]:
    """Return each model's and reference's curves, a row per criterion, as a fold learns them."""
    if not problem.target.criteria:
        return {}
    stand_in, batteries = replace(everyone, test=everyone.pool[:1]), problem.battery[None]
    responses = fold_responses(problem, stand_in, batteries)
    training = batteries[:, stand_in.train(problem.groups)]
    curves = _chance_curves(problem, training, responses, fit_fold(problem, stand_in, responses))
    return dict(zip(problem.all_models, curves[:, 0].swapaxes(0, 1), strict=True))


def _replace_scores(problem: Problem, responses: Sequence[FoldOutcome], result: FoldResult) -> None:
    scores = result.predicted
    # The training mean moves against the held-out people, so only leads over it are used.
    leads = scores - scores[:, [problem.all_models.index(MEAN)]]
    for name, curves in fit_curves(problem, responses, result).items():
        place = problem.all_models.index(name)
        by_battery = leads[:, place].reshape(len(curves), -1, leads.shape[-1])
        scores[:, place] = problem.target.apply_curve(curves, by_battery).reshape(len(scores), -1)


def _chance_curves(
    problem: Problem, training: np.ndarray, responses: Sequence[FoldOutcome], result: FoldResult
) -> np.ndarray:
    """Return curves by criterion, response and model. An imputed outcome teaches them nothing."""
    target, measured = problem.target, training[:, problem.target.testable(training[0])]
    observed = _by_response(problem, measured[..., 0])
    before = _by_response(problem, target.baselines_in(measured))
    is_mean = np.array(problem.all_models) == MEAN
    leads = result.leads[:, ~is_mean] * np.reshape([each.scale for each in responses], (-1, 1, 1))
    held_out = target.on_scale(observed.mean(axis=-1, keepdims=True) + leads, before)
    curves = np.empty((len(target.criteria), *result.leads.shape[:2], 5))
    for curve, criterion in zip(curves, target.criteria, strict=True):
        curve[:, is_mean] = criterion.flat_curve(observed, before)
        curve[:, ~is_mean] = criterion.fit_curve(held_out, observed, before)
    return curves


def _by_response(problem: Problem, by_battery: np.ndarray) -> np.ndarray:
    """Repeat each battery's row for every imputer, and add an axis for the models."""
    return by_battery.repeat(len(problem.imputers), axis=0)[:, None]
