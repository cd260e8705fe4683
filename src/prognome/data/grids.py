"""Recognise one grid of voxels, whichever way round its axes are stored."""

from dataclasses import dataclass

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

SAME_PLACE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """The shape and the affine of a volume."""

    shape: tuple[int, ...]
    affine: np.ndarray

    def is_stored_like(self, other: "Grid") -> bool:
        """Tell whether two grids list the same places in the same order."""
        return self.shape == other.shape and np.allclose(
            self.affine, other.affine, rtol=0, atol=SAME_PLACE_MM
        )

    def has_voxels_of(self, other: "Grid") -> bool:
        """Tell whether flipping and swapping axes, as from LAS to RAS, would give the other."""
        turn = self._turn(other)
        shape = tuple(self.shape[axis] for axis in np.argsort(turn[:, 0]))
        return Grid(shape, self.affine @ inv_ornt_aff(turn, self.shape)).is_stored_like(other)

    def reorder(self, values: np.ndarray, other: "Grid") -> np.ndarray:
        """Store values as another grid of the same voxels does. A fourth axis stays as it is."""
        return np.asarray(apply_orientation(values, self._turn(other)))

    def _turn(self, other: "Grid") -> np.ndarray:
        return np.asarray(io_orientation(np.linalg.solve(other.affine, self.affine)))
