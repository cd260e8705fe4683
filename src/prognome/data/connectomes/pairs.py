"""Edges that are known by their two nodes, and not by their place in a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognome.data.connectomes.triangles import require_few_nodes
from prognome.data.labels import numbers_in
from prognome.errors import InputError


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
    def is_triangle(self) -> bool:
        """Whether every edge is there once, and no node is paired with itself."""
        size = len(self.labels)
        return len(self.first) == size * (size - 1) // 2 and not self.absent()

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
