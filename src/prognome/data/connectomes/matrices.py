"""Everyone's connectomes of one task: on one scale, in one order of nodes, with runs combined."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from prognome.data.connectomes.edge_lists import as_list, everyones_nodes
from prognome.data.connectomes.edge_titles import by_pairs, by_titles
from prognome.data.connectomes.nodes import NodeOrder, nodes_for
from prognome.data.connectomes.triangles import FileLayout, Numbers, Source, Triangle, to_triangle
from prognome.data.faults import for_each
from prognome.data.shapes import LARGEST_Z, MOST_BEYOND, square
from prognome.data.spaces import EdgeSpace
from prognome.data.spaces.base import EdgeKind, Reading, Settings
from prognome.errors import InputError, listed
from prognome.text.notes import Note

# BioImage Suite caps Fisher z at 6.103, where others write infinity.
_PERFECT_Z = 6.0
_LARGEST_R = 1 + 1e-4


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
        self._kind, self._is_r = _decide_scale(runs, self._layout, self._events)
        stated = self._layout.zeros_are_missing
        self._zeros_are_missing = self._kind != "counts" if stated is None else stated
        self.settings = self.settings | {"zeros": "missing" if self._zeros_are_missing else "data"}
        self._space = EdgeSpace(self._order.size, self._order.nodes, self._reading(runs, people))
        self._ends = self._space.ends
        if len(runs) > len(people):
            note = Note("runs_averaged", kind=self._kind, n_runs=len(runs), n_people=len(people))
            self._events.add(note)
        self._events.update(self._on_edges(runs))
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
            self._events.add(Note("disconnected_regions", people=self._disconnected))
        events = sorted({*self._events, *self._order.notes})
        self.notes += [Note("in_connectomes", task=self._name, note=event) for event in events]
        if self._unusable:
            people = [f"{who} ({listed(nodes, 4)})" for who, nodes in self._unusable.items()]
            note = Note("unusable_regions", task=self._name, kind=self._kind, people=people)
            self.notes.append(note)

    def _reading(self, runs: Sequence[Triangle], people: Sequence[str]) -> Reading:
        layout, labels, is_r = self._layout, self._order.labels, self._is_r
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
            is_fisher_z=is_z and self._kind == "correlations",
            kind=self._kind,
            is_ordered=self._order.is_ordered,
            methods=self._methods(runs, people),
            titles=list(layout.titles) if len(layout.titles) == runs[0].edges.size else [],
        )

    def _methods(self, runs: Sequence[Triangle], people: Sequence[str]) -> list[str]:
        """Say what was done to the matrices, for a methods section."""
        done = {
            "covariances_converted": self._layout.values == "covariance",
            "fisher_transformed": self._is_r,
            "runs_averaged_method": len(runs) > len(people),
        }
        return [*self._on_edges(runs), *(Note(code) for code in done if done[code])]

    def _on_edges(self, runs: Sequence[Triangle]) -> list[str]:
        """Return what both the notes and the methods section say."""
        done = {
            "absent_pairs_zero": any(run.form == "list" for run in runs),
            "directions_averaged": bool(self._layout.directions),
        }
        return [Note(code) for code in done if done[code]]

    def _completed(self, people: Sequence[str]) -> list[Triangle]:
        """Return everyone's runs, with the same nodes in all that were lists of edges."""
        lists = [
            run for _, own in for_each(people, self._load) for run in own if run.form == "list"
        ]
        nodes = everyones_nodes(lists, self._name)
        place = {label: position for position, label in enumerate(nodes)}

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
        return to_triangle(as_list(run) or run, layout)

    def _edges(self, run: Triangle) -> np.ndarray:
        run = self._order.arranged(run)
        with np.errstate(divide="ignore", over="ignore"):
            edges = run.edges.astype(np.float32)
            if self._is_r:
                edges = np.arctanh(np.clip(edges, -1, 1))
        # A matrix without one streamline is a failed scan, not a lesion.
        is_empty = self._kind == "counts" and not np.nan_to_num(edges).any()
        silent = np.isnan(edges) | ((edges == 0) & (self._zeros_are_missing or is_empty))
        unusable = self._nodes_with_only(silent)
        if self._kind == "correlations":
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


def _decide_scale(
    runs: Sequence[Triangle], layout: FileLayout, events: set[str]
) -> tuple[EdgeKind, bool]:
    """Return what the edges are, and whether they need Fisher's transform.

    Follow the model or the user's word; otherwise go by the formats and the values.
    """
    measured = [run for run in runs if np.nan_to_num(run.edges).any()]
    kind = _kind_as_trained(runs, layout) or _kind(measured, layout)
    if kind == "counts":
        for run in (run for run in measured if (run.edges < 0).any()):
            raise InputError(
                f"{run.source} has negative values, so it does not hold counts or weights, as "
                f"{'the model' if layout.trained else 'the study'} expects."
            )
        if not (layout.trained or any(run.scale == "counts" for run in runs)):
            events.add(Note("taken_for_counts", is_stated=bool(layout.values)))
        return kind, False
    is_z = all(run.scale == "z" for run in runs)
    return kind, not is_z and _holds_r(measured, layout.where, events)


def _kind_as_trained(runs: Sequence[Triangle], layout: FileLayout) -> EdgeKind | None:
    if layout.trained is None:
        return None
    kind = layout.trained.reading.kind or "correlations"  # as all edges were before it was recorded
    for run in runs:
        if run.scale == ("r" if kind == "counts" else "counts"):
            given = "correlations" if kind == "counts" else "counts"
            raise InputError(
                f"The model was not trained on {given}, which {run.source} is said to hold. Check "
                "the files, and leave out 'values'."
            )
    return kind


def _kind(runs: Sequence[Triangle], layout: FileLayout) -> EdgeKind:
    if any(run.scale == "counts" for run in runs):
        return "counts"
    if not runs or any(run.scale == "r" for run in runs):
        return "correlations"
    sizes = (np.abs(run.edges[np.isfinite(run.edges) & (run.edges != 0)]) for run in runs)
    too_large = np.median([np.sum(s > LARGEST_Z) / max(len(s), 1) for s in sizes]) > MOST_BEYOND
    says_so = any(run.scale == "z" for run in runs) and (
        layout.values or not layout.is_prognome_stack
    )
    if not too_large and (says_so or all(run.unit_diagonal for run in runs)):
        return "correlations"
    if not any((run.edges < 0).any() for run in runs):
        return "counts"
    return "other" if too_large else "correlations"


def _holds_r(runs: Sequence[Triangle], where: str, events: set[str]) -> bool:
    """A diagonal of ones means r, unless some edge exceeds 1. Anything else is used as it is."""
    like_r = [run for run in runs if run.scale == "r" or (run.scale is None and run.unit_diagonal)]
    if like_r and len(like_r) < len(runs):
        other = next(run for run in runs if run not in like_r)
        raise InputError(
            f"{like_r[0].source} seems to hold r, and {other.source} does not. If all are on one "
            f'scale, add values = "r" or values = "z" to {where}.'
        )
    large = [run for run in runs if (np.abs(run.edges) > _LARGEST_R).any()]
    if large and large[0].scale == "r":
        raise InputError(
            f"{large[0].source} should hold correlations, but has a value beyond 1. If they are "
            f'Fisher z already, set values = "z" in {where}.'
        )
    if large:
        example = Path(large[0].source).name
        events.add(Note("values_beyond_one", count=len(large), total=len(runs), example=example))
        return False
    events.add(Note("converted_to_fisher_z" if like_r else "scale_not_stated"))
    return bool(like_r)
