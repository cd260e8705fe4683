"""What the columns of a feature matrix stand for: edges, voxels or grayordinates."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from prognome.data.grids import Grid
from prognome.data.reading import Reading, unlike_nodes

_NODE_COLUMNS = ["node", "x", "y", "z", "network"]
# The suffixes and intents (3006 and 3008) that the CIFTI-2 standard gives to files of scalars.
_CIFTI_SCALARS = {
    nib.cifti2.BrainModelAxis: (".dscalar.nii", "ConnDenseScalar"),
    nib.cifti2.ParcelsAxis: (".pscalar.nii", "ConnParcelScalr"),
}


@dataclass(frozen=True, eq=False)
class EdgeSpace:
    """The edges of a connectome, in the order of ``numpy.triu_indices(n_nodes, k=1)``.

    Attributes
    ----------
    n_nodes : int
    nodes : DataFrame, optional
        A row per node with ``node`` (its name), and optionally ``x``, ``y``, ``z``, ``network``.
    reading : Reading
    """

    n_nodes: int
    nodes: pd.DataFrame | None = None
    reading: Reading = field(default_factory=Reading)
    unit = "edge"

    @property
    def size(self) -> int:
        """The number of edges."""
        return self.n_nodes * (self.n_nodes - 1) // 2

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The two node positions of every edge."""
        first, second = np.triu_indices(self.n_nodes, k=1)
        return first, second

    @property
    def names(self) -> np.ndarray:
        """The name of every node; without a node table, its number from 1."""
        if self.nodes is None:
            return np.arange(1, self.n_nodes + 1).astype(str)
        return self.nodes["node"].to_numpy(dtype=str)

    @property
    def is_named(self) -> bool:
        """Whether the nodes' names do more than count them."""
        counts = np.arange(self.n_nodes + 1).astype(str)
        return not any(np.array_equal(self.names, each) for each in (counts[1:], counts[:-1]))

    @property
    def networks(self) -> np.ndarray | None:
        """The network of every node, if known."""
        if self.nodes is None or "network" not in self.nodes:
            return None
        return self.nodes["network"].to_numpy(dtype=str)

    @property
    def n_networks(self) -> int:
        """The number of networks that are known."""
        return 0 if self.networks is None else len(set(self.networks))

    @property
    def coordinates(self) -> np.ndarray | None:
        """Every node's place in millimetres, shape (n_nodes, 3), if all are known."""
        if self.nodes is None:
            return None
        places = self.nodes.reindex(columns=["x", "y", "z"]).to_numpy(dtype=float, na_value=np.nan)
        return places if np.isfinite(places).all() else None

    def unlike(self, other: "Space") -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, EdgeSpace):
            return f"it has {other.unit}s, not edges"
        if other.n_nodes != self.n_nodes:
            return f"it has {other.n_nodes} nodes, not {self.n_nodes}"
        if self.nodes is None or other.nodes is None:
            return None
        return unlike_nodes(self.nodes, other.nodes, by_name=self.is_named and other.is_named)

    def bare(self) -> "EdgeSpace":
        """Keep only what tells this space from another."""
        return self if self.nodes is None else replace(self, nodes=self.nodes.filter(_NODE_COLUMNS))

    def describe(self, column: int) -> str:
        """Name one edge for a message."""
        first, second = self.ends
        return (
            f"the edge between nodes {self.names[first[column]]} and {self.names[second[column]]}"
        )


@dataclass(frozen=True, eq=False)
class VoxelSpace:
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
    unit, suffix = "voxel", ".nii.gz"

    @property
    def grid(self) -> Grid:
        """The grid that the mask is on."""
        return Grid(self.mask.shape, self.affine)

    @property
    def size(self) -> int:
        """The number of voxels."""
        return int(self.mask.sum())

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
        volume = np.zeros(self.mask.shape, dtype=np.float32)
        volume[self.mask] = values
        return nib.Nifti1Image(volume, self.affine)

    def stored_like(self, other: "VoxelSpace") -> tuple["VoxelSpace", np.ndarray] | None:
        """Reorder it, if the other's grid has the same voxels in another order (LAS for RAS).

        Returns the new space, and the present column of each of its voxels.
        """
        grid, wanted = self.grid, other.grid
        if not self.oriented or grid.is_stored_like(wanted) or not grid.has_voxels_of(wanted):
            return None
        mask = grid.reorder(self.mask, wanted)
        order = grid.reorder(self.mask.cumsum().reshape(grid.shape) - 1, wanted)[mask]
        regions = None if self.regions is None else self.regions[order]
        return replace(self, mask=mask, affine=other.affine, regions=regions), order

    def unlike(self, other: "Space") -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, VoxelSpace):
            return f"it has {other.unit}s, not voxels"
        if other.mask.shape != self.mask.shape:
            return f"its grid is {other.mask.shape}, not {self.mask.shape}"
        if not np.allclose(other.affine, self.affine, atol=1e-3):
            return "its grid has another origin, orientation or voxel size"
        return _unlike_mask(self, other)

    def bare(self) -> "VoxelSpace":
        """Keep only what tells this space from another."""
        return replace(self, regions=None)

    def describe(self, column: int) -> str:
        """Name one voxel for a message."""
        x, y, z = self.coordinates[column]
        return f"the voxel at ({x:.0f}, {y:.0f}, {z:.0f}) mm"


@dataclass(frozen=True, eq=False)
class SurfaceSpace:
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
    unit = "grayordinate"

    @property
    def suffix(self) -> str:
        """The end of a file's name, by which Connectome Workbench knows its kind."""
        return _CIFTI_SCALARS[type(self.axis)][0]

    @property
    def size(self) -> int:
        """The number of grayordinates."""
        return int(self.mask.sum())

    @property
    def places(self) -> pd.DataFrame:
        """Every grayordinate's structure or parcel, and its position in the file from 0."""
        names = np.char.replace(self.axis.name[self.mask].astype(str), "CIFTI_STRUCTURE_", "")
        return pd.DataFrame({"structure": names, "position": np.flatnonzero(self.mask).astype(str)})

    def image(self, values: np.ndarray) -> nib.Cifti2Image:
        """Put a value per grayordinate back in a CIFTI file, with zero outside the mask."""
        row = np.zeros((1, len(self.mask)), dtype=np.float32)
        row[0, self.mask] = values
        image = nib.Cifti2Image(row, (nib.cifti2.ScalarAxis(["prognome"]), self.axis))
        intent = _CIFTI_SCALARS[type(self.axis)][1]
        image.nifti_header.set_intent(intent, name=intent)
        return image

    def unlike(self, other: "Space") -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, SurfaceSpace):
            return f"it has {other.unit}s, not grayordinates"
        if other.axis_digest != self.axis_digest:
            return "it has other structures, vertices or parcels"
        return _unlike_mask(self, other)

    @property
    def axis_digest(self) -> str:
        """A hash of the structures and their vertices and voxels, or of the parcels' names."""
        if isinstance(self.axis, str):
            return self.axis
        parts = [
            self.axis.name,
            *(getattr(self.axis, name, np.empty(0)) for name in ("vertex", "voxel")),
        ]
        return hashlib.sha256(repr([part.tolist() for part in parts]).encode()).hexdigest()

    def bare(self) -> "SurfaceSpace":
        """Keep only what tells this space from another."""
        return replace(self, axis=self.axis_digest, regions=None)

    def describe(self, column: int) -> str:
        """Name one grayordinate for a message."""
        structure, position = self.places.iloc[column]
        return f"grayordinate {position} ({structure})"


MapSpace = VoxelSpace | SurfaceSpace
Space = EdgeSpace | MapSpace


def square(edges: np.ndarray, n_nodes: int, diagonal: float = 0) -> np.ndarray:
    """Put edges back in a symmetric matrix."""
    matrix, above = np.full((n_nodes, n_nodes), diagonal, edges.dtype), ~np.tri(n_nodes, dtype=bool)
    matrix[above] = matrix.T[above] = edges
    return matrix


def _unlike_mask(one: MapSpace, other: MapSpace) -> str | None:
    count = np.count_nonzero(one.mask != other.mask)
    return f"its mask differs in {count:,} {one.unit}s" if count else None
