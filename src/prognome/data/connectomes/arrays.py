"""Read connectomes that are given in Python, by the rules for files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from prognome.data.choices import Directions, EdgeOrder, Values, Zeros
from prognome.data.connectomes.edge_lists import read_edge_list
from prognome.data.connectomes.edge_order import ORDERS, holds_diagonal
from prognome.data.connectomes.edge_titles import EdgeColumns, by_pairs, by_titles
from prognome.data.connectomes.layout import FileLayout, Numbers
from prognome.data.connectomes.matrices import Matrices
from prognome.data.connectomes.nodes import NodeOrder
from prognome.data.connectomes.shapes import is_flat_square
from prognome.data.connectomes.triangles import to_triangle
from prognome.data.forms import count_nodes
from prognome.data.labels import respelled
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, joined, listed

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


def read_edges(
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


def arranged(titles: list[str], space: EdgeSpace) -> tuple[list[int], EdgeSpace, list[str]] | None:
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
        if not (found.pairs and found.pairs.is_triangle):
            return None
        if not len(found.columns) == len(titles) == space.size:
            return None
        run = to_triangle(found.numbers("X", np.arange(len(titles))), layout)
        order = NodeOrder(_node_table(space), run, layout.trained)
        run = run if (places := order.places(run)) is None else run.placed(places, order.size)
        columns, notes = run.edges.astype(int).tolist(), order.notes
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


def are_squares(vectors: Sequence[Any] | np.ndarray) -> bool:
    """Tell whether each row is a whole matrix."""
    return any(is_flat_square(np.asarray(row)) for row in vectors[:3])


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
