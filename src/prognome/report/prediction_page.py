"""The report of ``prognome predict``: the result, then the evidence, then the checks."""

from dataclasses import replace
from functools import partial

import pandas as pd

from prognome.data.dataset import describe_features, words_for
from prognome.errors import counted, joined
from prognome.plotting.new_people import plot_new_people
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import predictions_picture
from prognome.prediction.outlook import Outlook, percentage
from prognome.prediction.overlap import UNCHECKED
from prognome.prediction.predict import Prediction
from prognome.report import (
    cohort_sections,
    correlation_section,
    each_person,
    recalibration_section,
    trust,
    validation_section,
    worth_sections,
)
from prognome.report.closing_sections import methods_section, notes_section, origin_section
from prognome.report.page import KeyFigure, Page, Part, Section
from prognome.report.patient_page import patient_page
from prognome.report.tripod import validation_checklist
from prognome.report.worth_sections import classification
from prognome.results.origin import Origin


def prediction_page(result: Prediction, origin: Origin) -> Page:
    """Return the report. That of one person leads with their page."""
    if len(result.predictions) == 1:
        return _of_one_person(result, origin)
    related, people = correlation_section.section(result), each_person.section(result)
    overview: list[Part]
    remarks = validation_section.remarks(result)
    if len(result.scores):
        kind, figures = "Validation", validation_section.key_figures(result)
        if result.is_recalibration:
            kind, figures = "Recalibration", recalibration_section.key_figures(result)
        overview, evidence = [predictions_picture(result)], [*_of_scores(result), people.folded()]
        evidence.append(related if len(result.adjusted) else related.folded())
    elif len(result.adjusted):
        kind, figures = "Test of related measures", correlation_section.key_figures(result)
        overview, evidence = correlation_section.overview(result), [related, people.folded()]
    else:
        kind, figures = "Predictions", _key_figures(result)
        overview, evidence = [_picture(result)], [people]
        remarks = trust.limits(result)
    unchecked = [note for note in result.notes if note.startswith(UNCHECKED)]
    sections = [
        *evidence,
        notes_section([note for note in result.notes if note not in unchecked]),
        _methods(result),
        _model(result).folded(),
        *([validation_checklist(result).folded()] if len(result.scores) else []),
        origin_section(origin),
    ]
    record = result.model.record
    return Page(
        f"{kind}: {origin.title}",
        headlines(result),
        [*result.warnings, *unchecked, *remarks],
        sections,
        figures,
        simulated=origin.simulated,
        supported=validation_section.is_confirmed(result),
        subtitle=f"The model {record.model}, trained on {record.n_trained:,} people",
        overview=overview,
    )


def headlines(result: Prediction) -> list[str]:
    """Say in a few sentences what was predicted, and how well."""
    table, related = result.predictions, correlation_section.related_sentences(result)
    if len(table) == 1:
        outlook = Outlook.of(result, table["participant_id"].iloc[0])
        return [*trust.objections(result), outlook.sentence]
    if result.is_recalibration and (local := result.model.recalibration):
        return [recalibration_section.headline(result, local), *related]
    if len(result.scores):
        return [validation_section.headline(result), *related]
    people = counted(table["predicted"].count(), "person")
    arms = " under each arm" if result.model.trial else ""
    scale = next(each.scale for each in Outlook.of_everyone(result) if each.is_predicted)
    # A trial's errors ignore the arm, so they say little of these predictions.
    worth = trust.finding(result) if result.model.trial else trust.latest_error(result)
    done = f"The model predicted {scale}{arms} for {people}. {worth}"
    withheld = ["There is no verdict, because these people may not be new to the model."]
    return related or [*(withheld if result.withheld else []), *trust.objections(result), done]


def person_lines(result: Prediction) -> list[tuple[str, str]]:
    """Return the name and the text of each value that a result gives for its first person."""
    outlook = Outlook.of(result, result.predictions["participant_id"].iloc[0])
    lines = [("Person", outlook.person)]
    if pd.notna(outlook.now):
        lines.append(("Baseline score", f"{outlook.now:g}"))
    for each in outlook.estimates if outlook.is_predicted else []:
        arm, text = f" with {each.arm}" if each.arm else "", outlook.number(each.value)
        if interval := outlook.interval(each):
            text += f" ({result.level:.0%} prediction interval {interval})"
        lines.append((outlook.title + arm, text))
        lines += [(f"Chance of {name}{arm}", percentage(p)) for name, p in each.chances.items()]
    named = {"Cannot be ruled out": "possible"} if not result.model.trial else {}
    values = {name: outlook.row.get(column) for name, column in (named | {"Flag": "flag"}).items()}
    return [*lines, *((name, value) for name, value in values.items() if pd.notna(value))]


def _of_one_person(result: Prediction, origin: Origin) -> Page:
    sheet = patient_page(result, result.predictions["participant_id"].iloc[0])
    rest = [
        replace(_methods(result), starts_sheet=True),
        notes_section(result.notes),
        _model(result).folded(),
        origin_section(origin),
    ]
    title = f"{sheet.title}: {origin.title}"
    return replace(sheet, title=title, sections=[*sheet.sections, *rest], is_sheet=False)


def _of_scores(result: Prediction) -> list[Section]:
    return [
        validation_section.accuracy(result),
        classification(result),
        worth_sections.chances(result),
        validation_section.calibration(result).folded(),
        cohort_sections.subgroups(result).folded(),
        worth_sections.decision_curves(result).folded(),
    ]


def _key_figures(result: Prediction) -> list[KeyFigure]:
    table = result.predictions
    predicted = [each for each in Outlook.of_everyone(result) if each.is_predicted]
    given = [f"of {len(table):,}"] if len(predicted) < len(table) else []
    figures = [KeyFigure("People predicted", f"{len(predicted):,}", given)]
    for estimates in zip(*(each.estimates for each in predicted), strict=True):
        values, arm = pd.Series([each.value for each in estimates]), estimates[0].arm
        number = predicted[0].number
        span = f"from {number(values.min())} to {number(values.max())}"
        name = f"Median with {arm}" if arm else "Median prediction"
        figures.append(KeyFigure(name, number(values.median()), [span]))
    if flagged := result.n_unusual:
        figures.append(KeyFigure("People flagged", f"{flagged:,}", []))
    return figures if result.model.trial else [*figures, trust.key_figure(result)]


def _picture(result: Prediction) -> Picture:
    caption = "Each dot is one person's prediction, from the lowest to the highest."
    if result.predictions["low"].count() and not result.target.is_class:
        caption += f" The bars are {result.level:.0%} prediction intervals."
    return Picture("predictions", caption, [partial(plot_new_people, result)], (5.2, 3.0))


def _model(result: Prediction) -> Section:
    record = result.model.record
    explanation = (
        f"The model {record.model} was trained on {record.n_trained:,} "
        f"{'simulated people' if record.simulated else 'people'}. Its own study gave this verdict "
        "and these cross-validated figures."
    )
    table = partial(validation_section.every_metric, target=result.target)
    parts: list[Part] = [record.headline, table(pd.DataFrame(record.accuracy))]
    if (local := result.model.recalibration) and not result.is_recalibration:
        parts.append(recalibration_section.what_was_done(result.model, local))
        parts.append(table(pd.DataFrame(record.local)))
    return Section("The model's own study", explanation, parts)


def _methods(result: Prediction) -> Section:
    model, record, table = result.model, result.model.record, result.predictions
    how = "" if model.recalibration else ", without refitting,"
    sentences = [
        f"We applied a saved model ({record.model}){how} to "
        f"{counted(table['predicted'].count(), 'person')}. It had been trained on "
        f"{record.n_trained:,} people to predict {model.outcome.phrase} from "
        f"{describe_features(model.spaces, model.formula.n_features)}."
    ]
    if covariates := model.covariates:
        role = "covariates" if len(covariates.names) > 1 else "a covariate"
        sentences.append(f"It used {joined(covariates.names)} as {role}.")
    if model.recalibration:
        sentences += recalibration_section.methods(result, model.recalibration)
    elif table["low"].notna().any():
        apart = ", separately for each class" if len(model.margins[record.model]) > 1 else ""
        sentences.append(
            f"Conformal {result.level:.0%} prediction intervals were computed from the absolute "
            f"cross-validation errors of the training study{apart}."
        )
        if record.model in model.spreads or (model.trial and model.trial.spreads):
            sentences.append(
                "Errors were first divided by their typical size on that side of similar "
                "predictions, so that the width varied between people (Lei et al., 2018)."
            )
        if model.new_site_margins:
            sentences.append(
                "For people from a new site, these errors came from leaving whole sites out of "
                "training."
            )
    if result.n_unusual:
        sentences.append(
            f"The data of {counted(result.n_unusual, 'person')} were flagged as unlike the "
            "training data; a flag did not exclude anyone."
        )
    sentences += [*validation_section.methods(result), *correlation_section.methods(result)]
    software = f"Analyses used prognome {result.origin.versions['prognome']}."
    return methods_section([[*sentences, software]], words_for(model.spaces))
