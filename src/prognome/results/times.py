"""What is read from the predictions of a time to an event: curves by risk, and calibration.

A table of people has ``observed``, ``event``, ``predicted`` and ``chance_of_event``.
"""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from prognome.families.survival import signed
from prognome.results.evaluation import Evaluation
from prognome.stats.curves import band_numbers, limits_of_shares
from prognome.stats.hazards import kaplan_meier
from prognome.targets.base import Target
from prognome.targets.survival import SurvivalTarget

_EVENTS_FOR_THIRDS = 30
_NAMES = {2: ["Lower risk", "Higher risk"], 3: ["Low risk", "Middle risk", "High risk"]}


class Timing(NamedTuple):
    """The column of times, what marks the event, and the time at which chances are given."""

    time: str
    happened: str
    horizon: float

    @classmethod
    def of(cls, target: Target) -> "Timing":
        """Read them from a time to an event."""
        timed = cast(SurvivalTarget, target)
        return cls(timed.time, timed.happened, timed.horizon or np.nan)

    @property
    def by_horizon(self) -> str:
        """What a chance is the chance of."""
        return f"the event by {self.time} = {self.horizon:g}"


def typical_ranking(result: Evaluation) -> int:
    """Return the repeat whose concordance is closest to the main model's mean over them all."""
    if result.repeats.empty:
        return 1
    rows = result.of_main(result.repeats)
    values = rows[rows["metric"] == "concordance"].set_index("repeat")["value"].dropna()
    # Two repeats are equally close, whatever rounding makes of it.
    return int((values - values.mean()).abs().round(6).idxmin()) if len(values) else 1


def risk_groups(people: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split people into thirds by risk, or halves if events are few. Ties stay together."""
    count = 3 if people["event"].sum() >= _EVENTS_FOR_THIRDS else 2
    risks = people["predicted"].round(7)
    cuts = np.quantile(risks, np.arange(1, count) / count, method="lower")
    groups = [part for _, part in people.groupby(np.searchsorted(cuts, risks))]
    return dict(zip(_NAMES.get(len(groups), ["Everyone"]), groups, strict=True))


def event_curve(people: pd.DataFrame) -> pd.DataFrame:
    """Return Kaplan and Meier's ``share`` with the event after each ``time``, with its limits."""
    return kaplan_meier(signed(*people[["observed", "event"]].to_numpy(float).T))


def at_risk(people: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """Count those who were still followed, without the event, just before each time."""
    return np.asarray(len(people) - np.searchsorted(np.sort(people["observed"]), times))


def share_by(people: pd.DataFrame, horizon: float) -> tuple[float, float, float]:
    """Return the share with the event by a time, and its limits. NaN if all were lost before."""
    curve = event_curve(people)
    share, low, high = curve[curve["time"] <= horizon].iloc[-1][["share", "low", "high"]]
    if share < 1 and people["observed"].max() < horizon:
        return np.nan, np.nan, np.nan
    if not 0 < share < 1:  # Greenwood's variance is then zero
        size = _is_known(people, horizon).sum()
        low, high = limits_of_shares(np.array([share * size]), np.array([size]))[:, 0]
    return share, min(low, share), max(high, share)


def bands_of_risks(people: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Give the mean chance and Kaplan and Meier's share at the horizon, in bands of the chance."""
    count = band_numbers(max(_is_known(people, horizon).sum(), 1)).max() + 1
    ordered = people.iloc[np.argsort(people["chance_of_event"].round(7).to_numpy(), kind="stable")]
    bands = ordered.groupby(np.arange(len(people)) * count // len(people))
    rows = [(band["chance_of_event"].mean(), *share_by(band, horizon)) for _, band in bands]
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high"]).dropna()


def _is_known(people: pd.DataFrame, horizon: float) -> pd.Series:
    return (people["event"] == 1) | (people["observed"] >= horizon)
