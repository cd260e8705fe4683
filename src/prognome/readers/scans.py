"""What every reader of brain data provides, a check of its files, and the change between two."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from prognome.data.spaces import MapSpace, Space
from prognome.data.spaces.base import Settings
from prognome.errors import InputError, listed
from prognome.readers.ids import match
from prognome.readers.patterns import ENTITIES, concatenations
from prognome.text.notes import Note

# Given a person, returns sentences for a methods section on what was computed from their files.
Preprocessing = Callable[[str], list[str]]


class Scans(ABC):
    """One task's scans. Finding who has one is cheap; only the people in the study are read.

    Attributes
    ----------
    ids : list of str
    notes : list of str
        What was resampled, assumed or marked as missing.
    settings : dict
        Those that change the values, for a saved model to keep.
    compare_files : callable, optional
        Given some people, yields notes on their files' names, or refuses them.
    """

    ids: list[str]
    notes: list[str]
    settings: Settings
    compare_files: Callable[[Sequence[str]], Iterable[str]] | None = None

    @abstractmethod
    def size(self, person: str) -> int:
        """Return about how many features there will be, from one person alone."""

    @abstractmethod
    def space(self, people: Sequence[str]) -> Space:
        """Return what the features of these people are."""

    @abstractmethod
    def read(self, person: str) -> np.ndarray:
        """Return one person's features, with NaN for missing values. Call :meth:`space` first."""

    def finish(self) -> None:  # noqa: B027
        """Sum up in ``notes`` what reading met."""

    def checked_space(self, people: Sequence[str]) -> Space:
        """Compare the files' names before everyone is read."""
        if self.compare_files:
            self.notes[:0] = self.compare_files(people)
        return self.space(people)


def compare_files(
    task: str, files: Mapping[str, list[Path]], may_differ: Sequence[str], people: Sequence[str]
) -> Iterator[str]:
    """Refuse files whose BIDS names show that they are not the same scan for all these people."""
    for entity in ENTITIES:
        groups = defaultdict(list)
        for person in people:
            paths = " ".join(file.as_posix() for file in files[person])
            # An id such as sub-01_ses-2 names its session on purpose.
            rest = paths.replace(person, "") if _named(entity, person) else paths
            groups[" with ".join(_named(entity, rest)) or f"no {entity}-"].append(person)
        if len(groups) < 2:
            continue
        by_size = sorted(groups.items(), key=lambda group: -len(group[1]))
        told = listed((f"{name} for {len(who)} ({listed(who, 3)})" for name, who in by_size), 4)
        if entity not in may_differ:
            raise InputError(
                f"The files of '{task}' are not the same scan for all people: {told}. Write the "
                f"{entity}- that you want into the pattern. If the difference does not matter, as "
                f'when a scan was repeated, add may_differ = ["{entity}"] to its [brain] section.'
            )
        yield Note("files_differ", task=task, groups=told)
    if joined := [file.name for person in people for file in concatenations(files[person])]:
        yield Note("joined_runs", task=task, files=joined)


def _named(entity: str, text: str) -> list[str]:
    """List the parts of a BIDS name that give one entity, such as ses-1 for ses-01."""
    found = re.findall(rf"(?<![^\W_]){entity}-([^\W_]+)", text)
    return sorted({f"{entity}-{int(value) if value.isdecimal() else value}" for value in found})


class SessionChange(Scans):
    """The later scan minus the earlier one, for the people who have both.

    ``open_session`` makes a reader of one session, which takes any given space as its own.
    """

    def __init__(
        self,
        name: str,
        sessions: Sequence[str],
        open_session: Callable[[str, Space | None], Scans],
        trained: Space | None,
    ) -> None:
        self._name, self._sessions = name, list(sessions)
        self._order = np.empty(0, dtype=int)
        self._open, self._trained = open_session, trained
        self._earlier, self._later = (open_session(each, trained) for each in sessions)
        self._later_ids = match(self._earlier.ids, self._later.ids, f"the scans of '{sessions[1]}'")
        self.ids, self.notes, self.settings = list(self._later_ids), [], {}
        both = "'{}' and '{}'".format(*sessions)
        if not self.ids:
            raise InputError(f"'{name}' is a change, but nobody has a scan of both {both}.")
        if single := len(self._earlier.ids) + len(self._later.ids) - 2 * len(self.ids):
            self.notes.append(Note("one_session_only", count=single, sessions=both, task=name))

    def size(self, person: str) -> int:
        """Allow for both sessions, which are held while reading."""
        return self._earlier.size(person) + self._later.size(self._later_ids[person])

    def space(self, people: Sequence[str]) -> Space:
        """Refuse sessions that cannot be subtracted."""
        earlier = self._earlier.checked_space(people)
        later_ids = [self._later_ids[person] for person in people]
        if isinstance(earlier, MapSpace) and not self._trained:
            # Without a mask, each session would choose voxels of its own.
            self._later = self._open(self._sessions[1], earlier)
            self._later.size(later_ids[0])
        later = self._later.checked_space(later_ids)
        later, self._order = later.stored_like(earlier) or (later, np.arange(later.size))
        if cause := earlier.unlike(later) or self._other_reading(earlier, later):
            first, second = self._sessions
            raise InputError(
                f"For '{self._name}', '{second}' cannot be compared with '{first}': {cause}. "
                "Prepare and read both sessions in the same way."
            )
        self.settings = self._earlier.settings | {"change": self._sessions}
        return earlier

    def read(self, person: str) -> np.ndarray:
        """Return the difference, which is missing where either session's value is."""
        later = self._later.read(self._later_ids[person])[self._order]
        return np.asarray(later - self._earlier.read(person))

    def finish(self) -> None:
        """Add both readers' notes."""
        for scans in (self._earlier, self._later):
            scans.finish()
            self.notes += [note for note in scans.notes if note not in self.notes]

    def _other_reading(self, earlier: Space, later: Space) -> str | None:
        ours, theirs = earlier.reading, later.reading
        if (ours.kind, ours.is_fisher_z) != (theirs.kind, theirs.is_fisher_z):
            return "its edges may be on another scale, which 'values' in both sections would settle"
        if ours.labels and theirs.labels and ours.labels != theirs.labels:
            return "its nodes have other labels, or are in another order"
        if ours.content.casefold() != theirs.content.casefold() and ours.content and theirs.content:
            return f"its maps hold '{theirs.content}', not '{ours.content}'"
        for key, value in self._earlier.settings.items():
            if self._later.settings.get(key) != value:
                return f"it has another '{key}'"
        return None
