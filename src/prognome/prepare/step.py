"""The contract of a step that prepares features, and the one place where steps are applied."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, Memo, runs

# An effect or a mean that rested on one person would be that person's own value.
MIN_SHARED = 2
_VALUES_AT_ONCE = 2**18


class Cohort(Memo):
    """Everyone whose features may be prepared: a study's people, or new ones.

    Attributes
    ----------
    features : FeatureMatrix
    covariates : ndarray of shape (n_people, n_terms)
        The columns of the regression on covariates.
    table : DataFrame
        Any columns that steps read, such as the site.
    """

    def __init__(
        self,
        features: FeatureMatrix,
        covariates: np.ndarray | None = None,
        table: pd.DataFrame | None = None,
    ) -> None:
        super().__init__()
        self.features, self.table = features, pd.DataFrame() if table is None else table
        self.covariates = np.empty((len(features.values), 0)) if covariates is None else covariates


class Step(ABC):
    """What the training people teach about preparing features, column by column.

    Each kind is a frozen dataclass of plain values and arrays, and is saved so. The two shortcuts
    are optional: without them, or if someone lacks a scan, all is computed from :meth:`apply`.
    """

    kind: ClassVar[str]
    has_shortcuts: ClassVar[bool] = False

    @classmethod
    def columns_for(cls, design: Any) -> tuple[str, ...] | None:
        """Return the table's columns that it reads in a study, or None if it takes no part."""
        return ()

    @classmethod
    def is_needed(cls, cohort: Cohort) -> bool:
        """Tell whether it could change anything."""
        return True

    @classmethod
    def describe(cls, names: Sequence[str]) -> list[str]:
        """Return its sentences for a methods section, if it is one that a study asks for."""
        return []

    @classmethod
    def fallbacks(
        cls, cohort: Cohort, rows: np.ndarray, others: np.ndarray, names: Sequence[str]
    ) -> list[str]:
        """Return a note on each thing that it cannot do for some training people and others."""
        return []

    @classmethod
    @abstractmethod
    def fit(cls, earlier: "Preparation", rows: np.ndarray, names: Sequence[str]) -> Self:
        """Learn from some people as the earlier steps leave them, and from the named columns."""

    @abstractmethod
    def apply(
        self, values: np.ndarray, cohort: Cohort, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        """Change, in place, some people's values in some ascending columns."""

    @property
    def reads(self) -> Sequence[str]:
        """The columns that a new person's table must have."""
        return ()

    def shareable(self, cohort: Cohort, rows: np.ndarray, use: "Use") -> Self:
        """Forget what a saved model does not need, and what would tell of one person."""
        return self

    @classmethod
    def adjust_products(
        cls,
        products: np.ndarray,
        cohort: Cohort,
        rows: np.ndarray,
        people: np.ndarray,
        feature_set: int | None,
    ) -> None:
        """Adjust the inner products of ``people``, who begin with the training rows."""
        raise NotImplementedError

    @classmethod
    def adjust_sums(
        cls, sums: np.ndarray, cohort: Cohort, rows: np.ndarray, weights: np.ndarray
    ) -> None:
        """Adjust everyone's weighted sum of the features."""
        raise NotImplementedError


class PlannedStep(NamedTuple):
    """A kind of step, and the table's columns that it reads in one study."""

    kind: type[Step]
    names: tuple[str, ...] = ()


class Use(NamedTuple):
    """How a model uses the features: some in one weighted sum, and those marked one by one."""

    weights: np.ndarray
    singly: np.ndarray

    @property
    def only_summed(self) -> np.ndarray:
        """The weights of the features that are not used singly."""
        return np.asarray(self.weights * ~self.singly)


@dataclass(frozen=True)
class Preparation:
    """Fitted steps, for one cohort. Folds, the final model and new people all go through this."""

    cohort: Cohort
    steps: Sequence[Step]

    def apply(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Put some people's values in some columns through every step, in place."""
        for step in self.steps:
            step.apply(values, self.cohort, rows, columns)
        return values

    def part(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike = float) -> np.ndarray:
        """Return some columns; by default in float64, lest rounding reorder people for trees."""
        values = self.cohort.features.take(rows, columns).astype(dtype, copy=False)
        return self.apply(values, rows, columns)

    def pieces(self, n_rows: int, columns: np.ndarray | None = None) -> list[np.ndarray]:
        """Cut some columns, or all, into runs that are small beside the features."""
        if columns is None:
            columns = np.arange(self.cohort.features.values.shape[1])
        return list(runs(columns, max(_VALUES_AT_ONCE // max(n_rows, 1), PRODUCT_WIDTH)))

    def whole(self, rows: np.ndarray) -> np.ndarray:
        """Return all of some people's features, as one array that cannot be changed."""
        values = self.cohort.features.take(rows)
        for run in self.pieces(len(rows)):
            values[:, run] = self.part(rows, run)
        values.flags.writeable = False
        return values
