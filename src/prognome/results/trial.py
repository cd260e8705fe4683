"""What a trial's result says otherwise than that of a study with one arm."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from prognome.results.records import ALPHA, BALANCE, BENEFIT_SLOPE, UNLIKE_ARMS, Verdict
from prognome.text.notes import Note

_WIDEST_SLOPE = 10


@dataclass(frozen=True)
class OneArm:
    """A study whose only claim is that the outcome can be predicted."""

    prognosis: Verdict
    # What stands between "predict" and the name of an outcome.
    lead_in: ClassVar[str] = ""
    # What replaces the outcome's own: as the metric that the verdict rests on, as what the features
    # are claimed to predict, and as the prediction that patterns go with.
    metric = subject = prediction = None

    @property
    def arms(self) -> dict[str, str]:
        """The name of each arm, by its code in the predictions."""
        return {}

    def is_shown(self, figure: pd.Series) -> bool:
        """Tell whether the figure that the verdict rests on is worth showing."""
        return True

    def further_figures(self, scores: pd.DataFrame) -> dict[str, float]:
        """Return the columns that a summary of several outcomes has beside that figure."""
        rows = scores[scores["metric"] == "auc"].head(1)
        names = {"auc": "value", "auc_low": "low", "auc_high": "high"}
        return {name: float(rows[column].iloc[0]) for name, column in names.items() if len(rows)}


@dataclass(frozen=True)
class Trial:
    """The names of a trial's arms, and the conclusion about the outcome with both together."""

    control: str
    treatment: str
    prognosis: Verdict
    lead_in: ClassVar[str] = " who benefits more, for"
    metric, subject, prediction = BENEFIT_SLOPE, "who benefits more", "predicted benefit"

    @property
    def arms(self) -> dict[str, str]:
        """The control arm and then the treatment."""
        return {"control": self.control, "treatment": self.treatment}

    def is_shown(self, figure: pd.Series) -> bool:
        """Hide a slope that is erratic."""
        return not is_erratic(figure)

    def further_figures(self, scores: pd.DataFrame) -> dict[str, float]:
        """Return none, since an AUC would be taken for that of the benefit."""
        return {}


def claim_of(trial: Trial | None, verdict: Verdict) -> OneArm | Trial:
    """Return what a result claims."""
    return trial or OneArm(verdict)


def ignoring_arms(trial: object | None, limit: Note) -> list[Note]:
    """Return a limit of something that pools the arms, if a result or a saved model has any."""
    return [limit] if trial else []


def balance_p(effects: pd.DataFrame) -> float:
    """Return the p of the test of balance. A folder of format 3 or earlier has none."""
    tests = effects.reindex(columns=["quantity", "p"]).set_index("quantity")["p"]
    return float(tests.get(BALANCE, "nan"))


def chance_difference(balance: pd.DataFrame) -> float:
    """Return two standard errors of a standardised difference between the arms' tested people."""
    return float(2 * (1 / balance.loc[1, ["control", "treatment"]]).sum() ** 0.5)


def are_unlike(effects: pd.DataFrame) -> bool:
    """Tell whether a trial's arms failed the test of balance."""
    return balance_p(effects) <= UNLIKE_ARMS


def is_erratic(slope: pd.Series) -> bool:
    """Tell whether a benefit slope is not worth showing.

    A model that finds nothing predicts almost the same benefit for everyone. The slope divides by
    those tiny differences, and can then be in the hundreds.
    """
    width = slope["high"] - slope["low"]
    return bool(pd.isna(slope["value"]) or (width > _WIDEST_SLOPE and not slope["p"] <= ALPHA))
