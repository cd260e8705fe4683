"""What a saved model does with a new person's confounds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_text
from prognome.data.training_set import TrainingSet
from prognome.evaluation.confound_coding import Coding, Extra
from prognome.evaluation.confounds import ConfoundModel
from prognome.evaluation.problem import Problem
from prognome.models.formula import Formula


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


def learn_adjustment(
    problem: Problem,
    model: ConfoundModel,
    training: TrainingSet,
    formula: Formula,
    y: np.ndarray,
    scale: float,
) -> Adjustment:
    """Put a fit's confound regressions in terms that need no training person."""
    extras, confounds = sorted(model.choose(y)), problem.confounds
    means, rotation = model.rotation(extras)
    by_forest = [np.asarray(forest.columns) for forest in formula.forests]
    read = np.unique(np.concatenate([np.empty(0, np.int64), *by_forest]))
    of_sum, of_read = np.zeros(rotation.shape[1]), [np.empty((rotation.shape[1], 0))]
    for block in training.blocks() if rotation.size else ():
        is_read = np.isin(block.columns, read)
        of_read.append(block.slopes[:, is_read])
        if formula.weights is not None:
            of_sum += block.slopes[:, ~is_read] @ formula.weights[block.columns[~is_read]]
    levels = {
        name: [
            level_text(level) * (code in known)
            for code, level in enumerate(pd.factorize(problem.dataset.column(name), sort=True)[1])
        ]
        for name, known in zip(confounds.category_names, model.coding.levels, strict=True)
    }
    return Adjustment(
        list(confounds.number_names),
        levels,
        model.coding.only(extras),
        extras,
        means,
        of_target=scale * rotation @ (training.confounds.T @ y),
        of_weighted_sum=rotation @ of_sum,
        features=read if rotation.size else read[:0],
        of_features=rotation @ np.hstack(of_read),
    )
