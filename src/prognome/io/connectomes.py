"""Read everyone's connectomes from one ``.npz`` stack, and a table of their nodes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, listed
from prognome.io.files import reading
from prognome.io.scans import Scans
from prognome.io.tables import read_table

_KEYS = ("edges", "participant_id", "n_nodes")


class ConnectomeStack(Scans):
    """People by edges in the order of ``numpy.triu_indices``, with ids and the number of nodes."""

    def __init__(self, path: Path, nodes: Path | None, *, zeros_are_missing: bool) -> None:
        if path.suffix.lower() != ".npz":
            raise InputError(f"{path}: connectomes must be one .npz file with {listed(_KEYS)}.")
        with reading(path, "an .npz file of plain arrays"), ZipFile(path) as archive:
            absent = [key for key in _KEYS if f"{key}.npy" not in archive.namelist()]
            if absent:
                raise InputError(f"{path} lacks {listed(absent)}; it needs {listed(_KEYS)}.")
            with np.load(path, allow_pickle=False) as arrays:
                self._edges, ids, n_nodes = (arrays[key] for key in _KEYS)
            self.ids = [name.strip() for name in ids.astype(str).ravel().tolist()]
            n_nodes = int(n_nodes.item())
        expected = (len(self.ids), EdgeSpace(n_nodes).size)
        if self._edges.shape != expected or n_nodes < 2 or self._edges.dtype.kind not in "fiub":
            raise InputError(
                f"{path}: {expected[0]} ids and {n_nodes} nodes call for 'edges' to be numbers of "
                f"shape {expected}; it is {self._edges.dtype} of shape {self._edges.shape}."
            )
        self._path, self._zeros_are_missing, self.notes = path, zeros_are_missing, []
        self._space = EdgeSpace(n_nodes, read_nodes(nodes, n_nodes) if nodes else None)
        self._rows = {person: row for row, person in enumerate(self.ids)}
        self._ends = self._space.ends
        self._dead: list[str] = []

    def space(self, people: Sequence[str]) -> EdgeSpace:
        """Return the edges, once sure that each person has one row."""
        counts = Counter(self.ids)
        if repeated := [person for person in people if counts[person] > 1]:
            raise InputError(f"{self._path} has more than one connectome for {listed(repeated)}.")
        return self._space

    def read(self, person: str) -> np.ndarray:
        """Return one person's edges. A node whose edges are all zero had no signal."""
        with np.errstate(over="ignore"):
            edges = self._edges[self._rows[person]].astype(np.float32)
        silent = np.isnan(edges) | ((edges == 0) & self._zeros_are_missing)
        if silent.any():
            size, (first, second) = self._space.n_nodes, self._ends
            counts = sum(np.bincount(ends[silent], minlength=size) for ends in self._ends)
            dead = np.asarray(counts == size - 1)
            edges[dead[first] | dead[second]] = np.nan
            if dead.any():
                self._dead.append(f"{person} ({listed(self._space.names[dead], 4)})")
        return edges

    def finish(self) -> None:
        """Name the people and the nodes without signal."""
        if self._dead:
            self.notes.append(
                f"In {self._path.name}, {len(self._dead)} people have nodes without signal, whose "
                f"edges count as missing: {listed(self._dead, 5)}."
            )


def read_nodes(path: Path, n_nodes: int) -> pd.DataFrame:
    """Read a row per node: ``node``, and any of ``name``, ``x``, ``y``, ``z`` and ``network``."""
    table = read_table(path, "node")
    rows = table.rows
    if len(rows) != n_nodes:
        raise InputError(f"{path} lists {len(rows)} nodes, but the connectomes have {n_nodes}.")
    numbers = [table.id_of(row) for row in rows]
    if all(number.isdecimal() for number in numbers) and sorted(map(int, numbers)) in (
        list(range(n_nodes)),
        list(range(1, n_nodes + 1)),
    ):  # these numbers are positions, so a table sorted by something else still labels rightly
        rows = sorted(rows, key=lambda row: int(table.id_of(row)))
    nodes = pd.DataFrame({"node": [table.id_of(row) for row in rows]})
    for name in ("x", "y", "z"):
        if (position := table.find(name)) is not None:
            nodes[name] = table.numbers(rows, position)
    for name, column in (("name", "node"), ("network", "network")):
        if (position := table.find(name)) is not None:
            nodes[column] = [label or "n/a" for label in table.labels(rows, position)]
    return nodes
