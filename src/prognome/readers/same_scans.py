"""Check by their BIDS names that everyone's files are scans of one session, task and pipeline."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from prognome.data.spaces import Space
from prognome.errors import InputError, counted, listed
from prognome.readers.patterns import ENTITIES, concatenations
from prognome.readers.scans import Scans


class SameScans(Scans):
    """Another reader, with a check of the files of those people who take part."""

    def __init__(
        self, scans: Scans, files: Mapping[str, list[Path]], name: str, may_differ: Sequence[str]
    ) -> None:
        self.ids, self.notes, self.settings = scans.ids, [], scans.settings
        self._scans, self._files, self._name, self._may_differ = scans, files, name, may_differ

    def size(self, person: str) -> int:
        """Return about how many features there will be."""
        return self._scans.size(person)

    def space(self, people: Sequence[str]) -> Space:
        """Compare the files' names before everyone is read."""
        for entity in ENTITIES:
            self._compare(entity, people)
        if joined := [file.name for p in people for file in concatenations(self._files[p])]:
            self.notes.append(
                f"In '{self._name}', {counted(len(joined), 'file', 'holds')} a person's runs "
                "joined together. Such files were left out, and the separate runs were used: "
                f"{listed(joined, 2)}."
            )
        space = self._scans.space(people)
        self.settings = self._scans.settings
        return space

    def read(self, person: str) -> np.ndarray:
        """Return one person's features."""
        return self._scans.read(person)

    def finish(self) -> None:
        """Add the reader's own notes."""
        self._scans.finish()
        self.notes += self._scans.notes

    def _compare(self, entity: str, people: Sequence[str]) -> None:
        groups = defaultdict(list)
        for person in people:
            paths = " ".join(file.as_posix() for file in self._files[person])
            # An id such as sub-01_ses-2 names its session on purpose.
            rest = paths.replace(person, "") if _values(entity, person) else paths
            groups[_values(entity, rest)].append(person)
        if len(groups) < 2:
            return
        told = listed(
            (
                f"{' with '.join(f'{entity}-{value}' for value in values) or f'no {entity}-'} for "
                f"{len(members)} ({listed(members, 3)})"
                for values, members in sorted(groups.items(), key=lambda group: -len(group[1]))
            ),
            4,
        )
        if entity not in self._may_differ:
            raise InputError(
                f"The files of '{self._name}' are not the same scan for all people: {told}. Write "
                f"the {entity}- that you want into the pattern. If the difference does not matter, "
                f'as when a scan was repeated, add may_differ = ["{entity}"] to its [brain] '
                "section."
            )
        self.notes.append(f"In '{self._name}', people's files differ, as was allowed: {told}.")


def _values(entity: str, text: str) -> tuple[str, ...]:
    found = re.findall(rf"(?<![^\W_]){entity}-([^\W_]+)", text)
    return tuple(sorted({str(int(value)) if value.isdecimal() else value for value in found}))
