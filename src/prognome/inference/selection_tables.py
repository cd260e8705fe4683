"""What the models selected in each fold, and the held-out people's network strengths."""

import numpy as np
import pandas as pd

from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.summed_edges import CPM


class SelectionTally:
    """Takes in the folds of the observed scores, with the first imputer."""

    def __init__(self, problem: Problem) -> None:
        self._ids, self._models = problem.dataset.ids, list(problem.models)
        self._folds: dict[str, list[dict[str, object]]] = {name: [] for name in self._models}
        self._people: dict[str, list[dict[str, object]]] = {name: [] for name in self._models}

    def add(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        """Take in one fold. ``repeat`` counts from 0."""
        for name, explanation in result.explanations.items():
            place = {"model": name, "repeat": repeat + 1, "fold": fold.number + 1}
            counts = {f"n_{stage}": len(kept) for stage, kept in explanation.selections.items()}
            if counts:
                self._folds[name].append({**place, **explanation.choices, **counts})
            if strengths := explanation.strengths:
                self._people[name] += [
                    {**place, "participant_id": str(self._ids[fold.test[person]])}
                    | {sign: sums[person] for sign, sums in strengths.items()}
                    | {f"n_{sign}": counts[f"n_{sign}"] for sign in strengths}
                    for person in np.flatnonzero(~np.isnan(result.truth[0]))
                ]

    def selection(self) -> pd.DataFrame:
        """Return a row per model and fold: its threshold, and how many features it kept."""
        table = pd.DataFrame([row for rows in self._folds.values() for row in rows])
        return table[sorted(table, key=lambda name: name.startswith("n_"))]

    def strengths(self) -> pd.DataFrame:
        """Return a row per summed-edge model, repeat and held-out person."""
        return pd.DataFrame([row for rows in self._people.values() for row in rows])


def describe_consensus(problem: Problem) -> list[str]:
    """Define the consensus network for a methods section, if any model has one."""
    names = [name for name, model in problem.models.items() if isinstance(model, CPM | RidgeCPM)]
    if not names or not any(space.kind == "edge" for space in problem.dataset.spaces.values()):
        return []
    of_models = f" of {joined(names)}" if len(problem.models) > 1 else ""
    return [
        f"The consensus edges{of_models} were those selected in at least "
        f"{100 * problem.design.consensus:g}% of all folds."
    ]
