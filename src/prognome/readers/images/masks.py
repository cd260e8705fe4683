"""Bring a mask image, or some labels of an atlas, onto the maps' grid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prognome.data.spaces import MapSpace, VoxelSpace
from prognome.errors import InputError, listed, suggestion
from prognome.readers.images.reader import ImageFile
from prognome.readers.images.volumes import Map, Volume
from prognome.readers.tables.reader import read_table


@dataclass(frozen=True)
class Mask:
    """A mask image; or, with labels, an atlas whose names are in a ``.tsv`` file beside it."""

    path: Path
    labels: Sequence[int | str] = ()

    def space(self, grid: Map, notes: list[str]) -> MapSpace:
        """Return the voxels of the grid that are inside."""
        file = ImageFile(self.path)
        if file.count > 1:
            raise InputError(f"{self.path} holds {file.count} maps; a mask or an atlas is one.")
        image = file.read(0)
        values = np.nan_to_num(image.on_grid_of(grid))
        if not image.shares_grid(grid):
            notes.append(f"{self.path.name} {image.how_matched}.")
        if not image.oriented:
            notes.append(f"{self.path.name} does not record left and right; they were assumed.")
        inside, regions = values > 0, None
        if self.labels:
            names = self._names(image, file.label_names)
            inside = np.isin(np.round(values), list(names))
            regions = np.array([names[label] for label in np.round(values[inside]).astype(int)])
            if lost := [name for name in names.values() if name not in regions]:
                notes.append(
                    f"These atlas regions have no voxel on the maps' grid: {listed(lost)}."
                )
        elif len(np.unique(values[inside])) > 1:
            notes.append(f"{self.path.name} is not binary; every voxel above zero was used.")
        if not inside.any():
            raise InputError(
                f"The mask {self.path} ({image.describe_grid()}) has no voxel inside the maps "
                f"({grid.describe_grid()}). Are they in the same space?"
            )
        return grid.space(inside, regions)

    def _names(self, atlas: Map, built_in: dict[int, str]) -> dict[int, str]:
        """Return the chosen label numbers, each with a name for tables."""
        present = np.unique(np.nan_to_num(atlas.values))
        if np.abs(present - np.round(present)).max() > 0.01:
            raise InputError(f"{self.path} holds fractions, so it is not an atlas of labels.")
        sidecar = self.path.with_name(re.sub(r"\.\w+(\.gz)?$", ".tsv", self.path.name))
        known = _read_names(sidecar) if sidecar.is_file() else built_in
        numbers = []
        for label in self.labels:
            if isinstance(label, int):
                numbers.append(label)
            elif found := [n for n, name in known.items() if name.casefold() == label.casefold()]:
                numbers += found
            else:
                hint = suggestion(label, known.values()) if known else "The file is not there."
                raise InputError(f"No label is named '{label}' in {sidecar}. {hint}")
        if absent := [number for number in numbers if number not in np.round(present)]:
            raise InputError(f"The atlas {self.path} has no label {listed(absent)}.")
        return {n: f"{known[n]} ({n})" if n in known else str(n) for n in numbers}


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
        fits = grid.values.shape == inside.shape
        return grid.space(inside if fits else np.ones(grid.values.shape, dtype=bool))


def _read_names(path: Path) -> dict[int, str]:
    table = read_table(path, "index")
    if (position := table.find("name")) is None:
        return {}
    numbers = table.numbers(table.rows, table.id_position)
    names = table.labels(table.rows, position)
    return {int(n): name for n, name in zip(numbers, names, strict=True) if name and np.isfinite(n)}
