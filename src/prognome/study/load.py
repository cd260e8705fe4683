"""Read a study file, and the people and scans that it names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from prognome.data.dataset import Dataset
from prognome.errors import InputError
from prognome.evaluation.evaluate import Evaluation, evaluate
from prognome.evaluation.runner import Runner
from prognome.io.assemble import assemble
from prognome.io.checksums import Inputs, recording
from prognome.io.tables.participants import Columns
from prognome.simulation.simulate import Simulation, simulate
from prognome.study.brain_sources import read_tasks
from prognome.study.parse import read_study_file
from prognome.study.plan import Plan, make_plan, make_target
from prognome.study.schema import ClusterSection, StudyFile, TargetSection
from prognome.study.table_sources import read_participants
from prognome.targets.classes import ClassTarget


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
        plan = make_plan(file, make_target(section))
    dataset = _read_dataset(file, plan, path.parent)
    if _has_classes(section, dataset):
        with _naming(path):
            if section.auxiliary:
                raise InputError(f"'{section.measure}' holds classes, which take no 'auxiliary'.")
            plan = make_plan(
                file, ClassTarget(str(section.measure), section.positive).settled(dataset)
            )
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
