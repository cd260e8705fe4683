"""One map with its geometry: a volume on a grid, or a CIFTI row on a surface."""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np

from prognome.data.spaces import SurfaceSpace, VoxelSpace
from prognome.errors import InputError


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3-D image.

    Attributes
    ----------
    source : str
    values, affine : ndarray
    oriented : bool
        False if the header does not say which side is left.
    content : str
        The statistic and contrast, as far as the file's name or header tells.
    """

    source: str
    values: np.ndarray
    affine: np.ndarray
    oriented: bool = True
    content: str = ""

    def shares_grid(self, other: "Map") -> bool:
        """Tell whether the voxels of two images are in the same places."""
        if not isinstance(other, Volume) or self.values.shape != other.values.shape:
            return False
        return np.allclose(self.affine, other.affine, rtol=0, atol=1e-3)

    def describe_grid(self) -> str:
        """Give the shape, voxel size and origin for a message."""
        sizes = "×".join(f"{size:g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{value:g}" for value in self.affine[:3, 3])
        axes = "".join(map(str, nib.aff2axcodes(self.affine)))
        return (
            f"{'×'.join(map(str, self.values.shape))} voxels of {sizes} mm, {axes}, from ({origin})"
        )

    def on_grid_of(self, other: "Map") -> np.ndarray:
        """Resample by nearest neighbour, with halves rounded up and zero outside."""
        if not isinstance(other, Volume):
            raise _unlike(self, other)
        mapping = np.linalg.solve(self.affine, other.affine)
        voxels = np.indices(other.values.shape).reshape(3, -1)
        nearest = np.floor(mapping[:3, :3] @ voxels + mapping[:3, 3:] + 0.5 + 1e-6).astype(int)
        inside = ((nearest >= 0) & (nearest < np.array(self.values.shape)[:, None])).all(axis=0)
        values = np.zeros(voxels.shape[1], self.values.dtype)
        values[inside] = self.values[tuple(nearest[:, inside])]
        return values.reshape(other.values.shape)

    def space(self, inside: np.ndarray, regions: np.ndarray | None = None) -> VoxelSpace:
        """Return the space of some of its voxels."""
        return VoxelSpace(inside, self.affine, regions)


@dataclass(frozen=True, eq=False)
class Surface:
    """One row of a CIFTI file."""

    source: str
    values: np.ndarray
    axis: Any
    oriented: bool = True
    content: str = ""

    def shares_grid(self, other: "Map") -> bool:
        """Tell whether two files have the same grayordinates."""
        return isinstance(other, Surface) and bool(self.axis == other.axis)

    def describe_grid(self) -> str:
        """Give the size for a message."""
        return f"{len(self.values):,} grayordinates"

    def on_grid_of(self, other: "Map") -> np.ndarray:
        """Return the values; surfaces are never resampled."""
        if not self.shares_grid(other):
            raise _unlike(self, other)
        return self.values

    def space(self, inside: np.ndarray, regions: np.ndarray | None = None) -> SurfaceSpace:
        """Return the space of some of its grayordinates."""
        return SurfaceSpace(inside, self.axis, regions)


Map = Volume | Surface


def _unlike(one: Map, other: Map) -> InputError:
    return InputError(
        f"{one.source} ({one.describe_grid()}) cannot be brought onto {other.source} "
        f"({other.describe_grid()}). CIFTI maps need a CIFTI mask with the same grayordinates."
    )
