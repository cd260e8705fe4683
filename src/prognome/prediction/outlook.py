"""One new person's prediction, on the scale and in the words that a reader of their page uses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.errors import InputError, joined, suggestion
from prognome.prediction.arms import ARMS
from prognome.prediction.predict import Prediction


@dataclass(frozen=True)
class Expected:
    """An expected outcome with its interval, and any chances of response and of remission.

    ``arm`` is blank unless there are two.
    """

    arm: str
    value: float
    low: float
    high: float
    chances: dict[str, float]


@dataclass(frozen=True)
class Outlook:
    """What a result says of one person. A number that does not apply is NaN.

    Attributes
    ----------
    person : str
    scale : str
        The name of what is predicted. With a baseline, it is the later score.
    now, observed : float
    estimates : list of Expected
    usual : float
        What was to be expected without the model: from the baseline alone, or else the mean.
    are_probabilities : bool
        Whether the estimates are the chance of a class.
    level : float
        Of the prediction intervals.
    row : Series
        Their row of the predictions.
    """

    person: str
    scale: str
    now: float
    observed: float
    estimates: list[Expected]
    usual: float
    are_probabilities: bool
    level: float
    row: pd.Series

    @classmethod
    def of(cls, result: Prediction, person: str) -> "Outlook":
        """Find a person by their id."""
        rows = result.predictions.set_index("participant_id")
        if person not in rows.index:
            raise InputError(f"Nobody has the id '{person}'. {suggestion(person, rows.index)}")
        return cls._of_row(result, rows.loc[person])

    @classmethod
    def of_everyone(cls, result: Prediction) -> list["Outlook"]:
        """Put all on one scale, which is the change if a predicted person lacks the baseline."""
        rows = result.predictions.set_index("participant_id")
        if "before" in rows and (rows["before"].isna() & rows["predicted"].notna()).any():
            rows = rows.drop(columns="before")
        return [cls._of_row(result, row) for _, row in rows.iterrows()]

    @classmethod
    def _of_row(cls, result: Prediction, row: pd.Series) -> "Outlook":
        target = result.target
        now, observed = row.get("before", np.nan), row.get("observed", np.nan)
        scale, usual = target.label, result.model.means[0]
        columns = ["predicted", "low", "high"]
        if has_now := pd.notna(now):
            scale, usual = target.outcome_columns[0], row["baseline_only_after"]
            columns = ["predicted_after", "after_low", "after_high"]

        def estimate(name: str, three: list[str], start: str = "") -> Expected:
            chances = {each.name: row[start + each.chance_column] for each in target.criteria}
            value, low, high = row[three]
            return Expected(name, value, low, high, {n: p for n, p in chances.items() if p >= 0})

        estimates = [estimate("", columns)]
        if trial := result.model.trial:
            estimates = [
                estimate(
                    name,
                    [f"{arm}_after", f"{arm}_after_low", f"{arm}_after_high"]
                    if has_now
                    else [f"predicted_{arm}", f"{arm}_low", f"{arm}_high"],
                    f"{arm}_",
                )
                for name, arm in zip(trial.names, ARMS, strict=True)
            ]
        return cls(
            str(row.name),
            scale,
            now,
            observed + now if has_now else observed,
            estimates,
            usual,
            target.is_class,
            result.level,
            row,
        )

    @property
    def is_predicted(self) -> bool:
        """Whether the person has all that the model needs."""
        return bool(pd.notna(self.estimates[0].value))

    @property
    def title(self) -> str:
        """What the estimates are called in a table or on an axis."""
        return f"{'Chance of' if self.are_probabilities else 'Predicted'} {self.scale}"

    def number(self, value: float, more_decimals: int = 0) -> str:
        """Round a value, so that it shows no more digits than the interval deserves."""
        if self.are_probabilities:
            return percentage(value)
        first = self.estimates[0]
        size = first.high - first.low if first.high > first.low else abs(first.value) / 10
        decimals = max(1 - int(np.floor(np.log10(size))), 0) if size > 0 else 1
        return f"{value:z,.{decimals + more_decimals}f}".replace("-", "−")

    def difference(self, value: float, more_decimals: int = 0) -> str:
        """Round a difference between two estimates. That of chances is in percentage points."""
        if self.are_probabilities:
            return f"{100 * value:z.{more_decimals}f}".replace("-", "−")
        return self.number(value, more_decimals)

    def interval(self, estimate: Expected) -> str:
        """Spell an interval; blank if there is none. That of a class only names classes."""
        if self.are_probabilities or pd.isna(estimate.low):
            return ""
        return f"{self.number(estimate.low)} to {self.number(estimate.high)}"

    @property
    def sentence(self) -> str:
        """The prediction in plain words."""
        if not self.is_predicted:
            return f"No prediction can be made for this person ({self.row['flag']})."
        values = joined(map(self._phrase, self.estimates), ", and ")
        sentences = [] if pd.isna(self.now) else [f"The baseline score is {self.now:g}."]
        what = "chance" if self.are_probabilities else "predicted value"
        sentences.append(f"The {what} of {self.scale} is {values}.")
        sentences += [
            f"The chance of {name} is {joined(_chance(name, each) for each in self.estimates)}."
            for name in self.estimates[0].chances
        ]
        return " ".join(sentences)

    def _phrase(self, estimate: Expected) -> str:
        words = [self.number(estimate.value), *([f"with {estimate.arm}"] if estimate.arm else [])]
        if interval := self.interval(estimate):
            name = f"{self.level:.0%} prediction interval " if estimate is self.estimates[0] else ""
            words.append(f"({name}{interval})")
        return " ".join(words)


def _chance(name: str, estimate: Expected) -> str:
    return percentage(estimate.chances[name]) + (f" with {estimate.arm}" if estimate.arm else "")


def percentage(chance: float) -> str:
    """Round a chance, but never to a certainty."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
