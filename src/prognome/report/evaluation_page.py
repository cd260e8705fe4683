"""The report of ``prognome run``: the result, then the evidence, then the checks."""

import pandas as pd

from prognome.engine.references import row_label
from prognome.report import (
    accuracy_sections,
    cohort_sections,
    network_sections,
    sample_sections,
    trial_sections,
    worth_sections,
)
from prognome.report.brain_section import brain
from prognome.report.class_section import classification
from prognome.report.lesion_section import lesions
from prognome.report.main_figure import figure_1_section, overview
from prognome.report.methods_section import methods_section
from prognome.report.origin import origin_section
from prognome.report.page import KeyFigure, Page, Section, notes_section
from prognome.report.tripod import evaluation_checklist
from prognome.results.evaluation import Evaluation
from prognome.results.origin import Origin
from prognome.stats.metrics import ADDED
from prognome.text.numbers import p_value, rounded


def evidence(result: Evaluation) -> list[Section]:
    """Return the sections that rest on one outcome. Those that are checks are folded."""
    of_outcome = [
        accuracy_sections.scores(result),
        classification(result),
        worth_sections.chances(result),
    ]
    if result.trial:
        prognosis = trial_sections.prognosis(result, [*of_outcome, lesions(result)])
        shown = [trial_sections.benefit(result), brain(result), prognosis]
    else:
        shown = [*of_outcome, brain(result), lesions(result)]
    checks = [
        sample_sections.sample(result),
        trial_sections.balance(result),
        cohort_sections.gaps(result),
        sample_sections.confounds(result),
        cohort_sections.subgroups(result),
        accuracy_sections.calibration(result),
        worth_sections.decision_curves(result),
        accuracy_sections.differences(result),
        accuracy_sections.other_models(result),
        network_sections.repeats(result),
        accuracy_sections.learning_curve(result),
        network_sections.networks(result),
        figure_1_section(result),
    ]
    return [*shown, cohort_sections.people(result), *(section.folded() for section in checks)]


def evaluation_page(result: Evaluation, origin: Origin) -> Page:
    """Return the report, with only the sections that apply."""
    setup, verdict = result.setup, result.verdict
    sections = [
        *evidence(result),
        notes_section(result.notes),
        methods_section(result.methods, setup.words),
        evaluation_checklist(result).folded(),
        origin_section(origin, setup.design.seed),
    ]
    return Page(
        origin.title,
        [verdict.headline],
        verdict.remarks,
        sections,
        trial_sections.key_figures(result) if result.trial else _key_figures(result),
        simulated=origin.simulated,
        supported=verdict.finding == "supported",
        subtitle=f"The model {setup.models[0]}, tested by {setup.design.scheme()}",
        overview=overview(result),
    )


def _key_figures(result: Evaluation) -> list[KeyFigure]:
    setup, target = result.setup, result.target
    table = result.scores[result.scores["imputer"] == setup.imputers[0]].dropna(subset="value")
    rows = table[table["model"] == setup.models[0]].set_index("metric")
    if "r2" not in rows.index:
        return []
    adjusted, figures = setup.references.adjusted, []
    for metric in dict.fromkeys([result.tested_metric, *target.family.leading_metrics[:1], "r2"]):
        context = ["with the covariates"] if adjusted else []
        if target.metrics[metric].models_only:
            context = [f"by the {setup.words.features}"] if metric in ADDED else []
        if metric in rows.index:
            figures.append(KeyFigure.of(target.metrics[metric].title, rows.loc[metric], *context))
    if "mae" in rows.index:
        errors = table[table["metric"] == "mae"].set_index("model")["value"]
        best = errors[errors.index.isin(setup.references.columns)].idxmin()
        ours, theirs = (rounded(errors[name], errors[best]) for name in (setup.models[0], best))
        figures.append(KeyFigure("Average error (MAE)", ours, [f"{row_label(best)}: {theirs}"]))
    if pd.notna(p := rows["p"].get(result.tested_metric)):
        test = [f"for {result.tested_title.replace('Added', 'added')}"]
        test.append(f"{setup.design.n_permutations:,} permutations")
        figures.append(KeyFigure("p", p_value(p), test))
    found = f"of {len(result.people):,} found"
    return [*figures, KeyFigure("People tested", f"{setup.n_tested:,}", [found])]
