"""One new person's chance of an event by the horizon."""

import numpy as np
import pandas as pd

from prognome.engine.references import MEAN
from prognome.prediction.outlook import Detail, Expected, Outlook
from prognome.prediction.predictor import Predictor
from prognome.results.times import Timing
from prognome.text.notes import Note


class TimeOutlook(Outlook):
    """Its estimate is the chance. The risk, which orders people, is a detail."""

    def __init__(self, model: Predictor, level: float, row: pd.Series) -> None:
        self.model, self.level, self.row, self.person = model, level, row, str(row.name)
        self.family, self.timing = model.outcome.family, Timing.of(model.outcome)
        self.reading, self.possible, self.scale = self.family.reading, None, self.timing.by_horizon
        self.now, self.observed = np.nan, row.get("observed", np.nan)
        usual = self.family.predict(model.curves[MEAN], model.means[:, None], np.full(1, np.nan))
        self.usual = usual[1, 0]
        self.estimates = [Expected("", row["chance_of_event"], np.nan, np.nan, {})]

    def _statement(self) -> str:
        usual = self.number(self.usual)
        return f"{super()._statement()} Among the training people as a whole, it was {usual}."

    def outcome(self, size: float) -> str:
        """Say when they had the event, or were last seen without it."""
        if pd.isna(self.observed):
            return ""
        return f"{'event' if self.row['event'] else 'censored'} at {self.observed:g}"

    def details(self) -> list[Detail]:
        """Give the risk."""
        return [("Risk", "predicted", "{:z.2f}".format)]

    def explain_details(self) -> list[Note]:
        """Say what the chance and the risk are."""
        return [*self.certainty(), Note("risk_column")]

    def certainty(self) -> list[Note]:
        """Say what the chance does and does not mean."""
        return [Note("chance_at_horizon", timing=self.timing)]
