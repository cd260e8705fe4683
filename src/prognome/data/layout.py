"""How the columns of a feature matrix divide into tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

import numpy as np

from prognome.data.spaces import Space


@dataclass(frozen=True)
class Layout:
    """Each task's columns, and two ways in which tasks belong together.

    Attributes
    ----------
    tasks : tuple of slice
    spaces : tuple of int
        Tasks with the same number have the same edges or voxels, and can stand in for each other.
    blocks : tuple of int
        Tasks with the same number are in the same units: all connectomes, or one kind of map.
    """

    tasks: tuple[slice, ...]
    spaces: tuple[int, ...] = (0,)
    blocks: tuple[int, ...] = (0,)

    @classmethod
    def whole(cls, n_features: int) -> "Layout":
        """Make all columns one task."""
        return cls((slice(0, n_features),))

    @classmethod
    def of(cls, named: Mapping[str, Space], n_features: int) -> "Layout":
        """Read it from the spaces of a dataset or a model."""
        if not (spaces := list(named.values())):
            return cls.whole(n_features)
        pooled = [[each.shares_units_with(other) for other in spaces] for each in spaces]
        return cls(
            tuple(
                starmap(slice, pairwise(accumulate((space.size for space in spaces), initial=0)))
            ),
            tuple([each.unlike(other) for other in spaces].index(None) for each in spaces),
            tuple(row.index(True) if any(row) else task for task, row in enumerate(pooled)),
        )

    def by_column(self, by_task: np.ndarray) -> np.ndarray:
        """Repeat each task's value for all of its columns."""
        return np.repeat(by_task, [task.stop - task.start for task in self.tasks])

    @property
    def distinct_blocks(self) -> list[int]:
        """Each block's number, once."""
        return sorted(set(self.blocks))

    def in_block(self, block: int) -> np.ndarray:
        """Mark the columns of one block."""
        return self.by_column(np.equal(self.blocks, block))
