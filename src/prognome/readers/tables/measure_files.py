"""Open a table of regional measures, and find the column that says whose they are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prognome.errors import InputError, listed
from prognome.readers.id_order import is_id_title
from prognome.readers.ids import count_people, ids_in, loose
from prognome.readers.tables.cells import is_number
from prognome.readers.tables.reader import NoSuchColumnError, read_sheets, tables_in
from prognome.readers.tables.table import HEADER_WITHIN, Row, Table, cells_at, from_header

# The first cell, such as lh.aparc.a2009s.thickness or Measure:volume. R writes Measure.volume.
CORNER = re.compile(r"(?P<side>[lr]h)\.\S+\.(?P<measure>\w+)|Measure[:.]\w+", re.IGNORECASE)
_NOT_REGIONS = ("", "etiv", "brainsegvolnotvent")


def read_measure_table(
    path: Path, id_column: str, known_ids: Sequence[str], decimal: str | None = None
) -> Table:
    """Read it under the study's id column, or else FreeSurfer's, or the one that holds the ids."""
    try:
        return _only(tables_in(path, *read_sheets(path, id_column), id_column, decimal))
    except NoSuchColumnError:
        sheets, delimiter = read_sheets(path, None)
    if delimiter and all(len(row.cells) < 2 for row in sheets[""]):
        sheets = {"": [Row(row.line, "".join(row.cells).split()) for row in sheets[""]]}

    def under(title: str) -> Table:
        return _only(tables_in(path, sheets, delimiter, title, decimal))

    tops = [row.cells for rows in sheets.values() for row in rows[:HEADER_WITHIN]]
    if corners := [cell for cells in tops for cell in cells if CORNER.fullmatch(cell)]:
        return _from_freesurfer(under(corners[0]), known_ids)
    usual = [cell for cells in tops for cell in cells if is_id_title(cell, id_column)]
    titled = under(usual[0]) if usual else None
    if titled and _are_ids(titled.ids, known_ids):
        return titled
    for name, rows in sheets.items():
        rows = list(from_header(rows))
        if (position := _id_position(path, rows, id_column, known_ids)) is not None:
            rows[0].cells[position] = title = rows[0].cells[position] or id_column
            sheets[name] = rows
            return under(title)
    if not titled:
        header = max(tops, key=len, default=[])
        raise InputError(
            f"{path} has no column '{id_column}', and no other that plainly holds the ids "
            f"({listed(known_ids, 3)}). Its columns are {listed(filter(None, header), 4)}. It "
            "needs a row per person, and that title over their ids."
        )
    return titled


def _are_ids(cells: Sequence[str], known_ids: Sequence[str]) -> bool:
    """Judge by the values alone. Small numbers prove nothing, since row numbers match them too."""
    cells = list(filter(None, cells))
    numbers = list(filter(is_number, cells))
    if 2 * len(numbers) > len(cells):  # a footer may be text
        if not all(loose(cell).isdecimal() for cell in numbers) or len({*numbers}) < len(numbers):
            return False
        is_padded = any(cell.startswith("0") and cell[1:].isdecimal() for cell in numbers)
        if not is_padded and any(float(loose(cell)) <= len(cells) for cell in numbers):
            return False
    return 2 * count_people(cells, known_ids) > min(len(cells), len(known_ids))


def _id_position(
    path: Path, rows: Sequence[Row], id_column: str, known_ids: Sequence[str]
) -> int | None:
    titles = rows[0].cells if rows else []
    columns = {at: cells_at(rows[1:], at) for at in range(len(titles))}
    found = {
        at: list(map(loose, ids_in(cells, known_ids, str(path))))
        for at, cells in columns.items()
        if _are_ids(cells, known_ids) and not count_people([titles[at]], known_ids)
    }
    known = set(map(loose, known_ids))
    if any(len(known.intersection(row)) > 1 for row in zip(*found.values(), strict=True)):
        raise InputError(
            f"In {path}, the columns {listed(titles[at] or at + 1 for at in found)} name different "
            f"people in the same row. Give the title '{id_column}' to the one that says whose "
            "measures they are."
        )
    return next(iter(found), None)


def _only(sheets: dict[str, Table]) -> Table:
    first, *others = sheets.values()
    if others:
        raise InputError(
            f"Several sheets of {first.path} could be the table: {listed(sheets)}. Save each that "
            "holds brain measures as a file of its own, and list those files in 'table'."
        )
    return first


def _from_freesurfer(table: Table, known_ids: Sequence[str]) -> Table:
    """Give a table of aparcstats2table or asegstats2table a row per person, and full titles."""
    if count_people(table.header[1:], known_ids) > count_people(table.ids, known_ids):
        table = _transposed(table)
    if len(table.ids) > 1 and table.ids == list(map(str, range(len(table.ids)))):
        raise InputError(
            f"The first column of {table.path} only counts its rows from 0, so it does not say "
            "who is who. Put the ids there, or make the table again with --subjects."
        )
    for position, title in enumerate(table.header):
        is_pasted = position != table.id_position and CORNER.fullmatch(title)
        if is_pasted and table.labels(table.rows, position) != table.ids:
            raise InputError(
                f"In {table.path}, the people under '{title}' are not those under "
                f"'{table.id_column}', row for row. List FreeSurfer's own files in 'table' instead."
            )
    return replace(table, header=_full_titles(table.header))


def _transposed(table: Table) -> Table:
    """Undo ``--transpose``."""
    titles = [title or "" for title in table.labels(table.rows, 0)]  # refuses a row cut short
    rows = [
        Row(position + 1, [person, *(row.cells[position] for row in table.rows)])
        for position, person in enumerate(table.header)
    ]
    return replace(table, header=[table.header[0], *titles], rows=rows[1:], line_word="column")


def _full_titles(header: list[str]) -> list[str]:
    """Undo ``--parcid-only``, which gives the regions of both sides the same titles."""
    if any(re.match("[lr]h[_ ]", title, re.IGNORECASE) for title in header):
        return header
    titles, corner = [], None
    for title in header:
        corner = (found := CORNER.fullmatch(title)) or corner
        if corner and corner["side"] and not found and title.casefold() not in _NOT_REGIONS:
            title = f"{corner['side']}_{title}_{corner['measure']}"
        titles.append(title)
    return titles
