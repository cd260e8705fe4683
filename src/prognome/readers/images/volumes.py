"""One map with its geometry: a volume on a grid, a CIFTI row, or an overlay on a mesh."""

from dataclasses import dataclass, replace
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import affine_transform

from prognome.data.spaces import SurfaceSpace, VertexSpace, VoxelSpace
from prognome.data.spaces.maps import Grid
from prognome.errors import InputError


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3-D image, or a run of them.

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

    @property
    def grid(self) -> Grid:
        """Where its voxels are."""
        return Grid(self.values.shape[:3], self.affine)

    def shares_grid(self, other: "Map") -> bool:
        """Tell whether the voxels of two images are in the same places, in any order."""
        return isinstance(other, Volume) and self.grid.has_voxels_of(other.grid)

    def stored_like(self, other: "Map") -> "Volume":
        """Put the voxels in the order of another image that has the same ones."""
        if not (isinstance(other, Volume) and self.shares_grid(other)):
            raise _other_grid(self, other)
        if self.grid.is_stored_like(other.grid):
            return self
        for unsure in (image for image in (self, other) if not image.oriented):
            raise InputError(
                f"{self.source} and {other.source} seem to be stored in different directions, but "
                f"{unsure.source} does not record left and right, so one could end up mirrored. "
                "Check its sides, and save it as NIfTI with an sform."
            )
        return replace(self, values=self.grid.reorder(self.values, other.grid), affine=other.affine)

    def describe_grid(self) -> str:
        """Give the shape, voxel size and origin for a message."""
        sizes = "×".join(f"{size:g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{value:g}" for value in self.affine[:3, 3])
        axes = "".join(map(str, nib.aff2axcodes(self.affine)))
        shape = "×".join(map(str, self.grid.shape))
        return f"{shape} voxels of {sizes} mm, {axes}, from ({origin})"

    def on_grid_of(self, other: "Map") -> np.ndarray:
        """Resample by nearest neighbour, with halves rounded up and zero outside."""
        if not isinstance(other, Volume):
            raise _unlike(self, other, _SAME_KIND)
        mapping = np.linalg.solve(self.affine, other.affine)
        # nibabel's resampling has no such nudge, so rounding errors would decide its ties.
        matrix, offset = mapping[:3, :3], mapping[:3, 3] + 1e-6
        return affine_transform(
            self.values, matrix, offset, other.values.shape, order=0, mode="grid-constant"
        )

    def space(self, inside: np.ndarray, regions: np.ndarray | None = None) -> VoxelSpace:
        """Return the space of some of its voxels."""
        return VoxelSpace(inside, self.affine, regions, oriented=self.oriented)


@dataclass(frozen=True, eq=False)
class Surface:
    """One row of a CIFTI file."""

    source: str
    values: np.ndarray
    axis: Any
    content: str = ""
    oriented = True

    def shares_grid(self, other: "Map") -> bool:
        """Tell whether two files have the same grayordinates."""
        return isinstance(other, Surface) and bool(self.axis == other.axis)

    def stored_like(self, other: "Map") -> "Surface":
        """Return the row, which must have the grayordinates of the other."""
        if not self.shares_grid(other):
            raise _other_grid(self, other)
        return self

    def describe_grid(self) -> str:
        """Give the size for a message."""
        is_dense = isinstance(self.axis, nib.cifti2.BrainModelAxis)
        return f"{len(self.values):,} {'grayordinates' if is_dense else 'parcels'}"

    def on_grid_of(self, other: "Map") -> np.ndarray:
        """Look up another file's grayordinates, with zero for those that this one lacks."""
        if not isinstance(other, Surface):
            raise _unlike(self, other, _SAME_KIND)
        if self.shares_grid(other):
            return self.values
        ours, theirs = self.axis, other.axis
        if not all(isinstance(axis, nib.cifti2.BrainModelAxis) for axis in (ours, theirs)):
            raise _unlike(self, other, "If either holds parcels, both must hold the same ones.")
        for name in sorted(ours.nvertices.keys() & theirs.nvertices.keys()):
            first, second = ours.nvertices[name], theirs.nvertices[name]
            if first != second:
                sizes = f"{first:,} vertices in the first and {second:,} in the second"
                advice = f"Their meshes differ: {name} has {sizes}. Use wb_command -cifti-resample."
                raise _unlike(self, other, advice)
        values = np.zeros(len(theirs), self.values.dtype)
        by_vertex = pd.Series(self.values[ours.surface_mask], _vertices(ours))
        values[theirs.surface_mask] = by_vertex.reindex(_vertices(theirs), fill_value=0)
        if ours.volume_mask.any() and theirs.volume_mask.any():
            volume = self._subcortex().on_grid_of(other._subcortex())
            values[theirs.volume_mask] = volume[*theirs.voxel[theirs.volume_mask].T]
        return values

    def space(self, inside: np.ndarray, regions: np.ndarray | None = None) -> SurfaceSpace:
        """Return the space of some of its grayordinates."""
        return SurfaceSpace(inside, self.axis, regions)

    def _subcortex(self) -> Volume:
        axis = self.axis
        volume = np.zeros(axis.volume_shape, self.values.dtype)
        volume[*axis.voxel[axis.volume_mask].T] = self.values[axis.volume_mask]
        return Volume(self.source, volume, axis.affine)


@dataclass(frozen=True, eq=False)
class Overlay:
    """A value for each vertex of a mesh. ``hemisphere`` is empty if the file does not say."""

    source: str
    values: np.ndarray
    hemisphere: str
    content: str = ""
    oriented = True

    def shares_grid(self, other: "Map") -> bool:
        """Tell whether two files may be on the same mesh."""
        return (
            isinstance(other, Overlay)
            and len(self.values) == len(other.values)
            and {self.hemisphere, other.hemisphere} != {"left", "right"}
        )

    def stored_like(self, other: "Map") -> "Overlay":
        """Return the overlay, which must be on the mesh of the other."""
        if not self.shares_grid(other):
            raise _unlike(self, other, _SAME_MESH)
        return self

    def describe_grid(self) -> str:
        """Give the size and the side for a message."""
        side = f" of the {self.hemisphere} hemisphere" if self.hemisphere else ""
        return f"{len(self.values):,} vertices{side}"

    def on_grid_of(self, other: "Map") -> np.ndarray:
        """Return the values. Without the meshes themselves, nothing can be resampled."""
        if not isinstance(other, Overlay):
            raise _unlike(self, other, _SAME_KIND)
        return self.stored_like(other).values

    def space(self, inside: np.ndarray, regions: np.ndarray | None = None) -> VertexSpace:
        """Return the space of some of its vertices."""
        return VertexSpace(inside, self.hemisphere, regions)


Map = Volume | Surface | Overlay
_SAME_KIND = (
    "CIFTI maps need a CIFTI mask or atlas, volumes need a volume, and GIFTI or FreeSurfer "
    "surfaces need such a surface."
)
_SAME_MESH = (
    "Give each hemisphere a [brain] section of its own, and use files on one mesh, such as those "
    "on fsaverage that recon-all -qcache makes."
)


def _vertices(axis: Any) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([axis.name[axis.surface_mask], axis.vertex[axis.surface_mask]])


def _other_grid(one: Map, other: Map) -> InputError:
    return InputError(
        f"{one.source} ({one.describe_grid()}) is not on the grid of {other.source} "
        f"({other.describe_grid()}). Put all images on one grid in a standard space."
    )


def _unlike(one: Map, other: Map, remedy: str) -> InputError:
    return InputError(
        f"{one.source} ({one.describe_grid()}) cannot be brought onto {other.source} "
        f"({other.describe_grid()}). {remedy}"
    )
