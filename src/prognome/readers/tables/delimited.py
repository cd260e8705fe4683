"""Split delimited text into cells. Tables, matrices and lists of ids all come through here."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from prognome.errors import InputError
from prognome.readers.files import read_text
from prognome.readers.tables.numbers import is_number
from prognome.readers.tables.table import HEADER_WITHIN, Row, plain, tidy

# In a tie the earlier one wins, since commas beside tabs or semicolons are decimal marks.
DELIMITERS = "\t;,|"
_SAMPLE_LINES, _SAMPLE_LENGTH = 10, 500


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
    rows = split_rows(path, lines[start:], delimiter, start)
    return [Row(row.line, list(map(tidy, row.cells))) for row in rows], delimiter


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
        line = above + reader.line_num
        raise InputError(
            f"{path}, at or before line {line}: check the quotes ({error})."
        ) from error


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
