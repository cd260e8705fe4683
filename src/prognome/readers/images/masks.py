"""Read an atlas, and bring its regions, a mask image or spheres onto the maps' grid."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy.spatial import KDTree

from prognome.data.connectomes.triangles import require_few_nodes
from prognome.data.spaces import MapSpace, VoxelSpace
from prognome.data.spaces.maps import SAME_PLACE_MM
from prognome.errors import InputError, joined, listed, suggestion
from prognome.readers.connectomes.node_tables import read_nodes
from prognome.readers.images.named_atlases import atlas_named, is_name
from prognome.readers.images.reader import ImageFile
from prognome.readers.images.volumes import Map, Overlay, Volume
from prognome.text.notes import Note

_IMAGE_SUFFIXES = (".nii", ".nii.gz", ".img", ".hdr", ".head", ".mgz", ".gii", ".annot")
# As in 7Networks_LH_Vis_1. Some programs leave out the first part.
_SCHAEFER_NAME = r"^1?7Networks_(?P<label>[LR]H_(?P<network>[A-Za-z]+).*)"


@dataclass(frozen=True, eq=False)
class Atlas:
    """The regions of an image, whose values are whole numbers with zero for the background.

    Attributes
    ----------
    path : Path
    image : Map
    regions : DataFrame
        Indexed by the labels that the image holds, in rising order. Where they are known, it has
        ``name``, ``network``, and another spelling of the name in ``label``.
    title : str, optional
        What a methods section calls it, if it was given by name.
    """

    path: Path
    image: Map
    regions: pd.DataFrame
    title: str | None = None

    @classmethod
    def find(cls, given: str, folder: Path) -> "Atlas":
        """Read the atlas that a study file means: an image, or else one of nilearn's."""
        if not is_name(given, folder):
            return cls.read(folder / given)
        named = atlas_named(given, folder)
        path, names = named.fetch(given)
        atlas = cls.read(path, names, named.title)
        if len(nameless := atlas.regions.index.difference(list(names))):
            raise InputError(
                f"{Path(named.files[1]).name}, which goes with {path}, lacks the labels "
                f"{listed(nameless)}. It may be cut short. Get it again from {named.source}."
            )
        return atlas

    @classmethod
    def read(
        cls, path: Path, names: Mapping[int, str] | None = None, title: str | None = None
    ) -> "Atlas":
        """Read an image. Without ``names``, they come from a table beside it, or from within."""
        file = single_image(path)
        image = file.read(0)
        values = np.unique(np.nan_to_num(image.values))
        if np.abs(values - np.round(values)).max() > 0.01:
            raise InputError(f"{path} holds fractions, so it is not an atlas of labels.")
        if not len(codes := np.unique(np.round(values[values > 0.5]).astype(int))):
            raise InputError(f"{path} has no value above zero, so it is not an atlas of labels.")
        if names is None and sidecar(path).is_file():
            regions = _read_regions(sidecar(path))
        else:
            regions = pd.DataFrame({"name": pd.Series(names or file.label_names, dtype=str)})
        regions = regions.reindex(codes)
        parts = regions["name"].str.extract(_SCHAEFER_NAME)
        if parts.notna().all(axis=None):
            regions = regions.combine_first(parts)
        return cls(path, image, regions, title)

    @property
    def called(self) -> str:
        """Its name for the start of a sentence."""
        return f"The atlas {self.path.name}"

    @property
    def phrase(self) -> str:
        """Its name for a methods section."""
        return self.title or f"the atlas image {self.path.name}"

    def nodes(self, notes: list[str]) -> pd.DataFrame:
        """Return a node table, in the order of the labels."""
        require_few_nodes(len(self.regions), self.path)
        keys, names = self.regions.index.astype(str), self.regions["name"]
        names = names.mask(names.duplicated(keep=False), names + " (" + keys + ")")
        nodes = pd.DataFrame({"key": keys, "node": np.where(names.isna(), keys, names)})
        if isinstance(self.image, Volume):  # each node lies at the mean place of its voxels
            inside = self.image.values > 0.5
            voxels = pd.DataFrame(np.argwhere(inside)).groupby(np.round(self.image.values[inside]))
            nodes[["x", "y", "z"]] = apply_affine(self.image.affine, voxels.mean().to_numpy())
        if not self.image.oriented:
            notes.append(Note("mask_without_sides", image=self.called))
        others = self.regions.filter(["label", "network"]).fillna("n/a").reset_index(drop=True)
        return nodes.join(others).assign(position=np.arange(1, len(nodes) + 1))


def is_atlas(given: str, folder: Path) -> bool:
    """Tell an atlas from a table of nodes."""
    return is_name(given, folder) or given.lower().endswith(_IMAGE_SUFFIXES)


def single_image(path: Path) -> ImageFile:
    """Open a mask or an atlas."""
    file = ImageFile(path)
    if file.count > 1:
        raise InputError(f"{path} holds {file.count} maps; a mask or an atlas is one.")
    return file


def sidecar(path: Path) -> Path:
    """Return the table that may name an atlas's regions."""
    return path.with_name(re.sub(r"\.\w+(\.gz)?$", ".tsv", path.name))


def _read_regions(path: Path) -> pd.DataFrame:
    table = read_nodes(path, [])
    table = table[table["key"].astype(str).str.isdecimal()]
    if table.empty or not (codes := table["key"].astype(int)).is_unique:
        raise InputError(
            f"{path} lies beside an atlas, so it must have a column 'index' that gives each label "
            "of the image once."
        )
    names = table["node"].mask((table["node"] == table["key"]) | (table["node"] == "n/a"))
    return table.filter(["label", "network"]).assign(name=names).set_axis(codes.to_numpy())


@dataclass(frozen=True)
class Mask:
    """A mask image."""

    path: Path

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return the voxels of the grid that are inside."""
        image = single_image(self.path).read(0)
        values = _on_grid(image, grid, notes)
        if len(np.unique(values[values > 0])) > 1:
            notes.append(Note("mask_not_binary", file=self.path.name))
        return grid.space(_not_empty(values > 0, image, grid))

    def methods(self, space: MapSpace) -> list[str]:
        """Name the file."""
        return [Note("mask_image", units=space.units, file=self.path.name)]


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
            notes.append(Note("regions_off_grid", regions=lost))
        return grid.space(inside, regions)

    def methods(self, space: MapSpace) -> list[str]:
        """Name the atlas, and the regions as they were chosen."""
        atlas = "the atlas" if self.atlas.title else self.atlas.phrase
        present = set() if space.regions is None else set(space.regions)
        used = [number for number, name in self._names().items() if name in present]
        known = self.atlas.regions["name"].dropna()
        by_name: dict[str, list[str]] = {}
        for label in (each for each in self.labels if set(self._numbers(each)) & set(used)):
            if isinstance(label, str):
                by_name.setdefault(label, [])
            else:
                by_name.setdefault(known.get(label, ""), []).append(str(label))
        names = [_with_labels(name, numbers) for name, numbers in by_name.items()]
        return [Note("mask_regions", count=len(used), atlas=atlas, names=names)]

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
        centres = ["({:g}, {:g}, {:g})".format(*each) for each in self.centres]
        return [Note("mask_spheres", radius=self.radius, centres=centres)]


@dataclass(frozen=True)
class TrainedMask:
    """The voxels of a saved model, for new people's maps that come with no mask."""

    trained: MapSpace

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return those voxels on the maps' grid, if they fit. The model checks the rest."""
        trained, inside = self.trained, self.trained.mask
        if isinstance(trained, VoxelSpace) and isinstance(grid, Volume):
            if trained.grid.has_voxels_of(grid.grid):
                inside = trained.grid.reorder(inside, grid.grid)
        elif isinstance(grid, Overlay):  # a model of format 1 to 3 holds its vertices as voxels
            inside = inside.ravel("F")
        fits = grid.values.shape == inside.shape
        return grid.space(inside if fits else np.ones(grid.values.shape, dtype=bool))

    def methods(self, space: MapSpace) -> list[str]:
        """Leave it to the training study's methods."""
        return []


# A choice of voxels. Each gives its ``space`` on a grid, and describes it in ``methods``.
Masking = Mask | Regions | Spheres | TrainedMask


def _with_labels(name: str, numbers: list[str]) -> str:
    """Name a region as in "Amygdala (labels 19 and 70)"."""
    if not numbers:
        return name
    labels = f"{'labels' if numbers[1:] else 'label'} {joined(numbers)}"
    return f"{name} ({labels})" if name else labels


def _on_grid(image: Map, grid: Map, notes: list[str]) -> np.ndarray:
    values, name = np.nan_to_num(image.on_grid_of(grid)), Path(image.source).name
    if not image.shares_grid(grid):
        is_volume = isinstance(image, Volume)
        notes.append(Note("mask_resampled" if is_volume else "mask_matched_by_vertex", file=name))
    if not image.oriented:
        notes.append(Note("mask_without_sides", image=name))
    return np.asarray(values)


def _not_empty(inside: np.ndarray, image: Map, grid: Map) -> np.ndarray:
    if not inside.any():
        raise InputError(
            f"The mask {image.source} ({image.describe_grid()}) has no voxel inside the maps "
            f"({grid.describe_grid()}). Are they in the same space?"
        )
    return inside
