"""Read one text file that holds everyone's edges, and find the ids in it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from prognome.data.connectomes.edge_lists import WIDEST_LIST, find_ends
from prognome.data.connectomes.edge_titles import EdgeColumns, by_pairs, by_titles
from prognome.data.connectomes.triangles import FileLayout
from prognome.data.labels import are_consecutive, are_positions, counts_rows
from prognome.errors import InputError, listed
from prognome.readers.connectomes.dropping import mark_kept
from prognome.readers.connectomes.text import TextGrid, are_whole_numbers
from prognome.readers.id_order import id_positions, names_people
from prognome.readers.ids import loose
from prognome.readers.tables.numbers import is_number, measurements
from prognome.readers.tables.table import plain, tidy

# What pandas, R and people write above a column that only numbers the rows.
_COUNTER_TITLE = re.compile(r"|unnamed: 0|\.\.\.1|x|index|row|#")
_ROWS_JUDGED = 5


def read_edge_table(path: Path, layout: FileLayout) -> tuple[np.ndarray, list[str], EdgeColumns]:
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
        note = f"These columns of {path.name} are not edges, and were left out: {listed(unused)}."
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
    counters = [
        position
        for position, cells in zip(outer, grid.columns(outer) if outer else (), strict=True)
        if counts_rows(np.array([min(measurements(c).values(), default=np.nan) for c in cells]))
    ]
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
        if len(set(cells)) < len(cells) or (all(map(is_number, cells)) and position):
            continue
        if not all(map(is_number, cells)) or (
            are_whole_numbers(cells) and not are_positions(cells)
        ):
            return position
        if are_whole_numbers(cells) and not _COUNTER_TITLE.fullmatch(plain(title)):
            raise InputError(
                f"In {grid.path}, '{title}' could hold ids or only number the rows. If it holds "
                f"ids, rename it '{layout.id_column}'. If not, add drop = [\"{title}\"] to its "
                "[brain] section."
            )
    return None
