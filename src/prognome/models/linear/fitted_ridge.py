"""What either recipe for ridge CPM ends in."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prognome.models.linear import dual_ridge
from prognome.models.linear.weights import primal_weights
from prognome.prepare.training_set import Chunk, TrainingSet


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge in the features' own units, and the choices that led to it."""

    threshold: float
    edges: np.ndarray
    penalty: float
    weights: np.ndarray
    intercept: float
    # What the edges added to each person's prediction in the inner fold that held them out.
    held_out: np.ndarray | None = None
    shares: tuple[float, ...] = (1.0,)


def ridge_weights(
    training: TrainingSet, chunks: Iterable[Chunk], gram: np.ndarray, y: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    """Solve for a weight per feature, and the weights' sum at the mean."""
    if not 0 < penalty < np.inf:
        return np.zeros(training.n_features), 0.0
    dual = dual_ridge.solve(gram, y, penalty)
    return primal_weights(chunks, dual, training.n_features)
