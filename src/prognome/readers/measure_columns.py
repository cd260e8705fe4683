"""Decide which columns of a table are brain measures, and which only describe the person."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from prognome.data.false_measures import FIRST_ROWS, may_number_rows, row_numbers
from prognome.errors import InputError, suggestion
from prognome.readers.id_order import is_id_title
from prognome.readers.ids import loose
from prognome.readers.tables.freesurfer import CORNER
from prognome.readers.tables.numbers import measurements
from prognome.readers.tables.table import Row, Table, cells_at, plain

_NO_TITLE = re.compile(r"|unnamed: \d+|\.\.\.1")
_OF_THE_PERSON = re.compile(
    r"(interview |scan )?age( (at|in) .*| years| yrs| months)?|sex|gender|(fe)?male|handedness"
    r"|education|site( id)?|scanner|group|diagnosis|dx( group)?|visit|session|batch"
    r"|(.* )?date( .*)?"
)


@dataclass(frozen=True)
class StudyColumns:
    """The titles that the rest of a study uses, and all those of its participants' tables."""

    outcomes: Sequence[str] = ()
    covariates: Sequence[str] = ()
    of_participants: Sequence[str] = ()

    def not_measures(self, titles: set[str], numberings: set[str]) -> dict[str, set[str]]:
        """Sort out plain titles, by what they hold.

        An outcome stays, to stop the run: other scores are likely to stand beside it.
        """
        titles = titles - set(map(plain, self.outcomes))
        covariates = {*map(plain, self.covariates), *filter(_OF_THE_PERSON.fullmatch, titles)}
        return {
            "describe the person": titles & covariates,
            "hold row numbers or ids": titles & numberings - covariates,
        }


def measure_positions(table: Table) -> list[int]:
    """List the columns that have a title, and not that of ids."""
    return [
        position
        for position, title in enumerate(table.header)
        if not (holds_ids(table, position) or _NO_TITLE.fullmatch(plain(title)))
        if not is_id_title(title, "")
    ]


def holds_ids(table: Table, position: int) -> bool:
    """Tell whether a column is the one by which people are matched, or FreeSurfer's copy of it."""
    is_the_id = position == table.id_position and not table.ids_by_line
    return is_the_id or bool(CORNER.fullmatch(table.header[position]))


def numberings(table: Table, by_person: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    """Yield the plain titles of row numbers and ids. All rows count, whoever takes part."""
    rows = [found[0] for found in by_person.values()]
    values = np.full((len(rows), len(table.header)), np.nan)
    for position in range(len(table.header)):
        values[:FIRST_ROWS, position] = _numbers(rows[:FIRST_ROWS], position)
    for position in may_number_rows(values):
        values[:, position] = _numbers(rows, position)
    for position in row_numbers(values, list(map(loose, by_person)), table.header):
        yield plain(table.header[position])


def matching(patterns: Sequence[str], titles: Mapping[str, str], key: str, files: str) -> set[str]:
    """Return the plain titles, which are the keys of ``titles``, that fit some pattern."""
    found = set()
    for pattern in patterns:
        wildcard = plain(pattern).replace("[", "[[]")  # as in "volume [mm3]"
        fitting = (title for title in titles if fnmatchcase(title, wildcard))
        if not (some := [plain(pattern)] if plain(pattern) in titles else list(fitting)):
            raise InputError(
                f"{key} lists '{pattern}', which matches no column of {files}. "
                f"{suggestion(pattern, titles.values())}"
            )
        found.update(some)
    return found


def _numbers(rows: Sequence[Row], position: int) -> list[float]:
    """Return a column's values, with NaN for text."""
    found = (measurements(cell) or measurements(loose(cell)) for cell in cells_at(rows, position))
    return [next(iter(each.values()), np.nan) for each in found]
