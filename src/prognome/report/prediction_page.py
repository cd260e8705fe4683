"""The report of ``prognome predict``: the result, then the evidence, then the checks."""

from dataclasses import replace
from functools import partial

import pandas as pd

from prognome.data.dataset import words_for
from prognome.families.readings import percentage
from prognome.plotting.predictions import figures_of
from prognome.prediction.methods import describe_line, describe_prediction
from prognome.prediction.result import Prediction, conclusions, outlook_of, outlooks, trust_of
from prognome.report import (
    cohort_sections,
    correlation_section,
    each_person,
    validation_section,
    worth_sections,
)
from prognome.report.catalogue import text_of
from prognome.report.closing_sections import methods_section, notes_section, origin_section
from prognome.report.each_person import patient_page
from prognome.report.page import KeyFigure, Page, Part, Section
from prognome.report.tripod import validation_checklist
from prognome.results.origin import Origin


def prediction_page(result: Prediction, origin: Origin) -> Page:
    """Return the report. That of one person leads with their page."""
    if len(result.predictions) == 1:
        return _of_one_person(result, origin)
    related, people = correlation_section.section(result), each_person.section(result)
    if len(result.scores):
        kind = "Recalibration" if result.is_recalibration else "Validation"
        figures = validation_section.key_figures(result)
        picture = figures_of(result).main_picture()
        evidence = [*_of_scores(result), people.folded()]
        evidence.append(related if len(result.adjusted) else related.folded())
    elif len(result.adjusted):
        kind, figures = "Test of related measures", correlation_section.key_figures(result)
        picture, evidence = correlation_section.overview(result), [related, people.folded()]
    else:
        kind, figures = "Predictions", _key_figures(result)
        picture, evidence = figures_of(result).everyone_picture(), [people]
    record, verdict = result.model.record, result.verdict
    sections = [
        *evidence,
        notes_section([note for note in result.notes if note not in verdict.remarks]),
        _methods(result),
        _model(result).folded(),
        *([validation_checklist(result).folded()] if len(result.scores) else []),
        origin_section(origin),
    ]
    return Page(
        f"{kind}: {origin.title}",
        headlines(result),
        [*result.warnings, *verdict.remarks],
        sections,
        figures,
        simulated=origin.simulated,
        supported=verdict.finding == "supported",
        subtitle=f"The model {record.model}, trained on {record.n_trained:,} people",
        overview=[picture],
    )


def headlines(result: Prediction) -> list[str]:
    """Give the verdict's headline in paragraphs, or else the only person's prediction."""
    if len(result.predictions) == 1:
        return [*trust_of(result).objections(), outlook_of(result).sentence]
    return [*conclusions(result)]


def person_lines(result: Prediction) -> list[tuple[str, str]]:
    """Return the name and the text of each value that a result gives for its first person."""
    outlook = outlook_of(result)
    lines = [("Person", outlook.person)]
    if pd.notna(outlook.now):
        lines.append(("Baseline score", f"{outlook.now:g}"))
    for each in outlook.estimates if outlook.is_predicted else []:
        text, interval = outlook.number(each.value), " ".join(outlook.interval(each))
        lines.append((each.named(outlook.title), f"{text} ({interval})" if interval else text))
        lines += [(each.named(f"Chance of {n}"), percentage(p)) for n, p in each.chances.items()]
    rest = {"Cannot be ruled out": outlook.possible, "Flag": outlook.row["flag"]}
    return [*lines, *((name, value) for name, value in rest.items() if pd.notna(value))]


def _of_one_person(result: Prediction, origin: Origin) -> Page:
    sheet = patient_page(result)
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
        *text_of(result).findings(),
        worth_sections.chances(result),
        validation_section.calibration(result).folded(),
        cohort_sections.subgroups(result).folded(),
        worth_sections.decision_curves(result).folded(),
    ]


def _key_figures(result: Prediction) -> list[KeyFigure]:
    table, predicted, trust = result.predictions, list(outlooks(result)), trust_of(result)
    given = [f"of {len(table):,}"] if len(predicted) < len(table) else []
    figures = [KeyFigure("People predicted", f"{len(predicted):,}", given)]
    figures += text_of(result).typical_predictions(predicted)
    if flagged := result.n_unusual:
        figures.append(KeyFigure("People flagged", f"{flagged:,}", []))
    for check in trust.telling_checks:
        figures.append(validation_section.error_figure(trust, check, f"in {check.where}"))
    return figures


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
        parts.append(describe_line(result.model, local))
        parts.append(table(pd.DataFrame(record.local)))
    return Section("The model's own study", explanation, parts)


def _methods(result: Prediction) -> Section:
    return methods_section([[*describe_prediction(result)]], words_for(result.model.spaces))
