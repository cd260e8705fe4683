"""The cross-validation of the scores as they were observed, repeat by repeat."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, make_folds
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem
from prognome.errors import joined
from prognome.inference.intervals import Intervals, Jackknife
from prognome.inference.patterns import ImportanceTally
from prognome.inference.scoring import over_repeats, score
from prognome.inference.selection_tables import SelectionTally
from prognome.targets.metrics import ADDED, Metrics


class Observed:
    """Collects predictions, intervals, notes and importances as the folds come in."""

    def __init__(self, problem: Problem, name: str, *, patterns: bool) -> None:
        self.problem, self._name, self._patterns = problem, name, patterns
        self.repeats = [make_folds(problem, "folds", n) for n in range(problem.design.n_repeats)]
        self.pooled: list[Pooled] = []
        self.importance = {
            name: ImportanceTally(problem.features, problem.dataset) for name in problem.models
        }
        self.selected = SelectionTally(problem)
        self._events: Counter[tuple[str, str]] = Counter()
        self.intervals = Intervals(problem, self._add_half if patterns else None)

    @property
    def stages(self) -> list[Stage]:
        """The items: one per fold, of the whole cohort and then of its halves."""
        n_folds = sum(map(len, self.repeats))
        whole = Stage(self._name, n_folds, self._items(), asked=n_folds, unit="folds")
        return [whole, self.intervals.stage("Confidence intervals")]

    @property
    def notes(self) -> list[str]:
        """The fallbacks that were taken, and in how many folds."""
        total = sum(map(len, self.repeats))
        who: dict[tuple[str, int], list[str]] = {}
        for (name, event), count in sorted(self._events.items()):
            who.setdefault((event, count), []).append(name)
        notes = []
        for (event, count), names in who.items():
            subjects = [title for name in names if (title := self._title(name))]
            opening = f"For {joined(subjects)}, in" if subjects else "In"
            notes.append(f"{opening} {count} of {total} folds, {event}.")
        return notes

    def _title(self, name: str) -> str | None:
        """Name a model or an imputer. What befalls a step or the covariates concerns them all."""
        if name in self.problem.models:
            return f"the model {name}"
        return f"the {name}" if name.startswith("imputer ") else None

    @cached_property
    def metrics(self) -> Metrics:
        """Each metric, pooled within repeats and averaged over them, by imputer and model."""
        scores = [score(self.problem, pooled) for pooled in self.pooled]
        return {name: values[0] for name, values in over_repeats(self.problem, scores).items()}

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

    def _add_half(self, fold: Fold, result: FoldResult) -> None:
        """Take the patterns from the first fold of a cross-validation of half the cohort."""
        if fold.number == 0:
            for name, importance in self.importance.items():
                explanation = result.explanations.get(name)
                importance.add_half(explanation.contrast if explanation else None)

    def _items(self) -> Iterator[WorkItem]:
        for repeat, folds in enumerate(self.repeats):
            n_patterns = len(folds) if self._patterns and repeat == 0 else 0
            yield from cross_validation(
                self.problem, folds, self._pool, when_fitted=self._add, n_patterns=n_patterns
            )

    def _pool(self, pooled: Pooled) -> None:
        self.pooled.append(pooled)
        self.intervals.add_repeat(pooled)

    def _add(self, fold: Fold, result: FoldResult) -> None:
        self.selected.add(len(self.pooled), fold, result)
        self._events.update(result.notes)
        for name, explanation in result.explanations.items():
            self.importance[name].add(explanation)
