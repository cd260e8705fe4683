"""Split a CSV or TSV file into rows of text, from its header down."""

import csv
import io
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
    tops = [
        (number, delimiter, _cells(line, delimiter))
        for number, line in enumerate(lines[:HEADER_WITHIN])
        for delimiter in _DELIMITERS
    ]
    headers = [top for top in tops if id_column and plain(id_column) in map(plain, top[2])]
    if headers:
        start, delimiter, _ = min(headers, key=lambda top: (top[0], -len(top[2])))
    else:
        start, delimiter, _ = max(tops, key=lambda top: len(top[2]), default=(0, ",", []))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [Row(start + reader.line_num, list(map(tidy, cells))) for cells in reader], delimiter
    except csv.Error as error:
        line = start + reader.line_num
        raise InputError(
            f"{path}, at or before line {line}: check the quotes ({error})."
        ) from error


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
