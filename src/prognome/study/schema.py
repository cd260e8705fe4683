"""The keys of a study file."""

import re
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from prognome.engine.design import require_few_outcomes
from prognome.readers.tables.rules import Rule, readable
from prognome.study.brain_schema import BrainSection
from prognome.study.section import PathText, Section

FORMAT_VERSION = 4
_NAMING = ("measure", "after", "before")
Parameters = dict[str, dict[str, Any]]


class ParticipantsSection(Section):
    """``[participants]``."""

    table: PathText | Annotated[list[PathText], Field(min_length=1)]
    id: Annotated[str, Field(min_length=1)] = "participant_id"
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
    def real_extremes(self) -> list[str | float]:
        """What may lie far from the rest. A value that is said not to be a code is real."""
        return [*self.accept_extremes, *self.not_missing]

    @property
    def rules(self) -> list[Rule]:
        """Those of ``include``."""
        return [Rule.parse(text) for text in self.include]


Names = str | Annotated[list[str], Field(min_length=1)]
Level = str | int | float | bool
Better = Literal["higher", "lower"]


class TargetSection(Section):
    """``[target]``. With several outcomes, a key may be a table that has a value for each."""

    measure: Names | None = None
    positive: Level | dict[str, Level] | None = None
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
    related: Names | None = None  # only for new people
    arm: str | None = None
    control: Level | list[Level] | None = None
    treatment: Level | list[Level] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [bool(self.measure), bool(self.latent), bool(self.before or self.after)]
        kinds.append(bool(self.related) and not any(kinds))
        if sum(kinds) != 1 or (self.after and not self.before):
            raise ValueError("give one of 'measure', 'latent', or 'before' with 'after'")
        if self.positive is not None and not self.measure:
            raise ValueError("'positive' goes with a 'measure' that has two classes")
        for key in ("adjust_baseline", "entry_cut_off"):
            if key in self.model_fields_set and not self.before:
                raise ValueError(f"'{key}' goes with 'before' and 'after'")
        if self.scoring and not self.latent:
            raise ValueError("'scoring' goes with 'latent'")
        if self.after and len(_listed(self.before)) != len(_listed(self.after)):
            raise ValueError("'before' and 'after' must list the same number of columns, in pairs")
        require_few_outcomes(len(_listed(self.measure or self.after)))
        columns = [*_listed(self.measure), *_listed(self.before), *_listed(self.after)]
        for key, value in self.model_dump().items():
            if isinstance(value, dict) and (stray := set(value) - set(columns)):
                raise ValueError(f"'{key}' names '{min(stray)}', which is not one of the outcomes")
        if len(_listed(self.measure)) > 1 and not isinstance(self.positive, dict | None):
            raise ValueError(
                "with several outcomes, say whose class 'positive' is, as in "
                'positive = { diagnosis = "autism" }'
            )
        return self

    def by_outcome(self) -> list[dict[str, Any]]:
        """Return the keys that each outcome would have in a study of its own."""
        keys, found = self.model_dump(), []
        for named in [*zip_longest(*(_listed(keys[key]) for key in _NAMING))] or [(None,) * 3]:
            values = {
                key: next((value[name] for name in named if name in value), None)
                for key, value in keys.items()
                if isinstance(value, dict)
            }
            found.append(keys | values | dict(zip(_NAMING, named, strict=True)))
        for each in found if len(found) > 1 else ():  # one outcome may help to impute another
            each["auxiliary"] = [n for n in self.auxiliary if n not in map(each.get, _NAMING)]
        return [each | {"is_alone": len(found) == 1} for each in found]


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []


class AnalysisSection(Section):
    """``[analysis]``. Ranges and defaults are those of :class:`prognome.Design`."""

    models: Annotated[list[str], Field(min_length=1)] | None = None
    imputers: Annotated[list[str], Field(min_length=1)] | None = None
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


class SimulationSection(Section):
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


Count = Annotated[int, Field(ge=1)]
_NAME = r"\w[\w.,:-]*"


class SlurmSection(Section):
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


class ClusterSection(Section):
    """``[cluster]``."""

    address: Annotated[str, Field(min_length=1)] | None = None
    slurm: SlurmSection | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.address) == bool(self.slurm):
            raise ValueError("give an 'address' or a [cluster.slurm] section")
        return self


class StudyFile(Section):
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
    models: Parameters = {}
    imputers: Parameters = {}
    simulation: SimulationSection = SimulationSection()
    cluster: ClusterSection | None = None

    @property
    def outcome_keys(self) -> list[dict[str, Any]]:
        """For each outcome, the keys from which a kind of target tells whether it is meant."""
        outcomes = self.target.by_outcome() if self.target else []
        return [keys | {"quantities": self.participants.quantities} for keys in outcomes]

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
