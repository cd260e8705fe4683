"""Say in plain words what an evaluation does and does not show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prognome.claims.prognosis.second_looks import Explanation
from prognome.data.lesions import is_rough
from prognome.data.spaces import Space
from prognome.engine.problem import Problem
from prognome.engine.references import SITE
from prognome.errors import joined
from prognome.families.criteria import Criterion
from prognome.results.evaluation import main_leads
from prognome.results.records import ALPHA, Verdict
from prognome.stats.metrics import ADDED, MASK_R
from prognome.tables.subgroups import CLUSTERS
from prognome.targets.change import BASELINE, BEYOND_BASELINE
from prognome.text.numbers import UNSEEN, rounded, rounded_alike, stated_p

SMALL_SAMPLE = 100
_UNSURE_OF_SIZE = (
    "The permutation test shows that the {} carry information about the outcome. But the "
    "confidence interval includes what chance would give, so they may not make predictions any "
    "more accurate."
)
_CUT_OFF = (
    "If people were enrolled by their baseline score or a related one, the change seems to depend "
    "on severity even when it does not. So that part of the change was left out of the second "
    "test. If no such score played a part in enrolment, write entry_cut_off = false under [target]."
)
_PERCENTAGE = (
    "Higher baseline scores fell more, or rose less, than lower ones, as happens if everyone "
    "falls by the same percentage. That part of the change was left out of the second test."
)
UNADJUSTED = (
    "Nothing was adjusted for, so a confound may explain this result. Common ones are age, head "
    "motion and head size. To test one, list it under 'confounds'."
)


@dataclass(frozen=True)
class Tests:
    """What the verdict needs beside the scores. Each p is corrected for any other outcomes.

    ``corrected`` is the tested metric's p, in a study of several outcomes. ``raw_change`` is that
    of the model without the baseline score, where that was tested, and ``slope`` is the
    change's dependence on severity, which was removed first.
    """

    smallest_p: float
    corrected: float | None = None
    association: float = np.nan
    raw_change: float | None = None
    explanations: Sequence[Explanation] = ()
    slope: float = 0.0


def judge(problem: Problem, scores: pd.DataFrame, tests: Tests) -> Verdict:
    """Claim prediction only if the permutation test and every reference model allow it."""
    (model, imputer), adjusted = problem.main_names, problem.references.adjusted
    rows = scores[scores["imputer"] == imputer].set_index(["model", "metric"])
    if np.isnan(rows.loc[model, problem.references.main_metric].value):
        headline = f"{model} with the imputer '{imputer}' could not be fitted; see the notes."
        return Verdict("untested", headline, ())
    metric = problem.tested_metric
    metric = metric if (model, metric) in rows.index else problem.accuracy_metric
    main, remarks = rows.loc[model, metric], (*_comparisons(problem, rows), *_limits(problem))
    is_tested = not np.isnan(main.p) and tests.smallest_p <= ALPHA
    figures = "; ".join(_figures(problem, rows, metric, tests if is_tested else None))
    outcome = problem.target.phrase + (f", beyond {joined(adjusted, most=5)}" if adjusted else "")
    if np.isnan(main.p):
        headline = f"No permutation test was run, so there is no claim about {outcome} ({figures})."
        return Verdict("untested", headline, remarks)
    if not is_tested:
        headline = (
            f"With so few permutations p cannot fall below {tests.smallest_p:.2g}, so there is no "
            f"claim about {outcome} ({figures}). A test needs at least "
            f"{round(1 / ALPHA) - 1} different permutations."
        )
        return Verdict("untested", headline, remarks)
    values = rows["value"].unstack()
    objection = objection_to(problem, metric, values, rows.loc[model, "p"])
    if not objection and tests.corrected is not None and not tests.corrected <= ALPHA:
        objection = "the test is not significant once it is corrected for the other outcomes"
    if objection:
        return _denied(problem, outcome, f"{objection} ({figures})", tests, remarks)
    for simpler in (each for each in tests.explanations if not each.p <= ALPHA):
        return _explained(problem, outcome, figures, simpler, remarks)
    verdict = _claimed(problem, outcome, figures, tests, main.low <= _chance(problem, metric))
    if problem.dataset.spaces and not adjusted:
        remarks = (*remarks, UNADJUSTED)
    return replace(verdict, remarks=(*verdict.remarks, *remarks))


def objection_to(problem: Problem, metric: str, values: pd.DataFrame, p: pd.Series) -> str | None:
    """Return the first reason not to claim prediction, if there is one.

    ``values`` are models by metrics, and ``p`` is the main model's, by metric.
    """
    references, ours = problem.references, values.loc[problem.all_models[0]]
    if metric == MASK_R and not ours[metric] > 0:
        return "the mask's strength goes with the outcome in the opposite direction to its signs"
    if not p[metric] <= ALPHA:
        return "the permutation test is not significant"
    lacks_baseline = BASELINE in references.columns and BASELINE not in references.nested
    if lacks_baseline and not p[BEYOND_BASELINE] <= ALPHA:
        return "the model is not shown to know more than the baseline score alone"
    if metric == MASK_R:
        return None  # nothing was fitted, and the test holds sites and covariates constant
    if references.adds_within_sites and not ours[metric] > 0:
        covariates = references.title(references.covariate_model)
        return f"within sites the model does no better than {covariates}"
    if references.leaves_sites_out and references.sites[0] in references.adjusted:
        return None  # the claim is about people at one site, whatever that site's level
    base = ADDED.get(metric, metric)
    for name in references.columns:
        theirs = values.loc[name, base]
        if not ours[base] > (_chance(problem, base) if np.isnan(theirs) else theirs):
            return f"the model does no better than {references.title(name)}"
    if ours[base] <= _chance(problem, base):
        return "the model explains none of the variance"
    return None


def _chance(problem: Problem, metric: str) -> float:
    return problem.target.metrics[metric].chance


def _denied(
    problem: Problem, outcome: str, reason: str, tests: Tests, remarks: tuple[str, ...]
) -> Verdict:
    features = problem.words.features
    if not tests.association <= ALPHA or problem.tested_metric == MASK_R:
        headline = f"These data do not show that the {features} predict {outcome}: {reason}."
        return Verdict("not supported", headline, remarks)
    headline = (
        f"The {features} are related to {outcome} (test of association, "
        f"{stated_p(tests.association)}), but not shown to predict it: {reason}."
    )
    meaning = (
        "A weak relation can show in a whole sample before a model can learn enough of it to "
        "predict one person's outcome. Report it as an association, and not as prediction."
    )
    return Verdict("not supported", headline, (meaning, *remarks), "related only")


def _explained(
    problem: Problem, outcome: str, figures: str, simpler: Explanation, remarks: tuple[str, ...]
) -> Verdict:
    headline = (
        f"These data do not show that the {problem.words.features} predict {outcome}, except "
        f"through {simpler.column} ({figures}). {_as_well(problem, simpler)}, and given "
        f"{simpler.column} the test is not significant ({stated_p(simpler.p)})."
    )
    remedy = (
        f"To measure what is left, list {simpler.column} under 'confounds'. If it merely follows "
        "from the outcome, as a subtype does from a diagnosis, take it out of 'subgroups'."
    )
    return Verdict("not supported", headline, (remedy, *remarks))


def _as_well(problem: Problem, simpler: Explanation) -> str:
    how = "with the covariates" if problem.references.adjusted else "alone"
    return f"The model is not clearly better than {simpler.column} {how} (R² = {simpler.r2:.2f})"


def _claimed(problem: Problem, outcome: str, figures: str, tests: Tests, is_weak: bool) -> Verdict:
    features, raw = problem.words.features, tests.raw_change
    is_forecast = raw is not None and not raw <= ALPHA
    sentences = [
        f"The {features} {'sharpen the forecast of' if is_forecast else 'predict'} {outcome}"
        f"{',' if problem.references.adjusted else ''} {UNSEEN}"
        f"{', but perhaps too weakly to be of use' if is_weak else ''} ({figures})."
    ]
    remarks = [_UNSURE_OF_SIZE.format(features)] if is_weak else []
    without = "without the baseline score"
    without += ", and apart from what goes with severity" if tests.slope else ""
    if raw is not None and is_forecast:
        sentences.append(
            f"They are not shown to tell who improves: {without}, their test is not significant "
            f"({stated_p(raw)}). So this study cannot rule out that they only correct the "
            "measurement error of the baseline score."
        )
        if tests.slope:
            remarks.append(_CUT_OFF if tests.slope > 0 else _PERCENTAGE)
        remarks.append(
            "Someone whose baseline score was too high by chance will seem to fall, even if "
            f"everyone truly changes alike. So the {features} can improve the forecast of a later "
            "score without saying anything about the response to treatment."
        )
    elif raw is not None:
        remarks.append(
            f"The {features} also predict the change {without} "
            f"({stated_p(raw)}). Knowing only how ill someone is would not be enough for that. "
            f"But a bad day that affects both the {features} and the baseline score could give "
            "the same result. To rule this out, use a baseline score from another day."
        )
    sentences += [
        f"{_as_well(problem, each)}, but it also predicts given {each.column} ({stated_p(each.p)})."
        for each in tests.explanations[-1:]
    ]
    if problem.references.sizes and is_rough(problem.dataset, problem.references.adjusted):
        sentences.append(
            "That size is only a sum of loads, so the lesion's true volume may still explain the "
            "result. To rule that out, list the volume under 'confounds'."
        )
    headline = " ".join(sentences)
    return Verdict("supported", headline, tuple(remarks), "forecast only" if is_forecast else None)


def _figures(
    problem: Problem, rows: pd.DataFrame, metric: str, tests: Tests | None
) -> Iterator[str]:
    """Give the tested figure with its p, and then any that a reader needs beside it."""
    references, model, kinds = problem.references, problem.all_models[0], problem.target.metrics

    def figure(name: str) -> str:
        title = kinds[name].title.replace("Added", "added")
        title += " within sites" if name == "r2_added" and references.adds_within_sites else ""
        return f"{title} = {_with_interval(rows.loc[model, name])}"

    side = "one-sided " if metric == MASK_R else ""
    yield figure(metric) + (f", {side}{stated_p(rows.loc[model, metric].p)}" if tests else "")
    if tests and tests.corrected is not None:
        yield f"{stated_p(tests.corrected)} after correction for all outcomes"
    if metric != problem.accuracy_metric:
        yield figure(problem.accuracy_metric)
    for name in problem.target.family.leading_metrics[:1] if references.adjusted else ():
        without = rows.loc[references.covariate_model, name].value
        # Cross-validation pushes a useless model's AUC below chance, which inflates the gap.
        chance = " and 0.50 by chance" if name == "auc" and without < 0.495 else ""
        yield f"{figure(name)}, against {without:.2f} without the {problem.words.features}{chance}"
    if SITE in references.columns and SITE not in references.nested:
        base = ADDED.get(problem.accuracy_metric, problem.accuracy_metric)
        alone = rows.loc[SITE, base].value
        yield f"{references.title(SITE)} gives {kinds[base].title} = {alone:.2f}"


def _comparisons(problem: Problem, rows: pd.DataFrame) -> Iterator[str]:
    references, r2 = problem.references, rows.xs("r2", level="metric")["value"]
    words, model = problem.words, problem.all_models[0]
    ranking = problem.target.family.first_metric
    if (
        problem.target.metrics[ranking].ranks
        and r2[model] <= 0
        and rows.loc[model, ranking].p <= ALPHA
    ):
        yield (
            "The model puts people in the right order more often than chance, but its "
            f"probabilities are no more accurate than the class's share (R² = {r2[model]:.2f})."
        )
    if references.adjusted:
        covariate_model, best = references.covariate_model, r2[references.nested[::-1]].idxmax()
        meaning = f"Only the gain, called added R², is due to the {words.features}."
        if references.adds_within_sites:
            meaning = "Both include the differences between sites, which added R² leaves out."
        elif r2[best] < 0:
            meaning = "Added R² is the gain, with a negative R² counted as zero."
        elif best != covariate_model:
            meaning = f"Added R² is the gain over {references.title(best)}, which did better."
        if (alone := rows["value"].get((model, "r2_brain_alone"))) is not None:
            meaning += f" Without any adjustment, the images alone give {alone:.2f}."
        yield (
            f"R² is {r2[covariate_model]:.2f} for {references.title(covariate_model)}, and "
            f"{r2[model]:.2f} with the "
            f"{words.features}. {meaning}"
        )
    if BASELINE in references.columns and references.covariate_model != BASELINE:
        yield (
            f"The baseline score alone, without any {words.feature}, gives R² = {r2[BASELINE]:.2f}."
        )
    if references.sites and not references.adjusted:
        site, within = references.sites[0], rows.loc[model, "r2_within_site"].value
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


def with_worth(
    verdict: Verdict,
    problem: Problem,
    scores: pd.DataFrame,
    differences: pd.DataFrame,
    subgroups: pd.DataFrame,
) -> Verdict:
    """Add the accuracy in any clusters, the average error, each criterion's, and any later scan."""
    model, imputer = problem.main_names
    rows = scores[scores["imputer"] == imputer].set_index(["metric", "model"]).sort_index()
    if np.isnan(rows.loc[("r2", model), "value"]):
        return verdict
    within = _within_clusters(problem, subgroups) if verdict.finding != "not supported" else ()
    headline, remarks = " ".join([verdict.headline, *within, *_average_error(problem, rows)]), []
    for criterion in problem.target.criteria:
        remarks.append(" ".join(_of_criterion(problem, rows, differences, criterion)))
    if later := describe_later_scans(problem.dataset.spaces):
        headline += " This is not prediction from baseline, because it uses a later scan."
        remarks.append(" ".join(later))
    return replace(verdict, headline=headline, remarks=(*remarks, *verdict.remarks))


def describe_later_scans(spaces: Mapping[str, Space]) -> list[str]:
    """Say what follows if any task is a change between two sessions."""
    changes = [f"'{name}'" for name, space in spaces.items() if space.reading.sessions]
    if not changes:
        return []
    return [
        f"The change in the brain in {joined(changes)} needs the later scan, so this is no longer "
        "prediction from baseline.",
        "It cannot guide a choice that is made before that scan, and the change in the brain may "
        "be a result of the outcome as well as a cause.",
    ]


def _within_clusters(problem: Problem, subgroups: pd.DataFrame) -> Iterator[str]:
    metric = problem.references.main_metric
    ours = subgroups[(subgroups["column"] == CLUSTERS) & (subgroups["metric"] == metric)]
    if len(ours):
        title = problem.target.metrics[metric].title.replace("Added", "added")
        parts = (f"{row.value:.2f} in the {row.people:,} {row.level}" for row in ours.itertuples())
        yield (
            f"People fall into separate clusters of {problem.target.phrase}, and a model "
            f"can do well just by telling them apart. Within them, {title} is {joined(parts)}."
        )


def _average_error(problem: Problem, rows: pd.DataFrame) -> Iterator[str]:
    if "mae" not in rows.index:
        return
    errors, references = rows.loc["mae", "value"], problem.references
    best, ours = errors[list(references.columns)].idxmin(), errors[problem.main_names[0]]
    target, ours, theirs = problem.target, rounded(ours, errors[best]), rounded(errors[best])
    size = f"{ours} on average, in the units of {target.unit_column}"
    if target.baseline or target.better:
        size = f"{ours} points of {target.unit_column} on average"
    yield f"Predictions were off by {size}, against {theirs} for {references.title(best)}."


def _of_criterion(
    problem: Problem, rows: pd.DataFrame, differences: pd.DataFrame, criterion: Criterion
) -> Iterator[str]:
    battery, references = problem.battery[problem.tested], problem.references
    met = criterion.met(battery[:, 0], problem.target.baselines_in(battery))
    yield (
        f"{criterion.name.capitalize()} is {criterion.definition}, and {np.sum(met == 1):,} of "
        f"{np.isfinite(met).sum():,} people reached it."
    )
    if undefined := np.isnan(met).sum():
        yield (
            f"It is not defined for another {undefined:,}, whose baseline is the lowest score "
            "possible."
        )
    aucs = rows.loc[criterion.metrics[0]]
    ours = aucs.loc[problem.main_names[0]]
    # Every reference model is given the thresholds, so one without the baseline would be misnamed.
    baseline, columns = problem.target.baseline, references.columns
    rivals = [name for name, used in columns.items() if used and baseline in (None, *used)]
    others = aucs.loc[rivals, "value"].dropna()
    against = "where guessing gives 0.50" + ("" if np.isnan(ours.p) else f" ({stated_p(ours.p)})")
    if len(others):
        against = f"against {others.max():.2f} for {references.title(others.idxmax())}"
        leads = main_leads(problem.main_names, differences, criterion.metrics[0])
        lead = leads[leads["other_model"] == others.idxmax()].iloc[0]
        if not np.isnan(lead.p):
            value, low, high = rounded_alike(lead.value, lead.low, lead.high)
            against += f" (a difference of {value}, 95% CI {low} to {high}, {stated_p(lead.p)})"
    yield f"The model tells who will reach it with an AUC of {ours.value:.2f}, {against}."
