"""Recognise lesions among the features, give their masks one value, and add their total size.

Some programs mark a lesion with 255. Its size alone predicts much of any outcome.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import MapSpace, TableSpace
from prognome.data.spaces.table import SPARSE_SHARE
from prognome.text.notes import Note

# A mask that was saved as scaled integers is not quite level.
_SAME_VALUE = 1e-3
_LESION = re.compile("lesion|infarct|stroke|tumou?r|wmh", re.IGNORECASE)
_VOLUME = re.compile("vol|size", re.IGNORECASE)
_FEWEST_PLACES = 5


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
        others = [f"{dataset.ids[row]} ({values[row]:g})" for row in rows]
        note = Note("masks_recoded", task=task, value=value, people=others)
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


def size_columns(dataset: Dataset) -> dict[str, str]:
    """Name the column that would hold each task's size, with that task."""
    if len(dataset.spaces) == 1:
        return dict.fromkeys(["the lesion's total size"], *dataset.spaces)
    return {f"the lesion's total size in {task}": task for task in dataset.spaces}


def lesion_tasks(dataset: Dataset) -> list[str]:
    """Name the maps and tables that hold lesions: never negative, and often zero."""
    found = []
    for task, space, columns in dataset.tasks():
        if not isinstance(space, TableSpace | MapSpace) or space.size < _FEWEST_PLACES:
            continue
        values = dataset.X[:, columns]
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if (lowest < 0).any() or not (varies := highest > lowest).any():
            continue
        spared = sum(np.count_nonzero((row == 0) & varies) for row in values)
        if (spared := spared / (varies.sum() * len(values))) <= SPARSE_SHARE:
            continue
        top = highest[varies]
        if isinstance(space, TableSpace):
            # Loads are shares or percentages, and someone has lost nearly all of some region.
            is_whole = any(0.9 * full <= top.max() <= full for full in (1, 100))
            is_named = any("lesion" in name.lower() for name in space.names)
            by_value = (values % 1 > 0).any() and (is_named or (is_whole and spared > 0.5))
        else:  # in masks, most places reach the same highest value
            by_value = spared > 0.5 and np.median(top) >= 0.9 * top.max()
        if by_value or _LESION.search(task):
            found.append(task)
    return found


def is_rough(dataset: Dataset, covariates: Collection[str]) -> bool:
    """Tell whether a size only sums shares of unequal regions, with no true volume beside it."""
    sizes = {task: name for name, task in size_columns(dataset).items() if name in covariates}
    if any(_VOLUME.search(name) for name in {*covariates} - {*sizes.values()}):
        return False
    return any(
        isinstance(space, TableSpace) and np.nanmax(dataset.X[:, columns]) <= 100
        for task, space, columns in dataset.tasks()
        if task in sizes
    )


def with_sizes(dataset: Dataset, tasks: Iterable[str]) -> Dataset:
    """Add a column for each of some tasks: the square root of the sum of its values.

    A few lesions are a hundred times as large as most, and harm does not grow in proportion.
    """
    places, sizes = {task: columns for task, _, columns in dataset.tasks()}, {}
    for name, task in size_columns(dataset).items():
        if task in tasks:
            values = dataset.X[:, places[task]]
            totals = values.sum(axis=1, dtype=float, where=(known := ~np.isnan(values)))
            sizes[name] = np.where(known.any(axis=1), np.sqrt(totals.clip(0)), np.nan)
    return replace(dataset, table=dataset.table.assign(**sizes)) if sizes else dataset
