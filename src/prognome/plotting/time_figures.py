"""The figures of a time to an event."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from prognome.plotting import style
from prognome.plotting.figures import AmountFigures, draw_intervals, draw_perfect
from prognome.plotting.picture import Picture
from prognome.plotting.style import BLUE, GREY, INK, RED, SMALL, axes, label, legend, literal
from prognome.results.evaluation import Evaluation
from prognome.results.times import (
    Timing,
    at_risk,
    bands_of_risks,
    event_curve,
    risk_groups,
    typical_ranking,
)

_COLUMNS = ["observed", "event", "predicted", "chance_of_event"]
_LOWEST, _MIDDLE, _HIGHEST = (BLUE, "-"), (INK, "-."), (RED, "--")
_MOST_TICKED = 300
# In points: how far below the axes the numbers at risk start, and the height of each row.
_BELOW, _ROW = 36, 9.5


class TimeFigures(AmountFigures):
    """Curves by predicted risk, and the chance of the event by the horizon."""

    prediction = in_brief = "predicted risk"

    @property
    def _timing(self) -> Timing:
        return Timing.of(self.result.target)

    @property
    def _time_title(self) -> str:
        return f"{self._timing.time}\n(to the event, or to censoring)"

    def main_picture(self) -> Picture:
        """Show how soon the event came in each group."""
        parts = {2: " by halves of", 3: " by thirds of"}.get(len(self._groups()), ", at any")
        kind = "cross-validated" if isinstance(self.result, Evaluation) else "predicted"
        source = self.with_covariates or ", which includes the covariates" * self.has_covariates
        repeat = f", in the most typical of {self.repeats} repeats" if self.repeats > 1 else ""
        caption = (
            f"Kaplan–Meier curves of the time to the event ({self._timing.happened}){parts} "
            f"{kind} risk{source}{repeat}. Shades are 95% confidence intervals."
        )
        if len(self._people(_COLUMNS)) <= _MOST_TICKED:
            caption += " Ticks mark people who were censored: last seen without the event."
        if self.has_covariates:
            caption += " The covariates alone may draw the curves apart."
        return Picture("survival", caption, [self.draw_survival], (3.7, 3.4), least_height=3.5)

    def calibration_picture(self) -> Picture:
        """Show the chances at the horizon, and each person's risk."""
        caption = (
            f"Left: people are grouped by their chance of {self._timing.by_horizon}, and the share "
            "who had it by then is shown with its 95% confidence interval. That share is Kaplan "
            "and Meier's, which allows for censoring, and a group is left out if nobody in it was "
            "followed so long. A well calibrated model lies on the line. Right: each person's "
            "risk, which is a log hazard ratio, against the time of their event or censoring."
        )
        return Picture("calibration", caption, [self.draw_bands, self.draw_people], (3.6, 3.4))

    def models_picture(self, models: Sequence[str]) -> Picture:
        """Show each model's curves."""

        def plot(model: str, *, ax: Axes) -> Axes:
            replace(self, model=model).draw_survival(ax)
            ax.set_title(literal(model), fontsize=10, pad=22)
            return ax

        caption = f"Kaplan–Meier curves by each model's cross-validated risk{self.with_covariates}."
        return Picture("other-models", caption, [partial(plot, n) for n in models], (3.7, 3.6))

    def count_outcomes(self) -> Iterator[tuple[str, float]]:
        """Count those with and without the event."""
        events = self._each_person()["event"]
        yield "Had the event", (events == 1).sum()
        yield "Censored", (events == 0).sum()

    def draw_survival(self, ax: Axes) -> Axes:
        """Draw the curves, with the numbers at risk below them."""
        ax, groups, everyone = axes(ax), self._groups(), self._people(_COLUMNS)
        looks = [_LOWEST, _MIDDLE, _HIGHEST] if len(groups) == 3 else [_LOWEST, _HIGHEST]
        end = everyone["observed"].max() or 1
        times = np.array([t for t in MaxNLocator(5).tick_values(0, end) if 0 <= t <= end])
        _below(ax, "Number at risk", 0, -1, "left", weight="bold")
        for row, (name, people) in enumerate(groups.items()):
            (colour, line), curve = looks[row], event_curve(people)
            x, free = curve["time"], 1 - curve[["share", "low", "high"]]
            ax.step(x, free["share"], where="post", color=colour, linestyle=line, label=name)
            ends = free["low"], free["high"]
            ax.fill_between(x, *ends, step="post", color=colour, alpha=0.12, linewidth=0)
            if len(everyone) <= _MOST_TICKED:
                lost = people.loc[people["event"] == 0, "observed"]
                steps = np.searchsorted(x, lost + 1e-9 * end) - 1
                ax.plot(lost, free["share"].iloc[steps], "|", color=colour, markersize=4)
            _below(ax, name.removesuffix(" risk"), 0, row, "right", color=colour)
            for time, count in zip(times, at_risk(people, times), strict=True):
                _below(ax, f"{count:,}", time, row, "center", color=colour)
        ax.set(xticks=times, xlim=(0, 1.02 * end), ylim=(-0.02, 1.02))
        ax.yaxis.set_major_formatter("{x:.0%}")
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.45, 1)}
        ax.legend(ncols=3, frameon=False, fontsize=SMALL, columnspacing=0.8, **place)
        return label(ax, x=self._timing.time, y="Share without the event")

    def draw_people(self, ax: Axes) -> Axes:
        """Draw each person's risk against their time."""
        ax, people = axes(ax), self._people(_COLUMNS)
        self._against_time(ax, people, people["predicted"], BLUE)
        covariates = "\n(the model includes the covariates)" * self.has_covariates
        return label(ax, x=self._time_title, y=f"Predicted risk{covariates}")

    def draw_bands(self, ax: Axes) -> Axes:
        """Draw the share with the event by the horizon, in bands of its chance."""
        ax, timing = axes(ax), self._timing
        draw_intervals(ax, bands_of_risks(self._people(_COLUMNS), timing.horizon))
        draw_perfect(ax, np.array([0, 1]))
        x = f"Predicted chance of\n{timing.by_horizon}"
        return label(ax, x=x, y="Observed share (Kaplan–Meier)")

    def draw_against_outcome(self, ax: Axes, values: pd.Series, colour: str, output: str) -> str:
        """Tell those who were censored from the others."""
        self._against_time(ax, self._each_person().loc[values.index], values, colour)
        ax.legend(loc="upper right", fontsize=SMALL)
        return self._time_title

    def _against_time(self, ax: Axes, people: pd.DataFrame, y: pd.Series, colour: str) -> None:
        look: dict[str, Any] = style.dots(len(people)) | {"linewidths": 0.7, "edgecolors": colour}
        for code, name, face in ((1, "Had the event", colour), (0, "Censored", "none")):
            who = people["event"] == code
            ax.scatter(people.loc[who, "observed"], y[who], facecolors=face, label=name, **look)
        legend(ax, 2)

    def _groups(self) -> dict[str, pd.DataFrame]:
        return risk_groups(self._people(_COLUMNS))

    def _drawn(self) -> pd.DataFrame:
        table = self.result.predictions
        if isinstance(self.result, Evaluation):
            return table[table["repeat"] == typical_ranking(self.result)]
        return table


def _below(ax: Axes, text: str, time: float, row: int, align: str, **look: str) -> None:
    """Write one cell of the table under the axes."""
    offset = {"right": -16, "left": -38}.get(align, 0), -_BELOW - _ROW * (row + 0.5)
    cell = ax.annotate(text, (time, 0), offset, ("data", "axes fraction"), "offset points")
    cell.set(size=SMALL, ha=align, va="top", annotation_clip=False, **({"color": GREY} | look))
