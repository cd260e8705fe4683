"""Which features a model used, summed over folds."""

from collections import defaultdict

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine.fold_result import Explanation
from prognome.prepare.training_set import TrainingSet, products
from prognome.results.records import Importance


class ImportanceTally:
    """Takes in a model's folds, and then finds all their patterns in one pass over the features."""

    def __init__(self, features: FeatureMatrix, dataset: Dataset) -> None:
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
