"""Read what AFNI's 3dNetCorr (``.netcc``), 3dTrackID (``.grid``) and 3dROIstats write."""

import re
from pathlib import Path

from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.errors import InputError, suggestion
from prognome.readers.connectomes.text import TextGrid, are_whole_numbers
from prognome.readers.tables.delimited import read_lines

AFNI_SUFFIXES = (".netcc", ".grid")
_SCALES = {"CC": "r", "PC": "r", "FZ": "z"}


def read_afni_matrix(path: Path, name: str | None) -> Numbers:
    """Read the named matrix, or else the first: Pearson's r, or the number of tracts.

    Rows of the regions' names and codes come first; then each matrix, under a line like ``# CC``.
    """
    lines = read_lines(path)
    blocks: dict[str, list[int]] = {}
    title = ""
    for position, line in enumerate(lines):
        if line.startswith("#"):
            title = line.strip("# \t\r\n")
        elif line.strip():
            blocks.setdefault(title, []).append(position)
    if len(blocks) < 2:
        raise InputError(f"{path} lacks AFNI's rows of regions, or a matrix. It may be cut short.")
    heading = blocks.pop(next(iter(blocks)))
    names, codes = lines[heading[0]].split(), lines[heading[-1]].split()
    name = name or next(iter(blocks))
    if name not in blocks:
        raise InputError(f"{path} has no matrix '{name}'. {suggestion(name, blocks)}")
    rows = blocks[name]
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
