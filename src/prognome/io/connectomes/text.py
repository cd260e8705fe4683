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
    text = list(enumerate(read_text(path).splitlines(), start=1))
    comments = [line for _, line in text if line.startswith("#")]
    # A row of empty cells stays, since it may be a dead region.
    lines = [
        (n, line) for n, line in text if line.strip(" ") and not line.startswith(("#", "sep="))
    ]
    filled = [position for position, (_, line) in enumerate(lines) if line.strip(" \t,;")]
    if not filled:
        raise InputError(f"{path} holds no numbers.")
    delimiter = _delimiter(lines[filled[-1]][1])
    rows = [_split(line, delimiter) for _, line in lines]
    width, header, first = len(rows[filled[-1]]), None, filled[0]
    if all(row[-1:] == [""] for row in rows) and width != len(rows):  # a delimiter ends each line
        rows, width = [row[:-1] for row in rows], width - 1
    if len(filled) > 1 and _is_header(rows[first], rows[filled[1]]):
        header, rows, lines = rows[first], rows[first + 1 :], lines[first + 1 :]
    elif comments:
        header = _commented_header(comments[-1], delimiter, width)
    kept = [
        (line, row) for line, row in zip(lines, rows, strict=True) if any(row) or len(row) == width
    ]
    lines, rows = [line for line, _ in kept], [row for _, row in kept]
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


def _whole_numbers(cells: list[str]) -> bool:
    return all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells)


def _is_header(first: list[str], second: list[str]) -> bool:
    titles = first[1:] if len(first) > 1 else first
    if 2 * sum(_number(cell) is None for cell in titles) > len(titles):
        return True
    labels = first if _whole_numbers(first[:1]) else titles
    distinct = 1 < len(set(labels)) == len(labels)
    return distinct and _whole_numbers(labels) and not _whole_numbers(second[1:])


def _commented_header(comment: str, delimiter: str | None, width: int) -> list[str] | None:
    """Read AFNI's "#1 #2 ...", or the "# a,b,c" that NumPy writes."""
    if len(marked := re.findall(r"#([^\s,#]+)", comment)) == width > 1:
        return marked
    cells = _split(comment.lstrip("# "), delimiter)
    return cells if len(cells) == width and all(_number(cell) is None for cell in cells) else None


def _is_label_column(cells: list[str], header: list[str] | None, width: int, path: Path) -> bool:
    """Tell names, a row counter or a clock from a region."""
    values = list(map(_number, cells))
    if 2 * values.count(None) > len(cells) or "roimean" in path.name:
        return True
    if header is not None and (len(header) == width - 1 or header[0] == ""):
        return True
    steps = np.diff(np.array(values, dtype=float))
    if len(steps) < 3 or not (steps > 0).all():
        return False
    return _whole_numbers(cells) or bool(np.ptp(steps) < 0.02 * steps[0])
