"""The imputers that a study file can name."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from prognome.imputers.base import BatteryImputer
from prognome.imputers.iterative_pca import IterativePCAImputer
from prognome.imputers.miss_forest import MissForest
from prognome.models.base import as_called
from prognome.text.notes import Note

# None stands for complete cases: nothing is filled, and people without the target do not train.
Imputer: TypeAlias = BaseEstimator | None

IMPUTERS: dict[str, Callable[[], Imputer]] = {
    "complete": lambda: None,
    "mean": SimpleImputer,
    # In a small battery GCV can choose no component even when two scores correlate at .9, and
    # the target would then be filled with its mean.
    "pca": partial(IterativePCAImputer, min_components=1),
    "missforest": MissForest,
}


class Placeholder(BaseEstimator):
    """Stands in where an imputer's values would go unused, and lets the same people train."""

    def fit_transform(self, X: ArrayLike) -> np.ndarray:
        """Put zero for every missing value."""
        return np.nan_to_num(np.asarray(X))


def describe_imputer(imputer: Imputer) -> str:
    """Return a noun phrase for a methods section."""
    if imputer is None:
        return Note("imputer_none")
    if isinstance(imputer, SimpleImputer) and imputer.strategy == "mean":
        return Note("imputer_mean")
    if isinstance(imputer, BatteryImputer):
        return imputer.describe()
    return Note("imputer_other", call=as_called(imputer))
