"""Everyone's maps of one task, inside a mask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from prognome.data.reading import Reading
from prognome.data.spaces import MapSpace
from prognome.errors import InputError, listed
from prognome.io.images.masks import Mask, TrainedMask
from prognome.io.images.volumes import Map
from prognome.io.scans import Scans


class Maps(Scans):
    """One map per person, all on one grid. Without a mask, all voxels with data are used."""

    def __init__(
        self,
        source: Mapping[str, Callable[[], Map]],
        mask: Mask | TrainedMask | None,
        *,
        zeros_are_missing: bool,
    ) -> None:
        self.ids, self.notes = list(source), []
        self._source, self._mask, self._zeros_are_missing = source, mask, zeros_are_missing
        self._coverage: dict[str, float] = {}
        self._unoriented: set[str] = set()
        self._zero_shares: list[float] = []

    def size(self, person: str) -> int:
        """Take one person's grid as the study's, and count the voxels inside."""
        self._grid = self._source[person]()
        if self._mask:
            self._space = self._mask.space(self._grid, self.notes)
            return self._space.size
        return int(np.count_nonzero(np.nan_to_num(self._grid.values)))

    def space(self, people: Sequence[str]) -> MapSpace:
        """Return the voxels."""
        if not self._mask:
            covered = np.zeros(self._grid.values.shape, dtype=bool)
            for person in people:
                covered |= np.nan_to_num(self._map(person).values) != 0
            if not covered.any():
                raise InputError(f"{self._grid.source} and the other maps hold only zeros and NaN.")
            self._space = self._grid.space(covered)
            used = f"{covered.sum():,} {self._space.unit}s"
            self.notes.append(f"No mask was given, so all {used} with data were used.")
        return replace(self._space, reading=Reading(content=self._grid.content))

    def read(self, person: str) -> np.ndarray:
        """Return one person's voxels. An exact zero lies outside that person's coverage."""
        values = self._map(person).values[self._space.mask]
        if self._zeros_are_missing:
            self._zero_shares.append(float(np.mean(values == 0)))
            values[values == 0] = np.nan
        self._coverage[person] = float(np.mean(~np.isnan(values)))
        return values

    def finish(self) -> None:
        """Report the coverage that was lost."""
        if self._zero_shares and np.median(self._zero_shares) > 0.5:
            raise InputError(
                f"Most voxels inside the mask are zero in {self._grid.source} and the maps like "
                'it. If they are thresholded or lesion maps, add zeros = "data" to their [brain] '
                "section; otherwise check that the mask and the maps are in the same space."
            )
        short = sorted((share, person) for person, share in self._coverage.items() if share < 1)
        if short:
            worst = listed((f"{person} ({1 - share:.1%})" for share, person in short), 5)
            self.notes.append(
                f"{len(short)} people lack part of the mask (NaN or zero), which counts as "
                f"missing: {worst}."
            )
        if "+orig" in Path(self._grid.source).name:
            self.notes.append(
                "The maps are +orig, in each person's own space, so voxels may not correspond."
            )
        if self._unoriented:
            names = listed(sorted(self._unoriented), 3)
            self.notes.append(f"Left and right are not recorded in {names}; they were assumed.")

    def _map(self, person: str) -> Map:
        own, first = self._source[person](), self._grid
        if not own.shares_grid(first):
            raise InputError(
                f"{own.source} ({own.describe_grid()}) is not on the grid of {first.source} "
                f"({first.describe_grid()}). Put all maps on one grid in a standard space."
            )
        if own.content and first.content and own.content.casefold() != first.content.casefold():
            raise InputError(
                f"{own.source} holds '{own.content}', but {first.source} holds '{first.content}'. "
                "Use one contrast and one statistic for everyone."
            )
        if not own.oriented:
            self._unoriented.add(Path(own.source).name)
        return own
