"""Reduce one run's matrix or vector to its edges, as the user says it should be read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from prognome.data.labels import are_positions, numbers_in, respelled
from prognome.data.shapes import (
    ORDERS,
    count_nodes,
    from_lower,
    holds_a_matrix,
    holds_diagonal,
    is_flat_square,
    is_symmetric,
    square,
    upper,
    without_counter,
)
from prognome.data.spaces import EdgeSpace
from prognome.data.spaces.base import Reading
from prognome.errors import InputError, listed

Form = Literal["grid", "titles", "list"]
# Atlases reach about 1,100 regions; a dense CIFTI connectome has 91,282.
MAX_NODES = 4000


@dataclass(frozen=True, eq=False)
class Numbers:
    """One run of one person: a matrix, a vector of edges, or time series.

    Attributes
    ----------
    source : str
        The file, for messages and for the conventions that its name follows.
    values : ndarray
    columns, rows : sequence of str, optional
        The labels that the file gives.
    scale : {"r", "z", "covariance", "counts"}, optional
        What the file's format says the values are.
    time_in_rows : bool
        Whether the format says that each row is a time point.
    n_time_points : int, optional
        For correlations made here, the length of the series.
    form : {"grid", "titles", "list"}
        Whether the file holds it so, or it was made from titled edges or from a list of edges.
    is_ordered : bool
        Whether the file says in which order the regions are.
    """

    source: str
    values: np.ndarray
    columns: Sequence[str] | None = None
    rows: Sequence[str] | None = None
    scale: str | None = None
    time_in_rows: bool = False
    n_time_points: int | None = None
    form: Form = "grid"
    is_ordered: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class FileLayout:
    """The keys of a ``[brain]`` section that concern connectomes; see docs/formats.md."""

    is_series: bool = False
    nodes: pd.DataFrame | None = None
    atlas: str | None = None  # what to call the atlas, if the nodes come from an image
    ids: Sequence[str] | None = None
    variable: str | None = None
    task: int | None = None
    values: str | None = None
    edge_order: str | None = None
    rows: str | None = None
    directions: str | None = None
    drop: Sequence[str | int] = ()
    zeros_are_missing: bool | None = None  # None: for correlations, but not for counts
    id_column: str = "participant_id"
    known_ids: Sequence[str] = ()  # the tables', by which a file's own ids are recognised
    is_prognome_stack: bool = False  # meant for Fisher z, but people keep tractography in it
    notes: Sequence[str] = ()
    methods: Sequence[str] = ()  # sentences on where the nodes came from
    where: str = "its [brain] section"  # for messages: where the user would add a key
    trained: EdgeSpace | None = None  # for new people, so that no choice depends on who is read
    titles: Sequence[str] = ()  # of a table's edges, in the order of the features

    @property
    def old_model(self) -> EdgeSpace | None:
        """The model's space, if it is from before titles and row numbers were looked at."""
        return self.trained if self.trained and self.trained.reading.titles is None else None


# By id, a function that reads that person's runs.
Source = Mapping[str, Callable[[], list[Numbers]]]


@dataclass(frozen=True, eq=False)
class Triangle:
    """One run's edges in the order of ``numpy.triu_indices``, on the file's own scale."""

    source: str
    edges: np.ndarray
    n_nodes: int
    labels: Sequence[str] | None
    scale: str | None
    unit_diagonal: bool = False
    form: Form = "grid"
    is_ordered: bool = True

    def matrix(self) -> np.ndarray:
        """Return the symmetric matrix, with NaN on its diagonal."""
        return square(self.edges, self.n_nodes, np.nan)

    def placed(self, places: np.ndarray, n_nodes: int) -> "Triangle":
        """Move its nodes to their places among others, which only a list knows to have no edge."""
        matrix = np.full((n_nodes, n_nodes), 0 if self.form == "list" else np.nan, np.float32)
        matrix[np.ix_(places, places)] = self.matrix()
        return replace(self, edges=upper(matrix), n_nodes=n_nodes)


def to_triangle(numbers: Numbers, layout: FileLayout) -> Triangle:
    """Drop the diagonal, after taking what it tells about the scale."""
    values, source = np.squeeze(numbers.values), numbers.source
    scale = numbers.scale if layout.is_series else layout.values or numbers.scale
    trained = layout.trained.reading if layout.trained else None
    if values.ndim == 1:
        if not _is_square(values, layout):
            return _from_vector(
                values, source, scale or _as_trained(trained, False), layout.edge_order
            )
        values = values.reshape(math.isqrt(len(values)), -1)
    if values.ndim == 2 and np.isnan(values[values.shape[1] :]).all():  # a spreadsheet's empty rows
        values = values[: values.shape[1]]
    labels, rows = numbers.columns or numbers.rows, numbers.rows or ()
    if len(set(rows)) == len(values) and not (numbers_in(rows) or layout.old_model):
        labels = rows if are_positions(labels) else labels  # pandas and R title columns 0 or V1
    if values.ndim == 2 and numbers.form == "grid" and not (layout.drop or layout.old_model):
        values, labels = without_counter(values, labels)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        advice = (
            "It holds one, with further rows or columns; save the matrix alone."
            if values.ndim == 2 and holds_a_matrix(values)
            else "If it holds time series, name it under 'timeseries' in a study file. If it "
            "holds the edges of several bands or tasks, save each by itself."
        )
        raise InputError(
            f"{source} has shape {values.shape}, which is not a square matrix. {advice}"
        )
    require_few_nodes(len(values), source)
    if labels and numbers.rows and not is_symmetric(values):
        values = _rows_as_columns(values, numbers.rows, labels, source)
    with np.errstate(all="ignore"):
        values = _symmetric(values.astype(np.float64), source, layout)
        diagonal = values.diagonal()
        is_unit = _is_unit(diagonal)
        scale = scale or _as_trained(trained, is_unit)
        if scale == "covariance":
            values, scale = values / np.sqrt(np.outer(diagonal, diagonal)), "r"
        elif scale is None and _looks_like_covariance(values):
            raise InputError(
                f'{source} looks like a covariance matrix. Add values = "covariance" to '
                f"{layout.where} to turn it into correlations. To use it as it is, add "
                'values = "z", or values = "counts" for tractography.'
            )
        form = numbers.form, numbers.is_ordered
        return Triangle(source, upper(values), len(values), labels, scale, is_unit, *form)


def _rows_as_columns(
    matrix: np.ndarray, rows: Sequence[str], columns: Sequence[str], source: str
) -> np.ndarray:
    """A pivot may sort only one axis. That of a triangle also lacks one node on each."""
    row_of = {label: row for row, label in enumerate(respelled(rows, columns))}
    if sorted(row_of) == sorted(columns):
        return matrix[[row_of[label] for label in columns]]
    is_half = np.isnan(matrix).sum() >= math.comb(len(matrix), 2)
    has_edges_on_diagonal = len(np.unique(matrix.diagonal())) > 1
    if len(unshared := {*row_of} ^ {*columns}) == 2 and is_half and has_edges_on_diagonal:
        raise InputError(
            f"{source} has {listed(sorted(unshared))} only as a row or only as a column. Save the "
            "whole matrix, or a list with a row for each edge (node, node, weight)."
        )
    return matrix


def _is_square(values: np.ndarray, layout: FileLayout) -> bool:
    side, n_nodes, old = math.isqrt(len(values)), count_nodes(len(values)), layout.old_model
    if side**2 != len(values) or (old and layout.edge_order and old.n_nodes == n_nodes):
        return False
    may_be_triangle = layout.edge_order and n_nodes
    is_likely = layout.directions or is_symmetric(values.reshape(side, side))
    return is_flat_square(values) or bool(is_likely and not may_be_triangle)


def require_few_nodes(n_nodes: int, source: Path | str) -> None:
    """Refuse a connectome that has not been reduced to regions."""
    if n_nodes > MAX_NODES:
        raise InputError(
            f"{source} has {n_nodes:,} nodes; the limit is {MAX_NODES:,}. Parcellate it with an "
            "atlas first (for CIFTI, wb_command -cifti-parcellate)."
        )


def _is_unit(diagonal: np.ndarray) -> bool:
    alive = diagonal[~np.isnan(diagonal) & (diagonal != 0)]
    return len(alive) > 0 and bool(np.allclose(alive, 1, atol=1e-4))


def _as_trained(trained: Reading | None, is_unit: bool) -> str | None:
    """Read a new person's matrix as the training matrices were, if it looks like them."""
    if trained and trained.kind == "counts":
        return "counts"
    if trained and trained.diagonal == ("ones" if is_unit else "other"):
        return trained.taken_as
    return "r" if trained and is_unit else None


def _from_vector(values: np.ndarray, source: str, scale: str | None, order: str | None) -> Triangle:
    if not (n_nodes := count_nodes(len(values))):
        raise InputError(
            f"{source} has {len(values)} values, which are not the edges of any matrix."
        )
    if order is None:
        raise InputError(
            f"{source} is a vector of {len(values)} edges in an unknown order; the wrong one would "
            f"predict as well but mislabel them. Add {ORDERS}. The vector must not hold the "
            "diagonal."
        )
    require_few_nodes(n_nodes, source)
    if holds_diagonal(values, n_nodes - 1, order):
        raise InputError(
            f"{source} seems to hold the diagonal. Save it without (nilearn: "
            "discard_diagonal=True)."
        )
    return Triangle(source, from_lower(values) if order == "tril" else values, n_nodes, None, scale)


def _symmetric(matrix: np.ndarray, source: str, layout: FileLayout) -> np.ndarray:
    """Accept a symmetric matrix, one with a single triangle filled, or two directions' mean."""
    if not np.nan_to_num(upper(matrix.T)).any():
        return matrix
    if not np.nan_to_num(upper(matrix)).any():
        return matrix.T
    if layout.directions:
        return (matrix + matrix.T) / 2
    if is_symmetric(matrix):
        return matrix
    raise InputError(
        f"{source} is not symmetric: it has a value for each direction, as from probabilistic "
        'tractography or gPPI. To use the mean of the two, add directions = "average" to '
        f"{layout.where}."
    )


def _looks_like_covariance(matrix: np.ndarray) -> bool:
    variances = matrix.diagonal()
    known = variances[np.isfinite(variances) & (variances != 0)]
    if len(known) < 2 or known.min() <= 0 or np.ptp(known) < 1e-3 * known.max():
        return False
    if not np.nan_to_num(matrix % 1).any():  # streamlines, with those inside each region
        return False
    return not (matrix**2 > 1.001 * np.outer(variances, variances)).any()
