"""The main analysis again with fewer training people, to show whether more would help."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.engine.folds import Fold
from prognome.engine.run import HeldOut, Run, stage_of
from prognome.engine.runner import Stage
from prognome.inference.intervals import jackknifed
from prognome.inference.observed import Observed
from prognome.inference.scoring import mean_scores
from prognome.seeds import stream
from prognome.stats.estimates import Estimate, Jackknifed, Uncertainty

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
        self._runs = {
            share: Run(self._problem, [self._thinned(share, draw) for draw in range(DRAWS)])
            for share in (shares if problem.design.learning_curve else [])
        }

    @property
    def stage(self) -> Stage:
        """The items: a fold with part of its training set."""
        return stage_of("Learning curve", *reversed(self._runs.values()))

    def table(self) -> pd.DataFrame:
        """Return the metric by the number of training people, and what the full number gains."""
        full = self._observed.metrics[self._metric][_MAIN]
        rows = [self._row(share, full) for share in self._runs]
        if rows:
            ends = self._observed.interval(self._metric, _MAIN)
            rows.append((round(self._full), self._metric, full, *ends, *[np.nan] * 3))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _row(self, share: float, full: float) -> tuple[object, ...]:
        observed, metric, draws = self._observed, self._metric, self._runs[share].held_out
        values = [mean_scores(self._problem, [each])[metric][_MAIN] for each in draws]
        value, ends = float(np.mean(values)), (np.nan, np.nan)
        gain = Estimate(full - value)
        if observed.figures:
            figures = jackknifed(observed.problem.without_chances(), list(map(self._padded, draws)))
            ends = observed.interval(metric, _MAIN, (value, figures))
            large, small = (
                each[metric].without_each[_MAIN] for each in (observed.figures, figures)
            )
            # Both sizes learn from the same luck, but which people were kept varies by chance.
            paired = Jackknifed(np.array(gain.value), large - small)
            variance = float(paired.variance + np.var(values, ddof=1) / DRAWS)
            gain = Uncertainty(variance, len(large)).around(gain.value)
        return round(share * self._full), metric, value, *ends, *gain[:3]

    def _thinned(self, share: float, draw: int) -> list[Fold]:
        """Keep whole groups, so that each share is contained in the next."""
        groups, tested, folds = self._problem.groups, self._problem.tested, []
        for fold in self._repeats[draw % len(self._repeats)]:
            train = fold.train(groups)
            generator = stream(self._problem.design.seed, "learning curve", draw, fold.number)
            with_target = np.unique(groups[train[tested[train]]])
            kept = [
                generator.permutation(some)[: round(share * len(some))]
                for some in (with_target, np.setdiff1d(groups[train], with_target))
            ]
            folds.append(replace(fold, pool=train[np.isin(groups[train], np.concatenate(kept))]))
        return folds

    def _padded(self, held_out: HeldOut) -> HeldOut:
        """Let the main model stand in for the others, so that references keep their places."""
        others = len(self._observed.problem.models) - 1
        places = [*[0] * others, *range(len(self._problem.all_models))]
        return replace(held_out, predicted=held_out.predicted[:, :, places])
