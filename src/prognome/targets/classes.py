"""One of two classes as the target, such as responder or diagnosis."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import rankdata

from prognome.covariates.model import holds_numbers
from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.errors import InputError, counted, listed
from prognome.imputers.catalogue import Imputer
from prognome.targets.base import Keys, Target
from prognome.targets.chances import METHOD, chances, fit_chances
from prognome.targets.codes import choose_two
from prognome.targets.metrics import COMMON, Metric, Metrics, Total, sum_over_people
from prognome.targets.records import FoldOutcome, Scoring

MIN_PER_CLASS = 3
_NEGATIVE = re.compile(
    r"no|n|false|absent|neg.*|non.*|not.*|un.*|controls?|ctl|ctrl|healthy.*|normal.*|.*typical.*"
    r"|cn|hc|nc|nt|tc|td|tdc",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ClassTarget(Target):
    """Predict the probability of one of two classes.

    Models learn the class as 0 or 1, and a logistic curve fitted to held-out training people turns
    their scores into probabilities. People whose class is missing are not used.

    Parameters
    ----------
    column : str
        Has two distinct values, numbers or text.
    positive : str or number, optional
        The class that counts as 1. By default it is the one that does not read like "no" or
        "control", or else the greater.
    """

    column: str
    positive: str | float | None = None
    classes: Sequence[str] = field(default=(), repr=False)  # once settled: negative, then positive
    kind, is_class = "classes", True
    metrics = COMMON | {
        "auc": Metric("AUC", "share", ranks=True, chance=0.5),
        "auc_lead": Metric("Difference in AUC"),
        "balanced_accuracy": Metric("Balanced accuracy", "share"),
        "brier": Metric("Brier score", "error"),
        "coverage_positive": Metric("Coverage of the positive class"),
        "coverage_negative": Metric("Coverage of the negative class"),
    }
    leading_metrics, shown_metrics, error_metric = (
        ("auc", "balanced_accuracy", "brier"),
        (),
        "brier",
    )

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take a ``measure`` that holds text or just two values."""
        if dataset is None or not (name := keys["measure"]) or name in keys["quantities"]:
            return None
        column = dataset.column(name)
        is_text = column.notna().any() and not pd.api.types.is_numeric_dtype(column)
        if not (is_text or column.nunique() == 2 or keys["positive"] is not None):
            return None
        if keys["auxiliary"] and keys["is_alone"]:
            raise InputError(f"'{name}' holds classes, which take no 'auxiliary'.")
        return cls(name, keys["positive"]).settled(dataset)

    @property
    def label(self) -> str:
        """The column, and the class once it is settled."""
        return (
            self.column if self.positive is None else f"{self.column} = {level_text(self.positive)}"
        )

    @property
    def measures(self) -> tuple[str, ...]:
        """The column."""
        return (self.column,)

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Name both classes as the table spells them."""
        column = dataset.column(self.column)
        levels = list(map(level_text, sorted(column.dropna().unique())))
        if len(levels) > 2 and self.positive is not None and holds_numbers(column):
            raise InputError(
                f"'{self.column}' holds {len(levels)} different numbers, and not two classes. If "
                "it is a score, remove 'positive'. If a value means \"not measured\", list it "
                f"under 'missing'. {choose_two(column, dataset)}"
            )
        if len(levels) != 2:
            raise InputError(
                f"'{self.column}' must hold numbers or two classes; it holds {listed(levels)}. "
                "List any value that means \"not measured\" under 'missing'."
                + (f" {choose_two(column, dataset)}" if levels[2:] else "")
            )
        positive = min(levels[::-1], key=lambda level: bool(_NEGATIVE.fullmatch(level)))
        if self.positive is not None:
            if (code := level_codes(pd.Series([self.positive]), levels)[0]) < 0:
                raise InputError(
                    f"'positive' is {self.positive!r}, but '{self.column}' holds {listed(levels)}."
                )
            positive = levels[code]
        return replace(self, positive=positive, classes=sorted(levels, key=positive.__eq__))

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's class as 0, 1 or NaN."""
        return self.settled(dataset).observed(dataset).T

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Take the classes as they are."""
        return [FoldOutcome(train[:, 0], test[:, 0], train)] * len(imputers)

    def check_fold(self, train: np.ndarray, n_test: int) -> None:
        """Refuse a training set with too few people of one class."""
        if (fewest := min(np.sum(train == 0), np.sum(train == 1))) < MIN_PER_CLASS:
            raise InputError(
                f"One fold leaves only {counted(fewest, 'person')} of the rarer class of "
                f"'{self.column}' to train on; at least {MIN_PER_CLASS} are needed. More folds "
                "would leave more."
            )

    def fit_curve(self, leads: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Learn how a lead over the training mean becomes a probability."""
        scores = observed[:, 0].mean(axis=-1, keepdims=True) + leads[:, 0]
        curves = class_curves(scores, observed[:, 0])
        curves[:, 0] += curves[:, 1] * observed[:, 0].mean(axis=-1)
        return curves

    def apply_curve(self, curve: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Return the probability of the positive class."""
        return chances(curve[..., None, :], leads)

    def score(self, scoring: Scoring) -> Metrics:
        """Return AUC, balanced accuracy, the Brier score and its skill."""
        found, usual = super().score(scoring), scoring.training_mean[..., 0, :, :]
        ranking = discrimination(*scoring.first, usual, scoring.total)
        return ranking | {"brier": found["mse"], "r2": found["r2"]}

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Refuse another positive class."""
        given = keys["positive"]
        if given is not None and level_codes(pd.Series([given]), self.classes)[0] != 1:
            raise InputError(f"The model predicts {self.label}; 'positive' cannot change that.")
        return super().columns_in(keys)

    def observed(self, people: Dataset) -> np.ndarray:
        """Return everyone's class, and refuse one that is neither of the two."""
        column = people.column(self.column)
        codes = level_codes(column, self.classes)
        if len(strangers := column[column.notna() & (codes < 0)].unique()):
            raise InputError(
                f"'{self.column}' holds {listed(map(level_text, strangers))}; the model knows "
                f"{listed(self.classes)}."
            )
        return np.where(codes < 0, np.nan, codes)[None]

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

    def covered_apart(self, observed: np.ndarray) -> dict[str, np.ndarray]:
        """Mark each class."""
        return {"coverage_positive": observed == 1, "coverage_negative": observed == 0}

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Name the class that each person is called, and those that are possible."""
        (predicted,), (usual,), *_ = found.values()
        limits = self.limits(predicted[None], margins, usual[:1])
        classes, allowed = np.array(self.classes), np.column_stack([limits[0] <= 0, limits[1] >= 1])
        return {
            "called": pd.Series(classes.take(predicted > usual)).where(~np.isnan(predicted)),
            "possible": [" or ".join(classes[each]) or None for each in allowed],
        }

    def describe(self, battery: np.ndarray) -> list[str]:
        """Count the positive class, and say where probabilities came from."""
        return [
            f"The outcome was binary: {self.column} was {self.classes[1]} (the positive class) in "
            f"{counted(np.sum(battery == 1), 'participant')} and {self.classes[0]} in "
            f"{np.sum(battery == 0):,}.",
            f"Model outputs were converted to probabilities {METHOD}.",
            "To compute sensitivity, specificity and predictive values, a participant was "
            "classified as positive if their probability exceeded the proportion of positives in "
            "the training set.",
        ]

    def explain_scores(self) -> list[str]:
        """Say what AUC and R² are for classes."""
        return [
            "The area under the ROC curve (AUC) is 0.5 for guessing and 1 for a perfect model. The "
            "predictions are probabilities, so their R² is the Brier skill score."
        ]


def class_curves(
    scores: np.ndarray, classes: np.ndarray, treated: np.ndarray | None = None
) -> np.ndarray:
    """Calibrate held-out scores that were learned as 0 or 1, as :func:`fit_chances` does."""
    # As in discriminant analysis, the log odds rise by one over the variance of the errors.
    errors = np.mean((classes - scores) ** 2, axis=-1, keepdims=True)
    errors = np.maximum(errors, 0.05 * classes.var(axis=-1, keepdims=True) + 1e-6)
    curves = fit_chances((scores / errors)[..., None], classes, treated)
    curves[..., 1] /= errors[..., 0] if treated is None else errors
    return curves


def odds_lead(probability: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the log odds less the usual ones, rounded so that ties are exact."""
    return np.asarray(np.round(logit(np.clip(probability, 1e-15, 1 - 1e-15)) - logit(usual), 9))


def called_positive(probability: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return 1 above the usual rate, 0 below it, and a half for a tie."""
    return np.asarray((1 + np.sign(odds_lead(probability, usual))) / 2)


def discrimination(
    classes: np.ndarray, probability: np.ndarray, usual: np.ndarray, total: Total = sum_over_people
) -> Metrics:
    """Return AUC and balanced accuracy, from each person's odds over the ``usual`` ones.

    The training share moves against the test people, so raw probabilities would rank noise below
    chance. Ties count half. AUC is written as a sum over people (DeLong et al. 1988), for the
    jackknife.
    """
    lead = odds_lead(probability, usual)

    def ranks(among: np.ndarray) -> np.ndarray:
        return np.asarray(rankdata(np.where(among, np.nan_to_num(lead), np.inf), axis=-1))

    def mean(terms: np.ndarray, among: np.ndarray, total: Total = total) -> np.ndarray:
        return total(np.where(among, terms + 0 * probability, 0.0)) / total(
            among + 0 * np.nan_to_num(probability)
        )

    positive, negative = classes == 1, classes == 0
    with np.errstate(divide="ignore", invalid="ignore"):
        overall = ranks(positive | negative)
        outranks = (overall - ranks(positive)) / negative.sum(axis=-1, keepdims=True)
        outranked = 1 - (overall - ranks(negative)) / positive.sum(axis=-1, keepdims=True)
        auc = mean(outranks, positive, sum_over_people)[..., None]
        called = called_positive(probability, usual)
        return {
            "auc": mean(outranks, positive) + mean(outranked - auc, negative),
            "balanced_accuracy": (mean(called, positive) + mean(1 - called, negative)) / 2,
        }
