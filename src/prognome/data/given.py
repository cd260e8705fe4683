"""Turn lists, DataFrames and stacks of matrices into people by features."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prognome.data.connectomes.arrays import UNNAMED, Stated, read_edges
from prognome.data.connectomes.edge_order import likely_order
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
    if isinstance(X, pd.DataFrame):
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
    if not is_stack and (stated == Stated() or len(spaces) > 1):
        _require_width(values, spaces)
    if not is_stack and stated == Stated():
        if not spaces and isinstance(X, pd.DataFrame) and (table := as_table(X.columns, values)):
            return values, {UNNAMED_TABLE: table}, []
        for name, space, columns in tasks_of(spaces):
            if _has_unknown_order(space):
                require_upper(values[:, columns], name)
        return values, spaces, []
    if not ids:
        raise InputError("The table has no people.")
    if len(spaces) > 1 and not is_stack:
        return _by_task(values, ids, spaces, stated)
    name, only = next(iter(spaces.items()), (UNNAMED, None))
    if len(spaces) > 1 or not isinstance(only, EdgeSpace | None):
        raise InputError("These connectomes are one task, so 'spaces' must hold one EdgeSpace.")
    edges, found, notes = read_edges(values, ids, name, only, stated)
    return edges, {name: found}, notes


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
    """Whatever reads matrices records their kind."""
    return isinstance(space, EdgeSpace) and space.reading.kind is None


def _by_task(
    X: np.ndarray, ids: list[str], spaces: Spaces, stated: Stated
) -> tuple[np.ndarray, Spaces, list[str]]:
    features, found, notes = np.array(X, np.float32, order="F"), dict(spaces), []
    for name, space, columns in tasks_of(spaces):
        if isinstance(space, EdgeSpace):
            features[:, columns], found[name], more = read_edges(
                X[:, columns], ids, name, space, stated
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
