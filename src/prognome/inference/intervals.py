"""95% intervals for the procedure's expected accuracy on fresh people, at this training size.

Two variances are estimated and added. The jackknife over people (or groups) sees who was tested,
but holds the fitted models fixed. Cross-validating two disjoint halves of the cohort from scratch
(Nadeau and Bengio 2003) sees the refitting too, but at half the size, where a model may not yet
have started to learn. Either alone covers too rarely in small samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from prognome.data.partition import deal
from prognome.engine.folds import Fold, make_folds
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run
from prognome.inference.scoring import by_analysis, score
from prognome.seeds import stream
from prognome.stats.estimates import PLAIN, Pick, limits, scale_of
from prognome.stats.metrics import Metric, Metrics, Total, sum_over_people, sum_without_each
from prognome.text.notes import Note

MIN_UNITS = 40
# Halves cost most of a run. From so many people on, fewer halvings in fewer folds do as well.
MANY_UNITS = 400


class Jackknife:
    """The metrics of some cross-validations: of everyone, and without each person or group."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._count = problem, 0
        self._units = np.unique(problem.groups[problem.tested])
        self._whole: Metrics = {}
        self._without_each: Metrics = {}

    def add(self, held_out: HeldOut) -> None:
        """Take in one cross-validation."""
        self._count += 1
        without_each = _unbiased(self._problem, held_out, sum_without_each(self._problem.groups))
        for metric, values in _unbiased(self._problem, held_out, sum_over_people).items():
            self._whole[metric] = self._whole.get(metric, 0) + values
            left_out = without_each[metric][..., self._units]
            self._without_each[metric] = self._without_each.get(metric, 0) + left_out

    def means(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Average over the cross-validations."""
        return self._whole[metric] / self._count, self._without_each[metric] / self._count


class Intervals:
    """Gathers what intervals need from the observed repeats, and runs the halvings."""

    def __init__(self, problem: Problem, **of_halves: Any) -> None:
        """``of_halves`` are further options for the :class:`Run` of the halves."""
        self._problem, self._units = problem, np.unique(problem.groups[problem.tested])
        self.reason = why_not(problem)
        self.jackknife = Jackknife(problem)
        self._halves: list[Metrics] = []
        halved = replace(problem, design=replace(problem.design, folds=folds_per_half(problem)))
        repeats = [] if self.reason else list(self._half_folds(halved))
        self.run = Run(halved, repeats, then=self._add_half, **of_halves)

    def _add_half(self, held_out: HeldOut) -> None:
        self._halves.append(_unbiased(self._problem, held_out, sum_over_people))

    def add_repeat(self, held_out: HeldOut) -> None:
        """Take in one repeat of the observed cross-validation."""
        if not self.reason:
            self.jackknife.add(held_out)

    def around(
        self,
        metric: str,
        value: float,
        cell: tuple[int, int],
        less: tuple[int, int] | None = None,
        jackknife: Jackknife | None = None,
    ) -> tuple[float, float]:
        """Return the interval for an (imputer, model) pair, or for its lead over another.

        Given a ``jackknife``, it is for those cross-validations in place of the observed ones.
        """
        if self.reason or np.isnan(value) or self._scores_too_few(metric):
            return np.nan, np.nan
        whole, without_each = (jackknife or self.jackknife).means(metric)
        units, kind = len(self._units), self._problem.target.metrics[metric]
        variance = partial(self._variance, metric, without_each)

        def on_scale(values: np.ndarray) -> np.ndarray:
            return values[cell] - values[less] if less else scale_of(kind).forward(values[cell])

        with np.errstate(divide="ignore", invalid="ignore"):
            if less and kind.scale in ("r2", "error"):
                low, high = _lead_limits(kind, whole, (cell, less), variance, units)
            else:
                low, high = limits(
                    PLAIN if less else kind, float(on_scale(whole)), variance(on_scale), units
                )
        return float(np.minimum(low, value)), float(np.maximum(high, value))

    def p_of_lead(
        self, metric: str, value: float, cell: tuple[int, int], less: tuple[int, int]
    ) -> float:
        """Return the two-sided p of a lead: below .05 just when its interval leaves out zero."""
        if self.reason or np.isnan(value) or self._scores_too_few(metric):
            return np.nan
        whole, without_each = self.jackknife.means(metric)
        kind = self._problem.target.metrics[metric]

        def lead(values: np.ndarray) -> np.ndarray:
            if kind.scale in ("r2", "error"):
                values = scale_of(kind).forward(values)
            return np.asarray(values[cell] - values[less])

        with np.errstate(divide="ignore", invalid="ignore"):
            centre, variance = lead(whole), self._variance(metric, without_each, lead)
            # An interval is stretched to hold the value, which may lie on the other side of zero.
            t = abs(centre) / np.sqrt(variance) if centre * value > 0 else 0.0
        return float(2 * stats.t.sf(t, len(self._units) - 1)) if np.isfinite(variance) else np.nan

    def _variance(self, metric: str, without_each: np.ndarray, statistic: Pick) -> float:
        halves = np.array([statistic(half[metric]) for half in self._halves]).reshape(-1, 2)
        gaps = np.diff(halves)[np.isfinite(halves).all(axis=1)]
        if 2 * len(gaps) < count_halvings(self._problem):
            return np.nan
        # Half a squared difference estimates a half's variance, and the whole has half that.
        return float(statistic(without_each).var() * (len(self._units) - 1) + np.mean(gaps**2) / 4)

    def _scores_too_few(self, metric: str) -> bool:
        """Some metrics score only part of the people."""
        scored = self._problem.target.scored_by(metric, self._problem.battery)
        return len(np.unique(self._problem.groups[scored])) < MIN_UNITS

    def _half_folds(self, problem: Problem) -> Iterator[list[Fold]]:
        has_target = np.isin(problem.groups, self._units)
        for halving in range(count_halvings(problem)):
            generator, halves = stream(problem.design.seed, "halves", halving), 0 * problem.groups
            for people in (has_target, ~has_target):
                halves[people] = deal(problem.groups[people], 2, generator)
            for half in (0, 1):
                pool = np.flatnonzero(halves == half)
                yield make_folds(problem, "half folds", halving, half, pool=pool)


def _lead_limits(
    metric: Metric,
    whole: np.ndarray,
    cells: tuple[tuple[int, int], tuple[int, int]],
    variance: Callable[[Pick], float],
    units: int,
) -> tuple[float, float]:
    """Return the limits of a difference in R² or in an error, from the ratio of the two errors.

    That is how each has its own interval. So the lead over a reference that explains nothing gets
    the interval of R² itself, and R² and MSE agree on whether a lead could be zero.
    """
    is_r2, critical = metric.scale == "r2", stats.t.ppf(0.975, units - 1)

    def log_error(values: np.ndarray, which: int) -> np.ndarray:
        return np.asarray(np.log(1 - values[cells[which]] if is_r2 else values[cells[which]]))

    def log_ratio(values: np.ndarray) -> np.ndarray:
        return np.asarray(log_error(values, 0) - log_error(values, 1))

    centre, of_ratio = log_ratio(whole), variance(log_ratio)
    logs = centre + critical * np.sqrt(of_ratio) * np.array([0, -1, 1])
    lead, *ends = np.exp(log_error(whole, 1)) * np.expm1(logs) * (-1 if is_r2 else 1)
    # The other model's error is uncertain too. That changes the size of a limit, never its sign.
    slope = -1 / np.expm1(-centre)
    extra = (
        variance(lambda each: slope * log_ratio(each) + log_error(each, 1)) - slope**2 * of_ratio
    )
    reach = np.log(np.divide(ends, lead))
    widened = lead * np.exp(np.sign(reach) * np.sqrt(reach**2 + critical**2 * max(extra, 0)))
    low, high = np.sort(np.where(np.isfinite(widened), widened, ends))
    return low, high


def _unbiased(problem: Problem, held_out: HeldOut, total: Total) -> Metrics:
    """Score a cross-validation without the biases that pooling brings.

    A fold's training mean moves against its test people, which drags the pooled r below what
    fresh people would give; a constant prediction has r = 0. R² divides by a variance that is too
    small by one person.
    """
    metrics = score(problem, held_out, total)
    outputs = held_out.predicted[..., : held_out.means.shape[-2], :]
    steady = replace(held_out, predicted=outputs - held_out.means)
    steadied = score(problem.without_chances(), steady, total)
    for name in metrics:
        kind = problem.target.metrics[name]
        if kind.scale == "correlation":
            scored = ~np.isnan(metrics[f"r2{kind.among}"])
            metrics[name] = np.where(scored, np.nan_to_num(steadied[name]), np.nan)
        elif name == f"r2{kind.among}":
            metrics[name] = 1 - (1 - metrics[name]) * (
                1 - 1 / np.count_nonzero(held_out.folds >= 0)
            )
    return by_analysis(metrics)


def count_halvings(problem: Problem) -> int:
    """Return how often the cohort is split in two."""
    return 10 if problem.n_units < MANY_UNITS else 5


def folds_per_half(problem: Problem) -> int:
    """Leave-one-out within a half would cost far more and tell no more."""
    folds = problem.design.folds if isinstance(problem.design.folds, int) else 10
    return folds if problem.n_units < MANY_UNITS else min(folds, 5)


def why_not(problem: Problem) -> Note | None:
    """Return the reason that a problem gets no intervals, if there is one."""
    if not problem.design.intervals:
        return Note("intervals_off")
    if problem.design.left_out:
        return Note("too_few_levels", column=problem.design.left_out)
    if problem.n_units < MIN_UNITS:
        return Note(
            "too_few_for_intervals", least=MIN_UNITS, units=problem.units, n=problem.n_units
        )
    return None
