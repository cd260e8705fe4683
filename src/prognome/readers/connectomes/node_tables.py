"""Read the table that names and places an atlas's regions, under the titles that labs use."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from prognome.data.labels import counts_up
from prognome.errors import InputError
from prognome.readers.tables.cells import squeezed
from prognome.readers.tables.reader import header_position, read_sheets, read_table, read_untitled
from prognome.readers.tables.table import Row, Table
from prognome.text.notes import Note

_REGION = "(node|roi|region|parcel|area|label|structure)"
# For each column, patterns for its title without spaces or punctuation, the likeliest first.
_TITLES = {
    "key": ["node", "index", f"{_REGION}?(no|nr|num|number|id|index|code)", "roilabel"],
    "name": ["name", f"{_REGION}name", "label"],
    "region": [f"{_REGION}(s|label)?"],  # may hold names, codes or only lobes
    "label": ["label"],
    **{
        axis: [axis, f"(mni|coord|centroid|cog)*{axis}(mni|coord|coordinate|centroid|cog|mm)*"]
        for axis in "xyz"
    },
    "network": ["network", "network(label|name)", "networks|community|system"],
}
_BRAINNET_TITLES = ["x", "y", "z", "colour", "size", "name"]


def read_nodes(path: Path, notes: list[str]) -> pd.DataFrame:
    """Read a row per node. Its ``node`` is the name to show, and ``key`` its code or number.

    ``label``, ``x``, ``y``, ``z`` and ``network`` are there if the file has them, and ``position``
    if the file numbers its nodes from 0 or 1. Other columns keep their titles, for ``lesions``.
    """
    table = _brainnet_table(path) if path.suffix.lower() == ".node" else _titled_table(path)
    columns, rows = _columns(table), table.rows
    kinds = ("key", "label", "name", "network")
    texts = {kind: _texts(table, columns[kind]) for kind in kinds if kind in columns}
    keys = texts.pop("key", None) or texts.get("name") or [str(n + 1) for n in range(len(rows))]
    nodes = pd.DataFrame({"key": keys, "node": texts.pop("name", keys)})
    for axis in (axis for axis in "xyz" if axis in columns):
        nodes[axis] = table.numbers(rows, columns[axis])
    nodes = nodes.assign(**texts).join(_further_columns(table, columns))
    if path.suffix.lower() != ".node":
        notes += _title_notes(table, columns)
    for position in (columns.get("key"), table.find("index")):
        numbers = [] if position is None else _codes(table, position)
        if counts_up(sorted(numbers)):
            # These are positions, so a table sorted by something else still labels rightly.
            return nodes.assign(position=numbers).sort_values("position", ignore_index=True)
    return nodes


def _further_columns(table: Table, columns: dict[str, int]) -> pd.DataFrame:
    """Return, as text, each column that might group the nodes and has a title like no other."""
    read = {place for kind, place in columns.items() if kind != "network"}
    taken = ["", "key", "node", "label", "x", "y", "z", "network", "position"]
    titles = [*map(str.casefold, table.header), *taken]
    unique = (at for at in range(len(table.header)) if titles.count(titles[at]) == 1)
    return pd.DataFrame({table.header[at]: _texts(table, at) for at in unique if at not in read})


def _title_notes(table: Table, columns: dict[str, int]) -> Iterator[str]:
    """Say where places and networks were taken from, or which columns might have held them."""
    kinds = ("x", "y", "z", "network")
    titles = {kind: table.header[columns[kind]] for kind in kinds if kind in columns}
    if taken := [f"{title} as {kind}" for kind, title in titles.items() if squeezed(title) != kind]:
        yield Note("node_columns_read", titles=taken)
    lacking = [kind for kind in kinds if kind not in columns]
    unused = [title for i, title in enumerate(table.header) if title and i not in columns.values()]
    if lacking and unused:
        yield Note("node_columns_lacking", kinds=lacking, unused=unused)


def _is_known(title: str) -> bool:
    return any(re.fullmatch(p, squeezed(title)) for patterns in _TITLES.values() for p in patterns)


def _titled_table(path: Path) -> Table:
    sheets = read_sheets(path, "node")[0].values()
    starts = ((rows, header_position(rows, _is_known)) for rows in sheets)
    headers = [rows[start].cells for rows, start in starts if start is not None]
    if not headers:
        raise InputError(
            f"{path} has no row of titles that a node table would have. Put one on top, with any "
            "of node, name, x, y, z and network."
        )
    known = max((list(filter(_is_known, cells)) for cells in headers), key=len)
    return read_table(path, known[0], wanted=known)


def _columns(table: Table) -> dict[str, int]:
    """Find each kind of column by the likeliest title that the table has."""
    titles = list(map(squeezed, table.header))
    columns: dict[str, int] = {}
    for name, patterns in _TITLES.items():
        free = [at for at in range(len(titles)) if at != columns.get("key")]
        if found := [at for each in patterns for at in free if re.fullmatch(each, titles[at])]:
            columns[name] = table.find(table.header[found[0]]) or 0  # refuses a repeated title
    if "x" not in columns and {"r", "a", "s"} <= set(titles):  # Schaefer's centroids
        columns |= {axis: titles.index(title) for axis, title in zip("xyz", "ras", strict=True)}
    region = columns.pop("region", None)
    for position in (columns.get("label"), region, None if 0 in columns.values() else 0):
        if "key" not in columns and position is not None and _codes(table, position):
            columns["key"] = position
    if region is not None and "name" not in columns and not _codes(table, region):
        names = table.labels(table.rows, region)
        are_distinct = len(set(names)) == len(names)
        if "key" not in columns or (_codes(table, columns["key"]) and are_distinct):
            columns["name"] = region
    return columns


def _texts(table: Table, position: int) -> list[str]:
    cells = table.labels(table.rows, position)
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", cell or "n/a") for cell in cells]


def _codes(table: Table, position: int) -> list[int]:
    """Return a column's values if they are whole numbers that all differ."""
    cells = _texts(table, position)
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return numbers if len(set(numbers)) == len(cells) else []


def _brainnet_table(path: Path) -> Table:
    """BrainNet Viewer's six columns have no titles, and a dash stands for no name."""
    rows = read_untitled(path, comment="#")
    is_named = all(row.cells[5:6] not in ([], ["-"]) for row in rows)
    rows = rows if is_named else [Row(row.line, row.cells[:5]) for row in rows]
    return Table(path, "", _BRAINNET_TITLES[: 6 if is_named else 5], rows, "name", ".")
