"""Join the tables of a study on the id, and read the columns that it names, at their visits."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pandas as pd

from prognome.data.faults import Faults, for_each
from prognome.data.people import (
    ID,
    WITHOUT_SESSION,
    group_from_ids,
    is_person_title,
    may_name_people,
    shared_labels,
)
from prognome.errors import InputError, listed, suggestion
from prognome.readers.tables.cells import (
    as_zero_and_one,
    has_unit,
    is_blank,
    looks_like_quantity,
    plain,
    readings,
    refuse_mixed_spellings,
)
from prognome.readers.tables.columns import Codes, Columns
from prognome.readers.tables.reader import read_value_labels
from prognome.readers.tables.table import OLDEST_AGE, Row, Table, cells_at, is_missing
from prognome.text.notes import Note

VISIT_COLUMNS = ("redcap_event_name", "eventname", "visit", "session_id")


@dataclass(frozen=True)
class TableColumn:
    """One column of one table, at the ``visit`` that the study names for it, if any."""

    table: Table
    rows_by_person: Mapping[str, Sequence[Row]]
    position: int
    visit: str | None
    visit_column: str | None

    def rows_for(self, people: Sequence[str], missing: Codes, *, repeats: bool) -> dict[str, Row]:
        """Return the row that holds each person's value.

        With no visit named, a person's rows must agree. Blank cells on the others are structure.
        Two rows of one visit are an error, unless ``repeats`` are allowed.
        """
        self._require_visit()
        repeats = repeats or self.table.find("redcap_repeat_instrument") is not None

        def filled_row(person: str) -> Row | None:
            rows = self.rows_by_person.get(person, [])
            if len(rows) > 1 and not repeats:
                self._require_one_per_visit(person, rows)
            if self.visit is not None:
                rows = [row for row in rows if plain(self._visit_of(row)) == plain(self.visit)]
            cells = self.table.labels(rows, self.position, missing)
            filled = [row for row, cell in zip(rows, cells, strict=True) if cell is not None]
            if len(set(cells) - {None}) > 1:
                raise self._disagreement(person, filled)
            return filled[0] if filled else None

        return {person: row for person, row in for_each(people, filled_row) if row}

    def people_with_a_value(self, missing: Codes) -> set[str]:
        """Find who has, or in a broken row may have, a value. No cell is an error."""
        visit, visits = self.visit, self._visit_position

        def may_hold(row: Row) -> bool:
            if not self.table.is_whole(row):
                return True
            is_then = visit is None or visits is None or plain(row.cells[visits]) == plain(visit)
            return is_then and not is_missing(row.cells[self.position], missing)

        return {person for person, rows in self.rows_by_person.items() if any(map(may_hold, rows))}

    def mixed_visits(self, people: Iterable[str]) -> list[str]:
        """List the visits that the values come from, if no one visit has them all."""
        if (visits := self._visit_position) is None or self.visit is not None:
            return []
        by_person = [
            {row.cells[visits] for row in rows if not is_blank(row.cells[self.position])}
            for rows in (self.rows_by_person.get(person, []) for person in people)
        ]
        used = [found for found in by_person if found]
        return [] if not used or set.intersection(*used) else sorted(set.union(*used))

    @cached_property
    def _visit_position(self) -> int | None:
        """The column of visits: the one that the user named, or REDCap's, NDA's or BIDS's."""
        titles = [self.visit_column] if self.visit_column else VISIT_COLUMNS
        return next((at for at in map(self.table.find, titles) if at is not None), None)

    def _visit_of(self, row: Row) -> str:
        visits = self._visit_position
        return "" if visits is None else self.table.labels([row], visits)[0] or ""

    def _require_visit(self) -> None:
        table, visit, visits = self.table, self.visit, self._visit_position
        if visit is None:
            return
        if visits is None:
            raise InputError(
                f"'{table.header[self.position]}@{visit}' names a visit, but {table.path} has no "
                'known column of visits. Add visit = "COLUMN" under [participants].'
            )
        present = dict.fromkeys(row.cells[visits] for row in table.rows if len(row.cells) > visits)
        if plain(visit) not in map(plain, present):
            raise InputError(f"{table.path} has no visit '{visit}'. {suggestion(visit, present)}")

    def _require_one_per_visit(self, person: str, rows: Sequence[Row]) -> None:
        if len({plain(self._visit_of(row)) for row in rows}) < len(rows):
            raise InputError(
                f"{self.table.path} has {len(rows)} rows for {person}, on lines "
                f"{listed(row.line for row in rows)}. Keep one row per person or, if they are "
                'visits, add visit = "COLUMN" under [participants].'
                + self.table.advice_on_repeats()
            )

    def _disagreement(self, person: str, rows: Sequence[Row]) -> InputError:
        title, visits = self.table.header[self.position], list(map(self._visit_of, rows))
        choose = f"Name one visit, as in '{title}@{visits[0]}'"
        advice = choose if len(set(visits)) > 1 else "Keep one"
        return InputError(
            f"{self.table.path} has different values of '{title}' for {person}, on lines "
            f"{listed(row.line for row in rows)}, so that person has several rows. {advice}."
            f"{self.table.advice_on_repeats()}"
        )


class Participants:
    """Everyone in one or more tables. An id is spelt as in the first table that has it.

    ``first_table_ids`` are in the order of that table's rows. ``numbered`` holds, by file, the
    tables that have no ids.
    """

    def __init__(self, tables: Sequence[Table], visit: str | None = None) -> None:
        self._tables, self._visit = tables, visit
        self.titles = [title for table in tables for title in table.header if title]
        self.numbered = {table.path: table for table in tables if table.ids_by_line}
        self._rows: list[dict[str, list[Row]]] = []
        self.ids: dict[str, None] = {}
        self._table_notes: list[str] = []
        self._column_notes: dict[str, list[str]] = {}
        for table in tables:
            rows = table.rows_by_person(table.ids, self.ids, self._table_notes)
            if table.ids_by_line:
                self._table_notes += [Note("rows_numbered", file=table.path.name, count=len(rows))]
            self._rows.append(rows)
            self.ids |= dict.fromkeys(rows)
        self.first_table_ids = list(self._rows[0])

    @property
    def notes(self) -> list[str]:
        """What was assumed or marked as missing, in the tables and in the columns read so far."""
        return [*self._table_notes, *chain.from_iterable(self._column_notes.values())]

    def has(self, name: str) -> bool:
        """Tell whether any table has a column."""
        return any(table.has(name) for table in self._tables)

    def require(self, names: Sequence[str]) -> None:
        """Refuse a column that no table has."""
        with Faults() as faults:
            for name in names:
                if name not in (ID, WITHOUT_SESSION):
                    faults.check(self._sources, name)

    def read(self, people: Sequence[str], columns: Columns) -> pd.DataFrame:
        """Return the named columns for some people, and no others."""
        for key in columns.missing if isinstance(columns.missing, Mapping) else ():
            if not self.has(key):
                raise InputError(
                    f"'missing' names '{key}', which is no column. {suggestion(key, self.titles)}"
                )
        found = {}
        with Faults() as faults:
            for name in columns.names:
                with faults.noting():
                    found[name] = self._read(people, name, columns)
        return pd.DataFrame(found, pd.Index(people, dtype=str))

    def _read(self, people: Sequence[str], name: str, columns: Columns) -> pd.Series | None:
        if name in columns.scores:
            return self.numbers(people, name, columns)
        if name not in columns.labels:
            return self._either(people, name, columns)
        if name in (ID, WITHOUT_SESSION) and not self.has(name):
            return group_from_ids(pd.Index(people, dtype=str), name)
        return self._categories(people, name, columns)

    def _categories(self, people: Sequence[str], name: str, columns: Columns) -> pd.Series:
        labels = self.labels(people, name, columns)
        refuse_mixed_spellings(name, labels.dropna())
        return labels

    def _either(self, people: Sequence[str], name: str, columns: Columns) -> pd.Series:
        given = self.labels(people, name, columns).dropna()
        if len(given) and all(readings(cell) or cell == OLDEST_AGE for cell in given):
            return self.numbers(people, name, columns)
        if name in columns.categories or not looks_like_quantity(given):
            return self._categories(people, name, columns)
        try:
            return self.numbers(people, name, columns)
        except InputError as error:
            if not any(map(has_unit, given)):
                raise
            raise InputError(
                f"{error} If '{name}' is a confound with categories, list it in 'categories'."
            ) from error

    def repeated_ids(self, people: Sequence[str], columns: Columns) -> dict[str, pd.Series]:
        """Return the unnamed columns that may show one person under two ids, here or later."""
        found, named = {}, set(map(plain, columns.names))
        for title in filter(may_name_people, self.titles):
            with suppress(InputError):  # a column that the study does not name may be faulty
                labels = self.labels(people, title, columns)
                is_other_id = is_person_title(title) and labels.tolist() != list(people)
                if plain(title) not in named and (is_other_id or shared_labels(labels) is not None):
                    found[title] = labels
        return found

    def labels(
        self, people: Sequence[str], name: str, columns: Columns, *, repeats: bool = False
    ) -> pd.Series:
        """Return a column as it is written. With ``repeats``, a person's row may be there twice."""
        return self._column(people, name, columns, as_numbers=False, repeats=repeats)

    def numbers(
        self, people: Sequence[str], name: str, columns: Columns, *, repeats: bool = False
    ) -> pd.Series:
        """Return a column as numbers, with yes and no as 1 and 0."""
        labels = self.labels(people, name, columns, repeats=repeats)
        notes = self._column_notes[name] = []
        for visits in filter(None, (each.mixed_visits(people) for each in self._sources(name))):
            notes.append(Note("mixed_visits", column=name, visits=visits))
        if coding := as_zero_and_one(labels.dropna(), any_two=name in columns.auxiliary):
            meanings = (f"{label} as {number:g}" for label, number in coding.items())
            notes.append(Note("words_as_numbers", column=name, meanings=meanings))
            return labels.map(coding).astype(float)
        coded = self._column(people, name, columns, as_numbers=True, repeats=repeats).astype(float)
        values = columns.without_codes(name, coded)
        if blanked := coded.count() - values.count():
            notes.append(Note("codes_blanked", column=name, count=blanked))
        if oldest := (labels == OLDEST_AGE).sum():
            notes.append(Note("oldest_age", column=name, count=oldest))
        return values

    def lacks(self, people: Sequence[str], name: str, columns: Columns) -> pd.Series:
        """Mark who surely has no value in a column, whatever is wrong with others' cells."""
        given: set[str] = set()
        for source in self._sources(name):
            given |= source.people_with_a_value(columns.codes(name))
        return pd.Series([person not in given for person in people], people, bool)

    def meanings(self, name: str) -> dict[str, str]:
        """Return the labels of the values that occur in a column, if its file has any."""
        found, present = dict[str, str](), set(self.filled_cells(name))
        for source in self._sources(name):
            found |= read_value_labels(source.table.path, source.table.header[source.position])
        return {value: label for value, label in found.items() if value in present}

    def filled_cells(self, name: str) -> list[str]:
        """Return all that is written in a column, for anyone and at any visit."""
        found = (cells_at(source.table.rows, source.position) for source in self._sources(name))
        return sorted(filter(None, chain.from_iterable(found)))

    def _sources(self, name: str) -> list[TableColumn]:
        sources = [
            TableColumn(table, rows, *place, self._visit)
            for table, rows in zip(self._tables, self._rows, strict=True)
            if (place := table.find_at_visit(name)) is not None
        ]
        if not sources:
            files = listed(table.path for table in self._tables)
            raise InputError(
                f"There is no column '{name}' in {files}. {suggestion(name, self.titles)} If it "
                "is in another file, list both files under 'table' in [participants]."
            )
        return sources

    def _column(
        self, people: Sequence[str], name: str, columns: Columns, *, as_numbers: bool, repeats: bool
    ) -> pd.Series:
        merged, files = pd.Series(np.nan, index=people, dtype=object), []
        declaring = partial(columns.declaring, name)
        # Codes that are numbers stay for now, so that the caller can see where they lie.
        missing = [code for code in columns.codes(name) if isinstance(code, str) or not as_numbers]
        for source in self._sources(name):
            table, picked = source.table, source.rows_for(people, missing, repeats=repeats)
            read = partial(table.numbers, declaring=declaring) if as_numbers else table.labels
            cells = read(list(picked.values()), source.position, missing)
            values = pd.Series(cells, list(picked), object).dropna()
            files.append(table.path.name)
            earlier = merged[values.index].dropna()
            differs = earlier.index[earlier != values[earlier.index]]
            if len(differs) and not as_numbers:  # 1 and 1.0 are no disagreement
                differs = [p for p in differs if not _same_number(earlier[p], values[p])]
            if len(differs):
                raise InputError(f"{listed(files)} disagree on '{name}' for {listed(differs)}.")
            merged[values.index] = values
        return merged


def _same_number(one: str, other: str) -> bool:
    return not set(readings(one).values()).isdisjoint(readings(other).values())
