"""Say in plain words what a trial does and does not show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import INCLUDED, TESTED
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.results.records import ALPHA, BALANCE, BENEFIT_SLOPE, Verdict
from prognome.results.trial import Trial, is_erratic
from prognome.text.numbers import UNSEEN, rounded_alike, stated_p


def judge_benefit(
    problem: Problem,
    trial: Trial,
    effects: pd.DataFrame,
    balance: pd.DataFrame,
    differences: str,
    corrected_p: float | None,
) -> Verdict:
    """Claim differences in benefit only if the test allows it, and nothing if the arms differ.

    ``differences`` names what they differ in. ``corrected_p`` is the family-wise p, in a study of
    several outcomes.
    """
    rows, model = effects.set_index("quantity"), problem.all_models[0]
    slope, features = rows.loc[BENEFIT_SLOPE], problem.words.features
    if np.isnan(rows.value["average_effect"]):
        return Verdict("untested", f"{model} could not be fitted; see the notes.", ())
    claim = f"who benefits more from {trial.treatment} than from {trial.control}"
    if adjusted := problem.references.adjusted:
        claim += f", beyond {joined(adjusted, most=5)}"
    if differences:
        headline = (
            f"These data do not show what {trial.treatment} does, or {claim}: the arms already "
            f"differed before treatment ({stated_p(rows.p[BALANCE])})."
        )
        return Verdict("not supported", headline, (*_unlike(trial, differences), *_lost(balance)))
    figures = f"benefit slope = {slope.value:.2f}"
    figures += "" if np.isnan(slope.low) else f", {slope_interval(slope)}"
    if is_erratic(slope):
        figures = "the predicted benefit is almost the same for everyone"
    remarks = [
        _average_effect(problem, trial, rows.loc["average_effect"]),
        *_covariates(problem, rows),
        "All of this assumes that people were allocated to the arms at random.",
        *_lost(balance),
    ]
    if np.isnan(slope.p) or 1 / (problem.design.n_permutations + 1) > ALPHA:
        headline = (
            f"A test needs at least {round(1 / ALPHA) - 1} permutations, so there is no claim "
            f"about {claim} ({figures})."
        )
        return Verdict("untested", headline, tuple(remarks))
    figures += f", {stated_p(slope.p)}"
    if corrected_p is not None:
        figures += f"; {stated_p(corrected_p)} after correction for all outcomes"
    if objection := _objection(slope, corrected_p):
        headline = (
            f"These data do not show that the {features} predict {claim}: {objection} ({figures})."
        )
        remarks.insert(
            1,
            "Benefit may still differ between people. Such differences take far more people to "
            "find than an average effect does.",
        )
        return Verdict("not supported", headline, tuple(remarks))
    remarks.insert(1, _gain(rows))
    headline = f"The {features} predict {claim}, {UNSEEN} ({figures})."
    return Verdict("supported", headline, tuple(remarks))


def slope_interval(slope: pd.Series) -> str:
    """Give the limits, without rounding to zero a lower one that leaves zero out."""
    low = f"{slope.low:.1g}" if 0 < slope.low < 0.005 else f"{slope.low:.2f}"
    return f"95% CI {low} to {slope.high:.2f}"


def _objection(slope: pd.Series, corrected_p: float | None) -> str | None:
    if not slope.p <= ALPHA:
        return "the test is not significant"
    if not slope.value > 0:
        return "observed benefit does not rise with predicted benefit"
    if corrected_p is not None and not corrected_p <= ALPHA:
        return "the test is not significant once it is corrected for the other outcomes"
    return None


def _average_effect(problem: Problem, trial: Trial, effect: pd.Series) -> str:
    target = problem.target
    outcome = target.family.expected(target.phrase)
    text = (
        f"The average effect on {outcome}, {trial.treatment} minus {trial.control}, is "
        f"{_with_interval(effect, stated_p(effect.p))}."
    )
    if (better := target.better) and effect.p <= ALPHA:
        helps = (effect.value > 0) == (better == "higher")
        text += f" So {trial.treatment if helps else trial.control} is the better arm on average."
    return text


def _gain(rows: pd.DataFrame) -> str:
    gain, share = rows.loc["gain"], rows.value["share_switched"]
    if not share:
        return "The model prefers the same arm for everyone, so it would change no one's treatment."
    doubt = "" if gain.low > 0 else " So it is not shown that choosing by the model would help."
    return (
        f"The model would give {share:.0%} of people the arm that is worse on average. That would "
        f"improve the mean outcome by {_with_interval(gain)}, compared with giving everyone the "
        f"better arm.{doubt}"
    )


def _covariates(problem: Problem, rows: pd.DataFrame) -> Iterator[str]:
    if "covariate_slope" in rows.index and not np.isnan(p := rows.p["covariate_slope"]):
        is_shown = p <= ALPHA and rows.value["covariate_slope"] > 0
        yield (
            f"In a secondary test without the {problem.words.features}, benefit "
            f"{'differs' if is_shown else 'is not shown to differ'} with "
            f"{joined(problem.references.adjusted, most=5)} ({stated_p(p)})."
        )


def _unlike(trial: Trial, differences: str) -> Iterator[str]:
    yield (
        f"The arms differ in {differences} by more than chance explains. That can make a useless "
        "treatment seem to work, or hide one that does, and adjustment removes only part of it. So "
        f"the figures for {trial.treatment} against {trial.control} may not be due to treatment."
    )
    yield (
        "Check how people were allocated, and that every measure is from before treatment. If "
        "sites allocated in different ratios, name their column as 'site'; if whole sites or "
        "families were allocated together, name it as 'group'. One random allocation in a hundred "
        "fails this check by bad luck."
    )


def _lost(balance: pd.DataFrame) -> Iterator[str]:
    counts = balance.set_index("characteristic").loc[[INCLUDED, TESTED], ["control", "treatment"]]
    included, tested = counts.to_numpy()
    if (lost := included - tested).any():
        yield (
            f"The outcome is missing for {lost[0]:.0f} of {included[0]:.0f} controls and "
            f"{lost[1]:.0f} of {included[1]:.0f} treated people. They are not part of the "
            "comparison, which is biased if people left because of how they were doing."
        )


def _with_interval(row: pd.Series, *more: str) -> str:
    value, low, high = rounded_alike(row.value, row.low, row.high)
    details = more if np.isnan(row.low) else (f"95% CI {low} to {high}", *more)
    return f"{value} ({', '.join(details)})" if details else value
