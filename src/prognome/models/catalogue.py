"""The models that a study file can name."""

from collections.abc import Callable
from functools import partial

from prognome.models.base import BatchRegressor
from prognome.models.forest import RandomForest
from prognome.models.ridge_cpm import RidgeCPM
from prognome.models.stepwise_bagging import StepwiseBagging
from prognome.models.svm import LinearSVM

MODELS: dict[str, Callable[[], BatchRegressor]] = {
    "ridge-cpm": RidgeCPM,
    "rf": partial(RandomForest, importance=False),
    "svm": LinearSVM,
    "rf-rf": partial(StepwiseBagging, max_features=1 / 3, stepwise=False, bias_correction=False),
    "rf-b": partial(StepwiseBagging, stepwise=False, bias_correction=False),
    "rf-bs": partial(StepwiseBagging, bias_correction=False),
    "rf-bs-bc": StepwiseBagging,
}

# The slides' proposed method comes first, because the first model is the primary analysis.
SIX_METHODS = ("rf-bs-bc", "rf", "svm", "rf-rf", "rf-b", "rf-bs")
