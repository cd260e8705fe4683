"""Read the cells and the scans of a study's people into a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import Space, tasks_of
from prognome.errors import InputError, listed
from prognome.readers.limits import require_room_for
from prognome.readers.roster import Roster
from prognome.readers.scans import Scans
from prognome.readers.tables.columns import Columns

_PEOPLE_AT_ONCE = 32


def assemble(
    roster: Roster, columns: Columns, stand_ins: Mapping[str, Space] | None = None
) -> Dataset:
    """Read the roster's people. A task that a person lacks is all NaN.

    A task that nobody has is an error, unless one of a model's spaces stands in for it.
    """
    people, tasks, stand_ins = roster.people, roster.tasks, stand_ins or {}
    if not people:
        raise InputError(f"Nobody is left: {listed(dict.fromkeys(roster.excluded.values()))}.")
    notes = [*roster.notes, *roster.spelling_notes()]
    scanned = {
        name: [pairs[person] for person in people if person in pairs]
        for name, pairs in roster.scan_ids.items()
    }
    if lacking := [name for name, ids in scanned.items() if not ids and name not in stand_ins]:
        raise InputError(f"Nobody in the study has a scan of {listed(lacking)}.")
    table = roster.participants.read(people, columns)
    table = table.assign(**roster.participants.repeated_ids(people, columns))
    require_room_for(
        len(people), sum(tasks[name].size(ids[0]) for name, ids in scanned.items() if ids)
    )
    spaces = {
        name: tasks[name].space(ids) if ids else stand_ins[name] for name, ids in scanned.items()
    }
    X = np.empty((len(people), sum(space.size for space in spaces.values())), np.float32, order="F")
    for name, space, part in list(tasks_of(spaces)):
        scans = tasks[name]
        _read_into(X[:, part], scans, [roster.scan_ids[name].get(person) for person in people])
        notes += scans.notes
        if scanned[name]:  # only now, since a reader may decide a setting from the values
            spaces[name] = replace(space, reading=replace(space.reading, settings=scans.settings))
    notes[:0] = roster.participants.notes
    return Dataset(X, table, spaces, roster.excluded, notes, include=roster.include)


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
