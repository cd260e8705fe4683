"""The report of ``prognome run``, for one outcome or for several."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from prognome import plotting
from prognome.plotting.picture import Picture, rows_tall
from prognome.report.accuracy_sections import score_table
from prognome.report.closing_sections import methods_section, notes_section, origin_section
from prognome.report.formatting import CORRECTED_P, TextTable, with_interval
from prognome.report.page import Page, Part, Section, SideBySide, with_file_prefix
from prognome.report.pictures import overview
from prognome.report.trial_page import claim_page
from prognome.report.tripod import evaluation_checklist
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.results.outcomes import Outcomes, is_shared, joint_methods, joint_notes
from prognome.text.numbers import NO_SLOPE, p_value

# Further outcomes get their verdict and scores only, or the page would be too heavy to open.
_MOST_IN_FULL = 6
_CORRECTION = (
    "Each outcome was predicted in everyone who has it. Testing many outcomes makes a small p "
    "likely by chance, so each finding rests on the corrected p, which allows at most a 5% chance "
    "of any false claim (the family-wise error rate). The FDR q is usually more lenient: of the "
    "outcomes at or below 0.05, about 5% may be false."
)


def evaluation_page(result: Evaluation, origin: Origin) -> Page:
    """Return the report of one outcome, with only the sections that apply."""
    setup, verdict, claim = result.setup, result.verdict, claim_page(result)
    return Page(
        origin.title,
        [verdict.headline],
        verdict.remarks,
        [*claim.evidence(), *_closing(result, result.notes, result.methods, origin)],
        claim.key_figures(),
        simulated=origin.simulated,
        supported=verdict.finding == "supported",
        subtitle=f"The model {setup.models[0]}, tested by {setup.design.scheme()}",
        overview=overview(result),
    )


def outcomes_page(result: Outcomes, origin: Origin) -> Page:
    """Return a summary of all outcomes, and then a section for each."""
    setup, summary = result[0].setup, result.summary
    sections = [_section(each, number) for number, each in enumerate(result, start=1)]
    # Outcomes that fewer people have get more repeats.
    schemes = {each.setup.design.scheme() for each in result}
    scheme = schemes.pop() if len(schemes) == 1 else setup.design.scheme(1)
    bars = " with its 95% confidence interval" if summary["low"].notna().any() else ""
    caption = f"Each outcome{bars}. Filled dots are supported findings."
    plots, size = [partial(plotting.plot_outcomes, result)], rows_tall(len(result), 4.8)
    return Page(
        origin.title,
        [result.headline],
        [*result.remarks, *([_CORRECTION] if summary["p"].notna().any() else [])],
        [*sections, *_closing(result[0], joint_notes(result), joint_methods(result), origin)],
        simulated=origin.simulated,
        supported=any(summary["finding"] == "supported"),
        subtitle=f"The model {setup.models[0]}, tested by {scheme}",
        overview=[summary_table(result), Picture("outcomes", caption, plots, size)],
    )


def summary_table(result: Outcomes) -> TextTable:
    """Show a row per outcome."""
    titles, rows = result.figure_titles, []
    for each, (_, row) in zip(result, result.summary.iterrows(), strict=True):
        figure = with_interval(row, "r2") if each.claim.is_shown(row) else NO_SLOPE
        has_auc = pd.notna(row.get("auc")) and row["metric"] != "auc"
        is_further = has_auc and not each.target.metrics["auc"].of_criterion
        rows.append(
            [
                *(row["target"], row["qualifier"] or row["finding"], f"{row['people']:,}"),
                with_interval(row, "auc", ["auc", "auc_low", "auc_high"]) if is_further else "",
                *(figure if metric == row["metric"] else "" for metric in titles),
                *map(p_value, row[["p", "p_familywise", "p_fdr"]]),
            ]
        )
    is_adjusted = any(each.setup.references.adjusted for each in result)
    figures = ["AUC, with the covariates" if is_adjusted else "AUC", *titles.values()]
    header = ["Outcome", "Finding", "People", *figures, "p", CORRECTED_P, "FDR q"]
    return TextTable(header, rows, 2).without_empty_columns()


def _section(result: Evaluation, number: int) -> Section:
    caveats: list[Part] = [[each for each in result.verdict.remarks if not is_shared(each)]]
    if number > _MOST_IN_FULL:
        parts = [*caveats, score_table(result)]
    else:
        folds = [fold for section in claim_page(result).evidence() for fold in section.as_fold()]
        parts = with_file_prefix(
            [SideBySide([*overview(result), *caveats]), *folds], f"target-{number}_"
        )
    return Section(result.target.label, result.verdict.headline, parts)


def _closing(
    first: Evaluation, notes: Sequence[str], methods: list[list[str]], origin: Origin
) -> list[Section]:
    return [
        notes_section(notes),
        methods_section(methods, first.setup.words),
        evaluation_checklist(first).folded(),
        origin_section(origin, first.setup.design.seed),
    ]
