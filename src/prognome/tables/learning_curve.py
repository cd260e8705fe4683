"""The main analysis again with fewer training people, to show whether more would help."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from prognome.engine.folds import Fold
from prognome.engine.run import HeldOut, Run, stage_of
from prognome.engine.runner import Stage
from prognome.inference.intervals import Jackknife
from prognome.inference.observed import Observed
from prognome.inference.scoring import score
from prognome.seeds import stream
from prognome.stats.estimates import PLAIN, limits

SHARES = (0.25, 0.5, 0.75)
DRAWS = 3
MIN_PEOPLE = 8
_MAIN = (0, 0)
_COLUMNS = ["n_training", "metric", "value", "low", "high", "gain", "gain_low", "gain_high"]


class LearningCurve:
    """Keeps the observed test folds, and trains on random shares of each training set."""

    def __init__(self, observed: Observed) -> None:
        self._observed, self._repeats, problem = observed, observed.repeats, observed.problem
        self._problem = problem.main().without_chances()
        self._metric = problem.references.main_metric
        sizes = [problem.tested[fold.train(problem.groups)].sum() for fold in self._repeats[0]]
        self._full = np.mean(sizes)
        shares = [share for share in SHARES if share * self._full >= MIN_PEOPLE]
        self._shares = shares if problem.design.learning_curve else []
        self._values: dict[float, list[float]] = {share: [] for share in self._shares}
        self._jackknives = {share: Jackknife(problem.without_chances()) for share in self._shares}

    @property
    def stage(self) -> Stage:
        """The items: a fold with part of its training set."""
        runs = []
        for draw, share in product(range(DRAWS), reversed(self._shares)):
            folds = self._repeats[draw % len(self._repeats)]
            smaller = [self._thinned(fold, share, draw) for fold in folds]
            runs.append(Run(self._problem, [smaller], then=partial(self._add, share)))
        return stage_of("Learning curve", *runs)

    def table(self) -> pd.DataFrame:
        """Return the metric by the number of training people, and what the full number gains."""
        full = self._observed.metrics[self._metric][_MAIN]
        rows = [self._row(share, full) for share in self._shares]
        if rows:
            ends = self._observed.interval(self._metric, _MAIN)
            rows.append((round(self._full), self._metric, full, *ends, *[np.nan] * 3))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _row(self, share: float, full: float) -> tuple[object, ...]:
        intervals, values = self._observed.intervals, self._values[share]
        value, jackknife = float(np.mean(values)), self._jackknives[share]
        ends = self._observed.interval(self._metric, _MAIN, (value, jackknife))
        gain_ends = np.nan, np.nan
        if not intervals.reason:
            large, small = (
                each.means(self._metric)[1] for each in (intervals.jackknife, jackknife)
            )
            gains = large[_MAIN] - small[_MAIN]
            # Which people were kept varies by chance; the full set has about half that variance.
            variance = gains.var() * (len(gains) - 1) + np.var(values, ddof=1) * (1 / DRAWS + 0.5)
            gain_ends = limits(PLAIN, full - value, variance, len(gains))
        return round(share * self._full), self._metric, value, *ends, full - value, *gain_ends

    def _thinned(self, fold: Fold, share: float, draw: int) -> Fold:
        """Keep whole groups, so that each share is contained in the next."""
        groups, tested = self._problem.groups, self._problem.tested
        train = fold.train(groups)
        generator = stream(self._problem.design.seed, "learning curve", draw, fold.number)
        with_target = np.unique(groups[train[tested[train]]])
        kept = [
            generator.permutation(some)[: round(share * len(some))]
            for some in (with_target, np.setdiff1d(groups[train], with_target))
        ]
        return replace(fold, pool=train[np.isin(groups[train], np.concatenate(kept))])

    def _add(self, share: float, held_out: HeldOut) -> None:
        self._values[share].append(float(score(self._problem, held_out)[self._metric][0, 0, 0]))
        if not self._observed.intervals.reason:
            # The main model stands in for the others, so that reference models keep their places.
            places = [0] * (len(self._observed.problem.models) - 1) + [
                *range(len(self._problem.all_models))
            ]
            self._jackknives[share].add(
                replace(held_out, predicted=held_out.predicted[:, :, places])
            )
