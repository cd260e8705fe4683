"""Turn lists, DataFrames and stacks of matrices into people by features.

Connectomes that are given in Python are read by the rules for files.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from prognome.data.choices import Directions, EdgeOrder, Values, Zeros
from prognome.data.connectomes.edge_lists import read_edge_list
from prognome.data.connectomes.edge_titles import EdgeColumns, by_pairs, by_titles
from prognome.data.connectomes.matrices import Matrices
from prognome.data.connectomes.nodes import NodeOrder
from prognome.data.connectomes.triangles import FileLayout, Numbers, to_triangle
from prognome.data.labels import respelled
from prognome.data.shapes import ORDERS, are_squares, count_nodes, holds_diagonal, likely_order
from prognome.data.spaces import EdgeSpace, Space, tasks_of
from prognome.data.spaces.table import UNNAMED_TABLE, as_table, measure_names
from prognome.errors import InputError, joined, listed
from prognome.text.notes import Note

Spaces = Mapping[str, Space]
# The name of the task, if the user gives none.
UNNAMED = "connectomes"
# The recorded order of edges that their titles have moved.
BY_TITLES = "titles"


@dataclass(frozen=True)
class Stated:
    """What the user says of some arrays. Each means what it does in a ``[brain]`` section."""

    edge_order: EdgeOrder | None = None
    values: Values | None = None
    directions: Directions | None = None
    zeros: Zeros | None = None

    def __post_init__(self) -> None:
        kinds = (EdgeOrder, Values, Directions, Zeros)
        for (key, given), kind in zip(asdict(self).items(), kinds, strict=True):
            if given not in (None, *get_args(kind)):
                choices = joined((f'"{choice}"' for choice in get_args(kind)), " or ")
                raise InputError(f"'{key}' must be {choices}; it is {given!r}.")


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
    are_vectors = is_plain and not _are_flat_squares(values, spaces)
    if are_vectors and (placed := _arranged(values, titles, spaces)):
        return placed
    if not ids:
        raise InputError("The table has no people.")
    if len(spaces) > 1 and not is_stack:
        return _by_task(values, ids, spaces, stated, titles)
    name, only = next(iter(spaces.items()), (UNNAMED, None))
    if len(spaces) > 1 or not isinstance(only, EdgeSpace | None):
        raise InputError("These connectomes are one task, so 'spaces' must hold one EdgeSpace.")
    edges, found, notes = _read_edges(values, ids, name, only, stated, titles)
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
    is_triangle = found and _is_triangle(found, titles)
    return {UNNAMED: EdgeSpace(count_nodes(len(titles)))} if is_triangle else {}


def _is_triangle(found: EdgeColumns, titles: list[str]) -> bool:
    """Tell whether the titles give every edge once, and nothing else."""
    pairs = found.pairs
    return bool(pairs and len(pairs.labels) == count_nodes(len(titles)) and not pairs.absent())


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
            if not (task := _arranged_task(titles[own], space)):
                return None
            order[own], found[name], notes = order[own][task[0]], task[1], notes + task[2]
    X = X if (np.diff(order) > 0).all() else X[:, order]
    _require_width(X, found)
    for name, space, columns in tasks_of(found):
        if _has_unknown_order(space):
            require_upper(X[:, columns], name)
    return X, found, notes


def require_upper(vectors: np.ndarray, task: str) -> None:
    """Refuse vectors that would be given the wrong nodes."""
    if likely_order(vectors) == "tril":
        raise InputError(
            f"The vectors of '{task}' look like the lower triangles of matrices, as nilearn lists "
            "them. Read as upper triangles, they would predict, but with the wrong nodes for every "
            'edge. Add edge_order="tril" to the call of Dataset; or edge_order="triu" if you are '
            "sure that they follow numpy.triu_indices."
        )


def notes_on_order(X: np.ndarray, spaces: Spaces) -> Iterator[str]:
    """Say what was assumed of vectors whose order nobody has stated."""
    if not spaces and likely_order(X) == "tril":
        yield Note("lower_triangles_as_numbers")
    for name, space, columns in tasks_of(spaces):
        if _has_unknown_order(space) and likely_order(X[:, columns]) != "triu":
            yield Note("edge_order_assumed", task=name)


def _has_unknown_order(space: Space) -> bool:
    """Whatever reads matrices records their kind, and titles that name nodes leave labels."""
    return isinstance(space, EdgeSpace) and not (space.reading.kind or space.reading.labels)


def _by_task(
    X: np.ndarray, ids: list[str], spaces: Spaces, stated: Stated, titles: list[str]
) -> tuple[np.ndarray, Spaces, list[str]]:
    features, found, notes = np.array(X, np.float32, order="F"), dict(spaces), []
    for name, space, columns in tasks_of(spaces):
        if isinstance(space, EdgeSpace):
            features[:, columns], found[name], more = _read_edges(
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
    names = measure_names(spaces)
    is_same_set = len(set(names)) == X.shape[1] and set(names) == set(X.columns)
    return X[names] if is_same_set else X


def _require_width(X: np.ndarray, spaces: Spaces) -> None:
    described, hint = sum(space.size for space in spaces.values()), ""
    if not spaces or described == X.shape[1]:
        return
    if 0 < count_nodes(described) == count_nodes(X.shape[1]) - 1:
        hint = ' If they hold the diagonal, as nilearn\'s vectors do, add edge_order="tril".'
    raise InputError(f"The spaces describe {described} columns; X has {X.shape[1]}.{hint}")


def _read_edges(
    people: Sequence[Any] | np.ndarray,
    ids: Sequence[str],
    name: str,
    space: EdgeSpace | None,
    stated: Stated,
    titles: Sequence[str] = (),
) -> tuple[np.ndarray, EdgeSpace, list[str]]:
    """Return people by edges, their space and notes, from a matrix or a vector per person.

    The space of a saved model, or of another dataset, says how its own matrices were read.
    """
    trained = space if space and space.reading.kind else None
    if trained and not stated.zeros:
        stated = replace(stated, zeros=trained.reading.settings.get("zeros"))  # type: ignore[arg-type]
    layout = FileLayout(
        nodes=_node_table(space),
        values=stated.values,
        edge_order=stated.edge_order,
        directions=stated.directions,
        zeros_are_missing=stated.zeros and stated.zeros == "missing",
        trained=trained,
        where="the call of Dataset",
    )
    columns = EdgeColumns([], layout)
    if titles:
        columns = by_pairs(titles, layout, "X") or by_titles(titles, layout, "X")
        if others := [titles[i] for i in sorted({*range(len(titles))} - {*columns.columns})]:
            raise InputError(f"X must hold only edges. Move {listed(others)} to the table.")
        people, layout = np.asarray(people)[:, columns.columns], columns.layout
    is_vector = np.ndim(people[0]) == 1 and not (columns.pairs or are_squares(people))
    has_diagonal = is_vector and _has_diagonal(people, space, layout.edge_order)

    def numbers(person: str, given: Any) -> list[Numbers]:
        source = f"The connectome of {person}"
        if isinstance(given, pd.DataFrame):
            return [_of_frame(given, source)]
        values = np.asarray(given, dtype=float)
        values = _matrix(values, layout.edge_order) if has_diagonal else values
        return [columns.numbers(source, values)]

    source = {who: partial(numbers, who, given) for who, given in zip(ids, people, strict=True)}
    matrices = Matrices(source, layout, name)
    found = matrices.space(ids)
    if space and found.n_nodes != space.n_nodes:
        raise InputError(
            f"The space of '{name}' has {space.n_nodes} nodes; the connectomes have "
            f"{found.n_nodes}."
        )
    X = np.empty((len(ids), found.size), np.float32, order="F")
    for row, person in enumerate(ids):
        X[row] = matrices.read(person)
    matrices.finish()
    is_moved = columns.pairs or columns.columns != sorted(columns.columns)
    order = BY_TITLES if is_moved else stated.edge_order
    settings = {"edge_order": order, "values": stated.values, **matrices.settings}
    return X, replace(found, reading=replace(found.reading, settings=settings)), matrices.notes


def _arranged_task(
    titles: list[str], space: EdgeSpace
) -> tuple[list[int], EdgeSpace, list[str]] | None:
    """Return the column of each edge, the space with its titles, and notes.

    None if moving columns is not enough, and the values must be read as matrices are.
    """
    reading, nodes, notes = space.reading, space.nodes, []
    if reading.kind and reading.titles is None:
        return list(range(len(titles))), space, []
    if reading.kind and is_titled(titles, space):
        return None
    layout = FileLayout(trained=None if reading.titles is None else space)
    if found := by_pairs(titles, layout, "X"):
        if not (_is_triangle(found, titles) and len(titles) == space.size):
            return None
        run = to_triangle(found.numbers("X", np.arange(len(titles))), layout)
        order = NodeOrder(_node_table(space), run, layout.trained)
        columns, notes = order.arranged(run).edges.astype(int).tolist(), order.notes
        nodes = order.nodes if nodes is None else nodes
        reading = replace(reading, labels=list(order.labels or ()), is_ordered=order.is_ordered)
    else:
        columns = by_titles(titles, layout, "X").columns
    if columns != sorted(columns):
        reading = replace(reading, settings=reading.settings | {"edge_order": BY_TITLES})
    reading = replace(reading, titles=[titles[i] for i in columns])
    return columns, replace(space, nodes=nodes, reading=reading), notes


def is_titled(titles: Sequence[str], space: EdgeSpace) -> bool:
    """Tell whether titles say which edges they are: they name nodes, or are a space's own."""
    known = space.reading.titles or []
    is_known = known and set(respelled(titles, known)) == set(known)
    return bool(is_known or by_pairs(titles, FileLayout(), "X"))


def _has_diagonal(vectors: Any, space: EdgeSpace | None, order: str | None) -> bool:
    width = len(vectors[0])
    if order is None:
        raise InputError(f"To read vectors as connectomes, say their order: add {ORDERS}.")
    if not (n_nodes := count_nodes(width)):
        raise InputError(f"X has {width:,} columns, which are not the edges of any matrix.")
    if space:
        return space.n_nodes == n_nodes - 1
    if any(holds_diagonal(vector, n_nodes - 1, order) for vector in vectors):
        return True
    raise InputError(
        f"{width:,} values are the edges of {n_nodes} nodes, or those of {n_nodes - 1} nodes with "
        f'the diagonal. Give the number of nodes, as in spaces={{"rest": EdgeSpace({n_nodes})}}.'
    )


def _matrix(vector: np.ndarray, order: str | None) -> np.ndarray:
    """Unfold a vector that holds the diagonal."""
    n_nodes = count_nodes(len(vector)) - 1
    matrix, lower = np.empty((n_nodes, n_nodes)), np.tri(n_nodes, dtype=bool)
    half = lower if order == "tril" else lower.T
    matrix[half] = matrix.T[half] = vector
    if order == "tril" and not np.allclose(matrix.diagonal(), 1):
        np.fill_diagonal(matrix, matrix.diagonal() * np.sqrt(2))  # nilearn divides it by this
    return matrix


def _of_frame(frame: pd.DataFrame, source: str) -> Numbers:
    """Read a labelled matrix, or a list of edges."""

    def read(columns: int | slice) -> np.ndarray:
        try:
            return np.asarray(frame.iloc[:, columns], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{source} must be a matrix of numbers, or have the columns node, node and weight."
            ) from error

    rows, columns = (
        None if isinstance(a, pd.RangeIndex) else list(map(str, a)) for a in frame.axes
    )
    edges = read_edge_list(source, frame.to_numpy().T, columns, None, read)
    has_labels = columns or not pd.api.types.is_numeric_dtype(frame.index)
    return edges or Numbers(source, read(slice(None)), columns, rows if has_labels else None)


def _node_table(space: EdgeSpace | None) -> pd.DataFrame | None:
    """Number the rows, since an ``EdgeSpace`` lists its nodes in the order of the matrices."""
    if space is None or space.nodes is None:
        return None
    return space.nodes.assign(node=space.names, position=np.arange(len(space.nodes)))
