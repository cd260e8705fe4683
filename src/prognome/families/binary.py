"""One of two classes. Models learn it as 0 or 1, and a curve turns their scores into chances."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from prognome.errors import InputError
from prognome.families.base import Event, Family, Move
from prognome.families.readings import ClassReading
from prognome.imputers.catalogue import Imputer
from prognome.stats.calibration import chances, class_curves, logistic
from prognome.stats.estimates import Estimate, Jackknifed, wilson
from prognome.stats.lines import Line, fit_classes
from prognome.stats.metrics import BRIER, COMMON, Metric, Metrics, Total, accuracy, discrimination
from prognome.text.notes import Note

MIN_PER_CLASS = 3
# Without a curve, as in a trial's model of format 3, a score is kept so far from 0 and 1.
LEAST_CHANCE = 0.001


@dataclass(frozen=True)
class Binary(Family):
    """``classes`` names the negative and then the positive class."""

    classes: Sequence[str] = ()

    metrics = COMMON | {
        "auc": Metric("AUC", "share", ranks=True, chance=0.5),
        "auc_added": Metric("Added AUC", models_only=True),
        "auc_lead": Metric("Difference in AUC"),
        "balanced_accuracy": Metric("Balanced accuracy", "share"),
        "brier": BRIER,
        "coverage_positive": Metric("Coverage of the positive class"),
        "coverage_negative": Metric("Coverage of the negative class"),
    }
    leading_metrics = ("auc", "balanced_accuracy", "brier")
    error_metric = "brier"
    takes_classifiers = True
    reading = ClassReading()

    @property
    def events(self) -> list[Event]:
        """The positive class."""
        return [Event(self.outputs[0], 0, self.classes)]

    def check_imputers(self, imputers: Iterable[Imputer]) -> None:
        """Refuse them all."""
        if any(imputer is not None for imputer in imputers):
            raise InputError("A class is never imputed, so the only imputer is 'complete'.")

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

    def calibration_slopes(
        self, observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Regress on the log odds."""
        return super().calibration_slopes(observed, logit(predicted.clip(1e-9, 1 - 1e-9)), groups)

    def _regress(self, design: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        line = logistic(design, y, np.zeros(2), np.full(2, 1e-6))
        fitted = expit(design @ line)
        return line, fitted, fitted * (1 - fitted)

    def least_error(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        """Pool the arms' variances, since one may by luck have no event, and so none."""
        if not (counts := weights != 0).any():
            return 0.0
        pooled = np.mean((residuals[counts] / weights[counts]) ** 2) * np.mean(weights**2)
        return float(np.sqrt(pooled / len(weights)))

    def estimate(self, metric: str, figure: Jackknifed, observed: np.ndarray) -> Estimate:
        """Let AUC's interval leave out 0.5 only if the Mann-Whitney test does too.

        The few people of a rare class may lie close together by luck, and deceive the jackknife.
        """
        found = super().estimate(metric, figure, observed)
        if metric != "auc" or np.isnan(found.low):
            return found
        count, positive = observed.size, observed.sum()
        # A share of so many people has the variance that AUC has by chance.
        low, high = wilson(found.value, 3 * positive * (count - positive) / (count + 1))
        return Estimate(found.value, min(found.low, low), max(found.high, high))

    def effective_groups(self, observed: np.ndarray, groups: np.ndarray) -> int:
        """Count those of the rarer class."""
        return min(len(set(groups[observed == code])) for code in (0, 1))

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
        if (fewest := self.effective_groups(observed, groups)) < MIN_PER_CLASS:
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

    def describe_intervals(self) -> list[str]:
        """Name those of the rates."""
        return [Note("wilson_for_rates")]

    def explain_scores(self) -> list[str]:
        """Say what AUC and R² are for classes."""
        return [Note("auc_explained")]

    def name_outcome(self, phrase: str, column: str) -> str:
        """Leave out the positive class, which the methods name later."""
        return column

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Say that it is a probability, and that nothing was done about a rare class."""
        imbalance = Note("classes_unweighted", is_training=is_training)
        return {"13": imbalance, "15": Note("output_is_probability")}
