"""What the linear models share: weights from dual coefficients, and predictions from weights."""

from collections.abc import Iterable

import numpy as np

from prognome.compiled import summing_kernel
from prognome.data.training_set import Block, TrainingSet
from prognome.models.base import BatchRegressor


class LinearRegressor(BatchRegressor):
    """A regressor that ends in a weight per feature and an intercept."""

    coef_: np.ndarray
    intercept_: float

    def predict_validated(self, X: np.ndarray) -> np.ndarray:
        """Apply the weights in float64, without a float64 copy of ``X``."""
        if X.flags.f_contiguous:
            return _weigh_columns(X.T, self.coef_) + self.intercept_
        return np.einsum("ij,j->i", X, self.coef_) + self.intercept_

    def predict_training(self, training: TrainingSet) -> np.ndarray:
        """Predict the training people a block at a time."""
        predicted = np.full(training.n_people, self.intercept_)
        for block in training.blocks(np.flatnonzero(self.coef_)):
            weights = self.coef_[block.columns]
            predicted += block.values @ weights.astype(training.dtype) + block.means @ weights
        return predicted


def primal_weights(
    blocks: Iterable[Block], dual: np.ndarray, n_features: int
) -> tuple[np.ndarray, float]:
    """Turn dual coefficients into a weight per feature, and the weights' sum at the mean."""
    weights, offset = np.zeros(n_features), 0.0
    for block in blocks:
        weights[block.columns] = dual.astype(block.values.dtype) @ block.values
        offset += weights[block.columns] @ block.means
    return weights, offset


@summing_kernel
def _weigh_columns(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.zeros(columns.shape[1])
    for k in range(len(weights)):
        if weights[k] != 0:
            for i in range(len(totals)):
                totals[i] += weights[k] * columns[k, i]
    return totals
