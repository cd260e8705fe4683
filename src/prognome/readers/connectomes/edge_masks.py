"""Read a mask of edges, as a square matrix or a list of pairs, and match its nodes to a study's."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from prognome.data.connectomes.triangles import FileLayout
from prognome.data.labels import are_positions
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, listed
from prognome.readers.connectomes.arrays import ARRAY_SUFFIXES, read_arrays
from prognome.readers.connectomes.person_files import is_plain_text, read_person
from prognome.readers.tables.cells import is_number, measurements, squeezed, without_empty_end
from prognome.readers.tables.reader import (
    SHEET_SUFFIXES,
    header_position,
    read_untitled,
    read_workbook,
)
from prognome.readers.tables.table import Row
from prognome.text.notes import Note

_NODE = "(node|roi|region)"
_FIRST, _SECOND = f"{_NODE}[a1i]|i|row|source|from", f"{_NODE}[b2j]|j|col|column|target|to"
_SIGN, _OF_A_MATRIX = "sign|direction", f"{_NODE}[c3]"
_SIGNS = dict.fromkeys(["1", "+", "pos", "positive"], 1)
_SIGNS |= dict.fromkeys(["-1", "-", "neg", "negative"], -1)
NUMBERINGS = ("from 1", "from 0", "names")
# A list does not state its atlas. One that names this many nodes, and leaves the study's last ones
# out by a smaller chance than this, is taken to be of a smaller atlas.
_MANY_NODES, _UNLIKELY = 50, 0.001
_SAME_ATLAS = "A mask can only be applied to connectomes of the atlas that it was made on."
_LIST_WIDTHS = (2, 3)
_WORDS = {"positive": "pos|high", "negative": "neg|low", "signed": "sign"}


@dataclass(frozen=True, eq=False)
class EdgeList:
    """A mask's edges as they were given, before they are matched to a study's nodes.

    Attributes
    ----------
    source : str
    pairs : ndarray of str, shape (n_edges, 2)
        Names or numbers. Those of a matrix are its rows and columns, from 1.
    signs : ndarray of shape (n_edges,), or None
    n_nodes : int, optional
        The size of a matrix.
    labels : sequence of str, optional
        Of a matrix's columns.
    doubt : str
        Any reason not to assume that a list's numbers count the study's nodes from 1.
    """

    source: str
    pairs: np.ndarray
    signs: np.ndarray | None
    n_nodes: int | None = None
    labels: Sequence[str] | None = None
    doubt: str = ""

    @property
    def digest(self) -> str:
        """A hash of the content, wherever the file is kept."""
        signs = None if self.signs is None else self.signs.tolist()
        content = repr((self.pairs.tolist(), signs, self.n_nodes, self.labels))
        return hashlib.sha256(content.encode()).hexdigest()


def read_mask(path: Path, key: str) -> EdgeList:
    """Read the file that was given as 'positive', 'negative' or 'signed'."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return mask_of(_variable(path, key), path.name)
    if path.suffix.lower() in SHEET_SUFFIXES:
        return _listed(_only_sheet(path), path.name)
    if is_plain_text(path):
        # A comment has a space after its #, where a spreadsheet's #N/A has none.
        rows = _filled(read_untitled(path, comment=r"#+\s"))
        if not rows or _header(rows) is not None or len(rows[-1].cells) <= max(_LIST_WIDTHS):
            return _listed(rows, path.name)
    matrix = read_person(path, FileLayout())
    if matrix.columns and matrix.rows and set(matrix.columns) == set(matrix.rows):
        order = list(map(matrix.rows.index, matrix.columns))
        return _of_matrix(matrix.values[order], path.name, matrix.columns)
    values = matrix.values
    if values.ndim == 2 and len(values) > values.shape[1]:  # a spreadsheet's empty rows
        values = values[~np.isnan(values).all(axis=1)]
    return _of_matrix(values, path.name, matrix.columns)


def mask_of(given: Any, source: str) -> EdgeList:
    """Take an array: a square matrix, or a row per edge."""
    values = np.asarray(given, dtype=object)
    if values.ndim == 2 and values.shape[1] in _LIST_WIDTHS:
        rows = [Row(line, list(map(str, row))) for line, row in enumerate(values, start=1)]
        return _listed(rows, source)
    try:
        numbers = values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{source} must be a file, a square matrix of 0 and 1, or a list of pairs of nodes."
        ) from error
    return _of_matrix(numbers, source, None)


def _variable(path: Path, key: str) -> np.ndarray:
    """Published MATLAB files hold both networks, as pos_mask and neg_mask or the like."""
    tables = {
        name: values
        for name, values in read_arrays(path).items()
        if isinstance(values, np.ndarray) and values.ndim == 2
    }
    names = [name for name in tables if len(tables) == 1 or re.search(_WORDS[key], name, re.I)]
    if len(names) != 1:
        raise InputError(
            f"It is not clear which array of {path} is '{key}'; it holds {listed(tables) or 'none'}"
            ". Save that network in a file of its own, as a square matrix of 0 and 1."
        )
    return tables[names[0]]


def _only_sheet(path: Path) -> list[Row]:
    sheets = [rows for rows in map(_filled, read_workbook(path).values()) if rows]
    if len(sheets) != 1:
        raise InputError(f"{path} has {len(sheets)} filled sheets. Save the mask alone, as CSV.")
    return sheets[0]


def _filled(rows: Sequence[Row]) -> list[Row]:
    """Leave out empty rows, and empty cells at the end of a row."""
    return [Row(row.line, without_empty_end(row.cells)) for row in rows if any(row.cells)]


def _titled(pattern: str, cells: Sequence[str]) -> int | None:
    titles = enumerate(map(squeezed, cells))
    return next((place for place, title in titles if re.fullmatch(pattern, title)), None)


def _header(rows: Sequence[Row]) -> int | None:
    """Find the titles of a list. The labels of a matrix would go on to a third node."""
    place = header_position(rows, lambda cell: _titled(_FIRST, [cell]) is not None)
    if place is None or _titled(_SECOND, rows[place].cells) is None:
        return None
    return place if _titled(_OF_A_MATRIX, rows[place].cells) is None else None


def _listed(rows: Sequence[Row], source: str) -> EdgeList:
    columns, width = [0, 1, 2][: len(rows[-1].cells) if rows else 2], None
    if (place := _header(rows)) is not None:
        titles, rows = rows[place].cells, rows[place + 1 :]
        found = (_titled(pattern, titles) for pattern in (_FIRST, _SECOND, _SIGN))
        columns, width = [column for column in found if column is not None], len(titles)
    elif rows[1:] and is_number(rows[1].cells[0]) and not any(map(is_number, rows[0].cells)):
        rows = rows[1:]  # titles of another kind, above numbers
    for row in rows:
        if not max(*columns, 1) < len(row.cells) <= (width or len(columns)):
            raise InputError(
                f"{source}, line {row.line}: '{listed(row.cells, 5)}' does not fit the list. Each "
                "row needs two nodes, and may have a sign, under the titles node_a, node_b, sign."
            )
    pairs = np.array([[_whole(row.cells[at]) for at in columns[:2]] for row in rows], dtype=str)
    signs = [_sign(row, columns[2], source) for row in rows] if columns[2:] else None
    return EdgeList(source, pairs.reshape(-1, 2), None if signs is None else np.array(signs))


def _whole(cell: str) -> str:
    """Spell a whole number plainly, which programs also write as 12.0 or 1.2e+01."""
    values = set(measurements(cell).values())
    return str(int(min(values))) if len(values) == 1 and min(values).is_integer() else cell


def _sign(row: Row, column: int, source: str) -> int:
    if (sign := _SIGNS.get(_whole(row.cells[column]).casefold())) is None:
        raise InputError(
            f"{source}, line {row.line}: '{row.cells[column]}' is not a sign. Write 1 for a "
            "positive edge and -1 for a negative one, in the columns node_a, node_b, sign."
        )
    return sign


def _of_matrix(values: np.ndarray, source: str, labels: Sequence[str] | None) -> EdgeList:
    if values.ndim != 2 or len(values) != values.shape[1]:
        raise InputError(
            f"{source} has shape {values.shape}. A mask is a square matrix of 0 and 1, or a list "
            "with the columns node_a, node_b and perhaps sign."
        )
    values = np.where(np.eye(len(values), dtype=bool), 0, values)  # the diagonal holds no edge
    if len(odd := np.argwhere(~np.isin(values, (-1, 0, 1)))):
        raise InputError(
            f"{source} holds {values[tuple(odd[0])]:g} in row {odd[0, 0] + 1}, column "
            f"{odd[0, 1] + 1}. A mask holds only 0 and 1, or also -1 for negative edges."
        )
    above, below = np.triu(values), np.triu(values.T)
    if above.any() and below.any() and len(odd := np.argwhere(above != below) + 1):
        raise InputError(
            f"{source} is not symmetric: it differs between row {odd[0, 0]}, column {odd[0, 1]} "
            "and the reverse. Fill both triangles alike, or only one of them."
        )
    marks = above if above.any() else below
    pairs, signs = (np.argwhere(marks) + 1).astype(str), marks[marks != 0].astype(int)
    return EdgeList(source, pairs, signs, len(values), labels)


def node_places(
    mask: EdgeList, space: EdgeSpace, numbering: str | None, n_nodes: int | None, notes: list[str]
) -> np.ndarray:
    """Return the position, from 0, of both ends of each of the mask's edges."""
    for size in (mask.n_nodes, n_nodes):
        if size not in (None, space.n_nodes):
            raise InputError(
                f"{mask.source} is a mask of {size} nodes, but the connectomes have "
                f"{space.n_nodes}. {_SAME_ATLAS}"
            )
    if mask.n_nodes:
        places = _rows(mask, space, numbering)[mask.pairs.astype(int) - 1]
    elif numbering == "names" or not any(map(str.isdecimal, mask.pairs.ravel())):
        places = _by_name(mask.pairs.ravel().tolist(), space, mask.source).reshape(-1, 2)
    else:
        _require_order(mask, space)
        places = _by_number(mask, space, numbering)
        if n_nodes is None:
            _refuse_smaller_atlas(places, space, mask.source)
        if None in (numbering, n_nodes):
            notes.append(Note("mask_numbering", mask=mask.source, space=space, numbering=numbering))
    if len(loops := mask.pairs[places[:, 0] == places[:, 1], 0]):
        raise InputError(f"{mask.source} joins node {loops[0]} to itself. Remove that row.")
    return places


def _rows(mask: EdgeList, space: EdgeSpace, numbering: str | None) -> np.ndarray:
    """Place the rows of a matrix: by their labels, if both it and the study name their nodes."""
    is_known = any(set(mask.labels or ()) == set(names) for names in _namings(space))
    has_names = is_known or (space.is_named and not are_positions(mask.labels))
    if mask.labels and (numbering == "names" or (has_names and not numbering)):
        hint = ' If only the spelling differs and the order is the same, add numbering = "from 1".'
        return _by_name(mask.labels, space, mask.source, hint)
    _require_order(mask, space)
    return np.arange(space.n_nodes)


def _require_order(mask: EdgeList, space: EdgeSpace) -> None:
    if not space.reading.is_ordered:
        raise InputError(
            f"{mask.source} gives nodes by position, but the connectomes name theirs in no fixed "
            "order. Give a node table that lists these names in the atlas's order."
        )


def _namings(space: EdgeSpace) -> list[list[str]]:
    """Return each list of names or codes that the study has for its nodes."""
    nodes = space.nodes
    columns = [] if nodes is None else nodes.filter(["key", "label", "position"]).T.values
    namings = (space.names, *columns, *filter(None, [space.reading.labels]))
    return [list(map(str, names)) for names in namings]


def _by_name(names: Sequence[str], space: EdgeSpace, source: str, advice: str = "") -> np.ndarray:
    wanted = set(names)
    known = max(_namings(space), key=lambda each: len(wanted.intersection(each)))
    if strangers := sorted(wanted.difference(known)):
        raise InputError(
            f"{source} has nodes that the connectomes lack: {listed(strangers, 5)}. Theirs are "
            f"called {listed(known, 3)}. {_SAME_ATLAS}{advice}"
        )
    if repeated := sorted(name for name in wanted if known.count(name) > 1):
        raise InputError(
            f"Several nodes are called {listed(repeated)}, so {source} must give their numbers."
        )
    place = {name: position for position, name in enumerate(known)}
    return np.array([place[name] for name in names], dtype=int)


def _by_number(mask: EdgeList, space: EdgeSpace, numbering: str | None) -> np.ndarray:
    if odd := [node for node in mask.pairs.ravel() if not node.isdecimal() or len(node) > 9]:
        raise InputError(
            f"{mask.source} has '{odd[0]}' among its node numbers. Give every node as a whole "
            "number, or every node by its name."
        )
    numbers, first = mask.pairs.astype(int), 0 if numbering == "from 0" else 1
    if not numbering and (doubt := mask.doubt or _other_numbers(space)):
        raise InputError(
            f"It is not clear which nodes the numbers in {mask.source} mean, because {doubt}. Add "
            'numbering = "from 1" or "from 0" if they count the nodes as the analysis has them, '
            'or "names" if they are the nodes\' own codes.'
        )
    if numbers.min() < first:
        raise InputError(
            f"{mask.source} has a node 0, but nodes are counted from 1. If it counts from 0, as "
            'Python does, add numbering = "from 0".'
        )
    if numbers.max() - first >= space.n_nodes:
        raise InputError(
            f"{mask.source} has a node {numbers.max()}, but the connectomes have {space.n_nodes} "
            f"nodes, counted from {first}. {_SAME_ATLAS}"
        )
    return numbers - first


def _other_numbers(space: EdgeSpace) -> str:
    """Say so if the study knows its nodes by numbers that do not count them from 1."""
    for names in _namings(space):
        if all(map(str.isdecimal, names)):
            for position, name in enumerate(names, start=1):
                if int(name) != position:
                    return f"the study's node {position} has the code {name}"
    return ""


def _refuse_smaller_atlas(places: np.ndarray, space: EdgeSpace, source: str) -> None:
    used, reach = len(np.unique(places)), places.max() + 1
    if used >= _MANY_NODES and stats.hypergeom.pmf(used, space.n_nodes, reach, used) < _UNLIKELY:
        raise InputError(
            f"{source} seems to be a mask of a smaller atlas: it uses {used} of the first {reach} "
            f"nodes, and none of the other {space.n_nodes - reach} that the connectomes have. "
            f"{_SAME_ATLAS} If it was made on this atlas, add n_nodes = {space.n_nodes}."
        )
