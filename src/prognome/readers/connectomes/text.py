"""Read a grid of numbers from text, with whatever labels stand above and beside it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice
from pathlib import Path

import numpy as np

from prognome.data.connectomes.edge_lists import WIDEST_LIST, read_edge_list
from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.data.labels import are_positions
from prognome.errors import InputError, suggestion
from prognome.readers.id_order import is_id_title
from prognome.readers.tables.cells import is_blank, is_number, measurements, plain, readings, tidy
from prognome.readers.tables.reader import DELIMITERS, find_delimiter, read_lines, split_rows
from prognome.readers.tables.table import HEADER_WITHIN, Row

# A spreadsheet's error cells, such as #N/A and #DIV/0!, start a row of data and not a comment.
_COMMENT = re.compile(r"sep=|#(?!(N/A|n/a|NV|[A-Z/0]+[!?])([\s,;|]|$))")
_CLOCK_TITLE = re.compile(r"(time( ?points?)?|tr|frames?|volumes?|seconds)( ?\(\w+\))?")
AFNI_SUFFIXES = (".netcc", ".grid")
_SCALES = {"CC": "r", "PC": "r", "FZ": "z"}


class TextGrid:
    """The rows of a text file, all of one width, and the titles above them if there are any."""

    def __init__(self, path: Path, lines: Sequence[str] | None = None) -> None:
        self.path = path
        text = [line.strip(" \r\n") for line in (read_lines(path) if lines is None else lines)]
        comments = [line for line in text if line.startswith("#") and _COMMENT.match(line)]
        # Emptied and not removed, to keep line numbers. A row of empty cells may be a dead region.
        self._lines = ["" if _COMMENT.match(line) else line for line in text]
        filled = [line for line in self._lines if line.strip(DELIMITERS + " ")]
        if not filled:
            raise InputError(f"{path} holds no numbers.")
        self._delimiter = find_delimiter(filled, DELIMITERS + " ")
        self.width, self._start = len(self._cells(filled[-1])), 0
        rows = list(filter(None, self._lines))
        if self.width != len(rows) and all(row.endswith(self._delimiter) for row in rows):
            self._lines, self.width = [line[:-1] for line in self._lines], self.width - 1
        self.header = self._find_header() or (self._titles_in(comments[-1]) if comments else None)
        if self.header is not None and len(self.header) == self.width - 1:
            self.header = ["", *self.header]  # R writes nothing above the rows' names
        if self.header is not None and len(self.header) != self.width:
            raise InputError(f"{path} has {len(self.header)} labels above {self.width} columns.")

    def rows(self) -> Iterator[Row]:
        """Yield the rows below the header."""
        for row in self._any_rows():
            if len(row.cells) == self.width:
                yield row
            elif any(map(tidy, row.cells)):
                raise InputError(
                    f"{self.path}, line {row.line}: {len(row.cells)} values, where the last line "
                    f"has {self.width}. The file may be cut short."
                )

    def column(self, position: int) -> list[str]:
        """Return one column as text."""
        if position or any('"' in line for line in self._lines):
            return [tidy(row.cells[position]) for row in self.rows()]
        rows = filter(None, self._lines[self._start :])  # spares splitting every line in full
        return [tidy(row.partition(self._delimiter)[0]) for row in rows if self._is_row(row)]

    def columns(self, positions: Sequence[int]) -> list[list[str]]:
        """Return some columns as text, in one pass."""
        rows = [[tidy(row.cells[at]) for at in positions] for row in self.rows()]
        return [[row[at] for row in rows] for at in range(len(positions))]

    def without_header(self) -> "TextGrid":
        """Take the row of titles for a row of values."""
        grid = copy(self)
        grid.header, grid._start = None, self._start - 1
        return grid

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Return some columns' values, with NaN where they are missing."""
        rows: list[np.ndarray] = []
        marks: set[str] = set()
        doubts: list[tuple[int, int, str]] = []
        # Where spreadsheets write semicolons, a point may separate thousands.
        unsure = ",." if self._delimiter == ";" else ","
        for row in self.rows():
            cells = [row.cells[position] for position in columns]
            if "." not in unsure:
                with suppress(ValueError):  # quick, if all are plain numbers
                    rows.append(np.array(cells, dtype=float))
                    continue
            values = np.full(len(cells), np.nan)
            for position, cell in enumerate(map(tidy, cells)):
                is_marked = any(mark in cell for mark in unsure)
                if not (found := (is_marked and readings(cell)) or measurements(cell)):
                    raise InputError(f"{self.path}, line {row.line}: '{cell}' is not a number.")
                if len(set(found.values())) > 1:
                    doubts.append((len(rows), position, cell))
                else:
                    values[position] = next(iter(found.values()))
                    marks.update(found if is_marked and not is_blank(cell) else ())
            rows.append(values)
        grid = np.array(rows).reshape(len(rows), len(columns))
        mark = self._decimal_mark(marks, grid, doubts[0][2]) if doubts else "."
        for line, position, cell in doubts:
            grid[line, position] = readings(cell)[mark]
        return grid

    def _decimal_mark(self, marks: set[str], certain: np.ndarray, cell: str) -> str:
        """Settle a cell like 1,234 by the file's other cells. Counts would have small ones too."""
        if len(marks) == 1:
            return min(marks)
        mark = "," if "," in cell else "."
        all_alike = self._delimiter != "," and np.isnan(certain).all()
        if all_alike or (self._delimiter, mark) == (";", ","):
            return mark
        found = readings(cell)
        raise InputError(
            f"In {self.path}, '{cell}' could be {found['.']:g} or {found[',']:g}. Save the file "
            "with commas between cells, decimal points, and no separators between thousands."
        )

    def _is_row(self, line: str) -> bool:
        return bool(line.strip(DELIMITERS + " ")) or line.count(self._delimiter) == self.width - 1

    def _any_rows(self) -> Iterator[Row]:
        rows = split_rows(self.path, self._lines[self._start :], self._delimiter, self._start)
        return (row for row in rows if row.cells)

    def _cells(self, line: str) -> list[str]:
        rows = split_rows(self.path, [line], self._delimiter)
        return [tidy(cell) for row in rows for cell in row.cells]

    def _find_header(self) -> list[str] | None:
        """Pass over lines of one note each, and take the next as a header if it looks like one."""
        tops: list[Row] = []
        for row in islice(self._any_rows(), HEADER_WITHIN):
            cells = list(map(tidy, row.cells))
            if self.width > 2 and not (tops or is_number(cells[0]) or any(cells[1:])):
                self._start = row.line
            elif any(cells):
                tops.append(Row(row.line, cells))
            if len(tops) == 2:
                n_rows = sum(map(bool, self._lines[tops[0].line :]))
                if not _is_header(tops[0].cells, cells, n_rows):
                    break
                self._start = tops[0].line
                return tops[0].cells
        return None

    def _titles_in(self, comment: str) -> list[str] | None:
        """Read AFNI's "#1 #2 ...", or the "# a,b,c" that NumPy writes."""
        if len(marked := re.findall(r"#([^\s,#]+)", comment)) == self.width > 1:
            return marked
        cells = self._cells(comment.lstrip("# ").replace('"', ""))
        return cells if len(cells) == self.width and not any(map(is_number, cells)) else None


def read_grid(path: Path) -> Numbers:
    """Read a matrix or time series, recognising a numeric header and a row counter too."""
    return grid_numbers(TextGrid(path))


def grid_numbers(grid: TextGrid) -> Numbers:
    """Tell the values from the labels. The rows' names may follow a column of their numbers."""
    labels = grid.column(0)
    has_totals = (grid.header or [])[:2] == ["data", "data"]  # as DSI Studio writes
    start = int(grid.width > 1 and (has_totals or _labels_the_rows(labels, grid)))
    if start and not any(is_number(tidy(row.cells[1])) for row in islice(grid.rows(), 3)):
        labels, start = grid.column(1), 2
    values, titles = grid.numbers(range(start, grid.width)), grid.header and grid.header[start:]
    return Numbers(str(grid.path), values, titles, labels if start else None)


def read_list(grid: TextGrid, variable: str | None) -> Numbers | None:
    """Read a list of edges, if that is what the grid holds."""
    if not 2 <= grid.width <= WIDEST_LIST:
        return None
    default = list(map(str, range(grid.width)))  # what pandas writes above columns without titles
    if grid.header and grid.header != default and all(map(is_number, grid.header)):
        grid = grid.without_header()
    cells = np.array(grid.columns(range(grid.width)), dtype=object).T
    rows = np.flatnonzero((cells != "").any(axis=1))
    if not grid.header and cells[rows[:1]].tolist() == [default]:
        # It is also the edge from 0 to 1, unless the rest lists that edge, or counts from 1.
        rest = set(map(tuple, cells[rows[1:], :2]))
        rows = rows[int(("0", "1") in rest or not any("0" in pair for pair in rest)) :]
    elif not grid.header and cells[rows[:1], 2:].tolist() == [["0"]]:
        # pandas titles a stacked matrix so, after the names of its two axes, if they have any.
        axes = set(cells[rows[0], :2])
        are_nodes = any(map(is_number, axes - {""})) or axes & set(cells[rows[1:], :2].flat)
        rows = rows if are_nodes else rows[1:]
    return read_edge_list(
        str(grid.path), cells[rows].T, grid.header, variable, lambda at: grid.numbers([at])[rows, 0]
    )


def are_whole_numbers(cells: Sequence[str]) -> bool:
    """Tell whether cells could be codes, numeric ids or a counter."""
    return all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells)


def _is_header(first: list[str], second: list[str], n_rows_below: int) -> bool:
    titles = first[1:] if len(first) > 1 else first
    if 2 * sum(map(is_number, titles)) < len(titles) or is_id_title(first[0], "participant_id"):
        return True
    labels = [cell for cell in first if is_number(cell) and not is_blank(cell)]
    if not (1 < len(set(labels)) == len(labels) and are_whole_numbers(labels)):
        return False
    if any(map(is_blank, titles)):
        return False
    # Above streamline counts, numbers are titles only if the matrix is square without them.
    is_spare = n_rows_below == len(labels)
    only_count = len(labels) > 4 and are_positions(labels)
    return is_spare or only_count or not are_whole_numbers(second[1:])


def _labels_the_rows(cells: list[str], grid: TextGrid) -> bool:
    """Tell names, a row counter or a clock from a region: by the title, or else by the values."""
    if 2 * sum(map(is_number, cells)) < len(cells) or "roimean" in grid.path.name:
        return True
    if grid.header is not None:
        title, *others = grid.header
        if not title or _CLOCK_TITLE.fullmatch(plain(title)) or others == cells:
            return True
    values = [next(iter(measurements(cell).values()), np.nan) for cell in cells]
    with np.errstate(invalid="ignore"):
        steps = np.diff(values)
    if len(steps) < 3 or not (steps > 0).all() or cells == list(map(tidy, next(grid.rows()).cells)):
        return False
    return are_whole_numbers(cells) or bool(np.ptp(steps) < 0.02 * steps[0])


def read_afni_matrix(path: Path, name: str | None) -> Numbers:
    """Read the named matrix, or else the first: Pearson's r, or the number of tracts.

    Rows of the regions' names and codes come first; then each matrix, under a line like ``# CC``.
    """
    lines = read_lines(path)
    sections: dict[str, list[int]] = {}
    title = ""
    for position, line in enumerate(lines):
        if line.startswith("#"):
            title = line.strip("# \t\r\n")
        elif line.strip():
            sections.setdefault(title, []).append(position)
    if len(sections) < 2:
        raise InputError(f"{path} lacks AFNI's rows of regions, or a matrix. It may be cut short.")
    heading = sections.pop(next(iter(sections)))
    names, codes = lines[heading[0]].split(), lines[heading[-1]].split()
    name = name or next(iter(sections))
    if name not in sections:
        raise InputError(f"{path} has no matrix '{name}'. {suggestion(name, sections)}")
    rows = sections[name]
    grid = TextGrid(path, [""] * rows[0] + lines[rows[0] : rows[-1] + 1])
    if not len(rows) == grid.width == len(codes):
        raise InputError(
            f"{path} lists {len(codes)} regions, but '{name}' has {len(rows)} rows and ends with "
            f"{grid.width} values. The file may be cut short."
        )
    labels = codes if len(names) != len(codes) or are_whole_numbers(names) else names
    scale = "counts" if path.suffix.lower() == ".grid" else _SCALES.get(name)
    return Numbers(str(path), grid.numbers(range(grid.width)), labels, scale=scale)


def read_roi_stats(path: Path, lines: list[str], layout: FileLayout) -> Numbers | None:
    """Read the named statistic of 3dROIstats, or else the first; None for another table.

    Its columns are File, Sub-brick, and then each statistic of each region: Mean_1, NZMean_1.
    """
    first = next(iter(lines), "")
    is_for_r = first.startswith("name\t\t\t") and not layout.old_model  # as -1DRformat has it
    if not (is_for_r or re.match(r"#?File\W+Sub-brick", first)):
        return None
    grid = TextGrid(path, lines)
    columns: dict[str, dict[str, int]] = {}
    for position, title in enumerate(grid.header or ()):
        if found := re.fullmatch(r"#?([A-Za-z]+)_(.+)", title):
            columns.setdefault(found[1], {})[found[2]] = position
    if not columns:
        return None
    if (name := layout.variable or next(iter(columns))) not in columns:
        raise InputError(f"{path} has no statistic '{name}'. {suggestion(name, columns)}")
    values = grid.numbers(list(columns[name].values()))
    return Numbers(str(path), values, list(columns[name]), time_in_rows=True)
