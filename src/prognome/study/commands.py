"""Run a study and write its folder of results."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from prognome.data.spaces import MapSpace
from prognome.errors import InputError
from prognome.evaluation.evaluate import Evaluation
from prognome.evaluation.feature_tables import feature_tables
from prognome.evaluation.runner import Runner
from prognome.io.model_file.saving import save_model
from prognome.io.result_folder import ResultFolder, Writer, tsv
from prognome.prediction.predict import Prediction, predict
from prognome.prediction.predictor import Predictor
from prognome.prediction.training import train
from prognome.report.evaluation_page import evaluation_page
from prognome.report.prediction_page import prediction_page
from prognome.report.simulation_page import simulation_page
from prognome.simulation.simulate import Simulation
from prognome.study.clusters import connect
from prognome.study.load import Study
from prognome.study.new_people import NewPeople

REPORT, MODEL = "report.html", "model.npz"
_RUN_TABLES = (
    "scores",
    "predictions",
    "differences",
    "significance",
    "accuracy",
    "learning_curve",
    "people",
)
_FEATURE_TABLES = ("edges", "nodes", "networks", "voxels", "grayordinates", "regions")
_SIMULATION_TABLES = {
    "simulation.tsv": "by_rate",
    "simulation_summary.tsv": "over_rates",
    "simulation_trials.tsv": "trials",
}


def run_study(study: Study, out: Path, runner: Runner, *, overwrite: bool = False) -> Evaluation:
    """Evaluate a study, and write its tables, brain maps and report."""
    names = [REPORT, MODEL, *(f"{name}.tsv" for name in (*_RUN_TABLES, *_FEATURE_TABLES))]
    fingerprint = _fingerprint(study, "run")
    names.append("task-*_model-*.nii*")
    with closing(ResultFolder(out, fingerprint, names, overwrite=overwrite)) as folder:
        with _running(study, runner, folder) as resuming:
            result = study.evaluate(resuming)
        result, saved = _with_final_model(result, study)
        features = feature_tables(result.problem.dataset, result.importance)
        tables = {name: getattr(result, name) for name in _RUN_TABLES} | features
        page = evaluation_page(result, features, study.title, simulated=study.file.simulated)
        files = {f"{name}.tsv": tsv(table) for name, table in tables.items() if len(table)}
        folder.write(files | saved | _images(result) | {REPORT: _text(page)}, _settings(study))
    return result


def simulate_study(
    study: Study, out: Path, runner: Runner, *, overwrite: bool = False
) -> Simulation:
    """Simulate missing scores in a study, and write the tables and the report."""
    fingerprint = _fingerprint(study, "simulate")
    names = [REPORT, *_SIMULATION_TABLES]
    with closing(ResultFolder(out, fingerprint, names, overwrite=overwrite)) as folder:
        with _running(study, runner, folder) as resuming:
            result = study.simulate(resuming)
        files = {name: tsv(getattr(result, table)) for name, table in _SIMULATION_TABLES.items()}
        page = simulation_page(result, study.title, simulated=study.file.simulated)
        folder.write(files | {REPORT: _text(page)}, _settings(study))
    return result


def predict_study(
    people: NewPeople, model: Predictor, out: Path, *, level: float, overwrite: bool = False
) -> Prediction:
    """Predict new people, and write their predictions, any validation and the report."""
    file = people.file
    result = predict(model, people.dataset, level=level, group=file.participants.group)
    tables = {"predictions.tsv": result.predictions, "scores.tsv": result.scores}
    fingerprint = hashlib.sha256(
        "".join(table.to_csv() for table in tables.values()).encode()
    ).hexdigest()
    if (out / MODEL).exists():
        raise InputError(f"{out} holds a model and the results of its study. Choose another --out.")
    with closing(ResultFolder(out, fingerprint, [REPORT, *tables], overwrite=overwrite)) as folder:
        page = prediction_page(result, people.title, simulated=file.simulated)
        files = {name: tsv(table) for name, table in tables.items() if len(table)}
        folder.write(files | {REPORT: _text(page)}, _settings(people) | {"level": result.level})
    return result


def _with_final_model(result: Evaluation, study: Study) -> tuple[Evaluation, dict[str, Writer]]:
    try:
        model = train(result)
    except InputError as error:
        return replace(result, notes=(*result.notes, str(error))), {}
    model = replace(model, record=replace(model.record, simulated=study.file.simulated))
    return result, {MODEL: partial(save_model, model)}


@contextmanager
def _running(study: Study, runner: Runner, folder: ResultFolder) -> Iterator[Runner]:
    """Give a runner the folder's finished tasks, and the study's cluster unless it has a client."""
    with connect(None if runner.client else study.file.cluster) as client:
        yield replace(runner, store=folder.store, client=runner.client or client)


def _images(result: Evaluation) -> dict[str, Writer]:
    """Put each model's selection frequencies and pattern back on the maps' grid."""
    files: dict[str, Writer] = {}
    tasks = list(result.problem.dataset.tasks())
    labels = [re.sub(r"[^A-Za-z0-9]", "", name) for name, _, _ in tasks]
    if not all(labels) or len({label.lower() for label in labels}) < len(labels):
        labels = [f"{number}{label}" for number, label in enumerate(labels, start=1)]
    for label, (_, space, columns) in zip(labels, tasks, strict=True):
        if isinstance(space, MapSpace):
            for model, importance in result.importance.items():
                maps = {f"{stage}_frequency": f for stage, f in importance.frequencies.items()}
                for name, values in (maps | {"pattern": importance.pattern}).items():
                    image = space.image(values[columns])
                    files[f"task-{label}_model-{model}_{name}{space.suffix}"] = partial(
                        nib.save, image
                    )
    return files


def _text(content: str) -> Writer:
    return lambda path: path.write_text(content, encoding="utf-8")


def _settings(study: Study | NewPeople) -> dict[str, object]:
    return study.file.model_dump(exclude={"cluster"}, exclude_unset=True)


def _fingerprint(study: Study, command: str) -> str:
    """Hash the settings that matter to a command, and the data as they were read."""
    unrelated = ["title", "cluster", *["simulation"] * (command == "run")]
    # More permutations add to the work that is done, and change none of it.
    exclude: dict[str, Any] = dict.fromkeys(unrelated, True) | {
        "analysis": {"permutations", "permute"}
    }
    given = study.file.model_dump(exclude=exclude, exclude_defaults=True)
    settings = json.dumps({key: value for key, value in given.items() if value != {}})
    digest = hashlib.sha256(f"{command}{settings}{study.dataset.table.to_csv()}".encode())
    digest.update(np.asfortranarray(study.dataset.X).T.ravel().data)
    return digest.hexdigest()
