"""Importance as tables with region names: by edge, node, network pair, voxel and region."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.spaces import EdgeSpace, MapSpace
from prognome.evaluation.importance import Importance


def feature_tables(dataset: Dataset, by_model: Mapping[str, Importance]) -> dict[str, pd.DataFrame]:
    """Return those of edges, nodes, networks, voxels, grayordinates and regions that apply.

    Within a model and task, the most often selected and strongest rows come first.
    """
    parts = defaultdict(list)
    for model, importance in by_model.items():
        values = pd.DataFrame(
            {
                **{f"{stage}_frequency": share for stage, share in importance.frequencies.items()},
                "pattern": importance.pattern,
                "pattern_sd": importance.pattern_sd,
                "sign_agreement": importance.sign_agreement,
            }
        )
        for task, space, columns in dataset.tasks():
            own = values.iloc[columns].reset_index(drop=True)
            tables = _edges(space, own) if isinstance(space, EdgeSpace) else _maps(space, own)
            for name, table in tables.items():
                ranked = _ranked(table)
                ranked.insert(0, "task", task)
                ranked.insert(0, "model", model)
                parts[name].append(ranked)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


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
