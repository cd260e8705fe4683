"""What every fitted model comes down to: weights, forests and a constant."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from prognome.data.streaming import weighted_sums
from prognome.errors import InputError
from prognome.models.forests import trees
from prognome.models.forests.tree_parts import Trees
from prognome.prepare.step import Use


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees on some columns, by default all, whose mean is multiplied by ``factor``."""

    trees: Trees
    columns: np.ndarray | None = None
    factor: float = 1.0

    def compact(self) -> "Forest":
        """Keep only the columns that some node reads."""
        splits = self.trees.feature >= 0
        used, feature = np.unique(self.trees.feature[splits]), self.trees.feature.copy()
        feature[splits] = np.searchsorted(used, feature[splits])
        columns = used if self.columns is None else self.columns[used]
        return Forest(self.trees._replace(feature=feature), columns.astype(np.int64), self.factor)


@dataclass(frozen=True, eq=False)
class Formula:
    """A prediction as ``intercept + X @ weights`` plus some forests. It holds no training rows."""

    n_features: int
    intercept: float = 0.0
    weights: np.ndarray | None = None
    forests: tuple[Forest, ...] = ()

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict for each row of ``X``, of shape (n_people, n_features)."""
        values = check_array(X, dtype=[np.float64, np.float32])
        if values.shape[1] != self.n_features:
            raise InputError(
                f"The model takes {self.n_features} features; X has {values.shape[1]}."
            )
        return self.apply(values)

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Predict from an array that is known to be finite and of the right width."""
        total = np.full(len(X), self.intercept)
        if self.weights is not None:
            total += weighted_sums(X, self.weights)
        for forest in self.forests:
            inputs = X if forest.columns is None else X[:, forest.columns]
            total += forest.factor * trees.predict(forest.trees, inputs)
        return total

    def scaled(self, factor: float, offset: float = 0.0) -> "Formula":
        """Return the formula for ``offset + factor * prediction``."""
        return Formula(
            self.n_features,
            float(offset + factor * self.intercept),
            None if self.weights is None else factor * self.weights,
            tuple(replace(forest, factor=float(factor * forest.factor)) for forest in self.forests),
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
