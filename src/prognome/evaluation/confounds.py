"""Confounds as regression terms, learned from the training people of a fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.evaluation.confound_coding import CURVE_SIZES, Coding, Extra

PEOPLE_PER_TERM = 4
# Besides lowering the leave-one-out error, each term must earn this much log likelihood.
TERM_COST = 0.5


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

    def __init__(
        self, confounds: Confounds, train: np.ndarray, others: np.ndarray, fewest: int = 1
    ) -> None:
        rows, self._n = np.concatenate([train, others]), len(train)
        self.coding = Coding.learn(confounds.numbers[train], confounds.categories[train], fewest)
        self._own = self.coding.plain(confounds.numbers[rows], confounds.categories[rows])
        self._nothing = np.empty((len(rows), 0))
        self._extras = [*self.coding.knots, *self._interactions()]
        self._terms: dict[frozenset[Extra], tuple[np.ndarray, np.ndarray]] = {}

    def terms(self, extras: Sequence[Extra] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return orthonormal, centred terms for the training people, and for the others."""
        if (key := frozenset(extras)) not in self._terms:  # a batch of targets tries the same ones
            design = self._design(extras)
            means, rotation = self._rotation(design)
            terms = (design - means) @ rotation
            self._terms[key] = terms[: self._n], terms[self._n :]
        return self._terms[key]

    def rotation(self, extras: Sequence[Extra]) -> tuple[np.ndarray, np.ndarray]:
        """Return the means of the coding's columns, and the matrix that turns them into terms."""
        return self._rotation(self._design(extras))

    def _design(self, extras: Sequence[Extra]) -> np.ndarray:
        return self.coding.design(self._own, extras) if self._own else self._nothing

    def _rotation(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = design[: self._n].mean(axis=0)
        _, sizes, right = np.linalg.svd(design[: self._n] - means, full_matrices=False)
        kept = sizes > 1e-7 * sizes.max(initial=1.0)
        return means, right[kept].T / sizes[kept]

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

    def _interactions(self) -> Iterator[Extra]:
        for pair in combinations(range(len(self._own)), 2):
            first, second = (self._own[position] for position in pair)
            if first.shape[1] * second.shape[1] * PEOPLE_PER_TERM <= self._n:
                yield pair, 0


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
