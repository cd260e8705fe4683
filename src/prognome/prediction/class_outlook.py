"""One new person's chance of each of several classes."""

import pandas as pd

from prognome.errors import joined
from prognome.prediction.outlook import Detail, Expected, Outlook
from prognome.prediction.predictor import Predictor
from prognome.text.notes import Note

_MOST_NAMED = 4


class ClassChance(Expected):
    """Its ``arm`` is a class."""

    def named(self, text: str) -> str:
        """Add the class to a title."""
        return f"{text} of {self.arm}"


class ClassOutlook(Outlook):
    """It has an estimate for each class, and ``observed`` is a class's name."""

    def __init__(self, model: Predictor, level: float, row: pd.Series) -> None:
        self.model, self.level, self.row, self.person = model, level, row, str(row.name)
        self.family, self.scale = model.outcome.family, model.outcome.label
        self.reading, self.possible = self.family.reading, row.dropna().get("possible")
        self.now = self.usual = nothing = float("nan")
        self.observed = row.get("observed", nothing)
        self.estimates = [
            ClassChance(name, row[column.predicted], nothing, nothing, {})
            for name, column in zip(self.family.outputs, self.family.columns, strict=True)
        ]

    @property
    def leading(self) -> list[Expected]:
        """The most probable classes."""
        return sorted(self.estimates, key=lambda each: -each.value)[:_MOST_NAMED]

    def _statement(self) -> str:
        chances = (f"{self.number(each.value)} for {each.arm}" for each in self.leading)
        which = "highest chances" if self.estimates[_MOST_NAMED:] else "chances"
        return f"The {which} of the classes of {self.scale} are {joined(chances)}."

    def details(self) -> list[Detail]:
        """Give the class that a person is called, and those that are possible."""
        return [("Classified as", "predicted", str), ("Cannot be ruled out", "possible", str)]

    def explain_details(self) -> list[Note]:
        """Say how people are classified."""
        return [Note("classified_among_several", level=self.level)]
