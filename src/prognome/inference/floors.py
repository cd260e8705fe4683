"""Estimate the scores that a scale's floor or ceiling hid, by censored regression (Tobin 1958).

A floor bends the relation of change to severity, and features that bend too would learn that.
"""

import numpy as np
from scipy import optimize, special


def shared_ends(scores: np.ndarray) -> np.ndarray:
    """Return -1 for those who share the lowest score, 1 for the highest and 0 for the others.

    >>> shared_ends(np.array([0, 0, 1, 2, np.nan, 3]))
    array([-1, -1,  0,  0,  0,  0])
    """
    least, most = np.nanmin(scores), np.nanmax(scores)
    # A score that is rebuilt from a change has rounding error.
    low, high = (abs(scores - end) <= 1e-9 * (most - least) for end in (least, most))
    return np.asarray(1 * (high & (high.sum() > 1)) - (low & (low.sum() > 1)))


def beyond_ends(scores: np.ndarray, sides: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Give each person at an end the score that is expected on a scale without one."""
    known = np.isfinite(scores) & np.isfinite(predictors).all(axis=1)
    y, side, given = scores[known], sides[known], predictors[known]
    is_exact = side == 0
    # The likelihood has no peak if a line can pass through all the other scores.
    if is_exact.all() or is_exact.sum() <= given.shape[1] + 1 or not y.std():
        return scores
    given = (given - given.mean(axis=0)) / np.where(given.std(axis=0) > 0, given.std(axis=0), 1)
    # With the weights divided by the SD, the likelihood is concave (Olsen 1978).
    terms = np.column_stack([np.ones(len(y)), given, (y.mean() - y) / y.std()])

    def pull(z: np.ndarray) -> np.ndarray:
        """Return how many SDs the expected score lies above the line."""
        tail = np.sqrt(2 / np.pi) / special.erfcx(-side * z / np.sqrt(2))
        return np.where(is_exact, -z, side * tail)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z = terms @ weights
        fit = np.where(is_exact, np.log(weights[-1]) - z**2 / 2, special.log_ndtr(side * z))
        slopes = pull(z) @ terms
        slopes[-1] += is_exact.sum() / weights[-1]
        return -fit.mean(), -slopes / len(y)

    start, bounds = np.eye(terms.shape[1])[-1], [(None, None)] * (terms.shape[1] - 1)
    weights = optimize.minimize(loss, start, jac=True, bounds=[*bounds, (1e-6, 1e6)]).x
    filled, z = scores.copy(), terms @ weights
    filled[known] += (z + pull(z)) * y.std() / weights[-1]
    return filled
