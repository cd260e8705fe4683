"""How well probabilities sort people into two classes: the ROC curve, and the calls at one cut.

The functions take plain arrays, which are repeats by people or broadcast to that: ``outcome`` is 0
or 1, and ``usual`` is the share of positives among those whom each person's model learned from.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from prognome.stats.estimates import around, wilson
from prognome.stats.metrics import (
    called_positive,
    mean_of,
    odds_lead,
    sum_over_people,
    sum_without_each,
)

THRESHOLDS = np.arange(1, 20) / 20
CHOOSING_ALL, CHOOSING_NONE = "everyone", "no one"
# In cross-validation each person also trains the others' models, which can double the variance.
_WORTH_IN_FOLDS = 0.5
RATES = ("sensitivity", "specificity", "ppv", "npv")


def class_tables(
    outcome: np.ndarray,
    probabilities: Mapping[str, np.ndarray],
    usual: np.ndarray,
    groups: np.ndarray,
    classes: Sequence[str],
    *,
    cross_validated: bool,
    intervals: bool = True,
) -> dict[str, pd.DataFrame]:
    """Return ``roc``, ``confusion`` and ``classification``, each with rows for every model.

    ``groups`` numbers families from 0, and ``classes`` names the negative and the positive class.
    A model that lacks someone's probability is left out. Nothing is returned if a class has nobody.
    """
    found: dict[str, list[pd.DataFrame]] = {}
    worth = _WORTH_IN_FOLDS if cross_validated else 1.0
    for name, probability in probabilities.items():
        y, p, u = np.atleast_2d(*np.broadcast_arrays(outcome, probability, usual))
        if np.isnan(p).any() or not np.ptp(y, axis=1).all():
            continue
        called = called_positive(p, u)
        rates = pd.DataFrame(
            _rates(y, called, groups, worth), columns=["metric", "value", "low", "high"]
        )
        tables = {
            "roc": roc(y, odds_lead(p, u)),
            "confusion": confusion(y, called, classes),
            "classification": rates if intervals else rates.assign(low=np.nan, high=np.nan),
        }
        for kind, table in tables.items():
            table.insert(0, "model", name)
            found.setdefault(kind, []).append(table)
    return {kind: pd.concat(tables, ignore_index=True) for kind, tables in found.items()}


def roc(outcome: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Average the repeats' sensitivities at each specificity, which keeps their mean AUC."""
    curves = [roc_curve(*pair)[:2] for pair in zip(outcome, scores, strict=True)]
    corners = np.unique(np.concatenate([alarms for alarms, _ in curves]))
    # Just before and after each corner, since a curve may rise straight up there.
    around = (corners[:, None] + [-1e-14, 1e-14]).ravel()
    hits = np.mean([np.interp(around, *curve) for curve in curves], axis=0)
    table = pd.DataFrame({"specificity": 1 - corners.repeat(2), "sensitivity": hits.round(9)})
    return table.drop_duplicates(ignore_index=True)


def confusion(outcome: np.ndarray, called: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """Count people by their class and their call, on average over the repeats."""
    sides = [(classes[1], outcome, called), (classes[0], 1 - outcome, 1 - called)]
    rows = [
        (observed, call, float((are * are_called).sum(axis=1).mean()))
        for observed, are, _ in sides
        for call, _, are_called in sides
    ]
    return pd.DataFrame(rows, columns=["observed", "called", "people"])


def _rates(
    outcome: np.ndarray, called: np.ndarray, groups: np.ndarray, worth: float
) -> Iterator[tuple[str, float, float, float]]:
    """Give Wilson's intervals, in which a group counts once, and repeats add nobody."""
    pairs = [(called, outcome), (1 - called, 1 - outcome)]
    pairs += [(among, right) for right, among in pairs]
    for metric, (right, among) in zip(RATES, pairs, strict=True):
        if not among.any():
            yield metric, np.nan, np.nan, np.nan
            continue
        share = (right * among).sum() / among.sum()
        count = np.mean([np.bincount(groups, each).clip(max=1).sum() for each in among])
        low, high = np.clip(wilson(share, worth * count), 0, 1)
        yield metric, share, low, high


def net_benefits(
    met: np.ndarray, chances: Mapping[str, np.ndarray], groups: np.ndarray
) -> Iterator[tuple[object, ...]]:
    """Yield each strategy's net benefit, and the first one's lead (Vickers and Elkin 2006)."""
    names, without_each = [*chances, CHOOSING_ALL, CHOOSING_NONE], sum_without_each(groups)
    everyone = np.ones(len(met), dtype=bool)
    for threshold in THRESHOLDS:
        chosen = [np.mean(each >= threshold, axis=0) for each in chances.values()]
        worth = np.where(met == 1, 1, -threshold / (1 - threshold))
        gains = np.array([*(share * worth for share in chosen), worth, np.zeros(len(met))])
        benefits = mean_of(gains, everyone, sum_over_people)
        yield threshold, names[0], benefits[0], np.nan, np.nan, np.nan
        leads = mean_of(gains[0] - gains[1:], everyone, without_each)
        for name, benefit, parts in zip(names[1:], benefits[1:], leads, strict=True):
            lead = benefits[0] - benefit
            yield threshold, name, benefit, lead, *around(lead, parts)
