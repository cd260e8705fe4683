"""Importance as tables with region names: by edge, node, network pair, voxel and region."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.spaces import EdgeSpace, MapSpace, Space, VoxelSpace
from prognome.inference.importance import Importance
from prognome.results.leading import clusters

NAMES = ("edges", "nodes", "networks", "voxels", "clusters", "grayordinates", "regions")


def feature_tables(dataset: Dataset, by_model: Mapping[str, Importance]) -> dict[str, pd.DataFrame]:
    """Put the tables of every model and task together."""
    parts = defaultdict(list)
    for model, importance in by_model.items():
        for task, space, columns in dataset.tasks():
            for name, table in task_tables(space, importance.of(columns)).items():
                table.insert(0, "task", task)
                table.insert(0, "model", model)
                parts[name].append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def task_tables(space: Space, importance: Importance) -> dict[str, pd.DataFrame]:
    """Return those of ``NAMES`` that apply. The most often selected and strongest come first."""
    values = importance.table()
    tables = _edges(space, values) if isinstance(space, EdgeSpace) else _maps(space, values)
    ranked = {name: _ranked(table) for name, table in tables.items()}
    if isinstance(space, VoxelSpace):
        ranked["clusters"] = clusters(space, importance)
    return ranked


def _edges(space: EdgeSpace, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    (first, second), names, networks = space.ends, space.names, space.networks
    ends = pd.DataFrame({"node_1": names[first], "node_2": names[second]})
    nodes = _averaged(pd.concat([values, values]), {"node": np.r_[first, second]}, "n_edges")
    positions = nodes["node"].to_numpy()
    nodes["node"] = names[positions]
    if networks is None:
        return {"edges": ends.join(values), "nodes": nodes}
    nodes.insert(1, "network", networks[positions])
    ends = ends.assign(network_1=networks[first], network_2=networks[second])
    pairs = np.sort(np.column_stack([networks[first], networks[second]]), axis=1)
    by_pair = _averaged(values, {"network_1": pairs[:, 0], "network_2": pairs[:, 1]}, "n_edges")
    return {"edges": ends.join(values), "nodes": nodes, "networks": by_pair}


def _maps(space: MapSpace, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    name = f"{space.unit}s"
    if space.regions is None:
        return {name: space.places.join(values)}
    return {
        name: space.places.assign(region=space.regions).join(values),
        "regions": _averaged(values, {"region": space.regions}, f"n_{name}"),
    }


def _averaged(values: pd.DataFrame, keys: dict[str, np.ndarray], count: str) -> pd.DataFrame:
    """Average over features. Opposite signs cancel in ``pattern`` but not in ``pattern_size``."""
    sized = values.drop(columns="pattern_sd").assign(pattern_size=values["pattern"].abs(), **keys)
    grouped = sized.groupby(list(keys))
    return grouped.size().rename(count).to_frame().join(grouped.mean()).reset_index()


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    size = table["pattern_size"] if "pattern_size" in table else table["pattern"].abs()
    frequencies = [-table[name] for name in table if name.endswith("_frequency")]
    return table.iloc[np.lexsort([-size, *frequencies])].reset_index(drop=True)
