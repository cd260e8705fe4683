"""Turn a study file into a dataset and the arguments of ``evaluate`` and ``simulate``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from prognome.data.dataset import Dataset
from prognome.errors import InputError
from prognome.evaluation.design import Design
from prognome.evaluation.evaluate import Evaluation, evaluate
from prognome.evaluation.problem import Models
from prognome.evaluation.runner import Runner
from prognome.imputers.catalogue import IMPUTERS, Imputer
from prognome.io.assemble import assemble
from prognome.io.checksums import Inputs, recording
from prognome.io.tables.participants import Columns
from prognome.models.catalogue import MODELS, SIX_METHODS
from prognome.simulation.missingness import PAPER_RATES, Missingness
from prognome.simulation.simulate import Simulation, simulate
from prognome.study.brain_sources import read_tasks
from prognome.study.estimators import build
from prognome.study.parse import read_study_file
from prognome.study.schema import ClusterSection, StudyFile, TargetSection
from prognome.study.table_sources import read_participants
from prognome.targets.base import Target
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import MeasureTarget


@dataclass(frozen=True, eq=False)
class Plan:
    """What a study file asks for, with the defaults filled in."""

    target: Target
    design: Design
    models: Models
    imputers: dict[str, Imputer]
    missingness: Missingness
    simulation_design: Design
    simulation_models: Models
    simulation_imputers: dict[str, Imputer]

    @property
    def labels(self) -> list[str]:
        """The columns that say who belongs together."""
        design = self.design
        return list(filter(None, [design.group, design.permute_within, design.left_out]))

    @property
    def fitted_columns(self) -> list[str]:
        """The columns that any fit depends on."""
        names = [*self.target.measures, *self.labels, *self.design.confounds, self.missingness.by]
        return list(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True, eq=False)
class Study:
    """A study whose files have been read and joined."""

    title: str
    file: StudyFile
    plan: Plan
    dataset: Dataset
    inputs: Inputs

    def on_scheduler(self, address: str | None) -> "Study":
        """Put a Dask scheduler, if one is given, in place of the file's ``[cluster]``."""
        update = {"cluster": ClusterSection(address=address)} if address else {}
        return replace(self, file=self.file.model_copy(update=update))

    def evaluate(self, runner: Runner | None = None) -> Evaluation:
        """Do the work of ``prognome run``."""
        plan = self.plan
        if not self.file.brain:
            raise InputError("The study has no [brain.NAME] section, so there is nothing to fit.")
        return evaluate(
            plan.models,
            self.dataset,
            plan.target,
            imputers=plan.imputers,
            design=plan.design,
            runner=runner,
        )

    def simulate(self, runner: Runner | None = None) -> Simulation:
        """Do the work of ``prognome simulate``."""
        plan = self.plan
        return simulate(
            plan.simulation_models,
            self.dataset,
            plan.target,
            missingness=plan.missingness,
            imputers=plan.simulation_imputers,
            design=plan.simulation_design,
            runner=runner,
        )


def load_study(path: str | Path) -> Study:
    """Read a study file and everything that it names."""
    path = Path(path)
    with recording(path.parent) as inputs:
        return _load(path, inputs)


def _load(path: Path, inputs: Inputs) -> Study:
    file = read_study_file(path)
    with _naming(path):
        if (section := file.target) is None:
            raise InputError("the key 'target' is missing. Only 'prognome predict' needs none.")
        plan = _plan(file, _target(section))
    dataset = _read_dataset(file, plan, path.parent)
    if _has_classes(section, dataset):
        with _naming(path):
            if section.auxiliary:
                raise InputError(f"'{section.measure}' holds classes, which take no 'auxiliary'.")
            plan = _plan(file, ClassTarget(str(section.measure), section.positive).settled(dataset))
    return Study(file.title or path.stem, file, plan, dataset, inputs)


def _has_classes(section: TargetSection, dataset: Dataset) -> bool:
    if not section.measure:
        return False
    column = dataset.column(section.measure)
    is_text = column.notna().any() and not pd.api.types.is_numeric_dtype(column)
    return bool(is_text or column.nunique() == 2 or section.positive is not None)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _plan(file: StudyFile, target: Target) -> Plan:
    analysis, participants = file.analysis, file.participants
    design = Design(
        **analysis.model_dump(exclude={"models", "imputers"}, exclude_none=True),
        group=file.participants.group,
        confounds=tuple(dict.fromkeys([*participants.confounds, *participants.predictors])),
        categories=file.participants.categories,
        seed=file.seed,
    )
    only_maps = all(section.gives_maps for section in file.brain.values())
    ridges = ["battery-ridge", "ridge-cpm"] if getattr(target, "auxiliary", ()) else ["ridge-cpm"]
    models = analysis.models or (["blend", *SIX_METHODS] if only_maps else ridges)
    is_paper = file.simulation.preset == "paper"
    grid = analysis.model_dump(include={"folds", "repeats"}, exclude_none=True)
    grid |= {"rates": PAPER_RATES, "trials": 100, "folds": 10, "repeats": 10} if is_paper else {}
    grid |= file.simulation.model_dump(exclude={"preset"}, exclude_none=True)
    simulation_design = replace(design, folds=grid.pop("folds", design.folds))
    recipe = (
        {"ridge-cpm": {"recipe": "paper", **file.models.get("ridge-cpm", {})}} if is_paper else {}
    )
    # Imputers are compared under a model that learns from imputed values.
    simulated = analysis.models or ["blend" if only_maps and not is_paper else "ridge-cpm"]
    return Plan(
        target,
        design,
        build("model", MODELS, models, file.models),
        build("imputer", IMPUTERS, analysis.imputers or [target.default_imputer], file.imputers),
        Missingness(**grid),
        simulation_design,
        build("model", MODELS, simulated if file.brain else [], file.models | recipe),
        build("imputer", IMPUTERS, analysis.imputers or list(IMPUTERS), file.imputers),
    )


def _target(section: TargetSection) -> Target:
    if section.latent:
        return LatentTarget(section.latent, section.auxiliary, section.scoring or "common")
    if section.before:
        if not section.after:
            raise InputError(
                "in 'target', give one of 'measure', 'latent', or 'before' with 'after'."
            )
        return ChangeTarget(section.before, section.after, section.auxiliary)
    return MeasureTarget(str(section.measure), section.auxiliary)


def _read_dataset(file: StudyFile, plan: Plan, folder: Path) -> Dataset:
    section, design = file.participants, plan.design
    measure = file.target.measure if file.target else None
    either = [measure, *design.confounds, *design.subgroups, plan.missingness.by]
    columns = Columns(
        scores=[name for name in plan.target.measures if name != measure],
        labels=plan.labels,
        either=list(filter(None, either)),
        missing=section.missing,
        not_missing=section.not_missing,
    )
    participants = read_participants(section, folder, columns)
    tasks = read_tasks(file, folder, participants, {})
    return assemble(participants, columns, tasks, list(map(str, section.exclude)))
