"""Permutation tests that refit everything, and their p-values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prognome.engine.folds import Fold
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem
from prognome.errors import counted
from prognome.inference.p_values import evidence_of, p_values
from prognome.inference.pattern_test import relations
from prognome.inference.scoring import over_repeats, score
from prognome.inference.shuffling import Shuffler
from prognome.results.records import Importance, Significance
from prognome.targets.criteria import CHANCE_METRICS
from prognome.targets.metrics import Metrics

# Features are float32, so two fits of the same data can differ by this share.
TIE = 1e-6
FEW_PERMUTATIONS = 1000


class PermutationTest:
    """Runs every repeat's folds again on permuted scores."""

    def __init__(
        self, problem: Problem, repeats: Sequence[Sequence[Fold]], *, keeping_baseline: bool = False
    ) -> None:
        """With ``keeping_baseline``, permuted changes keep their relation to the baseline."""
        tests_all = problem.design.permutes_all and not keeping_baseline
        self._problem = (problem if tests_all else problem.primary()).without_idle_imputers()
        self._repeats = repeats
        self._name = "Permutations, given the baseline" if keeping_baseline else "Permutations"
        held = problem.comparators.holding_baseline() if keeping_baseline else problem.comparators
        self._shuffler = Shuffler(replace(problem, comparators=held))
        self._held, self._count = held, problem.design.n_permutations
        self._null: list[Metrics] = []
        self._by_repeat: list[Metrics] = []
        self._outcomes: list[np.ndarray] = []
        self._positions = [problem.all_models.index(name) for name in self._problem.all_models]
        # Permutations run no inner folds for chances. The real scores must then be treated alike.
        is_slow = not all(model.gives_held_out for model in self._problem.models.values())
        self._reruns = bool(self._count and problem.target.criteria and is_slow)
        self._rerun: list[Pooled] = []

    @property
    def stage(self) -> Stage:
        """The items: a fold with a batch of permutations."""
        return Stage(
            self._name,
            (-(-self._count // self._problem.batch_size) + self._reruns)
            * sum(map(len, self._repeats)),
            self._items(),
            asked=self._count,
        )

    @property
    def smallest_p(self) -> float:
        """The least that p can be, given the number of permutations and of distinct ones."""
        return 1 / min(self._count + 1, self._distinct)

    @property
    def _distinct(self) -> int:
        return round(float(np.exp(min(self._shuffler.log_count, 100))))

    @property
    def notes(self) -> list[str]:
        """A warning if the groups and blocks leave few ways to permute."""
        if not self._count or (distinct := self._distinct) >= FEW_PERMUTATIONS:
            return []
        return [
            "People may only be shuffled within their groups, sites or categories. These allow "
            f"only {counted(distinct, 'distinct permutation')}, so p cannot fall much below "
            f"{1 / distinct:.2g}."
        ]

    def result(self, reported: Metrics) -> Significance | None:
        """Compare the reported metrics, which cover all analyses, with the permutations."""
        if not self._count:
            return None
        problem, outcome = self._problem, Significance({}, {}, {})
        for metric, observed in reported.items():
            kind = problem.target.metrics[metric]
            tested = observed[None, : len(problem.imputers), self._positions]
            if self._reruns and metric in CHANCE_METRICS:
                tested = np.mean([score(problem, each)[metric] for each in self._rerun], axis=0)
            values = np.concatenate([tested, *(batch[metric] for batch in self._null)])
            statistics = values[:, :, : len(problem.models)]
            tolerance = TIE * np.maximum(np.abs(statistics[0]), kind.direction > 0)
            if self._held.adjusted and not kind.models_only:
                rival = problem.all_models.index(self._held.rival)
                statistics = statistics - values[:, :, [rival]]
            outcome.statistics[metric] = statistics
            directed = kind.direction * statistics
            outcome.p[metric], outcome.familywise[metric] = p_values(directed, tolerance)
            outcome.evidence[metric] = evidence_of(directed, tolerance)
        if problem.comparators.adjusted:
            outcome.take("r2", outcome, "r2_added")
        return outcome

    def with_tested_patterns(
        self, by_model: Mapping[str, Importance], observed: Pooled
    ) -> dict[str, Importance]:
        """Give the primary model's patterns their p-values, from the permuted outcomes."""
        if not self._count:
            return dict(by_model)
        name, _ = self._problem.primary_names
        outcomes = np.vstack([_outcomes(observed), *self._outcomes])
        found = relations(self._problem, outcomes)
        return {**by_model, name: found.added_to(by_model[name])} if found else dict(by_model)

    def _items(self) -> Iterator[WorkItem]:
        for start in range(0, self._count, self._problem.batch_size):
            numbers = range(start, min(start + self._problem.batch_size, self._count))
            batteries = np.array([self._shuffler.battery(number) for number in numbers])
            for folds in self._repeats:
                yield from cross_validation(self._problem, folds, self._add, batteries=batteries)
        for folds in self._repeats if self._reruns else ():
            real = self._problem.battery[None]
            yield from cross_validation(self._problem, folds, self._rerun.append, batteries=real)

    def _add(self, pooled: Pooled) -> None:
        if not self._by_repeat:
            self._outcomes.append(_outcomes(pooled))
        self._by_repeat.append(score(self._problem, pooled))
        if len(self._by_repeat) == len(self._repeats):
            self._null.append(over_repeats(self._problem, self._by_repeat))
            self._by_repeat = []


def _outcomes(pooled: Pooled) -> np.ndarray:
    """Return the primary analysis's truths, a row per battery."""
    return pooled.observed[:, 0, 0].astype(np.float32)
