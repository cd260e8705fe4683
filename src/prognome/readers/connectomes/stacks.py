"""Split one file that holds everyone into people, and into tasks if it has several."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from prognome.data.connectomes.edge_lists import WIDEST_LIST, find_ends
from prognome.data.connectomes.edge_titles import EdgeColumns, by_pairs, by_titles
from prognome.data.connectomes.triangles import FileLayout, Numbers, Source
from prognome.data.labels import are_consecutive, are_positions, counts_rows
from prognome.data.shapes import node_axes
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, listed
from prognome.readers.connectomes.arrays import (
    ARRAY_SUFFIXES,
    HDF5_SUFFIXES,
    brain_data,
    chosen_tasks,
    datasets_by_person,
    read_arrays,
    read_datasets,
)
from prognome.readers.connectomes.cohort import mark_kept
from prognome.readers.connectomes.person_files import is_plain_text, read_person, scale_by_name
from prognome.readers.connectomes.text import TextGrid, are_whole_numbers
from prognome.readers.files import reading
from prognome.readers.id_order import by_id, id_positions, is_id_title, names_people, require_order
from prognome.readers.ids import loose
from prognome.readers.tables.cells import is_number, measurements, plain, tidy
from prognome.text.notes import Note

# What pandas, R and people write above a column that only numbers the rows.
_COUNTER_TITLE = re.compile(r"|unnamed: 0|\.\.\.1|x|index|row|#")
_ROWS_JUDGED = 5


def read_stack(
    path: Path, layout: FileLayout, *, average_runs: bool
) -> tuple[list[Source], FileLayout]:
    """Return a source per task, and the layout with what the file itself has added to it."""
    if path.suffix.lower() in HDF5_SUFFIXES:
        read_runs = partial(read_datasets, path, average_runs=average_runs)
        datasets = datasets_by_person(path, layout)
        return [{person: partial(read_runs, names) for person, names in datasets.items()}], layout
    variables, columns = _read_variables(path, layout)
    layout = columns.layout
    if has_ids := "participant_id" in variables:
        layout = replace(layout, ids=_stored_ids(variables["participant_id"], layout.ids, path))
    stack, names = brain_data(variables, layout.variable, path)
    order, scale = require_order(layout.ids, path), "z" if names else scale_by_name(path)
    if stack is variables.get("edges") and "n_nodes" in variables:
        _check_prognome_stack(stack, variables["n_nodes"], len(order), path)
        layout = replace(layout, edge_order=layout.edge_order or "triu", is_prognome_stack=True)
        tasks, scale = [stack], "z"
    else:
        tasks = _people_first(stack, len(order), path, layout, has_ids)
    tasks = chosen_tasks(tasks, layout, path)

    def read(people: Any, position: int) -> list[Numbers]:
        run = columns.numbers(f"{path} ({order[position]})", people[position])
        return [replace(run, columns=names or run.columns, scale=scale)]

    return [by_id(order, path, partial(read, people)) for people in tasks], layout


def _read_variables(path: Path, layout: FileLayout) -> tuple[dict[str, Any], EdgeColumns]:
    """Return a file's arrays, with any ids under ``participant_id``, and what its titles say."""
    if is_plain_text(path):
        edges, ids, columns = _read_edge_table(path, layout)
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


def _check_prognome_stack(edges: Any, n_nodes: Any, n_people: int, path: Path) -> None:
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


def _read_edge_table(path: Path, layout: FileLayout) -> tuple[np.ndarray, list[str], EdgeColumns]:
    """Return the edges, any ids that the file gives, and how to read a person's row of them."""
    grid = TextGrid(path)
    titles = grid.header or [""] * grid.width
    wanted = np.flatnonzero(mark_kept(grid.width, grid.header, layout.drop, path)).tolist()
    tops = [row.cells for row in islice(grid.rows(), _ROWS_JUDGED)]
    is_text = [
        2 * sum(not is_number(tidy(cell)) for cell in cells) > len(cells)
        for cells in zip(*tops, strict=True)
    ]
    numeric = [i for i in wanted if not is_text[i] and (titles[i] or not grid.header)]
    layout = replace(layout, drop=())
    titled_as_ids = [i for i in id_positions(titles, layout.id_column) if i in wanted]
    numeric_titles = [titles[i] for i in numeric]
    only_count = are_positions([title for title in numeric_titles if title.isdecimal()])
    if not (titled_as_ids or only_count) and names_people(numeric_titles, layout.known_ids):
        return _by_column(grid, numeric, [i for i in wanted if is_text[i]], layout)
    if grid.width <= WIDEST_LIST and find_ends(grid.columns(range(grid.width))):
        raise InputError(
            f"{path} is a list with a row for each edge. Save a list for each person, and put "
            "{id} in the pattern; or make a table with a row for each person and a column for each "
            "edge, under titles such as insula~caudate."
        )
    numeric = _without_counters(grid, [i for i in numeric if i not in titled_as_ids], tops)
    if not (found := by_pairs([titles[i] for i in numeric], layout, path.name)):
        numeric = _edge_columns(grid, numeric, layout)
        found = EdgeColumns(list(range(len(numeric))), layout)
        if grid.header and (layout.ids is None or len(layout.ids) != len(numeric)):
            family = [titles[i] for i in numeric]
            found = by_pairs(family, layout, path.name) or by_titles(family, layout, str(path))
    edges, layout = [numeric[i] for i in found.columns], found.layout
    others = sorted(set(wanted) - set(edges))
    id_position = _id_position(grid, titled_as_ids, others, layout)
    if unused := [titles[i] or f"column {i + 1}" for i in others if i != id_position]:
        note = Note("columns_beside_edges", file=path.name, titles=unused)
        found = replace(found, layout=replace(layout, notes=(*layout.notes, note)))
    values = grid.numbers(edges)
    if id_position is None:
        return values, [], found
    ids = np.array(grid.column(id_position))
    filled = (ids != "") | ~np.isnan(values).all(axis=1)
    return values[filled], ids[filled].tolist(), found


def _by_column(
    grid: TextGrid, numeric: list[int], texts: list[int], layout: FileLayout
) -> tuple[np.ndarray, list[str], EdgeColumns]:
    """Read a column per person. Each row may be titled in one column, or by its nodes in two."""
    titles, known = grid.header or [], set(map(loose, layout.known_ids))
    first = next(i for i in numeric if loose(titles[i]) in known)
    last = [i for i in numeric[-3:] if loose(titles[i]) not in known]
    beside = sorted({*range(min(first, WIDEST_LIST)), *texts[:WIDEST_LIST], *last})
    cells = dict(zip(beside, grid.columns(beside), strict=True))
    labels = {i: each for i, each in cells.items() if i in texts or are_whole_numbers(each)}
    ends, found = _titled_rows(labels, texts, layout, grid.path)
    people = _without_counters(grid, [i for i in numeric if i not in ends], [])
    values = grid.numbers(people).T
    found = found or EdgeColumns(list(range(values.shape[1])), layout)
    return values[:, found.columns], [titles[i] for i in people], found


def _titled_rows(
    labels: dict[int, list[str]], texts: list[int], layout: FileLayout, path: Path
) -> tuple[Sequence[int], EdgeColumns | None]:
    """Return the columns that say which edge each row holds, and what they say."""
    names = [i for i in reversed(labels) if i in texts]
    for ends in (*reversed(list(pairwise(labels))), *zip(names)):
        joined = ["~".join(row) for row in zip(*(labels[i] for i in ends), strict=True)]
        if len(set(joined)) == len(joined) and (found := by_pairs(joined, layout, path.name)):
            return ends, found
    numbered = [i for i in labels if are_consecutive(labels[i]) and not layout.old_model]
    for at in (*names, *reversed(numbered)):
        if len(set(labels[at])) == len(labels[at]):
            return [at], by_titles(labels[at], layout, str(path))
    return [], None


def _without_counters(grid: TextGrid, columns: list[int], tops: list[list[str]]) -> list[int]:
    """Leave out row numbers, which programs put before or after the rest under any title."""
    outer = [i for i in {*columns[:3], *columns[-2:]} if are_whole_numbers([r[i] for r in tops])]
    counters = set()
    for position, cells in zip(outer, grid.columns(outer) if outer else (), strict=True):
        if counts_rows(np.array([min(measurements(c).values(), default=np.nan) for c in cells])):
            counters.add(position)
    return [i for i in columns if i not in counters]


def _edge_columns(grid: TextGrid, columns: list[int], layout: FileLayout) -> list[int]:
    """Pick the largest family of columns that are as many as a matrix has edges."""
    titles = grid.header
    if titles is None:
        # One column too many is a counter or numeric ids.
        has_spare = columns[:1] == [0] and _could_count_people(grid.column(0), len(columns))
        return columns[1:] if has_spare else columns
    columns = [i for i in columns if not _COUNTER_TITLE.fullmatch(plain(titles[i]))]
    for family in _families({i: titles[i] for i in columns}):
        if 2 * len(family) > len(columns) and _fits_a_matrix(len(family)):
            return family
    if layout.ids is not None and len(layout.ids) == len(columns):
        return columns  # a column per person
    names = [titles[i] for i in columns]
    raise InputError(
        f"{grid.path} has {len(names)} columns of numbers, which are not the edges of any matrix. "
        f"They begin with {listed(names[:4])}, and end with {listed(names[-2:])}. Name those that "
        'are not edges in its [brain] section, as in drop = ["age", "beta_*"]. If they are only '
        "some of the edges, name the file under 'table' in place of 'connectomes'."
    )


def _families(titles: dict[int, str]) -> Iterator[list[int]]:
    """Yield the columns numbered alike (e1, e2), all of them, then those joined alike (A-B)."""
    shapes = {i: re.sub(r"\d+", "0", title) for i, title in titles.items()}
    for usual, _ in Counter(shapes.values()).most_common(1):
        yield [i for i in titles if shapes[i] == usual]
    yield list(titles)
    for mark in sorted(set(re.findall(r"[\W_]+", "a".join(titles.values())))):
        yield [i for i in titles if mark in titles[i]]


def _fits_a_matrix(count: int) -> bool:
    return count > 2 and any(math.isqrt(n) ** 2 == n for n in (count, 1 + 8 * count))


def _could_count_people(cells: list[str], width: int) -> bool:
    if not are_whole_numbers(cells) or len(set(cells)) < len(cells):
        return False
    numbers = list(map(float, cells))
    is_sorted = len(cells) > 3 and numbers == sorted(numbers)
    return is_sorted or (_fits_a_matrix(width - 1) and not _fits_a_matrix(width))


def _id_position(
    grid: TextGrid, titled_as_ids: Sequence[int], others: Sequence[int], layout: FileLayout
) -> int | None:
    """Go by the title. Without a known one, a column must hold the table's ids, or be text."""
    if titled_as_ids:
        title = (grid.header or [])[titled_as_ids[0]]
        if plain(title) == plain(layout.id_column) or len(titled_as_ids) == 1:
            return titled_as_ids[0]
    columns = {i: grid.column(i) for i in titled_as_ids or others[:3]}
    for position, cells in columns.items():
        if names_people(cells, layout.known_ids):
            return position
    for position, cells in columns.items():
        title = grid.header[position] if grid.header else ""
        is_text = not all(map(is_number, cells))
        may_be_ids = is_text or (position == 0 and are_whole_numbers(cells))
        if len(set(cells)) < len(cells) or not may_be_ids:
            continue
        if is_text or not are_positions(cells):
            return position
        if not _COUNTER_TITLE.fullmatch(plain(title)):
            raise InputError(
                f"In {grid.path}, '{title}' could hold ids or only number the rows. If it holds "
                f"ids, rename it '{layout.id_column}'. If not, add drop = [\"{title}\"] to its "
                "[brain] section."
            )
    return None
