"""Read connectomes that are given in Python, by the rules for files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from prognome.data.choices import Directions, EdgeOrder, Values, Zeros
from prognome.data.connectomes.edge_order import ORDERS, holds_diagonal
from prognome.data.connectomes.layout import FileLayout, Numbers
from prognome.data.connectomes.matrices import Matrices
from prognome.data.forms import count_nodes
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, joined

# The name of the task, if the user gives none.
UNNAMED = "connectomes"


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
    has_diagonal = np.ndim(people[0]) == 1 and _has_diagonal(people, space, stated.edge_order)

    def numbers(person: str, given: Any) -> list[Numbers]:
        source = f"The connectome of {person}"
        values = np.asarray(given, dtype=float)
        values = _matrix(values, stated.edge_order) if has_diagonal else values
        return [Numbers(source, values, _labels(given, source))]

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
    settings = {"edge_order": stated.edge_order, "values": stated.values, **matrices.settings}
    return X, replace(found, reading=replace(found.reading, settings=settings)), matrices.notes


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


def _labels(matrix: Any, source: str) -> list[str] | None:
    if not isinstance(matrix, pd.DataFrame):
        return None
    rows, columns = (list(map(str, axis)) for axis in matrix.axes)
    if rows != columns and set(rows) == set(columns):
        raise InputError(f"{source} has its rows in another order than its columns.")
    return None if isinstance(matrix.columns, pd.RangeIndex) else columns


def _node_table(space: EdgeSpace | None) -> pd.DataFrame | None:
    """Number the rows, since an ``EdgeSpace`` lists its nodes in the order of the matrices."""
    if space is None or space.nodes is None:
        return None
    return space.nodes.assign(node=space.names, position=np.arange(len(space.nodes)))
