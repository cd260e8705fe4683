"""Read an atlas, and bring its regions, a mask image or spheres onto the maps' grid."""

from collections.abc import Callable, Mapping, Sequence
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
from prognome.readers.files import sidecar
from prognome.readers.images.named_atlases import atlas_named, is_name
from prognome.readers.images.reader import ImageFile
from prognome.readers.images.volumes import Map, Overlay, Volume
from prognome.text.notes import Note

_IMAGE_SUFFIXES = (".nii", ".nii.gz", ".img", ".hdr", ".head", ".mgz", ".gii", ".annot")
# As in 7Networks_LH_Vis_1. Some programs leave out the first part.
_SCHAEFER_NAME = r"^1?7Networks_(?P<label>[LR]H_(?P<network>[A-Za-z]+).*)"

# The voxels that were chosen, and what a methods section says of them.
Masked = tuple[MapSpace, list[str]]
# Chooses voxels of the maps' grid, and may add to the notes.
Masking = Callable[[Map, list[str]], Masked]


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
        file = _single_image(path)
        image = file.read(0)
        values = np.unique(np.nan_to_num(image.values))
        if np.abs(values - np.round(values)).max() > 0.01:
            raise InputError(f"{path} holds fractions, so it is not an atlas of labels.")
        if not len(codes := np.unique(np.round(values[values > 0.5]).astype(int))):
            raise InputError(f"{path} has no value above zero, so it is not an atlas of labels.")
        if names is None and (table := sidecar(path, ".tsv")).is_file():
            regions = _read_regions(table)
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

    def numbers(self, label: int | str) -> list[int]:
        """Return the labels that a number, a name or a network stands for."""
        if isinstance(label, int):
            return [label]
        texts = self.regions.stack().dropna()
        if len(found := texts[texts.str.casefold() == label.casefold()]):
            return list(found.index.get_level_values(0))
        hint = f"Put its names in {sidecar(self.path, '.tsv')}, under 'index' and 'name'."
        raise InputError(
            f"No label is named '{label}' in {self.title or self.path}. "
            f"{suggestion(label, texts) if len(texts) else hint}"
        )


def is_atlas(given: str, folder: Path) -> bool:
    """Tell an atlas from a table of nodes."""
    return is_name(given, folder) or given.lower().endswith(_IMAGE_SUFFIXES)


def _single_image(path: Path) -> ImageFile:
    """Open a mask or an atlas."""
    file = ImageFile(path)
    if file.count > 1:
        raise InputError(f"{path} holds {file.count} maps; a mask or an atlas is one.")
    return file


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


def in_image(path: Path, grid: Map, notes: list[str]) -> Masked:
    """Choose the voxels that are above zero in a mask image."""
    image = _single_image(path).read(0)
    values = _on_grid(image, grid, notes)
    if len(np.unique(values[values > 0])) > 1:
        notes.append(Note("mask_not_binary", file=path.name))
    space = grid.space(_not_empty(values > 0, image, grid))
    return space, [Note("mask_image", units=space.units, file=path.name)]


def in_regions(atlas: Atlas, labels: Sequence[int | str], grid: Map, notes: list[str]) -> Masked:
    """Choose an atlas's regions by number, name or network; without labels, all of them."""
    numbers = [number for label in labels for number in atlas.numbers(label)]
    if absent := [number for number in numbers if number not in atlas.regions.index]:
        raise InputError(f"The atlas {atlas.path} has no label {listed(absent)}.")
    known, chosen = atlas.regions["name"].dropna(), numbers or atlas.regions.index
    names = {n: f"{known[n]} ({n})" if n in known else str(n) for n in chosen}
    values = np.round(_on_grid(atlas.image, grid, notes)).astype(int)
    inside = _not_empty(np.isin(values, chosen), atlas.image, grid)
    regions, used = np.array([names[number] for number in values[inside]]), set(values[inside])
    if lost := [names[number] for number in sorted(names.keys() - used)]:
        notes.append(Note("regions_off_grid", regions=lost))
    return grid.space(inside, regions), [_describe_regions(atlas, labels, used)]


def _describe_regions(atlas: Atlas, labels: Sequence[int | str], used: set[int]) -> str:
    """Name the atlas, and the regions as they were chosen."""
    known = atlas.regions["name"].dropna()
    by_name: dict[str, list[str]] = {}
    for label in (each for each in labels if used.intersection(atlas.numbers(each))):
        if isinstance(label, str):
            by_name.setdefault(label, [])
        else:
            by_name.setdefault(known.get(label, ""), []).append(str(label))
    names = [_with_labels(name, numbers) for name, numbers in by_name.items()]
    called = "the atlas" if atlas.title else atlas.phrase
    return Note("mask_regions", count=len(used), atlas=called, names=names)


def in_spheres(
    centres: Sequence[Sequence[float]], radius: float, grid: Map, notes: list[str]
) -> Masked:
    """Choose the voxels whose centres lie within a radius of some points, all in millimetres.

    One that is in several spheres counts for the nearest.
    """
    if not isinstance(grid, Volume):
        raise InputError(f"Spheres need volumes, but {grid.source} is on a surface.")
    shape = grid.values.shape
    places = apply_affine(grid.affine, np.indices(shape).reshape(3, -1).T)
    distances, nearest = KDTree(centres).query(places, distance_upper_bound=radius + SAME_PLACE_MM)
    inside = np.isfinite(distances)
    points = ["({:g}, {:g}, {:g})".format(*each) for each in centres]
    names = np.array([f"sphere at {point}" for point in points])
    regions = names[nearest[inside]]
    for name in np.setdiff1d(names, regions):
        raise InputError(
            f"The {name} holds no voxel of the maps ({grid.describe_grid()}). Give its centre in "
            "millimetres, in the space of the maps, and a radius of at least one voxel."
        )
    space = grid.space(inside.reshape(shape), regions)
    return space, [Note("mask_spheres", radius=radius, centres=points)]


def in_model(trained: MapSpace, grid: Map, notes: list[str]) -> Masked:
    """Choose a saved model's voxels, if they fit the maps' grid. The model checks the rest."""
    inside = trained.mask
    if isinstance(trained, VoxelSpace) and isinstance(grid, Volume):
        if trained.grid.has_voxels_of(grid.grid):
            inside = trained.grid.reorder(inside, grid.grid)
    elif isinstance(grid, Overlay):  # a model of format 1 to 3 holds its vertices as voxels
        inside = inside.ravel("F")
    if grid.values.shape != inside.shape:
        inside = np.ones(grid.values.shape, dtype=bool)
    return grid.space(inside), []  # the training study's methods describe them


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
