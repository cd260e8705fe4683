"""Save and load whole models."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from prognome.data.dataset import Dataset
from prognome.engine.references import MEAN
from prognome.models.adapter import as_model
from prognome.models.base import Model
from prognome.models.formula import Formula
from prognome.prediction.arms import arm_columns
from prognome.prediction.flags import flags
from prognome.prediction.predictor import Predictor
from prognome.stats.conformal import LEVELS
from prognome.storage import archive
from prognome.storage.archive import require
from prognome.storage.formulas import Named
from prognome.storage.known_people import with_known_people
from prognome.storage.old.formats_2_to_4 import migrated_model
from prognome.storage.old.model_1 import read_model_1
from prognome.storage.records import checked, pack, unpack


def save_model(model: Predictor | Formula | Model, path: str | Path) -> None:
    """Write a model as arrays and JSON, with no pickle.

    Parameters
    ----------
    model : Predictor, or one of prognome's fitted estimators
        An estimator alone knows no atlas, confounds or errors. It loads as an object with
        ``predict(X)``, and does not serve ``prognome predict``.
    path : str or Path
    """
    if not isinstance(model, Predictor | Formula):
        if (fitted := as_model(model)) is model:
            check_is_fitted(model)
        model = fitted.formula()
    arrays: Named = {}
    key = "formula" if isinstance(model, Formula) else "predictor"
    archive.write(Path(path), {key: pack(model, arrays)}, arrays)


def load_model(path: str | Path) -> Predictor | Formula:
    """Read a file of :func:`save_model` or of ``prognome run``. Nothing in it is ever run."""
    with archive.reading(Path(path)) as (header, arrays):
        if header["format_version"] == 1:
            model = read_model_1(header, arrays)
        elif "formula" in header:
            model = checked(Formula, unpack(header["formula"], arrays))
        else:
            parts = unpack(header["predictor"], arrays)
            model = checked(
                Predictor, migrated_model(parts) if header["format_version"] < 5 else parts
            )
        if isinstance(model, Predictor):
            _try_out(model)
            return with_known_people(Path(path).parent, model)
        return model


def _try_out(model: Predictor) -> None:
    """Predict for a made-up person, which meets every part and shows any that does not fit."""
    n_features = model.formula.n_features
    require(sum(space.size for space in model.spaces.values()) in (0, n_features), "tasks")
    require(len(model.outputs) == len(model.outcome.family.outputs), "outputs")
    family = model.outcome.family
    require(len(model.curves[MEAN]) == max(len(family.events), family.has_curves), "curves")
    scan = model.average_scan + np.arange(n_features) % 2
    table = pd.DataFrame(0.0, [0], [*model.columns])
    person = model.with_sizes(Dataset(scan[None], table, model.spaces))
    with np.errstate(all="ignore"):
        found = model.predict_all(person)
        predicted = found[model.record.model]
        require(np.isfinite(predicted[0]).all() and len(found) > 1, "formula")
        for name in (MEAN, model.record.model):
            margins = model.reach(name, found[name][0], person, len(LEVELS) - 1)
            model.outcome.family.limits(predicted, margins, model.means)
        model.outcome.prediction_columns(person, found, margins)
        arm_columns(model, person, 0)
        flags(model, person, predicted[0])
