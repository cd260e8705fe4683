"""What each new person's page must say beside their flag, in words that name nobody."""

from collections.abc import Sequence

import numpy as np

from prognome.data.dataset import Dataset, words_for
from prognome.data.features import FeatureMatrix
from prognome.prediction.flags import SHIFTED
from prognome.prediction.predictor import Predictor

_IN_SHIFTED_COHORT = (
    "This person was predicted in a group that differs from the training people as a whole, so the "
    "prediction may be too high or too low for all of them."
)


def remarks(
    model: Predictor, people: Dataset, of_scale: Sequence[str], of_cohort: Sequence[str]
) -> dict[str, list[str]]:
    """Return the ids to which each remark applies. Warnings of scale apply to everyone."""
    features, everyone = FeatureMatrix(people.X, model.layout), np.ones(len(people.X), bool)
    words, marked = words_for(model.spaces), dict.fromkeys(of_scale, everyone)
    if any(SHIFTED in warning for warning in of_cohort) and not model.recalibration:
        marked[_IN_SHIFTED_COHORT] = everyone
    if model.sites:
        effect = "was widened to allow" if model.new_site_margins else "does not allow"
        text = (
            "This person is not from a site that the model knows. The prediction interval "
            f"{effect} for that."
        )
        marked[text] = model.sites.are_new(people)
    for task, lacks in zip(model.spaces, features.absent().T, strict=False):
        text = (
            f"The scan of '{task}' is missing and was filled in, so the prediction interval may be "
            "too narrow."
        )
        marked[text] = lacks
    for name in model.covariates.optional if model.covariates else []:
        text = f"'{name}' is missing, and was filled in from this person's other values."
        marked[text] = people.column(name).isna().to_numpy()
    text = f"Some {words.values} are missing, and were filled in with the training means."
    marked[text] = features.missing_by_person() > 0
    return {text: people.ids[who].tolist() for text, who in marked.items() if who.any()}
