"""Test a significant result again, where something simpler than the claim could explain it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.covariates.model import Covariates
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import Run
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.observed import Observed
from prognome.inference.pattern_test import TIE, relations
from prognome.inference.shuffling import Shuffler
from prognome.inference.significance import PermutationTest
from prognome.results.records import Significance
from prognome.stats.estimates import Jackknifed, around
from prognome.stats.metrics import sum_over_people, sum_without_each
from prognome.stats.nulls import p_values
from prognome.stats.severity import (
    STRONG,
    beyond_ends,
    shared_ends,
    slope_on_severity,
    t_of,
)
from prognome.tables.subgroups import is_category
from prognome.targets.base import Target
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import Note

RAW_CHANGE = "r2_raw_change"


class SimplerCause(NamedTuple):
    """A subgroup column that predicts as well as the model, and the model's p given that column."""

    column: str
    r2: float
    p: float


class SecondLooks:
    """The raw change, and each subgroup column that the model does not clearly beat."""

    def __init__(self, observed: Observed) -> None:
        self._observed = observed
        self._raw: RawChange | None = None
        self._given: dict[str, tuple[float, PermutationTest]] = {}

    def plan(self) -> list[Stage]:
        """Decide which tests the result must face, and return their work."""
        problem = self._observed.problem
        if problem.target.baseline in problem.references.adjusted:
            self._raw = RawChange(self._observed)
        held = {*problem.references.adjusted, *problem.references.sites}
        held |= {*problem.target.outcome_columns}
        telling = {n: self._try([n]) for n in problem.design.subgroups if n not in held}
        # A column's missing values cost power, which only one that predicts is worth.
        joint = [n for n in telling if telling[n] or problem.dataset.column(n).notna().all()]
        if len(joint) > 1 and any(telling.values()):
            self._try(joint)
        of_raw = self._raw.stages if self._raw else []
        return [*of_raw, *(test.stage for _, test in self._given.values())]

    def raw_change(self) -> Significance | None:
        """Return the test of a change without its baseline score, if one was run."""
        return self._raw.result() if self._raw else None

    @property
    def slope(self) -> float:
        """The change's dependence on severity, which that test removed first."""
        return self._raw.slope if self._raw else 0.0

    def causes(self) -> list[SimplerCause]:
        """Return the single columns, and then any that were tried together."""
        metric = self._observed.problem.tested_metric
        return [
            SimplerCause(column, r2, float(result.p[metric][0, 0]))
            for column, (r2, test) in self._given.items()
            if (result := test.result_of(self._observed))
        ]

    def describe(self) -> Iterator[Note]:
        """Say what was tested, for a methods section."""
        if self._raw:
            yield from self._raw.describe()
        if self._given:
            yield Note("tested_given_subgroups", names=list(self._given))

    def _try(self, columns: list[str]) -> bool:
        """Tell whether some columns predict, and plan their test if the model is no better."""
        observed, problem = self._observed, self._observed.problem
        given = _holding(problem, columns)
        found = Run(given, observed.repeats).now()
        places = [0, *map(problem.all_models.index, (problem.references.covariate_model, MEAN))]
        truth = np.array([each.observed[0, 0] for each in found])
        ours = np.array(
            [each.predicted[0, 0, places, : truth.shape[2]] for each in observed.held_out]
        )
        theirs = np.array([each.predicted[0, 0, -1:] for each in found])
        arrays = truth, np.hstack([ours[:, :2], theirs]), ours[:, 2:]
        (model, without, column), parts = (
            given.target.family.score(*arrays, total)["r2"].mean(axis=0)
            for total in (sum_over_people, sum_without_each(given.groups))
        )
        least_lead = around(Jackknifed(model - column, parts[0] - parts[2])).low
        if (predicts := bool(column > max(without, 0))) and not least_lead > 0:
            name, main = joined(columns), problem.main().without_chances()
            test = PermutationTest(main, observed.repeats, f"Permutations, given {name}", given)
            self._given[name] = float(column), test
        return predicts


def _holding(problem: Problem, columns: list[str]) -> Problem:
    """Return the reference models alone, with more columns among the covariates."""
    design, dataset, known = problem.design, problem.dataset, problem.covariates
    names = [*problem.references.adjusted, *columns]
    codes = {
        n for n in columns if n in design.categories or is_category(dataset.column(n).dropna())
    }
    codes = {*known.category_names, *codes} - {*design.quantities}
    amounts = {*known.number_names, *columns} - {*known.may_be_codes} - codes
    return replace(
        problem.main().without_chances(),
        models={},
        covariates=Covariates.read(dataset, names, codes, amounts),
        references=problem.references.only(names),
    )


class RawChange:
    """The main model's test without the baseline score.

    A baseline score has errors. Images that know only how ill someone is correct them, and so add
    to the forecast of a change although everyone improves alike. They cannot predict the raw one.

    A covariate that goes with the baseline may share its error, or may truly affect the change. So
    the test must hold with it and without it, and the largest p counts. ``slope`` is how much the
    change was found to depend on severity, which is taken out of it first.
    """

    def __init__(self, observed: Observed) -> None:
        problem, folds = observed.problem, observed.repeats[0]
        akin = _akin_to_baseline(problem)
        self._akin = tuple(akin)
        # Dropping a second rating together with age would let age pass, so try the closest alone.
        closest = tuple(name for name in akin if akin[name] >= np.mean([*akin.values()]))
        raws = {left: _without_baseline(problem, left) for left in (self._akin, closest, ())}
        has_cut_off = problem.target.has_cut_off(problem.battery[problem.tested])
        self._ends = _at_ends(problem.target, problem.battery)
        slopes = {}
        for left, raw in raws.items():
            raws[left], slopes[left] = _on_severity(raw, folds, self._ends, has_cut_off)
        self.slope = slopes[self._akin]
        self._tests: list[tuple[Observed, PermutationTest]] = []
        for left, raw in raws.items():
            # A shared error looks like a cut-off, but the test without its source deals with that.
            slope = slopes[left] if has_cut_off else min(slopes[left], max(self.slope, 0.0))
            raw = _less_severity(raw, slope)
            what = f"the raw change, without {joined(left)}" if left else "the raw change"
            refit = Observed(raw, f"Cross-validation of {what}")
            test = PermutationTest(raw, refit.repeats, f"Permutations of {what}")
            self._tests.append((refit, test))

    @property
    def stages(self) -> list[Stage]:
        """Its work."""
        return [stage for refit, test in self._tests for stage in (refit.stages[0], test.stage)]

    def result(self) -> Significance | None:
        """Return the least significant test."""
        results = []
        for refit, test in self._tests:
            if permuted := test.result_of(refit):
                results.append(found := Significance())
                found.take(RAW_CHANGE, permuted, refit.problem.references.main_metric)
        return max(results, key=lambda each: each.p[RAW_CHANGE][0, 0], default=None)

    def describe(self) -> Iterator[Note]:
        """Say what was tested, for a methods section."""
        yield Note("raw_change_tested")
        if self._akin:
            yield Note("akin_to_baseline", names=self._akin)
        if self._ends.any():
            yield Note("ends_replaced")
        if self.slope:
            yield Note("severity_removed")


def p_of_other_change(problem: Problem) -> float:
    """Test the association with a change the other way: without the baseline, or given it."""
    other = replace(problem, references=problem.references.holding_baseline())
    if problem.target.baseline in problem.references.adjusted:
        other = _without_baseline(problem, _akin_to_baseline(problem))
    shuffled = Shuffler(other).batteries(range(problem.design.n_permutations))
    found = relations(other, np.array([each[:, 0] for each in (problem.battery, *shuffled)]))
    return float(p_values(found.association[:, None], TIE)[0][0]) if found else np.nan


def _without_baseline(problem: Problem, others: Collection[str] = ()) -> Problem:
    """Leave the baseline score and some other covariates out of the model."""
    design, references = problem.design, problem.references
    dropped = {problem.target.baseline, *others} - {*references.sites}
    kept = [name for name in references.adjusted if name not in dropped]
    raw = problem.main().without_chances()
    return replace(
        raw,
        # Clipping to the scale would let the baseline back into the predictions.
        target=raw.target.without_range(),
        references=references.only(kept),
        design=replace(design, intervals=False),
    )


def _akin_to_baseline(problem: Problem) -> dict[str, float]:
    """Return the t of each covariate that plainly goes with the baseline score."""
    references, before = problem.references, problem.target.baselines_in(problem.battery)
    apart = {problem.target.baseline, *references.sites, *references.sizes}
    others = problem.covariates.only({*references.adjusted} - apart)
    levels = [(codes[:, None] == np.unique(codes)).T for codes in others.categories.T]
    names, columns = (*others.number_names, *others.category_names), others.numbers.T[:, None]
    found = {
        name: max(abs(t_of(term, before)) for term in terms)
        for name, terms in zip(names, (*columns, *levels), strict=True)
    }
    return {name: t for name, t in found.items() if t > STRONG}


def _at_ends(target: Target, battery: np.ndarray) -> np.ndarray:
    """Mark who is at a floor (-1) or ceiling (1), before and after."""
    before = target.baselines_in(battery)
    ends = np.array([shared_ends(before), shared_ends(before + battery[:, 0])])
    # A baseline shared anywhere else may be the cut-off for entry, which hides no score.
    ends[0] *= np.isin(before, (0, *target.ends))
    return ends


def _on_severity(
    raw: Problem, folds: list[Fold], ends: np.ndarray, has_cut_off: bool | None
) -> tuple[Problem, float]:
    """Undo any floor or ceiling, and find how much change severity explains per baseline point."""
    alone = replace(raw, target=MeasureTarget("score"), imputers={"complete": None})

    def predicted(problem: Problem, score: np.ndarray) -> np.ndarray:
        """Return the first model's estimate of a score, and the covariates'."""
        (found,) = Run(replace(problem, battery=score[:, None]), [folds]).now()
        places = [0, problem.all_models.index(raw.references.covariate_model)]
        return np.asarray(found.predicted[0, 0, places, 0])

    battery, covariates = raw.battery.copy(), replace(alone, models={})
    change, before = battery[:, 0], raw.target.baselines_in(battery)
    after = before + change
    # A score is filled from the features' estimate of the other, or they would predict their own.
    if ends[0].any():
        before[:] = beyond_ends(before, ends[0], np.array([*predicted(alone, after), after]).T)
    ours, usual = predicted(alone, before)
    if ends.any():
        given = np.array([ours, usual, predicted(covariates, after)[1], before]).T
        change[:] = beyond_ends(after, ends[1], given) - before
    own_change = change - predicted(covariates, change)[1]
    slope = slope_on_severity(ours - usual, before - usual, own_change, has_cut_off)
    return replace(raw, battery=battery), slope


def _less_severity(raw: Problem, slope: float) -> Problem:
    """Take a multiple of the baseline from the change."""
    battery = raw.battery.copy()
    battery[:, 0] -= slope * np.nan_to_num(raw.target.baselines_in(battery))
    return replace(raw, battery=battery)
