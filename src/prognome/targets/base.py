"""The contract between a target and the evaluation engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.errors import InputError, listed
from prognome.imputers.catalogue import Imputer


@dataclass(frozen=True)
class FoldTarget:
    """A target in one fold, under one imputer.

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


class Target(ABC):
    """Turns a battery of scores with gaps into training values and test truths."""

    @property
    @abstractmethod
    def label(self) -> str:
        """A name for headings."""

    @property
    @abstractmethod
    def measures(self) -> tuple[str, ...]:
        """The columns of the table that it reads."""

    @property
    @abstractmethod
    def default_imputer(self) -> str:
        """The imputer to use when none is named."""

    @abstractmethod
    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldTarget]:
        """Learn from the training battery, once per imputer.

        ``expected`` is what the covariates predict of that battery. Imputers fill the rest.
        """

    @property
    def baseline(self) -> str | None:
        """The column of scores before treatment, if there is one."""
        return None

    @property
    def adjusts_for_baseline(self) -> bool:
        """Whether the baseline is part of every model."""
        return False

    @property
    def numeric_measures(self) -> tuple[str, ...]:
        """The columns that it reads as amounts."""
        return self.measures

    def check_scale(self, dataset: Dataset, quantities: Sequence[str]) -> None:  # noqa: B027
        """Raise InputError if the target's numbers may be codes."""

    @property
    def battery_names(self) -> tuple[str, ...]:
        """The names of the battery's columns."""
        return self.measures

    @property
    def n_own(self) -> int:
        """How many of the battery's first columns make up the target itself."""
        return 1

    def settled(self, dataset: Dataset) -> Self:
        """Return the target with any choice that it leaves to the table made."""
        return self

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's scores, people by measures."""
        repeated = {name for name in self.measures if self.measures.count(name) > 1}
        if repeated:
            raise InputError(f"The target names {listed(sorted(repeated))} more than once.")
        scores = dataset.scores(self.measures)
        for name, column in zip(self.measures, scores.T, strict=True):
            if np.isnan(column).all():
                raise InputError(f"'{name}' is missing for all {len(column)} people.")
        return scores

    def testable(self, battery: np.ndarray) -> np.ndarray:
        """Mark the people who can be scored."""
        return np.asarray(~np.isnan(battery[:, 0]))

    def outcome(self, battery: np.ndarray) -> np.ndarray:
        """Return the target over a whole cohort, for checks and descriptions, never for fitting."""
        return battery[:, 0]

    def oriented(self, battery: np.ndarray) -> Self:
        """Return a target whose folds all report on one scale."""
        return self


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Take one column name or several."""
    return (given,) if isinstance(given, str) else tuple(given)
