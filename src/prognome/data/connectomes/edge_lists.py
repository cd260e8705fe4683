"""Turn edges that are known by their two nodes, as in a list of edges, into a matrix."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognome.data.connectomes.triangles import Numbers, Triangle, require_few_nodes
from prognome.data.labels import bare, counts_rows, numbers_in
from prognome.errors import InputError, listed

# Two nodes, perhaps row numbers, and a few kinds of weight.
WIDEST_LIST = 8
# A sparse list may join a few nodes to each of a few others by chance.
_FEWEST_CROSSED = 9
_TOTAL = re.compile(r"(grand )?total|sum|mean|all", re.IGNORECASE)

Cells = Sequence[Sequence[object]] | np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """The two ends of each edge, as positions among the labels.

    Attributes
    ----------
    labels : list of str
    first, second : ndarray of int
    """

    labels: list[str]
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, ends: Sequence[tuple[str, str]], source: str) -> "Pairs":
        """Order the nodes by their numbers, or else as the triangle that the edges came from."""
        labels = list(dict.fromkeys(label for pair in ends for label in pair))
        require_few_nodes(len(labels), source)
        place = {label: position for position, label in enumerate(labels)}
        first, second = np.array([(place[one], place[other]) for one, other in ends]).T
        found, size = cls(labels, first, second), len(labels)
        if numbers := numbers_in(labels):
            return found._among(np.argsort(numbers))
        lead = np.bincount(first, minlength=size) - np.bincount(second, minlength=size)
        above, below = (found._among(np.argsort(s * lead, kind="stable")) for s in (-1, 1))
        return below if below.order and not above.order else above

    @property
    def is_whole(self) -> bool:
        """Whether every edge is there once, or every edge twice, with or without a diagonal."""
        size, n_edges = len(self.labels), int((self.first != self.second).sum())
        return size * (size - 1) in (n_edges, 2 * n_edges) and not self.absent()

    @property
    def order(self) -> str | None:
        """The order of a triangle or a whole matrix in which the edges are listed, if any."""
        low, high = np.sort([self.first, self.second], axis=0)
        orders = {"triu": (low, high), "tril": (high, low), "rows": (self.first, self.second)}
        for name, (slow, fast) in orders.items():
            if (np.diff(slow * len(self.labels) + fast) > 0).all():
                return name
        return None

    def absent(self) -> list[tuple[str, str]]:
        """List the pairs of nodes that are given in neither direction."""
        given = self._given()
        rows, columns = np.nonzero(np.triu(~(given | given.T), k=1))
        return [(self.labels[a], self.labels[b]) for a, b in zip(rows, columns, strict=True)]

    def matrix(self, values: np.ndarray, absent: float, source: str) -> np.ndarray:
        """Fill a matrix. One direction stands for both, unless some pair's directions differ."""
        given = self._given()
        matrix = np.full(given.shape, absent, dtype=float)
        matrix[self.first, self.second] = values
        for at in np.flatnonzero(~_agree(matrix[self.first, self.second], values))[:1]:
            raise InputError(
                f"{source} gives the edge between {self.labels[self.first[at]]} and "
                f"{self.labels[self.second[at]]} more than one value. Keep one connectome in it."
            )
        if not given.diagonal().all():  # a few loops say nothing of the scale
            np.fill_diagonal(matrix, np.nan)
        is_undirected = _agree(matrix, matrix.T)[given & given.T].all()
        return np.where(given, matrix, matrix.T) if is_undirected else matrix

    def _given(self) -> np.ndarray:
        given = np.zeros((len(self.labels),) * 2, dtype=bool)
        given[self.first, self.second] = True
        return given

    def _among(self, order: np.ndarray) -> "Pairs":
        place = np.argsort(order)
        return Pairs([self.labels[i] for i in order], place[self.first], place[self.second])


def _agree(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.isclose(one, other, rtol=1e-3, atol=0, equal_nan=True)


def find_ends(columns: Cells) -> tuple[int, list[tuple[str, str]]] | None:
    """Return the first of two columns that hold nodes, and each row's nodes; None if no two do."""
    if not 2 <= len(columns) <= WIDEST_LIST or len(columns[0]) <= len(columns):
        return None
    # Columns that are the same all the way down, such as the person and the session, do not count.
    varying = [at for at, column in enumerate(columns) if _varies(column)]
    nodes = [list(map(_node, c)) for c in columns[: varying[2] + 1 if varying[2:] else None]]
    sets = [set(column) for column in nodes]
    pairs = [at for at in range(len(sets) - 1) if _could_be_nodes(nodes[at], nodes[at + 1])]
    for at in pairs:
        both = sets[at] | sets[at + 1]
        # Signals that were saved as whole numbers overlap too, but lie far from zero.
        are_signals = all(map(str.isdecimal, both)) and not both & {"0", "1"}
        is_narrow = len(columns) - at <= 4
        if 2 * len(sets[at] & sets[at + 1]) >= len(both) and (is_narrow or not are_signals):
            return at, list(zip(nodes[at], nodes[at + 1], strict=True))
    if len(columns) == 3 and pairs[:1] == [0]:  # so sparse that few nodes are in both columns
        return 0, list(zip(nodes[0], nodes[1], strict=True))
    return None


def read_edge_list(
    source: str,
    columns: Cells,
    titles: Sequence[str] | None,
    variable: str | None,
    read: Callable[[int], np.ndarray],
) -> Numbers | None:
    """Return the matrix, if the columns are a list. ``read`` gives one column's numbers."""
    if not (found := find_ends(columns)):
        return None
    at, ends = found
    _require_only_edges(ends, source)
    names = {(titles[i] if titles else "") or str(i + 1): i for i in range(len(columns))}
    others = {name: i for name, i in names.items() if i > at + 1}
    if len(others) > 1 and variable not in others:
        example = min(others, key=lambda name: _kind(_node(columns[others[name]][0])) == "name")
        raise InputError(
            f"{source} is a list of edges with several columns after its two nodes: "
            f"{listed(others)}. Keep only node, node and weight. For a text file, you may instead "
            f'name the weights in its [brain] section, as in variable = "{example}".'
        )
    if others:
        weights = read(others.get(variable or "", at + 2))
    elif at and _varies(columns[at - 1]) and not _numbers_the_rows(first := read(at - 1)):
        weights = first
    else:
        weights = np.ones(len(ends))
    pairs = Pairs.of(ends, source)
    matrix, is_ordered = pairs.matrix(weights, 0, source), bool(numbers_in(pairs.labels))
    return Numbers(source, matrix, pairs.labels, form="list", is_ordered=is_ordered)


def as_list(numbers: Numbers) -> Numbers | None:
    """Return the matrix, if an array has a row or a column per edge."""
    values = np.squeeze(numbers.values)
    if values.ndim != 2 or numbers.form != "grid":
        return None
    columns = values.T if len(values) > values.shape[1] else values
    if not 3 <= len(columns) <= WIDEST_LIST:
        return None
    found = read_edge_list(numbers.source, columns, None, None, columns.__getitem__)
    return found and replace(found, scale=numbers.scale)


def everyones_nodes(lists: Sequence[Triangle], task: str) -> list[str]:
    """Return the nodes of a cohort's lists, each of which leaves out its nodes without an edge."""
    spellings: dict[str, str] = {}
    for run in sorted(lists, key=lambda run: -run.n_nodes):
        own = run.labels or ()
        if spellings and 2 * sum(bare(label) not in spellings for label in own) > len(own):
            raise InputError(
                f"{run.source} lists other nodes than the other people's files: {listed(own, 4)}. "
                "Use one atlas, with the same names or numbers for everyone."
            )
        for label in own:
            if (usual := spellings.setdefault(bare(label), label)) != label:
                raise InputError(
                    f"{run.source} has the node '{label}', and '{usual}' occurs too. Spell them "
                    "alike if they are one node, or else give them clearly different names."
                )
    labels = list(spellings.values())
    if "0" in labels and (numbers := numbers_in(labels)) and max(numbers) < 2 * len(labels):
        labels = list(map(str, range(max(numbers) + 1)))  # positions, since no atlas has a code 0
    require_few_nodes(len(labels), f"With everyone's lists together, '{task}'")
    return [labels[i] for i in np.argsort(numbers_in(labels))] or labels


def _require_only_edges(ends: list[tuple[str, str]], source: str) -> None:
    inner = {node for pair in ends[1:-1] for node in pair}
    for which, pair in (("first", ends[0]), ("last", ends[-1])):
        is_total = _TOTAL.fullmatch(pair[0]) and pair[0] not in inner
        if is_total or len(set(map(_kind, (*pair, *ends[1])))) > 1:
            raise InputError(
                f"{source} is a list of edges, but its {which} row does not name two nodes. Remove "
                "any row of totals or notes."
            )
    fewer, more = sorted(len(set(column)) for column in zip(*ends, strict=True))
    if len(set(ends)) == fewer * more and more > max(fewer, _FEWEST_CROSSED):
        raise InputError(
            f"{source} pairs each of {fewer} things with each of {more}, which is not a square "
            "matrix. If it holds time series, save them with a column for each region."
        )


def _varies(column: Sequence[object] | np.ndarray) -> bool:
    return len(set(map(str, column))) > 1


def _node(cell: object) -> str:
    """Spell a node's number plainly. Any other number, and a missing value, is no node."""
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return "" if str(cell).casefold() in ("na", "n/a") else str(cell)
    return str(int(number)) if number.is_integer() and number >= 0 else ""


def _could_be_nodes(*columns: list[str]) -> bool:
    """Nodes recur, and are all numbers or all names, between any titles and any totals."""
    kinds = {_kind(cell) for column in columns for cell in set(column[1:-1])}
    return kinds in ({"number"}, {"name"}) and all(1 < len(set(c)) < len(c) for c in columns)


def _kind(node: str) -> str:
    return node and ("number" if node.isdecimal() else "name")


def _numbers_the_rows(values: np.ndarray) -> bool:
    return bool((np.diff(values) == 1).all() or (counts_rows(values) and not (values % 1).any()))
