"""The cross-validation of the scores as they were observed, repeat by repeat."""

from collections import Counter
from functools import cached_property

import numpy as np

from prognome.engine.fit import Detail
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, repeats_of
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run, stage_of
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.intervals import Intervals, Jackknife
from prognome.inference.scoring import mean_scores
from prognome.inference.tally import Tally
from prognome.stats.metrics import ADDED, Metrics
from prognome.text.notes import Note


class Observed:
    """Collects predictions, intervals and notes as the folds come in."""

    def __init__(
        self,
        problem: Problem,
        name: str = "Cross-validation",
        tally: Tally | None = None,
        batteries: np.ndarray | None = None,
        n_intervals: int | None = None,
    ) -> None:
        """A ``tally`` hears what the models used. Of any ``batteries``, so many get intervals."""
        self.problem, self._name, self._tally, self._n_intervals = problem, name, tally, n_intervals
        self.repeats, self.held_out = repeats_of(problem), list[HeldOut]()
        self._events: Counter[tuple[str, str]] = Counter()
        scores = problem.battery[None] if batteries is None else batteries
        self._run = Run(
            problem, self.repeats, given=lambda: scores, when_fitted=self._add, then=self._pool
        )
        self.intervals = Intervals(problem, given=lambda: scores[:n_intervals])
        if tally:
            self._run.detail = lambda repeat, _: Detail.SELECTIONS if repeat else Detail.PATTERNS
            halves = self.intervals.run
            halves.detail = lambda _, fold: Detail.NONE if fold.number else Detail.PATTERNS
            halves.when_fitted = tally.add_half

    def _add(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        self._events.update(result.notes)
        if self._tally:
            self._tally.add(repeat, fold, result)

    def _pool(self, held_out: HeldOut) -> None:
        self.held_out.append(held_out)
        self.intervals.add_repeat(held_out.first(self._n_intervals))

    @property
    def stages(self) -> list[Stage]:
        """The items: one per fold, of the whole cohort and then of its halves."""
        n_folds = sum(map(len, self.repeats))
        whole = stage_of(self._name, self._run, asked=n_folds, unit="folds")
        return [whole, stage_of("Confidence intervals", self.intervals.run)]

    @property
    def notes(self) -> list[str]:
        """The fallbacks that were taken, and in how many folds."""
        total = sum(map(len, self.repeats))
        who: dict[tuple[str, int], list[str]] = {}
        for (name, event), count in sorted(self._events.items()):
            who.setdefault((event, count), []).append(name)
        return [
            Note("in_some_folds", who=joined(names), count=count, total=total, event=event)
            for (event, count), names in who.items()
        ]

    @cached_property
    def metrics(self) -> Metrics:
        """Each metric, pooled within repeats and averaged over them, by imputer and model."""
        return mean_scores(self.problem, self.held_out)

    def interval(
        self, metric: str, cell: tuple[int, int], curve: tuple[float, Jackknife] | None = None
    ) -> tuple[float, float]:
        """Return the 95% interval of an (imputer, model) pair, or of a point on its ``curve``."""
        value, jackknife = curve or (self.metrics[metric][cell], None)
        base = ADDED.get(metric)
        if not base or (base == "r2" and self.problem.references.adds_within_sites):
            return self.intervals.around(metric, value, cell, None, jackknife)
        figures = np.nan_to_num(self.metrics[base][cell[0]])
        best = max(reversed(self._nested), key=lambda place: figures[place])
        if figures[best] > (chance := self.problem.target.metrics[base].chance):
            return self.intervals.around(base, value, cell, (cell[0], best), jackknife)
        low, high = self.intervals.around(base, value + chance, cell, None, jackknife)
        return low - chance, high - chance

    @property
    def _nested(self) -> list[int]:
        return [self.problem.all_models.index(name) for name in self.problem.references.nested]
