"""The report of a study with several outcomes."""

from functools import partial
from itertools import combinations

import pandas as pd

from prognome import plotting
from prognome.claims.prognosis.verdict import UNADJUSTED
from prognome.errors import joined, listed
from prognome.report import formatting, score_tables, trial_sections
from prognome.report.evaluation_page import evidence
from prognome.report.formatting import CORRECTED_P, TextTable
from prognome.report.main_figure import overview
from prognome.report.methods_section import joint_methods, methods_section, outcomes_of
from prognome.report.origin import origin_section
from prognome.report.page import Page, Part, Row, Section, notes_section, with_file_prefix
from prognome.report.pictures import Picture, rows_tall
from prognome.report.tripod import evaluation_checklist
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.outcomes import Outcomes
from prognome.results.records import BENEFIT_SLOPE, is_erratic
from prognome.text.numbers import NO_SLOPE, UNSEEN, p_value

# Further outcomes get their verdict and scores only, or the page would be too heavy to open.
MOST_IN_FULL = 6
_CLOSELY_RELATED = 0.5
_CORRECTION = (
    "Each outcome was predicted in everyone who has it. Testing many outcomes makes a small p "
    "likely by chance, so each finding rests on the corrected p, which allows at most a 5% chance "
    "of any false claim (the family-wise error rate). The FDR q is usually more lenient: of the "
    "outcomes at or below 0.05, about 5% may be false."
)
_QUALIFIED = {
    "forecast only": "They sharpen the forecast of {}, but may only correct the measurement error "
    "of the baseline score.",
    "related only": "They are related to {}, but not shown to predict.",
}


def outcomes_page(result: Outcomes, origin: Origin) -> Page:
    """Return a summary of all outcomes, and then a section for each."""
    first = result[0]
    sections = [
        *(_section(each, number) for number, each in enumerate(result, start=1)),
        notes_section(notes(result)),
        methods_section(joint_methods(result), first.setup.words),
        evaluation_checklist(first).folded(),
        origin_section(origin, first.setup.design.seed),
    ]
    supported = any(each.verdict.finding == "supported" for each in result)
    setup = first.setup
    # Outcomes that fewer people have get more repeats.
    schemes = {each.setup.design.scheme() for each in result}
    scheme = schemes.pop() if len(schemes) == 1 else setup.design.scheme(1)
    return Page(
        origin.title,
        [headline(result)],
        [*remarks(result), *([_CORRECTION] if result.summary["p"].notna().any() else [])],
        sections,
        simulated=origin.simulated,
        supported=supported,
        subtitle=f"The model {setup.models[0]}, tested by {scheme}",
        overview=[summary_table(result), _picture(result)],
    )


def headline(result: Outcomes) -> str:
    """Say which outcomes are predicted."""
    summary, features = result.summary, result[0].setup.words.features
    is_plain, count = summary["qualifier"] == "", len(result)
    predicted = summary["target"][is_plain & (summary["finding"] == "supported")]
    if (summary["finding"] == "untested").all():
        return f"None of the {count} outcomes was tested, so there is no claim about them."
    claim = f"{features} predict{' who benefits more, for' if result[0].trial else ''}"
    beyond = ", beyond the covariates" if all(e.setup.references.adjusted for e in result) else ""
    share = len(predicted) if len(predicted) < count else "all" if count > 2 else "both"
    first = f"These data do not show that the {claim} any of the {count} outcomes."
    if len(predicted):
        first = (
            f"After correcting for {count} outcomes, the {claim} {share} of them "
            f"{UNSEEN}{beyond}: {joined(predicted, most=10)}."
        )
    qualified = summary[~is_plain].groupby("qualifier")["target"]
    more = (_QUALIFIED[kind].format(joined(labels, most=10)) for kind, labels in qualified)
    return " ".join([first, *more])


def remarks(result: Outcomes) -> list[str]:
    """Say if the outcomes that are predicted could explain each other, or lack any adjustment."""
    found = [each for each in result if each.prognosis.finding == "supported"]
    said = [UNADJUSTED] if any(UNADJUSTED in each.verdict.remarks for each in found) else []
    if unlike := [e.target.label for e in result if e.trial and trial_sections.are_unlike(e)]:
        said.append(
            f"The arms differ by more than chance before treatment, so nothing is claimed about "
            f"the treatment for {joined(unlike, most=10)}."
        )
    scores = {
        each.target.label: each.predictions.groupby("participant_id")["observed"].first()
        for each in found
    }
    r = pd.DataFrame(scores).corr(min_periods=10)
    pairs = [
        f"{one} and {other} (r = {r.loc[one, other]:.2f})"
        for one, other in combinations(scores, 2)
        if abs(r.loc[one, other]) >= _CLOSELY_RELATED
    ]
    if pairs:
        said.append(
            f"Some outcomes are closely related: {listed(pairs, 3)}. The model may predict one "
            "only through the other. To test that, give one a study of its own, with the other "
            "under 'confounds'."
        )
    return said


def summary_table(result: Outcomes) -> TextTable:
    """Show a row per outcome."""
    titles, rows = result.figure_titles, []
    for each, (_, row) in zip(result, result.summary.iterrows(), strict=True):
        is_unknown = row["metric"] == BENEFIT_SLOPE and is_erratic(row)
        figure = NO_SLOPE if is_unknown else formatting.with_interval(row, "r2")
        auc = row.reindex(["auc", "auc_low", "auc_high"]).set_axis(["value", "low", "high"])
        is_further = each.target.is_class and row["metric"] != "auc" and pd.notna(auc["value"])
        rows.append(
            [
                *(row["target"], row["qualifier"] or row["finding"], f"{row['people']:,}"),
                formatting.with_interval(auc, "auc") if is_further else "",
                *(figure if metric == row["metric"] else "" for metric in titles),
                *map(p_value, row[["p", "p_familywise", "p_fdr"]]),
            ]
        )
    is_adjusted = any(each.setup.references.adjusted for each in result)
    figures = ["AUC, with the covariates" if is_adjusted else "AUC", *titles.values()]
    header = ["Outcome", "Finding", "People", *figures, "p", CORRECTED_P, "FDR q"]
    return TextTable(header, rows, 2).without_empty_columns()


def notes(result: Outcomes) -> list[str]:
    """Give each note once, with the outcomes that it concerns unless that is all of them."""
    return [
        note if len(labels) == len(result) else f"For {listed(labels, 5)}: {note}"
        for note, labels in outcomes_of({e.target.label: e.notes for e in result}).items()
    ]


def _picture(result: Outcomes) -> Picture:
    bars = " with its 95% confidence interval" if result.summary["low"].notna().any() else ""
    caption = f"Each outcome{bars}. Filled dots are supported findings."
    plots = [partial(plotting.plot_outcomes, result)]
    return Picture("outcomes", caption, plots, (4.8, rows_tall(len(result))[1]))


def _section(result: Evaluation, number: int) -> Section:
    caveats: list[Part] = [[each for each in result.verdict.remarks if each != UNADJUSTED]]
    if number > MOST_IN_FULL:
        parts = [*caveats, score_tables.scores(result)]
    else:
        folds = [fold for section in evidence(result) for fold in section.as_fold()]
        parts = with_file_prefix([Row([*overview(result), *caveats]), *folds], f"target-{number}_")
    return Section(result.target.label, result.verdict.headline, parts)
