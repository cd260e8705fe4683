"""Test whether the images predict a change without the help of its baseline score.

A baseline score has errors. Images that know only how ill someone is correct them, and so add to
the forecast of a change although everyone improves alike. They cannot predict the raw one.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from prognome.engine.folds import Fold
from prognome.engine.pooling import cross_validated_now
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.cut_off import RELATED, STRONG, looks_cut_off, slope_on_severity, t_of
from prognome.inference.observed import Observed
from prognome.inference.p_values import p_values
from prognome.inference.pattern_test import TIE, relations
from prognome.inference.shuffling import Shuffler
from prognome.inference.significance import PermutationTest
from prognome.results.records import Significance
from prognome.targets.change import ChangeTarget
from prognome.targets.measure import MeasureTarget

RAW_CHANGE = "r2_raw_change"


class RawChange:
    """The main model's test without the baseline score.

    A confound that goes with the baseline may share its error, or may be a true confound. So the
    test must hold with it and without it, and the larger p counts.
    """

    def __init__(self, observed: Observed) -> None:
        problem = observed.problem
        self._akin = _akin_to_baseline(problem)
        slope = _slope_by_cut_off(_without_baseline(problem, self._akin), observed.repeats[0])
        self.allows_for_cut_off = slope > 0
        self._tests: list[tuple[Observed, PermutationTest]] = []
        for dropped in dict.fromkeys([(), self._akin]):
            raw = _less_severity(_without_baseline(problem, dropped), slope)
            what = f"the raw change, without {joined(dropped)}" if dropped else "the raw change"
            refit = Observed(raw, f"Cross-validation of {what}", patterns=False)
            test = PermutationTest(raw, refit.repeats, f"Permutations of {what}")
            self._tests.append((refit, test))

    @property
    def stages(self) -> list[Stage]:
        """Its work."""
        return [stage for refit, test in self._tests for stage in (refit.stages[0], test.stage)]

    def result(self) -> Significance | None:
        """Return the less significant test."""
        results = []
        for refit, test in self._tests:
            if permuted := test.result(refit.metrics):
                results.append(found := Significance({}, {}, {}))
                found.take(RAW_CHANGE, permuted, refit.problem.comparators.main_metric)
        return max(results, key=lambda each: each.p[RAW_CHANGE][0, 0], default=None)

    def describe(self) -> list[str]:
        """Say what was tested, for a methods section."""
        sentences = [
            "Because measurement error in the baseline score can make a marker of severity "
            "predict the adjusted change, the test was repeated without the baseline score or "
            "any clinical predictors."
        ]
        if self._akin:
            sentences.append(
                f"It was run both with and without {joined(self._akin)}, which correlated with "
                "the baseline score, and the larger p was used."
            )
        if self.allows_for_cut_off:
            sentences.append(
                "To allow for any selection on the baseline score, the change's linear dependence "
                "on severity was first removed, with an estimate of severity as an instrument "
                "(Angrist et al., 1999; Oldham, 1962)."
            )
        return sentences


def p_of_other_change(problem: Problem) -> float:
    """Test the association with a change the other way: without the baseline, or given it."""
    other = replace(problem, comparators=problem.comparators.holding_baseline())
    if problem.target.baseline in problem.comparators.adjusted:
        other = _without_baseline(problem)
    shuffled = map(Shuffler(other).battery, range(problem.design.n_permutations))
    found = relations(other, np.array([each[:, 0] for each in (problem.battery, *shuffled)]))
    return float(p_values(found.association[:, None], TIE)[0][0]) if found else np.nan


def _without_baseline(problem: Problem, others: Collection[str] = ()) -> Problem:
    """Leave out the clinical predictors too, since they may share the baseline's error."""
    design, comparators = problem.design, problem.comparators
    dropped = {problem.target.baseline, *design.predictors, *others} - {*comparators.sites}
    kept = [name for name in comparators.adjusted if name not in dropped]
    raw = problem.primary().without_chances()
    return replace(
        raw,
        # Clipping to the scale would let the baseline back into the predictions.
        target=raw.target.without_range(),
        comparators=comparators.only(kept),
        design=replace(design, intervals=False),
    )


def _akin_to_baseline(problem: Problem) -> tuple[str, ...]:
    """Name the confounds that plainly go with the baseline, as a rating at the same visit does."""
    kept = _without_baseline(problem).comparators.adjusted
    names = [n for n in kept if n not in (*problem.comparators.sites, *problem.comparators.sizes)]
    confounds, before = problem.covariates.only(names), problem.target.baselines_in(problem.battery)
    categories = [(codes[:, None] == np.unique(codes)).T for codes in confounds.categories.T]
    columns = zip(
        (*confounds.number_names, *confounds.category_names),
        (*confounds.numbers.T[:, None], *categories),
        strict=True,
    )
    return tuple(
        name for name, terms in columns if any(abs(t_of(t, before)) > STRONG for t in terms)
    )


def _slope_by_cut_off(raw: Problem, folds: list[Fold]) -> float:
    """Return how far a cut-off for entry may make the change rise with severity."""
    target = raw.target
    assert isinstance(target, ChangeTarget)
    if target.entry_cut_off is False:
        return 0.0
    change, before = raw.battery[:, 0], target.baselines_in(raw.battery)

    def predicted(score: np.ndarray) -> np.ndarray:
        """Return the images' estimate of a score, and the covariates'."""
        alone = replace(raw, target=MeasureTarget("score"), imputers={"complete": None})
        found = cross_validated_now(replace(alone, battery=score[:, None]), folds).predicted
        return np.asarray(found[0, 0, 0, [0, alone.all_models.index(raw.comparators.rival)]])

    (ours, usual), (ours_later, usual_later) = predicted(before), predicted(before + change)
    own = before - usual
    by_images = slope_on_severity(ours - usual, own, change, STRONG)
    if by_images is None:
        # A strict cut-off leaves little severity in the baseline score, and more in the later one.
        by_images = slope_on_severity(ours_later - usual_later, own, change, RELATED)
    # The sum of two equally exact scores is free of the change's error (Oldham 1962). Any real
    # differences in response add to this slope, so it is the most that selection could explain.
    most = slope_on_severity(own + before + change - usual_later, own, change, 0.0) or 0.0
    if target.entry_cut_off or looks_cut_off(before[raw.tested], target.ends):
        return most if by_images is None else by_images
    # A cut-off on a screening score, or a diagnosis, leaves no edge in the baseline scores.
    return min(by_images or 0.0, most)


def _less_severity(raw: Problem, slope: float) -> Problem:
    """Take a multiple of the baseline from the change."""
    battery = raw.battery.copy()
    battery[:, 0] -= slope * np.nan_to_num(raw.target.baselines_in(battery))
    return replace(raw, battery=battery)
