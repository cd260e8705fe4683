"""What passes between a target and the engine: responses to learn, and predictions to score."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prognome.targets.metrics import Total


@dataclass(frozen=True)
class FoldOutcome:
    """One output of a target in one fold, under one imputer.

    Attributes
    ----------
    train : ndarray of shape (n_train,)
        What models learn. NaN marks a person who does not train.
    truth : ndarray of shape (n_test,)
        What predictions are scored against. NaN marks a person who is not scored.
    filled : ndarray of shape (n_train, n_measures)
        The training battery after imputation.
    offset, scale : float
        ``offset + scale * prediction`` is in the units of ``truth``.
    scores : ndarray of shape (n_train, 1 + n_auxiliary), optional
        For models that learn from a battery: the target where it was not imputed, then the others.
    notes : tuple of str
    """

    train: np.ndarray
    truth: np.ndarray
    filled: np.ndarray
    offset: float = 0.0
    scale: float = 1.0
    scores: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def battery(self) -> np.ndarray:
        """The scores that a battery model learns from."""
        return self.train[:, None] if self.scores is None else self.scores

    @property
    def measured(self) -> np.ndarray:
        """Mark the training people whose target was measured, and not imputed."""
        return np.asarray(~np.isnan(self.battery[:, 0]))


class Scoring(NamedTuple):
    """What a target scores. Each array ends in (outputs, models, people), or broadcasts to that.

    ``battery`` ends in (people, measures). It is None where the further metrics are not wanted.
    """

    observed: np.ndarray
    predicted: np.ndarray
    training_mean: np.ndarray
    battery: np.ndarray | None
    total: Total

    @property
    def first(self) -> tuple[np.ndarray, np.ndarray]:
        """The observed and the predicted values of the first output."""
        return self.observed[..., 0, :, :], self.predicted[..., 0, :, :]
