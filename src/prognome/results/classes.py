"""What is read from a result with several outputs, such as classes, that are tested apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.engine.references import References
from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA, Significance
from prognome.targets.base import Target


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
    values, setup = result.scores.pivot_table("value", "model", "metric"), result.setup
    return contrasts_shown(setup.target, setup.references, values, setup.models[0], result.permuted)


def contrasts_shown(
    target: Target,
    references: References,
    values: pd.DataFrame,
    model: str,
    permuted: Significance | None,
) -> list[str]:
    """Ask of each contrast what a verdict asks, with a p that allows for the others.

    ``values`` are models by metrics.
    """
    return [
        name
        for name in target.family.contrasts
        if permuted
        and permuted.familywise[name][0, 0] <= ALPHA
        and values.loc[model, name]
        > np.fmax(values.loc[references.nested, name].max(), target.metrics[name].chance)
    ]


def confusion_matrix(calls: pd.DataFrame) -> pd.DataFrame:
    """Lay out one model's rows of the table ``confusion``: true classes by calls."""
    names = calls["observed"].unique()
    return calls.pivot(index="observed", columns="called", values="people").loc[names, names]
