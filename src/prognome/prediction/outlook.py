"""One new person's prediction, on the scale and in the words that a reader of their page uses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prognome.engine.references import row_label
from prognome.errors import joined
from prognome.families.readings import percentage
from prognome.prediction.predictor import Predictor
from prognome.targets.change import BASELINE
from prognome.text.notes import Note
from prognome.text.numbers import rounded

# The title of a further column in a table of people, its name in the predictions, and its format.
Detail = tuple[str, str, Callable[[Any], str]]


class Expected(NamedTuple):
    """An expected outcome with any interval, and the chances of any events, such as remission.

    ``arm`` is blank unless there are two.
    """

    arm: str
    value: float
    low: float
    high: float
    chances: dict[str, float]

    def named(self, text: str) -> str:
        """Add any arm to a title or a figure."""
        return f"{text} with {self.arm}" if self.arm else text


class Outlook:
    """What one row of the predictions, by id, says of a person. What does not apply is NaN.

    Attributes
    ----------
    scale : str
        The name of what is predicted. With a baseline, it is the later score.
    now, observed : float
    usual : float
        What was to be expected without the model: from the baseline alone, or else the mean.
    possible : str or None
        The classes that cannot be ruled out.
    estimates : list of Expected
    """

    def __init__(self, model: Predictor, level: float, row: pd.Series) -> None:
        self.model, self.level, self.row, self.person = model, level, row, str(row.name)
        self.family = model.outcome.family
        self.reading, self.possible = self.family.reading, row.dropna().get("possible")
        self.now, self.observed = row.get("before", np.nan), row.get("observed", np.nan)
        self.scale, self.usual = self.family.outputs[0], model.means[0]
        columns = ["predicted", "low", "high"]
        if pd.notna(self.now):
            self.scale, self.usual = model.outcome.outcome_columns[0], row["baseline_only_after"]
            self.observed += self.now
            columns = ["predicted_after", "after_low", "after_high"]
        self.estimates = [self._expected("", columns)]

    def _expected(self, arm: str, columns: list[str], start: str = "") -> Expected:
        value, *limits = self.row[columns]
        low, high = map(self.reading.shown, limits)
        titles = [start + column.predicted for column in self.family.columns]
        chances = {e.name: self.row[titles[e.column]] for e in self.family.events if e.column}
        return Expected(arm, value, low, high, {name: p for name, p in chances.items() if p >= 0})

    @property
    def is_predicted(self) -> bool:
        """Whether the person has all that the model needs."""
        return bool(pd.notna(self.estimates[0].value))

    @property
    def leading(self) -> list[Expected]:
        """The estimates to see first."""
        return self.estimates

    @property
    def has_interval(self) -> bool:
        """Whether a prediction interval is shown."""
        return bool(pd.notna(self.estimates[0].low))

    @property
    def title(self) -> str:
        """What the estimates are called in a table or on an axis."""
        return self.reading.title.format(self.scale)

    @property
    def size(self) -> float:
        """How uncertain the prediction is, which sets the digits that are shown."""
        first = self.estimates[0]
        return first.high - first.low if first.high > first.low else abs(first.value) / 10

    def number(self, value: float) -> str:
        """Round a value as the prediction is rounded."""
        return self.reading.number(value, self.size)

    def interval(self, estimate: Expected) -> list[str]:
        """Give an interval's name and its limits, if there is one."""
        if pd.isna(estimate.low):
            return []
        limits = f"{self.number(estimate.low)} to {self.number(estimate.high)}"
        return [f"{self.level:.0%} prediction interval", limits]

    @property
    def sentence(self) -> str:
        """The prediction in plain words."""
        if not self.is_predicted:
            return f"No prediction can be made for this person ({self.row['flag']})."
        return self._statement()

    def _statement(self) -> str:
        values = joined(map(self._phrase, self.estimates), ", and ")
        sentences = [] if pd.isna(self.now) else [f"The baseline score is {self.now:g}."]
        sentences.append(f"The {self.reading.noun} of {self.scale} is {values}.")
        for name in self.estimates[0].chances:
            chances = (each.named(percentage(each.chances[name])) for each in self.estimates)
            sentences.append(f"The chance of {name} is {joined(chances)}.")
        return " ".join(sentences)

    def _phrase(self, estimate: Expected) -> str:
        text, interval = estimate.named(self.number(estimate.value)), self.interval(estimate)
        shown = interval if estimate is self.estimates[0] else interval[1:]
        return f"{text} ({' '.join(shown)})" if shown else text

    def outcome(self, size: float) -> str:
        """Give what was observed, if anything, with the digits of an interval of this size."""
        return "" if pd.isna(self.observed) else self.reading.observed(self.observed, size)

    def certainty(self) -> list[Note]:
        """Say what an interval promises, or what stands in its place."""
        if not self.has_interval:
            return self.reading.without_interval(self.possible, self.level)
        return [Note("interval_promise", level=self.level, whom="those whom the model has seen")]

    def details(self) -> list[Detail]:
        """Choose the further columns of a table of people. Those that are absent are not shown."""
        found: list[Detail] = [
            ("Classified as", "called", str),
            ("Cannot be ruled out", "possible", str),
        ]
        if pd.notna(self.now):
            found.append(("Predicted change", "predicted", self.number))
            found.append((row_label(BASELINE), "baseline_only_after", self.number))
        events = {event.column for event in self.family.events}
        for place, name in enumerate(self.family.outputs):
            if place and place not in events:
                found.append((f"Predicted {name}", self.family.columns[place].predicted, rounded))
        return found

    def explain_details(self) -> list[Note]:
        """Say what those columns hold."""
        notes = self.reading.explain_columns(self.scale, self.usual, self.level)
        if self.model.outcome.baseline:
            notes.append(Note("baseline_only_column", title=row_label(BASELINE)))
        return notes

    def on_treatment(self) -> list[Note]:
        """Say what the prediction tells of the choice of a treatment."""
        return [Note("no_other_treatment")] if self.model.outcome.baseline else []
