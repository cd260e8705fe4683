"""How well probabilities sort people into two classes: the ROC curve, and the calls at one cut.

The functions take plain arrays, which are repeats by people or broadcast to that: ``outcome`` is 0
or 1.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

THRESHOLDS = np.arange(1, 20) / 20
CHOOSING_ALL, CHOOSING_NONE = "everyone", "no one"
RATES = ("sensitivity", "specificity", "ppv", "npv")


def roc(outcome: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Average the repeats' sensitivities at each specificity, which keeps their mean AUC."""
    curves = [roc_curve(*pair)[:2] for pair in zip(outcome, scores, strict=True)]
    corners = np.unique(np.concatenate([alarms for alarms, _ in curves]))
    # Just before and after each corner, since a curve may rise straight up there.
    around = (corners[:, None] + [-1e-14, 1e-14]).ravel()
    hits = np.mean([np.interp(around, *curve) for curve in curves], axis=0)
    table = pd.DataFrame({"specificity": 1 - corners.repeat(2), "sensitivity": hits.round(9)})
    return table.drop_duplicates(ignore_index=True)


def confusion(members: Mapping[str, np.ndarray], calls: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Count people by their class and their call, on average over the repeats."""
    rows = [
        (observed, call, float((are * are_called).sum(axis=1).mean()))
        for observed, are in members.items()
        for call, are_called in calls.items()
    ]
    return pd.DataFrame(rows, columns=["observed", "called", "people"])


def rate_terms(rate: str, outcome: np.ndarray, called: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark those who are called rightly, and those among whom a rate counts them."""
    if rate in ("specificity", "npv"):
        outcome, called = 1 - outcome, 1 - called
    return outcome * called, called if rate in ("ppv", "npv") else outcome


def benefit_of_choosing(outcome: np.ndarray, threshold: float) -> np.ndarray:
    """Return what each person adds to the net benefit, if chosen (Vickers and Elkin 2006)."""
    return np.asarray(outcome - (1 - outcome) * threshold / (1 - threshold))
