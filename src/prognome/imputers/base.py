"""What our imputers share: reading an incomplete table, and saying what is odd about it."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from prognome.errors import DataWarning, InputError, listed
from prognome.parameters import check_fields
from prognome.text.notes import Note

FEW_OBSERVED = 10


# As for models, this lets a type checker notice a mistyped parameter.
if TYPE_CHECKING:

    class _Transformer:
        def __getattr__(self, name: str) -> Any: ...
        def __sklearn_tags__(self) -> Any: ...
else:

    class _Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator): ...


class BatteryImputer(_Transformer):
    """A transformer that fills missing values, and changes no other value nor the table's shape.

    Attributes
    ----------
    empty_rows_ : ndarray of int
        Training rows with no observed value. They get the columns' means.
    notes_ : list of Note
        The warnings of the last fit.
    """

    clip: bool
    round: bool

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn to fill tables like ``X``, of shape (n_people, n_measures), with NaN if missing."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:
        """Learn from ``X`` and return it filled."""
        self.check_parameters()
        self.notes_: list[str] = []
        table = self._read(X, reset=True)
        self._inspect(table)
        filled = self._learn(table)
        for note in self.notes_:
            warnings.warn(note, DataWarning, stacklevel=3)
        return self._finish(X, table, filled)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Fill each row from its own observed values and the fit alone."""
        check_is_fitted(self)
        table = self._read(X, reset=False)
        return self._finish(X, table, self._fill(table))

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        check_fields(self)

    def describe(self) -> str:
        """Return a noun phrase for a methods section."""
        raise NotImplementedError

    def seconds(self, n_people: float, n_scores: int) -> float:
        """Estimate the time of a fit on a 2 GHz core."""
        return 0.003

    @property
    def _tidying(self) -> str:
        return Note("imputer_tidying", clip=self.clip, round=self.round)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, table: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fill(self, table: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        table = validate_data(
            self, X, dtype=np.float64, order="F", ensure_all_finite=False, reset=reset
        )
        if (infinite := np.isinf(table)).any():
            row, column = np.argwhere(infinite)[0]
            raise InputError(f"Row {row} of {self._name(column)} is infinite.")
        return np.asarray(table)

    def _finish(self, X: Any, table: np.ndarray, filled: np.ndarray) -> np.ndarray:
        if self.round:
            filled = np.where(self.whole_numbers_, np.round(filled), filled)
        if self.clip:
            filled = np.clip(filled, self.lowest_, self.highest_)
        return np.where(np.isnan(table), filled, table)

    def _name(self, column: int) -> str:
        named = hasattr(self, "feature_names_in_")
        return f"'{self.feature_names_in_[column]}'" if named else f"column {column}"

    def _inspect(self, table: np.ndarray) -> None:
        """Record each column's range, refuse an empty one, and note what limits the result."""
        missing = np.isnan(table)
        counts = (~missing).sum(axis=0)
        if (counts == 0).any():
            empty = listed(map(self._name, np.flatnonzero(counts == 0).tolist()))
            raise InputError(f"No value is observed in {empty}, so it cannot be imputed.")
        self.lowest_, self.highest_ = np.fmin.reduce(table), np.fmax.reduce(table)
        self.whole_numbers_ = (missing | (table == np.round(table))).all(axis=0)
        self.empty_rows_ = np.flatnonzero(missing.all(axis=1))
        for column in np.flatnonzero((counts < FEW_OBSERVED) & (counts < len(table))).tolist():
            name = self._name(column)
            self.notes_.append(Note("few_to_impute_from", column=name, count=counts[column]))
        if len(self.empty_rows_):
            self.notes_.append(Note("empty_rows_imputed", rows=self.empty_rows_))
        if missing.any() and _all_repeated(np.where(missing, np.e, table)):
            self.notes_.append(Note("imputed_rows_repeat"))


def _all_repeated(table: np.ndarray) -> bool:
    """Tell rows apart by a sum with irrational weights, which sorts faster than whole rows."""
    ordered = np.sort((table * np.sqrt(np.arange(table.shape[1]) + np.pi)).sum(axis=1))
    same = np.concatenate([[False], ordered[1:] == ordered[:-1], [False]])
    # A few much-repeated rows are what coarse scales look like, and are no sign of copying.
    return bool((same[:-1] | same[1:]).all() and same.mean() < 0.7)
