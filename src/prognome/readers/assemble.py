"""Read the cells and the scans of a study's people into a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.faults import Faults, for_each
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
    with Faults(roster.excluded) as faults:
        with faults.noting():
            table = roster.participants.read(people, columns)
            table = table.assign(**roster.participants.repeated_ids(people, columns))
        # Ask the first scan that can be read. The others' faults are found with everyone's.
        firsts = (next(for_each(ids, tasks[name].size)) for name, ids in scanned.items() if ids)
        require_room_for(len(people), sum(size for _, size in firsts))
        spaces = {}
        for name, ids in scanned.items():
            with faults.noting():
                spaces[name] = tasks[name].space(ids) if ids else stand_ins[name]
        X = np.empty((len(people), sum(each.size for each in spaces.values())), np.float32, "F")
        for name, _, part in list(tasks_of(spaces)):
            faults.check(_read_into, X[:, part], tasks[name], people, roster.scan_ids[name])
    for name, space in spaces.items():
        notes += (scans := tasks[name]).notes
        if scanned[name]:  # only now, since a reader may decide a setting from the values
            spaces[name] = replace(space, reading=replace(space.reading, settings=scans.settings))
    notes[:0] = roster.participants.notes
    return Dataset(X, table, spaces, roster.excluded, notes, include=roster.include)


def _read_into(X: np.ndarray, scans: Scans, people: Sequence[str], ids: Mapping[str, str]) -> None:
    places = {person: place for place, person in enumerate(people)}
    X[[places[person] for person in people if person not in ids]] = np.nan
    scanned = [person for person in people if person in ids]
    rows = for_each(scanned, lambda person: scans.read(ids[person]))
    # Writing one row at a time into a column-major array would miss the cache on every value.
    while batch := dict(islice(rows, _PEOPLE_AT_ONCE)):
        X[[places[person] for person in batch]] = np.stack(list(batch.values()))
    if scanned:
        scans.finish()
