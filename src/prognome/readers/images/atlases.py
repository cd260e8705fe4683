"""An atlas: an image of labels, with the names, networks and centres of its regions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from prognome.data.connectomes.triangles import require_few_nodes
from prognome.errors import InputError, listed
from prognome.readers.connectomes.node_tables import read_nodes
from prognome.readers.images.named_atlases import atlas_named, is_name
from prognome.readers.images.reader import ImageFile
from prognome.readers.images.volumes import Map, Volume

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
        if isinstance(self.image, Volume):
            nodes[["x", "y", "z"]] = self._centres(self.image)
            if not self.image.oriented:
                notes.append(
                    f"{self.called} does not record left and right, so check the sides in any "
                    "figure."
                )
        others = self.regions.filter(["label", "network"]).fillna("n/a").reset_index(drop=True)
        return nodes.join(others).assign(position=np.arange(1, len(nodes) + 1))

    def _centres(self, image: Volume) -> np.ndarray:
        """Return the mean place of each region's voxels, in millimetres."""
        inside = image.values > 0.5
        voxels = pd.DataFrame(np.argwhere(inside)).groupby(np.round(image.values[inside])).mean()
        return np.asarray(apply_affine(image.affine, voxels.to_numpy()))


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
