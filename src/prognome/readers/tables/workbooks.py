"""Turn Excel, SPSS and Stata files into the same rows of text as a CSV file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from python_calamine import CalamineError, CalamineWorkbook

from prognome.readers.files import reading
from prognome.readers.tables.table import Row, tidy

SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """Return every sheet of a workbook."""
    with reading(path, "a workbook", CalamineError), CalamineWorkbook.from_path(path) as book:
        return {
            name: _rows(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
            for name in book.sheet_names
        }


def read_statistics_file(path: Path) -> list[Row]:
    """Return values, not their labels. Codes that the file declares as missing are gaps."""
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    with reading(
        path, "an SPSS or Stata file", pyreadstat.ReadstatError, pyreadstat.PyreadstatError
    ):
        columns, about = read(str(path), output_format="dict")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":  # Stata's 32 bits turn a typed 0.2 into 0.200000003
            columns[name] = np.array(columns[name], np.float32).astype(str).astype(float).tolist()
    return _rows([list(columns), *zip(*columns.values(), strict=True)])


def _rows(lines: Iterable[Sequence[object]]) -> list[Row]:
    return [Row(number, list(map(_text, cells))) for number, cells in enumerate(lines, start=1)]


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    if not isinstance(cell, float):
        return tidy(str(cell))
    # A stored number is beyond doubt, so 1.234 must not look as if it might be a thousand.
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
