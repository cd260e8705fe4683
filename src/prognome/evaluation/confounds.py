"""Confounds as regression terms, learned from the training people of a fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset

# Terms of a curve beyond its straight line: a parabola, then quadratic splines.
CURVE_SIZES = (1, 3, 6, 10)
PEOPLE_PER_TERM = 4
# Besides lowering the leave-one-out error, each term must earn this much log likelihood.
TERM_COST = 0.5

# Further terms: the confounds that they involve, and a size to tell a confound's curves apart.
Extra = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Confounds:
    """Everyone's confounds: a column per number, and a column of codes per category."""

    numbers: np.ndarray
    categories: np.ndarray
    number_names: tuple[str, ...] = ()
    category_names: tuple[str, ...] = ()

    @classmethod
    def read(
        cls, dataset: Dataset, names: Sequence[str], categories: Sequence[str] = ()
    ) -> "Confounds":
        """Read the named columns, which must have no gaps."""
        category_names = tuple(
            n for n in names if n in categories or is_category(dataset.column(n))
        )
        number_names = tuple(name for name in names if name not in category_names)
        codes = np.array([dataset.codes(name) for name in category_names], dtype=np.intp)
        by_person = codes.reshape(len(category_names), len(dataset.ids)).T
        return cls(dataset.scores(number_names), by_person, number_names, category_names)

    def __bool__(self) -> bool:
        return bool(self.number_names or self.category_names)

    def unseen(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """Name the categorical confounds in which a test person has a level new to training."""
        return [
            name
            for name, codes in zip(self.category_names, self.categories.T, strict=True)
            if not np.isin(codes[test], codes[train]).all()
        ]


class ConfoundModel:
    """The regression on confounds for one training set, and for some other people.

    Every number has a line and every category an effect per level; a level that no training person
    has gets the average effect. Curves and pairwise interactions join when a target shows them.
    """

    def __init__(self, confounds: Confounds, train: np.ndarray, others: np.ndarray) -> None:
        rows, self._n = np.concatenate([train, others]), len(train)
        self._n_numbers = confounds.numbers.shape[1]
        self._own = [_standardised(values, self._n) for values in confounds.numbers[rows].T]
        self._own += [_indicators(codes, self._n) for codes in confounds.categories[rows].T]
        self._plain = np.hstack([np.empty((len(rows), 0)), *self._own])
        self._extras = dict(self._candidates())
        self._terms: dict[frozenset[Extra], tuple[np.ndarray, np.ndarray]] = {}

    def terms(self, extras: Sequence[Extra] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return orthonormal, centred terms for the training people, and for the others."""
        if (key := frozenset(extras)) not in self._terms:  # a batch of targets tries the same ones
            self._terms[key] = self._orthonormal(sorted(extras))
        return self._terms[key]

    def _orthonormal(self, extras: Sequence[Extra]) -> tuple[np.ndarray, np.ndarray]:
        design = np.hstack([self._plain, *(self._extras[extra] for extra in extras)])
        design -= design[: self._n].mean(axis=0)
        left, sizes, right = np.linalg.svd(design[: self._n], full_matrices=False)
        kept = sizes > 1e-7 * sizes.max(initial=1.0)
        return left[:, kept], design[self._n :] @ right[kept].T / sizes[kept]

    def choose(self, y: np.ndarray) -> tuple[Extra, ...]:
        """Add the curve or interaction that helps most in predicting ``y``, until none does."""
        chosen: list[Extra] = []
        lowest = self._cost(y, chosen) if self._extras else 0.0
        while costs := {e: self._cost(y, [*chosen, e]) for e in self._extras if e not in chosen}:
            best = min(costs, key=lambda extra: costs[extra])
            if not costs[best] < lowest - 1e-6:
                break
            chosen, lowest = [*chosen, best], costs[best]
        return tuple(chosen)

    def finer(self, extras: Sequence[Extra]) -> list[Extra]:
        """Make the first curve that was chosen, which is the strongest, as flexible as can be."""
        curves = [(involved, CURVE_SIZES[-1]) for involved, size in extras if size]
        finer = list(dict.fromkeys([*extras, *curves[:1]]))
        return finer if 2 * self.terms(finer)[0].shape[1] <= self._n else list(extras)

    def _cost(self, y: np.ndarray, extras: Sequence[Extra]) -> float:
        basis, centred = self.terms(extras)[0], y - y.mean()
        if extras and basis.shape[1] * PEOPLE_PER_TERM > self._n:
            return np.inf
        # Uncapped, the one person at the end of a range could veto a curve that all others show.
        leverage = np.minimum(np.square(basis).sum(axis=1) + 1 / self._n, 0.5)
        errors = (centred - basis @ (basis.T @ centred)) / (1 - leverage)
        floor = 1e-12 * (centred @ centred) + np.finfo(float).tiny
        return float(self._n / 2 * np.log(errors @ errors + floor) + TERM_COST * basis.shape[1])

    def _candidates(self) -> Iterator[tuple[Extra, np.ndarray]]:
        for number in range(self._n_numbers):
            for size in CURVE_SIZES:
                yield ((number,), size), _curve(self._own[number], self._n, size)
        for pair in combinations(range(len(self._own)), 2):
            first, second = (self._own[position] for position in pair)
            if first.shape[1] * second.shape[1] * PEOPLE_PER_TERM <= self._n:
                yield (pair, 0), (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def is_category(column: pd.Series) -> bool:
    """Tell text, and whole numbers that look like codes, from quantities.

    Sites are often numbered. A line through such codes would leave most of their effect in the
    data, whereas a quantity treated as a category is still adjusted for in full.
    """
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return True
    levels, people = column.nunique(), len(column)
    few = levels <= min(max(people // 8, 2), 40)
    counted = column.min() in (0, 1) and column.max() <= 1.2 * levels and 3 * levels <= people
    return bool((few or counted) and (column % 1 == 0).all())


def _standardised(values: np.ndarray, n_train: int) -> np.ndarray:
    trained = values[:n_train]
    return ((values - trained.mean()) / (trained.std() if np.ptp(trained) else np.inf))[:, None]


def _curve(z: np.ndarray, n_train: int, size: int) -> np.ndarray:
    """Return the terms of a quadratic spline that runs straight beyond the training range."""
    inside = np.clip(z, z[:n_train].min(), z[:n_train].max())
    past = np.maximum(inside - np.quantile(z[:n_train], np.arange(size) / size), 0)
    return np.asarray(past**2 + 2 * past * (z - inside))


def _indicators(codes: np.ndarray, n_train: int) -> np.ndarray:
    indicators = 1.0 * (codes[:, None] == np.unique(codes[:n_train]))
    indicators[~indicators.any(axis=1)] = indicators[:n_train].mean(axis=0)
    return indicators
