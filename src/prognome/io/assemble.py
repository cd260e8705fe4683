"""Join the participants and their scans into a dataset, and account for everyone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import Space
from prognome.errors import InputError, listed
from prognome.io.ids import in_order, loose, match
from prognome.io.limits import require_room_for
from prognome.io.scans import Scans
from prognome.io.tables.participants import Columns, Participants

_PEOPLE_AT_ONCE = 32


def assemble(
    participants: Participants,
    columns: Columns,
    tasks: Mapping[str, Scans],
    exclude: Sequence[str] = (),
    trained: Mapping[str, Space] | None = None,
) -> Dataset:
    """Keep the people who are in the tables and have a scan. A task that they lack is all NaN.

    A task that nobody has is an error, unless a model's ``trained`` spaces describe it.
    """
    stand_ins = trained if trained and len(tasks) > 1 else {}
    excluded: dict[str, str] = {}
    notes, scan_of = [], {}
    for name, scans in tasks.items():
        pairs = scan_of[name] = match(participants.ids, scans.ids, f"the scans of '{name}'")
        if not pairs and name not in stand_ins:
            raise InputError(
                f"No id in the table ({listed(participants.ids, 3)}) matches a scan of '{name}' "
                f"({listed(scans.ids, 3)})."
            )
        notes += _check_spellings(name, pairs, participants.ids)
        matched = set(pairs.values())
        excluded |= {p: "not in the table" for p in scans.ids if p not in matched}
    unscanned = "no scan of " + " or ".join(f"'{name}'" for name in tasks)
    excluded |= {
        p: unscanned
        for p in participants.ids
        if tasks and not any(p in own for own in scan_of.values())
    }
    unwanted = match(exclude, participants.ids, "the table")
    if unknown := [person for person in exclude if person not in unwanted]:
        raise InputError(f"'exclude' lists {listed(unknown)}, not found in the table.")
    excluded |= dict.fromkeys(unwanted.values(), "listed in 'exclude'")
    people = in_order(person for person in participants.ids if person not in excluded)
    scanned = {name: [own[p] for p in people if p in own] for name, own in scan_of.items()}
    if not people or not all(own or name in stand_ins for name, own in scanned.items()):
        raise InputError(
            "Nobody in the study has a scan of "
            f"{listed(name for name in tasks if not scanned[name])}."
        )
    table = participants.read(people, columns)
    require_room_for(
        len(people), sum(tasks[name].size(own[0]) for name, own in scanned.items() if own)
    )
    spaces = {
        name: _space(tasks[name], own) if own else stand_ins[name] for name, own in scanned.items()
    }
    X = np.empty((len(people), sum(space.size for space in spaces.values())), np.float32, order="F")
    for name, _, part in Dataset(X, table, spaces).tasks():
        _read_into(X[:, part], tasks[name], [scan_of[name].get(person) for person in people])
        notes += tasks[name].notes
    return Dataset(X, table, spaces, excluded, (*participants.notes, *notes))


def _check_spellings(task: str, pairs: Mapping[str, str], ids: Iterable[str]) -> list[str]:
    """Refuse two spellings of one id in the table, and tell of those that differ in the scans."""
    spellings = {loose(person): person for person in pairs}
    for twin in (p for p in ids if p not in pairs and loose(p) in spellings):
        raise InputError(
            f"The table has both {spellings[loose(twin)]} and {twin}, and only one has a scan. "
            "If they are one person, spell the id one way; if not, tell their ids apart."
        )
    respelt = [(ours, theirs) for ours, theirs in pairs.items() if ours != theirs]
    return [
        f"{len(respelt)} ids are spelt differently in the scans of '{task}', and were matched as "
        f"{ours} is to {theirs}."
        for ours, theirs in respelt[:1]
    ]


def _space(scans: Scans, people: Sequence[str]) -> Space:
    space = scans.space(people)
    return replace(space, reading=replace(space.reading, settings=scans.settings))


def _read_into(X: np.ndarray, scans: Scans, people: Sequence[str | None]) -> None:
    blank = np.full(X.shape[1], np.nan, X.dtype)
    # Writing one row at a time into a column-major array would miss the cache on every value.
    for start in range(0, len(people), _PEOPLE_AT_ONCE):
        batch = people[start : start + _PEOPLE_AT_ONCE]
        X[start : start + len(batch)] = np.stack(
            [blank if person is None else scans.read(person) for person in batch]
        )
    if any(people):
        scans.finish()
