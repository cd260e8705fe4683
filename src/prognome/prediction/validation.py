"""Score a fixed model on new people."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from prognome.engine.comparators import MEAN
from prognome.inference.intervals import wilson
from prognome.inference.metrics import MODELS_ONLY, RANKINGS, root_with_interval
from prognome.inference.scored import Scored, around

MIN_SCORED = 3

Limits = tuple[np.ndarray, np.ndarray]


def validate(people: Scored, limits: Mapping[str, Limits]) -> pd.DataFrame:
    """Return a row per predictor and metric. ``r2_lead`` is the model's lead over a comparator."""
    known = people.known
    theirs = {name: (low[known], high[known]) for name, (low, high) in limits.items()}
    rows = list(_rows(people.only(known), theirs))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, limits: Mapping[str, Limits]) -> Iterator[tuple[object, ...]]:
    whole, parts = people.metrics()
    for number, name in enumerate(people.predicted):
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
        if name in limits and np.isfinite(limits[name]).all():
            yield from ((name, *row) for row in _coverage(people, *limits[name]))


def _coverage(people: Scored, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Give Wilson's interval, counting each group once."""
    (observed,) = people.observed
    inside, among = (low <= observed) & (observed <= high), {"coverage": np.isfinite(observed)}
    if people.has_classes:
        among |= {"coverage_positive": observed == 1, "coverage_negative": observed == 0}
    for metric, who in among.items():
        if who.any():
            share, units = inside[who].mean(), len(set(people.groups[who]))
            yield metric, share, *wilson(share, units, stats.norm.ppf(0.975))
    yield "interval_width", np.mean(high - low), np.nan, np.nan
