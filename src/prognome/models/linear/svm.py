"""The linear support vector machine that Dvornek et al. compare against."""

import numpy as np
from sklearn.svm import SVR

from prognome.models.linear.weights import LinearRegressor, primal_weights
from prognome.parameters import is_positive, require
from prognome.prepare.training_set import TrainingSet

# At libsvm's default of 1e-3, a rounding error can change the step at which it stops.
TOLERANCE = 1e-7


class LinearSVM(LinearRegressor):
    """Linear support vector regression with the defaults of MATLAB's ``fitrsvm``.

    Features keep their units, unless those are mixed. The outcome is standardised on the training
    people, and the tube's half-width is its interquartile range over 13.49.

    Parameters
    ----------
    C : float, default=1.0

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    """

    needs_one_unit = True

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        require(self, "C", is_positive(self.C), "a number above 0")

    def describe(self, *, adjusted: bool) -> str:
        """Give its one parameter."""
        return f"a linear support vector regression (C = {self.C:g})"

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: None) -> None:
        spread = y.std(ddof=1) or 1.0
        z = (y - y.mean()) / spread
        low, high = np.percentile(z, [25, 75], method="hazen")
        epsilon = (high - low) / 13.49 or 0.1
        machine = SVR(kernel="precomputed", C=self.C, epsilon=epsilon, tol=TOLERANCE)
        machine.fit(training.gram(), z)
        dual = np.zeros(len(y))
        dual[machine.support_] = machine.dual_coef_[0] * spread
        self.coef_, offset = primal_weights(training.chunks(), dual, training.n_features)
        self.intercept_ = float(y.mean() + machine.intercept_[0] * spread - offset)
