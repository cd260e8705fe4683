"""Split delimited text, and Excel, SPSS and Stata files, into the same rows of text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from pyreadstat import PyreadstatError, ReadstatError, read_dta, read_sav
from python_calamine import CalamineError, CalamineWorkbook

from prognome.errors import InputError
from prognome.readers.files import read_text, reading
from prognome.readers.tables.cells import is_number, plain, tidy
from prognome.readers.tables.table import HEADER_WITHIN, Row

# In a tie the earlier one wins, since commas beside tabs or semicolons are decimal marks.
DELIMITERS = "\t;,|"
_SAMPLE_LINES, _SAMPLE_LENGTH = 10, 500
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")


def read_delimited(path: Path, id_column: str | None) -> tuple[list[Row], str]:
    """Return the rows and the delimiter, which is the one that makes the id a column's title."""
    lines = read_lines(path)
    headers = [
        (start, -len(cells), delimiter)
        for delimiter in DELIMITERS
        for start, cells in _top_rows(lines, delimiter)
        if id_column and plain(id_column) in map(plain, cells)
    ]
    start, _, delimiter = min(headers) if headers else (0, 0, find_delimiter(lines))
    return _tidied(split_rows(path, lines[start:], delimiter, start)), delimiter


def read_untitled(path: Path, comment: str) -> list[Row]:
    """Return the rows of a file that spaces may delimit. ``comment`` matches lines to skip."""
    lines = ["" if re.match(comment, line) else line.strip() for line in read_lines(path)]
    rows = _tidied(split_rows(path, lines, find_delimiter(lines, DELIMITERS + " ")))
    return [row for row in rows if row.cells]


def read_lines(path: Path) -> list[str]:
    """Return a file's lines with their endings, which a quoted cell may hold."""
    return list(io.StringIO(read_text(path), newline=""))


def find_delimiter(lines: Sequence[str], among: str = DELIMITERS) -> str:
    """Return the delimiter that frees the most numbers, or else makes the most cells."""
    filled = [line[:_SAMPLE_LENGTH] for line in lines if line.strip()]
    sample = filled[:: 1 + len(filled) // _SAMPLE_LINES]

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [row for line in sample for _, row in _top_rows([line], delimiter) if len(row) > 1]
        cells = [tidy(cell) for row in rows for cell in row]
        n_numbers = sum(map(is_number, filter(None, cells)))
        return n_numbers, 0 if n_numbers or delimiter == " " else len(cells)

    return max(among, key=merit)


def split_rows(path: Path, lines: Iterable[str], delimiter: str, above: int = 0) -> Iterator[Row]:
    """Yield rows one at a time, so that a large file's cells are never all held as text."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield Row(above + reader.line_num, cells)
    except csv.Error as error:
        where = f"{path}, at or before line {above + reader.line_num}"
        raise InputError(f"{where}: check the quotes ({error}).") from error


def header_position(rows: Iterable[Row], is_title: Callable[[str], object]) -> int | None:
    """Find the first row that holds a known title. Notes may stand above it."""
    tops = enumerate(islice(rows, HEADER_WITHIN))
    return next((position for position, row in tops if any(map(is_title, row.cells))), None)


def _top_rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first rows under one delimiter, each with the line on which it starts."""
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    with suppress(csv.Error):  # under the wrong delimiter, a wide table is one huge cell
        for cells in islice(reader, HEADER_WITHIN):
            yield start, cells
            start = reader.line_num


def read_workbook(path: Path) -> dict[str, list[Row]]:
    """Return every sheet of a workbook."""
    with reading(path, "a workbook", CalamineError), CalamineWorkbook.from_path(path) as book:
        return {
            name: _rows(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
            for name in book.sheet_names
        }


def read_statistics_file(path: Path) -> list[Row]:
    """Return values, not their labels. Codes that the file declares as missing are blank."""
    read = read_dta if path.suffix.lower() == ".dta" else read_sav
    with reading(path, "an SPSS or Stata file", ReadstatError, PyreadstatError):
        columns, about = read(str(path), output_format="dict")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":  # Stata's 32 bits turn a typed 0.2 into 0.200000003
            columns[name] = np.array(columns[name], np.float32).astype(str).astype(float).tolist()
    return _rows([list(columns), *zip(*columns.values(), strict=True)])


def _tidied(rows: Iterable[Row]) -> list[Row]:
    return [Row(row.line, list(map(tidy, row.cells))) for row in rows]


def _rows(lines: Iterable[Sequence[object]]) -> list[Row]:
    return [Row(number, list(map(_text, cells))) for number, cells in enumerate(lines, start=1)]


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    if not isinstance(cell, float):
        return tidy(str(cell))
    # A stored number is beyond doubt, so 1.234 must not look as if it might be a thousand.
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
