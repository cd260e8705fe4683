"""The change in the brain between two sessions, as a task of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from prognome.data.spaces import MapSpace, Space
from prognome.errors import InputError, counted
from prognome.readers.ids import match
from prognome.readers.scans import Scans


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
        if not self.ids:
            raise InputError(f"'{name}' is a change, but nobody has a scan of both {self._both}.")
        if single := len(self._earlier.ids) + len(self._later.ids) - 2 * len(self.ids):
            self.notes.append(
                f"{counted(single, 'person', 'has')} a scan of only one of {self._both}, so the "
                f"change '{name}' is missing for them."
            )

    def size(self, person: str) -> int:
        """Allow for both sessions, which are held while reading."""
        return self._earlier.size(person) + self._later.size(self._later_ids[person])

    def space(self, people: Sequence[str]) -> Space:
        """Refuse sessions that cannot be subtracted."""
        earlier, later_ids = self._earlier.space(people), [self._later_ids[p] for p in people]
        if isinstance(earlier, MapSpace) and not self._trained:
            # Without a mask, each session would choose voxels of its own.
            self._later = self._open(self._sessions[1], earlier)
            self._later.size(later_ids[0])
        later = self._later.space(later_ids)
        later, self._order = later.stored_like(earlier) or (later, np.arange(later.size))
        if cause := earlier.unlike(later) or self._other_reading(earlier, later):
            first, second = self._sessions
            raise InputError(
                f"For '{self._name}', '{second}' cannot be compared with '{first}': {cause}. "
                "Prepare and read both sessions in the same way."
            )
        self.settings = self._earlier.settings | {"change": self._sessions}
        return replace(earlier, reading=replace(earlier.reading, settings=self.settings))

    def read(self, person: str) -> np.ndarray:
        """Return the difference, with a gap where either session has one."""
        later = self._later.read(self._later_ids[person])[self._order]
        return np.asarray(later - self._earlier.read(person))

    def finish(self) -> None:
        """Add both readers' notes."""
        for scans in (self._earlier, self._later):
            scans.finish()
            self.notes += [note for note in scans.notes if note not in self.notes]

    @property
    def _both(self) -> str:
        return "'{}' and '{}'".format(*self._sessions)

    def _other_reading(self, earlier: Space, later: Space) -> str | None:
        ours, theirs = earlier.reading, later.reading
        if (ours.kind, ours.is_fisher_z) != (theirs.kind, theirs.is_fisher_z):
            return "its edges may be on another scale, which 'values' in both sections would settle"
        if ours.labels and theirs.labels and ours.labels != theirs.labels:
            return "its nodes have other labels, or are in another order"
        if ours.content.casefold() != theirs.content.casefold() and ours.content and theirs.content:
            return f"its maps hold '{theirs.content}', not '{ours.content}'"
        settings = self._earlier.settings, self._later.settings
        differing = (key for key, value in settings[0].items() if settings[1].get(key) != value)
        return next((f"it has another '{key}'" for key in differing), None)
