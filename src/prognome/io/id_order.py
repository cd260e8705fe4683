"""Whose scan is where, in a stack that holds no ids."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from prognome.errors import InputError

Item = TypeVar("Item")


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
