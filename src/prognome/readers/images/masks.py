"""Bring a mask image, some regions of an atlas, or spheres onto the maps' grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import KDTree

from prognome.data.spaces import MapSpace, VoxelSpace
from prognome.data.spaces.maps import SAME_PLACE_MM
from prognome.errors import InputError, counted, joined, listed, suggestion
from prognome.readers.images.atlases import Atlas, sidecar, single_image
from prognome.readers.images.volumes import Map, Overlay, Volume

_MOST_NAMED = 40


class Masking(Protocol):
    """A choice of voxels."""

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return the voxels of the grid that are inside."""

    def methods(self, space: MapSpace) -> list[str]:
        """Say which these are, for a methods section."""


@dataclass(frozen=True)
class Mask:
    """A mask image."""

    path: Path

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return the voxels of the grid that are inside."""
        image = single_image(self.path).read(0)
        values = _on_grid(image, grid, notes)
        if len(np.unique(values[values > 0])) > 1:
            notes.append(f"{self.path.name} is not binary; every voxel above zero was used.")
        return grid.space(_not_empty(values > 0, image, grid))

    def methods(self, space: MapSpace) -> list[str]:
        """Name the file."""
        return [f"The {space.units} were those within the mask image {self.path.name}."]


@dataclass(frozen=True)
class Regions:
    """An atlas's regions, by number, name or network; by default all of them."""

    atlas: Atlas
    labels: Sequence[int | str] = ()

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return the voxels of the grid that are inside, each with its region."""
        names = self._names()
        values = np.round(_on_grid(self.atlas.image, grid, notes)).astype(int)
        inside = _not_empty(np.isin(values, list(names)), self.atlas.image, grid)
        regions = np.array([names[label] for label in values[inside]])
        if lost := [names[label] for label in np.setdiff1d(list(names), values[inside])]:
            notes.append(f"These atlas regions have no voxel on the maps' grid: {listed(lost)}.")
        return grid.space(inside, regions)

    def methods(self, space: MapSpace) -> list[str]:
        """Name the atlas, and the regions as they were chosen."""
        atlas = "the atlas" if self.atlas.title else self.atlas.phrase
        present = set() if space.regions is None else set(space.regions)
        used = [number for number, name in self._names().items() if name in present]
        regions = f"The mask comprised {counted(len(used), 'region')} of {atlas}"
        if not self.labels:
            return [f"{regions}."]
        known = self.atlas.regions["name"].dropna()
        by_name: dict[str, list[str]] = {}
        for label in (each for each in self.labels if set(self._numbers(each)) & set(used)):
            if isinstance(label, str):
                by_name.setdefault(label, [])
            else:
                by_name.setdefault(known.get(label, ""), []).append(str(label))
        names = [_with_labels(name, numbers) for name, numbers in by_name.items()]
        return [f"{regions}: {joined(names, most=_MOST_NAMED)}."]

    def _names(self) -> dict[int, str]:
        """Return the chosen label numbers, each with a name for tables."""
        regions = self.atlas.regions
        numbers = [number for label in self.labels for number in self._numbers(label)]
        if absent := [number for number in numbers if number not in regions.index]:
            raise InputError(f"The atlas {self.atlas.path} has no label {listed(absent)}.")
        known = regions["name"].dropna()
        return {n: f"{known[n]} ({n})" if n in known else str(n) for n in numbers or regions.index}

    def _numbers(self, label: int | str) -> list[int]:
        if isinstance(label, int):
            return [label]
        atlas, texts = self.atlas, self.atlas.regions.stack().dropna()
        if len(found := texts[texts.str.casefold() == label.casefold()]):
            return list(found.index.get_level_values(0))
        place = atlas.title or atlas.path
        hint = f"Put its names in {sidecar(atlas.path)}, under 'index' and 'name'."
        raise InputError(
            f"No label is named '{label}' in {place}. "
            f"{suggestion(label, texts) if len(texts) else hint}"
        )


@dataclass(frozen=True)
class Spheres:
    """The voxels whose centres lie within a radius of some points, all in millimetres."""

    centres: Sequence[Sequence[float]]
    radius: float

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return those voxels. One that is in several spheres counts for the nearest."""
        if not isinstance(grid, Volume):
            raise InputError(f"Spheres need volumes, but {grid.source} is on a surface.")
        shape = grid.values.shape
        places = apply_affine(grid.affine, np.indices(shape).reshape(3, -1).T)
        reach = self.radius + SAME_PLACE_MM
        distances, nearest = KDTree(self.centres).query(places, distance_upper_bound=reach)
        inside = np.isfinite(distances)
        names = np.array(["sphere at ({:g}, {:g}, {:g})".format(*each) for each in self.centres])
        regions = names[nearest[inside]]
        for name in np.setdiff1d(names, regions):
            raise InputError(
                f"The {name} holds no voxel of the maps ({grid.describe_grid()}). Give its centre "
                "in millimetres, in the space of the maps, and a radius of at least one voxel."
            )
        return grid.space(inside.reshape(shape), regions)

    def methods(self, space: MapSpace) -> list[str]:
        """Give the radius and the centres."""
        centres = joined("({:g}, {:g}, {:g})".format(*each) for each in self.centres)
        return [
            f"The mask comprised {counted(len(self.centres), 'sphere')} of {self.radius:g} mm "
            f"radius, centred at (x, y, z) = {centres} mm."
        ]


@dataclass(frozen=True)
class TrainedMask:
    """The voxels of a saved model, for new people's maps that come with no mask."""

    trained: MapSpace

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return those voxels on the maps' grid, if they fit. The model checks the rest."""
        trained, inside = self.trained, self.trained.mask
        if (
            isinstance(trained, VoxelSpace)
            and isinstance(grid, Volume)
            and trained.grid.has_voxels_of(grid.grid)
        ):
            inside = trained.grid.reorder(inside, grid.grid)
        if isinstance(grid, Overlay):  # a model of format 1 to 3 holds its vertices as voxels
            inside = inside.ravel("F")
        fits = grid.values.shape == inside.shape
        return grid.space(inside if fits else np.ones(grid.values.shape, dtype=bool))

    def methods(self, space: MapSpace) -> list[str]:
        """Leave it to the training study's methods."""
        return []


def _with_labels(name: str, numbers: list[str]) -> str:
    """Name a region as in "Amygdala (labels 19 and 70)"."""
    if not numbers:
        return name
    labels = f"{'labels' if numbers[1:] else 'label'} {joined(numbers)}"
    return f"{name} ({labels})" if name else labels


def _on_grid(image: Map, grid: Map, notes: list[str]) -> np.ndarray:
    values, name = np.nan_to_num(image.on_grid_of(grid)), Path(image.source).name
    if not image.shares_grid(grid):
        notes.append(f"{name} {image.how_matched}.")
    if not image.oriented:
        notes.append(f"{name} does not record left and right, so check the sides in any figure.")
    return np.asarray(values)


def _not_empty(inside: np.ndarray, image: Map, grid: Map) -> np.ndarray:
    if not inside.any():
        raise InputError(
            f"The mask {image.source} ({image.describe_grid()}) has no voxel inside the maps "
            f"({grid.describe_grid()}). Are they in the same space?"
        )
    return inside
