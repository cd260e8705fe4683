"""Turn models' scores for two classes into probabilities, by curves fitted in inner folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from prognome.data.partition import deal
from prognome.engine.comparators import MEAN
from prognome.engine.fitting import fit_fold
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.seeds import stream
from prognome.targets.base import FoldTarget

INNER_FOLDS = 4
# Where probabilities are near a half, a score learned as 0 or 1 rises by 1 as log odds rise by 4.
# Inner folds may move the slope from there; the prior keeps it finite if classes separate.
PRIOR_SLOPE, SLOPE_SD = 4.0, 4.0


def curves(problem: Problem, fold: Fold, target: FoldTarget) -> np.ndarray:
    """Return each predictor's log odds at the training mean, and its slope."""
    rows = fold.train(problem.groups)
    classes = np.full(len(problem.groups), np.nan)
    classes[rows] = target.train
    rows = rows[~np.isnan(target.train)]
    parts = deal(problem.groups[rows], INNER_FOLDS, stream(fold.seed, "calibration"), classes[rows])
    leads = np.zeros((len(problem.all_models), len(rows)))
    for part in np.unique(parts):
        inner = replace(fold, test=rows[parts == part], pool=rows, barred=rows[parts == part])
        train = classes[inner.train(problem.groups)]
        own = FoldTarget(train, classes[inner.test], train[:, None])
        leads[:, parts == part] = _leads(problem, fit_fold(problem, inner, [own]).predicted[0])
    return np.array([_curve(lead, classes[rows]) for lead in np.nan_to_num(leads)])


def as_probabilities(
    problem: Problem, fold: Fold, targets: Sequence[FoldTarget], predicted: np.ndarray
) -> None:
    """Replace a fold's scores, shaped (n_targets, n_predictors, n_test), by probabilities."""
    is_mean = np.equal(problem.all_models, MEAN)[:, None]
    for target, scores in zip(targets, predicted, strict=True):
        if np.isfinite(scores).any():
            found = probability(curves(problem, fold, target).T[..., None], _leads(problem, scores))
            scores[:] = np.where(is_mean, scores, found)


def probability(curve: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """Apply a curve to a score's lead over the training mean."""
    return np.asarray(expit(curve[0] + curve[1] * lead))


def logistic(
    design: np.ndarray, classes: np.ndarray, prior: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Fit log odds by Newton's method, under independent normal priors."""
    curve = np.zeros(len(prior))
    for _ in range(50):
        p = expit(design @ curve)
        information = design.T * (p * (1 - p)) @ design + np.diag(precision)
        step = np.linalg.lstsq(information, design.T @ (classes - p) + precision * (prior - curve))[
            0
        ]
        curve += step
        if np.abs(step).max() < 1e-9:
            break
    return curve


def _leads(problem: Problem, scores: np.ndarray) -> np.ndarray:
    """Take away the training mean, which moves against the held-out people."""
    return np.asarray(scores - scores[problem.all_models.index(MEAN)])


def _curve(lead: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Fit one score's curve. If it points the wrong way, it gets a slope near zero."""
    design = np.column_stack([np.ones(len(classes)), lead])
    curve = logistic(design, classes, np.array([0, PRIOR_SLOPE]), np.array([0, SLOPE_SD**-2]))
    # Not quite flat, so that the score still ranks people.
    return (
        curve
        if curve[1] > PRIOR_SLOPE / 40
        else np.array([logit(classes.mean()), PRIOR_SLOPE / 40])
    )
