"""How well chances sort people: ROC curves, the calls at one cut, and decision curves."""

import numpy as np
import pandas as pd

from prognome.engine.references import MEAN
from prognome.inference.scoring import Scored
from prognome.stats.classification import class_tables, net_benefits

_OF_DECISIONS = ["event", "threshold", "strategy", "net_benefit", "lead", "lead_low", "lead_high"]


def event_tables(
    scored: Scored, *, cross_validated: bool, intervals: bool = True
) -> dict[str, pd.DataFrame]:
    """Return the decision curve of every event, and the tables of :func:`class_tables` of the first."""
    tables, rows = dict[str, pd.DataFrame](), []
    for event, met, chances, groups in scored.by_event():
        usual = chances.pop(MEAN)
        if event == scored.target.family.events[0]:
            given = met, chances, usual, groups, event.classes
            tables = class_tables(*given, cross_validated=cross_validated, intervals=intervals)
        rows += [(event.name, *row) for row in net_benefits(met[0], chances, groups)]
    curve = pd.DataFrame(rows, columns=_OF_DECISIONS)
    if not intervals:
        curve[["lead_low", "lead_high"]] = np.nan
    return tables | {"decision_curve": curve}
