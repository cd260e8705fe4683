"""Figures of new people's predictions, and of a model's correlation with other measures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from prognome.engine.references import MEAN, row_label
from prognome.plotting.style import BLUE, GREY, RED, axes, choose, label, legend, literal, name_rows
from prognome.prediction.outlook import Outlook
from prognome.prediction.predict import Prediction
from prognome.targets.change import BASELINE

_MOST_NAMED, _MOST_VECTORS = 25, 2000


def plot_patient(result: Prediction, person: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one person's expected outcome and its interval, beside what is usual without the model.

    By default it is the first person.
    """
    first = result.predictions["participant_id"].iloc[0]
    ax, outlook = axes(ax), Outlook.of(result, first if person is None else person)
    names = [f"With {each.arm}" if each.arm else "This person" for each in outlook.estimates]
    marks = [(each.value, BLUE) for each in outlook.estimates]
    if len(names) == 1:
        names.append(row_label(MEAN if pd.isna(outlook.now) else BASELINE))
        marks.append((outlook.usual, "white"))
    for place, estimate in enumerate([] if outlook.are_probabilities else outlook.estimates):
        ends = [estimate.low, estimate.high]
        ax.plot(ends, [place, place], color=BLUE, alpha=0.3, linewidth=9, solid_capstyle="butt")
    for place, (value, face) in enumerate(marks):
        ax.plot(value, place, "o", color=BLUE, markerfacecolor=face, markersize=9, clip_on=False)
        text = outlook.number(value)
        ax.annotate(text, (value, place), (0, 8), textcoords="offset points", ha="center", size=9)
    lines = [("Baseline score", outlook.now, GREY, "--"), ("Observed", outlook.observed, RED, ":")]
    if outlook.are_probabilities:
        ax.set_xlim(0, 1)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    elif lines := [line for line in lines if pd.notna(line[1])]:
        for name, value, colour, style in lines:
            ax.axvline(value, color=colour, linestyle=style, label=name)
        legend(ax, 2)
    name_rows(ax, names)
    ax.set_ylim(top=-0.7)
    ax.spines["left"].set_visible(False)
    return label(ax, x=outlook.title if outlook.are_probabilities else outlook.scale)


def plot_new_people(result: Prediction, *, ax: Axes | None = None) -> Axes:
    """Draw everyone's prediction and its interval, from the lowest to the highest."""
    ax, people = axes(ax), [each for each in Outlook.of_everyone(result) if each.is_predicted]
    people.sort(key=lambda each: each.estimates[0].value)
    first, places = people[0], np.arange(1, len(people) + 1)
    size = 5 if len(people) <= _MOST_NAMED else 2.5
    for number, (arm, colour) in enumerate(zip(first.estimates, (BLUE, RED), strict=False)):
        estimates = [each.estimates[number] for each in people]
        value, low, high = np.transpose([[each.value, each.low, each.high] for each in estimates])
        x = places + 0.3 * (number - (len(first.estimates) - 1) / 2)
        if not first.are_probabilities:
            ax.vlines(x, low, high, color=colour, alpha=0.3, rasterized=len(people) > _MOST_VECTORS)
        ax.plot(x, value, "os"[number], color=colour, ms=size, label=literal(f"With {arm.arm}"))
    if result.model.trial:
        legend(ax, 2)
    if first.are_probabilities:
        ax.set_ylim(0, 1)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(0, len(people) + 1)
    if len(people) <= _MOST_NAMED:
        ax.set_xticks(places, [literal(each.person, 14) for each in people], rotation=90)
    return label(ax, x="People, in order of their prediction", y=first.title)


def plot_correlation(
    result: Prediction, measure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a related measure against the prediction, both without what the covariates explain."""
    measures = result.adjusted.get("measure", pd.Series())
    measure = choose("related measure", measure, measures)
    ax, people = axes(ax), result.adjusted[measures == measure]
    ax.scatter(people["prediction"], people["value"], 16, BLUE, alpha=0.6, linewidths=0)
    if spread := people["prediction"].var():
        slope = people["prediction"].cov(people["value"]) / spread
        ax.axline((0, 0), slope=slope, color=RED, linewidth=1)
    ax.locator_params(nbins=5)
    how = "adjusted" if result.correlations["given"].notna().any() else "centred"
    return label(ax, x=f"Predicted {result.target.label}, {how}", y=f"{measure}, {how}")
