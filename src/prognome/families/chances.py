"""What all classes share: models learn each as 0 or 1, and curves turn scores into chances."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from prognome.errors import InputError
from prognome.families.base import Family
from prognome.imputers.catalogue import Imputer
from prognome.stats.calibration import logistic
from prognome.stats.metrics import BRIER, COMMON, Metric
from prognome.text.notes import Note

MIN_PER_CLASS = 3
AUC = Metric("AUC", "share", ranks=True, chance=0.5)


@dataclass(frozen=True)
class Classes(Family):
    """Each output is a class."""

    metrics = COMMON | {
        "auc": AUC,
        "auc_added": Metric("Added AUC", models_only=True),
        "auc_lead": Metric("Difference in AUC"),
        "balanced_accuracy": Metric("Balanced accuracy", "share"),
        "brier": BRIER,
    }
    leading_metrics = ("auc", "balanced_accuracy", "brier")
    error_metric = "brier"
    takes_classifiers = True

    def check_imputers(self, imputers: Iterable[Imputer]) -> None:
        """Refuse them all."""
        if any(imputer is not None for imputer in imputers):
            raise InputError("A class is never imputed, so the only imputer is 'complete'.")

    def calibration_slopes(
        self, observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Regress on the log odds."""
        return super().calibration_slopes(observed, logit(predicted.clip(1e-9, 1 - 1e-9)), groups)

    def _regress(self, design: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        line = logistic(design, y, np.zeros(2), np.full(2, 1e-6))
        fitted = expit(design @ line)
        return line, fitted, fitted * (1 - fitted)

    def describe_intervals(self) -> list[str]:
        """Name those of the rates."""
        return [Note("wilson_for_rates")]

    def name_outcome(self, phrase: str, column: str) -> str:
        """Leave out the classes, which the methods name later."""
        return column

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Say that it is a probability, and that nothing was done about a rare class."""
        imbalance = Note("classes_unweighted", is_training=is_training)
        return {"13": imbalance, "15": Note("output_is_probability")}


def worth_of_mean_rate(counts: np.ndarray) -> float:
    """Return the number of people in whom a share varies as the mean of the classes' rates does."""
    return float(np.count_nonzero(counts) ** 2 / np.sum(1 / counts[counts > 0]))


def worth_of_auc(first: Any, second: Any) -> Any:
    """Return the number of people in whom a share varies as two classes' AUC does by chance."""
    return 3 * first * second / (first + second + 1)
