"""The report of ``prognome predict``."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from prognome.data.dataset import describe_features, words_for
from prognome.errors import listed
from prognome.prediction.outlook import Outlook
from prognome.prediction.predict import Prediction
from prognome.report import (
    cohort_sections,
    correlation_section,
    formatting,
    recalibration_section,
    trial_sections,
    trust,
    worth_sections,
)
from prognome.report.accuracy_sections import calibration_picture
from prognome.report.class_section import classification
from prognome.report.formatting import TextTable
from prognome.report.methods_section import methods_section
from prognome.report.origin import origin_section
from prognome.report.page import KeyFigure, Page, Part, Section, notes_section
from prognome.report.patient_page import patient_page
from prognome.report.tripod import validation_checklist
from prognome.results.origin import Origin
from prognome.targets.base import Target

_MOST_ROWS = 200


def prediction_page(result: Prediction, origin: Origin) -> Page:
    """Return the report. That of one person leads with their page."""
    sections = [_people(result), _model(result), notes_section(result.notes), _methods(result)]
    if len(result.predictions) == 1:
        sheet = patient_page(result, result.predictions["participant_id"].iloc[0])
        rest = [replace(sections[0], starts_sheet=True), *sections[1:], origin_section(origin)]
        title, everything = f"{sheet.title}: {origin.title}", [*sheet.sections, *rest]
        return replace(sheet, title=title, sections=everything, is_sheet=False)
    kind, figures = "Test of related measures" if len(result.adjusted) else "Predictions", []
    sections.insert(0, correlation_section.section(result))
    if not result.scores.empty:
        kind, figures = "External validation", _key_figures(result)
        if result.is_recalibration:
            kind, figures = "Recalibration", recalibration_section.key_figures(result)
        sections[:0] = [
            _validation(result),
            classification(result),
            worth_sections.chances(result),
            worth_sections.decision_curves(result),
            cohort_sections.subgroups(result),
        ]
        sections.append(validation_checklist(result))
    return Page(
        f"{kind}: {origin.title}",
        headlines(result),
        result.warnings,
        [*sections, origin_section(origin)],
        figures,
        simulated=origin.simulated,
    )


def headlines(result: Prediction) -> list[str]:
    """Say in a few sentences what was predicted, and how well."""
    table, related = result.predictions, correlation_section.related_sentences(result)
    if len(table) == 1:
        outlook = Outlook.of(result, table["participant_id"].iloc[0])
        start = f"Predicted {outlook.scale} for 1 new person, {outlook.person}."
        return [*trust.objections(result), f"{start} {outlook.sentence}"]
    if result.is_recalibration and (local := result.model.recalibration):
        return [recalibration_section.headline(result, local), *related]
    if not result.scores.empty:
        tested = [_validation_headline(result), *correlation_section.outcome_sentences(result)]
        if result.stand_ins and result.scores.query("metric == 'r2'")["value"].iloc[0] < 0:
            doubt = (
                f"Taken as {result.target.label} itself, {listed(result.stand_ins)} is predicted "
                "worse than by its own mean, so it may be another measure or in other units."
            )
            tested = [doubt, *tested[1:]]
        return [" ".join(tested), *related]
    noun = "person" if (count := table["predicted"].count()) == 1 else "people"
    return related or [f"Predicted {result.target.label} for {count} new {noun}."]


def scores_table(result: Prediction) -> TextTable:
    """Show a validation or a recalibration."""
    titles = recalibration_section.titles(result.model.record.model)
    return _by_metric(result.scores, result.target, titles if result.is_recalibration else {})


def _validation_headline(result: Prediction) -> str:
    model = result.model
    rows, name = result.scores.set_index(["model", "metric"]), model.record.model
    figures = [
        f"{model.outcome.metrics[metric].title} = "
        f"{formatting.with_interval(rows.loc[name, metric], metric)}"
        for metric in (*model.outcome.leading_metrics[:1], "r2", "coverage")
        if (name, metric) in rows.index
    ]
    leads = result.scores[result.scores["metric"] == "r2_lead"]
    unbeaten = leads.loc[~(leads["low"] > 0), "model"].tolist()
    finding = "The model beats every comparator here."
    if result.repeats_training:
        finding = "These seem to be the training people. If so, this validates nothing."
    elif unbeaten:
        finding = f"These data do not show that the model beats {', '.join(map(repr, unbeaten))}."
    elif not rows.loc[name, "r2"].value > 0:
        finding = "The model explains none of the variance among these people."
    if model.trial:
        finding += " This checks prognosis with both arms together, and not who benefits."
    given = f", given as {listed(result.stand_ins)}," if result.stand_ins else ""
    return (
        f"External validation of {model.outcome.label}{given} in {result.n_scored} new people: "
        f"{'; '.join(figures)}. {finding}"
    )


def _by_metric(scores: pd.DataFrame, target: Target, titles: Mapping[str, str]) -> TextTable:
    """Show a column per model."""
    models, rows = list(scores["model"].unique()), []
    for metric, part in scores.dropna(subset="value").groupby("metric", sort=False):
        cells = {row["model"]: formatting.with_interval(row, metric) for _, row in part.iterrows()}
        rows.append([target.metrics[metric].title, *(cells.get(model, "") for model in models)])
    return TextTable(["Metric", *(titles.get(model, model) for model in models)], rows, 1)


def people_table(result: Prediction, most: int) -> TextTable:
    """Show the first people's predictions."""
    table = trial_sections.by_arm(result.predictions).head(most).dropna(axis=1, how="all")
    words = table.select_dtypes(exclude="number").astype(object).fillna("")
    return formatting.plain(words.join(table.select_dtypes("number")))


def _key_figures(result: Prediction) -> list[KeyFigure]:
    part = result.scores[result.scores["model"] == result.model.record.model]
    rows = part.dropna(subset="value").set_index("metric")
    key = (*result.target.leading_metrics[:1], "r2", "calibration_slope", "coverage")
    return [
        KeyFigure.of(result.target.metrics[m].title, rows.loc[m]) for m in key if m in rows.index
    ]


def _validation(result: Prediction) -> Section:
    parts: list[Part] = [scores_table(result), calibration_picture(result)]
    if result.is_recalibration:
        return Section("Recalibration", recalibration_section.EXPLANATION, parts)
    fitted_on = "recalibrated with it" if result.model.recalibration else "fitted with it"
    explanation = (
        "The model was not refitted. It holds no ids, so it cannot check that these people are "
        f"new. Comparators were {fitted_on}, on the same people; R² is against the new people's "
        "own mean, so a shift between cohorts counts against it. A calibrated model has a slope of "
        f"1, and an offset (observed less predicted) of 0. Coverage should be {result.level:.0%}. "
        "Brackets are 95% intervals."
    )
    return Section("External validation", explanation, parts)


def _people(result: Prediction) -> Section:
    outcome, n_people = result.model.outcome, len(result.predictions)
    seen = "local" if result.model.recalibration else "training"
    text = [
        f"Low to high holds the outcome for {result.level:.0%} of people who are like the {seen} "
        "people, judged from their errors. It is a rate over people, not a promise for any one."
    ]
    if result.is_recalibration:
        text.append("Those with an outcome were predicted by a recalibration that left them out.")
    of_arms = trial_sections.explain_arms(result.model)
    text += of_arms or outcome.explain_predictions(result.level, result.model.means)
    if n_people > _MOST_ROWS:
        text.append(f"These are the first {_MOST_ROWS} of the {n_people:,} in predictions.tsv.")
    return Section("Each person", " ".join(text), [people_table(result, _MOST_ROWS)])


def _model(result: Prediction) -> Section:
    record = result.model.record
    explanation = (
        f"{record.model} with the imputer '{record.imputer}', trained on {record.n_trained} "
        f"{'simulated people' if record.simulated else 'people'}. These figures are from its own "
        "study, by "
        "cross-validation."
    )
    numbers = dict.fromkeys(["value", "low", "high"], float)
    accuracy = pd.DataFrame(record.accuracy).astype(numbers)
    parts: list[Part] = [record.headline, _by_metric(accuracy, result.target, {})]
    if (local := result.model.recalibration) and not result.is_recalibration:
        titles = recalibration_section.titles(record.model)
        parts.append(recalibration_section.what_was_done(result.model, local))
        parts.append(_by_metric(pd.DataFrame(record.local).astype(numbers), result.target, titles))
    return Section("The model", explanation, parts)


def _methods(result: Prediction) -> Section:
    model, record = result.model, result.model.record
    sentences = [
        f"A {record.model} model of {model.outcome.label}, trained on {record.n_trained:,} people "
        f"from {describe_features(model.spaces, model.formula.n_features)}, was applied "
        "without refitting."
    ]
    if model.recalibration:
        sentences += recalibration_section.methods(result, model.recalibration)
    elif result.predictions["low"].notna().any():
        sentences.append(
            f"Its {result.level:.0%} prediction intervals are conformal, from the absolute errors "
            "of cross-validation in the training study."
        )
        if len(model.margins[record.model]) > 1:
            sentences.append("Each class has its own margin.")
        if model.new_site_margins:
            sentences.append("For a site new to the model, whole sites were left out of training.")
    if not result.scores.empty:
        sentences.append(
            f"Accuracy and calibration were measured in the {result.n_scored:,} new people who had "
            f"the outcome, beside comparators that use no {words_for(model.spaces).feature}."
        )
        if result.scores.loc[result.scores["metric"] == "r2", "low"].notna().any():
            sentences.append("Their 95% confidence intervals are from the jackknife.")
    sentences += correlation_section.methods(result)
    version = result.origin.versions["prognome"]
    return methods_section(
        [[*sentences, f"Analyses used prognome {version}."]], words_for(model.spaces)
    )
