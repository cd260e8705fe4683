"""Read who trained a model from the tables beside its file, since the file itself names nobody."""

from pathlib import Path

import pandas as pd

from prognome.prediction.overlap import CHECKSUMS, known_people
from prognome.prediction.predictor import Predictor
from prognome.storage.writers import read_tsv

_TEXT = dict.fromkeys(["participant_id", "target", "role", CHECKSUMS], "str")


def read_known_people(folder: Path, model: Predictor) -> pd.DataFrame | None:
    """Return the people of the study or the recalibration in a folder, if it made this model."""
    try:
        predictions = _rows(folder / "predictions.tsv", model)
        if local := model.recalibration:
            scored = predictions.dropna(subset=["predicted", "observed"])
            people = scored.set_index("participant_id").reindex(columns=[CHECKSUMS, "observed"])
        else:
            everyone = _rows(folder / "people.tsv", model)
            people = known_people(everyone, predictions, model.record.imputer)
    except (OSError, ValueError, KeyError):  # a validation then says that it could not check
        return None
    count = local.n_people if local else model.record.n_tested
    return people if people["observed"].count() == count else None


def _rows(path: Path, model: Predictor) -> pd.DataFrame:
    table = read_tsv(path, _TEXT)
    return table[table["target"] == model.outcome.label] if "target" in table else table
