"""Run a study and write its folder of results."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from prognome.engine.runner import Runner
from prognome.errors import InputError
from prognome.planning.plan import PowerPlan
from prognome.planning.scenarios import Scenarios
from prognome.plotting.picture import Format
from prognome.prediction.predictor import Predictor
from prognome.prediction.result import Prediction
from prognome.prediction.training import train_each, why_no_model
from prognome.report.each_person import page_files
from prognome.report.writing import report_files, write_report
from prognome.results import feature_tables
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation
from prognome.storage import brain_files
from prognome.storage.manifest import Identity
from prognome.storage.model_file import save_model
from prognome.storage.result_file import (
    INPUTS,
    MODEL,
    REPORT,
    RESULT,
    Result,
    result_files,
    table_files,
)
from prognome.storage.result_folder import ResultFolder
from prognome.storage.writers import Writer, task_labels, tsv
from prognome.study import identities
from prognome.study.clusters import connect
from prognome.study.load import PilotStudy, Study
from prognome.study.new_people import NewPeople
from prognome.study.rehearsal import rehearse

_OF_OUTCOME = "target-"
RECALIBRATED = "recalibrated-model.npz"


@dataclass(frozen=True)
class Output:
    """Where results go, whether they may replace others, and the format of their figures."""

    path: Path
    overwrite: bool = False
    figures: Format = "svg"

    def open(self, identity: Identity, kind: type[Result], *others: str) -> closing[ResultFolder]:
        """Check and lock the folder."""
        names = [REPORT, RESULT, INPUTS, *table_files(kind).values(), *others]
        return closing(ResultFolder(self.path, identity, names, overwrite=self.overwrite))

    def write(self, folder: ResultFolder, result: Result, others: Mapping[str, Writer]) -> None:
        """Write a result's own files, any others, the report and its figures."""
        files = {**result_files(result), **others}
        try:
            files |= report_files(result, self.figures)
        finally:  # a fault in a figure must not cost a long run its numbers
            folder.write(files)


def run_study(study: Study, out: Output, runner: Runner) -> Evaluation | Outcomes:
    """Evaluate a study, and write its tables, brain maps, models and report."""
    features = (f"{name}.tsv" for name in feature_tables.NAMES)
    of_each = [MODEL, *brain_files.patterns(study.dataset.spaces, study.plan.models)]
    starts = ["", f"{_OF_OUTCOME}*_"] if study.further_plans else [""]
    others = [*(start + name for start in starts for name in of_each), *features]
    with out.open(identities.of_run(study), Evaluation, *others) as folder:
        origin = _origin(study)
        with _running(study, runner, folder, study.evaluate) as resuming:
            found = study.evaluate(resuming)
            parts = list(map(_noting_no_model, found if isinstance(found, Outcomes) else [found]))
            files = _files_by_outcome(parts, study, resuming)
        result = replace(Outcomes(tuple(parts)) if len(parts) > 1 else parts[0], origin=origin)
        out.write(folder, result, _files(result.feature_tables()) | files)
    return result


def simulate_study(study: Study, out: Output, runner: Runner) -> Simulation:
    """Simulate missing scores in a study, and write the tables and the report."""
    with out.open(identities.of_simulation(study), Simulation) as folder:
        origin = _origin(study)
        with _running(study, runner, folder, study.simulate) as resuming:
            result = replace(study.simulate(resuming), origin=origin)
        out.write(folder, result, {})
    return result


def plan_study(pilot: PilotStudy, scenarios: Scenarios, out: Output, runner: Runner) -> PowerPlan:
    """Plan a study from a pilot, and write the table and the report."""
    with out.open(identities.of_plan(pilot, scenarios), PowerPlan) as folder:
        origin, power = _origin(pilot), partial(pilot.power, scenarios)
        with _running(pilot, runner, folder, power) as resuming:
            result = replace(power(resuming), origin=origin)
        out.write(folder, result, {})
    return result


def predict_study(
    people: NewPeople,
    model: Predictor,
    model_file: Path,
    out: Output,
    level: float,
    *,
    recalibrate: bool = False,
    pages: bool = False,
) -> Prediction:
    """Predict new people, and write their predictions, any validation and the report."""
    ids = people.dataset.ids.tolist()
    sheets = page_files(ids if pages or len(ids) == 1 else [])
    result = people.predict(model, level=level, recalibrate=recalibrate)
    if (out.path / MODEL).exists() or model_file.resolve() == (out.path / RECALIBRATED).resolve():
        raise InputError(
            f"{out.path} holds a model and the results of its study. Choose another --out."
        )
    result = replace(result, origin=_origin(people, model_file))
    left_out = pd.DataFrame(people.dataset.excluded.items(), columns=["participant_id", "reason"])
    files = _files({"left_out": left_out})
    files |= {name: partial(write_report, result, person=person) for person, name in sheets.items()}
    files |= {RECALIBRATED: partial(save_model, result.model)} if recalibrate else {}
    identity = identities.of_prediction(people, result, pages=len(sheets) > 1)
    with out.open(identity, Prediction, *files) as folder:
        out.write(folder, result, files)
    return result


def _files(tables: Mapping[str, pd.DataFrame]) -> dict[str, Writer]:
    return {f"{name}.tsv": tsv(table) for name, table in tables.items() if len(table)}


def _origin(study: Study | NewPeople, *further: Path) -> Origin:
    return Origin(study.title, study.file.simulated, study.inputs.table(*further))


def _noting_no_model(result: Evaluation) -> Evaluation:
    reason = why_no_model(result)
    return replace(result, notes=(*result.notes, reason)) if reason else result


def _files_by_outcome(parts: list[Evaluation], study: Study, runner: Runner) -> dict[str, Writer]:
    """Return the models and the brain files. ``model.npz`` is that of the primary outcome."""
    fitted, files = [each for each in parts if each.is_fitted], dict[str, Writer]()
    models = dict(zip(fitted, train_each(fitted, runner), strict=True))
    labels = task_labels([each.target.outcome_columns[0] for each in parts])
    if len(labels) < len(parts):  # several pairs end in one column
        labels = task_labels([each.target.label for each in parts])
    for result, label in zip(parts, labels.values(), strict=True):
        made = brain_files.brain_files(result)
        if model := models.get(result):
            record = replace(model.record, simulated=study.file.simulated)
            made[MODEL] = partial(save_model, replace(model, record=record))
            files |= {MODEL: made[MODEL]} if result is parts[0] else {}
        start = f"{_OF_OUTCOME}{label}_" if len(parts) > 1 else ""
        files |= {start + name: writer for name, writer in made.items()}
    return files


def _running(
    study: Study, runner: Runner, folder: ResultFolder, command: Callable[[Runner], object]
) -> AbstractContextManager[Runner]:
    """Give a runner the folder's finished tasks, and the study's cluster."""
    runner = replace(runner, store=folder.store)
    if not study.file.cluster:
        return nullcontext(runner)
    rehearse(command)  # so that no job is queued for a study that would be refused
    return connect(study.file.cluster, runner, folder.path)
