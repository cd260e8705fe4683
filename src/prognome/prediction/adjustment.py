"""What a saved model does with a new person's confounds."""

from dataclasses import dataclass

import numpy as np

from prognome.data.dataset import Dataset, level_text
from prognome.evaluation.confound_coding import Coding, Extra


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Regressions on the confounds, as slopes on the centred columns of ``coding``.

    Attributes
    ----------
    numbers : list of str
    categories : dict of list of str
        Each one's levels, in the order of their codes; blank for those that it does not know.
    coding : Coding
    extras : list of Extra
    means : ndarray of shape (n_columns,)
    of_target : ndarray of shape (n_columns,)
    of_weighted_sum : ndarray of shape (n_columns,)
        The linear part needs no slope per feature, only this one for its sum.
    features : ndarray of int
        Those that some tree reads.
    of_features : ndarray of shape (n_columns, len(features))
    """

    numbers: list[str]
    categories: dict[str, list[str]]
    coding: Coding
    extras: list[Extra]
    means: np.ndarray
    of_target: np.ndarray
    of_weighted_sum: np.ndarray
    features: np.ndarray
    of_features: np.ndarray

    @property
    def names(self) -> list[str]:
        """The columns that a new person needs."""
        return [*self.numbers, *self.categories]

    def codes(self, dataset: Dataset) -> np.ndarray:
        """Number everyone's categories; -1 is a level that no training person had."""
        codes = np.full((len(dataset.table), len(self.categories)), -1)
        for own, (name, levels) in zip(codes.T, self.categories.items(), strict=True):
            known = {level.casefold(): code for code, level in enumerate(levels) if level}
            own[:] = [known.get(level_text(value).casefold(), -1) for value in dataset.column(name)]
        return codes

    def design(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's centred columns."""
        plain = self.coding.plain(dataset.scores(self.numbers), self.codes(dataset))
        return np.asarray(self.coding.design(plain, self.extras) - self.means)
