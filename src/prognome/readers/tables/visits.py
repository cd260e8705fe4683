"""Pick each person's row from a table that may have a row per visit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from prognome.data.faults import for_each
from prognome.errors import InputError, listed, suggestion
from prognome.readers.tables.numbers import is_blank
from prognome.readers.tables.table import Codes, Row, Table, is_gap, plain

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
            return is_then and not is_gap(row.cells[self.position], missing)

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
        positions = map(
            self.table.find, [self.visit_column] if self.visit_column else VISIT_COLUMNS
        )
        return next((position for position in positions if position is not None), None)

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
        advice = (
            f"Name one visit, as in '{title}@{visits[0]}'" if len(set(visits)) > 1 else "Keep one"
        )
        return InputError(
            f"{self.table.path} has different values of '{title}' for {person}, on lines "
            f"{listed(row.line for row in rows)}, so that person has several rows. {advice}."
            f"{self.table.advice_on_repeats()}"
        )
