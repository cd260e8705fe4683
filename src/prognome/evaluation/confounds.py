"""Confounds as regression terms, learned from the training people of a fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset

PEOPLE_PER_TERM, MOST_TERMS_PER_NUMBER = 8, 5
PEOPLE_PER_CODE, MOST_CODES = 8, 40


@dataclass(frozen=True)
class Confounds:
    """Everyone's confounds: a column per number, and a column of codes per category."""

    numbers: np.ndarray
    categories: np.ndarray
    number_names: tuple[str, ...] = ()
    category_names: tuple[str, ...] = ()

    @classmethod
    def read(cls, dataset: Dataset, names: Sequence[str]) -> "Confounds":
        """Read the named columns, which must have no gaps."""
        category_names = tuple(name for name in names if is_category(dataset.column(name)))
        number_names = tuple(name for name in names if name not in category_names)
        codes = np.array([dataset.codes(name) for name in category_names], dtype=np.intp)
        categories = codes.reshape(len(category_names), len(dataset.ids)).T
        return cls(dataset.scores(number_names), categories, number_names, category_names)

    def __bool__(self) -> bool:
        return bool(self.number_names or self.category_names)

    def terms(self, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return orthonormal, centred terms for the training people, and the same for others.

        A number gets a curve, as flexible as the sample allows. A category that no training
        person has gets the training people's average effect.
        """
        rows, n_train = np.concatenate([train, test]), len(train)
        if not self:
            return np.empty((n_train, 0)), np.empty((len(test), 0))
        affordable = n_train // (PEOPLE_PER_TERM * max(len(self.number_names), 1))
        flexibility = min(max(affordable, 1), MOST_TERMS_PER_NUMBER)
        parts = [_curve(values, n_train, flexibility) for values in self.numbers[rows].T]
        parts += [_indicators(codes, n_train) for codes in self.categories[rows].T]
        design = np.hstack(parts)
        design -= design[:n_train].mean(axis=0)
        left, sizes, right = np.linalg.svd(design[:n_train], full_matrices=False)
        kept = sizes > 1e-7 * max(sizes[0], 1.0)
        return left[:, kept], design[n_train:] @ right[kept].T / sizes[kept]

    def unseen(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """Name the categorical confounds in which a test person has a level new to training."""
        return [
            name
            for name, codes in zip(self.category_names, self.categories.T, strict=True)
            if not np.isin(codes[test], codes[train]).all()
        ]


def is_category(column: pd.Series) -> bool:
    """Tell text, and whole numbers that many people share, from quantities.

    Sites are often numbered. A curve through such codes would leave most of their effect in the
    data, whereas a quantity treated as a category is still adjusted for in full.
    """
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return True
    few = column.nunique() <= min(max(len(column) // PEOPLE_PER_CODE, 2), MOST_CODES)
    return bool(few and (column % 1 == 0).all())


def _curve(values: np.ndarray, n_train: int, n_terms: int) -> np.ndarray:
    """Expand a number as a quadratic spline that runs straight beyond the training range."""
    trained = values[:n_train]
    if not np.ptp(trained):
        return np.zeros((len(values), 1))
    z = (values - trained.mean()) / trained.std()
    inside = np.clip(z, z[:n_train].min(), z[:n_train].max())[:, None]
    knots = np.quantile(z[:n_train], np.linspace(0, 1, n_terms)[:-1])
    past = np.maximum(inside - knots, 0)
    return np.column_stack([z, past**2 + 2 * past * (z[:, None] - inside)])


def _indicators(codes: np.ndarray, n_train: int) -> np.ndarray:
    indicators = 1.0 * (codes[:, None] == np.unique(codes[:n_train]))
    indicators[~indicators.any(axis=1)] = indicators[:n_train].mean(axis=0)
    return indicators
