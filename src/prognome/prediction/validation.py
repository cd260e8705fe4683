"""Score a fixed model on new people."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from prognome.inference.intervals import wilson
from prognome.inference.scored import Scored, around
from prognome.inference.scoring import root_with_interval

MIN_SCORED = 3

Limits = tuple[np.ndarray, np.ndarray]


def validate(people: Scored, limits: Mapping[str, Limits]) -> pd.DataFrame:
    """Return a row per model and metric. ``r2_lead`` is the model's lead over a comparator."""
    known = people.known
    theirs = {name: (low[known], high[known]) for name, (low, high) in limits.items()}
    rows = list(_rows(people.only(known), theirs))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, limits: Mapping[str, Limits]) -> Iterator[tuple[object, ...]]:
    (whole, parts), rows = people.metrics(), list(people.rows())
    for number, name in enumerate(people.predicted):
        for _, metric, *figures in (row for row in rows if row[0] == name):
            yield name, metric, *figures
            if metric == "r2" and not people.target.is_class:
                yield name, "sqrt_r2", *root_with_interval(*figures)
        if number:
            lead, leads = (each["r2"][0] - each["r2"][number] for each in (whole, parts))
            yield name, "r2_lead", lead, *around(lead, leads)
        else:
            yield from ((name, *row) for row in people.calibration().to_numpy())
        if name in limits and np.isfinite(limits[name]).all():
            yield from ((name, *row) for row in _coverage(people, *limits[name]))


def _coverage(people: Scored, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Give Wilson's interval, counting each group once."""
    observed = people.observed[0, 0]
    inside = (low <= observed) & (observed <= high)
    among = {"coverage": np.isfinite(observed), **people.target.covered_apart(observed)}
    for metric, who in among.items():
        if who.any():
            share, units = inside[who].mean(), len(set(people.groups[who]))
            yield metric, share, *wilson(share, units, stats.norm.ppf(0.975))
    yield "interval_width", np.mean(high - low), np.nan, np.nan
