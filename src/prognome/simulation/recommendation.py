"""Say which imputer to use, by how much it wins, or that it makes no difference."""

import numpy as np
import pandas as pd

from prognome.simulation.summary import COMPLETE, mean_interval, scorable
from prognome.simulation.trial import FULL

# A smaller gain in R² is not worth a recommendation, however many trials make it certain.
WORTHWHILE = 0.005


def recommend(trials: pd.DataFrame) -> list[str]:
    """Return a sentence per target and mechanism, for the first model."""
    first = trials[trials["model"].isin(trials["model"].iloc[:1]) & (trials["imputer"] != FULL)]
    sentences = []
    for (target, mechanism), rows in scorable(first).groupby(["target", "mechanism"], sort=False):
        wide = rows.pivot(index=["metric", "rate", "trial"], columns="imputer", values="value")
        wide = wide[rows["imputer"].unique()]
        metrics = set(rows["metric"])
        sentence = _by_r2(wide.loc["r2"]) if "r2" in metrics else _by_error(wide.loc["nrmse"])
        if "r2_hidden" in metrics:
            hidden = _by_r2(wide.loc["r2_hidden"], narrowed=True)
            sentence += f" For the people whose scores were hidden: {hidden}"
        sentences.append(f"{target}, {mechanism}: {sentence}")
    return sentences


def _by_r2(by_imputer: pd.DataFrame, *, narrowed: bool = False) -> str:
    """Among people picked for their scores, even a good model can have a negative R²."""
    by_trial = by_imputer.groupby("trial").mean(skipna=False).dropna(axis=1)
    failed = [name for name in by_imputer if name not in by_trial]
    aside = (
        f" Too few people remained to score {' or '.join(failed)} at every rate." if failed else ""
    )
    if by_trial.shape[1] < 2 or len(by_trial) < 2:
        return f"there are too few imputers or trials to compare.{aside}"
    ranked = by_trial.mean().sort_values(ascending=False, kind="stable")
    if ranked.iloc[0] <= 0 and not narrowed:
        return f"it makes no difference here, since R² is not above zero with any imputer.{aside}"
    best = ranked.index[0]
    rival = COMPLETE if COMPLETE in by_trial and best != COMPLETE else ranked.index[1]
    gain, low, high = mean_interval((by_trial[best] - by_trial[rival]).to_numpy())
    lead = f"{best} leads {rival} by {gain:.3f} in R² (95% interval {low:.3f} to {high:.3f})"
    if low > 0 and gain >= WORTHWHILE:
        return f"use {best}. Averaged over the rates, {lead}.{aside}"
    worse = [name for name in ranked.index[1:] if _clearly_behind(by_trial[best] - by_trial[name])]
    avoid = f" Avoid {' and '.join(worse)}." if worse else ""
    if high > 4 * WORTHWHILE:
        return f"these trials cannot tell {best} from {rival}: {lead}. More might.{avoid}{aside}"
    return f"{best} or {rival} makes no difference here: {lead}.{avoid}{aside}"


def _clearly_behind(deficit: pd.Series) -> bool:
    mean, low, _ = mean_interval(deficit.to_numpy())
    return low > 0 and mean >= WORTHWHILE


def _by_error(by_imputer: pd.DataFrame) -> str:
    errors = by_imputer.mean().dropna().sort_values()
    if not len(errors) or not np.isfinite(errors.iloc[0]):
        return "no imputer was run."
    figures = ", ".join(f"{name} {error:.3f}" for name, error in errors.items())
    return (
        f"{errors.index[0]} imputes best (nrmse averaged over the rates: {figures}). "
        "Without images, the effect on prediction is unknown."
    )
