"""Decide what a trial does and does not show."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import Arms
from prognome.claims.judge import FEWEST_PERMUTATIONS, Evidence, Judge, denial, in_own_units
from prognome.engine.problem import Problem
from prognome.results.records import ALPHA, BALANCE, BENEFIT_SLOPE, Verdict
from prognome.results.trial import is_erratic
from prognome.text.notes import Note
from prognome.text.numbers import ci, stated_p


class BenefitJudge(Judge):
    """Claims differences in benefit only if the test allows it, and nothing if the arms differ."""

    def __init__(
        self, problem: Problem, evidence: Evidence, arms: Arms, effects: pd.DataFrame
    ) -> None:
        self._arms, self._rows = arms, effects.set_index("quantity")
        self._names = {"control": arms.names[0], "treatment": arms.names[1]}
        subject = Note("benefit_subject", **self._names)
        super().__init__(problem, evidence, subject, self._rows.loc[BENEFIT_SLOPE])

    def verdict(self, differences: str) -> Verdict:
        """Return the conclusion with its limits. ``differences`` names what the arms differ in."""
        if np.isnan(self._rows.value["average_effect"]):
            return self.not_fitted()
        if differences:
            headline = Note("arms_unlike", claim=self, p=self._rows.p[BALANCE], **self._names)
            harm = Note("arms_differ_in", differences=differences, **self._names)
            return denial(headline, harm, Note("check_allocation"), *self._lost())
        found = self.conclusion()
        limits = *self._covariates(), Note("assumes_random_arms"), *self._lost()
        return replace(found, remarks=(self._average_effect(), *found.remarks, *limits))

    def state_figures(self) -> Iterator[str]:
        """Give the benefit slope, if it is worth showing."""
        slope = f"benefit slope = {self.main.value:z.2f}", slope_interval(self.main)
        yield Note("benefit_flat") if is_erratic(self.main) else ", ".join(filter(None, slope))

    def why_untested(self) -> Note:
        """Say how many permutations it takes."""
        return Note("benefit_untested", claim=self, fewest=FEWEST_PERMUTATIONS)

    def objection(self) -> Note | None:
        """Ask for a slope that is significant and positive."""
        if not self.main.p <= ALPHA:
            return Note("not_significant", test="test")
        return None if self.main.value > 0 else Note("benefit_does_not_rise")

    def denied(self, objection: Note) -> Verdict:
        """Add that this is weak evidence against the claim."""
        return replace(super().denied(objection), remarks=(Note("benefit_may_differ"),))

    def claimed(self) -> Verdict:
        """Add what choosing the arm by the model would gain."""
        gain, remark = self._rows.loc["gain"], Note("nobody_switched")
        if share := self._rows.value["share_switched"]:
            remark = Note("gain_by_choosing", share=share, gain=_with_interval(gain))
            remark = remark if gain.low > 0 else Note.of(remark, Note("gain_not_shown"))
        return Verdict("supported", Note("benefit_predicted", claim=self), (remark,))

    def _average_effect(self) -> Note:
        target, row = self.problem.target, self._rows.loc["average_effect"]
        outcome = target.family.expected(target.phrase)
        effect = _with_interval(row, stated_p(row.p))
        remark = Note("effect_on_average", outcome=outcome, effect=effect, **self._names)
        if not (target.better and row.p <= ALPHA):
            return remark
        helps = (row.value > 0) == (target.better == "higher")
        return Note.of(remark, Note("better_arm", arm=self._arms.names[int(helps)]))

    def _covariates(self) -> Iterator[Note]:
        if not np.isnan(p := self._rows.p.get("covariate_slope", np.nan)):
            is_shown = p <= ALPHA and self._rows.value["covariate_slope"] > 0
            yield Note("benefit_by_covariates", claim=self, is_shown=is_shown, p=p)

    def _lost(self) -> Iterator[Note]:
        included = self._arms.count()
        if (lost := included - self._arms.count(self.problem.tested)).any():
            yield Note("lost_from_arms", lost=lost, included=included)


def slope_interval(slope: pd.Series) -> str:
    """Give the limits, without rounding to zero a lower one that leaves zero out."""

    def form(end: float) -> str:
        return f"{end:.1g}" if 0 < slope.low <= end < 0.005 else f"{end:z.2f}"

    return ci(slope.low, slope.high, form)


def _with_interval(row: pd.Series, *more: str) -> str:
    form = in_own_units(row)
    details = ", ".join(filter(None, [ci(row.low, row.high, form), *more]))
    return form(row.value) + (f" ({details})" if details else "")
