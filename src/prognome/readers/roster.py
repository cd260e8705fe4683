"""Who is in a study, which scans are theirs, and why everyone else is left out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from prognome.data.faults import Eligibility
from prognome.errors import InputError, counted, listed
from prognome.readers.ids import in_order, loose, match
from prognome.readers.image_names import ids_in
from prognome.readers.scans import Scans
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.inclusion import apply_rules
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.rules import Rule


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
        excluded |= {
            person: unscanned
            for person in participants.ids
            if tasks and not any(person in pairs for pairs in scan_ids.values())
        }
        unwanted = match(exclude, participants.ids, "the table")
        if unknown := [person for person in exclude if person not in unwanted]:
            raise InputError(
                f"'exclude' lists {listed(unknown)}, not found in the table. It takes ids; to "
                "choose people by a column, write a rule for those who stay under 'include'."
            )
        excluded |= dict.fromkeys(unwanted.values(), "listed in 'exclude'")
        return cls(participants, tasks, scan_ids, excluded)

    @property
    def people(self) -> list[str]:
        """Those who are in the study, in its order."""
        return in_order(person for person in self.participants.ids if person not in self.excluded)

    def without(self, reasons: Mapping[str, str], notes: Sequence[str] = ()) -> "Roster":
        """Leave out more people."""
        return replace(self, excluded=self.excluded | dict(reasons), notes=(*self.notes, *notes))

    def meeting(self, rules: Sequence[Rule], columns: Columns, group: str | None) -> "Roster":
        """Keep those for whom every rule holds. Results name no family of the ``group``."""
        reasons, notes, include = apply_rules(rules, self.participants, self.people, columns, group)
        return replace(self.without(reasons, notes), include=include)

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
                yield (
                    f"{counted(len(respelt), 'id', 'is')} spelt differently in the scans of "
                    f"'{task}'. For example, {respelt[0][0]} was matched to {respelt[0][1]}."
                )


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
