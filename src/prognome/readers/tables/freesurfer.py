"""Tables from FreeSurfer's ``aparcstats2table`` and ``asegstats2table``."""

import re
from collections.abc import Sequence
from dataclasses import replace

from prognome.errors import InputError
from prognome.readers.image_names import count_people
from prognome.readers.tables.table import Row, Table

# The first cell, such as lh.aparc.a2009s.thickness or Measure:volume. R writes Measure.volume.
CORNER = re.compile(r"(?P<side>[lr]h)\.\S+\.(?P<measure>\w+)|Measure[:.]\w+", re.IGNORECASE)
_NOT_REGIONS = ("", "etiv", "brainsegvolnotvent")


def by_person(table: Table, known_ids: Sequence[str]) -> Table:
    """Give it a row per person, and titles that tell left from right."""
    down, across = (
        count_people(cells, known_ids)
        for cells in (list(map(table.id_of, table.rows)), table.header[1:])
    )
    table = _transposed(table) if across > down else table
    ids = list(map(table.id_of, table.rows))
    if len(ids) > 1 and ids == list(map(str, range(len(ids)))):
        raise InputError(
            f"The first column of {table.path} only counts its rows from 0, so it does not say "
            "who is who. Put the ids there, or make the table again with --subjects."
        )
    for position, title in enumerate(table.header):
        is_pasted = position != table.id_position and CORNER.fullmatch(title)
        if is_pasted and table.labels(table.rows, position) != ids:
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
            titles.append(f"{corner['side']}_{title}_{corner['measure']}")
        else:
            titles.append(title)
    return titles
