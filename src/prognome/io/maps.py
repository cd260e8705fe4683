"""Read a statistical map per person, inside a mask."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from prognome.data.spaces import VoxelSpace
from prognome.errors import InputError, listed
from prognome.io.masks import Mask
from prognome.io.patterns import only_file
from prognome.io.scans import Scans
from prognome.io.volumes import Volume, read_volume


class Maps(Scans):
    """One image per person, all on one grid. Without a mask, all voxels with data are used."""

    def __init__(
        self, files: Mapping[str, list[Path]], mask: Mask | None, *, zeros_are_missing: bool
    ) -> None:
        self.ids, self.notes = list(files), []
        self._files, self._mask, self._zeros_are_missing = files, mask, zeros_are_missing
        self._coverage: dict[str, float] = {}
        self._unoriented: set[str] = set()
        self._zero_shares: list[float] = []

    def space(self, people: Sequence[str]) -> VoxelSpace:
        """Return the voxels, on the grid of the first person."""
        self._grid = read_volume(only_file(people[0], self._files[people[0]]))
        if self._mask:
            self._space = self._mask.space(self._grid, self.notes)
            return self._space
        covered = np.zeros(self._grid.values.shape, dtype=bool)
        for person in people:
            covered |= np.nan_to_num(self._volume(person).values) != 0
        if not covered.any():
            raise InputError(
                f"{self._grid.path} and the other maps hold nothing but zeros and NaN."
            )
        self.notes.append(
            f"No mask was given, so all {covered.sum():,} voxels with data were used."
        )
        self._space = VoxelSpace(covered, self._grid.affine)
        return self._space

    def read(self, person: str) -> np.ndarray:
        """Return one person's voxels. An exact zero lies outside that person's coverage."""
        values = self._volume(person).values[self._space.mask]
        if self._zeros_are_missing:
            self._zero_shares.append(float(np.mean(values == 0)))
            values[values == 0] = np.nan
        self._coverage[person] = float(np.mean(~np.isnan(values)))
        return values

    def finish(self) -> None:
        """Report the coverage that was lost."""
        if self._zero_shares and np.median(self._zero_shares) > 0.5:
            raise InputError(
                f"Most voxels inside the mask are zero in {self._grid.path} and the maps like it. "
                'If they are thresholded or lesion maps, add zeros = "data" to their [brain] '
                "section; otherwise check that the mask and the maps are in the same space."
            )
        short = sorted((share, person) for person, share in self._coverage.items() if share < 1)
        if short:
            worst = listed((f"{person} ({1 - share:.1%})" for share, person in short), 5)
            self.notes.append(
                f"{len(short)} people lack part of the mask (NaN or zero), which counts as "
                f"missing: {worst}."
            )
        if self._unoriented:
            names = listed(sorted(self._unoriented), 3)
            self.notes.append(f"Left and right are not recorded in {names}; they were assumed.")

    def _volume(self, person: str) -> Volume:
        volume = read_volume(only_file(person, self._files[person]))
        if not volume.shares_grid(self._grid):
            raise InputError(
                f"{volume.path} ({volume.describe_grid()}) is not on the grid of {self._grid.path} "
                f"({self._grid.describe_grid()}). Put all maps on one grid."
            )
        if not volume.oriented:
            self._unoriented.add(volume.path.name)
        return volume
