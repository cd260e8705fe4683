"""Read a CSV or TSV file into cells of text, and its columns into numbers or labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from prognome.errors import InputError, suggestion
from prognome.io.files import read_text
from prognome.io.numbers import is_blank, marks_used, readings

_DELIMITERS, _HEADER_WITHIN = "\t,;|", 50
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".sav", ".dta")

Codes = Sequence[float | str]


@dataclass(frozen=True)
class Row:
    """The cells of one row, and the line of the file on which it ends."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A table as text. Only the columns and rows that a study uses are ever interpreted."""

    path: Path
    delimiter: str
    header: list[str]
    rows: list[Row]
    id_position: int
    decimal: str | None = None

    def id_of(self, row: Row) -> str:
        """Return a row's id; empty if it has none."""
        cell = row.cells[self.id_position] if self.id_position < len(row.cells) else ""
        return "" if is_blank(cell) else cell

    def find(self, name: str) -> int | None:
        """Find a column by its exact name, or else whatever its letter case and spacing."""
        exact = [position for position, title in enumerate(self.header) if title == name]
        found = exact or [i for i, title in enumerate(self.header) if _plain(title) == _plain(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'.")
        return found[0] if found else None

    def labels(self, rows: Sequence[Row], position: int, missing: Codes = ()) -> list[str | None]:
        """Return a column's cells, with None for gaps."""
        words = {code.strip().casefold() for code in missing if isinstance(code, str)}
        codes = {code for code in missing if not isinstance(code, str)}
        labels: list[str | None] = []
        for row in rows:
            if len(row.cells) < len(self.header) or any(row.cells[len(self.header) :]):
                raise InputError(
                    f"{self.path}, line {row.line}: the row has {len(row.cells)} cells and the "
                    f"header {len(self.header)}, so its values cannot be placed."
                )
            cell = row.cells[position]
            is_code = cell.casefold() in words or (codes and codes & set(readings(cell).values()))
            labels.append(None if is_blank(cell) or is_code else cell)
        return labels

    def numbers(self, rows: Sequence[Row], position: int, missing: Codes = ()) -> np.ndarray:
        """Return a column's values, with NaN for gaps."""
        cells = self.labels(rows, position, missing)
        values, marks = np.full(len(rows), np.nan), marks_used(filter(None, cells))
        for index, (row, cell) in enumerate(zip(rows, cells, strict=True)):
            if cell is None:
                continue
            found = readings(cell)
            where = f"{self.path}, line {row.line}: '{self.header[position]}' of {self.id_of(row)}"
            if not found or not np.isfinite(list(found.values())).all():
                raise InputError(
                    f"{where} is '{cell}', which is not a finite number. If it means \"not "
                    'measured", '
                    f'add missing = ["{cell}"] under [participants].'
                )
            if len(set(found.values())) > 1:
                found = {mark: found[mark] for mark in self._decimal_marks(marks, cell)}
            if len(set(found.values())) > 1:
                raise InputError(
                    f"{where} is '{cell}', which could be {found['.']:g} or {found[',']:g}. "
                    'Add decimal = "." or decimal = "," under [participants].'
                )
            values[index] = next(iter(found.values()))
        return values

    def _decimal_marks(self, in_column: set[str], cell: str) -> set[str]:
        """Settle a cell like 1,234 by the user's word, its column, or the rest of the table."""
        if self.decimal:
            return {self.decimal}
        usual = {"."} if "." in cell and self.delimiter != ";" else {".", ","}
        return in_column or self._marks_anywhere or usual

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        return marks_used(cell for row in self.rows for cell in row.cells)


def read_table(path: Path, id_column: str, decimal: str | None = None) -> Table:
    """Read a table. Its header is the first row that holds the id column, under any delimiter."""
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is not a CSV or TSV file. Save it as one.")
    lines = list(io.StringIO(read_text(path), newline=""))
    tops = [
        (number, delimiter, [_tidy(cell) for cell in _cells(line, delimiter)])
        for number, line in enumerate(islice(lines, _HEADER_WITHIN))
        for delimiter in _DELIMITERS
    ]
    headers = [top for top in tops if _plain(id_column) in map(_plain, top[2])]
    if not headers:
        titles = max((top[2] for top in tops), key=lambda cells: sum(map(bool, cells)), default=[])
        raise InputError(f"{path} has no column '{id_column}'. {suggestion(id_column, titles)}")
    start, delimiter, _ = min(headers, key=lambda top: (top[0], -len(top[2])))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [Row(start + reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        line = start + reader.line_num
        raise InputError(
            f"{path}, at or before line {line}: check the quotes ({error})."
        ) from error
    header = rows[0].cells
    while not header[-1] and not any(any(row.cells[len(header) - 1 :]) for row in rows):
        header = header[:-1]
    body = [row for row in rows[1:] if any(row.cells) and row.cells != rows[0].cells]
    position = Table(path, delimiter, header, body, 0).find(id_column)
    if position is None:
        raise InputError(f"{path}, line {start + 1}: check the quotes in the header.")
    return Table(path, delimiter, header, body, position, decimal)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\u200b", "").strip()


def _plain(title: str) -> str:
    return re.sub(r"[\s_]+", " ", _tidy(title).casefold())
