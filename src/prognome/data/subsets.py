"""Some of a study's tasks, or some nodes of a connectome, as features in their own right."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prognome.data.features import LOGARITHMS, FeatureMatrix, Layout, adjoining
from prognome.data.shapes import count_nodes


class Piece(NamedTuple):
    """A task, by its position: the whole of it, or the edges among some of its nodes."""

    task: int
    n_features: int
    nodes: tuple[int, ...] | None = None

    @classmethod
    def among(cls, task: int, nodes: Iterable[int]) -> "Piece":
        """Keep the edges whose two ends are both among the nodes."""
        kept = tuple(sorted(map(int, nodes)))
        return cls(task, len(kept) * (len(kept) - 1) // 2, kept)


@dataclass(frozen=True)
class Subset:
    """The pieces that are kept, in the order of the tasks."""

    pieces: tuple[Piece, ...]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return sum(piece.n_features for piece in self.pieces)

    @cached_property
    def name(self) -> str:
        """A short text that no other subset has."""
        return hashlib.sha256(repr(self.pieces).encode()).hexdigest()[:24]


class SubsetFeatures(FeatureMatrix):
    """The features of a subset. A connectome's logarithm is taken after its other nodes have left.

    Otherwise each edge of the logarithm would still carry something of the nodes that left.
    """

    def __init__(self, whole: FeatureMatrix, subset: Subset) -> None:
        self._whole, self._pieces = whole, subset.pieces
        self._tasks = [piece.task for piece in self._pieces]
        parts, layout = list(map(self._columns, self._pieces)), whole.layout
        sizes = [part.shape[1] for part in parts]
        spaces = [(layout.spaces[at], size) for at, size in zip(self._tasks, sizes, strict=True)]
        sets = [layout.feature_sets[task] for task in self._tasks]
        kinds = tuple(layout.kinds[task] for task in self._tasks)
        own = Layout(adjoining(sizes), _first_alike(spaces), _first_alike(sets), kinds)
        super().__init__(_side_by_side(parts), own)

    def _columns(self, piece: Piece) -> np.ndarray:
        layout = self._whole.layout
        values = self._whole.values[:, layout.tasks[piece.task]]
        if piece.nodes is None:
            return values
        n_nodes = count_nodes(values.shape[1])
        kept = np.isin(np.triu_indices(n_nodes, k=1), piece.nodes).all(axis=0)
        twins = [task for task in self._tasks if layout.spaces[task] == layout.spaces[piece.task]]
        # Tasks fill each other's missing scans only while they have the same columns. To end that
        # would look like a loss, so here the edges that leave are set to zero.
        if len(twins) > 1 and self._whole.absent()[:, twins].any():
            return np.asarray(values * kept)
        return values[:, kept]

    def _absent(self) -> np.ndarray:
        return self._whole.absent()[:, self._tasks]

    def _logarithms(self) -> FeatureMatrix | None:
        """Take those of whole tasks from the study, which has them already."""
        sources, layout = self.layout.of_logarithms()
        if not sources:
            return None
        kinds, parts = self._whole.layout.kinds, []
        pieces = [each for each in self._pieces if kinds[each.task] in LOGARITHMS]
        for piece, task, kind in zip(pieces, sources, layout.kinds, strict=True):
            source, place = self._whole, piece.task
            if piece.nodes is not None:
                alone = Layout((slice(0, task.stop - task.start),), kinds=(kind,))
                source, place = FeatureMatrix(self.values[:, task], alone), 0
            if logs := source.logarithms():
                before = sum(each in LOGARITHMS for each in source.layout.kinds[:place])
                parts.append(logs.values[:, logs.layout.tasks[before]])
        return FeatureMatrix(_side_by_side(parts), layout)


def _first_alike(keys: Sequence[object]) -> tuple[int, ...]:
    return tuple(map(keys.index, keys))


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Join columns in the order that folds read quickest. A lone task need not be copied."""
    return np.asfortranarray(parts[0] if len(parts) == 1 else np.hstack(parts))
