"""Average a simulation's trials, with t intervals over the choice of holes."""

import numpy as np
import pandas as pd
from scipy import stats

from prognome.stats.estimates import root_with_interval

COMPLETE = "complete"
MINUS_COMPLETE = "_minus_complete"
_ARM = ["target", "mechanism", "model", "imputer", "metric"]


def with_differences(trials: pd.DataFrame) -> pd.DataFrame:
    """Add each R²'s paired difference from complete cases in the same trial."""
    # Under the paper's scoring each imputer has its own truth, so nothing is paired.
    paired = trials[trials["metric"].isin(["r2", "r2_hidden"])]
    keys = ["target", "mechanism", "rate", "trial", "model", "metric"]
    complete = paired[paired["imputer"] == COMPLETE][[*keys, "value"]]
    merged = paired[paired["imputer"] != COMPLETE].merge(complete, on=keys, suffixes=("", "_base"))
    merged = merged.assign(
        value=merged["value"] - merged["value_base"], metric=merged["metric"] + MINUS_COMPLETE
    )
    return pd.concat([trials, merged[trials.columns]], ignore_index=True)


def by_rate(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row per rate: the points of the paper's Figures 1 and 2."""
    table = _summarise(trials, [*_ARM, "rate"])
    return table[
        ["mechanism", "rate", "model", "imputer", "metric", "value", "low", "high", "target"]
    ]


def over_rates(trials: pd.DataFrame) -> pd.DataFrame:
    """Return averages over the rates: the paper's Table 1. An arm that fails at any rate is n/a."""
    grouped = scorable(trials).groupby([*_ARM, "trial"], sort=False)["value"]
    return _summarise(grouped.mean(skipna=False).reset_index(), _ARM)


def scorable(trials: pd.DataFrame) -> pd.DataFrame:
    """Drop the rates that no imputer can be scored at, as when only two people are hidden."""
    points = trials.groupby(["target", "mechanism", "model", "metric", "rate"])["value"]
    return trials[points.transform("count") > 0]


def mean_interval(values: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of independent trials and its 95% interval."""
    mean = float(np.mean(values))
    if len(values) < 2:
        return mean, np.nan, np.nan
    margin = stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    return mean, mean - margin, mean + margin


def _summarise(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = []
    for labels, values in trials.groupby(keys, sort=False)["value"]:
        named, numbers = dict(zip(keys, labels, strict=True)), mean_interval(values.to_numpy())
        rows.append(named | dict(zip(("value", "low", "high"), numbers, strict=True)))
        metric = named["metric"]
        if metric.startswith("r2") and not metric.endswith(MINUS_COMPLETE):
            # The root comes last: trial by trial, it would drop the negative ones.
            roots = dict(zip(("value", "low", "high"), root_with_interval(*numbers), strict=True))
            rows.append(named | roots | {"metric": f"sqrt_{metric}"})
    return pd.DataFrame(rows)
