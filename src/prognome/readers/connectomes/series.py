"""Turn regions' time series into a matrix of correlations."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prognome.data.connectomes.edge_lists import as_list
from prognome.data.connectomes.triangles import FileLayout, Numbers, require_few_nodes
from prognome.data.labels import are_positions, counts_rows
from prognome.data.shapes import holds_a_matrix
from prognome.errors import InputError, counted, listed
from prognome.readers.connectomes.dropping import kept_regions
from prognome.readers.connectomes.text import read_grid

MIN_TIME_POINTS = 10
# Both are notes, and sentences of a methods section.
BLANK = "Time points that were blank for every region were left out."
FLAGGED = "Volumes that XCP-D flagged as outliers were left out."


def correlate(series: Numbers, layout: FileLayout, events: set[str]) -> Numbers:
    """Return Pearson correlations. A region that is flat or has gaps gets NaN."""
    if series.values.ndim != 2 or min(series.values.shape) < 2:
        raise InputError(
            f"{series.source} has shape {series.values.shape}; time series have two axes."
        )
    if series.form == "list" or as_list(series):
        raise InputError(
            f"{series.source} is a list of edges (node, node, weight), not time series. Name a "
            "file per person under 'connectomes'."
        )
    if holds_a_matrix(series.values):
        raise InputError(
            f"{series.source} holds a matrix of connections, not time series. Name it under "
            "'connectomes'."
        )
    in_rows = _time_is_in_rows(series, layout)
    values, labels = (series.values, series.columns) if in_rows else (series.values.T, series.rows)
    if layout.drop:
        stays, labels = kept_regions(values.shape[1], labels, layout, series.source)
        values = values[:, stays]
    require_few_nodes(values.shape[1], series.source)
    if not (layout.old_model and layout.old_model.n_nodes == values.shape[1]):
        values, labels = _without_clocks(values, labels, series.source, events)
    scrubbed = np.isnan(values).all(axis=1)
    if scrubbed.any():
        events.add(BLANK)
    if (flagged := _outliers(Path(series.source), len(values))) is not None:
        scrubbed = scrubbed | flagged
        events.add(FLAGGED)
    values = values[~scrubbed].astype(np.float64)
    if len(values) < MIN_TIME_POINTS and not scrubbed.all():
        raise InputError(
            f"{series.source} has {counted(len(values), 'usable time point')} of "
            f"{values.shape[1]} regions; at least {MIN_TIME_POINTS} are needed."
        )
    with np.errstate(all="ignore"):
        centred = values - values.sum(axis=0) / len(values)
        lengths = np.linalg.norm(centred, axis=0)
        unit = centred / np.where(lengths > 1e-10 * np.linalg.norm(values, axis=0), lengths, np.nan)
        matrix = (
            np.clip(unit.T @ unit, -1, 1) if len(values) else np.full((len(lengths),) * 2, np.nan)
        )
    return Numbers(series.source, matrix, labels, scale="r", n_time_points=len(values))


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
    names = listed(f"'{labels[at]}'" if labels else f"series {at + 1}" for at in clocks)
    events.add(f"Frame numbers or times were found among the regions, and left out: {names}.")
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
    entities = re.match(r"(sub-.*?)_(space|seg|atlas)-.*_timeseries\b", path.name)
    names = (
        [f"{entities[1]}_{desc}outliers.tsv" for desc in ("", "desc-abcc_", "desc-dcan_")]
        if entities
        else []
    )
    present = [path.with_name(name) for name in names if path.with_name(name).is_file()]
    flags = read_grid(present[0]).values[:, 0] if present else np.empty(0)
    return flags > 0 if len(flags) == n_volumes else None
