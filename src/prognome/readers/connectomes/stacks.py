"""Split one file that holds everyone into people, and into tasks if it has several."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from prognome.data.connectomes.edge_titles import EdgeColumns
from prognome.data.connectomes.triangles import FileLayout, Numbers, Source
from prognome.data.shapes import node_axes
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError
from prognome.readers.connectomes import hdf5, matlab
from prognome.readers.connectomes.arrays import ARRAY_SUFFIXES, pick, read_arrays
from prognome.readers.connectomes.edge_tables import read_edge_table
from prognome.readers.connectomes.person_files import is_plain_text, read_person, scale_by_name
from prognome.readers.files import reading
from prognome.readers.id_order import by_id, is_id_title, names_people, require_order
from prognome.readers.ids import loose


def read_stack(
    path: Path, layout: FileLayout, *, average_runs: bool
) -> tuple[list[Source], FileLayout]:
    """Return a source per task, and the layout with what the file itself has added to it."""
    if path.suffix.lower() in hdf5.HDF5_SUFFIXES:
        read_runs = partial(hdf5.read_datasets, path, average_runs=average_runs)
        datasets = hdf5.datasets_by_person(path, layout)
        return [{person: partial(read_runs, names) for person, names in datasets.items()}], layout
    variables, columns = _read_variables(path, layout)
    layout = columns.layout
    if has_ids := "participant_id" in variables:
        layout = replace(layout, ids=_stored_ids(variables["participant_id"], layout.ids, path))
    stack, names = matlab.conn_matrices(variables, path) or (
        pick(variables, layout.variable, path),
        None,
    )
    order = require_order(layout.ids, path)
    is_prognome_stack = stack is variables.get("edges") and "n_nodes" in variables
    if is_prognome_stack:
        _check_prognome_stack(stack, variables["n_nodes"], len(order), path)
        layout = replace(layout, edge_order=layout.edge_order or "triu", is_prognome_stack=True)
    tasks = (
        [stack] if is_prognome_stack else _people_first(stack, len(order), path, layout, has_ids)
    )
    if layout.task is not None:
        if not 1 <= layout.task <= len(tasks):
            raise InputError(f"'task' is {layout.task}, but {path} has tasks 1 to {len(tasks)}.")
        tasks = [tasks[layout.task - 1]]

    scale = "z" if is_prognome_stack or names else scale_by_name(path)

    def read(people: Any, position: int) -> list[Numbers]:
        run = columns.numbers(f"{path} ({order[position]})", people[position])
        return [replace(run, columns=names or run.columns, scale=scale)]

    return [by_id(order, path, partial(read, people)) for people in tasks], layout


def _read_variables(path: Path, layout: FileLayout) -> tuple[dict[str, Any], EdgeColumns]:
    """Return a file's arrays, with any ids under ``participant_id``, and what its titles say."""
    if is_plain_text(path):
        edges, ids, columns = read_edge_table(path, layout)
        return {path.name: edges} | ({"participant_id": np.array(ids)} if ids else {}), columns
    untitled = EdgeColumns([], layout)
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return {path.name: read_person(path, layout).values}, untitled
    variables = read_arrays(path)
    for name in (name for name in variables if is_id_title(name, layout.id_column)):
        is_list = isinstance(stored := variables[name], list)
        ids = [str(item).strip() for item in (stored if is_list else np.ravel(stored))]
        if names_people(ids, layout.known_ids):
            return {"participant_id": ids} | variables, untitled
    return variables, untitled


def _stored_ids(stored: Any, stated: Sequence[str] | None, path: Path) -> list[str]:
    if stored is None:
        raise InputError(
            f"In {path}, 'participant_id' is not among the plain arrays. Save it as text."
        )
    ids = [person.strip() for person in np.ravel(stored).astype(str).tolist()]
    if "" in ids:
        raise InputError(f"In {path}, person {ids.index('') + 1} of {len(ids)} has no id.")
    if stated is not None and list(map(loose, stated)) != list(map(loose, ids)):
        raise InputError(
            f"{path} holds its own ids, in another order than 'ids' says. Remove 'ids'."
        )
    return ids


def _check_prognome_stack(
    edges: np.ndarray, n_nodes: np.ndarray, n_people: int, path: Path
) -> None:
    with reading(path, "a stack whose 'n_nodes' is one whole number", TypeError):
        count = int(np.asarray(n_nodes).item())
    expected = (n_people, EdgeSpace(count).size)
    if edges.shape != expected:
        raise InputError(
            f"{path}: {n_people} ids and {count} nodes call for 'edges' of shape {expected}; "
            f"it has shape {edges.shape}."
        )


def _people_first(
    stack: Any, n_people: int, path: Path, layout: FileLayout, has_ids: bool
) -> list[Any]:
    """Return, per task, something indexed by person."""
    if n_people == 1 and not isinstance(stack, list) and 1 not in stack.shape:
        stack = stack[None]  # MATLAB drops an axis of one
    shape = (len(stack),) if isinstance(stack, list) else stack.shape
    nodes = node_axes(stack, path) if len(shape) > 2 and not layout.is_series else ()
    people = [axis for axis, size in enumerate(shape) if size == n_people and axis not in nodes]
    if not people or len(shape) > (3 if layout.is_series else 4):
        raise InputError(f"{path} has shape {shape}, which does not fit its {n_people} ids.")
    if isinstance(stack, list):
        return [stack]
    axis = people[0]
    if len(people) > 1 and not (has_ids and axis == 0):
        raise InputError(
            f"{path} has shape {shape}, where more than one axis could be its {n_people} people. "
            "Save a file per person, or an .npz with people first and 'participant_id'."
        )
    if stack.ndim < 4:
        return [np.moveaxis(stack, axis, 0)]
    (tasks,) = set(range(4)) - {axis, *nodes}
    return list(np.moveaxis(stack, (tasks, axis), (0, 1)))
