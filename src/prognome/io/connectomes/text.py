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
    width = len(_split(lines[filled[-1]][1], delimiter))
    if (
        delimiter
        and width != len(lines)
        and all(line.rstrip(" ")[-1] == delimiter for _, line in lines)
    ):
        lines, width = [(number, line.rstrip(" ")[:-1]) for number, line in lines], width - 1
    tops = [list(map(tidy, _split(lines[position][1], delimiter))) for position in filled[:2]]
    header = _commented_header(comments[-1], delimiter, width) if comments else None
    if len(tops) > 1 and _is_header(*tops):
        header, lines = tops[0], lines[filled[0] + 1 :]
    firsts, values = _read_rows(lines, delimiter, width, path)
    labels = None
    if width > 1 and _is_label_column(list(firsts.values()), header, width, path):
        labels, values = list(firsts.values()), values[:, 1:]
    else:
        values[:, 0] = [_numbers([cell], path, number)[0] for number, cell in firsts.items()]
    if header is not None and len(header) not in (values.shape[1], width):
        raise InputError(
            f"{path} has {len(header)} labels above {values.shape[1]} columns of numbers."
        )
    return Numbers(str(path), values, header and header[-values.shape[1] :], labels)


def _read_rows(
    lines: list[tuple[int, str]], delimiter: str | None, width: int, path: Path
) -> tuple[dict[int, str], np.ndarray]:
    """Return the first cells, which may be labels, by line number; and the rest as numbers."""
    firsts: dict[int, str] = {}
    values = np.empty((len(lines), width))
    for number, line in lines:
        cells = _split(line, delimiter)
        if len(cells) == width:
            values[len(firsts), 1:] = _numbers(cells[1:], path, number)
            firsts[number] = tidy(cells[0])
        elif any(map(tidy, cells)):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values, where the last line has {width}. "
                "The file may be cut short."
            )
    return firsts, values[: len(firsts)]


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
        return next(
            csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True)
        )
    return line.split(delimiter)


def _number(cell: str) -> float | None:
    try:
        return np.nan if is_blank(cell) else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _numbers(row: list[str], path: Path, line: int) -> np.ndarray:
    try:
        return np.array(row, dtype=float)
    except ValueError:
        values = [_number(tidy(cell)) for cell in row]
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
    cells = list(map(tidy, _split(comment.lstrip("# "), delimiter)))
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
