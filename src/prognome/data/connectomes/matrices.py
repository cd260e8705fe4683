"""Everyone's connectomes of one task: on one scale, in one order of nodes, with runs combined."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognome.data.connectomes import triangles
from prognome.data.connectomes.edge_lists import ABSENT_PAIRS, as_list, everyones_nodes
from prognome.data.connectomes.edge_titles import by_pairs, by_titles
from prognome.data.connectomes.layout import FileLayout, Numbers, Source
from prognome.data.connectomes.nodes import NodeOrder, nodes_for
from prognome.data.connectomes.scales import decide_scale
from prognome.data.connectomes.triangles import Triangle
from prognome.data.faults import for_each
from prognome.data.reading import Reading, Settings
from prognome.data.spaces import EdgeSpace, square
from prognome.errors import continuing, counted, listed

# BioImage Suite caps Fisher z at 6.103, where others write infinity.
_PERFECT_Z = 6.0


class Matrices:
    """Edges as Fisher z, or as counts. Each is averaged over the runs that have it."""

    def __init__(self, source: Source, layout: FileLayout, name: str) -> None:
        self.ids = list(source)
        self.notes: list[str] = []
        self.settings: Settings = {}
        self._source, self._layout, self._name = source, layout, name
        self._runs: dict[str, list[Triangle]] = {}
        self._events: set[str] = set(layout.notes)
        self._disconnected: list[str] = []
        self._unusable: dict[str, np.ndarray] = {}

    def size(self, person: str) -> int:
        """Return the number of edges in one person's runs, all of which are held while reading."""
        return sum(len(run.edges) for run in self._load(person))

    def space(self, people: Sequence[str]) -> EdgeSpace:
        """Read everyone, since the scale and the regions are settled for the cohort as a whole."""
        runs = self._completed(people)
        widest = max(runs, key=lambda run: (run.n_nodes, run.labels is not None))
        self._order = NodeOrder(nodes_for(self._layout, widest), widest, self._layout.trained)
        self._scale = decide_scale(runs, self._layout)
        stated = self._layout.zeros_are_missing
        self._zeros_are_missing = self._scale.kind != "counts" if stated is None else stated
        self.settings = self.settings | {"zeros": "missing" if self._zeros_are_missing else "data"}
        self._space = EdgeSpace(self._order.size, self._order.nodes, self._reading(runs, people))
        self._ends = self._space.ends
        self._events |= {self._scale.note} if self._scale.note else set()
        if len(runs) > len(people):
            how = " as Fisher z" if self._scale.kind == "correlations" else ""
            whose = counted(len(people), "person")
            self._events.add(f"{len(runs)} runs of {whose} were averaged{how}, within each person.")
        if self._layout.directions:
            self._events.add("The two directions of each connection were averaged.")
        return self._space

    def read(self, person: str) -> np.ndarray:
        """Return one person's edges."""
        runs = np.array([self._edges(run) for run in self._runs.pop(person)])
        with np.errstate(invalid="ignore"):
            edges = np.nansum(runs, axis=0) / (~np.isnan(runs)).sum(axis=0, dtype=np.float32)
        if (nodes := self._nodes_with_only(np.isnan(edges))).any():
            self._unusable[person] = self._space.names[nodes]
        if not self._zeros_are_missing and self._nodes_with_only(edges == 0).any():
            self._disconnected.append(person)
        return np.asarray(edges)

    def finish(self) -> None:
        """Name the people and the regions without signal."""
        if self._disconnected:
            self._events.add(
                f"{counted(len(self._disconnected), 'person', 'has')} a region with no connection "
                "at all. These zeros were kept as measurements. If they mean that the region was "
                'not measured, set zeros = "missing".'
            )
        self.notes += [
            f"In '{self._name}', {continuing(event)}"
            for event in sorted({*self._events, *self._order.notes})
        ]
        if self._unusable:
            how = "absent or empty"
            if self._scale.kind == "correlations":
                how = "absent, flat or copies of another"
            people = (f"{person} ({listed(nodes, 4)})" for person, nodes in self._unusable.items())
            self.notes.append(
                f"In '{self._name}', {counted(len(self._unusable), 'person', 'has')} regions that "
                f"are {how}. The edges of these regions count as missing: {listed(people, 5)}."
            )

    def _reading(self, runs: Sequence[Triangle], people: Sequence[str]) -> Reading:
        layout, labels, is_r = self._layout, self._order.labels, self._scale.is_r
        has_ones = any(run.unit_diagonal for run in runs)
        guessed = "r" if is_r else "z" if has_ones else None
        format_leaves_scale_open = not layout.is_series and (
            layout.values or any(run.scale is None for run in runs)
        )
        is_z = is_r or has_ones or all(run.scale == "z" for run in runs)
        return Reading(
            labels=None if labels is None else list(map(str, labels)),
            diagonal=("ones" if has_ones else "other") if format_leaves_scale_open else None,
            taken_as=layout.values or guessed,
            is_fisher_z=is_z and self._scale.kind == "correlations",
            kind=self._scale.kind,
            is_ordered=self._order.is_ordered,
            methods=self._methods(runs, people),
            titles=list(layout.titles) if len(layout.titles) == runs[0].edges.size else [],
        )

    def _methods(self, runs: Sequence[Triangle], people: Sequence[str]) -> list[str]:
        """Say what was done to the matrices, for a methods section."""
        layout, sentences = self._layout, [ABSENT_PAIRS] if ABSENT_PAIRS in self._events else []
        if layout.directions:
            sentences.append("The two directions of each connection were averaged.")
        if layout.values == "covariance":
            sentences.append("Covariances were converted to correlations.")
        if self._scale.is_r:
            sentences.append("Correlations were Fisher z-transformed.")
        if len(runs) > len(people):
            sentences.append("Connectomes were averaged over each participant's runs.")
        return sentences

    def _completed(self, people: Sequence[str]) -> list[Triangle]:
        """Return everyone's runs, with the same nodes in all that were lists of edges."""
        lists = [
            run for _, own in for_each(people, self._load) for run in own if run.form == "list"
        ]
        nodes = everyones_nodes(lists, self._name)
        place = {label: position for position, label in enumerate(nodes)}
        self._events |= {ABSENT_PAIRS} if lists else set()

        def complete(run: Triangle) -> Triangle:
            if run.form != "list":
                return run
            places = np.array([place[label] for label in run.labels or ()])
            return replace(run.placed(places, len(place)), labels=nodes)

        for person in people:
            self._runs[person] = [self._kept(complete(run)) for run in self._runs[person]]
        return [run for person in people for run in self._runs[person]]

    def _kept(self, run: Triangle) -> Triangle:
        """Return a run with the regions that take part."""
        return run

    def _load(self, person: str) -> list[Triangle]:
        if person not in self._runs:
            self._runs[person] = self._triangles(person)
        return self._runs[person]

    def _triangles(self, person: str) -> list[Triangle]:
        return list(map(self._triangle, self._source[person]()))

    def _triangle(self, run: Numbers) -> Triangle:
        """Place the edges of a list by their nodes, and those of a vector by any titles."""
        layout, titles = self._layout, max(run.columns or (), run.rows or (), key=len)
        if 1 < len(titles) == np.size(run.values) and not layout.old_model:
            found = by_pairs(titles, layout, run.source) or by_titles(titles, layout, run.source)
            values, layout = run.values.ravel()[found.columns], found.layout
            run = replace(found.numbers(run.source, values), scale=run.scale)
            self._layout = replace(self._layout, titles=layout.titles)
            self._events.update(layout.notes)
        return triangles.to_triangle(as_list(run) or run, layout)

    def _edges(self, run: Triangle) -> np.ndarray:
        if (places := self._order.places(run)) is not None:
            run = run.placed(places, self._order.size)
        with np.errstate(divide="ignore", over="ignore"):
            edges = run.edges.astype(np.float32)
            if self._scale.is_r:
                edges = np.arctanh(np.clip(edges, -1, 1))
        # A matrix without one streamline is a failed scan, not a lesion.
        is_empty = self._scale.kind == "counts" and not np.nan_to_num(edges).any()
        silent = np.isnan(edges) | ((edges == 0) & (self._zeros_are_missing or is_empty))
        unusable = self._nodes_with_only(silent)
        if self._scale.kind == "correlations":
            unusable |= self._copied_nodes(edges)
        if unusable.any():
            edges[unusable[self._ends[0]] | unusable[self._ends[1]]] = np.nan
        return edges

    def _nodes_with_only(self, marked: np.ndarray) -> np.ndarray:
        size, edges = self._order.size, np.flatnonzero(marked)
        counts = sum(np.bincount(ends[edges], minlength=size) for ends in self._ends)
        return np.asarray(counts == size - 1)

    def _copied_nodes(self, edges: np.ndarray) -> np.ndarray:
        """Mark nodes that correlate perfectly with another, and have all of its other edges too."""
        size = self._order.size
        if not (edges > _PERFECT_Z).any():
            return np.zeros(size, dtype=bool)
        matrix, nodes = square(edges, size, np.nan), np.arange(size)
        closest = np.where(np.isnan(matrix), -np.inf, matrix).argmax(axis=1)
        capped = np.minimum(matrix, _PERFECT_Z)
        of_closest = capped[closest]
        alike = np.isnan(capped + of_closest) | np.isclose(capped, of_closest, rtol=1e-3, atol=1e-3)
        return np.asarray((matrix[nodes, closest] > _PERFECT_Z) & alike.all(axis=1))
