"""The linear support vector machine that Dvornek et al. compare against."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.svm import SVR

from prognome.models.base import LinearRegressor
from prognome.parameters import is_positive
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import Note

# At libsvm's default of 1e-3, a rounding error can change the step at which it stops.
TOLERANCE = 1e-7


@dataclass(eq=False, repr=False)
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

    C: float = field(default=1.0, metadata={"a number above 0": is_positive})

    def describe(self, *, adjusted: bool) -> str:
        """Give its one parameter."""
        return Note("model_svm", C=self.C)

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: None) -> None:
        spread = y.std(ddof=1) or 1.0
        z = (y - y.mean()) / spread
        low, high = np.percentile(z, [25, 75], method="hazen")
        epsilon = (high - low) / 13.49 or 0.1
        machine = SVR(kernel="precomputed", C=self.C, epsilon=epsilon, tol=TOLERANCE)
        machine.fit(training.gram(), z)
        dual = np.zeros(len(y))
        dual[machine.support_] = machine.dual_coef_[0] * spread
        self.coef_, offset = training.primal_weights(dual, training.chunks())
        self.intercept_ = float(y.mean() + machine.intercept_[0] * spread - offset)
