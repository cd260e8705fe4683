"""What the linear models share: weights from dual coefficients, and predictions from weights."""

from collections.abc import Iterable

import numpy as np

from prognome.models.base import BatchRegressor
from prognome.models.formula import Formula
from prognome.prepare.training_set import Chunk, TrainingSet


class LinearRegressor(BatchRegressor):
    """A regressor that ends in a weight per feature and an intercept."""

    coef_: np.ndarray
    intercept_: float

    def formula(self) -> Formula:
        """Return the weights."""
        return Formula(self.n_features_in_, self.intercept_, self.coef_)

    def predict_people(
        self, training: TrainingSet, rows: np.ndarray, confounds: np.ndarray
    ) -> np.ndarray:
        """Apply the weights to the features where they lie."""
        return training.weigh(self.coef_, rows, confounds) + self.intercept_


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
    return float(np.mean((y - training.weigh(weights, training.rows, training.confounds))[among]))
