"""Read a grid of numbers from text, with whatever labels stand above and beside it."""

import csv
import re
from pathlib import Path

import numpy as np

from prognome.errors import InputError
from prognome.io.connectomes.layout import Numbers
from prognome.io.files import read_text
from prognome.io.tables.numbers import is_blank
from prognome.io.tables.table import tidy


def read_grid(path: Path) -> Numbers:
    """Read a matrix or time series, recognising a numeric header and a row counter too."""
    lines = [
        (n, line) for n, line in enumerate(read_text(path).splitlines(), 1) if line.strip(" \t,;")
    ]
    comments = [line for _, line in lines if line.startswith("#")]
    lines = [(number, line) for number, line in lines if not line.startswith(("#", "sep="))]
    if not lines:
        raise InputError(f"{path} holds no numbers.")
    delimiter = _delimiter(lines[-1][1])
    rows = [_split(line, delimiter) for _, line in lines]
    if all(row[-1] == "" for row in rows):  # every line ends in the delimiter
        rows = [row[:-1] for row in rows]
    width, header = len(rows[-1]), None
    if len(rows) > 1 and _is_header(rows[0], rows[1:]):
        header, rows, lines = rows[0], rows[1:], lines[1:]
    elif (
        comments
        and (marked := re.findall(r"#([^\s,#]+)", comments[-1]))
        and len(marked) == width > 1
    ):
        header = marked  # AFNI's "#1 #2 ..."
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) != width:
            raise InputError(
                f"{path}, line {number}: {len(row)} values, where the last line has {width}. "
                "The file may be cut short."
            )
    labels = None
    if width > 1 and _is_label_column([row[0] for row in rows], header, width, path):
        labels, rows, width = [row[0] for row in rows], [row[1:] for row in rows], width - 1
    if header is not None and len(header) not in (width, width + (labels is not None)):
        raise InputError(f"{path} has {len(header)} labels above {width} columns of numbers.")
    values = np.array([_numbers(row, path, n) for (n, _), row in zip(lines, rows, strict=True)])
    return Numbers(str(path), values, header and header[-width:], labels)


def _delimiter(line: str) -> str | None:
    """Tabs and semicolons come first, since commas beside them are decimal marks."""
    if (
        re.search(r"\d,\d+ +[-\d]", line)
        and "." not in line
        and not re.search(r",\d+,|[\t;]", line)
    ):
        return None
    return next((mark for mark in "\t;," if mark in line), None)


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' in line:
        cells = next(
            csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True)
        )
    else:
        cells = line.split(delimiter)
    return list(map(tidy, cells))


def _number(cell: str) -> float | None:
    try:
        return np.nan if is_blank(cell) else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _numbers(row: list[str], path: Path, line: int) -> np.ndarray:
    try:
        return np.array(row, dtype=float)
    except ValueError:
        values = list(map(_number, row))
    if None in values:
        raise InputError(f"{path}, line {line}: '{row[values.index(None)]}' is not a number.")
    return np.array(values)


def _ascending_integers(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and all(map(str.isdecimal, cells))
        and (np.diff(list(map(int, cells))) > 0).all().item()
    )


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    titles = first[1:] if len(first) > 1 else first
    if 2 * sum(_number(cell) is None for cell in titles) > len(titles):
        return True
    counts = _ascending_integers(first if first[0].isdecimal() else titles)
    return counts and not all(cell.isdecimal() for cell in rest[0][1:])


def _is_label_column(cells: list[str], header: list[str] | None, width: int, path: Path) -> bool:
    if 2 * sum(_number(cell) is None for cell in cells) > len(cells) or "roimean" in path.name:
        return True
    has_corner = header is not None and (len(header) == width - 1 or header[0] == "")
    return has_corner or (len(cells) > 3 and _ascending_integers(cells))
