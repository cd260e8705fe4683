"""Everyone's maps of one task, inside a mask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from prognome.data.faults import for_each
from prognome.data.spaces import MapSpace
from prognome.data.spaces.base import Reading
from prognome.errors import InputError
from prognome.readers.images.masks import Masked, Masking
from prognome.readers.images.volumes import Map
from prognome.readers.limits import require_room_for
from prognome.readers.scans import Preprocessing, Scans
from prognome.text.notes import Note

_MAPS_TO_JUDGE = 9
_MOST_LABELS = 16
# Interpolation blurs a lesion's rim, but its inside keeps the highest value.
_LEAST_INSIDE = 0.25
# A voxel in one person's lesion alone is never in both a training and a test fold.
_LEAST_MARKED = 2


class Maps(Scans):
    """One map per person, all on one grid. Without a mask, rare voxels are left out.

    If ``zeros_are_missing`` is None, zeros are data in lesion maps and missing in all others.
    """

    def __init__(
        self,
        source: Mapping[str, Callable[[], Map]],
        mask: Masking | None,
        *,
        zeros_are_missing: bool | None,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        self._preprocessing = preprocessing
        self.ids, self.notes, self.settings = list(source), [], {}
        self._source, self._mask, self._zeros_are_missing = source, mask, zeros_are_missing
        self._coverage: dict[str, float] = {}
        self._zero_shares: dict[str, float] = {}
        self._empty: list[str] = []
        self._unoriented: set[str] = set()
        self._reordered: set[str] = set()

    def size(self, person: str) -> int:
        """Take one person's grid as the study's, and count the voxels inside."""
        self._grid = self._described = self._source[person]()
        if self._mask:
            self._space, self._methods = self._mask(self._grid, self.notes)
            self._covered = self._space.mask
            return self._space.size
        return int(np.count_nonzero(_has_data(self._grid.values)))

    def space(self, people: Sequence[str]) -> MapSpace:
        """Return the voxels, and settle in ``settings`` what a zero means."""
        if self._zeros_are_missing is None:
            self._zeros_are_missing = not self._are_lesion_maps(people)
            if not self._zeros_are_missing:
                self.notes.append(Note("maps_are_masks"))
        self.settings["zeros"] = "missing" if self._zeros_are_missing else "data"
        if not self._mask:
            self._space, self._methods = self._common_voxels(people)
        computed = self._preprocessing(people[0]) if self._preprocessing else []
        reading = Reading(content=self._described.content, methods=computed + self._methods)
        return replace(self._space, reading=reading)

    def read(self, person: str) -> np.ndarray:
        """Return one person's voxels, with NaN outside that person's coverage."""
        whole = self._map(person).values
        # Over the rare voxels too, since they are what gives a thresholded map away.
        self._zero_shares[person] = float(np.mean(whole[self._covered] == 0))
        values = whole[self._space.mask]
        if not values.any():
            self._empty.append(person)
        if self._zeros_are_missing:
            values[values == 0] = np.nan
        self._coverage[person] = float(np.mean(~np.isnan(values)))
        return values

    def finish(self) -> None:
        """Report the coverage that was lost, and what was assumed."""
        if self._zeros_are_missing and np.median(list(self._zero_shares.values())) > 0.5:
            raise InputError(
                f"Most voxels inside the mask are zero in {self._grid.source} and the maps like "
                'it. If they are thresholded or lesion maps, add zeros = "data" to their [brain] '
                "section; otherwise check that the mask and the maps are in the same space."
            )
        short = sorted((share, person) for person, share in self._coverage.items() if share < 1)
        if lost := [f"{person} ({1 - share:.1%})" for share, person in short]:
            self.notes.append(Note("maps_lack_part", shares=lost, or_zero=self._zeros_are_missing))
        if self._empty and not self._zeros_are_missing:
            self.notes.append(Note("maps_all_zero", people=self._empty))
        if self._reordered:
            self.notes.append(Note("maps_reordered", count=len(self._reordered)))
        if "+orig" in Path(self._grid.source).name:
            self.notes.append(Note("maps_in_own_space"))
        if self._unoriented:
            self.notes.append(Note("maps_without_sides", files=sorted(self._unoriented)))

    def _are_lesion_maps(self, people: Sequence[str]) -> bool:
        """Go by most of the first maps that are not empty."""
        maps = (found.values for _, found in for_each(people, self._map))
        marked = (values[_has_data(values)] for values in maps)
        verdicts = [_is_mask(values) for values in islice(filter(len, marked), _MAPS_TO_JUDGE)]
        return 2 * sum(verdicts) > len(verdicts)

    def _common_voxels(self, people: Sequence[str]) -> Masked:
        """Keep the voxels that half of the people have, and that are not zero in all but one."""
        n_marked, n_known = np.zeros((2, *self._grid.values.shape), dtype=np.int32)
        for _, found in for_each(people, self._map):
            values = found.values
            n_marked += (marked := _has_data(values))
            n_known += marked if self._zeros_are_missing else ~np.isnan(values)
        self._covered, kept = n_marked > 0, 2 * n_known >= len(people)
        rare = "missing in more than half of the people"
        if not self._zeros_are_missing:
            kept &= n_marked >= min(_LEAST_MARKED, len(people))
            rare = f"zero in all but one person, or {rare}"
        if not self._covered.any():
            raise InputError(f"{self._grid.source} and the other maps hold only zeros and NaN.")
        if not kept.any():
            advice = ' If they are thresholded or lesion maps, add zeros = "data" to their section.'
            raise InputError(
                f"In {self._grid.source} and the maps like it, every voxel is {rare}. Check that "
                f"they are in the same space.{advice if self._zeros_are_missing else ''}"
            )
        # The one map that was counted says little of how many voxels everyone's lesions cover.
        require_room_for(len(people), int(np.count_nonzero(kept)))
        space = self._grid.space(kept)
        n_rare = np.count_nonzero(self._covered & ~kept)
        self.notes.append(Note("no_mask_given", space=space, n_rare=n_rare, rare=rare))
        keeps_zeros = not self._zeros_are_missing
        return space, [Note("no_mask_applied", units=space.units, keeps_zeros=keeps_zeros)]

    def _map(self, person: str) -> Map:
        stored = self._source[person]()
        image = stored.stored_like(self._grid)
        if image is not stored:
            self._reordered.add(person)
        if image.content and not self._described.content:
            self._described = image
        first = self._described
        if image.content and image.content.casefold() != first.content.casefold():
            raise InputError(
                f"{image.source} holds '{image.content}', but {first.source} holds "
                f"'{first.content}'. Use one contrast or regressor, and one statistic, for "
                "everyone."
            )
        if not image.oriented:
            self._unoriented.add(Path(image.source).name)
        return image


def _has_data(values: np.ndarray) -> np.ndarray:
    return np.asarray((values != 0) & ~np.isnan(values))


def _is_mask(values: np.ndarray) -> bool:
    """Tell whether a map's values, without its zeros, mark places and do not measure them."""
    levels = np.unique(values)
    are_labels = len(levels) <= _MOST_LABELS and (levels == np.round(levels)).all()
    n_inside = np.count_nonzero(values >= 0.999 * levels[-1])
    return bool(levels[0] > 0 and (are_labels or n_inside >= max(_LEAST_INSIDE * len(values), 2)))
