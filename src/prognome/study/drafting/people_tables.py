"""Find the tables of a folder that could list the participants, and the columns of their ids."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from prognome.data.false_measures import COUNTER_TITLE
from prognome.data.people import is_person_title
from prognome.errors import InputError
from prognome.readers.id_order import is_id_title
from prognome.readers.ids import loose
from prognome.readers.tables.cells import is_number, plain
from prognome.readers.tables.reader import TABLE_SUFFIXES, read_sheets, read_table
from prognome.readers.tables.table import HEADER_WITHIN, Row, Table, cells_at, from_header
from prognome.study.drafting.names import few_of_each

MOST_TABLES, MOST_ID_COLUMNS = 30, 6
LARGEST_UNNAMED_TABLE = 20 * 10**6  # bytes; a larger one is likely to hold edges
USUAL_ID = "participant_id"
OF_PEOPLE = re.compile("participant|phenotyp|score|behav|demog|clinical|outcome", re.IGNORECASE)
# Wider than the titles that mean an id anywhere, since the scans must bear these out.
_MAYBE_ID = re.compile(r".*[ _.-]id|(study|file|scan|sub|pt|r|e)id|child|sub", re.IGNORECASE)
_FIRST_COLUMNS = 20


def likely_tables(folder: Path, names: Iterable[str]) -> list[Path]:
    """List the files that are worth reading, the likeliest first."""
    likely = sorted(
        (name for name in names if name.lower().endswith(TABLE_SUFFIXES)),
        key=lambda name: (not OF_PEOPLE.search(name), name.count("/"), name),
    )
    return [
        path
        for name in few_of_each(likely)[:MOST_TABLES]
        if (path := folder / name).is_file()
        if OF_PEOPLE.search(name) or path.stat().st_size < LARGEST_UNNAMED_TABLE
    ]


def under_each_id(paths: Iterable[Path]) -> list[Table]:
    """Read each file once for each column that could be its id, those with a usual title first."""
    columns: dict[Path, dict[str, bool]] = {}
    for path in paths:
        with suppress(InputError, OSError):
            sheets = read_sheets(path, None)[0].values()
            columns[path] = dict(found for rows in sheets for found in _id_columns(rows))
    shared = Counter(plain(title) for titles in columns.values() for title in titles)
    tables = []
    for path, titles in columns.items():
        usable = [
            title for title, is_plain in titles.items() if is_plain or shared[plain(title)] > 1
        ]
        for title in sorted(usable, key=title_rank)[:MOST_ID_COLUMNS]:
            with suppress(InputError):
                tables.append(read_table(path, title))
    tables = [table for table in tables if len(table.rows) > 1 and len(table.header) > 1]
    return sorted(tables, key=lambda table: not is_titled(table.id_column))


def is_titled(title: str) -> bool:
    """Tell whether a title alone says that its column may hold the ids."""
    return is_id_title(title, USUAL_ID) or bool(_MAYBE_ID.fullmatch(title))


def title_rank(title: str) -> tuple[bool, ...]:
    """Sort the most usual titles of ids first."""
    is_usual = plain(title) == plain(USUAL_ID)
    return (
        not is_usual,
        not is_id_title(title, USUAL_ID),
        not is_titled(title),
        not is_person_title(title),
    )


def _id_columns(rows: Sequence[Row]) -> Iterator[tuple[str, bool]]:
    """Yield each title, and whether it stands by itself. Numbers need another table to share it."""
    # The likely header comes first, since "patient" in another row may be someone's group.
    tops = [cell for row in rows[:HEADER_WITHIN] for cell in row.cells if is_titled(cell)]
    rows = from_header(rows)
    header = rows[0].cells if rows else []
    yield from ((title, True) for title in [*filter(is_titled, header)] or tops)
    for position, title in enumerate(header[:_FIRST_COLUMNS]):
        cells = list(filter(None, cells_at(rows[1:], position)))
        is_distinct = len(set(cells)) == len(cells) > len(rows) / 2 and header.count(title) == 1
        if is_distinct and not (COUNTER_TITLE.fullmatch(title) or is_number(title)):
            if is_titled(title) or not any(map(is_number, cells)):
                yield title, True
            elif all(loose(cell).isdecimal() for cell in cells):
                yield title, is_person_title(title)
