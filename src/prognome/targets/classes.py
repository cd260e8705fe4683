"""One of two classes as the target, such as responder or diagnosis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_text
from prognome.errors import InputError, listed
from prognome.imputers.catalogue import Imputer
from prognome.targets.base import FoldTarget, Target

_NEGATIVE = re.compile(
    r"no|n|false|absent|neg.*|non.*|not.*|un.*|controls?|ctl|ctrl|healthy.*|normal.*|.*typical.*"
    r"|cn|hc|nc|nt|tc|td|tdc",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ClassTarget(Target):
    """Predict the probability of one of two classes.

    Models learn the class as 0 or 1, and a logistic curve fitted in inner folds turns their scores
    into probabilities. Folds are stratified. People whose class is missing are not used.

    Parameters
    ----------
    column : str
        Has two distinct values, numbers or text.
    positive : str or number, optional
        The class that counts as 1. By default it is the one that does not read like "no" or
        "control", or else the greater.
    """

    column: str
    positive: str | float | None = None

    @property
    def label(self) -> str:
        """The column, and the class once it is settled."""
        return (
            self.column if self.positive is None else f"{self.column} = {level_text(self.positive)}"
        )

    @property
    def measures(self) -> tuple[str, ...]:
        """The column."""
        return (self.column,)

    @property
    def numeric_measures(self) -> tuple[str, ...]:
        """None: a class is a label."""
        return ()

    @property
    def default_imputer(self) -> str:
        """A class is never imputed."""
        return "complete"

    def settled(self, dataset: Dataset) -> Self:
        """Name the positive class as the table spells it."""
        levels = sorted(dataset.column(self.column).dropna().unique())
        if len(levels) != 2:
            raise InputError(
                f"'{self.column}' must hold numbers or two classes; it holds "
                f'{listed(map(level_text, levels))}. List any value that means "not measured" '
                "under 'missing'."
            )
        if self.positive is None:
            return replace(
                self,
                positive=min(levels[::-1], key=lambda level: bool(_NEGATIVE.fullmatch(str(level)))),
            )
        for level in levels:
            if level_text(level).casefold() == level_text(self.positive).casefold():
                return replace(self, positive=level)
        raise InputError(
            f"'positive' is {self.positive!r}, but '{self.column}' holds "
            f"{listed(map(level_text, levels))}."
        )

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's class as 0, 1 or NaN."""
        column = dataset.column(self.column)
        is_positive = column.isin([self.settled(dataset).positive])
        return np.where(pd.isna(column), np.nan, is_positive)[:, None]

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldTarget]:
        """Take the classes as they are."""
        return [FoldTarget(train[:, 0], test[:, 0], train)] * len(imputers)
