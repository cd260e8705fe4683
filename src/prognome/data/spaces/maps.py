"""The voxels, grayordinates or vertices of a map."""

import hashlib
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from prognome.data.spaces.base import Reading, Space, averaged

SAME_PLACE_MM = 1e-3
# The suffixes and intents (3006 and 3008) that the CIFTI-2 standard gives to files of scalars.
_CIFTI_SCALARS = {
    nib.cifti2.BrainModelAxis: (".dscalar.nii", "ConnDenseScalar"),
    nib.cifti2.ParcelsAxis: (".pscalar.nii", "ConnParcelScalr"),
}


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


class MapSpace(Space):
    """The places inside a mask."""

    mask: np.ndarray
    regions: np.ndarray | None

    @property
    def size(self) -> int:
        """The number of places."""
        return int(self.mask.sum())

    @property
    def may_be_constant(self) -> bool:
        """A lesion may miss the mask altogether, or fill it."""
        return self.reading.settings.get("zeros") == "data"

    @property
    @abstractmethod
    def places(self) -> pd.DataFrame:
        """Where every place is, for a table."""

    @property
    @abstractmethod
    def suffix(self) -> str:
        """The end of the name of an image file."""

    @abstractmethod
    def image(self, values: np.ndarray) -> Any:
        """Put a value per place back in an image, with zero outside the mask."""

    def tables(self, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the values by place, and their means by region."""
        name = self.units
        if self.regions is None:
            return {name: self.places.join(values)}
        return {
            name: self.places.assign(region=self.regions).join(values),
            "regions": averaged(values, {"region": self.regions}, f"n_{name}"),
        }

    def bare(self) -> Self:
        """Keep only what tells this space from another."""
        return replace(self, regions=None)

    def _unmasked(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.mask.shape, dtype=np.float32)
        whole[self.mask] = values
        return whole

    def _unlike(self, other: Self) -> str | None:
        count = np.count_nonzero(self.mask != other.mask)
        return f"its mask differs in {count:,} {self.units}" if count else None


@dataclass(frozen=True, eq=False)
class VoxelSpace(MapSpace):
    """The voxels inside a mask, in C order.

    Attributes
    ----------
    mask : ndarray of bool, shape (x, y, z)
    affine : ndarray of shape (4, 4)
    regions : ndarray of str, shape (n_voxels,), optional
        The atlas region of every voxel.
    reading : Reading
    oriented : bool
        False if the maps do not say which side is left.
    """

    mask: np.ndarray
    affine: np.ndarray
    regions: np.ndarray | None = None
    reading: Reading = field(default_factory=Reading)
    oriented: bool = True
    kind = unit = "voxel"
    table_names = ("voxels", "clusters", "regions")
    suffix = ".nii.gz"

    @property
    def grid(self) -> Grid:
        """The grid that the mask is on."""
        return Grid(self.mask.shape, self.affine)

    @property
    def coordinates(self) -> np.ndarray:
        """The centre of every voxel in millimetres, shape (n_voxels, 3)."""
        return np.argwhere(self.mask) @ self.affine[:3, :3].T + self.affine[:3, 3]

    @property
    def places(self) -> pd.DataFrame:
        """Where every voxel is, for a table."""
        return pd.DataFrame(self.coordinates, columns=["x", "y", "z"])

    def image(self, values: np.ndarray) -> nib.Nifti1Image:
        """Put a value per voxel back on the maps' grid, with zero outside the mask."""
        return nib.Nifti1Image(self._unmasked(values), self.affine)

    def stored_like(self, other: Space) -> tuple["VoxelSpace", np.ndarray] | None:
        """Reorder it, if the other's grid has the same voxels in another order (LAS for RAS).

        Returns the new space, and the present column of each of its voxels.
        """
        if not isinstance(other, VoxelSpace):
            return None
        grid, wanted = self.grid, other.grid
        if not self.oriented or grid.is_stored_like(wanted) or not grid.has_voxels_of(wanted):
            return None
        mask = grid.reorder(self.mask, wanted)
        order = grid.reorder(self.mask.cumsum().reshape(grid.shape) - 1, wanted)[mask]
        regions = None if self.regions is None else self.regions[order]
        return replace(self, mask=mask, affine=other.affine, regions=regions), order

    def _unlike(self, other: Self) -> str | None:
        if other.mask.shape != self.mask.shape:
            return f"its grid is {other.mask.shape}, not {self.mask.shape}"
        if not np.allclose(other.affine, self.affine, atol=1e-3):
            return "its grid has another origin, orientation or voxel size"
        return super()._unlike(other)

    def describe(self, column: int) -> str:
        """Name one voxel for a message."""
        x, y, z = self.coordinates[column]
        return f"the voxel at ({x:.0f}, {y:.0f}, {z:.0f}) mm"


@dataclass(frozen=True, eq=False)
class SurfaceSpace(MapSpace):
    """The CIFTI grayordinates or parcels inside a mask.

    Attributes
    ----------
    mask : ndarray of bool, shape (len(axis),)
    axis : nibabel.cifti2.BrainModelAxis or ParcelsAxis
        In a saved model, only its digest.
    regions : ndarray of str, shape (size,), optional
    """

    mask: np.ndarray
    axis: Any
    regions: np.ndarray | None = None
    reading: Reading = field(default_factory=Reading)
    kind = unit = "grayordinate"
    table_names = ("grayordinates", "regions")

    @property
    def suffix(self) -> str:
        """The end of a file's name, by which Connectome Workbench knows its kind."""
        return _CIFTI_SCALARS[type(self.axis)][0]

    @property
    def places(self) -> pd.DataFrame:
        """Every grayordinate's structure or parcel, and its position in the file from 0."""
        names = np.char.replace(self.axis.name[self.mask].astype(str), "CIFTI_STRUCTURE_", "")
        return pd.DataFrame({"structure": names, "position": np.flatnonzero(self.mask).astype(str)})

    def image(self, values: np.ndarray) -> nib.Cifti2Image:
        """Put a value per grayordinate back in a CIFTI file, with zero outside the mask."""
        row = self._unmasked(values)[None]
        image = nib.Cifti2Image(row, (nib.cifti2.ScalarAxis(["prognome"]), self.axis))
        intent = _CIFTI_SCALARS[type(self.axis)][1]
        image.nifti_header.set_intent(intent, name=intent)
        return image

    def _unlike(self, other: Self) -> str | None:
        if other.axis_digest != self.axis_digest:
            return "it has other structures, vertices or parcels"
        return super()._unlike(other)

    @property
    def axis_digest(self) -> str:
        """A hash of the structures and their vertices and voxels, or of the parcels' names."""
        if isinstance(self.axis, str):
            return self.axis
        parts = (getattr(self.axis, name, np.empty(0)) for name in ("name", "vertex", "voxel"))
        return hashlib.sha256(repr([part.tolist() for part in parts]).encode()).hexdigest()

    def bare(self) -> "SurfaceSpace":
        """Keep only what tells this space from another."""
        return replace(self, axis=self.axis_digest, regions=None)

    def describe(self, column: int) -> str:
        """Name one grayordinate for a message."""
        structure, position = self.places.iloc[column]
        return f"grayordinate {position} ({structure})"


@dataclass(frozen=True, eq=False)
class VertexSpace(MapSpace):
    """The vertices of a mesh that are inside a mask, as in a GIFTI file or a FreeSurfer overlay.

    Attributes
    ----------
    mask : ndarray of bool, shape (n_vertices,)
    hemisphere : {"left", "right", ""}
        Empty if it is not known.
    regions : ndarray of str, shape (size,), optional
    """

    mask: np.ndarray
    hemisphere: str = ""
    regions: np.ndarray | None = None
    reading: Reading = field(default_factory=Reading)
    kind = unit = "vertex"
    table_names = ("vertices", "regions")
    suffix = ".func.gii"  # GIFTI, which the viewers of FreeSurfer and of Workbench both open

    @property
    def places(self) -> pd.DataFrame:
        """Every vertex's hemisphere, and its number from 0."""
        numbers = np.flatnonzero(self.mask).astype(str)
        return pd.DataFrame({"hemisphere": self.hemisphere or "not stated", "vertex": numbers})

    def image(self, values: np.ndarray) -> nib.GiftiImage:
        """Put a value per vertex back on the mesh, with zero outside the mask."""
        image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(self._unmasked(values))])
        if self.hemisphere:
            image.meta["AnatomicalStructurePrimary"] = f"Cortex{self.hemisphere.title()}"
        return image

    def stored_like(self, other: Space) -> tuple[VoxelSpace, np.ndarray] | None:
        """Fold it into the grid of a model of format 1 to 3, which took overlays for volumes."""
        if not isinstance(other, VoxelSpace) or other.mask.size != self.mask.size:
            return None
        mask, columns = (
            each.reshape(other.mask.shape, order="F") for each in (self.mask, self.mask.cumsum())
        )
        return replace(other, mask=mask, reading=self.reading), columns[mask] - 1

    def _unlike(self, other: Self) -> str | None:
        if len(other.mask) != len(self.mask):
            return f"its mesh has {len(other.mask):,} vertices, not {len(self.mask):,}"
        if {self.hemisphere, other.hemisphere} == {"left", "right"}:
            return f"it is of the {other.hemisphere} hemisphere, not the {self.hemisphere}"
        return super()._unlike(other)

    def describe(self, column: int) -> str:
        """Name one vertex for a message."""
        return f"vertex {np.flatnonzero(self.mask)[column]}"
