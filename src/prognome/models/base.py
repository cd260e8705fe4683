"""What our regressors have in common: one fit that serves a single target or a batch."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from prognome.data.features import FeatureMatrix
from prognome.models.formula import Formula
from prognome.prepare.training_set import TrainingSet

_FLOATS = [np.float64, np.float32]


class BatchRegressor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor whose ``fit`` is the one-column case of :meth:`fit_each`.

    Attributes
    ----------
    notes_ : list of str
        The fallbacks that this fit had to take.
    """

    # Permutations in one task. They share a pass over the features, and are lost together.
    batch_size = 32
    # Whether `_share` is safe with gaps and notices them, which spares `fit` a pass of its own.
    finds_gaps = False

    n_features_in_: int

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
            Finite values. :func:`prognome.evaluate` fills gaps from training people.
        y : array-like of shape (n_people,)
        groups : array-like of shape (n_people,), optional
            Families or repeated scans, kept together in inner folds and bootstrap samples.
        """
        training, target = self._read(X, y, groups)
        if not self.finds_gaps:
            self._refuse_gaps(training)
        with np.errstate(all="ignore"):
            (shared,) = self._share(training, target[:, None])
        self._refuse_gaps(training)
        self._learn(training, target, shared)
        return self

    def fit_each(self, training: TrainingSet, Y: np.ndarray) -> Iterator[Self]:
        """Yield, for each column of ``Y``, the model that ``fit`` would give."""
        self.check_parameters()
        yield from self._learn_each(training, Y, self._share(training, Y))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the target for each row of ``X``."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self.formula().apply(values)

    def formula(self) -> Formula:
        """Return all that prediction needs."""
        raise NotImplementedError

    def predict_people(
        self, training: TrainingSet, rows: np.ndarray, confounds: np.ndarray
    ) -> np.ndarray:
        """Predict any of the study's people, prepared as the model's training people were."""
        if training.is_plain:
            return self.formula().apply(training.features.values)[rows]
        return self.formula().apply(training.prepared(rows, confounds))

    def selections(self) -> dict[str, np.ndarray]:
        """Return the columns that each stage of the fit kept."""
        return {}

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""

    def _read(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[TrainingSet, np.ndarray]:
        self.check_parameters()
        self.notes_: list[str] = []
        values, target = validate_data(
            self, X, y, dtype=_FLOATS, y_numeric=True, ensure_min_samples=2, ensure_all_finite=False
        )
        check_consistent_length(values, groups)
        training = TrainingSet(
            FeatureMatrix(values), groups=None if groups is None else np.asarray(groups)
        )
        return training, target.astype(np.float64)

    def _refuse_gaps(self, training: TrainingSet) -> None:
        if not training.features.is_finite():
            assert_all_finite(training.features.values, input_name="X")

    def _learn_each(
        self, training: TrainingSet, Y: np.ndarray, parts: Iterable[Any]
    ) -> Iterator[Self]:
        for y, shared in zip(Y.T, parts, strict=True):
            model = copy.copy(self)
            model.n_features_in_, model.notes_ = training.n_features, []
            model._learn(training, np.ascontiguousarray(y), shared)
            yield model

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[Any]:
        """Do the work that is cheaper for all columns at once, and return each one's part."""
        return [None] * Y.shape[1]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Any) -> None:
        raise NotImplementedError
