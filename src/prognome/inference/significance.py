"""Permutation tests that refit everything, and their p-values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from prognome.engine.fit import Detail
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run, stage_of
from prognome.engine.runner import Stage
from prognome.inference import pattern_test
from prognome.inference.observed import Observed
from prognome.inference.pattern_test import Relations, correlations, relations
from prognome.inference.scoring import over_repeats, score
from prognome.inference.shuffling import Shuffler
from prognome.results.records import Significance
from prognome.stats.metrics import ASSOCIATION, MASK_R, Metrics
from prognome.stats.nulls import false_discovery_rates, p_values, widened
from prognome.text.notes import Note

# Features are float32, so two fits of the same data can differ by this share.
TIE = 1e-6
FEW_PERMUTATIONS = 1000
# However unequal two spreads are, AUC has at most three times its usual variance.
_MOST_FOR_RANKS = 3**0.5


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
        self._detail = Detail.ROUGH if problem.target.criteria else Detail.NONE
        self._reruns = bool(self._count and problem.target.criteria and is_slow)
        self._rerun: list[HeldOut] = []
        # For each output, once there is a result of the observed scores.
        self.relations: list[Relations] = []

    @property
    def stage(self) -> Stage:
        """The items: a fold with a batch of permutations."""
        run = partial(Run, self._problem, self._repeats, detail=lambda *_: self._detail)
        runs = [
            run(given=partial(self._shuffler.batteries, numbers), size=len(numbers), then=self._add)
            for numbers in batches_of(self._count, self._problem.batch_size)
        ]
        reruns = [run(then=self._rerun.append)] if self._reruns else []
        return stage_of(self._name, *runs, *reruns, asked=self._count)

    @property
    def smallest_p(self) -> float:
        """The least that p can be, given the number of permutations and of distinct ones."""
        return 1 / min(self._count + 1, self._distinct)

    @property
    def _distinct(self) -> int:
        return round(float(np.exp(min(self._shuffler.log_count, 100))))

    @property
    def notes(self) -> list[str]:
        """Whether there are few ways to permute, and whether the test had to be stricter."""
        factor = self._excess(self._problem.accuracy_metric)
        notes: list[str] = [Note("null_widened", factor=factor)] if factor > 1 else []
        if self._count and (distinct := self._distinct) < FEW_PERMUTATIONS:
            notes.append(Note("few_permutations", distinct=distinct))
        return notes

    def result(self, reported: Metrics) -> Significance | None:
        """Compare the reported metrics, which cover all analyses, with the permutations."""
        if not self._count:
            return None
        problem, outcome, held = self._problem, Significance(), self._given.references
        covariate_model = (
            held.covariate_model
            if held.covariate_model in problem.all_models
            else problem.references.covariate_model
        )
        for metric in (name for name in reported if name in self._null[0]):
            if not (kind := problem.target.metrics[metric]).is_tested:
                continue
            tested = reported[metric][None, : len(problem.imputers), self._positions]
            if self._reruns and kind.of_criterion:
                tested = np.mean([score(problem, each)[metric] for each in self._rerun], axis=0)
            values = np.concatenate([tested, *(batch[metric] for batch in self._null)])
            statistics = values[:, :, : len(problem.models)]
            tolerance = TIE * np.maximum(np.abs(statistics[0]), kind.direction > 0)
            if held.adjusted and not kind.models_only:
                statistics = statistics - values[:, :, [problem.all_models.index(covariate_model)]]
            if (factor := self._excess(metric)) > 1:
                statistics = widened(statistics, factor)
            outcome.add(metric, statistics, tolerance, kind.direction)
        for name, base in problem.target.added.items():
            if name in outcome.p:
                outcome.take(base, outcome, name)
        return outcome

    def result_of(self, observed: Observed) -> Significance | None:
        """Return :meth:`result`, with the tests of association and of any fixed score."""
        if not self._count:
            return None
        rows = np.vstack([self._amounts(observed.held_out[0]), *self._outcomes])
        by_output = (relations(self._problem, each) for each in rows.swapaxes(0, 1))
        self.relations, (model, *_) = list(filter(None, by_output)), self._problem.models.values()
        outcome = self.result(observed.metrics)
        if outcome and (weights := model.fixed_weights) is not None:
            outcome.add(MASK_R, correlations(self._given, weights, rows[:, 0])[:, None, None], TIE)
        if outcome and self.relations:
            association = np.mean([each.association for each in self.relations], axis=0)
            outcome.add(ASSOCIATION, association[:, None, None], pattern_test.TIE)
        return outcome

    def _excess(self, metric: str) -> float:
        """Return how much wider a metric's null must be, by the outputs that it rests on."""
        target, each = self._problem.target, [found.excess for found in self.relations]
        if len(each) < len(target.family.outputs):
            return 1.0
        own = [each[output] for output in target.family.outputs_of(metric)]
        factor = max(own) if own else float(np.mean(each))
        base = target.metrics[target.added.get(metric, metric)]
        return min(factor, _MOST_FOR_RANKS) if base.scale == "share" else factor

    def _amounts(self, held_out: HeldOut) -> np.ndarray:
        """Return the main analysis's outcomes, as batteries by outputs by people."""
        adjusted = partial(self._given.adjusting, np.arange(len(held_out.folds)))
        family = self._problem.target.family
        return family.amounts(held_out.observed[:, 0, 0], adjusted).astype(np.float32)

    def _add(self, held_out: HeldOut) -> None:
        if not self._by_repeat:
            self._outcomes.append(self._amounts(held_out))
        self._by_repeat.append(score(self._problem, held_out))
        if len(self._by_repeat) == len(self._repeats):
            self._null.append(over_repeats(self._problem, self._by_repeat))
            self._by_repeat = []


def correct_together(tests: Sequence[Significance], claimed: Sequence[str]) -> None:
    """Correct, in place, each outcome's p-values for all the outcomes and analyses.

    Permutations with one number share their random draws, so outcomes move together as far as the
    same people have them. What is left errs on the safe side. The metrics that are ``claimed``, one
    for each outcome, are one family. In any other family, an outcome that lacks the metric takes
    part with its claimed one.
    """
    metrics = dict.fromkeys(name for test in tests for name in test.p)
    pairs = list(zip(tests, claimed, strict=True))
    families = [[metric if metric in test.p else own for test, own in pairs] for metric in metrics]
    for metric, names in [*zip(metrics, families, strict=True), (None, claimed)] if tests else ():
        evidence = [test.evidence[name] for test, name in zip(tests, names, strict=True)]
        count = min(map(len, evidence))
        _, familywise = p_values(np.hstack([e[:count].reshape(count, -1) for e in evidence]), 0.0)
        p = np.concatenate([test.p[name].ravel() for test, name in zip(tests, names, strict=True)])
        ends = np.cumsum([each[0].size for each in evidence])[:-1]
        parts = np.split(np.fmax(familywise, p), ends), np.split(false_discovery_rates(p), ends)
        for test, name, corrected, fdr in zip(tests, names, *parts, strict=True):
            if metric in (name, None):
                test.familywise[name] = corrected.reshape(test.p[name].shape)
                test.fdr[name] = fdr.reshape(test.p[name].shape)


def correct_contrasts(test: Significance, contrasts: Sequence[str]) -> None:
    """Also correct, in place, the p-values of one outcome's contrasts for each other."""
    if contrasts:
        _, together = p_values(np.hstack([test.evidence[name][:, 0, :1] for name in contrasts]), 0)
        for name, p in zip(contrasts, together, strict=True):
            test.familywise[name][0, 0] = np.maximum(test.familywise[name][0, 0], p)


def batches_of(count: int, size: int) -> list[range]:
    """Divide the numbers of so many permutations into batches."""
    return [range(count)[start : start + size] for start in range(0, count, size)]
