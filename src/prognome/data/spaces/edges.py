"""The edges of a connectome."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from prognome.data.labels import are_consecutive, are_positions, respelled
from prognome.data.shapes import square
from prognome.data.spaces.base import Reading, Space, averaged
from prognome.errors import counted
from prognome.text.notes import Note

_NODE_COLUMNS = ["node", "x", "y", "z", "network"]
_UNKNOWN = ("", "n/a", "nan", "None")
# Tables of one atlas round their coordinates differently.
_SAME_PLACE_MM = 2


@dataclass(frozen=True, eq=False)
class EdgeSpace(Space):
    """The edges of a connectome, in the order of ``numpy.triu_indices(n_nodes, k=1)``.

    For vectors in nilearn's order, give ``edge_order`` to :class:`Dataset`.

    Attributes
    ----------
    n_nodes : int
    nodes : DataFrame, optional
        A row per node with ``node`` (its name), and optionally ``x``, ``y``, ``z``, ``network``.
    reading : Reading
    """

    n_nodes: int
    nodes: pd.DataFrame | None = None
    reading: Reading = field(default_factory=Reading)
    kind = unit = "edge"
    table_names = ("edges", "nodes", "networks")

    @property
    def size(self) -> int:
        """The number of edges."""
        return self.n_nodes * (self.n_nodes - 1) // 2

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The two node positions of every edge."""
        return np.triu_indices(self.n_nodes, k=1)

    @property
    def names(self) -> np.ndarray:
        """The name of every node; without a node table, its number from 1."""
        if self.nodes is None:
            return np.arange(1, self.n_nodes + 1).astype(str)
        return self.nodes["node"].to_numpy(dtype=str)

    @property
    def is_named(self) -> bool:
        """Whether the nodes' names do more than count them."""
        counts = np.arange(self.n_nodes + 1).astype(str)
        return not any(np.array_equal(self.names, each) for each in (counts[1:], counts[:-1]))

    @property
    def networks(self) -> np.ndarray | None:
        """The network of every node, if known."""
        if self.nodes is None or "network" not in self.nodes:
            return None
        return self.nodes["network"].to_numpy(dtype=str)

    @property
    def n_networks(self) -> int:
        """The number of networks that are known."""
        return 0 if self.networks is None else len(set(self.networks))

    @property
    def coordinates(self) -> np.ndarray | None:
        """Every node's place in millimetres, shape (n_nodes, 3), if all are known."""
        if self.nodes is None:
            return None
        places = self.nodes.reindex(columns=["x", "y", "z"]).to_numpy(dtype=float, na_value=np.nan)
        return places if np.isfinite(places).all() else None

    @property
    def _titles(self) -> list[str]:
        """The edges' titles, if nothing else tells which edge is which."""
        titles = self.reading.titles or []
        return [] if self.reading.labels or are_consecutive(titles) else titles

    def _unlike(self, other: Self) -> str | None:
        if other.n_nodes != self.n_nodes:
            return f"it has {other.n_nodes} nodes, not {self.n_nodes}"
        for one, two in ((self, other), (other, self)):
            if not (one.reading.is_ordered or two.is_named):
                return (
                    "one names its nodes in no fixed order, and the other does not name them. "
                    "Give both a node table that lists these names in the atlas's order"
                )
        ours, theirs = self._titles, other._titles
        if ours != theirs and 2 * len(set(ours) & set(theirs)) > len(ours):
            return "its edges have other titles"
        if self.nodes is None or other.nodes is None:
            return None
        by_name = not any(are_positions(space.names.tolist()) for space in (self, other))
        return _unlike_nodes(self.nodes, other.nodes, by_name=by_name)

    def bare(self) -> "EdgeSpace":
        """Keep only what tells this space from another."""
        nodes = None if self.nodes is None else self.nodes.filter(_NODE_COLUMNS)
        reading = replace(self.reading, titles=self.reading.titles or [])
        return replace(self, nodes=nodes, reading=reading)

    def stored_like(self, other: Space) -> tuple["EdgeSpace", np.ndarray] | None:
        """Reorder it, if its files give the other's nodes, or titles, in another order."""
        if not isinstance(other, EdgeSpace) or other.n_nodes != self.n_nodes:
            return None
        titles, labels = other._titles, other.reading.labels or other.names.tolist()
        if (order := _places(self._titles, titles)) is not None:
            return replace(self, reading=replace(self.reading, titles=titles)), order
        if (nodes := _places(self.reading.labels, labels)) is None:
            return None
        columns = square(np.arange(self.size), self.n_nodes)[np.ix_(nodes, nodes)][self.ends]
        return replace(other, reading=replace(self.reading, labels=labels, titles=[])), columns

    def describe(self, column: int) -> str:
        """Name one edge for a message."""
        first, second = (self.names[nodes[column]] for nodes in self.ends)
        return f"the edge between nodes {first} and {second}"

    @property
    def phrase(self) -> str:
        """The edges, their scale and their nodes."""
        scale = " (Fisher z)" if self.reading.is_fisher_z else ""
        return f"{counted(self.size, 'edge')}{scale} between {self.n_nodes} nodes{self._in_atlas}"

    def methods(self) -> list[str]:
        """Name the networks too."""
        everyones = [] if self.networks is None else self.networks.tolist()
        if len(names := [name for name in dict.fromkeys(everyones) if name not in _UNKNOWN]) < 2:
            return super().methods()
        are_named = not all(map(str.isdecimal, names))
        return [*super().methods(), Note("node_networks", names=names, are_named=are_named)]

    def tables(self, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the values by edge, and their means by node and by pair of networks."""
        (first, second), names, networks = self.ends, self.names, self.networks
        ends = pd.DataFrame({"node_1": names[first], "node_2": names[second]})
        nodes = averaged(pd.concat([values, values]), {"node": np.r_[first, second]}, "n_edges")
        positions = nodes["node"].to_numpy()
        nodes["node"] = names[positions]
        if networks is None:
            return {"edges": ends.join(values), "nodes": nodes}
        nodes.insert(1, "network", networks[positions])
        ends = ends.assign(network_1=networks[first], network_2=networks[second])
        pairs = np.sort(np.column_stack([networks[first], networks[second]]), axis=1)
        by_pair = averaged(values, {"network_1": pairs[:, 0], "network_2": pairs[:, 1]}, "n_edges")
        return {"edges": ends.join(values), "nodes": nodes, "networks": by_pair}

    def doubts(self, task: str, new: Space) -> tuple[list[str], list[str]]:
        """Note labels that only one study has, and warn if the scale may differ."""
        ours, theirs = self.reading, new.reading
        notes, warnings = list[str](), list[str]()
        if (ours.labels or None) != (theirs.labels or None):
            notes.append(Note("nodes_labelled_otherwise", task=task))
        if {ours.is_fisher_z, theirs.is_fisher_z} == {True, False}:
            known, unknown = ("training", "new") if ours.is_fisher_z else ("new", "training")
            warnings.append(Note("fisher_z_in_one_study", task=task, known=known, unknown=unknown))
        return notes, warnings


def _places(labels: list[str] | None, wanted: list[str] | None) -> np.ndarray | None:
    """Return the place of each wanted label, if the labels are the same but for their order."""
    if not (labels and wanted) or labels == wanted:
        return None
    place = {label: position for position, label in enumerate(respelled(labels, wanted))}
    is_same_set = len(place) == len(wanted) and set(place) == set(wanted)
    return np.array([place[label] for label in wanted]) if is_same_set else None


def _unlike_nodes(nodes: pd.DataFrame, other: pd.DataFrame, *, by_name: bool) -> str | None:
    """Say how two node tables differ. Networks go by many names, so they only settle the order."""
    for column in ["node", "x", "y", "z"] if by_name else ["x", "y", "z", "network"]:
        if column in nodes and column in other:
            ours, theirs = nodes[column].to_numpy(), other[column].to_numpy()
            reordered = not _differs(column, ours, theirs, in_any_order=True).any()
            differs = _differs(column, ours, theirs)
            if differs.any() and (reordered or column != "network"):
                place, what = int(differs.argmax()), "name" if column == "node" else column
                return (
                    f"its nodes are {'in another order' if reordered else 'of another atlas'}: "
                    f"the {what} of node {place + 1} is '{theirs[place]}', not '{ours[place]}'"
                )
    return None


def _differs(column: str, *both: np.ndarray, in_any_order: bool = False) -> np.ndarray:
    is_place = column in ("x", "y", "z")
    first, second = (
        each.astype(float) if is_place else np.char.lower(each.astype(str)) for each in both
    )
    if in_any_order:
        first, second = np.sort(first), np.sort(second)
    return np.asarray(np.abs(first - second) > _SAME_PLACE_MM if is_place else first != second)
