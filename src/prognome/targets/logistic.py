"""Logistic regression on a few columns."""

import numpy as np
from scipy.special import expit


def logistic(
    design: np.ndarray, classes: np.ndarray, prior: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Fit log odds by Newton's method under normal priors, for one design or a stack of them."""
    curve = np.zeros((*design.shape[:-2], len(precision)))
    for _ in range(50):
        p = expit((design @ curve[..., None])[..., 0])
        pull = design.mT @ (classes - p)[..., None] + (precision * (prior - curve))[..., None]
        curve += (
            step := np.linalg.solve(_information(design, p) + np.diag(precision), pull)[..., 0]
        )
        if np.abs(step).max() < 1e-9:
            break
    return curve


def variance_of_log_odds(
    design: np.ndarray, curve: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Return the variance that a fit leaves in people's log odds, averaged over the people.

    Each weighs p(1 - p), since an error matters little where the chance is nearly 0 or 1. The first
    column is 1 for each person, and a row of zeros is nobody.
    """
    information = _information(design, expit((design @ curve[..., None])[..., 0]))
    total = np.linalg.solve(information + np.diag(precision), information).trace(axis1=-2, axis2=-1)
    return np.asarray(total / np.maximum(information[..., 0, 0], 1e-100))


def _information(design: np.ndarray, p: np.ndarray) -> np.ndarray:
    return np.asarray(design.mT * (p * (1 - p))[..., None, :] @ design)
