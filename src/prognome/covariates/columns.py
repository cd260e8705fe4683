"""Everyone's covariates, as numbers and category codes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset


@dataclass(frozen=True)
class Covariates:
    """A column per number, with NaN for gaps, and a column of codes per category, with -1.

    ``may_be_codes`` names the numbers that could be either a score or numbered sites.
    """

    numbers: np.ndarray
    categories: np.ndarray
    number_names: tuple[str, ...] = ()
    category_names: tuple[str, ...] = ()
    may_be_codes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        dataset: Dataset,
        names: Sequence[str],
        categories: Collection[str] = (),
        quantities: Collection[str] = (),
    ) -> "Covariates":
        """Read the named columns. Text is always a category."""
        undeclared = [name for name in names if name not in {*categories, *quantities}]
        whole = [name for name in undeclared if is_whole(dataset.column(name))]
        category_names = tuple(
            name
            for name in names
            if name in categories
            or not holds_numbers(dataset.column(name))
            or (name in whole and dataset.column(name).nunique() <= 2)
        )
        number_names = tuple(name for name in names if name not in category_names)
        codes = [pd.factorize(dataset.column(name), sort=True)[0] for name in category_names]
        return cls(
            dataset.scores(number_names),
            np.array(codes, dtype=np.intp).reshape(len(codes), len(dataset.table)).T,
            number_names,
            category_names,
            tuple(name for name in number_names if name in whole),
        )

    def __bool__(self) -> bool:
        return bool(self.number_names or self.category_names)

    def only(self, names: Collection[str]) -> "Covariates":
        """Keep some of the columns."""
        numbers = [at for at, name in enumerate(self.number_names) if name in names]
        categories = [at for at, name in enumerate(self.category_names) if name in names]
        return Covariates(
            self.numbers[:, numbers],
            self.categories[:, categories],
            tuple(self.number_names[at] for at in numbers),
            tuple(self.category_names[at] for at in categories),
            tuple(name for name in self.may_be_codes if name in names),
        )

    def unseen(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """Name the categories in which a test person has a level that is new to training."""
        return [
            name
            for name, codes in zip(self.category_names, self.categories.T, strict=True)
            if not np.isin(codes[test], [-1, *codes[train]]).all()
        ]


def holds_numbers(column: pd.Series) -> bool:
    """Tell numbers from text and from true and false."""
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def is_whole(column: pd.Series) -> bool:
    """Tell whether a column holds whole numbers only."""
    return holds_numbers(column) and bool((column.dropna() % 1 == 0).all())
