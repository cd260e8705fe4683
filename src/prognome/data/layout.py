"""How the columns of a feature matrix divide into tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap

import numpy as np

from prognome.data.connectomes.edge_order import likely_order
from prognome.data.connectomes.shapes import is_flat_square
from prognome.data.forms import LOGARITHMS, MIN_NODES, count_nodes, kind_of_edges
from prognome.data.spaces import EdgeSpace, PredictorSpace, Space

MIXED_UNITS = "mixed units"


@dataclass(frozen=True)
class Layout:
    """Each task's columns, what they hold, and two ways in which tasks belong together.

    Attributes
    ----------
    tasks : tuple of slice
    spaces : tuple of int
        Tasks with the same number have the same edges or voxels, and can stand in for each other.
    blocks : tuple of int
        Tasks with the same number are weighed as one. Only correlations share a block; its number
        is that of its first task.
    kinds : tuple of str
        "correlations", "counts" or "other" for edges, "mixed units" for a table, or else empty.
    holds_predictors : bool
        Whether the columns are clinical predictors, no two of which need share a unit.
    is_unnamed : bool
        Whether nothing says what the columns are, so that only their values can show their units.
    """

    tasks: tuple[slice, ...]
    spaces: tuple[int, ...] = (0,)
    blocks: tuple[int, ...] = (0,)
    kinds: tuple[str, ...] = ()
    holds_predictors: bool = False
    is_unnamed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", self.kinds or ("",) * len(self.tasks))

    @classmethod
    def whole(cls, n_features: int) -> "Layout":
        """Make all columns one task."""
        return cls((slice(0, n_features),), is_unnamed=True)

    @classmethod
    def of(cls, named: Mapping[str, Space], X: np.ndarray) -> "Layout":
        """Read it from some spaces, and from the features where those leave their kind open.

        A plain array that has the width of a connectome is taken for one, unless its values show
        another order, in which its matrix logarithm would be that of scrambled edges.
        """
        if not (spaces := list(named.values())):
            is_edges = count_nodes(X.shape[1]) >= MIN_NODES and likely_order(X) != "tril"
            is_edges = is_edges and not any(map(is_flat_square, X[:3]))
            return replace(cls.whole(X.shape[1]), kinds=(kind_of_edges(X) if is_edges else "",))
        tasks = _side_by_side(space.size for space in spaces)
        kinds = tuple(_kind(space, X[:, task]) for space, task in zip(spaces, tasks, strict=True))
        alike = tuple([each.unlike(other) for other in spaces].index(None) for each in spaces)
        return cls(tasks, alike, _blocks(kinds), kinds, isinstance(spaces[0], PredictorSpace))

    def of_logarithms(self) -> tuple[list[slice], "Layout"]:
        """Return the columns of the tasks that have a logarithm, and the layout of those alone."""
        kept = [task for task, kind in enumerate(self.kinds) if kind in LOGARITHMS]
        sources, kinds = (
            [self.tasks[task] for task in kept],
            tuple(self.kinds[task] for task in kept),
        )
        tasks = _side_by_side(source.stop - source.start for source in sources)
        return sources, Layout(
            tasks, tuple(self.spaces[task] for task in kept), _blocks(kinds), kinds
        )

    def by_column(self, by_task: np.ndarray) -> np.ndarray:
        """Repeat each task's value for all of its columns."""
        return np.repeat(by_task, [task.stop - task.start for task in self.tasks])

    @property
    def distinct_blocks(self) -> list[int]:
        """Each block's number, once."""
        return sorted(set(self.blocks))

    @property
    def separate_fits(self) -> str:
        """What it means to fit each block apart, for a methods section."""
        is_shared = len(self.distinct_blocks) < len(self.blocks)
        shared = " (the functional connectomes counted as one)" if is_shared else ""
        return f"separate regressions for each task or table{shared}"

    def in_block(self, block: int) -> np.ndarray:
        """Mark the columns of one block."""
        return self.by_column(np.equal(self.blocks, block))


def _side_by_side(sizes: Iterable[int]) -> tuple[slice, ...]:
    return tuple(starmap(slice, pairwise(accumulate(sizes, initial=0))))


def _kind(space: Space, values: np.ndarray) -> str:
    if isinstance(space, EdgeSpace):
        if space.reading.sessions:  # a difference is neither correlations nor counts
            return "other"
        return space.reading.kind or kind_of_edges(values)
    return MIXED_UNITS if space.has_mixed_units else ""


def _blocks(kinds: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(kinds.index(k) if k == "correlations" else task for task, k in enumerate(kinds))
