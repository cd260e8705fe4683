"""Importance as tables with region names: by edge, node, network pair, voxel and region."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from prognome.data.spaces import SPACES, Space, VoxelSpace
from prognome.data.spaces.base import tasks_of
from prognome.results.feature_sets import P_COLUMNS, feature_sets
from prognome.results.records import Importance
from prognome.results.strongest import clusters

NAMES = tuple(dict.fromkeys(name for kind in SPACES for name in kind.table_names))


def feature_tables(
    spaces: Mapping[str, Space], by_model: Mapping[str, Importance]
) -> dict[str, pd.DataFrame]:
    """Put the tables of every model and task together."""
    parts = defaultdict(list)
    for model, importance in by_model.items():
        for task, space, columns in tasks_of(spaces):
            for name, table in task_tables(space, importance.of(columns)).items():
                table.insert(0, "task", task)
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
