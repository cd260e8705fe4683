"""Test a significant result again, where something simpler than the claim could explain it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.covariates.columns import Covariates
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.observed import Observed
from prognome.inference.p_values import p_values
from prognome.inference.pattern_test import TIE, relations
from prognome.inference.scored import around
from prognome.inference.shuffling import Shuffler
from prognome.inference.significance import PermutationTest
from prognome.inference.subgroups import is_category
from prognome.results.records import Significance
from prognome.targets.metrics import accuracy, sum_without_each

RAW_CHANGE = "r2_raw_change"


class Explanation(NamedTuple):
    """A subgroup column that predicts as well as the model, and the model's p given that column."""

    column: str
    r2: float
    p: float


class SecondLooks:
    """The raw change, and each subgroup column that the model does not clearly beat.

    A baseline score has errors. Images that know only how ill someone is correct them, and so add
    to the forecast of a change although everyone improves alike. They cannot predict the raw one.
    """

    def __init__(self, observed: Observed) -> None:
        self._observed, problem = observed, observed.problem
        self._raw: tuple[Observed, PermutationTest] | None = None
        if problem.target.baseline in problem.comparators.adjusted:
            raw = _without_baseline(problem)
            refit = Observed(raw, "Cross-validation of the raw change", patterns=False)
            self._raw = refit, PermutationTest(raw, refit.repeats, "Permutations of the raw change")
        self._given: dict[str, tuple[float, PermutationTest]] = {}
        held = {*problem.comparators.adjusted, *problem.comparators.sites}
        held |= {*problem.target.outcome_columns}
        for column in (name for name in problem.design.subgroups if name not in held):
            given = _holding(problem, column)
            if (r2 := self._r2_if_as_good(given)) is not None:
                name, primary = f"Permutations, given {column}", problem.primary().without_chances()
                self._given[column] = r2, PermutationTest(primary, observed.repeats, name, given)

    @property
    def stages(self) -> list[Stage]:
        """Their work."""
        of_raw = [self._raw[0].stages[0], self._raw[1].stage] if self._raw else []
        return [*of_raw, *(test.stage for _, test in self._given.values())]

    def raw_change(self) -> Significance | None:
        """Return the main model's test without the baseline score, if it was adjusted for."""
        if not self._raw or not (test := self._raw[1].result(self._raw[0].metrics)):
            return None
        found = Significance({}, {}, {})
        found.take(RAW_CHANGE, test, self._raw[0].problem.comparators.main_metric)
        return found

    def explanations(self) -> list[Explanation]:
        """Return the columns, the one that leaves the model least first."""
        metric = self._observed.problem.tested_metric
        found = [
            Explanation(column, r2, float(result.p[metric][0, 0]))
            for column, (r2, test) in self._given.items()
            if (result := test.result_of(self._observed))
        ]
        return sorted(found, key=lambda each: -each.p)

    def describe(self) -> list[str]:
        """Say what was tested, for a methods section."""
        sentences = []
        if self._raw:
            sentences.append(
                "Because measurement error in the baseline score can make a marker of severity "
                "predict the adjusted change, the test was repeated without the baseline score."
            )
        if self._given:
            sentences.append(
                f"Because the model was not clearly more accurate than {joined(self._given)}, the "
                "test was repeated with permutations that preserved the outcome's relation to "
                f"{'each of them' if len(self._given) > 1 else 'that variable'}."
            )
        return sentences

    def _r2_if_as_good(self, given: Problem) -> float | None:
        """Cross-validate a column with the covariates, on the model's own folds."""
        observed, found = self._observed, list[Pooled]()
        for folds in observed.repeats:
            for item in cross_validation(given, folds, found.append):
                item.collect(item.work())
        rival = observed.problem.all_models.index(observed.problem.comparators.rival)
        truth = np.array([each.observed[0, 0, :1] for each in found])
        predicted = np.array(
            [
                [*ours.predicted[0, 0, 0, [0, rival]], theirs.predicted[0, 0, 0, -1]]
                for ours, theirs in zip(observed.pooled, found, strict=True)
            ]
        )
        model, without, column = accuracy(truth, predicted)["r2"].mean(axis=0)
        parts = accuracy(truth, predicted, sum_without_each(given.groups))["r2"].mean(axis=0)
        least_lead, _ = around(model - column, parts[0] - parts[2])
        return float(column) if column > max(without, 0) and not least_lead > 0 else None


def p_of_other_change(problem: Problem) -> float:
    """Test the association with a change the other way: without the baseline, or given it."""
    other = replace(problem, comparators=problem.comparators.holding_baseline())
    if problem.target.baseline in problem.comparators.adjusted:
        other = _without_baseline(problem)
    shuffled = map(Shuffler(other).battery, range(problem.design.n_permutations))
    found = relations(other, np.array([each[:, 0] for each in (problem.battery, *shuffled)]))
    return float(p_values(found.association[:, None], TIE)[0][0]) if found else np.nan


def _without_baseline(problem: Problem) -> Problem:
    kept = [name for name in problem.comparators.adjusted if name != problem.target.baseline]
    return replace(
        problem.primary().without_chances(),
        comparators=problem.comparators.only(kept),
        design=replace(problem.design, intervals=False),
    )


def _holding(problem: Problem, column: str) -> Problem:
    """Return the reference models alone, with one more column among the covariates."""
    design, dataset, known = problem.design, problem.dataset, problem.covariates
    names = [*problem.comparators.adjusted, column]
    is_code = column in design.categories or is_category(dataset.column(column).dropna())
    codes = {*known.category_names, *([column] if is_code else [])} - {*design.quantities}
    amounts = {*known.number_names, column} - {*known.may_be_codes} - codes
    return replace(
        problem.primary().without_chances(),
        models={},
        covariates=Covariates.read(dataset, names, codes, amounts),
        comparators=problem.comparators.only(names),
    )
