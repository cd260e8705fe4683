"""Tell a renamed outcome from another measure that was put in its place."""

import numpy as np

from prognome.data.dataset import Dataset
from prognome.engine.references import MEAN
from prognome.errors import listed
from prognome.prediction.predictor import Predictor
from prognome.prediction.validation import MIN_SCORED
from prognome.stats.conformal import position

# This share of normal values lies within one SD of their mean.
_WITHIN_ONE_SD = 0.68
# Another cohort can lie a training SD or two away, or cover a narrow band, such as ages 8 to 12.
# So many times as far, or as narrow, is more likely another measure.
FAR, NARROW = 3, 10


def other_scale(model: Predictor, people: Dataset, titles: list[str]) -> str | None:
    """Say how the columns that stand for the outcome are plainly on another scale, if they are."""
    outcome = model.outcome
    if outcome.codes or not set(outcome.outcome_columns) <= set(people.table):
        return None
    values = outcome.observed(people)[0]
    if len(values := values[~np.isnan(values)]) < MIN_SCORED:
        return None
    mean, sd = model.means[0], model.margins[MEAN][0, position(_WITHIN_ONE_SD)]
    is_far = np.quantile(np.abs(values - mean), _WITHIN_ONE_SD) > FAR * sd
    if not (is_far or (len(values) >= NARROW and NARROW * values.std() < sd)):
        return None
    return (
        f"[target] names {listed(titles)} for the model's outcome, {outcome.label}, but the scale "
        f"looks different: here the mean is {values.mean():.3g} and the SD "
        f"{values.std(ddof=1):.3g}, against {mean:.3g} and about {sd:.2g} for the model. For "
        f'another measure, write related = "{titles[0]}" under [target] instead. If it is the same '
        f'measure in the same units, add accept_extremes = ["{titles[0]}"] under [participants].'
    )
