"""Permutation tests that refit everything, and their p-values."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognome.engine.folds import Fold
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem
from prognome.inference import pattern_test
from prognome.inference.mask_test import correlations
from prognome.inference.observed import Observed
from prognome.inference.p_values import evidence_of, p_values
from prognome.inference.pattern_test import Relations, relations
from prognome.inference.scoring import over_repeats, score
from prognome.inference.shuffling import Shuffler
from prognome.results.records import Significance
from prognome.targets.criteria import CHANCE_METRICS
from prognome.targets.metrics import ADDED, ASSOCIATION, MASK_R, Metrics
from prognome.text.notes import Note

# Features are float32, so two fits of the same data can differ by this share.
TIE = 1e-6
FEW_PERMUTATIONS = 1000


class PermutationTest:
    """Runs every repeat's folds again on permuted scores."""

    def __init__(
        self,
        problem: Problem,
        repeats: Sequence[Sequence[Fold]],
        name: str = "Permutations",
        given: Problem | None = None,
    ) -> None:
        """Permuted scores keep their relation to the covariates of ``given``, if there is one."""
        tests_all = problem.design.permutes_all and not given
        self._problem = (problem if tests_all else problem.main()).without_idle_imputers()
        self._repeats, self._name, self._given = repeats, name, given or problem
        self._shuffler, self._count = Shuffler(self._given), problem.design.n_permutations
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
        return [Note("few_permutations", distinct=distinct)]

    def result(self, reported: Metrics) -> Significance | None:
        """Compare the reported metrics, which cover all analyses, with the permutations."""
        if not self._count:
            return None
        problem, outcome, held = self._problem, Significance({}, {}, {}), self._given.references
        covariate_model = (
            held.covariate_model
            if held.covariate_model in problem.all_models
            else problem.references.covariate_model
        )
        for metric in (name for name in reported if name in self._null[0]):
            kind = problem.target.metrics[metric]
            tested = reported[metric][None, : len(problem.imputers), self._positions]
            if self._reruns and metric in CHANCE_METRICS:
                tested = np.mean([score(problem, each)[metric] for each in self._rerun], axis=0)
            values = np.concatenate([tested, *(batch[metric] for batch in self._null)])
            statistics = values[:, :, : len(problem.models)]
            tolerance = TIE * np.maximum(np.abs(statistics[0]), kind.direction > 0)
            if held.adjusted and not kind.models_only:
                statistics = statistics - values[:, :, [problem.all_models.index(covariate_model)]]
            _add(outcome, metric, statistics, tolerance, kind.direction)
        for name, base in ADDED.items():
            if name in outcome.p:
                outcome.take(base, outcome, name)
        return outcome

    def result_of(self, observed: Observed) -> Significance | None:
        """Return :meth:`result`, with the test of the main model's score if that is fixed."""
        outcome, (model, *_) = self.result(observed.metrics), self._problem.models.values()
        if outcome and (weights := model.fixed_weights) is not None:
            r = correlations(self._given, weights, self._rows(observed))
            _add(outcome, MASK_R, r[:, None, None], TIE)
        return outcome

    def relations(self, observed: Observed, outcome: Significance) -> Relations | None:
        """Test the features themselves, and add the test of them all to a result."""
        if found := relations(self._problem, self._rows(observed)):
            _add(outcome, ASSOCIATION, found.association[:, None, None], pattern_test.TIE)
        return found

    def _rows(self, observed: Observed) -> np.ndarray:
        return np.vstack([_outcomes(observed.pooled[0]), *self._outcomes])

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


def _add(
    outcome: Significance,
    metric: str,
    statistics: np.ndarray,
    tolerance: np.ndarray | float,
    direction: int = 1,
) -> None:
    outcome.statistics[metric], directed = statistics, direction * statistics
    outcome.p[metric], outcome.familywise[metric] = p_values(directed, tolerance)
    outcome.evidence[metric] = evidence_of(directed, tolerance)


def _outcomes(pooled: Pooled) -> np.ndarray:
    """Return the main analysis's truths, a row per battery."""
    return pooled.observed[:, 0, 0].astype(np.float32)
