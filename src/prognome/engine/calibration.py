"""Turn models' scores for classes into probabilities, by curves fitted in inner folds."""

from dataclasses import replace

import numpy as np

from prognome.data.partition import deal
from prognome.engine.comparators import MEAN
from prognome.engine.fitting import fit_fold, fold_responses
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.seeds import stream

INNER_FOLDS = 4


def fit_curves(problem: Problem, fold: Fold, battery: np.ndarray) -> dict[str, list[float]]:
    """Return the curve of each model, and of each comparator but the mean."""
    rows, target = fold.train(problem.groups), problem.target
    rows = rows[target.testable(battery[rows])]
    generator = stream(fold.seed, "calibration")
    parts = deal(problem.groups[rows], INNER_FOLDS, generator, battery[rows, 0])
    observed = np.zeros((len(target.outputs), len(rows)))
    leads = np.zeros((len(observed), len(problem.all_models), len(rows)))
    for part in np.unique(parts):
        inner = replace(fold, test=rows[parts == part], pool=rows, barred=rows[parts == part])
        result = fit_fold(problem, inner, fold_responses(problem, inner, battery[None]))
        observed[:, parts == part] = result.truth
        leads[..., parts == part] = np.nan_to_num(_leads(problem, result.predicted))
    return {
        name: target.fit_curve(leads[:, place], observed)
        for place, name in enumerate(problem.all_models)
        if name != MEAN
    }


def calibrate(problem: Problem, fold: Fold, battery: np.ndarray, scores: np.ndarray) -> None:
    """Replace a fold's scores, shaped (n_outputs, n_all_models, n_test), by probabilities."""
    leads = _leads(problem, scores)
    for name, curve in (
        fit_curves(problem, fold, battery).items() if np.isfinite(leads).any() else ()
    ):
        place = problem.all_models.index(name)
        scores[:, place] = problem.target.apply_curve(curve, leads[:, place])


def _leads(problem: Problem, scores: np.ndarray) -> np.ndarray:
    """Take away the training mean, which moves against the held-out people."""
    return np.asarray(scores - scores[:, [problem.all_models.index(MEAN)]])
