"""Imputation by missForest (Liang and Scheinost 2020, section 2.2.2)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prognome.errors import InputError
from prognome.imputers.base import BatteryImputer
from prognome.models.forests import trees
from prognome.models.forests.tree_growth import Trees
from prognome.parameters import COUNT, SEED, SWITCH
from prognome.seeds import RandomState, as_seed, stream
from prognome.text.notes import Note

_CATEGORY_KINDS = ("string", "categorical", "boolean")
_COLUMNS = {"a list of columns": lambda given: np.ndim(given) == 1}


class ColumnForest(NamedTuple):
    """Predicts a number, or a category as the level whose indicator has the highest prediction.

    Categories are coded 0, 1, ...; -1 is a level that training never saw. Each of ``outputs`` is a
    regression forest, with the place of each categorical predictor's levels on a line.
    """

    column: int
    is_category: bool
    outputs: list[tuple[Trees, dict[int, np.ndarray]]]
    oob_error: float

    def overwrite(self, table: np.ndarray, holes: np.ndarray) -> None:
        """Predict the column's holes from the rest of a filled table."""
        if (rows := holes[:, self.column]).any():
            found = [
                trees.predict(forest, _predictors(table[rows], self.column, places))
                for forest, places in self.outputs
            ]
            table[rows, self.column] = np.argmax(found, axis=0) if self.is_category else found[0]


@dataclass(eq=False, repr=False)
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

    n_estimators: int = field(default=100, metadata=COUNT)
    _: KW_ONLY
    min_samples_leaf: int | None = field(default=None, metadata=COUNT)
    max_iter: int = field(default=10, metadata=COUNT)
    categorical: Sequence[int | str] | None = field(default=None, metadata=_COLUMNS)
    clip: bool = field(default=False, metadata=SWITCH)
    round: bool = field(default=False, metadata=SWITCH)
    random_state: RandomState = field(default=None, metadata=SEED)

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
        sizes = {"trees": self.n_estimators, "leaf": self.min_samples_leaf}
        return Note("imputer_forest", tidying=self._tidying, **sizes)

    def seconds(self, n_people: float, n_scores: int) -> float:
        """Allow for a forest per score in each of about five sweeps."""
        return 5 * n_scores * self.n_estimators * 1.1e-7 * n_people

    def _learn(self, table: np.ndarray) -> np.ndarray:
        # Numbers are centred, since trees compare in float32; categories start at their mode.
        self.centres_ = self.lowest_ + np.nanmean(table - self.lowest_, axis=0)
        self.starts_ = np.zeros(table.shape[1])
        for column in self.levels_:
            codes = table[~np.isnan(table[:, column]), column].astype(int)
            self.centres_[column], self.starts_[column] = 0, np.bincount(codes).argmax()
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
                forests[-1].overwrite(working, holes)
            previous, changes = changes, self._changes(before, working)
            # As in R, the last allowed sweep is kept even if it was worse.
            if not (changes < previous).any() and sweep < self.max_iter:
                working = before
                break
            self.sweeps_.append(forests)
        self.oob_errors_ = np.zeros(table.shape[1])
        for forest in self.sweeps_[-1]:
            self.oob_errors_[forest.column] = forest.oob_error
        # New rows may lack values that every training row had.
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
                forest.overwrite(working, holes)
        return working + self.centres_

    def _start(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(table)
        working = np.where(missing, self.starts_, table - self.centres_)
        return working, missing & ~missing.all(axis=1, keepdims=True)

    def _grow(self, rows: np.ndarray, column: int, generator: np.random.Generator) -> ColumnForest:
        """Grow one column's forest, on rows where it is observed and the others are filled."""
        truth, is_category = rows[:, column], column in self.levels_
        targets = [1.0 * (truth == level) for level in range(len(self.levels_.get(column, ())))]
        default_leaf = 1 if is_category else min(max(len(rows) // 4, 1), 5)
        sizes = {
            "n_trees": self.n_estimators,
            "tries": min(int(np.sqrt(rows.shape[1])), rows.shape[1] - 1),
            "min_leaf": self.min_samples_leaf or default_leaf,
        }
        outputs, guesses = [], []
        for y in targets or [truth]:
            places = {
                other: _level_means(rows[:, other].astype(int), y, len(levels))
                for other, levels in self.levels_.items()
                if other != column
            }
            data = trees.sort_features(_predictors(rows, column, places))
            grown = trees.grow(data, y, np.arange(len(y)), generator, **sizes)
            outputs.append((grown.trees, places))
            guesses.append(grown.oob_prediction())
        errors = np.argmax(guesses, axis=0) != truth if is_category else (guesses[0] - truth) ** 2
        return ColumnForest(column, is_category, outputs, float(errors.mean()))

    def _changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return a sweep's relative squared change in numbers, and its count of changed labels."""
        is_category = np.isin(np.arange(before.shape[1]), list(self.levels_))
        size = np.square(after + self.centres_)[:, ~is_category].sum()
        moved = np.square(after - before)[:, ~is_category].sum() / (size or 1.0)
        return np.array([moved, (after != before)[:, is_category].sum()])


def _level_means(codes: np.ndarray, y: np.ndarray, n_levels: int) -> np.ndarray:
    """Order levels by their mean target. The last entry, for code -1, is the overall mean."""
    counts = np.bincount(codes, minlength=n_levels + 1)
    return np.bincount(codes, y - y.mean(), minlength=n_levels + 1) / np.maximum(counts, 1)


def _predictors(table: np.ndarray, column: int, places: dict[int, np.ndarray]) -> np.ndarray:
    predictors = table.copy()
    for other, place in places.items():
        predictors[:, other] = place[table[:, other].astype(int)]
    return np.delete(predictors, column, axis=1)
