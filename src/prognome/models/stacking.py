"""Weigh a few models by their held-out predictions."""

import numpy as np
from scipy.optimize import lsq_linear

# A prior share counts as much as this many people whose prediction is one SD of the target.
PRIOR_PEOPLE = 3


def shares(predictions: np.ndarray, y: np.ndarray, prior: float) -> np.ndarray:
    """Return weights from 0 to 1 under which the columns of ``predictions`` best add up to ``y``.

    Held-out predictions are noisy in small samples, so each weight is drawn toward ``prior``.
    """
    spread, count = y.std() or 1.0, predictions.shape[1]
    pull = np.sqrt(PRIOR_PEOPLE) * np.eye(count)
    wanted = np.concatenate([y / spread, prior * pull.diagonal()])
    return np.asarray(lsq_linear(np.vstack([predictions / spread, pull]), wanted, (0, 1), "bvls").x)
