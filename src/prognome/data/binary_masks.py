"""Give everyone's binary masks one value, since some programs mark a lesion with 255."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import MapSpace
from prognome.errors import counted, listed

# A mask that was saved as scaled integers is not quite level.
_SAME_VALUE = 1e-3


def shared_mask_values(dataset: Dataset) -> dict[str, float]:
    """Return the value for each task in which all maps are binary: everyone's own, or else 1."""
    found = {}
    for task, columns in map_columns(dataset):
        if np.isnan(_mask_values(dataset.X[:1, columns])).any():  # spares reading other maps whole
            continue
        values = _mask_values(dataset.X[:, columns])
        if np.isnan(values).any() or not len(values := values[values != 0]):
            continue
        if np.allclose(values, values[0], _SAME_VALUE, 0):
            found[task] = float(values[0])
        # Masks that were divided by their size, to control for it, each have a fraction.
        elif 2 * np.isclose(values, np.round(values), _SAME_VALUE, 0).sum() >= len(values):
            found[task] = 1.0
    return found


def with_mask_values(dataset: Dataset, wanted: Mapping[str, float]) -> Dataset:
    """Recode the binary masks of some tasks, and say whose they were."""
    for task, columns in (each for each in map_columns(dataset) if each[0] in wanted):
        values, value = _mask_values(dataset.X[:, columns]), wanted[task]
        is_other = (np.nan_to_num(values) != 0) & ~np.isclose(values, value, _SAME_VALUE, 0)
        if not len(rows := np.flatnonzero(is_other)):
            continue
        X = dataset.X.copy(order="K")
        for row in rows:
            X[row, columns] = value * np.abs(np.sign(X[row, columns]))
        note = (
            f"The maps of '{task}' are binary masks, and were all read as 0 and {value:g}. "
            f"{counted(len(rows), 'person', 'has')} another value in place of {value:g}: "
            f"{listed((f'{dataset.ids[row]} ({values[row]:g})' for row in rows), 5)}."
        )
        dataset = replace(dataset, X=X, notes=(*dataset.notes, note))
    return dataset


def map_columns(dataset: Dataset) -> Iterator[tuple[str, slice]]:
    """Yield the name and the columns of each task of maps, or of an array that may hold maps."""
    if not dataset.spaces and dataset.X.shape[1] > 1:
        yield "X", slice(None)
    for task, space, columns in dataset.tasks():
        if isinstance(space, MapSpace):
            yield task, columns


def _mask_values(maps: np.ndarray) -> np.ndarray:
    """Return each map's one value beside zero: 0 if it has none, and NaN if it has several."""
    marked = (maps != 0) & ~np.isnan(maps)
    lowest = maps.min(axis=1, where=marked, initial=np.inf)
    highest = maps.max(axis=1, where=marked, initial=-np.inf)
    is_level = np.isclose(lowest, highest, _SAME_VALUE, 0) & np.isfinite(highest)
    return np.where(marked.any(axis=1), np.where(is_level, highest, np.nan), 0)
