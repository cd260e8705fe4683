"""The models that a study file can name."""

from collections.abc import Callable
from functools import partial

from prognome.models.base import Model
from prognome.models.forests.forest import RandomForest, StepwiseBagging
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.stacked_ridge import BatteryRidge, StackedRidge
from prognome.models.linear.summed_edges import CPM, MaskCPM
from prognome.models.linear.svm import LinearSVM
from prognome.models.response_blend import ResponseBlend

MODELS: dict[str, Callable[[], Model]] = {
    "ridge": StackedRidge,
    "ridge-cpm": RidgeCPM,
    "battery-ridge": BatteryRidge,
    "cpm": CPM,
    "cpm-positive": partial(CPM, network="positive"),
    "cpm-negative": partial(CPM, network="negative"),
    "mask": MaskCPM,
    "blend": ResponseBlend,
    "rf": partial(RandomForest, importance=False),
    "svm": LinearSVM,
    "rf-rf": partial(StepwiseBagging, max_features=1 / 3, stepwise=False, bias_correction=False),
    "rf-b": partial(StepwiseBagging, stepwise=False, bias_correction=False),
    "rf-bs": partial(StepwiseBagging, bias_correction=False),
    "rf-bs-bc": StepwiseBagging,
}

SIX_METHODS = ("rf", "svm", "rf-rf", "rf-b", "rf-bs", "rf-bs-bc")
