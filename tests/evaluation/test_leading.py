import numpy as np
import pandas as pd

from prognome import EdgeSpace, VoxelSpace
from prognome.results import strongest
from prognome.results.records import Importance


def importance(pattern, **frequencies):
    pattern = np.asarray(pattern, dtype=float)
    return Importance(frequencies, pattern, 0 * pattern, 0 * pattern, 0.0, 0.0)


def test_the_strongest_twentieth_leads_among_those_often_selected():
    pattern = np.arange(400) * (-1) ** np.arange(400)
    assert strongest.strongest_features(importance(pattern)).tolist() == list(range(399, 379, -1))
    selected = np.where(np.arange(400) < 4, 0.5, 0.4)
    assert strongest.strongest_features(importance(pattern, selected=selected)).tolist() == [
        3,
        2,
        1,
    ]


def test_hubs_and_networks_count_each_edge_once():
    space = EdgeSpace(4, pd.DataFrame({"node": list("abcd"), "network": list("xxyy")}))
    own = importance([1, 2, -3, 0, 0, 4])  # ab, ac, ad, bc, bd, cd
    hubs = strongest.hubs(space, own)
    assert hubs[["node", "positive", "negative"]].to_numpy().tolist() == [
        ["a", 2, 1],
        ["c", 2, 0],
        ["d", 1, 1],
        ["b", 1, 0],
    ]
    counts, possible = strongest.between_networks(space, own, "positive")
    assert counts.to_numpy().tolist() == [[1, 1], [1, 1]]
    assert possible.to_numpy().tolist() == [[1, 4], [4, 1]]


def test_clusters_join_corners_and_keep_signs_apart():
    volume = np.zeros((5, 5, 5))
    volume[0, 0, 0], volume[1, 1, 1], volume[1, 1, 2], volume[4, 4, 4] = 2, 3, -5, 1
    space = VoxelSpace(np.ones(volume.shape, bool), np.diag([2.0, 2, 2, 1]))
    table = strongest.clusters(space, importance(volume.ravel(), final=volume.ravel() == 2))
    assert table.to_numpy().tolist() == [
        [2, 2, 4, -5, 1, 0],
        [2, 2, 2, 3, 2, 1],
        [8, 8, 8, 1, 1, 0],
    ]
