"""Whose scan is where in a stack: by the ids in it, or by a list of them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from prognome.data.false_measures import are_row_numbers
from prognome.errors import InputError, listed
from prognome.readers.ids import loose
from prognome.readers.tables.cells import plain
from prognome.readers.tables.reader import header_position, read_sheets

Item = TypeVar("Item")

_PERSON = "participant|(src )?subject|subj?|patient"
_ID_TITLE = re.compile(rf"(({_PERSON}|record|bids)[ .]?)?(ids?|key)|({_PERSON})s?")


def is_id_title(title: str, id_column: str) -> bool:
    """Tell whether a title is that of the study's ids, or one that ids usually have."""
    return plain(title) == plain(id_column) or bool(_ID_TITLE.fullmatch(plain(title)))


def id_positions(titles: Sequence[str], id_column: str) -> list[int]:
    """List the columns that are titled like ids, with the study's title first."""
    found = [i for i, title in enumerate(titles) if is_id_title(title, id_column)]
    return sorted(found, key=lambda i: plain(titles[i]) != plain(id_column))


def names_people(cells: Sequence[str], known_ids: Sequence[str]) -> bool:
    """Tell whether cells are the tables' ids. Numbers that only count from 0 or 1 prove nothing."""
    ids = set(map(loose, cells))
    n_known = len(ids.intersection(map(loose, known_ids)))
    return len(ids) == len(cells) and 2 * n_known > len(ids) and not are_row_numbers(cells)


def read_id_order(path: Path, id_column: str) -> list[str]:
    """Read a list of ids, with or without a title, or the id column of a table."""
    rows = next(iter(read_sheets(path, id_column)[0].values()))
    at = header_position(rows, lambda title: is_id_title(title, id_column))
    if at is not None:
        titles = rows[at].cells
        column = id_positions(titles, id_column)[0]
        ids = ("".join(row.cells[column : column + 1]) for row in rows[at + 1 :])
        return [person.strip("'") for person in ids if person and person != titles[column]]
    lines = [cells for row in rows if (cells := list(filter(None, row.cells)))]
    if len(lines) > 1 and (wide := max(lines, key=len))[1:]:
        raise InputError(
            f"{path} has several columns ({listed(wide, 3)}), and none is titled '{id_column}'. "
            "Give the ids that title, or keep only them."
        )
    return [cell.strip("'") for cells in lines for cell in cells]


def require_order(ids: Sequence[str] | None, path: Path) -> Sequence[str]:
    """Refuse to take the order of a stack for granted."""
    if ids is None:
        raise InputError(
            f"{path} is read as one file for everyone, and holds no ids. State their order in its "
            '[brain] section: ids = "ids.txt" (one per line), a list, or ids = "table" if it is '
            "the order of the table's rows. For a file per person, put {id} in the pattern."
        )
    return ids


def by_id(
    ids: Sequence[str], path: Path, read: Callable[[int], Item]
) -> dict[str, Callable[[], Item]]:
    """Return a reader per id. A repeated id is an error only if that person is read."""

    def refuse(person: str) -> Item:
        raise InputError(f"{path} has more than one scan for {person}.")

    readers: dict[str, Callable[[], Item]] = {}
    for position, person in enumerate(ids):
        readers[person] = partial(refuse, person) if person in readers else partial(read, position)
    return readers
