"""A small made-up atlas for the demo's connectomes."""

import numpy as np
import pandas as pd

# Each network's regions, with their lobes and their rough MNI places in the right hemisphere.
_NETWORKS = {
    "Visual": [
        ("calcarine cortex", "Occipital", 10, -86, 4),
        ("fusiform gyrus", "Temporal", 36, -52, -18),
        ("lingual gyrus", "Occipital", 18, -68, -6),
        ("lateral occipital cortex", "Occipital", 40, -80, 6),
    ],
    "Somatomotor": [
        ("precentral gyrus", "Frontal", 38, -16, 58),
        ("postcentral gyrus", "Parietal", 50, -26, 48),
        ("supplementary motor area", "Frontal", 8, -6, 62),
        ("superior temporal gyrus", "Temporal", 56, -20, 8),
    ],
    "Salience": [
        ("anterior insula", "Insula", 36, 18, 2),
        ("anterior cingulate", "Limbic", 8, 24, 32),
        ("supramarginal gyrus", "Parietal", 58, -38, 32),
        ("frontal pole", "Frontal", 30, 52, 20),
    ],
    "Frontoparietal": [
        ("middle frontal gyrus", "Frontal", 42, 30, 34),
        ("intraparietal sulcus", "Parietal", 36, -54, 48),
        ("inferior frontal gyrus", "Frontal", 50, 12, 22),
        ("inferior temporal gyrus", "Temporal", 56, -50, -12),
    ],
    "Default": [
        ("medial prefrontal cortex", "Frontal", 8, 54, 6),
        ("posterior cingulate", "Limbic", 8, -52, 28),
        ("angular gyrus", "Parietal", 48, -66, 32),
        ("middle temporal gyrus", "Temporal", 58, -12, -18),
    ],
}


def node_table(per_network: int) -> pd.DataFrame:
    """List so many regions of each network on the left, and then their mirror images."""
    rows = [
        (f"{side} {name}", sign * x, y, z, side[0], lobe, network)
        for side, sign in (("Left", -1), ("Right", 1))
        for network, regions in _NETWORKS.items()
        for name, lobe, x, y, z in regions[:per_network]
    ]
    nodes = pd.DataFrame(rows, columns=["name", "x", "y", "z", "hemisphere", "lobe", "network"])
    nodes.insert(0, "node", nodes.index + 1)
    return nodes


def between(nodes: pd.DataFrame, one: str, other: str) -> np.ndarray:
    """Mark the edges that join two networks."""
    joins = np.outer(nodes["network"] == one, nodes["network"] == other)
    return np.asarray((joins | joins.T)[np.triu_indices(len(nodes), k=1)])


def within_networks(nodes: pd.DataFrame) -> np.ndarray:
    """Mark the edges whose two ends are in the same network."""
    return np.asarray(np.any([between(nodes, name, name) for name in _NETWORKS], axis=0))
