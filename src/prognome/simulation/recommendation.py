"""Say which imputer to use, by how much it wins, or that it makes no difference."""

import numpy as np
import pandas as pd

from prognome.errors import joined
from prognome.simulation.summary import COMPLETE, mean_interval, scorable
from prognome.simulation.titles import MECHANISMS, outcome_phrase
from prognome.simulation.trial import FULL

# A smaller gain in R² is not worth a recommendation, however many trials make it certain.
WORTHWHILE = 0.005


def recommend(trials: pd.DataFrame) -> list[str]:
    """Return a recommendation for each outcome and mechanism, for the first model."""
    first = trials[trials["model"].isin(trials["model"].iloc[:1]) & (trials["imputer"] != FULL)]
    sentences = []
    for (target, mechanism), rows in scorable(first).groupby(["target", "mechanism"], sort=False):
        wide = rows.pivot(index=["metric", "rate", "trial"], columns="imputer", values="value")
        wide = wide[rows["imputer"].unique()]
        metrics = set(rows["metric"])
        sentence = _by_r2(wide.loc["r2"]) if "r2" in metrics else _by_error(wide.loc["nrmse"])
        if "r2_hidden" in metrics:
            hidden = _by_r2(wide.loc["r2_hidden"], narrowed=True)
            sentence += f" For the people whose scores were hidden, {hidden}"
        case = f"If the outcome is {outcome_phrase(target)} and scores are {MECHANISMS[mechanism]}"
        sentences.append(f"{case}, {sentence}")
    return sentences


def _by_r2(by_imputer: pd.DataFrame, *, narrowed: bool = False) -> str:
    """Among people picked for their scores, even a good model can have a negative R²."""
    by_trial = by_imputer.groupby("trial").mean(skipna=False).dropna(axis=1)
    failed = [name for name in by_imputer if name not in by_trial]
    aside = f" Too few people remained to score {_names(failed)} at every rate." if failed else ""
    if by_trial.shape[1] < 2 or len(by_trial) < 2:
        return f"there are too few imputers or trials to recommend one.{aside}"
    ranked = by_trial.mean().sort_values(ascending=False, kind="stable")
    if ranked.iloc[0] <= 0 and not narrowed:
        return f"the imputer makes no difference, because R² is not above zero with any.{aside}"
    best = ranked.index[0]
    other = COMPLETE if COMPLETE in by_trial and best != COMPLETE else ranked.index[1]
    gain, low, high = mean_interval((by_trial[best] - by_trial[other]).to_numpy())
    interval = f"95% CI {low:z.3f} to {high:z.3f}"
    if low > 0 and gain >= WORTHWHILE:
        return (
            f"use the imputer '{best}'. Its R² was {gain:.3f} higher than that of '{other}' "
            f"({interval}).{aside}"
        )
    worse = [name for name in ranked.index[1:] if _clearly_behind(by_trial[best] - by_trial[name])]
    ending = (f" Avoid {_names(worse)}." if worse else "") + aside
    figures = f"difference in R² = {gain:.3f}, {interval}"
    if high > 4 * WORTHWHILE:
        return (
            f"this simulation cannot tell whether '{best}' or '{other}' is the better imputer "
            f"({figures}). More trials might decide it.{ending}"
        )
    return f"the imputers '{best}' and '{other}' do about equally well ({figures}).{ending}"


def _names(imputers: list[str]) -> str:
    return joined(f"'{name}'" for name in imputers)


def _clearly_behind(deficit: pd.Series) -> bool:
    mean, low, _ = mean_interval(deficit.to_numpy())
    return low > 0 and mean >= WORTHWHILE


def _by_error(by_imputer: pd.DataFrame) -> str:
    errors = by_imputer.mean().dropna().sort_values()
    if not len(errors) or not np.isfinite(errors.iloc[0]):
        return "there is no recommendation, because no imputer filled in any score."
    figures = joined(f"{error:.2f} SD for '{name}'" for name, error in errors.items())
    return (
        f"the imputer '{errors.index[0]}' fills them in best. The imputation error was {figures}. "
        "The study has no images, so the effect on prediction is unknown."
    )
