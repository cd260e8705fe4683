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
from prognome.inference.observed import Observed
from prognome.inference.p_values import p_values
from prognome.inference.pattern_test import TIE, relations
from prognome.inference.scored import around
from prognome.inference.shuffling import Shuffler
from prognome.inference.significance import PermutationTest
from prognome.inference.subgroups import is_category
from prognome.results.records import Significance
from prognome.targets.measure import MeasureTarget
from prognome.targets.metrics import accuracy, sum_without_each

RAW_CHANGE = "r2_raw_change"
# A bell curve has few people within half an SD of its ends, and one that was cut off has many.
_CROWDED, _FEWEST_AT_AN_END = 0.1, 5
# The least F of an instrument that can be relied on (Staiger and Stock 1997).
_STRONG = 10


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
        self._slope = 0.0
        if problem.target.baseline in problem.comparators.adjusted:
            raw = _without_baseline(problem)
            self._slope = _slope_by_cut_off(raw, observed.repeats[0])
            raw = _less_severity(raw, self._slope)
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
            if self._slope:
                sentences[-1] += (
                    " The baseline scores appeared truncated, so the change's linear dependence on "
                    "severity was first removed, with their cross-validated prediction from the "
                    "features as an instrument (Angrist et al., 1999)."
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


def _slope_by_cut_off(raw: Problem, folds: list[Fold]) -> float:
    """Return how the change rises with true severity, if there was a cut-off for entry; else 0.

    Those who only just passed it did so by luck, and will seem to fall. So even the raw change
    then rises with severity. The baseline's own errors would hide that slope, so its
    cross-validated prediction from the images serves as an instrument (Angrist et al. 1999).
    """
    change, before = raw.battery[:, 0], raw.target.baselines_in(raw.battery)
    known = before[raw.tested]
    at_an_end = max(
        np.sum(np.abs(known - end) < known.std() / 2) for end in (min(known), max(known))
    )
    if at_an_end < max(_CROWDED * len(known), _FEWEST_AT_AN_END):
        return 0.0
    of_baseline = replace(
        raw, target=MeasureTarget("baseline"), battery=before[:, None], imputers={"complete": None}
    )
    predicted = _cross_validated(of_baseline, folds).predicted[0, 0, 0]
    usual = predicted[of_baseline.all_models.index(raw.comparators.rival)]
    values = np.array([predicted[0] - usual, before - usual, change])
    values = values[:, np.isfinite(values).all(axis=0)]
    (own, with_baseline, with_change), spread = np.cov(values)[0], values[1].var(ddof=1)
    is_strong = with_baseline > np.sqrt(own * spread * _STRONG / (_STRONG + values.shape[1] - 2))
    return max(with_change / with_baseline, 0.0) if is_strong else 0.0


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
