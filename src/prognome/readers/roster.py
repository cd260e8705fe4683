"""Decide who is in a study and which scans are theirs, and read those people into a dataset."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.faults import (
    FAILS_RULE,
    LACKS_FOR_RULE,
    LISTED,
    MOST_SHOWN,
    Eligibility,
    Fault,
    Faults,
    for_each,
)
from prognome.data.people import is_person_title, may_name_people
from prognome.data.spaces import Space, tasks_of
from prognome.errors import InputError, listed, shortened, suggestion
from prognome.readers.ids import ids_in, in_order, loose, match
from prognome.readers.limits import require_room_for
from prognome.readers.scans import Scans
from prognome.readers.tables.cells import (
    YES_NO,
    gist,
    is_blank,
    plain,
    readings,
    refuse_mixed_spellings,
)
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.rules import ORDERINGS, Condition, Rule
from prognome.text.notes import Note

# Labels are taken for ids if there are this many for each person, and more than sites or groups.
_FAMILIES, _MOST_LEVELS = 0.2, 8
_PEOPLE_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Roster:
    """The people whose cells and scans will be read. Making one reads neither.

    Attributes
    ----------
    scan_ids : dict of dict
        By task, each participant's id as the scans spell it.
    excluded : dict
        Everyone else who was found, with the reason.
    include : tuple of Eligibility
        The rules that everyone in the study meets.
    """

    participants: Participants
    tasks: Mapping[str, Scans]
    scan_ids: dict[str, dict[str, str]]
    excluded: dict[str, str]
    notes: tuple[str, ...] = ()
    include: tuple[Eligibility, ...] = ()

    @classmethod
    def of(
        cls,
        participants: Participants,
        tasks: Mapping[str, Scans],
        exclude: Sequence[str] = (),
        optional: Collection[str] = (),
    ) -> "Roster":
        """List those who are in the tables and have a scan. Nobody need have an optional task."""
        excluded: dict[str, str] = {}
        scan_ids = {}
        for name, scans in tasks.items():
            pairs = scan_ids[name] = _paired(participants.ids, scans.ids, f"the scans of '{name}'")
            if not pairs and name not in optional:
                raise InputError(
                    f"No id in the table ({listed(participants.ids, 3)}) matches a scan of "
                    f"'{name}' ({listed(scans.ids, 3)}). Spell the ids alike in both or, if "
                    "another column of the table holds those, name it in 'id' under [participants]."
                )
            matched = set(pairs.values())
            excluded |= {p: "not in the table" for p in scans.ids if p not in matched}
        unscanned = "no scan of " + " or ".join(f"'{name}'" for name in tasks)
        scanned = set(chain.from_iterable(scan_ids.values())) if tasks else participants.ids
        excluded |= {person: unscanned for person in participants.ids if person not in scanned}
        unwanted = match(exclude, participants.ids, "the table")
        if unknown := [person for person in exclude if person not in unwanted]:
            raise InputError(
                f"'exclude' lists {listed(unknown)}, not found in the table. It takes ids; to "
                "choose people by a column, write a rule for those who stay under 'include'."
            )
        excluded |= dict.fromkeys(unwanted.values(), LISTED)
        return cls(participants, tasks, scan_ids, excluded)

    @property
    def people(self) -> list[str]:
        """Those who are in the study, in its order."""
        return in_order(person for person in self.participants.ids if person not in self.excluded)

    def without(self, reasons: Mapping[str, str], notes: Sequence[str] = ()) -> "Roster":
        """Leave out more people."""
        return replace(self, excluded=self.excluded | dict(reasons), notes=(*self.notes, *notes))

    def meeting(self, rules: Sequence[Rule], columns: Columns, group: str | None) -> "Roster":
        """Keep those for whom every rule holds. Results name no family of the ``group``.

        Each person counts under their first rule. A rule that meets an unreadable cell waits for
        the others, which may leave that person out.
        """
        names = dict.fromkeys(each.column for rule in rules for each in rule.conditions)
        cells = {name: self.participants.filled_cells(name) for name in names}
        mistyped = (each for rule in rules for each in _unknown_values(rule, cells))
        if first := list(islice(mistyped, MOST_SHOWN)):
            raise Fault.of(first)
        private = set(self._private_columns(rules, cells, group))
        roster, notes, waiting = self, list[str](), list(rules)
        while waiting:
            rule, holds, lacks_value = roster._first_readable(waiting, columns)
            waiting.remove(rule)
            label, lacks_value = rule.eligibility(private).label, lacks_value[~holds]
            kept, lacking = holds.sum(), lacks_value.sum()
            notes.append(Note("rule_met", rule=label, kept=kept, among=len(holds), lacking=lacking))
            if not kept:
                raise InputError(
                    f"Nobody with a scan meets every rule of 'include'. {' '.join(notes)}"
                )
            reasons = {True: LACKS_FOR_RULE + label, False: FAILS_RULE + label}
            roster = roster.without(lacks_value.map(reasons).to_dict(), notes[-1:])
        return replace(roster, include=tuple(rule.eligibility(private) for rule in rules))

    def spelling_notes(self) -> Iterator[str]:
        """Refuse two spellings of one id in the table, and tell of those that the scans respell."""
        for task, everyone in self.scan_ids.items():
            pairs = {ours: theirs for ours, theirs in everyone.items() if ours not in self.excluded}
            spellings = {loose(person): person for person in pairs}
            for twin in self.participants.ids:
                if twin not in everyone and loose(twin) in spellings:
                    raise InputError(
                        f"The table has both {spellings[loose(twin)]} and {twin}, and only one has "
                        "a scan. If they are one person, spell the id one way; if not, tell their "
                        "ids apart."
                    )
            if respelt := [(ours, theirs) for ours, theirs in pairs.items() if ours != theirs]:
                yield Note("ids_respelt", task=task, pairs=respelt)

    def _private_columns(
        self, rules: Sequence[Rule], cells: Mapping[str, list[str]], group: str | None
    ) -> Iterator[str]:
        """Yield the columns whose values single out people or families."""
        in_lists = {each.column for rule in rules for each in rule.conditions if each.is_list}
        for name, filled in cells.items():
            distinct = set(filled)
            share = len(distinct) / max(min(len(filled), len(self.participants.ids)), 1)
            is_group = plain(name) == plain(group or "") and len(distinct) > _MOST_LEVELS
            is_titled = is_person_title(name) or (may_name_people(name) and share >= _FAMILIES)
            # Ages in days look like ids too, but nobody lists them.
            if is_group or is_titled or (name in in_lists and _look_like_ids(distinct, share)):
                yield name

    def _first_readable(
        self, rules: Sequence[Rule], columns: Columns
    ) -> tuple[Rule, pd.Series, pd.Series]:
        faults = []
        for rule in rules:
            try:
                return rule, *self._judge(rule, columns)
            except InputError as fault:
                faults.append(Fault.like(fault, f'For the rule "{shortened(rule.text)}": '))
        causes = (cause for each in faults for cause in each.causes)
        raise Fault.of(causes, *(remedy for each in faults for remedy in each.remedies))

    def _judge(self, rule: Rule, columns: Columns) -> tuple[pd.Series, pd.Series]:
        """Mark for whom a rule holds, and who lacks a value that it compares."""
        people, table = self.people, self.participants
        holds, lacks_value = pd.Series(False, people), pd.Series(False, people)
        for alternative in rule.alternatives:
            meets = pd.Series(True, people)
            for condition in alternative:
                read = table.numbers if condition.test in ORDERINGS else table.labels
                values = read(people, condition.column, columns, repeats=True)
                meets &= _meets(condition, values)
                if condition.values:
                    lacks_value |= values.isna()
            holds |= meets
        return holds, lacks_value


def _paired(people: Collection[str], scans: Sequence[str], where: str) -> dict[str, str]:
    """Match the ids or, if none match, look for those of one side in the other's names."""
    return (
        match(people, scans, where)
        or _by_name(people, scans, where)
        or {name: scan for scan, name in _by_name(scans, list(people), "the table").items()}
    )


def _by_name(ids: Collection[str], names: Sequence[str], where: str) -> dict[str, str]:
    held: dict[str, str] = {}
    for person, name in zip(ids_in(names, ids, where), names, strict=True):
        if held.setdefault(person, name) != name:
            raise InputError(
                f"{person} is in {where} more than once, as {held[person]} and {name}. Keep one "
                "scan for each person."
            )
    return {ours: held[theirs] for ours, theirs in match(ids, held, where).items()}


def _look_like_ids(cells: Collection[str], share: float) -> bool:
    """Tell whether distinct values, so many for each person, single out people or families."""
    numbers = [value for cell in cells if isinstance(value := _meaning(cell), float)]
    if len(numbers) < len(cells):
        return share >= _FAMILIES and len(cells) > _MOST_LEVELS
    return share >= 1 and all(value % 1 == 0 for value in numbers)


def _meets(condition: Condition, values: pd.Series) -> pd.Series:
    if condition.test in ORDERINGS:
        return ORDERINGS[condition.test](values, float(condition.values[0]))
    if not condition.values:
        return values.isna() if condition.test == "is" else values.notna()
    wanted = {_meaning(value) for value in condition.values}
    matching = [label for label in values.dropna().unique() if _meaning(label) in wanted]
    words = (label for label in matching if isinstance(_meaning(label), str))
    refuse_mixed_spellings(condition.column, words)
    is_listed = values.isin(matching)
    return is_listed if condition.test == "in" else values.notna() & ~is_listed


def _meaning(text: str) -> str | float:
    """Let 1, 1.0, 01, TRUE and yes be one value."""
    if numbers := readings(text) or readings(loose(text)):
        return numbers.get(".", numbers.get(",", np.nan))
    return YES_NO.get(text.casefold(), gist(text))


def _unknown_values(rule: Rule, cells_by_column: Mapping[str, list[str]]) -> Iterator[str]:
    """A mistyped value would leave out everyone, or with ``!=`` nobody."""
    text = shortened(rule.text)
    for condition in (each for each in rule.conditions if each.is_list):
        cells = cells_by_column[condition.column]
        present = set(map(_meaning, set(cells)))
        for value in condition.values:
            # A flag that nobody has raised yet is no typo.
            is_flag = value.casefold() in YES_NO and present <= set(YES_NO.values())
            if is_blank(value):
                yield (
                    f'The rule "{text}" compares with a missing value. Write '
                    f'"{condition.column} is missing" or "{condition.column} is not missing".'
                )
            elif _meaning(value) not in present and not is_flag:
                hint = suggestion(value, cells) if cells else "The column is empty."
                yield (
                    f"The rule \"{text}\" names '{shortened(value)}', which nobody has in "
                    f"'{condition.column}'. {hint}"
                )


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
                spaces[name] = tasks[name].checked_space(ids) if ids else stand_ins[name]
        width = sum(space.size for space in spaces.values())
        X = np.empty((len(people), width), np.float32, "F")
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
