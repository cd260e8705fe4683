"""The cross-validation of the scores as they were observed, repeat by repeat."""

from collections import Counter
from functools import cached_property

import numpy as np

from prognome.engine.fit import Detail
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, repeats_of
from prognome.engine.problem import Problem
from prognome.engine.run import Run, stage_of
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.intervals import Cell, Figures, Intervals, jackknifed
from prognome.inference.scoring import mean_scores
from prognome.inference.tally import Tally
from prognome.stats.estimates import Estimate
from prognome.stats.metrics import Metrics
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
        self.repeats = repeats_of(problem)
        self._events: Counter[tuple[str, str]] = Counter()
        scores = problem.battery[None] if batteries is None else batteries
        self._run = Run(
            problem, self.repeats, given=lambda: scores, detail=self._detail, when_fitted=self._add
        )
        self.held_out = self._run.held_out
        self.intervals = Intervals(
            problem,
            given=lambda: scores[:n_intervals],
            detail=lambda _, fold: Detail.PATTERNS if tally and not fold.number else Detail.NONE,
            when_fitted=tally.add_half if tally else None,
        )

    def _detail(self, repeat: int, fold: Fold) -> Detail:
        if not self._tally:
            return Detail.NONE
        return Detail.SELECTIONS if repeat else Detail.PATTERNS

    def _add(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        self._events.update(result.notes)
        if self._tally:
            self._tally.add(repeat, fold, result)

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

    @cached_property
    def figures(self) -> Figures:
        """What the intervals are set around, if there are any."""
        if self.intervals.reason:
            return {}
        return jackknifed(self.problem, [each.first(self._n_intervals) for each in self.held_out])

    def interval(
        self, metric: str, cell: Cell, curve: tuple[float, Figures] | None = None
    ) -> tuple[float, float]:
        """Return the 95% interval of an (imputer, model) pair, or of a point on its ``curve``."""
        value, figures = curve or (self.metrics[metric][cell], self.figures)
        base, problem = self.problem.target.added.get(metric), self.problem
        if not base or (base == "r2" and problem.references.adds_within_sites):
            return self.intervals.of(figures, metric, cell).holding(value)[1:3]
        theirs = np.nan_to_num(self.metrics[base][cell[0]])
        nested = [problem.all_models.index(name) for name in problem.references.nested]
        best = max(reversed(nested), key=lambda place: theirs[place])
        if theirs[best] > (chance := problem.target.metrics[base].chance):
            return self.intervals.of_lead(figures, base, cell, (cell[0], best)).holding(value)[1:3]
        found = self.intervals.of(figures, base, cell).holding(value + chance)
        return found.low - chance, found.high - chance

    def lead(self, metric: str, cell: Cell, other: Cell) -> Estimate:
        """Return one pair's metric less another's."""
        value = self.metrics[metric][cell] - self.metrics[metric][other]
        return self.intervals.of_lead(self.figures, metric, cell, other).holding(value)
