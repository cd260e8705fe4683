"""Each new person's prediction: in a table of everyone, and on a page that names nobody else."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from prognome.errors import InputError
from prognome.families.readings import percentage
from prognome.plotting.predictions import figures_of
from prognome.prediction.outlook import Expected, Outlook
from prognome.prediction.result import Prediction, outlook_of, outlooks, trust_of
from prognome.report.formatting import TextTable, column
from prognome.report.page import KeyFigure, Page, Part, Section, Subheading
from prognome.targets.base import Target
from prognome.text.notes import Note

_MOST_ROWS = 200
MOST_PAGES = 200
PAGE_FILES = "patient-*.html"
_RESEARCH = (
    "This page comes from research software. It has not been approved for decisions about "
    "anyone's care."
)


def section(result: Prediction) -> Section:
    """List the predictions, and then why any of them is flagged."""
    parts: list[Part] = [table(result, _MOST_ROWS)]
    flagged = result.predictions.head(_MOST_ROWS).dropna(subset="flag")
    if len(flagged):
        rows = flagged[["participant_id", "flag"]].to_numpy().tolist()
        parts += [Subheading("Why people are flagged"), TextTable(["Person", "Reason"], rows, 2)]
    return Section("Each person", " ".join(_explain(result)), parts)


def table(result: Prediction, most: int, *, in_brief: bool = False) -> TextTable:
    """Show a row for each of the first people, with a prediction and its interval in one cell."""
    first, people = next(outlooks(result)), [*islice(outlooks(result, of_predicted=False), most)]
    is_crowded = in_brief and len(first.leading) < len(first.estimates)
    columns = [
        ("Person", [each.person for each in people]),
        ("Baseline score", column([each.now for each in people], "{:g}".format)),
        *([] if is_crowded else _estimates(first, people, in_brief=in_brief)),
    ]
    for title, name, form in [] if in_brief and not is_crowded else first.details():
        columns.append((title, column([each.row.get(name) for each in people], form)))
    observed = [each.outcome(first.size) for each in people]
    columns.append((first.reading.observed_title.format(first.scale), observed))
    columns.append(("Flagged", column([each.row["flag"] for each in people], lambda _: "yes")))
    return TextTable.of(columns, 1).without_empty_columns()


def _estimates(
    first: Outlook, people: list[Outlook], *, in_brief: bool
) -> Iterator[tuple[str, list[str]]]:
    def cell(each: Expected) -> str:
        ends = f" [{first.number(each.low)}, {first.number(each.high)}]"
        text = "none" if pd.isna(each.value) else first.number(each.value)
        return text + (ends if pd.notna(each.low) else "")

    by_arm = [*zip(first.estimates, zip(*(e.estimates for e in people), strict=True), strict=True)]
    for arm, estimates in by_arm:
        interval = "".join(f" [{name}]" for name in first.interval(arm)[:1])
        yield arm.named(first.title) + interval, list(map(cell, estimates))
    for name in dict.fromkeys(name for each in people for name in each.estimates[0].chances):
        for arm, estimates in [] if in_brief and by_arm[1:] else by_arm:
            chances = [each.chances.get(name) for each in estimates]
            yield arm.named(f"Chance of {name}"), column(chances, percentage)


def _definitions(target: Target) -> list[str]:
    return [f"{each.title} means {each.definition}." for each in target.criteria]


def _explain(result: Prediction) -> Iterator[str]:
    if (first := next(outlooks(result))).has_interval:
        whom = f"the {'local' if result.model.recalibration else 'training'} people"
        yield Note("interval_promise", level=result.level, whom=whom)
    if result.is_recalibration:
        yield "People with an outcome were predicted by a recalibration that left them out."
    yield from first.explain_details()
    yield from _definitions(result.target)
    if (count := len(result.predictions)) > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of the {count:,} people in predictions.tsv."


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
        overview=[figures_of(result).person_picture(outlook)],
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
    for each in outlook.leading:
        name = each.named(outlook.reading.heading)
        figures.append(KeyFigure(name, outlook.number(each.value), outlook.interval(each)))
    first, *others = outlook.estimates
    if not others:  # two arms' chances would take a second row, and are in the lead
        for name, chance in first.chances.items():
            figures.append(KeyFigure(f"Chance of {name}", percentage(chance), []))
    return figures


def _meaning(outlook: Outlook) -> list[str]:
    target, certainty = outlook.model.outcome, outlook.certainty()
    scale = [f"A {target.better} score is better."] if target.better else []
    scale += _definitions(target)
    return [" ".join(point) for point in (certainty, scale, outlook.on_treatment()) if point]


def _about(result: Prediction, outlook: Outlook) -> Section:
    remarks = [text for text, people in result.remarks.items() if outlook.person in people]
    if pd.notna(flag := outlook.row["flag"]):
        remarks.insert(0, f"The reason for the flag: {flag}.")
    parts: list[Part] = [remarks or "The checks found nothing unusual about this person."]
    return Section("About this person", "", parts)
