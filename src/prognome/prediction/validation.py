"""Score a fixed model on new people."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from prognome.evaluation.intervals import wilson
from prognome.evaluation.metrics import MODELS_ONLY, RANKINGS, root_with_interval
from prognome.evaluation.problem import MEAN
from prognome.evaluation.scored import Scored, around

MIN_SCORED = 3


def validate(people: Scored, margins: Mapping[str, float]) -> pd.DataFrame:
    """Return a row per predictor and metric. ``r2_lead`` is the model's lead over a comparator."""
    rows = list(_rows(people, margins))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, margins: Mapping[str, float]) -> Iterator[tuple[object, ...]]:
    whole, parts = people.metrics()
    for number, (name, predicted) in enumerate(people.predicted.items()):
        for metric, values in whole.items():
            if not (number and metric in MODELS_ONLY):
                value = np.nan if name == MEAN and metric in RANKINGS else values[number]
                ends = around(metric, value, parts[metric][number])
                yield name, metric, value, *ends
                if metric == "r2" and not people.has_classes:
                    yield name, "sqrt_r2", *root_with_interval(value, *ends)
        if number:
            lead, leads = (own["r2"][0] - own["r2"][number] for own in (whole, parts))
            yield name, "r2_lead", lead, *around("r2_lead", lead, leads)
        else:
            yield from ((name, *row) for row in people.calibration().to_numpy())
        if np.isfinite(margin := margins.get(name, np.nan)):
            yield name, "coverage", *_coverage(people, predicted, margin)
            yield name, "interval_width", 2 * margin, np.nan, np.nan


def _coverage(people: Scored, predicted: np.ndarray, margin: float) -> tuple[float, float, float]:
    """Give Wilson's interval, counting each group once."""
    share, units = np.mean(np.abs(people.observed - predicted) <= margin), people.groups.max() + 1
    return share, *wilson(share, units, stats.norm.ppf(0.975))
