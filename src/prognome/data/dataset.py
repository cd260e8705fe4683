"""The one data model: people in rows, their edges or voxels in columns, and their scores."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prognome.data.choices import Directions, EdgeOrder, Values, Zeros
from prognome.data.faults import Eligibility, because, is_by_rule
from prognome.data.given import Stated, as_features, titles_of
from prognome.data.overview import Overview, Summarised
from prognome.data.people import group_from_ids
from prognome.data.spaces import PredictorSpace, Space, tasks_of
from prognome.data.spaces.base import OF_IMAGES, Words
from prognome.data.spaces.table import indicated, inverse_sds
from prognome.errors import InputError, counted, joined, listed, suggestion
from prognome.text.notes import Note

_ROLES = "prognome roles"
_PREDICTORS = "predictors"  # the one task of a study without brain data


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Dataset(Summarised):
    """A cohort whose images and scores have been joined.

    Parameters
    ----------
    X : array-like of shape (n_people, n_features) or (n_people, n_nodes, n_nodes)
        Edges or voxels, task after task; or a square matrix per person. NaN is missing.
        Column-major float32 is the fastest. Matrices are read as files are, so the attribute holds
        their upper triangles, and Fisher z where they held r. A DataFrame of measures keeps its
        column titles, and is read as a study file's table is.
    table : DataFrame, or what makes one
        Scores and other columns, indexed by id, in the row order of ``X``.
    spaces : mapping of str to EdgeSpace or VoxelSpace, optional
        What the columns of each task are. May be left out for matrices and for plain numbers.
    excluded : mapping of str to str, optional
        People who were found but cannot be used, and why.
    notes : sequence of str
        Whatever else was dropped, resampled or marked as missing on the way in.
    include : sequence of Eligibility
        The rules by which a study file chose these people. They are kept for the methods text.
    roles : mapping, optional
        What the table's columns are for, by the keys of :class:`Design`, such as
        ``{"site": "scanner", "confounds": ["age"]}``. They apply wherever a design does not state
        otherwise. A study's dataset has those of its file, and so has one made from its rows.
    titles : sequence of str, optional
        Those of the columns, by which a trained model matches them. A DataFrame has its own.
    edge_order : {"triu", "tril"}, optional
        Which triangle vectors of edges list, with or without the diagonal. nilearn's is "tril".
        Without it they must follow ``numpy.triu_indices``, and are refused if they clearly do not.
    values, directions, zeros : str, optional
        For connectomes, as in a ``[brain]`` section of a study file.

    Examples
    --------
    >>> scores = pd.DataFrame({"iq": [104.0, 96.0]}, index=["sub-01", "sub-02"])
    >>> Dataset(np.zeros((2, 6)), scores).ids.tolist()
    ['sub-01', 'sub-02']
    >>> series = np.random.default_rng(0).normal(size=(2, 10, 50))
    >>> Dataset([np.corrcoef(each) for each in series], scores).X.shape
    (2, 45)
    """

    X: np.ndarray
    table: pd.DataFrame
    spaces: Mapping[str, Space]
    excluded: Mapping[str, str]
    notes: tuple[str, ...]
    include: tuple[Eligibility, ...]
    roles: Mapping[str, Any]
    titles: tuple[str, ...]

    def __init__(
        self,
        X: ArrayLike,
        table: pd.DataFrame | pd.Series | Mapping[str, ArrayLike],
        spaces: Mapping[str, Space] | None = None,
        excluded: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
        *,
        include: Sequence[Eligibility] = (),
        roles: Mapping[str, Any] | None = None,
        titles: Sequence[str] = (),
        edge_order: EdgeOrder | None = None,
        values: Values | None = None,
        directions: Directions | None = None,
        zeros: Zeros | None = None,
    ) -> None:
        table = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        if table.index.has_duplicates:
            repeated = table.index[table.index.duplicated()].unique()
            raise InputError(f"These ids occur more than once: {listed(repeated)}.")
        stated = Stated(edge_order, values, directions, zeros)
        vars(self).update(titles=tuple(titles_of(X) or titles))
        X, spaces, more = as_features(X, table.index, spaces or {}, stated)
        # pandas hands a table's attrs on to any selection of its rows.
        roles = dict(table.attrs.get(_ROLES, {}) if roles is None else roles)
        if roles != table.attrs.get(_ROLES, {}):
            table = table.copy(deep=False)
            table.attrs = {**table.attrs, _ROLES: roles}
        vars(self).update(include=tuple(include), roles=roles)
        vars(self).update(
            X=X, table=table, spaces=spaces, excluded=excluded or {}, notes=(*notes, *more)
        )

    def overview(self) -> Overview:
        """Count the people and the features, and name the columns."""
        sentences = [
            f"Features: {describe_features(self.spaces, self.X.shape[1])}.",
            f"Columns: {listed(self.table.columns, 12) or 'none'}.",
            *self.exclusions(),
        ]
        attributes = ["X", "table", *(name for name in ("roles", "notes") if getattr(self, name))]
        return Overview(
            f"Dataset of {counted(len(self.table), 'person')}", sentences, attributes=attributes
        )

    @property
    def ids(self) -> np.ndarray:
        """Everyone's id, as text."""
        return self.table.index.to_numpy(dtype=str)

    def tasks(self) -> Iterator[tuple[str, Space, slice]]:
        """Yield each task's name, space and columns."""
        return tasks_of(self.spaces)

    def scales(self) -> dict[str, np.ndarray]:
        """Return, for each task in mixed units, what puts its columns in units of their SDs."""
        return {
            name: inverse_sds(self.X[:, columns])
            for name, space, columns in self.tasks()
            if space.has_mixed_units
        }

    def describe(self, column: int) -> str:
        """Name one column of ``X`` for a message."""
        for name, space, columns in self.tasks():
            if column < columns.stop:
                return f"{space.describe(column - columns.start)} of '{name}'"
        return f"column {column}"

    def column(self, name: str) -> pd.Series:
        """Return one column of the table."""
        if name not in self.table:
            if (of_ids := group_from_ids(self.table.index, name)) is not None:
                return of_ids
            choices = map(str, self.table.columns)
            raise InputError(f"The table has no column '{name}'. {suggestion(name, choices)}")
        return self.table[name]

    def scores(self, names: Sequence[str]) -> np.ndarray:
        """Return numeric columns of the table, people by measures, with NaN if missing."""
        scores = np.empty((len(self.table), len(names)))
        for position, name in enumerate(names):
            column = self.column(name)
            if not pd.api.types.is_numeric_dtype(column):
                raise InputError(f"The column '{name}' must hold numbers.")
            scores[:, position] = column.to_numpy(dtype=float, na_value=np.nan)
            if (infinite := np.isinf(scores[:, position])).any():
                raise InputError(f"'{name}' is infinite for {listed(self.ids[infinite])}.")
        return scores

    def codes(self, name: str) -> np.ndarray:
        """Number the distinct values of a column that everyone must have, such as a family."""
        codes, _ = pd.factorize(self.column(name), sort=True)
        if (codes < 0).any():
            raise InputError(
                f"'{name}' is missing for {listed(self.ids[codes < 0])}. Everyone needs a value; "
                "give a person who belongs with nobody else a value of their own."
            )
        return np.asarray(codes)

    def exclusions(self) -> list[str]:
        """Count who was left out and why. Reports are passed on, so nobody is named."""
        return [
            Note("people_excluded", count=count, because=because(reason))
            for reason, count in Counter(self.excluded.values()).items()
            if not (self.include and is_by_rule(reason))  # each rule has its own note
        ]

    def without(self, leaving: Mapping[str, np.ndarray]) -> "Dataset":
        """Leave out the people marked under each reason, and record the first that applies.

        This copies the features, so give all the reasons at once.
        """
        gone, excluded = np.zeros(len(self.table), dtype=bool), dict(self.excluded)
        for reason, marked in leaving.items():
            excluded |= dict.fromkeys(self.ids[marked & ~gone].tolist(), reason)
            gone |= marked
        if not gone.any():
            return self
        kept = np.flatnonzero(~gone)
        return replace(
            self, X=self.X.T.take(kept, axis=1).T, table=self.table.iloc[kept], excluded=excluded
        )


def describe_features(spaces: Mapping[str, Space], n_features: int) -> str:
    """Name each task's features, for a sentence."""
    if len(spaces) > 1:
        tasks: dict[str, list[str]] = {}
        for name, space in spaces.items():
            tasks.setdefault(_phrase(space), []).append(name)
        return joined(
            f"{phrase} for {'each of ' if names[1:] else ''}{joined(names)}"
            for phrase, names in tasks.items()
        )
    return next(map(_phrase, spaces.values()), counted(n_features, "feature"))


def _phrase(space: Space) -> str:
    change = "the changes over two sessions in " if space.reading.sessions else ""
    return change + space.phrase


def words_for(spaces: Mapping[str, Space]) -> Words:
    """Return what to call the features of some tasks."""
    return next((space.words for space in spaces.values()), OF_IMAGES)


def level_codes(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Return the place of each value among some levels, or -1. Blank levels match nothing."""
    known = {level.casefold(): code for code, level in enumerate(levels) if level}
    return np.array([known.get(level_text(value).casefold(), -1) for value in column], dtype=int)


def level_text(level: object) -> str:
    """Spell a category's level, so that 1, 1.0 and "01" are the same."""
    text = str(level).strip()
    return f"{float(text):.15g}" if re.fullmatch(r"-?\d+(\.\d*)?", text) else text


def natural_order(level: object) -> list[str | float]:
    """Key levels so that "site 2" sorts before "site 10"."""
    parts = re.split(r"(\d+(?:\.\d+)?)", str(level))
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def predictor_space(spaces: Mapping[str, Space]) -> PredictorSpace | None:
    """Return the space of a study that has only predictors."""
    return space if isinstance(space := spaces.get(_PREDICTORS), PredictorSpace) else None


def shared_levels(column: pd.Series, fewest: int) -> list[str]:
    """Return the levels that so many people have, whatever their capitals."""
    texts = column.dropna().astype(object).map(level_text).astype(str)
    found = texts.groupby(texts.str.casefold()).agg(["min", "size"])
    return sorted(found.loc[found["size"] >= fewest, "min"], key=natural_order)


def with_predictors(dataset: Dataset, space: PredictorSpace) -> Dataset:
    """Make the predictors the features. A level that the space does not know is missing."""
    indicators = [_indicators(dataset.column(name), at) for name, at in space.categories.items()]
    X = np.asfortranarray(np.hstack([dataset.scores(space.numbers), *indicators]))
    return replace(dataset, X=X, spaces={_PREDICTORS: space})


def _indicators(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    codes = level_codes(column, levels)[:, None]
    return np.where(codes < 0, np.nan, codes == indicated(list(levels)))
