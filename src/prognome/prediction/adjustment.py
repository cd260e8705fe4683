"""How a saved model frees a new person's features of their covariates."""

from dataclasses import dataclass

import numpy as np

from prognome.covariates.model import Fit, Terms
from prognome.models.formula import Formula
from prognome.prepare.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The features' slopes on the centred columns of one comparator's regression.

    Attributes
    ----------
    comparator : str
        The one that is part of the model.
    of_weighted_sum : ndarray of shape (n_columns,)
        The linear part needs no slope per feature, only this one for its sum.
    features : ndarray of int
        Those that some tree reads.
    of_features : ndarray of shape (n_columns, len(features))
    rotation, covariance : ndarray
        For :func:`prognome.covariates.model.image_weight`.
    """

    comparator: str
    of_weighted_sum: np.ndarray
    features: np.ndarray
    of_features: np.ndarray
    rotation: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(
        cls, comparator: str, terms: Terms, fit: Fit, training: TrainingSet, formula: Formula
    ) -> "Adjustment":
        """Take the slopes from the training set that a formula was fitted on."""
        rotation = terms.rotation
        by_forest = [np.asarray(forest.columns) for forest in formula.forests]
        read = np.unique(np.concatenate([np.empty(0, np.int64), *by_forest]))
        of_sum, of_read = np.zeros(rotation.shape[1]), [np.empty((rotation.shape[1], 0))]
        for block in training.chunks() if rotation.size else ():
            is_read = np.isin(block.columns, read)
            of_read.append(block.slopes[:, is_read])
            if formula.weights is not None:
                of_sum += block.slopes[:, ~is_read] @ formula.weights[block.columns[~is_read]]
        return cls(
            comparator,
            rotation @ of_sum,
            read if rotation.size else read[:0],
            rotation @ np.hstack(of_read),
            rotation,
            fit.covariance,
        )
