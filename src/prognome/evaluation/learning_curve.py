"""The primary analysis again with fewer training people, to show whether more would help."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from prognome.evaluation.folds import Fold
from prognome.evaluation.metrics import score
from prognome.evaluation.pooling import Pooled, cross_validation
from prognome.evaluation.problem import Problem
from prognome.evaluation.runner import Stage, Task
from prognome.seeds import stream

SHARES = (0.25, 0.5, 0.75)
DRAWS = 3
MIN_PEOPLE = 8


class LearningCurve:
    """Keeps the observed test folds, and trains on random shares of each training set."""

    def __init__(self, problem: Problem, repeats: Sequence[Sequence[Fold]]) -> None:
        self._problem, self._repeats = problem.primary(), repeats
        self._full = np.mean([problem.tested[f.train(problem.groups)].sum() for f in repeats[0]])
        shares = [share for share in SHARES if share * self._full >= MIN_PEOPLE]
        self._shares = shares if problem.design.learning_curve else []
        self._metric = problem.main_metric
        self._values: dict[float, list[float]] = {share: [] for share in self._shares}

    @property
    def stage(self) -> Stage:
        """The tasks: a fold with part of its training set."""
        count = DRAWS * len(self._shares) * len(self._repeats[0])
        return Stage("Learning curve", count, self._tasks())

    def table(self, at_full_size: dict[str, float]) -> pd.DataFrame:
        """Return the metric by the number of training people who have the target."""
        points = {share: float(np.mean(values)) for share, values in self._values.items()}
        points |= {1.0: at_full_size[self._metric]} if points else {}
        rows = [(round(share * self._full), self._metric, value) for share, value in points.items()]
        return pd.DataFrame(rows, columns=["n_training", "metric", "value"])

    def _tasks(self) -> Iterator[Task]:
        for draw in range(DRAWS):
            folds = self._repeats[draw % len(self._repeats)]
            for share in reversed(self._shares):
                smaller = [self._thinned(fold, share, draw) for fold in folds]
                yield from cross_validation(self._problem, smaller, partial(self._add, share))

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

    def _add(self, share: float, pooled: Pooled) -> None:
        self._values[share].append(float(score(self._problem, pooled)[self._metric][0, 0, 0]))
