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
        information = design.mT * (p * (1 - p))[..., None, :] @ design + np.diag(precision)
        pull = design.mT @ (classes - p)[..., None] + (precision * (prior - curve))[..., None]
        curve += (step := np.linalg.solve(information, pull)[..., 0])
        if np.abs(step).max() < 1e-9:
            break
    return curve
