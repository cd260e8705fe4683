"""One patient's page, which fits a sheet of paper and names nobody else."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from prognome.errors import InputError
from prognome.plotting.new_people import plot_patient
from prognome.plotting.picture import Picture
from prognome.prediction.outlook import Outlook, percentage
from prognome.prediction.predict import Prediction
from prognome.report import trust
from prognome.report.page import KeyFigure, Page, Part, Section
from prognome.results.records import ALPHA, BALANCE, UNLIKE_ARMS

MOST_PAGES = 200
PAGE_FILES = "patient-*.html"
_RESEARCH = (
    "This page comes from research software. It has not been approved for decisions about "
    "anyone's care."
)


def patient_page(result: Prediction, person: str) -> Page:
    """Return one person's page. Any reason not to rely on it comes before the prediction."""
    outlook = Outlook.of(result, person)
    objections = trust.objections(result)
    if outlook.is_predicted and pd.notna(outlook.row["flag"]):
        objections.append("This person is flagged below, so the prediction may be misleading.")
    page = Page(
        f"Prediction of {outlook.scale} for {person}",
        [*objections, outlook.sentence],
        [],
        [],
        simulated=result.origin.simulated,
        is_sheet=True,
        subtitle=_RESEARCH,
    )
    if not outlook.is_predicted:
        return page
    return replace(
        page,
        key_figures=_key_figures(result, outlook),
        overview=[_picture(result, outlook)],
        remarks=_meaning(result, outlook),
        sections=[_about(result, outlook), trust.section(result)],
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


def _key_figures(result: Prediction, outlook: Outlook) -> list[KeyFigure]:
    figures = [] if pd.isna(outlook.now) else [KeyFigure("Baseline score", f"{outlook.now:g}", [])]
    for each in outlook.estimates:
        name = "Chance" if outlook.are_probabilities else "Predicted"
        context = []
        if interval := outlook.interval(each):
            context = [f"{result.level:.0%} prediction interval", interval]
        title = f"{name} with {each.arm}" if each.arm else name
        figures.append(KeyFigure(title, outlook.number(each.value), context))
    for name, chance in outlook.estimates[0].chances.items():
        if not result.model.trial:  # two arms' chances would take a second row, and are in the lead
            figures.append(KeyFigure(f"Chance of {name}", percentage(chance), []))
    return figures


def _picture(result: Prediction, outlook: Outlook) -> Picture:
    caption = "A filled dot is a prediction of the model."
    if outlook.interval(outlook.estimates[0]):
        caption += f" Its bar is the {result.level:.0%} prediction interval."
    if not result.model.trial:
        caption += " The open dot is what we would predict without the model."
    return Picture("patient", caption, [partial(plot_patient, result, outlook.person)], (5.2, 1.6))


def _meaning(result: Prediction, outlook: Outlook) -> list[str]:
    target, level, has_arms = result.target, f"{result.level:.0%}", len(outlook.estimates) > 1
    points = []
    if outlook.are_probabilities:
        if not has_arms and pd.notna(outlook.row["possible"]):
            points.append(
                f"The class could be {outlook.row['possible']}. Such a statement is right for "
                f"about {level} of people."
            )
    elif outlook.interval(outlook.estimates[0]):
        points.append(
            f"For about {level} of people like those whom the model has seen, the outcome falls "
            "inside their prediction interval. That is not a promise for any one person."
        )
    else:
        points.append(f"The model's study was too small to give a {level} prediction interval.")
    scale = [f"A {target.better} score is better."] if target.better else []
    scale += [f"{each.name.capitalize()} means {each.definition}." for each in target.criteria]
    points += [" ".join(scale)] if scale else []
    if has_arms:
        points.append(" ".join(_arms(result, outlook)))
    elif target.baseline:
        points.append("The model does not say what would happen with another treatment, or none.")
    return points


def _arms(result: Prediction, outlook: Outlook) -> list[str]:
    """Give the person's own difference only if the trial showed that people differ in it."""
    (control, treatment), size, sentences = outlook.estimates, outlook.difference, []
    unit = "percentage points" if outlook.are_probabilities else "points"
    exact = partial(size, more_decimals=1)  # or a limit near zero could be rounded to it
    if trial := result.model.trial:
        if BALANCE in trial.effects and (trial.effects[BALANCE].p or 1) <= UNLIKE_ARMS:
            return [
                "The trial's arms differed before treatment, so the gap between the two "
                "predictions above does not show which arm is better."
            ]
        effect, interval = trial.effects["average_effect"], ""
        if effect.low is not None and effect.high is not None:
            interval = f" (95% CI {exact(effect.low)} to {exact(effect.high)})"
        if effect.value is not None:
            sentences.append(
                f"In the trial, the average difference ({treatment.arm} minus {control.arm}) was "
                f"{exact(effect.value)} {unit}{interval}."
            )
        if effect.p is None or effect.p > ALPHA:
            sentences.append("That does not show that either arm is better on average.")
        if trial.same_benefit is not None:
            same = (
                "The trial did not show that the model can tell who gains more, so the two "
                "predictions above differ by the average effect alone."
            )
            if outlook.are_probabilities:
                same += " It moves a chance less when that is near 0% or 100%."
            return [*sentences, same]
    if result.model.record.finding != "supported":  # a model of format 3
        doubt = (
            "Go by that average, and not by the gap between the two predictions above: the trial "
            "did not show that the model can tell who gains more."
        )
        return [*sentences, doubt]
    benefit = size(outlook.row["benefit"])
    return [*sentences, f"For this person, the model predicts a difference of {benefit} {unit}."]


def _about(result: Prediction, outlook: Outlook) -> Section:
    remarks = [text for text, people in result.remarks.items() if outlook.person in people]
    if pd.notna(flag := outlook.row["flag"]):
        remarks.insert(0, f"The reason for the flag: {flag}.")
    parts: list[Part] = [remarks or "The checks found nothing unusual about this person."]
    return Section("About this person", "", parts)
