"""A table as cells of text, and its columns as numbers or labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from prognome.data.faults import Fault, Faults, Remedy
from prognome.data.people import may_name_people
from prognome.errors import InputError
from prognome.readers.ids import match
from prognome.readers.tables.cells import (
    are_plain,
    has_unit,
    is_blank,
    is_date,
    marks_used,
    plain,
    readings,
)
from prognome.readers.tables.columns import Codes, are_codes, as_missing
from prognome.text.notes import Note

HEADER_WITHIN = 50
OLDEST_AGE = "89+"  # how BIDS hides higher ages


@dataclass(frozen=True)
class Row:
    """The cells of one row, and the line of the file on which it ends."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A table as text. Only the columns and rows that a study uses are ever interpreted.

    One without ids has numbers for its rows in ``ids_by_line``. In one that was transposed, a
    row's line is a column of the file, and ``line_word`` says so.
    """

    path: Path
    delimiter: str
    header: list[str]
    rows: list[Row]
    id_column: str
    decimal: str | None = None
    ids_by_line: Mapping[int, str] | None = None
    line_word: str = "line"

    @cached_property
    def id_position(self) -> int:
        """The position of the id column."""
        return self.find(self.id_column) or 0

    def id_of(self, row: Row) -> str:
        """Return a row's id; empty if it has none."""
        if self.ids_by_line:
            return self.ids_by_line[row.line]
        cell = row.cells[self.id_position] if self.id_position < len(row.cells) else ""
        return "" if is_blank(cell) else cell

    @cached_property
    def ids(self) -> list[str]:
        """The id of each row."""
        return list(map(self.id_of, self.rows))

    def rows_by_person(
        self, ids: Iterable[str], earlier: Iterable[str], notes: list[str]
    ) -> dict[str, list[Row]]:
        """Group the rows by their ``ids``, each spelt as an ``earlier`` table has it."""
        rows = defaultdict(list)
        for person, row in zip(ids, self.rows, strict=True):
            rows[person].append(row)
        if lines := [row.line for row in rows.pop("", [])]:
            notes.append(Note("rows_without_id", file=self.path.name, lines=lines))
        known = {theirs: ours for ours, theirs in match(earlier, rows, self.path.name).items()}
        return {known.get(person, person): found for person, found in rows.items()}

    def first_rows(self) -> "Table":
        """Keep only the first row of each id."""
        first = {self.id_of(row): row for row in reversed(self.rows)}
        return replace(self, rows=[row for row in self.rows if first[self.id_of(row)] is row])

    def advice_on_repeats(self) -> str:
        """Say how to use every row, if a person has several and a column tells them apart."""
        for position, title in enumerate(self.header):
            if may_name_people(title) and len(set(cells_at(self.rows, position))) == len(self.rows):
                return (
                    f' To use every row, write id = "{title}" and group = "{self.id_column}" under '
                    "[participants], which keeps a person's rows in one fold."
                )
        return ""

    def find(self, name: str) -> int | None:
        """Find a column by its exact name, or else whatever its letter case and spacing."""
        alike = self._positions.get(plain(name), [])
        found = [position for position in alike if self.header[position] == name] or alike
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'.")
        return found[0] if found else None

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, title in enumerate(self.header):
            positions[plain(title)].append(position)
        return positions

    def find_at_visit(self, name: str) -> tuple[int, str | None] | None:
        """Find a column, and the visit if it is named as ``column@visit``."""
        column, at, visit = name.rpartition("@")
        for title, when in [(name, None), (column, visit)] if at else [(name, None)]:
            if (position := self.find(title)) is not None:
                return position, when
        return None

    def has(self, name: str) -> bool:
        """Tell whether a column is there. Its name may end in ``@visit``."""
        return self.find_at_visit(name) is not None

    def is_whole(self, row: Row) -> bool:
        """Tell whether a row has one cell for each title."""
        return len(row.cells) >= len(self.header) and not any(row.cells[len(self.header) :])

    def labels(self, rows: Sequence[Row], position: int, missing: Codes = ()) -> list[str | None]:
        """Return a column's cells, with None for missing values."""
        if broken := [row for row in rows if not self.is_whole(row)]:
            raise Fault.of(
                f"{self.path}, line {row.line}: the row has {len(row.cells)} cells and the "
                f"header {len(self.header)}, so its values cannot be placed."
                for row in broken
            )
        cells = (row.cells[position] for row in rows)
        return [None if is_missing(cell, missing) else cell for cell in cells]

    def numbers(
        self,
        rows: Sequence[Row],
        position: int,
        missing: Codes = (),
        declaring: Callable[[Codes], Remedy] = as_missing,
    ) -> np.ndarray:
        """Return a column's values, or NaN. ``declaring`` offers to make words count as missing."""
        cells, title = self.labels(rows, position, missing), self.header[position]
        if self.decimal != "," and are_plain(list(filter(None, cells))):  # quick, for wide tables
            return np.array([cell or "nan" for cell in cells], dtype=float)
        values, marks = np.full(len(rows), np.nan), marks_used(filter(None, cells))
        unread: dict[str, str] = {}
        for index, (row, cell) in enumerate(zip(rows, cells, strict=True)):
            if cell is None:
                continue
            found = readings(cell.removesuffix("+") if cell == OLDEST_AGE else cell)
            where = f"{self.path}, {self.line_word} {row.line}: '{title}' of {self.id_of(row)}"
            if not found or not np.isfinite(list(found.values())).all():
                unread.setdefault(cell, f"{where} is '{cell}', which is not a finite number.")
                continue
            if len(set(found.values())) > 1:
                found = {mark: found[mark] for mark in self._decimal_marks(marks, cell)}
            if len(set(found.values())) > 1:
                raise InputError(
                    f"{where} is '{cell}', which could be {found['.']:g} or {found[',']:g}. "
                    'Add decimal = "." or decimal = "," under [participants].'
                )
            values[index] = next(iter(found.values()))
        if unread:
            _refuse(unread, cells, declaring)
        return values

    def _decimal_marks(self, in_column: set[str], cell: str) -> set[str]:
        """Settle a cell like 1,234 by the user's word, its column, or the rest of the table."""
        if self.decimal:
            return {self.decimal}
        usual = {"."} if "." in cell and self.delimiter != ";" else {".", ","}
        # A comma in another column may be a list, such as the answers "1,2".
        if not in_column and usual == {"."} and self._marks_anywhere == {","}:
            return {".", ","}
        return in_column or self._marks_anywhere or usual

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        return marks_used(cell for row in self.rows for cell in row.cells)


def cells_at(rows: Sequence[Row], position: int) -> list[str]:
    """Return a column's cells for a first look, with "" for blanks and for rows cut short."""
    cells = ("".join(row.cells[position : position + 1]) for row in rows)
    return ["" if is_blank(cell) else cell for cell in cells]


def from_header(rows: Sequence[Row]) -> Sequence[Row]:
    """Skip any notes above a table of which no title is known. They fill few cells."""
    widths = [sum(map(bool, row.cells)) for row in rows[:HEADER_WITHIN]]
    return next((rows[at:] for at, width in enumerate(widths) if 2 * width > max(widths)), [])


def is_missing(cell: str, missing: Codes) -> bool:
    """Tell whether a cell is blank, or one of the codes for "not measured"."""
    if is_blank(cell) or not missing:
        return is_blank(cell)
    words = (code.strip().casefold() for code in missing if isinstance(code, str))
    return cell.casefold() in words or bool(are_codes([*readings(cell).values()], missing).any())


def _refuse(
    unread: Mapping[str, str], column: Sequence[str | None], declaring: Callable[[Codes], Remedy]
) -> None:
    """Name each word once. If the whole column is at fault, one cell shows it."""
    for cell in filter(is_date, unread):
        raise InputError(
            f"{unread[cell]} It is a date. For the time to an event, subtract the date of the "
            "scan, and give the result as a number of days. If a spreadsheet has turned a score "
            "into a date, type the score again."
        )
    if not any(readings(cell) or has_unit(cell) for cell in column if cell):
        advice = "The column holds only words. Name another, or code them as numbers."
        raise InputError(f"{next(iter(unread.values()))} {advice}")
    with Faults() as faults:
        for cell in [*filter(has_unit, unread)][:1]:
            advice = "Keep only the number in each cell, with one unit for the whole column."
            faults.found.append(InputError(f"{unread[cell]} {advice}"))
        if words := [cell for cell in unread if not has_unit(cell)]:
            raise Fault.of((unread[word] for word in words), declaring(words))
