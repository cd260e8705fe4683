"""Predict behaviour and treatment response from brain images."""

from importlib import import_module
from typing import Any

from prognome.version import __version__

# Names load on first use, so that the command answers before scikit-learn is imported.
_HOMES = {
    "CPM": "models.linear.summed_edges",
    "BatteryRidge": "models.linear.battery_ridge",
    "ClassTarget": "targets.classes",
    "ChangeTarget": "targets.change",
    "DataWarning": "errors",
    "Dataset": "data.dataset",
    "Design": "engine.design",
    "EdgeSpace": "data.spaces",
    "InputError": "errors",
    "IterativePCAImputer": "imputers.iterative_pca",
    "LatentTarget": "targets.latent",
    "LinearSVM": "models.linear.svm",
    "MeasureTarget": "targets.measure",
    "MissForest": "imputers.miss_forest",
    "Missingness": "simulation.missingness",
    "RandomForest": "models.forests.forest",
    "ResponseBlend": "models.response_blend",
    "RidgeCPM": "models.linear.ridge_cpm",
    "Runner": "engine.runner",
    "StepwiseBagging": "models.forests.stepwise_bagging",
    "VoxelSpace": "data.spaces",
    "evaluate": "inference.evaluate",
    "load_model": "storage.model_file.saving",
    "load_new_people": "study.new_people",
    "predict": "prediction.predict",
    "save_model": "storage.model_file.saving",
    "train": "prediction.training",
    "load_study": "study.load",
    "simulate": "simulation.simulate",
    "write_report": "report.writing",
}

__all__ = ["__version__", "plotting", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "plotting":
        return import_module("prognome.plotting")
    if name not in _HOMES:
        raise AttributeError(f"module 'prognome' has no attribute '{name}'")
    return getattr(import_module(f"prognome.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
