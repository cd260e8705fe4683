"""One patient's page, which fits a sheet of paper and names nobody else."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from prognome.errors import InputError
from prognome.families.readings import percentage
from prognome.plotting.new_people import plot_patient
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import Prediction, outlook_of, trust_of
from prognome.report.page import KeyFigure, Page, Part, Section
from prognome.report.pictures import Picture
from prognome.text.notes import Note

MOST_PAGES = 200
PAGE_FILES = "patient-*.html"
_RESEARCH = (
    "This page comes from research software. It has not been approved for decisions about "
    "anyone's care."
)


def patient_page(result: Prediction, person: str | None = None) -> Page:
    """Return one person's page. Any reason not to rely on it comes before the prediction."""
    outlook, trust = outlook_of(result, person), trust_of(result)
    objections: list[str] = [*trust.objections()]
    if outlook.is_predicted and pd.notna(outlook.row["flag"]):
        objections.append("This person is flagged below, so the prediction may be misleading.")
    page = Page(
        f"Prediction of {outlook.scale} for {outlook.person}",
        [*objections, outlook.sentence],
        [],
        [],
        simulated=result.origin.simulated,
        is_sheet=True,
        subtitle=_RESEARCH,
    )
    if not outlook.is_predicted:
        return page
    worth = Note.of(trust.finding(), *trust.history(), *trust.limits())
    return replace(
        page,
        key_figures=_key_figures(outlook),
        overview=[_picture(result, outlook)],
        remarks=_meaning(outlook),
        sections=[_about(result, outlook), Section("How far to trust the model", "", [worth])],
    )


def page_files(ids: Sequence[str]) -> dict[str, str]:
    """Name each person's file, so that any file system takes it and tells it from the others."""
    if len(ids) > MOST_PAGES:
        raise InputError(
            f"--pages writes at most {MOST_PAGES} pages, and there are {len(ids):,} people. "
            "Choose some of them with 'include' under [participants]."
        )
    safe = {person: re.sub(r"[^A-Za-z0-9_-]", "_", person)[:60] for person in ids}
    counts = Counter(map(str.lower, safe.values()))
    return {
        person: PAGE_FILES.replace("*", name)
        if name == person and counts[name.lower()] == 1
        else PAGE_FILES.replace("*", f"{name}.{hashlib.sha256(person.encode()).hexdigest()[:8]}")
        for person, name in safe.items()
    }


def _key_figures(outlook: Outlook) -> list[KeyFigure]:
    figures = [] if pd.isna(outlook.now) else [KeyFigure("Baseline score", f"{outlook.now:g}", [])]
    for each in outlook.estimates:
        name = each.named(outlook.reading.heading)
        figures.append(KeyFigure(name, outlook.number(each.value), outlook.interval(each)))
    first, *others = outlook.estimates
    if not others:  # two arms' chances would take a second row, and are in the lead
        for name, chance in first.chances.items():
            figures.append(KeyFigure(f"Chance of {name}", percentage(chance), []))
    return figures


def _picture(result: Prediction, outlook: Outlook) -> Picture:
    caption = "A filled dot is a prediction of the model."
    if outlook.has_interval:
        caption += f" Its bar is the {result.level:.0%} prediction interval."
    if pd.notna(outlook.usual):
        caption += " The open dot is what we would predict without the model."
    return Picture("patient", caption, [partial(plot_patient, result, outlook.person)], (5.2, 1.6))


def _meaning(outlook: Outlook) -> list[str]:
    target, level = outlook.model.outcome, outlook.level
    certainty = outlook.reading.without_interval(outlook.possible, level)
    if outlook.has_interval:
        certainty = [Note("interval_promise", level=level, whom="those whom the model has seen")]
    scale = [f"A {target.better} score is better."] if target.better else []
    scale += [f"{each.name.capitalize()} means {each.definition}." for each in target.criteria]
    return [" ".join(point) for point in (certainty, scale, outlook.on_treatment()) if point]


def _about(result: Prediction, outlook: Outlook) -> Section:
    remarks = [text for text, people in result.remarks.items() if outlook.person in people]
    if pd.notna(flag := outlook.row["flag"]):
        remarks.insert(0, f"The reason for the flag: {flag}.")
    parts: list[Part] = [remarks or "The checks found nothing unusual about this person."]
    return Section("About this person", "", parts)
