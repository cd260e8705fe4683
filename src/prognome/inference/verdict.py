"""Say in plain words what an evaluation does and does not show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prognome.engine.comparators import BASELINE, SITE
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.results.evaluation import primary_leads
from prognome.results.records import ALPHA, Verdict
from prognome.results.wording import UNSEEN, stated_p
from prognome.targets.change import BEYOND_BASELINE

SMALL_SAMPLE = 100
_UNSURE_OF_SIZE = (
    "The permutation test shows that the {} carry information about the outcome. But the "
    "confidence interval includes zero, so they may not make predictions any more accurate."
)
UNADJUSTED = (
    "Nothing was adjusted for, so a confound may explain this result. Common ones are age, head "
    "motion, and the size of the head or of a lesion. To test one, list it under 'confounds'."
)


def judge(
    problem: Problem,
    scores: pd.DataFrame,
    differences: pd.DataFrame,
    smallest_p: float,
    corrected_p: float | None,
) -> Verdict:
    """Claim prediction only if the permutation test and every comparator allow it.

    ``corrected_p`` is the family-wise p, in a study of several outcomes.
    """
    (model, imputer), adjusted = problem.primary_names, problem.comparators.adjusted
    rows = scores[scores["imputer"] == imputer].set_index(["model", "metric"])
    main = rows.loc[model, problem.comparators.main_metric]
    if np.isnan(main.value):
        headline = f"{model} with the imputer '{imputer}' could not be fitted; see the notes."
        return Verdict("untested", headline, ())
    remarks = (*_comparisons(problem, rows, model), *_limits(problem))
    is_tested = not np.isnan(main.p) and smallest_p <= ALPHA
    figures, claim = _figures(problem, rows, model, is_tested), problem.target.phrase
    if is_tested and corrected_p is not None:
        figures += f"; {stated_p(corrected_p)} after correction for all outcomes"
    claim += f", beyond {joined(adjusted, most=5)}" if adjusted else ""
    if np.isnan(main.p):
        headline = f"No permutation test was run, so there is no claim about {claim} ({figures})."
        return Verdict("untested", headline, remarks)
    if smallest_p > ALPHA:
        headline = (
            f"With so few permutations p cannot fall below {smallest_p:.2g}, so there is no claim "
            f"about {claim} ({figures}). A test needs at least "
            f"{round(1 / ALPHA) - 1} different permutations."
        )
        return Verdict("untested", headline, remarks)
    leads = primary_leads(problem.primary_names, differences, "r2")
    leads = leads[leads["other_imputer"] == imputer].set_index("other_model")
    claim = f"{problem.words.features} predict {claim}"
    objection = objection_to(problem, rows.loc[model], leads["value"])
    if not objection and corrected_p is not None and not corrected_p <= ALPHA:
        objection = "the test is not significant once it is corrected for the other outcomes"
    if objection:
        headline = f"These data do not show that the {claim}: {objection} ({figures})."
        return Verdict("not supported", headline, remarks)
    claim += f"{',' if adjusted else ''} {UNSEEN}"
    if main.low <= 0:
        claim += ", but perhaps too weakly to be of use"
        remarks = (_UNSURE_OF_SIZE.format(problem.words.features), *remarks)
    if problem.dataset.spaces and not adjusted:
        remarks = (*remarks, UNADJUSTED)
    return Verdict("supported", f"The {claim} ({figures}).", remarks)


def _figures(problem: Problem, rows: pd.DataFrame, model: str, is_tested: bool) -> str:
    comparators, main = problem.comparators, rows.loc[model, problem.comparators.main_metric]
    name = "added R²" if comparators.adjusted else "R²"
    name += " within sites" if comparators.adds_within_sites else ""
    figures = f"{name} = {_with_interval(main)}"
    figures += f", {stated_p(main.p)}" if is_tested else ""
    for metric in problem.target.leading_metrics[:1]:
        first = (
            f"{problem.target.metrics[metric].title} = {_with_interval(rows.loc[model, metric])}"
        )
        if comparators.adjusted:
            without = rows.loc[comparators.rival, metric].value
            first += f", against {without:.2f} without the {problem.words.features}"
            # Cross-validation pushes a useless model's AUC below chance, which inflates the gap.
            first += " and 0.50 by chance" if metric == "auc" and without < 0.495 else ""
        figures = f"{first}; {figures}"
    if SITE in comparators.columns and SITE not in comparators.nested:
        figures += f"; {comparators.title(SITE)} gives R² = {rows.loc[SITE, 'r2'].value:.2f}"
    return figures


def objection_to(problem: Problem, scores: pd.DataFrame, leads: pd.Series) -> str | None:
    """Return the first reason not to claim prediction, if there is one."""
    comparators = problem.comparators
    if not scores.p[problem.comparators.main_metric] <= ALPHA:
        return "the permutation test is not significant"
    if comparators.adds_within_sites and not scores.value["r2_added"] > 0:
        return f"within sites the model does no better than {comparators.title(comparators.rival)}"
    if comparators.leaves_sites_out and comparators.sites[0] in comparators.adjusted:
        return None  # the claim is about people at one site, whatever that site's level
    for name in comparators.columns:
        if not leads[name] > 0:
            return f"the model does no better than {comparators.title(name)}"
    if scores.value["r2"] <= 0:
        return "the model explains none of the variance"
    lacks_baseline = BASELINE in comparators.columns and BASELINE not in comparators.nested
    if lacks_baseline and not scores.p[BEYOND_BASELINE] <= ALPHA:
        return "the model is not shown to know more than the baseline score alone"
    return None


def _comparisons(problem: Problem, rows: pd.DataFrame, model: str) -> Iterator[str]:
    comparators, r2 = problem.comparators, rows.xs("r2", level="metric")["value"]
    words = problem.words
    if comparators.adjusted:
        rival, best = comparators.rival, r2[comparators.nested[::-1]].idxmax()
        meaning = f"Only the gain, called added R², is due to the {words.features}."
        if comparators.adds_within_sites:
            meaning = "Both include the differences between sites, which added R² leaves out."
        elif r2[best] < 0:
            meaning = "Added R² is the gain, with a negative R² counted as zero."
        elif best != rival:
            meaning = f"Added R² is the gain over {comparators.title(best)}, which did better."
        if (alone := rows["value"].get((model, "r2_brain_alone"))) is not None:
            meaning += f" Without any adjustment, the images alone give {alone:.2f}."
        yield (
            f"R² is {r2[rival]:.2f} for {comparators.title(rival)}, and {r2[model]:.2f} with the "
            f"{words.features}. {meaning}"
        )
    if BASELINE in comparators.columns and comparators.rival != BASELINE:
        yield (
            f"The baseline score alone, without any {words.feature}, gives R² = {r2[BASELINE]:.2f}."
        )
    if comparators.sites and not comparators.adjusted:
        site, within = comparators.sites[0], rows.loc[model, "r2_within_site"].value
        yield (
            f"The model was not adjusted for sites, so R² includes any differences between them. "
            f'Within sites it is {within:.2f}. To adjust, set site = "{site}" under [participants].'
        )


def _limits(problem: Problem) -> list[str]:
    limits = []
    if (count := problem.tested.sum()) < SMALL_SAMPLE:
        limits.append(
            f"With only {count} people, the accuracy is very uncertain: another sample of this "
            "size could give a very different figure."
        )
    return limits if problem.design.arm else [*limits, *problem.target.caveats()]


def _with_interval(row: pd.Series) -> str:
    interval = "" if np.isnan(row.low) else f", 95% CI {row.low:.2f} to {row.high:.2f}"
    return f"{row.value:.2f}{interval}"
