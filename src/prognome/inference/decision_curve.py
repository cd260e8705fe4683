"""The net benefit of acting on a model's probabilities (Vickers and Elkin 2006)."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from prognome.engine.references import MEAN
from prognome.inference.scored import Scored, around
from prognome.targets.metrics import mean_of, sum_over_people, sum_without_each

THRESHOLDS = np.arange(1, 20) / 20
EVERYONE, NO_ONE = "everyone", "no one"
_COLUMNS = ["event", "threshold", "strategy", "net_benefit", "lead", "lead_low", "lead_high"]


def decision_curve(scored: Scored) -> pd.DataFrame:
    """Return each strategy's net benefit, and the model's lead over it with a 95% interval.

    The events are response and remission, or the positive one of two classes.
    """
    rows = []
    for event, met, chances in scored.events():
        if (known := ~np.isnan(met + chances[scored.model]).any(axis=0)).any():
            groups = np.unique(scored.groups[known], return_inverse=True)[1]
            theirs = {name: each[:, known] for name, each in chances.items() if name != MEAN}
            rows += [(event, *row) for row in _rows(met[0, known], theirs, groups)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rows(
    met: np.ndarray, chances: Mapping[str, np.ndarray], groups: np.ndarray
) -> Iterator[tuple[object, ...]]:
    names, without_each = [*chances, EVERYONE, NO_ONE], sum_without_each(groups)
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
