"""Predict behaviour and treatment response from brain images."""

from importlib import import_module
from typing import Any

from prognome.version import __version__

# Names load on first use, so that the command answers before scikit-learn is imported.
_HOMES = {
    "CPM": "models.summed_edges",
    "BatteryRidge": "models.battery_ridge",
    "ClassTarget": "targets.classes",
    "ChangeTarget": "targets.change",
    "DataWarning": "errors",
    "Dataset": "data.dataset",
    "Design": "evaluation.design",
    "EdgeSpace": "data.spaces",
    "InputError": "errors",
    "IterativePCAImputer": "imputers.iterative_pca",
    "LatentTarget": "targets.latent",
    "LinearSVM": "models.svm",
    "MeasureTarget": "targets.measure",
    "MissForest": "imputers.miss_forest",
    "Missingness": "simulation.missingness",
    "RandomForest": "models.forest",
    "ResponseBlend": "models.response_blend",
    "RidgeCPM": "models.ridge_cpm",
    "Runner": "evaluation.runner",
    "StepwiseBagging": "models.stepwise_bagging",
    "VoxelSpace": "data.spaces",
    "evaluate": "evaluation.evaluate",
    "load_model": "io.model_file.saving",
    "load_new_people": "study.new_people",
    "predict": "prediction.predict",
    "save_model": "io.model_file.saving",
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
