"""One door for every kind of table: find the sheet and the header."""

from collections.abc import Sequence
from pathlib import Path

from prognome.errors import InputError, listed, suggestion
from prognome.io.tables import workbooks
from prognome.io.tables.delimited import read_delimited
from prognome.io.tables.table import HEADER_WITHIN, Row, Table, plain

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SHEET_SUFFIXES, *workbooks.STATISTICS_SUFFIXES)


def read_sheets(path: Path, id_column: str | None) -> tuple[dict[str, list[Row]], str]:
    """Return a file's rows by sheet, and its delimiter if it has one."""
    if path.suffix.lower() in workbooks.SHEET_SUFFIXES:
        return workbooks.read_sheets(path), ""
    if path.suffix.lower() in workbooks.STATISTICS_SUFFIXES:
        return {"": workbooks.read_statistics_file(path)}, ""
    if path.suffix.lower() in (".mat", ".rds", ".rdata", ".pkl", ".numbers"):
        raise InputError(f"{path} is not a table that can be read here. Save it as CSV.")
    rows, delimiter = read_delimited(path, id_column)
    return {"": rows}, delimiter


def read_table(
    path: Path,
    id_column: str,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    wanted: Sequence[str] = (),
) -> Table:
    """Read a table, whose header is the first row that holds the id column.

    In a workbook, the sheet is the named one, or else the one with most of the ``wanted`` columns.
    """
    sheets, delimiter = read_sheets(path, id_column)
    if sheet and "" not in sheets:
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet '{sheet}'. {suggestion(sheet, sheets)}")
        sheets = {sheet: sheets[sheet]}
    tables = {
        name: _table(path, rows[start:], id_column, delimiter, decimal)
        for name, rows in sheets.items()
        if (start := _header_position(rows, id_column)) is not None
    }
    if not tables:
        tops = (row.cells for rows in sheets.values() for row in rows[:HEADER_WITHIN])
        titles = filter(None, max(tops, key=lambda cells: sum(map(bool, cells)), default=[]))
        raise InputError(f"{path} has no column '{id_column}'. {suggestion(id_column, titles)}")
    has = {
        name: sum(t.find_at_visit(column) is not None for column in wanted)
        for name, t in tables.items()
    }
    best = [name for name in tables if has[name] == max(has.values())]
    if len(best) > 1 and has[best[0]]:
        raise InputError(
            f"Several sheets of {path} could be the table: {listed(best)}. Add "
            f'sheet = "{best[0]}", or another, under [participants].'
        )
    return tables[best[0]]


def _header_position(rows: list[Row], id_column: str) -> int | None:
    tops = enumerate(rows[:HEADER_WITHIN])
    return next((i for i, row in tops if plain(id_column) in map(plain, row.cells)), None)


def _table(
    path: Path, rows: list[Row], id_column: str, delimiter: str, decimal: str | None
) -> Table:
    header = rows[0].cells
    while not header[-1] and not any(any(row.cells[len(header) - 1 :]) for row in rows):
        header = header[:-1]
    body = [row for row in rows[1:] if any(row.cells) and row.cells != rows[0].cells]
    table = Table(path, delimiter, header, body, id_column, decimal)
    # NDA puts a row of descriptions under the header.
    if body and table.find("subjectkey") is not None and " " in table.id_of(body[0]):
        del body[0]
    return table
