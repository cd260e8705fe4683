"""Save and load whole models."""

from pathlib import Path
from typing import get_type_hints

import numpy as np
from pydantic import TypeAdapter
from sklearn.utils.validation import check_is_fitted

from prognome.data.layout import Layout
from prognome.engine.comparators import BASELINE, MEAN, NAMES
from prognome.engine.fitting import is_ours
from prognome.errors import InputError
from prognome.models.base import BatchRegressor
from prognome.models.formula import Formula
from prognome.prediction.margins import LEVELS, Margins
from prognome.prediction.predictor import Predictor
from prognome.prediction.strangeness import TRAITS
from prognome.prepare.gaps import ScanFilling
from prognome.storage.model_file import archive, parts
from prognome.storage.model_file.archive import Arrays, require

# The fields of a Predictor that are plain JSON.
_PLAIN = {
    name: get_type_hints(Predictor)[name]
    for name in (
        "record",
        "outcome",
        "mean",
        "sites",
        "scatters",
        "curves",
        "usual_scans",
        "usual_numbers",
        "usual_prediction",
    )
}


def save_model(model: Predictor | Formula | BatchRegressor, path: str | Path) -> None:
    """Write a model as arrays and JSON, with no pickle.

    Parameters
    ----------
    model : Predictor, or one of prognome's fitted estimators
        An estimator alone knows no atlas, confounds or errors. It loads as an object with
        ``predict(X)``, and does not serve ``prognome predict``.
    path : str or Path
    """
    arrays: parts.Named = {}
    formula = _formula(model)
    study = _write_study(model, arrays) if isinstance(model, Predictor) else None
    archive.write(
        Path(path), {"formula": parts.write_formula(formula, arrays), "study": study}, arrays
    )


def load_model(path: str | Path) -> Predictor | Formula:
    """Read a file of :func:`save_model` or of ``prognome run``. Nothing in it is ever run."""
    with archive.reading(Path(path)) as (header, arrays):
        formula = parts.read_formula(header["formula"], arrays)
        return formula if header["study"] is None else _read_study(header["study"], arrays, formula)


def _formula(model: object) -> Formula:
    if isinstance(model, Predictor):
        return model.formula
    if isinstance(model, Formula):
        return model
    if not (isinstance(model, BatchRegressor) and is_ours(model)):
        raise InputError(f"Only prognome's own models can be saved, not a {type(model).__name__}.")
    check_is_fitted(model)
    return model.formula()


def _write_study(model: Predictor, arrays: parts.Named) -> parts.Json:
    arrays["means"], arrays["task_covariance"] = model.filling.means, model.filling.covariance
    for name in ("margins", "new_site_margins"):
        if margins := getattr(model, name):
            sides = (margins[each] for each in (model.record.model, MEAN))
            arrays[name] = np.array([[each.below, each.above] for each in sides])
    return {
        **{
            name: TypeAdapter(kind).dump_python(getattr(model, name), mode="json")
            for name, kind in _PLAIN.items()
        },
        "tasks": [
            {"name": name, **parts.write_space(space, number, arrays)}
            for number, (name, space) in enumerate(model.spaces.items())
        ],
        "comparators": {
            name: parts.write_regression(each) for name, each in model.comparators.items()
        },
        "adjusted_by": model.adjustment and parts.write_adjustment(model.adjustment, arrays),
        "margins_by_class": model.margins[MEAN].by_class,
        "has_new_site_margins": bool(model.new_site_margins),
    }


def _read_study(header: parts.Json, arrays: Arrays, formula: Formula) -> Predictor:
    plain = {name: parts.checked(kind, header[name]) for name, kind in _PLAIN.items()}
    n_features = formula.n_features
    spaces = {
        str(task["name"]): parts.read_space(task, number, arrays)
        for number, task in enumerate(header["tasks"])
    }
    require(not spaces or sum(space.size for space in spaces.values()) == n_features, "tasks")
    layout = Layout.of(spaces, n_features)
    n_tasks, name = len(layout.tasks), plain["record"].model
    means = arrays.take("means", "f", n_features)
    require(means.dtype in (np.float32, np.float64), "means")
    comparators = {each: parts.read_regression(one) for each, one in header["comparators"].items()}
    adjustment = None
    if rival := header["adjusted_by"]:
        width = len(comparators[rival].slopes)
        adjustment = parts.read_adjustment(rival, arrays, width, n_features)

    def margins(array: str) -> dict[str, Margins]:
        sides = arrays.take(array, "f", 2, 2, len(LEVELS), gaps=True)
        by_class = bool(header["margins_by_class"])
        return {
            each: Margins(sides[at, 0], sides[at, 1], by_class)
            for at, each in enumerate((name, MEAN))
        }

    model = Predictor(
        **plain,
        spaces=spaces,
        formula=formula,
        filling=ScanFilling(layout, means, arrays.take("task_covariance", "f", n_tasks, n_tasks)),
        comparators=comparators,
        adjustment=adjustment,
        margins=margins("margins"),
        new_site_margins=margins("new_site_margins") if header["has_new_site_margins"] else {},
    )
    outcome, curves = model.outcome, {name, *comparators}
    require(name not in NAMES and set(comparators) < set(NAMES) - {MEAN}, "record")
    require([len(task) for task in model.usual_scans] == [len(TRAITS)] * n_tasks, "usual_scans")
    require(len(outcome.columns) == len(outcome.weights) > (outcome.kind == "change"), "outcome")
    require((outcome.kind == "change") == (BASELINE in comparators), "comparators")
    require(
        (len(outcome.classes), set(model.curves))
        == ((2, curves) if outcome.kind == "classes" else (0, set())),
        "curves",
    )
    return model
