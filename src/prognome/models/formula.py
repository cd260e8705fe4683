"""What every fitted model comes down to: weights, forests and a constant."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from prognome.data.features import FeatureMatrix, Layout
from prognome.data.streaming import weighted_sums
from prognome.errors import InputError
from prognome.models.forests import trees
from prognome.models.forests.tree_growth import Trees
from prognome.prepare.step import Use
from prognome.prepare.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees on some columns, by default all, whose mean is multiplied by ``factor``."""

    trees: Trees
    columns: np.ndarray | None = None
    factor: float = 1.0

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return what it adds for each row of ``X``."""
        inputs = X if self.columns is None else X[:, self.columns]
        return self.factor * trees.predict(self.trees, inputs)

    def compact(self) -> "Forest":
        """Keep only the columns that some node reads."""
        splits = self.trees.feature >= 0
        used, feature = np.unique(self.trees.feature[splits]), self.trees.feature.copy()
        feature[splits] = np.searchsorted(used, feature[splits])
        columns = used if self.columns is None else self.columns[used]
        return Forest(self.trees._replace(feature=feature), columns.astype(np.int64), self.factor)


@dataclass(frozen=True, eq=False)
class Logarithms:
    """Weights for the logarithms of some tasks, which are known by their ends and their kinds."""

    ends: list[int]
    kinds: list[str]
    weights: np.ndarray

    def compute(self, X: np.ndarray, alike: tuple[int, ...] = ()) -> FeatureMatrix:
        """Return the logarithms of some people's features; ``alike`` is as ``Layout.spaces``."""
        tasks, apart = tuple(map(slice, [0, *self.ends], self.ends)), tuple(range(len(self.ends)))
        layout = Layout(tasks, alike or apart, apart, tuple(self.kinds))
        logs = FeatureMatrix(X, layout).logarithms()
        if logs is None or logs.values.shape[1] != len(self.weights):
            raise ValueError("'logarithms' does not fit the rest")
        return logs


@dataclass(frozen=True, eq=False)
class Formula:
    """A prediction as ``intercept + X @ weights`` plus any forests and logarithms."""

    n_features: int
    intercept: float = 0.0
    weights: np.ndarray | None = None
    forests: tuple[Forest, ...] = ()
    logarithms: Logarithms | None = None

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict for each row of ``X``, of shape (n_people, n_features)."""
        values = check_array(X, dtype=[np.float64, np.float32])
        if values.shape[1] != self.n_features:
            raise InputError(
                f"The model takes {self.n_features} features; X has {values.shape[1]}."
            )
        return self.apply(values)

    def apply(self, X: np.ndarray, logs: np.ndarray | None = None) -> np.ndarray:
        """Predict from finite features of the right width, and any logarithms already prepared."""
        total = np.full(len(X), self.intercept)
        if self.weights is not None:
            total += weighted_sums(X, self.weights)
        if self.logarithms:
            logs = self.logarithms.compute(X).values if logs is None else logs
            total += weighted_sums(logs, self.logarithms.weights)
        return total + sum(forest.predict(X) for forest in self.forests)

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Predict some of a study's people. Weights are applied to the features where they lie."""
        total = np.full(len(rows), self.intercept)
        if self.weights is not None:
            total += training.weigh(self.weights, rows)
        if self.logarithms and training.logarithms:
            total += training.logarithms.weigh(self.logarithms.weights, rows)
        for forest in self.forests:
            if training.is_plain:
                total += forest.predict(training.features.values)[rows]
            else:
                total += forest.predict(training.prepared(rows))
        return total

    def scaled(self, factor: float, offset: float = 0.0) -> "Formula":
        """Return the formula for ``offset + factor * prediction``."""
        return Formula(
            self.n_features,
            float(offset + factor * self.intercept),
            None if self.weights is None else factor * self.weights,
            tuple(replace(forest, factor=float(factor * forest.factor)) for forest in self.forests),
            self.logarithms and replace(self.logarithms, weights=factor * self.logarithms.weights),
        )

    @property
    def use(self) -> Use:
        """The weights, and the features that some tree reads."""
        read = np.zeros(self.n_features, dtype=bool)
        for forest in self.compact().forests:
            read[forest.columns] = True
        return Use(np.zeros(self.n_features) if self.weights is None else self.weights, read)

    def compact(self) -> "Formula":
        """Let each forest name the columns that it reads."""
        return replace(self, forests=tuple(forest.compact() for forest in self.forests))
