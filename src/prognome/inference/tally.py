"""What the models used: their patterns, their selections and the people's network strengths."""

from collections import defaultdict

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine.fold_result import Explanation, FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.prepare.training_set import TrainingSet, products
from prognome.results.records import Importance


class ImportanceTally:
    """Takes in a model's folds, and then finds all their patterns in one pass over the features."""

    def __init__(self, dataset: Dataset, features: FeatureMatrix) -> None:
        self._dataset = dataset
        self._features, self._n_fits = features, 0
        self._n_people, self._n_features = features.values.shape
        self._counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(self._n_features))
        self._folds: list[np.ndarray] = []
        self._halves: list[np.ndarray] = []

    def add(self, explanation: Explanation) -> None:
        """Take in one fold's model."""
        self._n_fits += 1
        for stage, columns in explanation.selections.items():
            self._counts[stage][columns] += 1
        if explanation.contrast is not None:
            self._folds.append(explanation.contrast)

    def add_half(self, contrast: np.ndarray | None) -> None:
        """Take in a model of half the cohort; the next call brings the other half."""
        self._halves.append(np.zeros(self._n_people) if contrast is None else contrast)

    def result(self, consensus: float = 0.5) -> Importance:
        """Sum up."""
        folds, everyone = self._folds or [np.zeros(self._n_people)], TrainingSet(self._features)
        contrasts = np.array([*folds, *self._halves], dtype=everyone.dtype)
        mean, spread, signs = np.empty((3, self._n_features))
        inner, totals = np.zeros((len(contrasts),) * 2), np.zeros(len(contrasts))
        # Otherwise the measures with the largest numbers would always lead.
        by_task, scales = self._dataset.scales(), np.ones(self._n_features)
        for name, _, task in self._dataset.tasks():
            scales[task] = by_task.get(name, 1)
        for columns, sums, _ in products(everyone, contrasts, contrasts[:0]):
            patterns = sums * scales[columns]
            of_folds = patterns[: len(folds)]
            mean[columns], spread[columns] = of_folds.mean(axis=0), of_folds.std(axis=0)
            signs[columns] = np.abs(np.sign(of_folds).mean(axis=0))
            inner += patterns @ patterns.T
            totals += patterns.sum(axis=1)
        inner -= np.outer(totals, totals) / self._n_features
        lengths = np.sqrt(np.where(inner.diagonal() > 0, inner.diagonal(), np.nan))
        correlations = inner / np.outer(lengths, lengths)
        return Importance(
            {stage: counts / self._n_fits for stage, counts in self._counts.items()},
            mean,
            spread,
            signs,
            _mean_of_known(correlations[np.triu_indices(len(folds), k=1)]),
            _mean_of_known(correlations.diagonal(1)[len(folds) :: 2]),
            consensus,
        )


def _mean_of_known(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


class Tally:
    """Takes in every model's folds of the observed scores, with the first imputer."""

    def __init__(self, problem: Problem) -> None:
        self._ids = problem.dataset.ids
        self._models = [name for model in problem.models for name in problem.explained(model)]
        self.importance = {
            name: ImportanceTally(problem.dataset, problem.features) for name in self._models
        }
        self._folds: dict[str, list[dict[str, object]]] = {name: [] for name in self._models}
        self._people: dict[str, list[dict[str, object]]] = {name: [] for name in self._models}

    def add(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        """Take in one fold. ``repeat`` counts from 0."""
        for name, explanation in result.explanations.items():
            self.importance[name].add(explanation)
            place = {"model": name, "repeat": repeat + 1, "fold": fold.number + 1}
            counts = {f"n_{stage}": len(kept) for stage, kept in explanation.selections.items()}
            if counts:
                self._folds[name].append({**place, **explanation.choices, **counts})
            if strengths := explanation.strengths:
                self._people[name] += [
                    {**place, "participant_id": str(self._ids[fold.test[person]])}
                    | {sign: sums[person] for sign, sums in strengths.items()}
                    | {f"n_{sign}": counts[f"n_{sign}"] for sign in strengths}
                    for person in np.flatnonzero(~np.isnan(result.observed[0, 0, 0, 0]))
                ]

    def add_half(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        """Take the patterns from the first fold of a cross-validation of half the cohort."""
        for name, importance in self.importance.items() if fold.number == 0 else ():
            explanation = result.explanations.get(name)
            importance.add_half(explanation.contrast if explanation else None)

    def selection(self) -> pd.DataFrame:
        """Return a row per model and fold: its threshold, and how many features it kept."""
        table = pd.DataFrame([row for rows in self._folds.values() for row in rows])
        return table[sorted(table, key=lambda name: name.startswith("n_"))]

    def strengths(self) -> pd.DataFrame:
        """Return a row per summed-edge model, repeat and held-out person."""
        return pd.DataFrame([row for rows in self._people.values() for row in rows])
