"""One door for every kind of table: split it into rows of text, and find the sheet and header."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from pyreadstat import PyreadstatError, ReadstatError, read_dta, read_sav
from python_calamine import CalamineError, CalamineWorkbook

from prognome.errors import InputError, listed, suggestion
from prognome.readers.files import read_text, reading
from prognome.readers.tables.cells import is_number, plain, readings, tidy, without_empty_end
from prognome.readers.tables.table import HEADER_WITHIN, Row, Table, from_header

# In a tie the earlier one wins, since commas beside tabs or semicolons are decimal marks.
DELIMITERS = "\t;,|"
_SAMPLE_LINES, _SAMPLE_LENGTH = 10, 500
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *SHEET_SUFFIXES, *STATISTICS_SUFFIXES)
# Only a row with a title among its first cells is compared whole, which keeps wide tables quick.
_FIRST_CELLS = 6


def _read_delimited(path: Path, id_column: str | None) -> tuple[list[Row], str]:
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


def _read_statistics_file(path: Path) -> list[Row]:
    """Return values, not their labels. Codes that the file declares as missing are blank."""
    read = read_dta if path.suffix.lower() == ".dta" else read_sav
    with reading(path, "an SPSS or Stata file", ReadstatError, PyreadstatError):
        columns, about = read(str(path), output_format="dict")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":  # Stata's 32 bits turn a typed 0.2 into 0.200000003
            columns[name] = np.array(columns[name], np.float32).astype(str).astype(float).tolist()
    return _rows([list(columns), *zip(*columns.values(), strict=True)])


def read_value_labels(path: Path, title: str) -> dict[str, str]:
    """Return the labels that an SPSS or Stata file has for a column's values."""
    if path.suffix.lower() not in STATISTICS_SUFFIXES:
        return {}
    read = read_dta if path.suffix.lower() == ".dta" else read_sav
    with reading(path, "an SPSS or Stata file", ReadstatError, PyreadstatError):
        _, about = read(str(path), metadataonly=True, output_format="dict")
    labels = about.variable_value_labels.get(title, {})
    return {_text(value): tidy(str(label)) for value, label in labels.items()}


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


class NoSuchColumnError(InputError):
    """None of a file's first rows holds the title by which its header is found."""


def read_sheets(path: Path, id_column: str | None) -> tuple[dict[str, list[Row]], str]:
    """Return a file's rows by sheet, and its delimiter if it has one."""
    if path.suffix.lower() in SHEET_SUFFIXES:
        return read_workbook(path), ""
    if path.suffix.lower() in STATISTICS_SUFFIXES:
        return {"": _read_statistics_file(path)}, ""
    if path.suffix.lower() in (".mat", ".rds", ".rdata", ".pkl", ".numbers"):
        raise InputError(f"{path} is not a table that can be read here. Save it as CSV.")
    rows, delimiter = _read_delimited(path, id_column)
    return {"": rows}, delimiter


def read_table(
    path: Path,
    id_column: str,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    wanted: Sequence[str] = (),
    numbered: bool = False,
) -> Table:
    """Read a table, whose header is the first row that holds the id column.

    In a workbook, the sheet is the named one, or else the one with most of the ``wanted`` columns.
    If ``numbered``, any column may stand in for the id column, and the ids are 1, 2, 3 and so on.
    """
    sheets, delimiter = read_sheets(path, id_column)
    if sheet and "" not in sheets:
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet '{sheet}'. {suggestion(sheet, sheets)}")
        sheets = {sheet: sheets[sheet]}
    tables = tables_in(path, sheets, delimiter, id_column, decimal, numbered=numbered)
    n_wanted = {name: sum(map(table.has, wanted)) for name, table in tables.items()}
    best = [name for name in tables if n_wanted[name] == max(n_wanted.values())]
    if len(best) > 1 and n_wanted[best[0]]:
        raise InputError(
            f"Several sheets of {path} could be the table: {listed(best)}. Add "
            f'sheet = "{best[0]}", or another, under [participants].'
        )
    return tables[best[0]]


def read_numbered(
    path: Path, decimal: str | None = None, *, sheet: str | None = None, wanted: Sequence[str] = ()
) -> Table:
    """Read a table without ids, whose people are then 1, 2, 3 and so on.

    Its header is found by a wanted column. New people may have none, so any title comes next.
    """
    sheets = read_sheets(path, None)[0].values()
    titles = [cell for rows in sheets for row in from_header(rows)[:1] for cell in row.cells]
    for title in [*wanted, *(cell for cell in titles if not is_number(cell))]:
        with suppress(NoSuchColumnError):
            return read_table(path, title, decimal, sheet=sheet, wanted=wanted, numbered=True)
    raise NoSuchColumnError(f"{path} has no row of titles.")


def tables_in(
    path: Path,
    sheets: dict[str, list[Row]],
    delimiter: str,
    id_column: str,
    decimal: str | None,
    *,
    numbered: bool = False,
) -> dict[str, Table]:
    """Return the table of each sheet that has the id column."""
    tables = {}
    for name, rows in sheets.items():
        if (start := header_position(rows, lambda cell: plain(cell) == plain(id_column))) is None:
            continue
        header, body = rows[start].cells, list(_under_header(path, rows[start:], id_column))
        while not header[-1] and not any(any(row.cells[len(header) - 1 :]) for row in body):
            header = header[:-1]
        table = Table(path, delimiter, header, body, id_column, decimal)
        tables[name] = _numbered(table) if numbered else _without_empty_rows(table)
    if not tables:
        tops = (row.cells for rows in sheets.values() for row in rows[:HEADER_WITHIN])
        titles = filter(None, max(tops, key=lambda cells: sum(map(bool, cells)), default=[]))
        hint = suggestion(id_column, titles)
        raise NoSuchColumnError(f"{path} has no column '{id_column}'. {hint}")
    return tables


def _without_empty_rows(table: Table) -> Table:
    body = [row for row in table.rows if any(row.cells)]
    # NDA puts a row of descriptions under the header.
    if body and table.find("subjectkey") is not None and " " in table.id_of(body[0]):
        del body[0]
    return replace(table, rows=body)


def _numbered(table: Table) -> Table:
    """An empty row above the last is a person with no score; skipping it would shift the rest."""
    last = max((row.line for row in table.rows if any(row.cells)), default=0)
    blanks = [""] * len(table.header)
    rows = (row for row in table.rows if row.line <= last)
    body = [row if any(row.cells) else Row(row.line, blanks) for row in rows]
    ids = {row.line: str(number) for number, row in enumerate(body, start=1)}
    return replace(table, rows=body, ids_by_line=ids)


def _under_header(path: Path, rows: Sequence[Row], id_column: str) -> Iterator[Row]:
    """Yield all but the headers of pasted exports, with cells in the order of the first header."""
    titles = _titles(rows[0])
    words = {title for title in titles if title and not readings(title)}
    order: list[int] = []
    for row in rows[1:]:
        if _is_header(row, titles, words, plain(id_column)):
            order = _order(path, rows[0], row)
        elif order and len(row.cells) >= len(order):
            placed = [row.cells[place] for place in order]
            yield Row(row.line, placed + row.cells[len(order) :])
        elif order and any(row.cells):
            raise InputError(
                f"{path}, line {row.line}: the row has {len(row.cells)} cells and the header above "
                f"it {len(order)}, so its values cannot be placed."
            )
        else:
            yield row


def _titles(row: Row) -> list[str]:
    return without_empty_end(map(plain, row.cells))


def _is_header(row: Row, titles: list[str], words: set[str], id_title: str) -> bool:
    if words.isdisjoint(map(plain, row.cells[:_FIRST_CELLS])):
        return False
    cells = _titles(row)
    if cells == titles:
        return True
    known = words.intersection(cells)
    if len(known) < 2 or any(readings(cell) for cell in set(cells) - set(titles)):
        return False
    # A ticked box may be exported as its column's title, but then it is in that column.
    in_place = {cell for cell, title in zip(cells, titles, strict=False) if cell == title}
    return id_title in known or (2 * len(known) > len(words) and bool(known - in_place))


def _order(path: Path, first: Row, later: Row) -> list[int]:
    """Return where each of the first header's columns is in a later one; nothing if in place."""
    ours, theirs = _titles(first), _titles(later)
    if ours == theirs:
        return []
    if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
        return [theirs.index(title) for title in ours]
    shared = set(ours) & set(theirs)
    odd = [f"'{cell}'" for cell in first.cells + later.cells if cell and plain(cell) not in shared]
    raise InputError(
        f"{path}, line {later.line} is a second header, and its columns are not those of line "
        f"{first.line}{f' (only one has {listed(odd, 4)})' if odd else ''}. Put all rows under one "
        "header, or save the parts as separate files and list them in 'table'."
    )
