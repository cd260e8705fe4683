"""A figure with its 95% confidence interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from prognome.stats.metrics import Metric

_NORMAL = stats.norm.ppf(0.975)
MIN_JACKKNIFED = 10
Pick = Callable[[np.ndarray], np.ndarray]


PLAIN = Metric("")


class Estimate(NamedTuple):
    """A figure with its 95% interval, and any p."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


@dataclass(frozen=True)
class Transform:
    """A scale on which a metric's sampling error is roughly normal."""

    forward: Pick
    back: Pick


_SCALES = {
    "r2": Transform(lambda r2: -np.log1p(-r2), lambda z: -np.expm1(-z)),
    "correlation": Transform(lambda r: np.arctanh(np.clip(r, -0.9999, 0.9999)), np.tanh),
    "error": Transform(np.log, np.exp),
}


def scale_of(metric: Metric) -> Transform:
    """Return the scale on which to form a metric's interval."""
    return _SCALES.get(metric.scale, Transform(np.asarray, np.asarray))


def limits(metric: Metric, centre: float, variance: float, units: int) -> tuple[float, float]:
    """Return the 95% limits of a metric from its centre and variance, both on its own scale."""
    critical = stats.t.ppf(0.975, units - 1)
    if metric.scale == "share":
        # Near 1 the variance vanishes by luck, so count no more people than there are.
        effective = centre * (1 - centre) / variance if variance > 1e-12 else np.inf
        return wilson(centre, min(effective, units) if np.isfinite(variance) else np.nan, critical)
    low, high = scale_of(metric).back(centre + critical * np.sqrt(variance) * np.array([-1, 1]))
    return low, high


def wilson(share: float, count: float, critical: float = _NORMAL) -> tuple[float, float]:
    """Return Wilson's limits for a share of so many people."""
    pull = critical**2 / count
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def around(
    value: float, without_each: np.ndarray, metric: Metric = PLAIN, inflation: float = 1
) -> tuple[float, float]:
    """Return the 95% interval of a metric from its jackknife, whose variance may be inflated."""
    if (count := len(without_each)) < MIN_JACKKNIFED:
        return np.nan, np.nan
    forward = scale_of(metric).forward
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = inflation * forward(without_each).var() * (count - 1)
        low, high = limits(metric, float(forward(np.array(value))), variance, count)
    return np.minimum(low, value), np.maximum(high, value)


def root_with_interval(r2: float, low: float, high: float) -> list[float]:
    """Return the roots of an averaged R² and of its limits; NaN if it is negative."""
    return list(np.sqrt(np.maximum([r2, low, high], 0))) if r2 >= 0 else [np.nan] * 3
