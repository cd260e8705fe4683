"""Score a fixed model on new people."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from prognome.engine.references import MEAN
from prognome.inference.scoring import Scored
from prognome.stats.estimates import (
    MIN_JACKKNIFED,
    PLAIN,
    around,
    limits,
    root_with_interval,
    wilson,
)

MIN_SCORED = 3


def validate(people: Scored, margins: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row per model and metric. ``*_lead`` is the model's lead over a reference model."""
    known = people.known
    theirs = {name: each[:, known] for name, each in margins.items()}
    rows = list(_rows(people.only(known), theirs))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, margins: Mapping[str, np.ndarray]) -> Iterator[tuple[object, ...]]:
    (whole, parts), rows, family = people.metrics(), list(people.rows()), people.target.family
    tested, observed = family.first_metric, people.observed[0, 0]
    for number, name in enumerate(people.predicted):
        for _, metric, value, *ends in (row for row in rows if row[0] == name):
            if metric == tested:
                ends = list(family.interval(metric, value, parts[metric][number], observed))
            yield name, metric, value, *ends
            if metric == "r2" and "sqrt_r2" in family.metrics:
                yield name, "sqrt_r2", *root_with_interval(value, *ends)
        if number:
            lead, leads = (each["r2"][0] - each["r2"][number] for each in (whole, parts))
            yield name, "r2_lead", lead, *around(lead, leads)
            if tested != "r2":
                yield name, f"{tested}_lead", *_lead(people, whole[tested], parts[tested], number)
        else:
            yield from ((name, *row) for row in people.calibration().to_numpy())
        if name in margins:
            yield from ((name, *row) for row in _coverage(people, name, margins[name]))


def _lead(people: Scored, whole: np.ndarray, parts: np.ndarray, number: int) -> tuple[float, ...]:
    """Compare with guessing by the metric's own interval, and with covariates person by person."""
    family, observed = people.target.family, people.observed[0, 0]
    if list(people.predicted)[number] == MEAN:
        ends = family.interval(family.first_metric, whole[0], parts[0], observed)
        return tuple(
            each - family.metrics[family.first_metric].chance for each in (whole[0], *ends)
        )
    lead, leads = whole[0] - whole[number], parts[0] - parts[number]
    if len(leads) < MIN_JACKKNIFED or np.isnan(leads).any():
        return lead, np.nan, np.nan
    count = family.effective_groups(observed, people.groups)
    return lead, *limits(PLAIN, lead, leads.var() * (len(leads) - 1), count)


def _coverage(people: Scored, name: str, margins: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Give Wilson's interval, counting each group once."""
    given = people.predicted[name][0], margins, people.predicted[MEAN][0]
    low, high = people.target.family.limits(*given)
    if not np.isfinite([low, high]).all():
        return
    for metric, inside in people.target.family.covered(people.observed[0], *given).items():
        if (who := ~np.isnan(inside)).any():
            share, units = inside[who].mean(), len(set(people.groups[who]))
            yield metric, share, *wilson(share, units)
    battery = np.zeros((len(low), 1)) if people.battery is None else people.battery
    low, high = people.target.family.on_scale(
        np.array([low, high]), people.target.baselines_in(battery)
    )
    yield "interval_width", np.mean(high - low), np.nan, np.nan
