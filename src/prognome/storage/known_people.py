"""Read who trained a model from the tables beside its file, since the file itself names nobody."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.data.marks import GROUP, MARKS
from prognome.prediction.overlap import known_people
from prognome.prediction.predictor import Predictor
from prognome.storage.manifest import Manifest
from prognome.storage.old.formats_2_to_4 import with_parts
from prognome.storage.writers import read_tsv

_TEXT = dict.fromkeys(["participant_id", "target", "role", *MARKS], "str")


def with_known_people(folder: Path, model: Predictor) -> Predictor:
    """Give a model the people of the study or the recalibration in a folder, if that made it."""
    record, local = model.record, model.recalibration
    try:
        predictions = model.outcome.family.as_numbers(_rows(folder / "predictions.tsv", model))
        scores = _rows(folder / "scores.tsv", model)["value"].to_numpy(float)
        if local:
            scored = predictions.dropna(subset=["predicted", "observed"])
            columns = [*MARKS, "observed"]
            people = scored.set_index("participant_id").reindex(columns=columns)
        else:
            everyone = _rows(folder / "people.tsv", model)
            people = known_people(with_parts(everyone), predictions, record.imputer)
            if GROUP not in everyone:  # up to format 3, only the settings tell of groups
                if not (manifest := Manifest.read(folder)):
                    return model
                record = replace(record, group=manifest.settings["participants"].get("group"))
    except (OSError, ValueError, KeyError):  # a validation then says that it could not check
        return model
    # Another study of the same outcome may have as many people, but not the same scores.
    figures = [each.value for each in (record.local or record.accuracy) if each.value is not None]
    is_its_own = np.isclose(np.array(figures)[:, None], scores).any(axis=1).all()
    if is_its_own and people["observed"].count() == (local.n_people if local else record.n_tested):
        return replace(model, record=record, known_people=people)
    return model


def _rows(path: Path, model: Predictor) -> pd.DataFrame:
    table = read_tsv(path, _TEXT)
    return table[table["target"] == model.outcome.label] if "target" in table else table
