"""Numbers as a file or an array holds them, and what the user says about how to read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prognome.data.spaces import EdgeSpace

Form = Literal["grid", "titles", "list"]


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
