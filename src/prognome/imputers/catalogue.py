"""The imputers that a study file can name."""

from collections.abc import Callable

from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from prognome.imputers.iterative_pca import IterativePCAImputer
from prognome.imputers.miss_forest import MissForest

# None stands for complete cases: nothing is filled, and people without the target do not train.
Imputer = BaseEstimator | None

IMPUTERS: dict[str, Callable[[], Imputer]] = {
    "complete": lambda: None,
    "mean": SimpleImputer,
    "pca": IterativePCAImputer,
    "missforest": MissForest,
}
