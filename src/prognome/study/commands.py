"""Run a study and write its folder of results."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from prognome.engine.runner import Runner
from prognome.errors import InputError
from prognome.prediction.predict import Prediction, predict
from prognome.prediction.predictor import Predictor
from prognome.prediction.training import train
from prognome.report.origin import Origin
from prognome.report.pictures import Format
from prognome.report.writing import REPORT, Result, report_files
from prognome.results import feature_tables
from prognome.results.evaluation import Evaluation
from prognome.simulation.simulate import Simulation
from prognome.storage import brain_files
from prognome.storage.manifest import Identity
from prognome.storage.model_file.saving import save_model
from prognome.storage.result_folder import ResultFolder
from prognome.storage.writers import Writer, tsv
from prognome.study import identities
from prognome.study.clusters import connect
from prognome.study.load import Study
from prognome.study.new_people import NewPeople

MODEL = "model.npz"
_RUN_TABLES = (
    "scores",
    "predictions",
    "differences",
    "significance",
    "accuracy",
    "calibration",
    "subgroups",
    "learning_curve",
    "people",
    "gaps",
)
_PREDICTION_TABLES = ("predictions", "scores", "subgroups")
_SIMULATION_TABLES = {
    "simulation": "by_rate",
    "simulation_summary": "over_rates",
    "simulation_trials": "trials",
}


@dataclass(frozen=True)
class Output:
    """Where results go, whether they may replace others, and the format of their figures."""

    path: Path
    overwrite: bool = False
    figures: Format = "svg"

    def open(self, identity: Identity, tables: list[str], *others: str) -> closing[ResultFolder]:
        """Check and lock the folder."""
        names = [REPORT, *others, *(f"{name}.tsv" for name in ("inputs", *tables))]
        return closing(ResultFolder(self.path, identity, names, overwrite=self.overwrite))

    def write(
        self,
        folder: ResultFolder,
        result: Result,
        origin: Origin,
        tables: Mapping[str, pd.DataFrame],
        others: Mapping[str, Writer] | None = None,
    ) -> None:
        """Write the tables that have rows, any other files, the report and its figures."""
        tables = {**tables, "inputs": origin.inputs}
        files = {f"{name}.tsv": tsv(table) for name, table in tables.items() if len(table)}
        files |= others or {}
        try:
            files |= report_files(result, origin, self.figures)
        finally:  # a fault in a figure must not cost a long run its numbers
            folder.write(files)


def run_study(study: Study, out: Output, runner: Runner) -> Evaluation:
    """Evaluate a study, and write its tables, brain maps and report."""
    names = [*_RUN_TABLES, *feature_tables.NAMES]
    with out.open(identities.of_run(study), names, MODEL, *brain_files.PATTERNS) as folder:
        origin = _origin(study)
        with _running(study, runner, folder) as resuming:
            result = study.evaluate(resuming)
            result, saved = _with_final_model(result, study, resuming)
        tables = {name: getattr(result, name) for name in _RUN_TABLES}
        tables |= result.feature_tables()
        out.write(folder, result, origin, tables, saved | brain_files.brain_files(result))
    return result


def simulate_study(study: Study, out: Output, runner: Runner) -> Simulation:
    """Simulate missing scores in a study, and write the tables and the report."""
    with out.open(identities.of_simulation(study), list(_SIMULATION_TABLES)) as folder:
        origin = _origin(study)
        with _running(study, runner, folder) as resuming:
            result = study.simulate(resuming)
        tables = {name: getattr(result, table) for name, table in _SIMULATION_TABLES.items()}
        out.write(folder, result, origin, tables)
    return result


def predict_study(
    people: NewPeople, model: Predictor, model_file: Path, out: Output, level: float
) -> Prediction:
    """Predict new people, and write their predictions, any validation and the report."""
    group, subgroups = people.file.participants.group, people.file.analysis.subgroups
    result = predict(
        model,
        people.dataset,
        level=level,
        group=group,
        subgroups=subgroups,
        accept_extremes=people.file.participants.real_extremes,
    )
    if (out.path / MODEL).exists():
        raise InputError(
            f"{out.path} holds a model and the results of its study. Choose another --out."
        )
    tables = {name: getattr(result, name) for name in _PREDICTION_TABLES}
    tables["left_out"] = pd.DataFrame(
        people.dataset.excluded.items(), columns=["participant_id", "reason"]
    )
    with out.open(identities.of_prediction(people, result), list(tables)) as folder:
        out.write(folder, result, _origin(people, model_file), tables)
    return result


def _origin(study: Study | NewPeople, *further: Path) -> Origin:
    return Origin(study.title, study.file.simulated, study.inputs.table(*further))


def _with_final_model(
    result: Evaluation, study: Study, runner: Runner
) -> tuple[Evaluation, dict[str, Writer]]:
    try:
        model = train(result, runner)
    except InputError as error:
        return replace(result, notes=(*result.notes, str(error))), {}
    model = replace(model, record=replace(model.record, simulated=study.file.simulated))
    return result, {MODEL: partial(save_model, model)}


@contextmanager
def _running(study: Study, runner: Runner, folder: ResultFolder) -> Iterator[Runner]:
    """Give a runner the folder's finished tasks, and the study's cluster."""
    with connect(study.file.cluster) as client:
        yield replace(runner, store=folder.store, client=client)
