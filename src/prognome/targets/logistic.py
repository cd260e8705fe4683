"""Logistic regression on a few columns."""

import numpy as np
from scipy.special import expit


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
