"""A figure with its 95% confidence interval, for a fixed model or for one that was refitted.

A jackknife over people sees who was tested, and holds the models fixed (Bayle et al. 2020). In a
cross-validation people also train each other's models, and :meth:`Uncertainty.of` is the one place
that allows for it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtr, stdtrit

from prognome.stats.metrics import Metric, sum_without_each

MIN_JACKKNIFED = 10
PLAIN = Metric("")
_NORMAL = ndtri(0.975)
# A person can matter as much in training as in testing, which doubles the standard error.
MOST_INFLATION = 4
# A slope that is fitted to noise gives R² a variance of 2 / n². This allows for four of them.
_OF_NOISE = 8
# Johnson's correction is the first term of a series, which fails beyond this skew (Hall 1992).
_MOST_SKEW = 0.5
_FAR = 1e4
Pick = Callable[[np.ndarray], np.ndarray]


class Estimate(NamedTuple):
    """A figure with its 95% interval, and any two-sided p of its being zero."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan

    def holding(self, value: float) -> "Estimate":
        """Report another value, and stretch the interval to reach it."""
        p = self.p if value * self.value > 0 or np.isnan(self.p) else 1.0
        p = np.nan if np.isnan(value) else p
        return Estimate(value, np.minimum(self.low, value), np.maximum(self.high, value), p)


class Jackknifed(NamedTuple):
    """A figure of everyone, and without each person or group along a further last axis."""

    value: np.ndarray
    without_each: np.ndarray

    @classmethod
    def ratio(cls, above: np.ndarray, below: np.ndarray, groups: np.ndarray) -> "Jackknifed":
        """Divide two sums over people."""
        total = sum_without_each(groups)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(above.sum(axis=-1) / below.sum(axis=-1), total(above) / total(below))

    def pick(self, statistic: Pick) -> "Jackknifed":
        """Compute another figure from this one."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return Jackknifed(statistic(self.value), statistic(self.without_each))

    @property
    def variance(self) -> np.ndarray:
        """That of the figure, were the models fixed."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.without_each.var(axis=-1) * (self.without_each.shape[-1] - 1))


class Transform(NamedTuple):
    """A scale on which a metric's sampling error is roughly normal."""

    forward: Pick
    back: Pick


_SCALES = {
    "r2": Transform(lambda r2: -np.log1p(-np.minimum(r2, 1 - 1e-15)), lambda z: -np.expm1(-z)),
    "correlation": Transform(lambda r: np.arctanh(np.clip(r, -0.9999, 0.9999)), np.tanh),
    "error": Transform(np.log, np.exp),
}


def scale_of(metric: Metric) -> Transform:
    """Return the scale on which to form a metric's interval."""
    return _SCALES.get(metric.scale, Transform(np.asarray, np.asarray))


def inflation(overlap: float) -> float:
    """Return how much a jackknife's variance is too small, where no halves can measure that.

    If A's score helps to predict B by luck, then B's helps to predict A as much. So such luck
    counts twice. ``overlap`` is the share of the training people who are scored too.
    """
    return 1 + overlap


@dataclass(frozen=True)
class Uncertainty:
    """The sampling error of a figure, on the scale of its interval.

    Attributes
    ----------
    variance : float
    units : int
        The number of people or groups from which the variance is estimated.
    skew : float
        That of the figure.
    above : float
        Further variance, for the upper limit alone.
    growth : float
        How much the variance rises with the true value.
    noise : float
        Further variance, which stays when the true value is zero.
    """

    variance: float
    units: int
    skew: float = 0.0
    above: float = 0.0
    growth: float = 0.0
    noise: float = 0.0

    @classmethod
    def of(
        cls,
        figure: Jackknifed,
        metric: Metric = PLAIN,
        overlap: float = 0,
        halves: Jackknifed | None = None,
    ) -> "Uncertainty":
        """Take it from the jackknife of a figure that is already on its scale.

        ``halves`` holds the figure of separate cross-validations in pairs of disjoint halves. They
        show the true variance at half the size (Nadeau and Bengio 2003), and so by what factor a
        jackknife falls short (as in Bates et al. 2023).
        """
        fixed, units = float(figure.variance), len(figure.without_each)
        variance = inflation(overlap) * fixed if halves is None else _by_halves(fixed, halves)
        skew = skew_of(np.mean(figure.without_each) - figure.without_each)
        # A sample that lacks its share of a long tail shows too little of the skew as well.
        skew = float(np.clip(2 * skew, -_MOST_SKEW, _MOST_SKEW))
        is_fixed_mean = metric.scale == "plain" and not overlap and halves is None
        # Pooling the folds drags a figure that ranks people down.
        above = fixed if metric.ranks and halves is not None else 0
        return cls(variance, units, 0 if is_fixed_mean else skew, above)

    def with_noise(self, people: float, unit: float = 1) -> "Uncertainty":
        """Allow for models that learned nothing here, but would learn noise in another sample.

        ``unit`` is what a gain of .01 in R² is worth, in hundredths of this figure.
        """
        return replace(self, noise=_OF_NOISE * (unit / people) ** 2)

    def of_gain(self, gain: float, people: int, unit: float = 1) -> "Uncertainty":
        """Let a gain over a simpler model vary the more the larger it is (Olkin and Finn 1995)."""
        growth = 4 * unit * np.exp(-max(gain, 0) / unit) / people
        return replace(self.with_noise(people, unit), growth=growth)

    def reach(self, centre: float, critical: float) -> np.ndarray:
        """Return how far below and above the centre a true value could lie.

        As in Wilson's interval, each limit is judged by the variance that it would itself have. A
        sample that lacks its share of a long tail has too small a mean and too small a variance,
        so the limit on that side moves out (Johnson 1978).
        """

        def distance(variance: float, slope: float) -> float:
            shift = critical**2 * slope / 2
            return float(shift + np.sqrt(shift**2 + critical**2 * variance))

        total = self.variance + self.noise
        fall = min(self.growth * max(centre, 0), self.variance)  # from here to a true value of zero
        down = max(distance(total, -fall / centre if fall else 0), distance(total - fall, 0))
        up = distance(total + self.above, self.growth)
        tails = np.maximum([-self.skew, self.skew], 0) * (2 * critical**2 + 1) / 6
        return np.asarray([down, up] + tails * np.sqrt(total))

    def around(self, centre: float, metric: Metric = PLAIN) -> Estimate:
        """Return the estimate in a metric's own units."""
        critical = stdtrit(self.units - 1, 0.975)
        if metric.scale == "share":
            variances = self.variance, self.variance + self.above
            low, high = (wilson(centre, worth(centre, v, self.units), critical) for v in variances)
            return Estimate(centre, max(low[0], 0), min(high[1], 1))
        if metric.direction > 0:
            down, up = self.reach(centre, critical)
        else:  # a gain lowers an error, which has no zero on this scale
            up, down = replace(self, skew=-self.skew).reach(0, critical)
        found = scale_of(metric).back(centre + np.array([0, -down, up]))
        return Estimate(*(np.minimum(found, 1) if metric.of_chances else found))

    def tested(self, centre: float) -> Estimate:
        """Add the p that is below .05 just when the interval leaves out zero."""

        def past_zero(critical: float) -> float:
            return float(self.reach(centre, critical)[int(centre < 0)] - abs(centre))

        if not np.isfinite(past_zero(0)):
            return Estimate(centre)
        if past_zero(0) >= 0:
            t = 0.0
        else:
            t = brentq(past_zero, 0, _FAR) if past_zero(_FAR) > 0 else np.inf
        return self.around(centre)._replace(p=float(2 * stdtr(self.units - 1, -t)))


def _by_halves(fixed: float, halves: Jackknifed) -> float:
    gaps = np.diff(halves.value.reshape(-1, 2))[:, 0]
    if 2 * (known := np.isfinite(gaps)).sum() < len(gaps):
        return np.nan
    # Half a squared difference estimates a half's variance, and the whole has half that.
    refitted, theirs = np.mean(gaps[known] ** 2) / 4, halves.variance
    theirs = theirs[np.isfinite(theirs)]
    factor = refitted / (theirs.mean() / 2) if theirs.any() else 1
    return float(np.maximum(fixed * np.clip(factor, 1, MOST_INFLATION), refitted))


def around(figure: Jackknifed, metric: Metric = PLAIN, overlap: float = 0) -> Estimate:
    """Return the estimate of a figure that has no halves. A fixed model has no ``overlap``."""
    value = float(figure.value)
    if len(figure.without_each) < MIN_JACKKNIFED:
        return Estimate(value)
    scaled = figure.pick(scale_of(metric).forward)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = Uncertainty.of(scaled, metric, overlap)
        return error.around(float(scaled.value), metric).holding(value)


def skew_of(influences: np.ndarray) -> float:
    """Return the skew of a sum of independent terms."""
    return float(np.sum((influences / (np.linalg.norm(influences) or 1)) ** 3))


def worth(share: float, variance: float, count: float) -> float:
    """Return the number of independent people in whom a share would have this variance.

    Near 0 and 1 the variance vanishes by luck, so that is never more people than there are.
    """
    if not np.isfinite(variance):
        return np.nan
    share = np.clip(share, 0.5 / count, 1 - 0.5 / count)  # or it would be nobody at 0 and 1
    return min(share * (1 - share) / variance, count) if variance > 1e-12 else count


def wilson(share: float, count: float, critical: float = _NORMAL) -> tuple[float, float]:
    """Return Wilson's limits for a share of so many people."""
    pull = critical**2 / count
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def root_with_interval(r2: float, low: float, high: float) -> list[float]:
    """Return the roots of an averaged R² and of its limits; NaN if it is negative."""
    return list(np.sqrt(np.maximum([r2, low, high], 0))) if r2 >= 0 else [np.nan] * 3
