"""The calibration of ``calibration.py`` for several classes, whose chances must sum to one.

Each class has a curve of the same form, but one multinomial regression joins them (vector scaling,
Guo et al. 2017). Separate curves, scaled to sum to one, would flatten an easy class's chances.
Arrays end in (classes, people).
"""

import numpy as np
from scipy.special import expit, logit

from prognome.stats.calibration import (
    CROSS_FITTING,
    LEAST_SLOPE,
    LEVEL_SD,
    LONGEST_STEP,
    OVERCOUNT,
    PRIOR_WEIGHT,
    SLOPE_SD,
    WIDEST,
    error_variance,
    flattening,
    usual_rate,
)


def multinomial_curves(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Calibrate held-out scores, each of which learned one class as 0 or 1."""
    count, rates = classes.shape[-2], usual_rate(classes.sum(axis=-1), np.array(classes.shape[-1]))
    centres = (scores := np.nan_to_num(scores)).mean(axis=-1)
    # As one class's score rises the others' fall, which does part of the work.
    per_unit = (1 - rates) / error_variance(scores, classes)[..., 0]
    sizes = np.maximum(per_unit * scores.std(axis=-1) / WIDEST, 1)
    terms = (scores - centres[..., None]) * (per_unit / sizes)[..., None]
    levels = np.broadcast_to(np.log(rates), sizes.shape)
    precision = np.repeat([LEVEL_SD, SLOPE_SD], count) ** -2.0
    fit, information = _regress(terms, classes, np.concatenate([levels, sizes], -1), precision)
    slopes = np.maximum(fit[..., count:], LEAST_SLOPE)

    fitted = _softmax(fit[..., :count, None] + slopes[..., None] * terms)
    ratio = (classes * np.log(np.maximum(fitted, 1e-100) / rates[..., None])).sum(axis=(-2, -1))
    weight = expit(logit(PRIOR_WEIGHT) + ratio / OVERCOUNT)[..., None]
    freedom = np.linalg.solve(information + np.diag(precision), information).trace(0, -2, -1)
    doubt = 2 * freedom / np.maximum((fitted * (1 - fitted)).sum(axis=(-2, -1)), 1e-100)
    slopes = slopes * flattening(CROSS_FITTING * doubt)[..., None] / weight
    # The mean chances stay the usual rates.
    levels = _regress(
        terms[..., :0, :], classes, levels, np.full(count, 1e-3), slopes[..., None] * terms
    )[0]
    slopes = slopes * per_unit / sizes
    return np.stack(np.broadcast_arrays(levels - slopes * centres, slopes, rates, weight), axis=-1)


def multinomial_chances(curves: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Apply the classes' curves to their scores."""
    level, slope, usual, weight = np.moveaxis(curves[..., None], -2, 0)
    usual = usual / usual.sum(axis=-2, keepdims=True)
    return np.asarray((1 - weight) * usual + weight * _softmax(level + slope * scores))


def _softmax(odds: np.ndarray) -> np.ndarray:
    found = np.exp(odds - odds.max(axis=-2, keepdims=True))
    return np.asarray(found / found.sum(axis=-2, keepdims=True))


def _regress(
    terms: np.ndarray,
    classes: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    offset: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each class's level, and any slopes, by Newton's method. Also give the information."""
    *stack, _, people = terms.shape
    count = classes.shape[-2]
    design = np.concatenate([np.ones((*stack, count, people)), terms], axis=-2)
    parts = design.reshape(*stack, -1, count, people)
    same_class = np.tile(np.eye(count), (parts.shape[-3],) * 2)
    fit = prior * (np.arange(len(precision)) < count)
    totals = (parts * classes[..., None, :, :]).sum(axis=-1).reshape(fit.shape)
    for _ in range(50):
        p = _softmax((parts * fit.reshape(*stack, -1, count, 1)).sum(axis=-3) + offset)
        weighted = (parts * p[..., None, :, :]).reshape(design.shape)
        information = weighted @ design.mT * same_class - weighted @ weighted.mT
        pull = totals - weighted.sum(axis=-1) + precision * (prior - fit)
        step = np.linalg.solve(information + np.diag(precision), pull[..., None])[..., 0]
        longest = np.abs(step).max(axis=-1, keepdims=True)
        fit = fit + step / np.maximum(longest / LONGEST_STEP, 1)
        if not (longest > 1e-3).any():  # what is left is about its square
            break
    return fit, information
