"""Sum up a simulation: its averages, with t intervals over trials, and which imputer to use."""

import numpy as np
import pandas as pd
from scipy import stats

from prognome.errors import joined
from prognome.simulation.experiment import FULL
from prognome.simulation.missingness import LATENT, MECHANISMS
from prognome.stats.estimates import root_with_interval
from prognome.text.notes import Note

TITLES = {
    "r2": "R²",
    "sqrt_r2": "√R²",
    "r2_paper": "R², scored by each imputer",
    "sqrt_r2_paper": "√R², scored by each imputer",
    "r2_hidden": "R² in people with hidden scores",
    "sqrt_r2_hidden": "√R² in people with hidden scores",
    "r2_minus_complete": "Difference in R² from 'complete'",
    "r2_hidden_minus_complete": "Difference in R², hidden scores",
    "nrmse": "Imputation error (SD)",
}
COMPLETE = "complete"
MINUS_COMPLETE = "_minus_complete"
_ESTIMATE = ("value", "low", "high")
_ARM = ["target", "mechanism", "model", "imputer", "metric"]
# A smaller gain in R² is not worth a recommendation, however many trials make it certain.
WORTHWHILE = 0.005


def imputer_label(imputer: str) -> str:
    """Name an imputer as a study file does, and the run without any hidden scores in words."""
    return "Nothing hidden" if imputer == FULL else imputer


def outcome_phrase(outcome: str) -> str:
    """Name an outcome in a sentence."""
    return "the latent score" if outcome == LATENT else outcome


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
    columns = ["mechanism", "rate", "model", "imputer", "metric", *_ESTIMATE, "target"]
    return _summarise(trials, [*_ARM, "rate"])[columns]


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
        rows.append(named | dict(zip(_ESTIMATE, numbers, strict=True)))
        metric = named["metric"]
        if metric.startswith("r2") and not metric.endswith(MINUS_COMPLETE):
            # The root comes last: trial by trial, it would drop the negative ones.
            roots = dict(zip(_ESTIMATE, root_with_interval(*numbers), strict=True))
            rows.append(named | roots | {"metric": f"sqrt_{metric}"})
    return pd.DataFrame(rows)


def recommend(trials: pd.DataFrame) -> list[Note]:
    """Return a recommendation for each outcome and mechanism, for the first model."""
    first = trials[trials["model"].isin(trials["model"].iloc[:1]) & (trials["imputer"] != FULL)]
    sentences = []
    for (target, mechanism), rows in scorable(first).groupby(["target", "mechanism"], sort=False):
        wide = rows.pivot(index=["metric", "rate", "trial"], columns="imputer", values="value")
        wide = wide[rows["imputer"].unique()]
        metrics = set(rows["metric"])
        advice = _by_r2(wide.loc["r2"]) if "r2" in metrics else _by_error(wide.loc["nrmse"])
        if "r2_hidden" in metrics:
            hidden = _by_r2(wide.loc["r2_hidden"], narrowed=True)
            advice = Note("for_hidden_people", advice=advice, hidden=hidden)
        outcome, pattern = outcome_phrase(target), MECHANISMS[mechanism]
        sentences.append(Note("recommendation", outcome=outcome, pattern=pattern, advice=advice))
    return sentences


def _by_r2(by_imputer: pd.DataFrame, *, narrowed: bool = False) -> Note:
    """Among people picked for their scores, even a good model can have a negative R²."""
    by_trial = by_imputer.groupby("trial").mean(skipna=False).dropna(axis=1)
    failed = [name for name in by_imputer if name not in by_trial]
    aside = [Note("imputers_unscored", names=_names(failed))] if failed else []
    if by_trial.shape[1] < 2 or len(by_trial) < 2:
        return Note.of(Note("too_few_to_recommend"), *aside)
    ranked = by_trial.mean().sort_values(ascending=False, kind="stable")
    if ranked.iloc[0] <= 0 and not narrowed:
        return Note.of(Note("no_imputer_predicts"), *aside)
    best = ranked.index[0]
    other = COMPLETE if COMPLETE in by_trial and best != COMPLETE else ranked.index[1]
    gain, low, high = mean_interval((by_trial[best] - by_trial[other]).to_numpy())
    found = {"best": best, "other": other, "gain": gain, "ci": f"95% CI {low:z.3f} to {high:z.3f}"}
    if _is_clear_gain(by_trial[best] - by_trial[other]):
        return Note.of(Note("use_imputer", **found), *aside)
    if worse := [name for name in ranked.index if _is_clear_gain(by_trial[best] - by_trial[name])]:
        aside.insert(0, Note("avoid_imputers", names=_names(worse)))
    code = "imputers_undecided" if high > 4 * WORTHWHILE else "imputers_equal"
    return Note.of(Note(code, **found), *aside)


def _names(imputers: list[str]) -> str:
    return joined(f"'{name}'" for name in imputers)


def _is_clear_gain(gains: pd.Series) -> bool:
    mean, low, _ = mean_interval(gains.to_numpy())
    return low > 0 and mean >= WORTHWHILE


def _by_error(by_imputer: pd.DataFrame) -> Note:
    errors = by_imputer.mean().dropna().sort_values()
    if not len(errors) or not np.isfinite(errors.iloc[0]):
        return Note("nothing_imputed")
    figures = joined(f"{error:.2f} SD for '{name}'" for name, error in errors.items())
    return Note("least_imputation_error", best=errors.index[0], figures=figures)
