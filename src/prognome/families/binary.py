"""One of two classes. Its one output is the positive class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognome.errors import InputError
from prognome.families.base import Event, Move
from prognome.families.chances import MIN_PER_CLASS, Classes, worth_of_auc, worth_of_mean_rate
from prognome.families.readings import ClassReading
from prognome.stats.calibration import chances, class_curves
from prognome.stats.lines import Line, fit_classes
from prognome.stats.metrics import Metric, Metrics, Total, accuracy, discrimination
from prognome.text.notes import Note

# Without a curve, as in a trial's model of format 3, a score is kept so far from 0 and 1.
LEAST_CHANCE = 0.001


@dataclass(frozen=True)
class Binary(Classes):
    """``classes`` names the negative and then the positive class."""

    classes: Sequence[str] = ()

    metrics = Classes.metrics | {
        "coverage_positive": Metric("Coverage of the positive class"),
        "coverage_negative": Metric("Coverage of the negative class"),
    }
    reading = ClassReading()

    @property
    def events(self) -> list[Event]:
        """The positive class."""
        return [Event(self.outputs[0], 0, self.classes)]

    def calibrate(
        self,
        held_out: np.ndarray,
        truth: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Learn how a score becomes a probability."""
        return class_curves(held_out[..., 0, :], truth[..., 0, :], treated)[..., None, :]

    def flat_curves(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Give everyone the share of the positive class, even where that is 0 or 1."""
        return truth.mean(axis=-1, keepdims=True) * np.array([0, 0, 1, 0])

    def predict(
        self, curves: np.ndarray, scores: np.ndarray, before: np.ndarray, move: Move = np.asarray
    ) -> np.ndarray:
        """Return the probability of the positive class."""
        if not curves.size:
            return scores.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        return move(chances(curves, scores))

    def score(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray, total: Total
    ) -> Metrics:
        """Return AUC, balanced accuracy, the Brier score and its skill."""
        classes, chance, share = (each[..., 0, :] for each in (observed, predicted, usual))
        errors = accuracy(classes, chance, total)
        ranking = discrimination(classes, chance, share, total)
        return ranking | {"brier": errors["mse"], "r2": errors["r2"]}

    def worth(self, metric: str, observed: np.ndarray) -> float:
        """Let a rare class limit AUC and balanced accuracy."""
        counts = np.array([np.sum(observed == 0), np.sum(observed == 1)])
        found = {"auc": worth_of_auc(*counts), "balanced_accuracy": worth_of_mean_rate(counts)}
        return float(found.get(metric, np.inf))

    def least_error(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        """Pool the arms' variances, since one may by luck have no event, and so none."""
        if not (counts := weights != 0).any():
            return 0.0
        pooled = np.mean((residuals[counts] / weights[counts]) ** 2) * np.mean(weights**2)
        return float(np.sqrt(pooled / len(weights)))

    def effective_groups(self, observed: np.ndarray, groups: np.ndarray) -> int:
        """Count those of the rarer class."""
        return min(len(set(groups[observed[0] == code])) for code in (0, 1))

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
        """Keep the classes apart, so that each is covered however rare it is."""
        (errors,) = super().errors(observed, predicted)
        return [np.where(observed[:, 0] == code, errors, np.nan) for code in (0, 1)]

    def limits(
        self, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reach 0 or 1 if that class cannot be ruled out."""
        # A model of format 1 has one margin. A class with too few people is always allowed.
        below, above = np.nan_to_num(margins, nan=1.0) if len(margins) > 1 else [margins[0]] * 2
        (p,), (usual,) = predicted, means
        # So is the class that a person is called.
        low, high = np.where(p <= usual, 0, p - below), np.where(p > usual, 1, p + above)
        return low.clip(0, 1), high.clip(0, 1)

    def covered(
        self, observed: np.ndarray, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Also count each class apart."""
        found = super().covered(observed, predicted, margins, means)
        for name, code in (("positive", 1), ("negative", 0)):
            found[f"coverage_{name}"] = np.where(observed[0] == code, found["coverage"], np.nan)
        return found

    def fit_line(
        self, predicted: np.ndarray, observed: np.ndarray, groups: np.ndarray, *, has_slope: bool
    ) -> tuple[Line, np.ndarray]:
        """Shift and stretch the log odds."""
        return fit_classes(predicted, observed, groups, has_slope=has_slope)

    def check_local(self, observed: np.ndarray, groups: np.ndarray, units: str) -> None:
        """Refuse too few people of one class."""
        if (fewest := self.effective_groups(observed[None], groups)) < MIN_PER_CLASS:
            raise InputError(
                f"Recalibration needs at least {MIN_PER_CLASS} {units} in each class of "
                f"{self.outputs[0]}; the rarer class has {fewest}."
            )

    def expected(self, phrase: str) -> str:
        """Say that it is a chance."""
        return f"the probability of {phrase}"

    def name_metrics(self) -> list[str]:
        """Say that R² is a skill score."""
        return [
            "the area under the ROC curve (AUC)",
            "the balanced accuracy",
            "the Brier score",
            "the Brier skill score (R²)",
        ]

    def explain_scores(self) -> list[str]:
        """Say what AUC and R² are for classes."""
        return [Note("auc_explained")]
