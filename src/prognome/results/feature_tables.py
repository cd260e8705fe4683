"""Importance as tables with region names: by feature, and by the sets that are tested as one.

A set is the edges of a pair of networks, or a region's voxels.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.data.spaces import SPACES, EdgeSpace, MapSpace, Space, VoxelSpace
from prognome.data.spaces.base import tasks_of
from prognome.results.records import ALPHA, Importance
from prognome.results.strongest import clusters

# Each set keeps a statistic for every permutation. This many are the pairs of 62 networks.
MOST_SETS = 2000
P_COLUMNS = ("p", "p_familywise")
NAMES = tuple(dict.fromkeys(name for kind in SPACES for name in kind.table_names))


class FeatureSets(NamedTuple):
    """One task's sets.

    Attributes
    ----------
    table_name : str
        The result file that has a row for each.
    labels : DataFrame
        The columns that name them there.
    codes : ndarray of shape (n_features,)
        Each feature's row of ``labels``.
    """

    table_name: str
    labels: pd.DataFrame
    codes: np.ndarray

    def p_values(self, importance: Importance) -> pd.DataFrame:
        """Return each set's name with its p-values."""
        firsts = np.unique(self.codes, return_index=True)[1]
        found = {name: importance.p_values[f"set_{name}"][firsts] for name in P_COLUMNS}
        return self.labels.assign(**found)


def feature_sets(space: Space) -> FeatureSets | None:
    """Return a task's sets, if it has networks or regions and they are few enough to test."""
    if isinstance(space, EdgeSpace) and space.networks is not None:
        names, networks = np.unique(space.networks, return_inverse=True)
        first, second = np.sort([networks[end] for end in space.ends], axis=0)
        pairs, codes = np.unique(first * len(names) + second, return_inverse=True)
        labels = {"network_1": names[pairs // len(names)], "network_2": names[pairs % len(names)]}
        sets = FeatureSets("networks", pd.DataFrame(labels), codes)
    elif isinstance(space, MapSpace) and space.regions is not None:
        regions, codes = np.unique(space.regions, return_inverse=True)
        sets = FeatureSets("regions", pd.DataFrame({"region": regions}), codes)
    else:
        return None
    return sets if len(sets.labels) <= MOST_SETS else None


def significant_sets(space: Space, importance: Importance) -> list[list[str]]:
    """Name the sets that are significant after correction."""
    if not (importance.p_values and (sets := feature_sets(space))):
        return []
    return list(sets.labels[sets.p_values(importance)["p_familywise"] <= ALPHA].to_numpy().tolist())


def feature_tables(
    spaces: Mapping[str, Space],
    by_key: Mapping[str, Importance],
    names: Mapping[str, tuple[str, str]],
) -> dict[str, pd.DataFrame]:
    """Put the tables of every model and task together. ``names`` has each model and class."""
    parts = defaultdict(list)
    for key, importance in by_key.items():
        model, output = names[key]
        for task, space, columns in tasks_of(spaces):
            for name, table in task_tables(space, importance.of(columns)).items():
                table.insert(0, "task", task)
                if output:
                    table.insert(0, "class", output)
                table.insert(0, "model", model)
                parts[name].append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def task_tables(space: Space, importance: Importance) -> dict[str, pd.DataFrame]:
    """Return those of ``NAMES`` that apply. The most often selected and strongest come first."""
    tables = space.tables(importance.table())
    if importance.p_values:  # they join last, since the larger parts must not average them
        first = next(iter(tables))
        tables[first] = tables[first].assign(**{p: importance.p_values[p] for p in P_COLUMNS})
        if sets := feature_sets(space):
            tables[sets.table_name] = tables[sets.table_name].merge(
                sets.p_values(importance), "left", list(sets.labels)
            )
    ranked = {name: _ranked(table) for name, table in tables.items()}
    if isinstance(space, VoxelSpace):
        ranked["clusters"] = clusters(space, importance)
    return ranked


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    size = table["pattern_size"] if "pattern_size" in table else table["pattern"].abs()
    frequencies = [-table[name] for name in table if name.endswith("_frequency")]
    return table.iloc[np.lexsort([-size, *frequencies])].reset_index(drop=True)
