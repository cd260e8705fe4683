"""Read one task's connectomes from files of matrices or of time series."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.data.connectomes.edge_lists import as_list
from prognome.data.connectomes.matrices import Matrices
from prognome.data.connectomes.triangles import (
    FileLayout,
    Numbers,
    Source,
    Triangle,
    require_few_nodes,
    to_triangle,
)
from prognome.data.labels import are_positions, counts_rows
from prognome.data.shapes import holds_a_matrix, upper
from prognome.errors import InputError, counted, suggestion
from prognome.readers.connectomes.text import read_grid
from prognome.readers.scans import Preprocessing, Scans
from prognome.readers.tables.cells import plain
from prognome.text.notes import Note, codes

_SHORT_SERIES = 0.5  # of the median length
MIN_TIME_POINTS = 10


class Connectomes(Matrices, Scans):
    """Correlates any time series, and leaves out the regions that ``drop`` names."""

    def __init__(
        self,
        source: Source,
        layout: FileLayout,
        name: str,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        super().__init__(source, layout, name)
        self._preprocessing = preprocessing
        self._lengths: list[tuple[int, str]] = []

    def finish(self) -> None:
        """Name the people with short series too."""
        usual = np.median([length for length, _ in self._lengths] or [0])
        short = [f"{who} ({n})" for n, who in sorted(self._lengths) if n < _SHORT_SERIES * usual]
        if short:
            self._events.add(Note("short_series", usual=usual, people=short))
        super().finish()

    def _methods(self, runs: Sequence[Triangle], people: Sequence[str]) -> list[str]:
        layout = self._layout
        sentences = [*layout.methods]
        if layout.drop:
            names = (f"region {each}" if isinstance(each, int) else each for each in layout.drop)
            sentences.append(Note("regions_dropped", regions=names))
        if self._preprocessing:
            sentences += self._preprocessing(people[0])
        if layout.is_series:
            scrubbing = {"blank_time_points", "flagged_volumes"}.intersection(codes(self._events))
            sentences += [*map(Note, sorted(scrubbing)), Note("series_correlated")]
        return [*sentences, *super()._methods(runs, people)]

    def _triangles(self, person: str) -> list[Triangle]:
        layout = self._layout
        if not layout.is_series:
            return super()._triangles(person)
        runs = [correlate(run, layout, self._events) for run in self._source[person]()]
        self._lengths += [(run.n_time_points, person) for run in runs if run.n_time_points]
        return [to_triangle(run, layout) for run in runs]

    def _kept(self, run: Triangle) -> Triangle:
        if self._layout.is_series or not self._layout.drop:
            return run
        stays, labels = _kept_regions(run.n_nodes, run.labels, self._layout, run.source)
        edges = upper(run.matrix()[np.ix_(stays, stays)])
        return replace(run, edges=edges, n_nodes=int(stays.sum()), labels=labels)


def correlate(series: Numbers, layout: FileLayout, events: set[str]) -> Numbers:
    """Return Pearson correlations. A region that is flat or has missing values gets NaN."""
    source, values = series.source, series.values
    if values.ndim != 2 or min(values.shape) < 2:
        raise InputError(f"{source} has shape {values.shape}; time series have two axes.")
    if series.form == "list" or as_list(series):
        raise InputError(
            f"{source} is a list of edges (node, node, weight), not time series. Name a file per "
            "person under 'connectomes'."
        )
    if holds_a_matrix(values):
        raise InputError(
            f"{source} holds a matrix of connections, not time series. Name it under 'connectomes'."
        )
    in_rows = _time_is_in_rows(series, layout)
    values, labels = (values, series.columns) if in_rows else (values.T, series.rows)
    if layout.drop:
        stays, labels = _kept_regions(values.shape[1], labels, layout, source)
        values = values[:, stays]
    require_few_nodes(values.shape[1], source)
    if not (layout.old_model and layout.old_model.n_nodes == values.shape[1]):
        values, labels = _without_clocks(values, labels, source, events)
    scrubbed = np.isnan(values).all(axis=1)
    if scrubbed.any():
        events.add(Note("blank_time_points"))
    if (flagged := _outliers(Path(source), len(values))) is not None:
        scrubbed = scrubbed | flagged
        events.add(Note("flagged_volumes"))
    values = values[~scrubbed].astype(np.float64)
    if len(values) < MIN_TIME_POINTS and not scrubbed.all():
        raise InputError(
            f"{source} has {counted(len(values), 'usable time point')} of "
            f"{values.shape[1]} regions; at least {MIN_TIME_POINTS} are needed."
        )
    with np.errstate(all="ignore"):
        centred = values - values.sum(axis=0) / len(values)
        lengths = np.linalg.norm(centred, axis=0)
        unit = centred / np.where(lengths > 1e-10 * np.linalg.norm(values, axis=0), lengths, np.nan)
        matrix = np.clip(unit.T @ unit, -1, 1)
    if not len(values):
        matrix[:] = np.nan
    return Numbers(source, matrix, labels, scale="r", n_time_points=len(values))


def _without_clocks(
    values: np.ndarray, labels: Sequence[str] | None, source: str, events: set[str]
) -> tuple[np.ndarray, Sequence[str] | None]:
    """Leave out times and the numbers of frames or runs, whatever their place and title."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(values.astype(float), axis=0)
    rises = steps > 0
    runs = np.flatnonzero((steps >= 0).all(axis=0) & rises.any(axis=0)).tolist()
    suspects = np.flatnonzero(rises.sum(axis=0) > 0.75 * (~np.isnan(values)).sum(axis=0) - 1)
    frames = [at for at in suspects.tolist() if counts_rows(values[:, at])]
    if not (clocks := sorted({*frames, *(runs if len(values) >= MIN_TIME_POINTS else ())})):
        return values, labels
    if values.shape[1] - len(clocks) < 2:
        raise InputError(f"{source} holds numbers that only rise, and no signals of regions.")
    names = (f"'{labels[at]}'" if labels else f"series {at + 1}" for at in clocks)
    events.add(Note("clocks_among_regions", names=names))
    return np.delete(values, clocks, axis=1), labels and np.delete(labels, clocks).tolist()


def _time_is_in_rows(series: Numbers, layout: FileLayout) -> bool:
    """Go by the setting, the format, the node table or the labels; never by the longer axis."""
    if layout.rows:
        return layout.rows == "time"
    n_rows, n_columns = series.values.shape
    n_nodes = None if layout.nodes is None else len(layout.nodes) + len(layout.drop)
    named_columns = not are_positions(series.columns)
    named_rows = not are_positions(series.rows) and len(set(series.rows or ())) > 1
    if n_nodes in (n_rows, n_columns) and n_rows != n_columns and not series.time_in_rows:
        return n_nodes == n_columns
    if series.time_in_rows or named_columns != named_rows:
        return series.time_in_rows or named_columns
    raise InputError(
        f"{series.source} has {n_rows} rows and {n_columns} columns, and does not say which are "
        'the regions. Add rows = "time" or rows = "nodes" to its [brain] section, or a \'nodes\' '
        "table."
    )


def _outliers(path: Path, n_volumes: int) -> np.ndarray | None:
    """In its abcd and hbcd modes, XCP-D keeps high-motion volumes in the series, interpolated."""
    if entities := re.match(r"(sub-.*?)_(space|seg|atlas)-.*_timeseries\b", path.name):
        for desc in ("", "desc-abcc_", "desc-dcan_"):
            if (file := path.with_name(f"{entities[1]}_{desc}outliers.tsv")).is_file():
                flags = read_grid(file).values[:, 0]
                return flags > 0 if len(flags) == n_volumes else None
    return None


def _is_named(label: str, name: str | int) -> bool:
    """Tell whether an entry of ``drop``, which may hold wildcards, stands for a label."""
    return isinstance(name, str) and (label == name or fnmatchcase(plain(label), plain(name)))


def mark_kept(
    size: int, labels: Sequence[str] | None, drop: Sequence[str | int], source: Path | str
) -> np.ndarray:
    """Mark what stays. A number is a position from 1, and text is a label."""
    stays = np.ones(size, dtype=bool)
    for name in drop:
        if isinstance(name, int):
            found = [name - 1] if name <= size else []
            hint = f"It has {size}."
        else:
            found = [at for at, label in enumerate(labels or ()) if _is_named(label, name)]
            hint = suggestion(name, labels) if labels else "It has no labels; give a number from 1."
        if not found:
            raise InputError(f"{source} has no column {name!r} to drop. {hint}")
        stays[found] = False
    return stays


def without_dropped_nodes(nodes: pd.DataFrame, drop: Sequence[str | int]) -> pd.DataFrame:
    """Remove the rows of a node table that ``drop`` names, which would otherwise be missing."""
    names = nodes.filter(["key", "node", "label"]).to_numpy()
    stays = [not any(_is_named(label, name) for label in row for name in drop) for row in names]
    return nodes[stays].reset_index(drop=True)


def _kept_regions(
    size: int, labels: Sequence[str] | None, layout: FileLayout, source: str
) -> tuple[np.ndarray, list[str] | None]:
    """Mark the regions that stay, and label them. Regions without names keep their numbers."""
    stays = mark_kept(size, labels, layout.drop, source)
    if stays.sum() < 2:
        raise InputError(f"'drop' leaves fewer than two regions of {source}.")
    if labels is None and layout.nodes is None:
        labels = [str(number + 1) for number in range(size)]
    return stays, None if labels is None else np.array(labels)[stays].tolist()
