"""The edges and voxels that a model leans on most: their hubs, networks and clusters."""

import numpy as np
import pandas as pd
from scipy import ndimage

from prognome.data.connectomes import anatomy
from prognome.data.shapes import square
from prognome.data.spaces import EdgeSpace, VoxelSpace
from prognome.results.records import Importance

SHARE, FEWEST, MOST = 0.05, 10, 5000
SIGNS = {"positive": 1, "negative": -1}


def strongest_features(importance: Importance) -> np.ndarray:
    """Return the features with the largest patterns, strongest first.

    They are 5% of a task's features, but from 10 to 5,000. If the model selects features in one
    stage, only those that enough of the folds selected may lead.
    """
    often = importance.frequencies.get("selected", 1) >= importance.consensus
    size = np.where(often, np.abs(importance.pattern), 0)
    count = int(np.clip(SHARE * len(size), FEWEST, MOST))
    return np.argsort(-size, kind="stable")[: min(count, np.count_nonzero(size))]


def kind_of_edges(importance: Importance) -> str:
    """Say what a model's network is made of: "consensus" edges if it selects, else "strongest"."""
    return "consensus" if "selected" in importance.frequencies else "strongest"


def edge_signs(importance: Importance) -> np.ndarray:
    """Return 1 or -1 for each edge of the network that is drawn and exported, and otherwise 0.

    A consensus network has every edge that enough folds selected: with the same sign, if the
    model selects by sign. Other models' edges take the sign of their pattern.
    """
    shares, least = importance.frequencies, importance.consensus
    if SIGNS.keys() <= shares.keys():
        direction = shares["positive"] - shares["negative"]
        kept = np.maximum(shares["positive"], shares["negative"]) >= least
    elif "selected" in shares:
        direction, kept = importance.pattern, shares["selected"] >= least
    else:
        direction = importance.pattern
        kept = np.isin(np.arange(len(direction)), strongest_features(importance))
    return np.where(kept, np.sign(direction), 0).astype(np.int8)


def ranked_edges(importance: Importance) -> np.ndarray:
    """Return the edges of the network, with the largest patterns first."""
    edges = np.flatnonzero(edge_signs(importance))
    return edges[np.argsort(-np.abs(importance.pattern[edges]), kind="stable")]


def adjacency(space: EdgeSpace, importance: Importance, sign: str) -> np.ndarray:
    """Mark, nodes by nodes, the network's positive or negative edges."""
    return square((edge_signs(importance) == SIGNS[sign]).astype(np.int8), space.n_nodes)


def edge_table(space: EdgeSpace, importance: Importance) -> pd.DataFrame:
    """Return a row per edge of the network."""
    edges = ranked_edges(importance)
    first, second = (space.names[ends[edges]] for ends in space.ends)
    signs = np.where(edge_signs(importance)[edges] > 0, *SIGNS)
    ends = pd.DataFrame({"node_1": first, "node_2": second, "sign": signs}, edges)
    return ends.join(importance.table()).reset_index(drop=True)


def hubs(space: EdgeSpace, importance: Importance) -> pd.DataFrame:
    """Count each node's edges in the network, and put the nodes with most first."""
    table = pd.DataFrame({"node": space.names})
    if space.networks is not None:
        table["network"] = space.networks
    for sign in SIGNS:
        table[sign] = adjacency(space, importance, sign).sum(axis=1)
    degrees = table[list(SIGNS)].sum(axis=1)
    return table.loc[degrees[degrees > 0].sort_values(ascending=False, kind="stable").index]


def between_networks(
    space: EdgeSpace, importance: Importance, sign: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Count, networks by networks, the model's edges of one sign, and all edges."""
    members = pd.get_dummies(anatomy.networks(space)).astype(int)

    def count(matrix: np.ndarray) -> pd.DataFrame:
        return members.T @ (matrix @ members) // (1 + np.eye(members.shape[1], dtype=int))

    return count(adjacency(space, importance, sign)), count(1 - np.eye(space.n_nodes, dtype=int))


def clusters(space: VoxelSpace, importance: Importance) -> pd.DataFrame:
    """Join the leading voxels of each sign that touch, even at a corner. The strongest is first."""
    voxels = strongest_features(importance)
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
