"""Everyone's regional measures, from one or more tables that are joined on the id."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, repeat
from pathlib import PureWindowsPath

import numpy as np

from prognome.data.false_measures import FIRST_ROWS, may_number_rows, row_numbers
from prognome.data.faults import Fault, Faults, Remedy, for_each
from prognome.data.spaces import TableSpace
from prognome.data.spaces.base import Reading
from prognome.data.spaces.table import SPARSE_SHARE
from prognome.errors import InputError, joined, listed, suggestion
from prognome.readers.id_order import is_id_title
from prognome.readers.ids import ids_in, loose
from prognome.readers.scans import Scans
from prognome.readers.tables.cells import measurements, plain, readings
from prognome.readers.tables.columns import Codes, Columns, are_codes, as_missing, suspect_codes
from prognome.readers.tables.measure_files import CORNER
from prognome.readers.tables.table import Row, Table, cells_at
from prognome.text.notes import Note

_NO_TITLE = re.compile(r"|unnamed: \d+|\.\.\.1")
_OF_THE_PERSON = re.compile(
    r"(interview |scan )?age( (at|in) .*| years| yrs| months)?|sex|gender|(fe)?male|handedness"
    r"|education|site( id)?|scanner|group|diagnosis|dx( group)?|visit|session|batch"
    r"|(.* )?date( .*)?"
)
# FreeSurfer rounds a transposed table to six digits.
_SAME_VALUE = 1e-4
# Volumes and counts of voxels can really be 99 or 888.
_LEAST_POSITIVE_CODE = 999


def may_be_measure(table: Table, position: int) -> bool:
    """Tell whether a column has a title, and not that of ids."""
    title = table.header[position]
    is_untitled = _NO_TITLE.fullmatch(plain(title))
    return not (_holds_ids(table, position) or is_untitled or is_id_title(title, ""))


def _holds_ids(table: Table, position: int) -> bool:
    """Tell whether a column is the one by which people are matched, or FreeSurfer's copy of it."""
    is_the_id = position == table.id_position and not table.ids_by_line
    return is_the_id or bool(CORNER.fullmatch(table.header[position]))


def _numberings(table: Table, by_person: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    """Yield the plain titles of row numbers and ids. All rows count, whoever takes part."""
    rows = [found[0] for found in by_person.values()]
    values = np.full((len(rows), len(table.header)), np.nan)
    for position in range(len(table.header)):
        values[:FIRST_ROWS, position] = _numbers(rows[:FIRST_ROWS], position)
    for position in may_number_rows(values):
        values[:, position] = _numbers(rows, position)
    for position in row_numbers(values, list(map(loose, by_person)), table.header):
        yield plain(table.header[position])


def _matching(patterns: Sequence[str], titles: Mapping[str, str], key: str, files: str) -> set[str]:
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


@dataclass(eq=False)
class Measures(Scans):
    """The tables of one task. They may hold different columns, different people or both.

    ``known_ids`` are looked for in names such as sub-01_T1w. ``columns`` and ``drop`` hold titles,
    with ``*`` as a wildcard. A ``trained`` model's own columns overrule them. If
    ``zeros_are_missing`` is None, only a thickness of zero is missing. ``outcomes`` and
    ``covariates`` are the study's, and ``of_participants`` all titles of its participants' tables.
    """

    tables: Sequence[Table]
    name: str
    known_ids: Sequence[str]
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    codes: Columns = field(default_factory=Columns)
    zeros_are_missing: bool | None = None
    trained: TableSpace | None = None
    outcomes: Sequence[str] = ()
    covariates: Sequence[str] = ()
    of_participants: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.ids, self.notes, self.settings = [], [], {}
        self._files = listed((table.path for table in self.tables), 3)
        self._rows: list[dict[str, list[Row]]] = []
        for table in self.tables:
            ids = ids_in(table.ids, self.known_ids, str(table.path))
            if not (rows := table.rows_by_person(ids, self.ids, self.notes)):
                raise InputError(f"{table.path} has no row with an id under '{table.id_column}'.")
            self._rows.append(rows)
            self.ids = list(dict.fromkeys([*self.ids, *rows]))
        # By plain title: the number of each table that has the column, and its position there.
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        titles = self._find_columns()
        self._names = self._of_model(self.trained) if self.trained else self._chosen(titles)

    def size(self, person: str) -> int:
        """Return the number of columns."""
        return len(self._names)

    def space(self, people: Sequence[str]) -> TableSpace:
        """Read these people's cells."""
        picked = [self._picked(number, people) for number in range(len(self.tables))]
        self.notes += filter(None, map(self._note_on_ids, self.tables, picked, repeat(people)))
        values = np.empty((len(people), len(self._names)))
        with Faults() as faults:
            for position, name in enumerate(self._names):
                with faults.noting():
                    values[:, position] = self._column(name, picked, people)
        self._blank_zeros(values)
        if not (space := self.trained):
            values, names = self._without_empty_columns(values)
            varying = values[:, np.nanmax(values, axis=0) > np.nanmin(values, axis=0)]
            is_sparse = bool(np.sum(varying == 0) > SPARSE_SHARE * varying.size)
            origin = Note("measures_from", files=[table.path.name for table in self.tables])
            space = TableSpace(names, is_sparse, Reading(methods=[origin]))
        self._values = dict(zip(people, values, strict=True))
        return space

    def read(self, person: str) -> np.ndarray:
        """Return one person's measures, with NaN for missing values."""
        return np.asarray(self._values[person])

    def _note_on_ids(self, table: Table, rows: dict[int, Row], people: Sequence[str]) -> str | None:
        if table.ids_by_line:
            return None
        file, title = table.path.name, table.id_column
        for place, row in rows.items():
            if loose(name := table.id_of(row)) != loose(people[place]):
                name = PureWindowsPath(name).name
                return Note("ids_in_names", file=file, title=title, name=name, id=people[place])
        theirs = map(plain, self.of_participants)
        if is_id_title(title, "") or CORNER.fullmatch(title) or plain(title) in theirs:
            return None
        return Note("ids_in_column", file=file, title=title)

    def _find_columns(self) -> dict[str, str]:
        """Return the titles by their plain spelling."""
        titles: dict[str, str] = {}
        for number, table in enumerate(self.tables):
            for position, title in enumerate(table.header):
                if may_be_measure(table, position):
                    self._places[plain(title)].append((number, position))
                    titles.setdefault(plain(title), title)
                elif not _holds_ids(table, position) and any(cells_at(table.rows, position)):
                    note = Note("not_a_measure", at=position + 1, file=table.path.name, title=title)
                    self.notes.append(note)
        return titles

    def _chosen(self, titles: dict[str, str]) -> list[str]:
        """A title that ``columns`` spells out is the user's word that it is a measure."""
        section = f"In [brain.{self.name}],"
        every = {plain(title): title for table in self.tables for title in table.header}
        wanted = _matching(self.columns, titles, f"{section} 'columns'", self._files) or {*titles}
        wanted -= _matching(self.drop, every, f"{section} 'drop'", self._files)
        numbered = set(chain.from_iterable(map(_numberings, self.tables, self._rows)))
        # An outcome stays, to stop the run: other scores are likely to stand beside it.
        unsure = wanted - set(map(plain, [*self.columns, *self.outcomes]))
        personal = {*map(plain, self.covariates), *filter(_OF_THE_PERSON.fullmatch, unsure)}
        for code, keys in {"personal_columns": personal, "counting_columns": numbered}.items():
            if found := [title for key, title in titles.items() if key in unsure and key in keys]:
                self.notes.append(Note(code, task=self.name, titles=found))
            wanted, unsure = wanted - (unsure & keys), unsure - keys
        if not (chosen := [title for key, title in titles.items() if key in wanted]):
            raise InputError(f"No column of {self._files} is left to use as a measure.")
        theirs = set(map(plain, self.of_participants))
        if not self.columns and (shared := [each for each in chosen if plain(each) in theirs]):
            self.notes.append(Note("measures_among_scores", task=self.name, titles=shared))
        return chosen

    def _of_model(self, space: TableSpace) -> list[str]:
        if lacking := [name for name in space.names if plain(name) not in self._places]:
            raise InputError(
                f"The model's '{self.name}' needs columns that are not in {self._files}: "
                f"{listed(lacking)}. Make the table as it was made for training."
            )
        return space.names

    def _picked(self, number: int, people: Sequence[str]) -> dict[int, Row]:
        """Return one table's rows, by each person's position in the study."""
        table, rows = self.tables[number], self._rows[number]

        def only_row(person: str) -> Row | None:
            if len(own := rows.get(person, [])) > 1:
                lines = listed(row.line for row in own)
                raise InputError(
                    f"{table.path} has {person} more than once, on {table.line_word}s {lines}. "
                    f"Keep one scan for each person.{table.advice_on_repeats()}"
                )
            return own[0] if own else None

        return {place: row for place, (_, row) in enumerate(for_each(people, only_row)) if row}

    def _column(self, name: str, picked: list[dict[int, Row]], people: Sequence[str]) -> np.ndarray:
        """Join a column that several tables have, such as eTIV, if they agree on it."""
        merged, places = np.full(len(people), np.nan), self._places[plain(name)]
        for number, position in places:
            rows, values = picked[number], np.full(len(people), np.nan)
            values[list(rows)] = self._numbers(self.tables[number], [*rows.values()], position)
            for place in np.flatnonzero(np.abs(values - merged) > _SAME_VALUE * np.abs(merged))[:1]:
                files = listed(dict.fromkeys(self.tables[each].path for each, _ in places))
                raise InputError(
                    f"'{name}' occurs more than once in {files}, and for {people[place]} it is "
                    f"both {merged[place]:g} and {values[place]:g}. If these are different "
                    "measures, give each table its own [brain.NAME] section, or rename the column. "
                    f'To leave it out, add drop = ["{name}"] under [brain.{self.name}].'
                )
            merged = np.where(np.isnan(merged), values, merged)
        return self._without_codes(name, merged, people)

    def _numbers(self, table: Table, rows: list[Row], position: int) -> np.ndarray:
        title = table.header[position]
        words = [code for code in self.codes.codes(title) if isinstance(code, str)]
        try:
            return table.numbers(rows, position, words, partial(self._declaring, title))
        except InputError as error:
            cells = list(filter(None, table.labels(rows, position, words)))
            if any(map(readings, cells)):
                raise
            advice = 'List the measures, as in columns = ["*_thickness"]. Or, to leave out the text'
            raise Fault.of(
                f"The column '{title}' of {table.path} holds text, such as '{cells[0]}', so it "
                "cannot be a measure.",
                Remedy(advice, "drop", [*self.drop, title], f"brain.{self.name}"),
            ) from error

    def _declaring(self, name: str, codes: Codes) -> Remedy:
        """Offer codes for this table alone, where ``missing`` is always a list."""
        everyones = as_missing([*self.codes.codes(name), *codes])
        return replace(everyones, section=f"brain.{self.name}")

    def _without_codes(self, name: str, values: np.ndarray, people: Sequence[str]) -> np.ndarray:
        coded = are_codes(values, self.codes.codes(name))
        real = np.where(coded, np.nan, values)
        among = coded & (values > np.fmin.reduce(real)) & (values < np.fmax.reduce(real))
        for place in np.flatnonzero(among)[:1]:
            raise InputError(
                f"'missing' would blank {values[place]:g} in '{name}' of {people[place]}, where it "
                f"lies among the real values. Under [brain.{self.name}], list the codes of that "
                "table alone; missing = [] says that it has none."
            )
        whole = (code for code in suspect_codes(real) if code % 1 == 0)
        usual = (code for code in whole if not 0 <= code < _LEAST_POSITIVE_CODE)
        if found := [code for code in usual if code not in self.codes.not_missing]:
            raise Fault.of(
                f"'{name}' of '{self.name}' is {joined(map(str, found), ' or ')} for "
                f"{listed(np.array(people)[are_codes(real, found)], 3)}, far outside its other "
                "values.",
                self._declaring(name, found),
                self.codes.keeping(found),
            )
        return real

    def _blank_zeros(self, values: np.ndarray) -> None:
        """FreeSurfer writes 0 for a region that it did not find, and no cortex is that thin."""
        stated = self.zeros_are_missing
        is_thickness = np.array([plain(name).endswith("thickness") for name in self._names])
        is_thickness &= ~(values < 0).any(axis=0)  # a z score or a change can be zero
        missing = (values == 0) & (is_thickness if stated is None else stated)
        if count := missing.sum():
            values[missing] = np.nan
            titles = np.array(self._names)[missing.any(axis=0)]
            self.notes.append(Note("zero_measures", task=self.name, count=count, titles=titles))

    def _without_empty_columns(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        names, is_empty = np.array(self._names), np.isnan(values).all(axis=0)
        if is_empty.all():
            raise InputError(f"Nobody in the study has a value in {self._files}.")
        if is_empty.any():
            self.notes.append(Note("empty_measures", task=self.name, titles=names[is_empty]))
        return values[:, ~is_empty], names[~is_empty].tolist()
