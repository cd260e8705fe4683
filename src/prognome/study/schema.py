"""The keys of a study file, and the settings that they stand for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from prognome.data.choices import MASK_KEYS, Directions, EdgeOrder, Values, Zeros
from prognome.engine.design import Design, Level, require_few_outcomes
from prognome.errors import InputError, suggestion
from prognome.readers.patterns import ENTITIES
from prognome.readers.tables.rules import Rule, readable
from prognome.simulation.missingness import PAPER_RATES, Missingness

BACKSLASH_ADVICE = "Write paths with forward slashes, or in single quotes."
FORMAT_VERSION = 4
_NAMING = ("measure", "after", "before", "time", "event")


def _plain_path(text: str) -> str:
    """Turn backslashes into slashes, and refuse any that TOML has already misread."""
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError(f"a backslash in it was read as a control character. {BACKSLASH_ADVICE}")
    return text.strip().replace("\\", "/")


_Item = TypeVar("_Item")
Some = Annotated[list[_Item], Field(min_length=1)]
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[Text, AfterValidator(_plain_path)]
Positive = Annotated[float, Field(gt=0)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Names = str | Some[str]
Better = Literal["higher", "lower"]


class FileSection(BaseModel):
    """A mistyped key, or ``true`` for a number, is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class MaskSection(FileSection):
    """``mask = { atlas = ..., labels = ... }`` or ``mask = { spheres = ..., radius = ... }``."""

    atlas: PathText | None = None
    labels: Some[int | str] | None = None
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


class BrainSection(FileSection):
    """``[brain.NAME]``."""

    connectomes: PathText | None = None
    timeseries: PathText | None = None
    maps: PathText | None = None
    bold: PathText | None = None
    table: PathText | Some[PathText] | None = None
    change: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    keep: list[str] = []
    columns: Some[str] | None = None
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
    drop: list[str | Count] = []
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
        return _listed(self.table)

    @property
    def mask_source(self) -> str | None:
        """The file or the atlas that its mask comes from."""
        return self.mask.atlas if isinstance(self.mask, MaskSection) else self.mask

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


class ParticipantsSection(FileSection):
    """``[participants]``."""

    table: PathText | Some[PathText]
    id: Text = "participant_id"
    sheet: str | None = None
    visit: str | None = None
    include: Annotated[list[str], AfterValidator(readable)] = []
    exclude: list[str | int] = []
    missing: list[int | float | str] | dict[str, list[int | float | str]] = []
    not_missing: list[int | float] = []
    decimal: Literal[".", ","] | None = None
    group: str | None = None
    independent: bool = False  # only for new people
    site: str | None = None
    confounds: list[str] = []
    predictors: list[str] = []
    categories: list[str] = []
    quantities: list[str] = []
    accept_extremes: list[str | int | float] = []

    def table_paths(self, folder: Path) -> list[Path]:
        """Return the tables' files. A BIDS folder stands for its ``participants.tsv``."""
        paths = [folder / text for text in _listed(self.table)]
        return [path / "participants.tsv" if path.is_dir() else path for path in paths]

    @property
    def rules(self) -> list[Rule]:
        """Those of ``include``."""
        return [Rule.parse(text) for text in self.include]


class TargetSection(FileSection):
    """``[target]``. With several outcomes, a key may be a table that has a value for each."""

    measure: Names | None = None
    positive: Level | dict[str, Level] | None = None
    time: Names | None = None
    event: Names | None = None
    horizon: Positive | dict[str, Positive] | None = None
    latent: list[str] | None = None
    before: Names | None = None
    after: Names | None = None
    adjust_baseline: bool = True
    entry_cut_off: bool | None = None
    auxiliary: list[str] = []
    scoring: Literal["common", "paper"] | None = None
    better: Better | dict[str, Better] | None = None
    range: list[float] | dict[str, list[float]] | None = None
    responder: str | float | dict[str, str | float] | None = None
    remission: float | dict[str, float] | None = None
    remission_name: str | dict[str, str] | None = None
    related: Names | None = None  # only for new people
    arm: str | None = None
    control: Level | list[Level] | None = None
    treatment: Level | list[Level] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        has_measures = bool(self.measure or self.time or self.event)
        kinds = [has_measures, bool(self.latent), bool(self.before or self.after)]
        kinds.append(bool(self.related) and not any(kinds))
        if sum(kinds) != 1 or (self.after and not self.before):
            raise ValueError(
                "give one of 'measure', 'latent', 'before' with 'after', or 'time' with 'event'"
            )
        if self.event and not self.time:
            raise ValueError("'event' goes with 'time'. Name the column of times in that key")
        if len(_listed(self.time)) != len(_listed(self.event)):
            raise ValueError(
                "each 'time' needs an 'event': a column with 1 if it happened then, and 0 if the "
                "person was censored"
            )
        if self.horizon is not None and not self.time:
            raise ValueError("'horizon' goes with 'time' and 'event'")
        if self.positive is not None and not has_measures:
            raise ValueError("'positive' goes with a 'measure' that has two classes, or an 'event'")
        for key in ("adjust_baseline", "entry_cut_off"):
            if key in self.model_fields_set and not self.before:
                raise ValueError(f"'{key}' goes with 'before' and 'after'")
        if self.scoring and not self.latent:
            raise ValueError("'scoring' goes with 'latent'")
        if self.after and len(_listed(self.before)) != len(_listed(self.after)):
            raise ValueError("'before' and 'after' must list the same number of columns, in pairs")
        count = len(_listed(self.measure or self.after)) + len(_listed(self.time))
        require_few_outcomes(count)
        columns = [name for key in _NAMING for name in _listed(getattr(self, key))]
        for key, value in self.model_dump().items():
            if isinstance(value, dict) and (stray := set(value) - set(columns)):
                raise ValueError(f"'{key}' names '{min(stray)}', which is not one of the outcomes")
        timed = {*_listed(self.time), *_listed(self.event)}
        if isinstance(self.horizon, dict) and (stray := set(self.horizon) - timed):
            raise ValueError(f"'horizon' names '{min(stray)}', which is not under 'time'")
        if count > 1 and not isinstance(self.positive, dict | None):
            raise ValueError(
                "with several outcomes, say whose class 'positive' is, as in "
                'positive = { diagnosis = "autism" }'
            )
        return self

    def by_outcome(self) -> list[dict[str, Any]]:
        """Return the keys that each outcome would have in a study of its own."""
        keys, found = self.model_dump(), []
        # Measures may stand beside times, and come first.
        names: dict[str, list[Any]] = {key: _listed(keys[key]) for key in _NAMING}
        names |= {
            key: [None] * len(names["measure"]) + names[key]
            for key in ("time", "event")
            if self.time
        }
        for named in [*zip_longest(*names.values())] or [(None,) * len(_NAMING)]:
            values = {
                key: next((value[name] for name in named if name in value), None)
                for key, value in keys.items()
                if isinstance(value, dict)
            }
            found.append(keys | values | dict(zip(_NAMING, named, strict=True)))
        if isinstance(self.remission_name, str) and self.remission not in (None, {}):
            for each in (each for each in found if each["remission"] is None):
                each["remission_name"] = None  # one name is for the outcomes that have a cut-off
        for each in found if len(found) > 1 else ():  # one outcome may help to impute another
            each["auxiliary"] = [n for n in self.auxiliary if n not in map(each.get, _NAMING)]
        return [each | {"is_alone": len(found) == 1} for each in found]


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


class AnalysisSection(FileSection):
    """``[analysis]``. Ranges and defaults are those of :class:`prognome.Design`."""

    models: Some[str] | None = None
    imputers: Some[str] | None = None
    folds: int | str | None = None
    repeats: int | None = None
    permutations: int | None = None
    permute: str | None = None
    permute_within: str | None = None
    subgroups: list[str] = []
    missing_scans: str | None = None
    harmonise: bool | None = None
    lesion_size: bool | None = None
    intervals: bool | None = None
    learning_curve: bool | None = None
    consensus: float | None = None
    lesions: str | bool | None = None


class SimulationSection(FileSection):
    """``[simulation]``. Ranges and defaults are those of :class:`prognome.Missingness`."""

    preset: Literal["paper"] | None = None
    mechanism: str | list[str] | None = None
    rates: list[float] | None = None
    trials: int | None = None
    folds: int | str | None = None
    repeats: int | None = None
    by: str | None = None
    visits: list[str] | None = None
    strength: float | None = None
    targets: list[str] | None = None


def _matching(pattern: str, example: str) -> AfterValidator:
    """Text that goes into a job script must have no way to be read as a command."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f'write it like "{example}"')
        return text

    return AfterValidator(check)


_NAME = r"\w[\w.,:-]*"


class SlurmSection(FileSection):
    """``[cluster.slurm]``. Cores, memory and walltime are those of each job."""

    jobs: Count
    cores: Count
    memory: Annotated[str, _matching(r"[1-9]\d*(\.\d+)? ?[MGT](i?B)?", "32GB")]
    walltime: Annotated[str, _matching(r"(\d+-)?\d+(:\d\d){0,2}", "04:00:00")] = "04:00:00"
    queue: Annotated[str, _matching(_NAME, "normal")] | None = None
    account: Annotated[str, _matching(_NAME, "my_lab")] | None = None
    interface: Annotated[str, _matching(_NAME, "ib0")] | None = None
    directives: list[
        Annotated[str, _matching(r"--[\w-]+(=[\w.,:/@%&|\[\]-]+)?", "--qos=long")]
    ] = []


class ClusterSection(FileSection):
    """``[cluster]``."""

    address: Text | None = None
    slurm: SlurmSection | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.address) == bool(self.slurm):
            raise ValueError("give an 'address' or a [cluster.slurm] section")
        return self


class StudyFile(FileSection):
    """A whole study file."""

    version: int = FORMAT_VERSION
    title: str | None = None
    simulated: bool = False
    seed: int = 0
    cache: PathText = ".prognome-cache"
    participants: ParticipantsSection
    brain: dict[str, BrainSection] = {}
    target: TargetSection | None = None  # new people need none
    analysis: AnalysisSection = AnalysisSection()
    models: dict[str, dict[str, Any]] = {}
    imputers: dict[str, dict[str, Any]] = {}
    simulation: SimulationSection = SimulationSection()
    cluster: ClusterSection | None = None

    @property
    def outcome_keys(self) -> list[dict[str, Any]]:
        """For each outcome, the keys from which a kind of target tells whether it is meant."""
        outcomes = self.target.by_outcome() if self.target else []
        kinds = self.participants.model_dump(include={"quantities", "categories"})
        return [keys | kinds for keys in outcomes]

    @property
    def has_features(self) -> bool:
        """Whether there is anything to predict from."""
        return bool(self.brain or self.participants.predictors)

    @property
    def pairs_by_position(self) -> bool:
        """Whether every task is the table itself, or a stack in the order of its rows."""
        tasks = [task for task in self.brain.values() if not task.change]
        own = [Path(text) for text in _listed(self.participants.table)]
        return bool(tasks) and all(
            task.ids == "table" or [*map(Path, task.tables)] == own for task in tasks
        )

    def design(self) -> Design:
        """Return how to cross-validate and test."""
        keys = self.analysis.model_dump(exclude={"models", "imputers"}, exclude_none=True)
        if self.target:
            keys |= self.target.model_dump(include={"arm", "control", "treatment"})
        return self._design(keys)

    def design_for_new_people(self) -> Design:
        """Return the settings that matter to a model which is not refitted."""
        wanted = {"permutations", "permute_within", "subgroups"}
        return self._design(self.analysis.model_dump(include=wanted))

    def _design(self, keys: dict[str, Any]) -> Design:
        people = self.participants
        roles = {"group", "site", "confounds", "predictors", "categories", "quantities"}
        # A value that is said not to be a code is real.
        real = [*people.accept_extremes, *people.not_missing]
        return Design(
            **keys, **people.model_dump(include=roles), accept_extremes=real, seed=self.seed
        )

    def simulation_settings(self) -> tuple[Missingness, Design]:
        """Return which scores a simulation hides, and how it cross-validates."""
        grid = self.analysis.model_dump(include={"folds", "repeats"}, exclude_none=True)
        if self.simulation.preset == "paper":
            grid |= {"rates": PAPER_RATES, "trials": 100, "folds": 10, "repeats": 10}
        grid |= self.simulation.model_dump(exclude={"preset"}, exclude_none=True)
        design = self.design()
        design = replace(design, folds=grid.pop("folds", design.folds))
        return Missingness(**grid), design

    def masks(self, folder: Path) -> Iterator[tuple[str, str, Any]]:
        """Yield the model, the key, and the file or the edges of each mask of a ``mask`` model."""
        for name, keys in self.models.items():
            for key in MASK_KEYS if keys.get("model", name) == "mask" else ():
                if isinstance(given := keys.get(key), str):
                    try:
                        given = folder / _plain_path(given)
                    except ValueError as error:
                        raise InputError(f"in 'models.{name}.{key}', {error}") from error
                if given is not None:
                    yield name, key, given
