"""What is read from a result with several outputs, such as classes, that are tested apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA


class Explained(NamedTuple):
    """A key of ``Evaluation.importance``, and its class if there are several."""

    key: str
    output: str


def explained(result: Evaluation, model: str | None = None) -> list[Explained]:
    """Return what a model learned, by default the first. The class with the best AUC leads."""
    keys = result.importance_keys
    model = model or next((name for name, _ in keys.values()), None)
    found = [Explained(key, output) for key, (name, output) in keys.items() if name == model]
    scores = result.of_main(result.scores).set_index("metric")["value"].fillna(0).round(6)
    return sorted(found, key=lambda each: -scores.get(f"auc ({each.output})", 0))


def pairs_shown(result: Evaluation) -> list[str]:
    """Name the AUCs of the pairs of classes that the verdict says are told apart."""
    if result.prognosis.finding != "supported":
        return []
    names, setup = result.target.family.contrasts, result.setup
    p = result.of_main(result.significance).set_index("metric")["p_familywise"].reindex(names)
    values = result.scores.pivot(index="model", columns="metric", values="value")[names]
    chances = [result.target.metrics[name].chance for name in names]
    least = np.fmax(values.loc[setup.references.nested].max(), chances)
    return list(p.index[(p <= ALPHA) & (values.loc[setup.models[0]] > least)])


def confusion_matrix(calls: pd.DataFrame) -> pd.DataFrame:
    """Lay out one model's rows of the table ``confusion``: true classes by calls."""
    names = calls["observed"].unique()
    return calls.pivot(index="observed", columns="called", values="people").loc[names, names]
