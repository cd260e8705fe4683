"""Turn models' scores for classes into probabilities, by curves fitted to held-out people."""

from collections.abc import Sequence

import numpy as np

from prognome.engine.comparators import MEAN
from prognome.engine.fold_result import FoldResult
from prognome.engine.problem import Problem
from prognome.targets.base import Response


def fit_curves(
    problem: Problem, responses: Sequence[Response], result: FoldResult
) -> dict[str, np.ndarray]:
    """Return a curve per battery for each model, and for each comparator but the mean."""
    shape = (-1, len(problem.target.outputs), result.leads.shape[-1])
    observed = np.reshape([each.train[each.measured] for each in responses], shape)
    return {
        name: problem.target.fit_curve(result.leads[:, place].reshape(shape), observed)
        for place, name in enumerate(problem.all_models)
        if name != MEAN
    }


def calibrate(problem: Problem, responses: Sequence[Response], result: FoldResult) -> None:
    """Replace a fold's scores by probabilities."""
    if not np.isfinite(scores := result.predicted).any():
        return
    # The training mean moves against the held-out people, so only leads over it are used.
    leads = scores - scores[:, [problem.all_models.index(MEAN)]]
    for name, curves in fit_curves(problem, responses, result).items():
        place = problem.all_models.index(name)
        by_battery = leads[:, place].reshape(len(curves), -1, leads.shape[-1])
        scores[:, place] = problem.target.apply_curve(curves, by_battery).reshape(len(scores), -1)
    result.leads = np.empty(0)
