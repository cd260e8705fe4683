"""Split a CSV or TSV file into rows of text, from its header down."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from prognome.errors import InputError
from prognome.io.files import read_text
from prognome.io.tables.table import HEADER_WITHIN, Row, plain, tidy

_DELIMITERS = "\t,;|"


def read_delimited(path: Path, id_column: str | None) -> tuple[list[Row], str]:
    """Return the rows and the delimiter, which is the one that makes the id a column's title.

    If none does, it is the one that makes the widest row, for the sake of the message.
    """
    lines = list(io.StringIO(read_text(path), newline=""))
    tops = [top for delimiter in _DELIMITERS for top in _top_rows(lines, delimiter)]
    headers = [top for top in tops if id_column and plain(id_column) in map(plain, top[2])]
    if headers:
        start, delimiter, _ = min(headers, key=lambda top: (top[0], -len(top[2])))
    else:
        start, delimiter = 0, max(tops, key=lambda top: len(top[2]), default=(0, ","))[1]
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [Row(start + reader.line_num, list(map(tidy, cells))) for cells in reader], delimiter
    except csv.Error as error:
        line = start + reader.line_num
        raise InputError(
            f"{path}, at or before line {line}: check the quotes ({error})."
        ) from error


def _top_rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the first rows under one delimiter, each with the line on which it starts."""
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    with suppress(csv.Error):  # under the wrong delimiter, a wide table is one huge cell
        for cells in islice(reader, HEADER_WITHIN):
            yield start, delimiter, cells
            start = reader.line_num
