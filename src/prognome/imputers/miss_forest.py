"""Imputation by missForest (Liang and Scheinost 2020, section 2.2.2)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from prognome.errors import InputError, counted
from prognome.imputers.base import BatteryImputer
from prognome.imputers.column_forest import ColumnForest, grow_column_forest
from prognome.parameters import is_count, require, require_counts, require_seed
from prognome.seeds import RandomState, as_seed, stream

_CATEGORY_KINDS = ("string", "categorical", "boolean")


class MissForest(BatteryImputer):
    """Fill each column in turn from a forest on the others, until the table stops settling.

    This is the algorithm of Stekhoven and Bühlmann (2012). ``transform`` replays the fitted
    forests sweep by sweep, so it gives the training rows their own imputations, and a new row the
    same values alone as in a batch. A row with no observed value gets the means.

    Text, boolean and pandas categorical columns are categories. One is predicted by a forest per
    level; as a predictor, its levels are ordered by their mean in the column to fill.

    Parameters
    ----------
    n_estimators : int, default=100
    min_samples_leaf : int, optional
        The fewest bootstrap draws in a leaf. By default 5 as in missForest 1.6, less for a column
        with under 20 observed values, and 1 for categories. Versions up to 1.5 used 1.
    max_iter : int, default=10
        The most sweeps.
    categorical : sequence of int or str, optional
        Further columns to treat as categories, by position or name.
    clip, round : bool, default=False
        As in :class:`IterativePCAImputer`.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_iter_ : int
        The sweeps run, counting a last one that was discarded.
    oob_errors_ : ndarray of shape (n_measures,)
        Out-of-bag mean squared error, or error rate for a category; 0 for a complete column.

    Examples
    --------
    >>> table = pd.DataFrame({"age": range(40), "stage": ["child"] * 20 + ["adult"] * 20})
    >>> table.loc[3, "stage"] = None
    >>> MissForest(random_state=0).fit_transform(table)[3].tolist()
    [3.0, 'child']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: int | None = None,
        max_iter: int = 10,
        categorical: Sequence[int | str] | None = None,
        clip: bool = False,
        round: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_iter = max_iter
        self.categorical = categorical
        self.clip = clip
        self.round = round
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        super().check_parameters()
        require_counts(self, "n_estimators", "max_iter")
        is_size = self.min_samples_leaf is None or is_count(self.min_samples_leaf)
        require(self, "min_samples_leaf", is_size, "a whole number, 1 or more")
        is_list = self.categorical is None or np.ndim(self.categorical) == 1
        require(self, "categorical", is_list, "a list of columns")
        require_seed(self)

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        if reset:
            self.levels_ = self._find_levels(X)
        if not self.levels_:
            return super()._read(X, reset=reset)
        coded = pd.DataFrame(X).copy()
        for column, levels in self.levels_.items():
            if column < coded.shape[1]:  # a table of the wrong width is refused below
                given = coded.iloc[:, column]
                coded.isetitem(column, np.where(given.isna(), np.nan, levels.get_indexer(given)))
        return super()._read(coded, reset=reset)

    def _find_levels(self, X: Any) -> dict[int, pd.Index]:
        is_table = isinstance(X, pd.DataFrame | np.ndarray | list)
        named = [] if self.categorical is None else list(self.categorical)
        if not is_table or np.ndim(X) != 2:
            return {}
        frame = pd.DataFrame(X).infer_objects()
        unknown = [name for name in named if name not in [*frame, *range(frame.shape[1])]]
        if unknown:
            raise InputError(f"'categorical' names {unknown[0]!r}, which is not a column.")
        return {
            position: pd.Index(values.dropna().astype(object).unique(), dtype=object)
            for position, (name, values) in enumerate(frame.items())
            if position in named
            or name in named
            or pd.api.types.infer_dtype(values) in _CATEGORY_KINDS
        }

    def _finish(self, X: Any, table: np.ndarray, filled: np.ndarray) -> np.ndarray:
        finished = super()._finish(X, table, filled)
        if not self.levels_:
            return finished
        frame, decoded = pd.DataFrame(X), finished.astype(object)
        for column, levels in self.levels_.items():
            imputed = levels.to_numpy()[finished[:, column].astype(int)]
            given = frame.iloc[:, column].to_numpy(dtype=object)
            decoded[:, column] = np.where(np.isnan(table[:, column]), imputed, given)
        kinds = {pd.api.types.infer_dtype(levels) for levels in self.levels_.values()}
        return decoded if kinds - {"integer", "floating"} else decoded.astype(float)

    def describe(self) -> str:
        """Give the size of its forests."""
        leaves = f", minimum leaf size {self.min_samples_leaf}" if self.min_samples_leaf else ""
        return (
            f"missForest imputation ({counted(self.n_estimators, 'tree')}{leaves}{self._tidying}; "
            "Stekhoven and Bühlmann, 2012)"
        )

    def seconds(self, n_people: float, n_scores: int) -> float:
        """Allow for a forest per score in each of about five sweeps."""
        return 5 * n_scores * self.n_estimators * 1.1e-7 * n_people

    def _learn(self, table: np.ndarray) -> np.ndarray:
        self._set_start(table)
        generator = stream(as_seed(self.random_state), "missforest")
        working, holes = self._start(table)
        varying = np.flatnonzero((self.lowest_ < self.highest_) & (table.shape[1] > 1))
        order = sorted(varying.tolist(), key=lambda column: holes[:, column].sum())
        observed = ~np.isnan(table)
        self.sweeps_: list[list[ColumnForest]] = []
        changes = np.full(2, np.inf)
        for sweep in range(1, self.max_iter + 1):
            self.n_iter_, before, forests = sweep, working.copy(), []
            for column in (column for column in order if holes[:, column].any()):
                forests.append(self._grow(working[observed[:, column]], column, generator))
                _overwrite(working, holes, forests[-1])
            previous, changes = changes, self._changes(before, working)
            # As in R, the last allowed sweep is kept even if it was worse.
            if not (changes < previous).any() and sweep < self.max_iter:
                working = before
                break
            self.sweeps_.append(forests)
        self.oob_errors_ = np.zeros(table.shape[1])
        for forest in self.sweeps_[-1]:
            self.oob_errors_[forest.column] = forest.oob_error
        # New rows may have gaps where the training rows had none.
        spare = [
            self._grow(working[observed[:, column]], column, generator)
            for column in order
            if not holes[:, column].any()
        ]
        self.sweeps_ = [forests + spare for forests in self.sweeps_]
        return working + self.centres_

    def _fill(self, table: np.ndarray) -> np.ndarray:
        working, holes = self._start(table)
        for forests in self.sweeps_:
            for forest in forests:
                _overwrite(working, holes, forest)
        return working + self.centres_

    def _set_start(self, table: np.ndarray) -> None:
        """Numbers are centred, since trees compare in float32; categories start at their mode."""
        self.centres_ = self.lowest_ + np.nanmean(table - self.lowest_, axis=0)
        self.starts_ = np.zeros(table.shape[1])
        for column in self.levels_:
            codes = table[~np.isnan(table[:, column]), column].astype(int)
            self.centres_[column], self.starts_[column] = 0, np.bincount(codes).argmax()

    def _start(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(table)
        working = np.where(missing, self.starts_, table - self.centres_)
        return working, missing & ~missing.all(axis=1, keepdims=True)

    def _grow(self, rows: np.ndarray, column: int, generator: np.random.Generator) -> ColumnForest:
        default_leaf = 1 if column in self.levels_ else min(max(len(rows) // 4, 1), 5)
        return grow_column_forest(
            rows,
            column,
            {position: len(levels) for position, levels in self.levels_.items()},
            generator,
            n_trees=self.n_estimators,
            min_leaf=self.min_samples_leaf or default_leaf,
        )

    def _changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return a sweep's relative squared change in numbers, and its count of changed labels."""
        is_category = np.isin(np.arange(before.shape[1]), list(self.levels_))
        size = np.square(after + self.centres_)[:, ~is_category].sum()
        moved = np.square(after - before)[:, ~is_category].sum() / (size or 1.0)
        return np.array([moved, (after != before)[:, is_category].sum()])


def _overwrite(working: np.ndarray, holes: np.ndarray, forest: ColumnForest) -> None:
    rows = holes[:, forest.column]
    if rows.any():
        working[rows, forest.column] = forest.predict(working[rows])
