"""The keys of a study file's ``[brain.NAME]`` sections."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from prognome.data.choices import Directions, EdgeOrder, Values, Zeros
from prognome.errors import suggestion
from prognome.readers.patterns import ENTITIES
from prognome.study.section import PathText, Section

Positive = Annotated[float, Field(gt=0)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class MaskSection(Section):
    """``mask = { atlas = ..., labels = ... }`` or ``mask = { spheres = ..., radius = ... }``."""

    atlas: PathText | None = None
    labels: Annotated[list[int | str], Field(min_length=1)] | None = None
    spheres: list[list[Finite]] | None = None
    radius: Annotated[Finite, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.model_fields_set not in ({"atlas"}, {"atlas", "labels"}, {"spheres", "radius"}):
            raise ValueError("give 'atlas' with any 'labels', or 'spheres' with a 'radius' in mm")
        if self.spheres is not None and set(map(len, self.spheres)) != {3}:
            raise ValueError("give each sphere as x, y and z in mm: spheres = [[-42, -58, -16]]")
        return self


def _entity(name: str) -> str:
    if name not in ENTITIES:
        raise ValueError(
            f"'{name}' is not a part of a BIDS name that is compared. {suggestion(name, ENTITIES)}"
        )
    return name


_EDGE_KEYS = {"nodes", "runs", "zeros", "drop"}
_STACK_KEYS = {"ids", "variable"}
_BOLD_KEYS = {"confounds", "confound_columns", "tr", "high_pass", "smoothing", "runs"}
_KEYS_BY_KIND = {
    "connectomes": {"values", "edge_order", "directions", "task", *_EDGE_KEYS, *_STACK_KEYS},
    "timeseries": {"rows", *_EDGE_KEYS, *_STACK_KEYS},
    "maps": {"mask", "volume", "ids", "zeros"},
    "table": {"columns", "drop", "missing", "zeros"},
    "change": {"keep"},
    "bold with atlas": {"atlas", "low_pass", *_EDGE_KEYS, *_BOLD_KEYS},
    "bold with events": {"events", "contrast", "start_time", "mask", "zeros", *_BOLD_KEYS},
}


class BrainSection(Section):
    """``[brain.NAME]``."""

    connectomes: PathText | None = None
    timeseries: PathText | None = None
    maps: PathText | None = None
    bold: PathText | None = None
    table: PathText | Annotated[list[PathText], Field(min_length=1)] | None = None
    change: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    keep: list[str] = []
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    missing: list[float | str] | None = None
    nodes: PathText | None = None
    mask: MaskSection | PathText | None = None
    zeros: Zeros | None = None
    ids: PathText | list[str | int] | None = None
    variable: str | None = None
    task: int | None = None
    volume: int | str | None = None
    values: Values | None = None
    edge_order: EdgeOrder | None = None
    rows: Literal["time", "nodes"] | None = None
    runs: Literal["average"] | None = None
    directions: Directions | None = None
    drop: list[str | Annotated[int, Field(ge=1)]] = []
    may_differ: list[Annotated[str, AfterValidator(_entity)]] = []
    atlas: PathText | None = None
    events: PathText | None = None
    contrast: str | None = None
    confounds: PathText | None = None
    confound_columns: list[str] | None = None
    tr: Positive | None = None
    start_time: Finite | None = None
    high_pass: Positive | None = None
    low_pass: Positive | None = None
    smoothing: Positive | None = None

    @property
    def pattern(self) -> str:
        """The file or files of the task, unless they are tables."""
        return self.connectomes or self.timeseries or self.maps or self.bold or ""

    @property
    def tables(self) -> list[str]:
        """Its tables of regional measures."""
        return [self.table] if isinstance(self.table, str) else self.table or []

    @property
    def gives_maps(self) -> bool:
        """Whether its features are voxels and not edges."""
        return bool(self.maps or self.events)

    @model_validator(mode="after")
    def _keys_belong_together(self) -> Self:
        kinds = self.model_fields_set & {"connectomes", "timeseries", "maps", "bold", "table"}
        if self.change:
            kinds.add("change")
            if len(set(self.change)) < 2 or not set(self.keep) <= set(self.change):
                raise ValueError("'change' names two different tasks, and 'keep' one or both")
        if len(kinds) != 1:
            raise ValueError("give one of 'connectomes', 'timeseries', 'maps', 'bold' or 'table'")
        (kind,) = kinds
        if self.bold:
            if not (self.atlas or (self.events and self.contrast)):
                raise ValueError("'bold' needs an 'atlas', or 'events' and a 'contrast'")
            kind += " with atlas" if self.atlas else " with events"
        if stray := self.model_fields_set - kinds - {"may_differ"} - _KEYS_BY_KIND[kind]:
            raise ValueError(f"'{min(stray)}' does not go with {kind}")
        if any("{id}" in path or "*" in path for path in self.tables):
            raise ValueError(
                "'table' takes files with a row per person, each by its whole name, such as "
                '["lh.tsv", "rh.tsv"]'
            )
        if "{id}" not in self.pattern and (self.bold or "*" in self.pattern):
            raise ValueError('a file per person needs a pattern with {id}, such as "{id}_*.nii.gz"')
        if "{id}" in self.pattern and self.ids:
            raise ValueError("'ids' is for one file that holds everyone")
        return self
