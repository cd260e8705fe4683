"""Test a significant result again, where something simpler than the claim could explain it."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.covariates.columns import Covariates
from prognome.engine.folds import Fold
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.errors import DataWarning, joined
from prognome.inference.cut_off import RELATED, STRONG, looks_cut_off, slope_on_severity
from prognome.inference.observed import Observed
from prognome.inference.p_values import p_values
from prognome.inference.pattern_test import TIE, relations
from prognome.inference.scored import around
from prognome.inference.shuffling import Shuffler
from prognome.inference.significance import PermutationTest
from prognome.inference.subgroups import is_category
from prognome.results.records import Significance
from prognome.targets.change import ChangeTarget
from prognome.targets.measure import MeasureTarget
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
        self.slope = 0.0
        if problem.target.baseline in problem.comparators.adjusted:
            raw = _without_baseline(problem)
            if _has_cut_off(problem):
                self.slope = _slope_by_cut_off(raw, observed.repeats[0])
            raw = _less_severity(raw, self.slope)
            refit = Observed(raw, "Cross-validation of the raw change", patterns=False)
            name = "Permutations of the raw change"
            self._raw = refit, PermutationTest(raw, refit.repeats, name)
        self._given: dict[str, tuple[float, PermutationTest]] = {}
        held = {*problem.comparators.adjusted, *problem.comparators.sites}
        held |= {*problem.target.outcome_columns}
        telling = {n: self._try([n]) for n in problem.design.subgroups if n not in held}
        # A column's gaps cost power, which only one that predicts is worth.
        joint = [n for n in telling if telling[n] or problem.dataset.column(n).notna().all()]
        if len(joint) > 1 and any(telling.values()):
            self._try(joint)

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
        """Return the single columns, and then any that were tried together."""
        metric = self._observed.problem.tested_metric
        return [
            Explanation(column, r2, float(result.p[metric][0, 0]))
            for column, (r2, test) in self._given.items()
            if (result := test.result_of(self._observed))
        ]

    def describe(self) -> list[str]:
        """Say what was tested, for a methods section."""
        sentences = []
        if self._raw:
            sentences.append(
                "Because measurement error in the baseline score can make a marker of severity "
                "predict the adjusted change, the test was repeated without the baseline score or "
                "any clinical predictors."
            )
            if self.slope:
                sentences[-1] += (
                    " To allow for selection on the baseline score, the change's linear dependence "
                    "on severity was first removed, with a cross-validated estimate of severity "
                    "from the features as an instrument (Angrist et al., 1999)."
                )
        if self._given:
            sentences.append(
                f"Because the model was not clearly more accurate than {joined(self._given)}, the "
                "test was repeated with permutations that preserved the outcome's relation to "
                f"{'each of them' if len(self._given) > 1 else 'that variable'}."
            )
        return sentences

    def _try(self, columns: list[str]) -> bool:
        """Tell whether some columns predict, and plan their test if the model is no better."""
        observed, given = self._observed, _holding(self._observed.problem, columns)
        found = [_cross_validated(given, folds) for folds in observed.repeats]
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
        if (predicts := bool(column > max(without, 0))) and not least_lead > 0:
            name, primary = joined(columns), observed.problem.primary().without_chances()
            test = PermutationTest(primary, observed.repeats, f"Permutations, given {name}", given)
            self._given[name] = float(column), test
        return predicts


def p_of_other_change(problem: Problem) -> float:
    """Test the association with a change the other way: without the baseline, or given it."""
    other = replace(problem, comparators=problem.comparators.holding_baseline())
    if problem.target.baseline in problem.comparators.adjusted:
        other = _without_baseline(problem)
    shuffled = map(Shuffler(other).battery, range(problem.design.n_permutations))
    found = relations(other, np.array([each[:, 0] for each in (problem.battery, *shuffled)]))
    return float(p_values(found.association[:, None], TIE)[0][0]) if found else np.nan


def _without_baseline(problem: Problem) -> Problem:
    """Leave out the clinical predictors too, since they may share the baseline's error."""
    design, comparators = problem.design, problem.comparators
    dropped = {problem.target.baseline, *design.predictors} - {*comparators.sites}
    kept = [name for name in comparators.adjusted if name not in dropped]
    raw = problem.primary().without_chances()
    return replace(
        raw,
        # Clipping to the scale would let the baseline back into the predictions.
        target=raw.target.without_range(),
        comparators=comparators.only(kept),
        design=replace(design, intervals=False),
    )


def _has_cut_off(problem: Problem) -> bool:
    target = problem.target
    assert isinstance(target, ChangeTarget)
    if target.entry_cut_off is not None:
        return target.entry_cut_off
    return looks_cut_off(target.baselines_in(problem.battery)[problem.tested], target.ends)


def _slope_by_cut_off(raw: Problem, folds: list[Fold]) -> float:
    """Return how far a cut-off for entry may make the change rise with severity."""
    change, before = raw.battery[:, 0], raw.target.baselines_in(raw.battery)

    def predicted(score: np.ndarray) -> np.ndarray:
        """Return the images' estimate of a score, and the covariates'."""
        alone = replace(raw, target=MeasureTarget("score"), imputers={"complete": None})
        found = _cross_validated(replace(alone, battery=score[:, None]), folds).predicted[0, 0, 0]
        return np.asarray(found[[0, alone.all_models.index(raw.comparators.rival)]])

    ours, usual = predicted(before)
    slope = slope_on_severity(ours - usual, before - usual, change, STRONG)
    if slope is None:
        # A strict cut-off leaves little severity in the baseline score, and more in the later one.
        ours, theirs = predicted(before + change)
        slope = slope_on_severity(ours - theirs, before - usual, change, RELATED)
    return slope or 0.0


def _less_severity(raw: Problem, slope: float) -> Problem:
    """Take a multiple of the baseline from the change."""
    battery = raw.battery.copy()
    battery[:, 0] -= slope * np.nan_to_num(raw.target.baselines_in(battery))
    return replace(raw, battery=battery)


def _holding(problem: Problem, columns: list[str]) -> Problem:
    """Return the reference models alone, with more columns among the covariates."""
    design, dataset, known = problem.design, problem.dataset, problem.covariates
    names = [*problem.comparators.adjusted, *columns]
    codes = {
        n for n in columns if n in design.categories or is_category(dataset.column(n).dropna())
    }
    codes = {*known.category_names, *codes} - {*design.quantities}
    amounts = {*known.number_names, *columns} - {*known.may_be_codes} - codes
    return replace(
        problem.primary().without_chances(),
        models={},
        covariates=Covariates.read(dataset, names, codes, amounts),
        comparators=problem.comparators.only(names),
    )


def _cross_validated(problem: Problem, folds: list[Fold]) -> Pooled:
    """Run one cross-validation here and now, since it decides what the runner is given."""
    found: list[Pooled] = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        for item in cross_validation(problem, folds, found.append):
            item.collect(item.work())
    return found[0]
