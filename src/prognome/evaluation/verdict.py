"""Say in plain words what an evaluation does and does not show."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from prognome.evaluation.metrics import BEYOND_BASELINE
from prognome.evaluation.problem import BASELINE, CONFOUNDS, MEAN, Problem
from prognome.evaluation.result_tables import primary_leads
from prognome.evaluation.titles import COMPARATORS
from prognome.targets.change import ChangeTarget

ALPHA = 0.05
SMALL_SAMPLE = 100


@dataclass(frozen=True)
class Verdict:
    """The conclusion about the primary analysis, with the limits that go with it."""

    finding: Literal["supported", "not supported", "untested"]
    headline: str
    remarks: tuple[str, ...]


def judge(problem: Problem, scores: pd.DataFrame, differences: pd.DataFrame) -> Verdict:
    """Claim prediction only if the permutation test and every comparator allow it."""
    (model, imputer), label = problem.primary_names, problem.target.label
    rows = scores[scores["imputer"] == imputer].set_index(["model", "metric"])
    main = rows.loc[model, problem.main_metric]
    if np.isnan(main.value):
        headline = f"{model} with '{imputer}' could not be fitted; see the notes."
        return Verdict("untested", headline, ())
    remarks = (*_comparisons(problem, rows, model), *_limits(problem))
    figures = f"{model}: {'added R²' if problem.confounds else 'R²'} = {_with_interval(main)}"
    if problem.confounds and rows.loc[CONFOUNDS, "r2"].value < min(rows.loc[MEAN, "r2"].value, 0):
        # Part of the gain over such confounds is only the undoing of their overfitting.
        figures = f"{model}: R² = {_with_interval(rows.loc[model, 'r2'])}"
    if problem.has_classes:
        auc = f"AUC = {_with_interval(rows.loc[model, 'auc'])}"
        if problem.confounds:
            auc += f", against {rows.loc[CONFOUNDS, 'auc'].value:.2f} without the images"
        figures = figures.replace(": ", f": {auc}; ", 1)
    claim = f"{label} beyond {', '.join(problem.design.confounds)}" if problem.confounds else label
    leads = primary_leads(problem, differences, "r2")
    leads = leads[leads["other_imputer"] == imputer].set_index("other_model")
    objection = _objection(main, rows.loc[model], leads.loc[problem.comparators])
    if np.isnan(main.p):
        headline = f"No permutation test was run, so there is no claim about {claim} ({figures})."
        return Verdict("untested", headline, remarks)
    figures += f", p = {main.p:.3g}"
    if objection:
        headline = (
            f"These data do not show that the images predict {claim}: {objection} ({figures})."
        )
        return Verdict("not supported", headline, remarks)
    return Verdict(
        "supported", f"The images predict {claim} in held-out people ({figures}).", remarks
    )


def _objection(main: pd.Series, own: pd.DataFrame, leads: pd.DataFrame) -> str | None:
    if not main.p <= ALPHA:
        return "the permutation test is not significant"
    for comparator, lead in leads.iterrows():
        if not lead.value > 0:
            return f"the model does no better than {COMPARATORS[comparator]}"
    if own.value["r2"] <= 0:
        return "the model explains none of the variance"
    if BASELINE in leads.index and not own.p[BEYOND_BASELINE] <= ALPHA:
        return "the model is not shown to know more than the baseline score alone"
    return None


def _comparisons(problem: Problem, rows: pd.DataFrame, model: str) -> list[str]:
    remarks = []
    if problem.confounds:
        alone = rows.loc[CONFOUNDS, "r2"].value
        meaning = "Only the gain over the confounds can be the brain's own."
        if alone < rows.loc[MEAN, "r2"].value:
            meaning = "They do worse than the mean, so added R² overstates what the brain gives."
        remarks.append(
            f"The confounds alone give R² = {alone:.2f}, the brain alone "
            f"{rows.loc[model, 'r2_brain_alone'].value:.2f}, and both together "
            f"{rows.loc[model, 'r2'].value:.2f}. {meaning}"
        )
    if BASELINE in problem.comparators:
        remarks.append(
            f"The baseline score alone, without any image, gives R² = "
            f"{rows.loc[BASELINE, 'r2'].value:.2f}."
        )
    return remarks


def _limits(problem: Problem) -> list[str]:
    limits = []
    if (count := problem.tested.sum()) < SMALL_SAMPLE:
        limits.append(
            f"With {count} people, this study cannot show how accurate the model is: another "
            "sample of this size could give a very different figure."
        )
    if isinstance(problem.target, ChangeTarget):
        limits.append(
            "Without a comparison arm, predicting change shows prognosis, not who benefits from "
            "this treatment more than from another."
        )
    return limits


def _with_interval(row: pd.Series) -> str:
    interval = "" if np.isnan(row.low) else f", 95% interval {row.low:.2f} to {row.high:.2f}"
    return f"{row.value:.2f}{interval}"
