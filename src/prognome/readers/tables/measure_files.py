"""Open a table of regional measures, and find the column that says whose they are."""

from collections.abc import Sequence
from pathlib import Path

from prognome.errors import InputError, listed
from prognome.readers.id_order import is_id_title
from prognome.readers.tables import freesurfer
from prognome.readers.tables.reader import NoSuchColumnError, read_sheets, tables_in
from prognome.readers.tables.table import HEADER_WITHIN, Row, Table, plain


def read_measure_table(
    path: Path, id_column: str, known_ids: Sequence[str], decimal: str | None = None
) -> Table:
    """Read it under the study's id column, or else FreeSurfer's, or one with a usual title."""
    try:
        return _only(tables_in(path, *read_sheets(path, id_column), id_column, decimal))
    except NoSuchColumnError:
        sheets, delimiter = read_sheets(path, None)
    if delimiter and all(len(row.cells) < 2 for row in sheets[""]):
        sheets = {"": [Row(row.line, "".join(row.cells).split()) for row in sheets[""]]}
    tops = [row.cells for rows in sheets.values() for row in rows[:HEADER_WITHIN]]
    corners = [cell for cells in tops for cell in cells if freesurfer.CORNER.fullmatch(cell)]
    usual = [cell for cells in tops for cell in cells if is_id_title(cell, id_column)]
    if not (titles := corners or sorted(usual, key=lambda cell: plain(cell) != plain(id_column))):
        header = max(tops, key=len, default=[])
        raise InputError(
            f"{path} has no column '{id_column}'. Its columns are {listed(filter(None, header), 4)}"
            ". It needs a row per person, and that title over their ids."
        )
    table = _only(tables_in(path, sheets, delimiter, titles[0], decimal))
    return freesurfer.by_person(table, known_ids) if corners else table


def _only(sheets: dict[str, Table]) -> Table:
    first, *others = sheets.values()
    if others:
        raise InputError(
            f"Several sheets of {first.path} could be the table: {listed(sheets)}. Save each that "
            "holds brain measures as a file of its own, and list those files in 'table'."
        )
    return first
