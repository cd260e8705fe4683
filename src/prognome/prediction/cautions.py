"""The warnings and notes that go with a table of predictions."""

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, words_for
from prognome.data.features import FeatureMatrix
from prognome.errors import counted, listed
from prognome.prediction.predictor import Predictor


def doubts(model: Predictor, table: pd.DataFrame) -> list[str]:
    """Return the reasons to distrust the model, or some people's predictions."""
    found = []
    if model.record.finding != "supported":
        claim = "who gains more from which arm" if model.trial else model.outcome.phrase
        found.append(f"The model's own study did not show that it predicts {claim}.")
    for criterion in model.outcome.criteria:
        if (lacks := table[criterion.chance_column].isna() & table["predicted"].notna()).any():
            found.append(
                f"No chance of {criterion.name} is given for "
                f"{listed(table['participant_id'][lacks])}, because the baseline score is missing "
                "or leaves no room to improve by a percentage."
            )
    if len(flagged := table.dropna(subset="flag")):
        found.append(
            f"{counted(len(flagged), 'person', 'is')} flagged as very unlike the "
            "training people, or as lacking something that the model needs: "
            f"{listed(flagged['participant_id'], 5)}. Do not rely on a flagged prediction. The "
            "report and predictions.tsv give the reasons."
        )
    return [*found, *model.record.warnings]


def fillings(model: Predictor, people: Dataset) -> list[str]:
    """Say which missing scans and values were filled in."""
    features, notes = FeatureMatrix(people.X, model.layout), []
    for task, lacks in zip(model.spaces, features.absent().T, strict=False):
        if lacks.any() and len(model.spaces) > 1:
            notes.append(
                f"A missing scan of '{task}' was filled in for {listed(people.ids[lacks])}, so "
                "their prediction intervals may be too narrow."
            )
    optional = model.covariates.optional if model.covariates else []
    if (lacking := people.table[optional].isna().any(axis=1)).any():
        notes.append(
            f"A missing predictor was filled in for {listed(people.ids[lacking])}, from their "
            "other values."
        )
    if (missing := features.missing_by_person()).any():
        notes.append(
            f"Missing {words_for(model.spaces).values} were filled in with the training means "
            f"({missing.sum():,} in {counted(np.count_nonzero(missing), 'person')})."
        )
    return notes
