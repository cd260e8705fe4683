"""Which features a model used, summed over folds."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prognome.data.features import FeatureMatrix
from prognome.engine.fold_result import Explanation
from prognome.prepare.products import products
from prognome.prepare.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Importance:
    """Selection counts and Haufe patterns of one model, with the first imputer.

    Attributes
    ----------
    frequencies : dict of ndarray
        By stage, the share of all folds in which each feature was kept.
    pattern, pattern_sd : ndarray of shape (n_features,)
        How much a feature differs per SD of the prediction: the mean and SD over one repeat.
    sign_agreement : ndarray of shape (n_features,)
        The share of those folds with the commoner sign, less the share with the other.
    stability_across_folds : float
        The mean correlation of two folds' patterns. Folds share people, so noise scores high.
    stability_across_halves : float
        The mean correlation of the patterns of disjoint halves; about zero for noise.
    """

    frequencies: dict[str, np.ndarray]
    pattern: np.ndarray
    pattern_sd: np.ndarray
    sign_agreement: np.ndarray
    stability_across_folds: float
    stability_across_halves: float

    def of(self, columns: slice) -> "Importance":
        """Keep one task's features."""
        return replace(
            self,
            frequencies={stage: shares[columns] for stage, shares in self.frequencies.items()},
            pattern=self.pattern[columns],
            pattern_sd=self.pattern_sd[columns],
            sign_agreement=self.sign_agreement[columns],
        )

    def table(self) -> pd.DataFrame:
        """Return a row per feature."""
        columns = {f"{stage}_frequency": shares for stage, shares in self.frequencies.items()}
        names = ("pattern", "pattern_sd", "sign_agreement")
        return pd.DataFrame(columns | {name: getattr(self, name) for name in names})


class ImportanceTally:
    """Takes in a model's folds, and then finds all their patterns in one pass over the features."""

    def __init__(self, features: FeatureMatrix) -> None:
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

    def result(self) -> Importance:
        """Sum up."""
        folds, everyone = self._folds or [np.zeros(self._n_people)], TrainingSet(self._features)
        contrasts = np.array([*folds, *self._halves], dtype=everyone.dtype)
        mean, spread, signs = np.empty((3, self._n_features))
        inner, totals = np.zeros((len(contrasts),) * 2), np.zeros(len(contrasts))
        for columns, sums, _ in products(everyone, contrasts, contrasts[:0]):
            patterns = sums.astype(float)
            own = patterns[: len(folds)]
            mean[columns], spread[columns] = own.mean(axis=0), own.std(axis=0)
            signs[columns] = np.abs(np.sign(own).mean(axis=0))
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
        )


def _mean_of_known(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan
