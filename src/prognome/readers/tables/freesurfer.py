"""Tables from FreeSurfer's ``aparcstats2table`` and ``asegstats2table``."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from prognome.errors import InputError
from prognome.readers.ids import loose
from prognome.readers.tables.table import Row, Table

# The first cell, such as lh.aparc.a2009s.thickness or Measure:volume. R writes Measure.volume.
CORNER = re.compile(r"(?P<side>[lr]h)\.\S+\.(?P<measure>\w+)|Measure[:.]\w+", re.IGNORECASE)
_NOT_REGIONS = ("", "etiv", "brainsegvolnotvent")


def by_person(table: Table, known_ids: Sequence[str]) -> Table:
    """Give it a row per person, plain ids, and titles that tell left from right."""
    known = set(map(loose, known_ids))
    down, across = (
        _count(_ids_in(cells, known), known)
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
    people = zip(table.rows, _ids_in(ids, known), strict=True)
    ids_by_line = {row.line: person for row, person in people}
    return replace(table, header=_full_titles(table.header), ids_by_line=ids_by_line)


def _count(ids: Sequence[str], known: Collection[str]) -> int:
    return sum(person in known for person in set(map(loose, ids)))


def _ids_in(cells: Sequence[str], known: Collection[str]) -> list[str]:
    """Cut paths such as /data/sub-01/stats/aseg.stats to the folder that names most people."""
    paths = [re.findall(r"[^/\\]+", cell) for cell in cells]
    folders = [
        [path[-depth] if depth <= len(path) else "" for path in paths]
        for depth in range(1, max(map(len, paths), default=0) + 1)
    ]
    return max([list(cells), *folders], key=lambda ids: _count(ids, known))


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
