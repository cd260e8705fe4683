"""The edges and voxels that a model leans on most: their hubs, networks and clusters."""

import numpy as np
import pandas as pd
from scipy import ndimage

from prognome.data.dataset import natural_order
from prognome.data.spaces import EdgeSpace, VoxelSpace, square
from prognome.results.records import Importance

SHARE, FEWEST, MOST = 0.05, 10, 5000
SIGNS = {"positive": 1, "negative": -1}


def leading(importance: Importance) -> np.ndarray:
    """Return the features with the largest patterns, strongest first.

    They are 5% of a task's features, but from 10 to 5,000. If the model selects features in one
    stage, only those that half of the folds selected may lead.
    """
    size = np.abs(importance.pattern) * (importance.frequencies.get("selected", 1) >= 0.5)
    count = int(np.clip(SHARE * len(size), FEWEST, MOST))
    return np.argsort(-size, kind="stable")[: min(count, np.count_nonzero(size))]


def adjacency(space: EdgeSpace, importance: Importance, sign: str) -> np.ndarray:
    """Mark, nodes by nodes, the leading edges that rise or that fall with the prediction."""
    edges = leading(importance)
    marked = np.zeros(space.size, np.int8)
    marked[edges[np.sign(importance.pattern[edges]) == SIGNS[sign]]] = 1
    return square(marked, space.n_nodes)


def leading_edges(space: EdgeSpace, importance: Importance) -> pd.DataFrame:
    """Return a row per leading edge."""
    edges = leading(importance)
    first, second = (space.names[ends[edges]] for ends in space.ends)
    ends = pd.DataFrame({"node_1": first, "node_2": second}, edges)
    return ends.join(importance.table()).reset_index(drop=True)


def hubs(space: EdgeSpace, importance: Importance) -> pd.DataFrame:
    """Count each node's leading edges, and put the nodes with most first."""
    table = pd.DataFrame({"node": space.names})
    if space.networks is not None:
        table["network"] = space.networks
    for sign in SIGNS:
        table[sign] = adjacency(space, importance, sign).sum(axis=1)
    degrees = table[list(SIGNS)].sum(axis=1)
    return table.loc[degrees[degrees > 0].sort_values(ascending=False, kind="stable").index]


def networks_in_order(space: EdgeSpace) -> pd.Categorical:
    """Return every node's network, with the networks in the order of reading."""
    networks = [] if space.networks is None else space.networks.tolist()
    return pd.Categorical(networks, sorted(dict.fromkeys(networks), key=natural_order))


def between_networks(
    space: EdgeSpace, importance: Importance, sign: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Count, networks by networks, the leading edges of one sign, and all edges."""
    members = pd.get_dummies(networks_in_order(space)).astype(int)

    def count(matrix: np.ndarray) -> pd.DataFrame:
        return members.T @ (matrix @ members) // (1 + np.eye(members.shape[1], dtype=int))

    return count(adjacency(space, importance, sign)), count(1 - np.eye(space.n_nodes, dtype=int))


def clusters(space: VoxelSpace, importance: Importance) -> pd.DataFrame:
    """Join the leading voxels of each sign that touch, even at a corner. The strongest is first."""
    voxels = leading(importance)
    signs, labels = np.zeros(space.size), np.zeros(space.size, int)
    signs[voxels] = np.sign(importance.pattern[voxels])
    for sign in SIGNS.values():
        volume = np.asarray(space.image(signs == sign).dataobj)
        labels += sign * ndimage.label(volume, np.ones((3, 3, 3)))[0][space.mask]
    table = space.places.assign(peak_pattern=importance.pattern)
    if space.regions is not None:
        table.insert(0, "region", space.regions)
    grouped = table.iloc[voxels].groupby(labels[voxels], sort=False)
    peaks = grouped.first().assign(n_voxels=grouped.size())
    for stage, shares in importance.frequencies.items():
        peaks[f"top_{stage}_frequency"] = pd.Series(shares[voxels]).groupby(labels[voxels]).max()
    return peaks.reset_index(drop=True)
