"""Logistic regression on a few columns."""

import numpy as np
from scipy.special import expit, log_expit

# Newton's method overshoots where the chances are near 0 or 1, so its steps are no longer.
_LONGEST_STEP = 3


def logistic(
    design: np.ndarray,
    classes: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    start: np.ndarray | float = 0.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Fit log odds by Newton's method under normal priors, for one design or a stack of them."""
    curve = np.zeros((*design.shape[:-2], len(precision))) + start
    for _ in range(50):
        p = expit(times(design, curve) + offset)
        pull = design.mT @ (classes - p)[..., None] + (precision * (prior - curve))[..., None]
        step = np.linalg.solve(_information(design, p) + np.diag(precision), pull)[..., 0]
        longest = np.abs(step).max(axis=-1, keepdims=True)
        curve += step / np.maximum(longest / _LONGEST_STEP, 1)
        if not (longest > 1e-6).any():  # what is left is about its square
            break
    return curve


def log_likelihood(design: np.ndarray, classes: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Return how well a fit explains the classes."""
    return np.asarray(log_expit((2 * classes - 1) * times(design, curve)).sum(axis=-1))


def variance_of_log_odds(
    design: np.ndarray, curve: np.ndarray, precision: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Return the variance that a fit leaves in people's log odds, averaged over those used.

    Each weighs p(1 - p), since an error matters little where the chance is nearly 0 or 1.
    """
    information = _information(design, p := expit(times(design, curve)))
    total = np.linalg.solve(information + np.diag(precision), information).trace(axis1=-2, axis2=-1)
    return np.asarray(total / np.maximum((used * p * (1 - p)).sum(axis=-1), 1e-100))


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply each matrix of a stack by its own vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def _information(design: np.ndarray, p: np.ndarray) -> np.ndarray:
    return np.asarray(design.mT * (p * (1 - p))[..., None, :] @ design)
