"""Weigh a few models by their held-out predictions."""

import numpy as np

# A prior share counts as much as this many people whose prediction is one SD of the target.
PRIOR_PEOPLE = 3
_TOLERANCE, _MOST_SWEEPS = 1e-10, 5000


def shares(predictions: np.ndarray, Y: np.ndarray, priors: np.ndarray | float) -> np.ndarray:
    """Return weights from 0 to 1 under which some models' predictions best add up to each target.

    Held-out predictions are noisy in small samples, so each weight is drawn toward its prior.

    Parameters
    ----------
    predictions : ndarray of shape (n_models, n_people, n_targets)
    Y : ndarray of shape (n_people, n_targets)
    priors : float, or ndarray of shape (n_models,)

    Returns
    -------
    ndarray of shape (n_models, n_targets)
    """
    pull, count = PRIOR_PEOPLE * np.where(Y.any(axis=0), np.mean(Y**2, axis=0), 1), len(predictions)
    found = np.full((Y.shape[1], count), priors, dtype=float).T
    system = np.einsum("int,jnt->ijt", predictions, predictions) + np.eye(count)[..., None] * pull
    wanted = np.einsum("int,nt->it", predictions, Y) + found * pull
    for _ in range(_MOST_SWEEPS):  # coordinate descent, for all targets at once
        before = found.copy()
        for model in range(count):
            step = (wanted[model] - (system[model] * found).sum(axis=0)) / system[model, model]
            found[model] = np.minimum(np.maximum(found[model] + step, 0), 1)
        if not np.abs(found - before).max() > _TOLERANCE:
            break
    return found
