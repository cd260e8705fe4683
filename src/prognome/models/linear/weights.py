"""What the linear models share: weights from dual coefficients, and predictions from weights."""

from collections.abc import Iterable

import numpy as np

from prognome.models.base import Model, Shape
from prognome.models.formula import Formula
from prognome.prepare.training_set import Chunk, TrainingSet


class LinearRegressor(Model):
    """A regressor that ends in a weight per feature and an intercept."""

    coef_: np.ndarray
    intercept_: float
    notices_filled_scans, repeated_people = False, 300

    def formula(self) -> Formula:
        """Return the weights."""
        return Formula(self.n_features_in_, self.intercept_, self.coef_)

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Apply the weights to the features where they lie."""
        return training.weigh(self.coef_, rows) + self.intercept_

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for Gram matrices, and for the edges that each target of a batch selects."""
        n = shape.n_people
        # Per edge and target: a weight, and a byte for each inner fold.
        choices = (14 * shape.n_targets + 64) * shape.n_features
        grams = (7 + 2 * shape.n_blocks) * shape.itemsize * n * n
        return {"linear": (8 * shape.n_blocks * n * n, grams + choices + min(shape.n_bytes, 2**27))}


def primal_weights(
    chunks: Iterable[Chunk], dual: np.ndarray, n_features: int
) -> tuple[np.ndarray, float]:
    """Turn dual coefficients into a weight per feature, and the weights' sum at the mean."""
    weights, offset = np.zeros(n_features), 0.0
    for chunk in chunks:
        weights[chunk.columns] = dual.astype(chunk.values.dtype) @ chunk.values * chunk.factors
        offset += weights[chunk.columns] @ chunk.means
    return weights, offset


def intercept(
    training: TrainingSet,
    weights: np.ndarray,
    y: np.ndarray,
    among: np.ndarray | slice = slice(None),
) -> float:
    """Return the constant under which some weights predict some training people's mean."""
    return float(np.mean((y - training.weigh(weights, training.rows))[among]))
