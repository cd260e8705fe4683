"""Score a fixed model on new people. Intervals are a jackknife over people, or groups."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

from prognome.evaluation.intervals import limits, scale_of, wilson
from prognome.evaluation.metrics import (
    MODELS_ONLY,
    RANKINGS,
    Metrics,
    Total,
    accuracy,
    discrimination,
    root_with_interval,
    sum_over_people,
    sum_without_each,
)
from prognome.evaluation.probabilities import logistic
from prognome.evaluation.problem import CONFOUNDS, MEAN

MIN_SCORED, MIN_UNITS = 3, 10
COLUMNS = ["model", "metric", "value", "low", "high"]


@dataclass(frozen=True)
class Scored:
    """The new people who have the outcome. The model comes first in ``predicted``."""

    observed: np.ndarray
    predicted: Mapping[str, np.ndarray]
    groups: np.ndarray
    before: np.ndarray | None
    has_classes: bool

    def metrics(self, total: Total) -> Metrics:
        """Return each metric, by predictor."""
        names, predicted = list(self.predicted), np.array(list(self.predicted.values()))
        found = accuracy(self.observed, predicted, before=self.before, total=total)
        if self.has_classes:
            ranking = discrimination(self.observed, predicted, self.predicted[MEAN], total)
            found = ranking | {"brier": found["mse"], "r2": found["r2"]}
        if CONFOUNDS in names:
            found["r2_added"] = found["r2"] - found["r2"][names.index(CONFOUNDS)]
        return found


def validate(people: Scored, margins: Mapping[str, float]) -> pd.DataFrame:
    """Return a row per predictor and metric. ``r2_lead`` is the model's lead over a comparator."""
    whole, parts = people.metrics(sum_over_people), people.metrics(sum_without_each(people.groups))
    rows: list[tuple[object, ...]] = []
    for number, (name, predicted) in enumerate(people.predicted.items()):
        for metric, values in whole.items():
            if not (number and metric in MODELS_ONLY):
                value = np.nan if name == MEAN and metric in RANKINGS else values[number]
                rows.append(
                    (
                        name,
                        metric,
                        value,
                        *(ends := _around(metric, value, parts[metric][number])),
                    )
                )
                if metric == "r2" and not people.has_classes:
                    rows.append((name, "sqrt_r2", *root_with_interval(value, *ends)))
        if number:
            lead = whole["r2"][0] - whole["r2"][number]
            rows.append(
                (
                    name,
                    "r2_lead",
                    lead,
                    *_around("r2_lead", lead, parts["r2"][0] - parts["r2"][number]),
                )
            )
        else:
            rows += [(name, *row) for row in _calibration(people, predicted)]
        if np.isfinite(margin := margins.get(name, np.nan)):
            rows += [
                (name, "coverage", *_coverage(people, predicted, margin)),
                (name, "interval_width", 2 * margin, np.nan, np.nan),
            ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _around(metric: str, value: float, without_each: np.ndarray) -> tuple[float, float]:
    if (count := len(without_each)) < MIN_UNITS:
        return np.nan, np.nan
    forward = scale_of(metric).forward
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = forward(without_each).var() * (count - 1)
        low, high = limits(metric, float(forward(np.array(value))), variance, count)
    return np.minimum(low, value), np.maximum(high, value)


def _calibration(people: Scored, predicted: np.ndarray) -> list[tuple[object, ...]]:
    """Find the slope of observed on predicted, ideally 1, and their mean difference, ideally 0."""
    y, groups = people.observed, people.groups
    x = logit(np.clip(predicted, 1e-9, 1 - 1e-9)) if people.has_classes else predicted
    design, without_each = (
        np.column_stack([np.ones(len(y)), x - x.mean()]),
        sum_without_each(groups),
    )
    slope, slopes = np.nan, np.full(groups.max() + 1, np.nan)
    if np.ptp(x) > 1e-9 * np.abs(x).max() and np.ptp(y):
        curve = (
            logistic(design, y, np.zeros(2), np.full(2, 1e-6))
            if people.has_classes
            else np.linalg.lstsq(design, y)[0]
        )
        fitted = expit(design @ curve) if people.has_classes else design @ curve
        weighted = design.T * (fitted * (1 - fitted) if people.has_classes else 1)
        # One Newton step from the whole fit leaves each group out; for a line it is exact.
        information = without_each(weighted[:, None] * design.T).transpose(2, 0, 1)
        steps = np.linalg.pinv(information) @ without_each(design.T * (y - fitted)).T[..., None]
        slope, slopes = curve[1], curve[1] + steps[:, 1, 0]
    with np.errstate(invalid="ignore"):
        offset, offsets = (
            np.mean(y - predicted),
            without_each(y - predicted) / without_each(np.ones(len(y))),
        )
    return [
        (name, value, *_around(name, value, others))
        for name, value, others in (
            ("calibration_slope", slope, slopes),
            ("calibration_offset", offset, offsets),
        )
    ]


def _coverage(people: Scored, predicted: np.ndarray, margin: float) -> tuple[float, float, float]:
    """Give Wilson's interval, counting each group once."""
    share, units = np.mean(np.abs(people.observed - predicted) <= margin), people.groups.max() + 1
    return share, *wilson(share, units, stats.norm.ppf(0.975))
