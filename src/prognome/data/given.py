"""Turn lists, DataFrames and stacks of matrices into people by features."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prognome.data.connectomes.arrays import UNNAMED, Stated, are_squares, arranged, read_edges
from prognome.data.connectomes.edge_order import likely_order
from prognome.data.connectomes.edge_titles import by_pairs
from prognome.data.connectomes.layout import FileLayout
from prognome.data.forms import count_nodes
from prognome.data.spaces import EdgeSpace, Space, TableSpace, tasks_of
from prognome.data.units import UNNAMED_TABLE, as_table
from prognome.errors import InputError, listed

Spaces = Mapping[str, Space]
_LOWER = "look like the lower triangles of matrices, as nilearn lists them"


def as_features(
    X: Any, people: pd.Index, spaces: Spaces, stated: Stated
) -> tuple[np.ndarray, Spaces, list[str]]:
    """Return the features, what their columns are, and notes on how they were read."""
    ids = list(map(str, people))
    is_frame = isinstance(X, pd.DataFrame)
    if isinstance(X := _as_frame(X), pd.DataFrame):
        if is_frame or set(map(str, X.index)) == set(ids):  # a Series need not be named by its id
            _require_same_rows(X.index, people)
        X = _in_named_order(X, spaces)
    is_list = isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 2
    values = X if is_list else _people_first(_numbers(X), len(ids))
    is_stack = is_list or values.ndim == 3
    if not (is_stack or values.ndim == 2) or len(values) != len(ids):
        shape = (len(X), *np.shape(X[0])) if is_list else values.shape
        raise InputError(
            "X must be people by features, or a square matrix per person, with a row for each of "
            f"the table's {len(ids)} people; its shape is {shape}."
        )
    if is_stack and stated.edge_order:
        raise InputError("'edge_order' is for vectors. Leave it out for square matrices.")
    titles, is_plain = titles_of(X), not is_stack and stated == Stated()
    if not is_stack and len(spaces) > 1:
        _require_width(values, spaces)
    if is_plain and not spaces and isinstance(X, pd.DataFrame):
        if table := as_table(X.columns, values):
            return values, {UNNAMED_TABLE: table}, []
        spaces = _named_by(titles)
    if is_plain and not _are_flat_squares(values, spaces):
        features, placed, notes = _arranged(values, titles, spaces) or (None, spaces, [])
        if features is not None:
            _require_width(features, placed)
            for name, space, columns in tasks_of(placed):
                if _has_unknown_order(space):
                    require_upper(features[:, columns], name)
            return features, placed, notes
    if not ids:
        raise InputError("The table has no people.")
    if len(spaces) > 1 and not is_stack:
        return _by_task(values, ids, spaces, stated, titles)
    name, only = next(iter(spaces.items()), (UNNAMED, None))
    if len(spaces) > 1 or not isinstance(only, EdgeSpace | None):
        raise InputError("These connectomes are one task, so 'spaces' must hold one EdgeSpace.")
    edges, found, notes = read_edges(values, ids, name, only, stated, titles)
    return edges, {name: found}, notes


def titles_of(X: Any) -> list[str]:
    """Return the titles of a DataFrame, unless they are only those that pandas gave it."""
    X = _as_frame(X)
    is_titled = isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))
    return list(map(str, X.columns)) if is_titled else []


def _as_frame(X: Any) -> Any:
    """Line up a list with a titled Series for each person."""
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, pd.Series) for row in X)):
        return X
    titles = X[0].index
    only_count = pd.api.types.is_numeric_dtype(titles) and all(
        row.index.is_monotonic_increasing for row in X
    )
    if only_count or not titles.is_unique:
        return X
    if any(len(row) != len(titles) or not titles.isin(row.index).all() for row in X):
        raise InputError("The Series in X have different titles. Give everyone the same features.")
    return pd.DataFrame([row.reindex(titles).to_numpy() for row in X], [r.name for r in X], titles)


def _named_by(titles: list[str]) -> Spaces:
    """Return a space for titles that name every pair of some nodes, and nothing else."""
    found = by_pairs(titles, FileLayout(), "X")
    if found and found.pairs and found.pairs.is_triangle and len(found.columns) == len(titles):
        return {UNNAMED: EdgeSpace(len(found.pairs.labels))}
    return {}


def _are_flat_squares(X: np.ndarray, spaces: Spaces) -> bool:
    """Doubt a space that only has the right size, unless a reader has vouched for it."""
    only = next(iter(spaces.values()), None)
    if len(spaces) != 1 or not isinstance(only, EdgeSpace):
        return False
    is_trusted = only.size == X.shape[1] and (only.reading.kind or len(X) < 2)
    return not is_trusted and are_squares(X)


def _arranged(
    X: np.ndarray, titles: list[str], spaces: Spaces
) -> tuple[np.ndarray, Spaces, list[str]] | None:
    """Put each task's edges in their space's order; None if they must be read as matrices."""
    order, found, notes = np.arange(len(titles)), dict(spaces), list[str]()
    for name, space, columns in tasks_of(spaces):
        if titles and isinstance(space, EdgeSpace):
            own = columns if len(spaces) > 1 else slice(None)
            if not (task := arranged(titles[own], space)):
                return None
            order[own], found[name], notes = order[own][task[0]], task[1], notes + task[2]
    return X if (np.diff(order) > 0).all() else X[:, order], found, notes


def require_upper(vectors: np.ndarray, task: str) -> None:
    """Refuse vectors that would be given the wrong nodes."""
    if likely_order(vectors) == "tril":
        raise InputError(
            f"The vectors of '{task}' {_LOWER}. Read as upper triangles, they would predict, but "
            'with the wrong nodes for every edge. Add edge_order="tril" to the call of Dataset; '
            'or edge_order="triu" if you are sure that they follow numpy.triu_indices.'
        )


def notes_on_order(X: np.ndarray, spaces: Spaces) -> Iterator[str]:
    """Say what was assumed of vectors whose order nobody has stated."""
    if not spaces and likely_order(X) == "tril":
        yield (
            f"The features {_LOWER}, and were used as plain numbers. To have them treated as "
            'connectomes, give a Dataset with an EdgeSpace and edge_order="tril".'
        )
    for name, space, columns in tasks_of(spaces):
        if _has_unknown_order(space) and likely_order(X[:, columns]) != "triu":
            yield (
                f"The edges of '{name}' were assumed to be in the order of numpy.triu_indices, "
                "which their values could not confirm. If the vectors come from nilearn, add "
                'edge_order="tril" to Dataset; otherwise every edge is given the wrong nodes.'
            )


def _has_unknown_order(space: Space) -> bool:
    """Whatever reads matrices records their kind, and titles that name nodes leave labels."""
    return isinstance(space, EdgeSpace) and not (space.reading.kind or space.reading.labels)


def _by_task(
    X: np.ndarray, ids: list[str], spaces: Spaces, stated: Stated, titles: list[str]
) -> tuple[np.ndarray, Spaces, list[str]]:
    features, found, notes = np.array(X, np.float32, order="F"), dict(spaces), []
    for name, space, columns in tasks_of(spaces):
        if isinstance(space, EdgeSpace):
            features[:, columns], found[name], more = read_edges(
                X[:, columns], ids, name, space, stated, titles[columns]
            )
            notes += more
    return features, found, notes


def _numbers(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        return np.asarray(X)
    try:
        if isinstance(X, pd.DataFrame):
            is_single = (X.dtypes == np.float32).all()
            return np.asarray(X.to_numpy(np.float32 if is_single else float, na_value=np.nan))
        return np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        if isinstance(X, pd.DataFrame):
            others = listed(X.select_dtypes(exclude=["number", "bool"]))
            raise InputError(f"X must hold only numbers. Move {others} to the table.") from error
        raise InputError(
            f"X must hold only numbers, and as many for every person ({error})."
        ) from error


def _people_first(values: np.ndarray, n_people: int) -> np.ndarray:
    """Turn a stack from MATLAB, which is nodes by nodes by people."""
    if values.ndim == 3 and values.shape[0] == values.shape[1] != values.shape[2] == n_people:
        return np.moveaxis(values, 2, 0)
    return values


def _require_same_rows(rows: pd.Index, people: pd.Index) -> None:
    """Go by position only if the labels agree, or one side has ids and the other just counts."""
    counting = pd.RangeIndex(len(people))
    if len(rows) != len(people) or rows.astype(str).equals(people.astype(str)):
        return
    for one, other in ((rows, people), (people, rows)):
        if one.equals(counting) and not pd.api.types.is_integer_dtype(other):
            return
    raise InputError(
        "The rows of X and of the table have different labels, or are in another order. Line them "
        "up with X.loc[table.index], or give X.to_numpy() if they are in the same order already."
    )


def _in_named_order(X: pd.DataFrame, spaces: Spaces) -> pd.DataFrame:
    names = [n for space in spaces.values() if isinstance(space, TableSpace) for n in space.names]
    is_same_set = len(set(names)) == X.shape[1] and set(names) == set(X.columns)
    return X[names] if is_same_set else X


def _require_width(X: np.ndarray, spaces: Spaces) -> None:
    described, hint = sum(space.size for space in spaces.values()), ""
    if not spaces or described == X.shape[1]:
        return
    if 0 < count_nodes(described) == count_nodes(X.shape[1]) - 1:
        hint = ' If they hold the diagonal, as nilearn\'s vectors do, add edge_order="tril".'
    raise InputError(f"The spaces describe {described} columns; X has {X.shape[1]}.{hint}")
