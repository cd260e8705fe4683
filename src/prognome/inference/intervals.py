"""95% intervals for the procedure's expected accuracy on fresh people, at this training size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from prognome.data.partition import deal
from prognome.engine.folds import Fold, make_folds
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import HeldOut, Run
from prognome.inference.scoring import score
from prognome.seeds import stream
from prognome.stats.estimates import (
    MOST_INFLATION,
    PLAIN,
    Estimate,
    Jackknifed,
    Pick,
    Uncertainty,
    scale_of,
)
from prognome.stats.metrics import Metric, Metrics, Total, sum_over_people, sum_without_each
from prognome.text.notes import Note

MIN_UNITS = 40
# Halves cost most of a run. From so many people on, fewer halvings in fewer folds do as well.
MANY_UNITS = 400
# The place of an analysis, which is an imputer or a simulated study, and that of a model.
Cell = tuple[int, int]
Figures = dict[str, Jackknifed]


class Intervals:
    """Cross-validates halves of the cohort, and sets intervals around the figures of the whole."""

    def __init__(self, problem: Problem, **of_halves: Any) -> None:
        """``of_halves`` are further options for the :class:`Run` of the halves."""
        self._problem, self.reason = problem, why_not(problem)
        halved = replace(problem, design=replace(problem.design, folds=folds_per_half(problem)))
        self.run = Run(halved, [] if self.reason else list(_half_folds(halved)), **of_halves)

    @cached_property
    def _halves(self) -> Figures:
        """Each metric by analysis, model and half."""
        found = _of_each(self._problem, self.run.held_out)
        return {name: each.pick(lambda a: np.moveaxis(a, 0, 2)) for name, each in found.items()}

    def of(self, figures: Figures, metric: str, cell: Cell) -> Estimate:
        """Return the estimate of one model's metric."""
        if not (people := self._count_scored(metric)):
            return Estimate(np.nan)
        kind, forward = self._kind(metric), scale_of(self._kind(metric)).forward
        mean = cell[0], self._problem.all_models.index(MEAN)

        def gain(values: np.ndarray) -> np.ndarray:
            return np.asarray(kind.direction * (forward(values[cell]) - forward(values[mean])))

        def own(values: np.ndarray) -> np.ndarray:
            return forward(values[cell])

        # In small halves the folds' own means add noise to R², which the mean alone has as well.
        is_gain = cell != mean and kind.scale == "r2"
        error = self._error(figures, metric, gain if is_gain else own, kind)[1]
        centre = float(figures[metric].pick(own).value)
        if metric in self._problem.target.added:  # within sites, as a share of all the variance
            error = error.of_gain(centre, people, 1 - figures["r2"].value[cell])
        elif is_gain:
            error = error.of_gain(centre, people)
        elif cell != mean and kind.of_chances:
            error = error.of_gain(float(figures[metric].pick(gain).value), people)
        elif kind.scale == "share":
            # Near 1 a share varies little, however much worse the models of the halves did.
            most = (
                MOST_INFLATION * np.maximum(centre * (1 - centre), 0.5 / error.units) / error.units
            )
            error = replace(error, variance=np.minimum(error.variance, most))
        with np.errstate(divide="ignore", invalid="ignore"):
            return error.around(centre, kind)

    def of_lead(self, figures: Figures, metric: str, cell: Cell, other: Cell) -> Estimate:
        """Return the estimate of one model's metric less another's, with its p."""
        if not (people := self._count_scored(metric)):
            return Estimate(np.nan)
        kind = self._kind(metric)
        is_gain = self._problem.all_models[other[1]] in (MEAN, *self._problem.references.nested)
        if kind.scale not in ("r2", "error"):
            like = Metric("", ranks=kind.ranks and is_gain)
            centre, error = self._error(figures, metric, lambda v: v[cell] - v[other], like)
            if centre and kind.scale == "share" and error.variance < 1e-12:
                # A perfect model's lead has no jackknife. This gives it about Wilson's limits.
                error = replace(error, variance=(2 / people) ** 2)
            return error.tested(centre)

        # R² and errors are compared by the ratio of two errors, as each has its own interval. So a
        # lead over the mean gets the interval of R², and R² and MSE agree on whether it is real.
        def log_error(values: np.ndarray, place: Cell) -> np.ndarray:
            return -kind.direction * scale_of(kind).forward(values[place])

        def gain(values: np.ndarray) -> np.ndarray:
            return np.asarray(log_error(values, other) - log_error(values, cell))

        centre, error = self._error(figures, metric, gain)
        found = (error.of_gain(centre, people, kind.power / 2) if is_gain else error).tested(centre)
        theirs = figures[metric].pick(lambda values: log_error(values, other))
        with np.errstate(invalid="ignore"):
            return _as_difference(found, figures[metric].pick(gain), theirs, kind.direction)

    def _error(
        self, figures: Figures, metric: str, statistic: Pick, kind: Metric = PLAIN
    ) -> tuple[float, Uncertainty]:
        whole, halves = (each[metric].pick(statistic) for each in (figures, self._halves))
        with np.errstate(invalid="ignore"):
            error = Uncertainty.of(whole, kind, halves=halves)
        return float(whole.value), replace(
            error, units=min(error.units, self._count_scored(metric))
        )

    def _kind(self, metric: str) -> Metric:
        return self._problem.target.metrics[metric]

    def _count_scored(self, metric: str) -> int:
        """Count the people that a metric's sample is worth; none if too few for an interval."""
        groups = self._problem.groups[self._problem.target.scored_by(metric, self._problem.battery)]
        if self.reason or len(np.unique(groups)) < MIN_UNITS:
            return 0
        everyone = np.fmax(*(half.observed[0, 0, 0] for half in self.run.held_out[:2]))
        return max(int(min(self._problem.target.family.worth(metric, everyone), len(groups))), 2)


def _half_folds(problem: Problem) -> Iterator[list[Fold]]:
    has_target = np.isin(problem.groups, problem.groups[problem.tested])
    for halving in range(count_halvings(problem)):
        generator, halves = stream(problem.design.seed, "halves", halving), 0 * problem.groups
        for people in (has_target, ~has_target):
            halves[people] = deal(problem.groups[people], 2, generator)
        for half in (0, 1):
            pool = np.flatnonzero(halves == half)
            yield make_folds(problem, "half folds", halving, half, pool=pool)


def _as_difference(
    found: Estimate, gain: Jackknifed, theirs: Jackknifed, direction: int
) -> Estimate:
    """Turn a gain in log error into a difference, given the log error of the other model."""
    error, critical = np.exp(theirs.value), stdtrit(len(gain.without_each) - 1, 0.975)
    lead, *ends = -direction * error * np.expm1(-np.array(found[:3]))
    by_gain = gain.pick(lambda each: each * direction * error * np.exp(-gain.value))

    def widened(end: float, side: int) -> float:
        """The other model's error is uncertain too, which changes a limit's size, not its sign."""
        by_both = Jackknifed(lead, by_gain.without_each + end * theirs.without_each)
        extra = np.maximum(by_both.variance - by_gain.variance, 0)
        moved = lead + side * np.sqrt((end - lead) ** 2 + critical**2 * extra)
        return float(moved if moved * end > 0 else end)

    low, high = np.sort(list(map(widened, np.sort(ends), (-1, 1))))
    return Estimate(lead, low, high, found.p)


def jackknifed(problem: Problem, repeats: Sequence[HeldOut]) -> Figures:
    """Return each metric by analysis and model, on average over some cross-validations."""
    found = _of_each(problem, repeats)
    return {metric: each.pick(lambda a: a.mean(axis=0)) for metric, each in found.items()}


def _of_each(problem: Problem, repeats: Sequence[HeldOut]) -> Figures:
    """Return each metric by cross-validation, analysis and model."""
    units = np.unique(problem.groups[problem.tested])
    whole = _unbiased(problem, repeats, sum_over_people)
    without_each = _unbiased(problem, repeats, sum_without_each(problem.groups))
    return {name: Jackknifed(whole[name], without_each[name][..., units]) for name in whole}


def _unbiased(problem: Problem, repeats: Sequence[HeldOut], total: Total) -> Metrics:
    """Score cross-validations, all at once for speed, without the biases that pooling brings.

    A fold's training mean moves against its test people, which drags the pooled r below what
    fresh people would give; a constant prediction has r = 0. R² divides by a variance that is too
    small by one person.
    """
    arrays = ("given", "observed", "predicted", "means")
    joined = {name: np.concatenate([getattr(each, name) for each in repeats]) for name in arrays}
    held_out = replace(repeats[0], **joined)
    counts = np.repeat([np.sum(each.folds >= 0) for each in repeats], len(repeats[0].given))
    metrics = score(problem, held_out, total)
    outputs = held_out.predicted[..., : held_out.means.shape[-2], :]
    steady = replace(held_out, predicted=outputs - held_out.means)
    steadied = cache(lambda: score(problem.without_chances(), steady, total))
    for name in metrics:
        kind = problem.target.metrics[name]
        if kind.scale == "correlation":
            scored = ~np.isnan(metrics[f"r2{kind.among}"])
            metrics[name] = np.where(scored, np.nan_to_num(steadied()[name]), np.nan)
        elif name == f"r2{kind.among}":
            metrics[name] = 1 - ((1 - metrics[name]).T * (1 - 1 / counts)).T
    return {name: a.reshape(len(repeats), -1, *a.shape[2:]) for name, a in metrics.items()}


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
