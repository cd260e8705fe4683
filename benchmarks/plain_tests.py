"""The analysis that a statistician would run, to set beside ours."""

import numpy as np
from scipy import stats


def f_test(X: np.ndarray, y: np.ndarray, *given: np.ndarray) -> bool:
    """Tell whether a regression on all features is significant, beyond some covariates."""
    small = np.column_stack([np.ones(len(y)), *given])
    large = np.column_stack([small, X])
    before, after = (np.sum((y - a @ np.linalg.lstsq(a, y)[0]) ** 2) for a in (small, large))
    free = len(y) - large.shape[1]
    return stats.f.sf((before - after) / X.shape[1] / (after / free), X.shape[1], free) <= 0.05
