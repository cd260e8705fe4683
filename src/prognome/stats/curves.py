"""What a figure of predictions sums up: a line, the bands of a calibration, and an area."""

import numpy as np
from scipy import stats

_TAILS = [[0.025], [0.975]]


def line_ends(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest ``x``, and the least-squares line of ``y`` there."""
    ends, slope = np.array([x.min(), x.max()]), np.linalg.lstsq((x - x.mean())[:, None], y)[0]
    return ends, y.mean() + slope * (ends - x.mean())


def band_numbers(count: int) -> np.ndarray:
    """Put so many people, who are in order, into up to ten bands of about 20."""
    fewest = 1 if count < 6 else 2 + (count > 14)
    return np.arange(count) * int(np.clip(count // 20, fewest, 10)) // count


def limits_of_means(means: np.ndarray, errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the lower and the upper 95% limits of some means, from their standard errors."""
    return np.asarray(means + stats.t.ppf(_TAILS, sizes - 1) * errors)


def limits_of_shares(events: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return Jeffreys's lower and upper 95% limits of some shares."""
    return np.asarray(stats.beta.ppf(_TAILS, events + 0.5, sizes - events + 0.5))


def area_under(specificity: np.ndarray, sensitivity: np.ndarray) -> float:
    """Return the area under a ROC curve."""
    return float(np.trapezoid(sensitivity, 1 - specificity))
