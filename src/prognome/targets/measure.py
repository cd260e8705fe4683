"""One measure as the target (Liang and Scheinost 2020, section 2.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.impute import SimpleImputer

from prognome.data.dataset import Dataset
from prognome.imputers.catalogue import Imputer
from prognome.targets.base import Keys, names
from prognome.targets.codes import refuse_possible_codes
from prognome.targets.filling import FoldOutcome, fill
from prognome.targets.scale import ScaleTarget

# Imputed values with less than this share of the observed variance say next to nothing.
UNINFORMED = 0.05


@dataclass(frozen=True)
class MeasureTarget(ScaleTarget):
    """Predict one score. People who lack it are never tested, but may train on an imputed value.

    Parameters
    ----------
    measure : str
    auxiliary : sequence of str
        Other scores, for imputers and ``BatteryRidge`` to learn from. A test person's are not used.
    better : {"higher", "lower"}, optional
        Which way is good.
    range : pair of float, optional
        The scale's lowest and highest score. Predictions and intervals are kept within them.
    remission : float, optional
        A cut-off. Each person also gets the chance of a score at it, or on its good side.
    """

    measure: str
    auxiliary: Sequence[str] = ()
    kind = "measure"

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take any ``measure``."""
        return cls(keys["measure"], keys["auxiliary"]) if keys["measure"] else None

    @property
    def label(self) -> str:
        """The measure's name."""
        return self.measure

    @property
    def measures(self) -> tuple[str, ...]:
        """The measure, then the auxiliaries."""
        return (self.measure, *names(self.auxiliary))

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Fill in the training people's missing outcomes."""
        return [first_column(train, test, self.measures, each, expected) for each in imputers]

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Refuse a few whole values until they are said to be amounts."""
        super().settled(dataset, quantities)
        refuse_possible_codes([self], dataset, quantities)
        return self

    def describe(self, battery: np.ndarray) -> list[str]:
        """Name the score, and define its scale."""
        return [*super().describe(battery), *self.describe_scale(battery)]


def first_column(
    train: np.ndarray,
    test: np.ndarray,
    battery_names: Sequence[str],
    imputer: Imputer,
    expected: np.ndarray | float,
) -> FoldOutcome:
    """Take a battery's first column as the target, imputed in training and as observed in test."""
    gaps = np.isnan(train[:, 0])
    filling = fill(train, battery_names, imputer if gaps.any() else None, expected)
    values, notes = filling.filled[:, 0], filling.notes
    unexplained = (filling.filled - expected)[:, 0]
    guesses = unexplained[gaps & ~np.isnan(values)]
    is_alike = len(guesses) >= 5 and guesses.var() < UNINFORMED * unexplained[~gaps].var()
    if is_alike and not isinstance(imputer, SimpleImputer):  # which is meant to give one value
        notes += (
            "the imputed outcomes were close to one value, which can weaken a model. Choose "
            "auxiliary scores that correlate with the outcome, or the imputer 'complete'",
        )
    return FoldOutcome(values, test[:, 0], filling.filled, scores=train, notes=notes)
