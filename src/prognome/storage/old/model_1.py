"""Read a model file of format 1, so that it predicts as it did."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prognome.data.people import is_site_title
from prognome.data.spaces import EdgeSpace, Space, SurfaceSpace, VoxelSpace
from prognome.engine.references import CONFOUNDS, MEAN
from prognome.models.formula import Formula
from prognome.prediction.outputs import FittedOutput, Regression
from prognome.prediction.predictor import Predictor
from prognome.prepare.basic_steps import FillMissing, RemoveCovariates
from prognome.stats.conformal import LEVELS
from prognome.storage.archive import Arrays
from prognome.storage.formulas import Json, read_formula
from prognome.storage.old.formats_2_to_4 import curves
from prognome.storage.records import Record, checked
from prognome.targets.base import Target
from prognome.targets.change import BASELINE, ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import Note


def read_model_1(header: Json, arrays: Arrays) -> Predictor | Formula:
    """It had one margin for both classes, a line for the baseline, and unshrunken confounds."""
    formula, study = read_formula(header["formula"], "", arrays), header["study"]
    if study is None:
        return formula
    margins = arrays.take("margins", "f", 2, len(LEVELS), gaps=True)[:, None]
    categories = study["confounds"]["categories"] if study["confounds"] else {}
    sites = [{"column": n, "known": known} for n, known in categories.items() if is_site_title(n)]
    output, name = _output(study, arrays, formula), study["record"]["model"]
    warnings = (Note("one_margin_for_classes"),) if study["curves"] else ()
    parts = {
        "record": study["record"] | {"warnings": warnings},
        "curves": curves([name, *output.references], output.mean, study["curves"]),
        "outcome": _target(study["outcome"]),
        "spaces": {task["name"]: _space(task, n, arrays) for n, task in enumerate(study["tasks"])},
        "outputs": [output],
        "covariate_model": CONFOUNDS if study["confounds"] else MEAN,
        "margins": {name: margins[0], MEAN: margins[1]},
        "new_site_margins": {},
        "sites": next(iter(sites), None),
        "scatters": [],
        "scan_ranges": study["usual_scans"],
        "column_ranges": study["usual_numbers"],
        "prediction_range": study["usual_prediction"],
    }
    return _built(Predictor, study | parts)


def _target(outcome: Json) -> Target:
    columns, classes = outcome["columns"], outcome["classes"]
    if outcome["kind"] == "change":
        return ChangeTarget(columns[1], columns[0], adjust_baseline=False)
    if outcome["kind"] == "latent":
        return LatentTarget(columns, formula=[outcome["offset"], *outcome["weights"]])
    return ClassTarget(columns[0], classes[1], classes) if classes else MeasureTarget(columns[0])


def _space(task: Json, number: int, arrays: Arrays) -> Space:
    if task["unit"] == EdgeSpace.unit:
        return _built(EdgeSpace, task | {"nodes": task["nodes"] and pd.DataFrame(task["nodes"])})
    task = task | {"mask": arrays[f"task{number}_mask"]}
    if task["unit"] == VoxelSpace.unit:
        return _built(VoxelSpace, task | {"affine": np.array(task["affine"], float).reshape(4, 4)})
    return _built(SurfaceSpace, task)


def _output(study: Json, arrays: Arrays, formula: Formula) -> FittedOutput:
    filling = FillMissing(arrays.take("means", "f", formula.n_features), arrays["task_covariance"])
    output = FittedOutput([filling], formula, float(study["mean"]), {}, *np.empty((2, 0, 0)))
    if line := study["baseline_line"]:
        plain: Json = {"centres": [0], "factors": [1], "levels": [], "shares": [], "extras": []}
        plain |= {"numbers": study["outcome"]["columns"][1:], "categories": {}}
        output.references[BASELINE] = _regression(plain, [0], line[1:], line[0])
    if not study["confounds"]:
        return output
    means, slopes = (arrays[f"confounds_{name}"].tolist() for name in ("means", "of_target"))
    output.references[CONFOUNDS] = _regression(study["confounds"], means, slopes, output.mean)
    width, of_features = len(means), np.zeros((len(means), formula.n_features))
    of_features[:, arrays["confounds_features"]] = arrays["confounds_of_features"]
    removal = RemoveCovariates(np.zeros(width), np.eye(width), of_features)
    output.steps.append(removal.for_one_sum(formula.use, arrays["confounds_of_weighted_sum"]))
    # These give the images a weight of 1 for everyone.
    return replace(output, rotation=np.zeros((width, 0)), covariance=np.zeros((width, width)))


def _regression(
    coded: Json, means: list[float], slopes: list[float], intercept: float
) -> Regression:
    knots = {(tuple(involved), size): at for (involved, size), at in coded["extras"]}
    coding = coded | {"knots": knots, "precision": np.eye(len(coded["numbers"])).tolist()}
    fit: dict[str, Any] = {"means": means, "slopes": slopes, "intercept": intercept, "limits": None}
    return _built(Regression, coded | fit | {"optional": [], "coding": coding, "extras": [*knots]})


def _built(kind: type[Record], parts: Json) -> Record:
    """Its parts have further keys, which were used above."""
    return checked(kind, parts, extra="ignore")
