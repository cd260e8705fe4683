"""One measure as the target (Liang and Scheinost 2020, section 2.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognome.imputers.catalogue import Imputer
from prognome.targets.base import FoldTarget, Target, names
from prognome.targets.filling import fill

# Imputed values with less than this share of the observed variance say next to nothing.
UNINFORMED = 0.05
# In SDs. Imputed values so far out come from people unlike any who have the target.
FAR = 5


@dataclass(frozen=True)
class MeasureTarget(Target):
    """Predict one score. People who lack it are never tested, but may train on an imputed value.

    Parameters
    ----------
    measure : str
    auxiliary : sequence of str
        Other scores, for imputers and ``BatteryRidge`` to learn from. A test person's are not used.
    """

    measure: str
    auxiliary: Sequence[str] = ()

    @property
    def label(self) -> str:
        """The measure's name."""
        return self.measure

    @property
    def measures(self) -> tuple[str, ...]:
        """The measure, then the auxiliaries."""
        return (self.measure, *names(self.auxiliary))

    @property
    def default_imputer(self) -> str:
        """Without auxiliaries any imputer could only fill in the mean, which harms."""
        return "pca" if self.auxiliary else "complete"

    def prepare(
        self, train: np.ndarray, test: np.ndarray, imputers: Sequence[Imputer]
    ) -> list[FoldTarget]:
        """Fill the training people's target."""
        return [first_column(train, test, self.battery_names, imputer) for imputer in imputers]


def first_column(
    train: np.ndarray, test: np.ndarray, battery_names: Sequence[str], imputer: Imputer
) -> FoldTarget:
    """Take a battery's first column as the target, imputed in training and as observed in test."""
    filling = fill(train, battery_names, imputer if np.isnan(train[:, 0]).any() else None)
    values, notes = filling.filled[:, 0], filling.notes
    guesses = values[np.isnan(train[:, 0]) & ~np.isnan(values)]
    if len(guesses) >= 5 and guesses.var() < UNINFORMED * np.nanvar(train[:, 0]):
        notes += ("the imputed targets were close to one value, which weakens a model",)
    if (
        len(guesses)
        and np.max(np.abs(guesses - np.nanmean(train[:, 0]))) > FAR * np.nanstd(train[:, 0]) > 0
    ):
        notes += ("some imputed targets lay far outside the observed ones, which can ruin a model",)
    return FoldTarget(values, test[:, 0], filling.filled, scores=train, notes=notes)
