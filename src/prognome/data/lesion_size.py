"""The total size of each person's lesion, which alone predicts much of any outcome."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import TableSpace
from prognome.data.spaces.maps import MapSpace
from prognome.data.units import SPARSE_SHARE

_LESION = re.compile("lesion|infarct|stroke|tumou?r|wmh", re.IGNORECASE)
_VOLUME = re.compile("vol|size", re.IGNORECASE)
_FEWEST_PLACES = 5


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
