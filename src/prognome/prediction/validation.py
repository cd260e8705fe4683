"""Score a fixed model on new people."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from prognome.engine.references import MEAN
from prognome.inference.intervals import PLAIN, limits, wilson
from prognome.inference.scored import MIN_JACKKNIFED, Scored, around
from prognome.inference.scoring import root_with_interval
from prognome.targets.base import Target

MIN_SCORED = 3


def tested_metric(target: Target) -> str:
    """Name the metric that a validation's headline shows and its verdict tests."""
    return "auc" if target.is_class and len(target.outputs) == 1 else "r2"


def validate(people: Scored, margins: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row per model and metric. ``*_lead`` is the model's lead over a reference model."""
    known = people.known
    theirs = {name: each[:, known] for name, each in margins.items()}
    rows = list(_rows(people.only(known), theirs))
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def _rows(people: Scored, margins: Mapping[str, np.ndarray]) -> Iterator[tuple[object, ...]]:
    (whole, parts), rows = people.metrics(), list(people.rows())
    has_auc = tested_metric(people.target) == "auc"
    for number, name in enumerate(people.predicted):
        for _, metric, *figures in (row for row in rows if row[0] == name):
            if has_auc and metric == "auc" and name != MEAN:
                figures = list(_auc(people, whole["auc"][number], parts["auc"][number]))
            yield name, metric, *figures
            if metric == "r2" and not people.target.is_class:
                yield name, "sqrt_r2", *root_with_interval(*figures)
        if number:
            lead, leads = (each["r2"][0] - each["r2"][number] for each in (whole, parts))
            yield name, "r2_lead", lead, *around(lead, leads)
            if has_auc:
                yield name, "auc_lead", *_auc_lead(people, whole["auc"], parts["auc"], number)
        else:
            yield from ((name, *row) for row in people.calibration().to_numpy())
        if name in margins:
            yield from ((name, *row) for row in _coverage(people, name, margins[name]))


def _auc(people: Scored, value: float, without_each: np.ndarray) -> tuple[float, float, float]:
    """Give an interval that leaves out 0.5 only if the Mann-Whitney test does too.

    The few people of a rare class may lie close together by luck, and deceive the jackknife.
    """
    low, high = around(value, without_each, people.target.metrics["auc"])
    if np.isnan(low):
        return value, low, high
    count, positive = len(people.groups), people.observed.sum()
    # A share of so many people has the variance that AUC has by chance.
    by_chance = wilson(
        value, 3 * positive * (count - positive) / (count + 1), stats.norm.ppf(0.975)
    )
    return value, min(low, by_chance[0]), max(high, by_chance[1])


def _auc_lead(
    people: Scored, whole: np.ndarray, parts: np.ndarray, number: int
) -> tuple[float, ...]:
    """Compare with guessing by the interval of AUC itself, and with covariates person by person."""
    if list(people.predicted)[number] == MEAN:
        return tuple(each - 0.5 for each in _auc(people, whole[0], parts[0]))
    lead, leads = whole[0] - whole[number], parts[0] - parts[number]
    if len(leads) < MIN_JACKKNIFED or np.isnan(leads).any():
        return lead, np.nan, np.nan
    # Most of the variance is estimated from the rarer class.
    rarer = min(len(set(people.groups[people.observed[0, 0] == code])) for code in (0, 1))
    return lead, *limits(PLAIN, lead, leads.var() * (len(leads) - 1), rarer)


def _coverage(people: Scored, name: str, margins: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Give Wilson's interval, counting each group once."""
    given = people.predicted[name][0], margins, people.predicted[MEAN][0]
    low, high = people.target.limits(*given)
    if not np.isfinite([low, high]).all():
        return
    observed, inside = people.observed[0, 0], people.target.covers(people.observed[0], *given)
    among = {"coverage": np.isfinite(observed), **people.target.covered_apart(observed)}
    for metric, who in among.items():
        if who.any():
            share, units = inside[who].mean(), len(set(people.groups[who]))
            yield metric, share, *wilson(share, units, stats.norm.ppf(0.975))
    battery = np.zeros((len(low), 1)) if people.battery is None else people.battery
    low, high = people.target.on_scale(np.array([low, high]), people.target.baselines_in(battery))
    yield "interval_width", np.mean(high - low), np.nan, np.nan
