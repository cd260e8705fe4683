"""What the linear models share: weights from dual coefficients, and predictions from weights."""

from collections.abc import Iterable

import numpy as np

from prognome.data.training_set import Block, TrainingSet
from prognome.models.base import BatchRegressor
from prognome.models.formula import Formula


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
    blocks: Iterable[Block], dual: np.ndarray, n_features: int
) -> tuple[np.ndarray, float]:
    """Turn dual coefficients into a weight per feature, and the weights' sum at the mean."""
    weights, offset = np.zeros(n_features), 0.0
    for block in blocks:
        weights[block.columns] = dual.astype(block.values.dtype) @ block.values * block.factors
        offset += weights[block.columns] @ block.means
    return weights, offset


def intercept(
    training: TrainingSet,
    weights: np.ndarray,
    y: np.ndarray,
    among: np.ndarray | slice = slice(None),
) -> float:
    """Return the constant under which some weights predict some training people's mean."""
    return float(np.mean((y - training.weigh(weights, training.rows, training.confounds))[among]))
