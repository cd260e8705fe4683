"""Figures of new people's predictions, and of a model's correlation with other measures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from prognome.engine.references import MEAN, row_label
from prognome.plotting.style import BLUE, GREY, RED, axes, choose, label, legend, literal, name_rows
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import Prediction, outlooks
from prognome.results.readings import regression_line
from prognome.targets.change import BASELINE

_MOST_NAMED, _MOST_VECTORS = 25, 2000


def draw_person(outlook: Outlook, ax: Axes) -> Axes:
    """Draw an expected outcome and its interval, beside what is usual without the model."""
    reading = outlook.reading
    names = [f"With {each.arm}" if each.arm else "This person" for each in outlook.estimates]
    marks = [(each.value, BLUE) for each in outlook.estimates]
    if pd.notna(outlook.usual):
        names.append(row_label(MEAN if pd.isna(outlook.now) else BASELINE))
        marks.append((outlook.usual, "white"))
    for place, estimate in enumerate(outlook.estimates):
        if pd.notna(estimate.low):
            bar = [estimate.low, estimate.high], [place, place]
            ax.plot(*bar, color=BLUE, alpha=0.3, linewidth=9, solid_capstyle="butt")
    for place, (value, face) in enumerate(marks):
        ax.plot(value, place, "o", color=BLUE, markerfacecolor=face, markersize=9, clip_on=False)
        text = outlook.number(value)
        ax.annotate(text, (value, place), (0, 8), textcoords="offset points", ha="center", size=9)
    observed = reading.shown(outlook.observed)
    lines = [("Baseline score", outlook.now, GREY, "--"), ("Observed", observed, RED, ":")]
    if lines := [line for line in lines if pd.notna(line[1])]:
        for name, value, colour, style in lines:
            ax.axvline(value, color=colour, linestyle=style, label=name)
        legend(ax, 2)
    ax.set_xlim(*reading.ends, auto=None)
    if reading.ticks:
        ax.xaxis.set_major_formatter(reading.ticks)
    name_rows(ax, names)
    ax.set_ylim(top=-0.7)
    ax.spines["left"].set_visible(False)
    return label(ax, x=reading.axis_title.format(outlook.scale))


def draw_everyone(result: Prediction, ax: Axes) -> Axes:
    """Draw everyone's prediction and its interval, from the lowest to the highest."""
    people = sorted(outlooks(result), key=lambda each: each.estimates[0].value)
    first, places = people[0], np.arange(1, len(people) + 1)
    size = 5 if len(people) <= _MOST_NAMED else 2.5
    for number, (arm, colour) in enumerate(zip(first.estimates, (BLUE, RED), strict=False)):
        estimates = [each.estimates[number] for each in people]
        value, low, high = np.transpose([[each.value, each.low, each.high] for each in estimates])
        x = places + 0.3 * (number - (len(first.estimates) - 1) / 2)
        if np.isfinite(low).any():
            ax.vlines(x, low, high, color=colour, alpha=0.3, rasterized=len(people) > _MOST_VECTORS)
        ax.plot(x, value, "os"[number], color=colour, ms=size, label=literal(f"With {arm.arm}"))
    if first.estimates[1:]:
        legend(ax, 2)
    ax.set_ylim(*first.reading.ends, auto=None)
    if first.reading.ticks:
        ax.yaxis.set_major_formatter(first.reading.ticks)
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
    if people["prediction"].nunique() > 1:
        ax.plot(*regression_line(people, "prediction", "value"), color=RED, linewidth=1)
    ax.locator_params(nbins=5)
    how = "adjusted" if result.correlations["given"].notna().any() else "centred"
    return label(ax, x=f"Predicted {result.target.label}, {how}", y=f"{measure}, {how}")
