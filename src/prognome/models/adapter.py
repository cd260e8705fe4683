"""Let any scikit-learn regressor or classifier stand where one of our models does."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from prognome.errors import InputError
from prognome.models.base import Batteries, Model, as_called
from prognome.models.formula import Formula
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import Note


class Adapter(Model):
    """Fits a copy of ``estimator`` on the prepared features, one target at a time."""

    fitted_: Any

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Hand the estimator those people's prepared features."""
        if not len(rows):  # the final fit tests nobody, which scikit-learn refuses
            return np.empty(0)
        return np.ravel(self.fitted_.predict(training.prepared(rows)))

    def selections(self) -> dict[str, np.ndarray]:
        """Return those of a subclass of one of our models."""
        return self.fitted_.selections() if isinstance(self.fitted_, Model) else {}

    def choices(self) -> dict[str, float]:
        """Return those of a subclass of one of our models."""
        return self.fitted_.choices() if isinstance(self.fitted_, Model) else {}

    def formula(self) -> Formula:
        """Refuse, since only the estimator itself knows how it predicts."""
        raise InputError(
            f"Only prognome's own models can be saved without a pickle, not a "
            f"{type(self.estimator).__name__}."
        )

    def describe(self, *, adjusted: bool) -> str:
        """Spell it as it was called."""
        return Note("model_estimator", call=as_called(self.estimator))

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Any) -> None:
        has_groups = training.groups.max() + 1 < training.n_people
        is_search = hasattr(self.estimator, "refit")
        takes_groups = is_search or has_fit_parameter(self.estimator, "groups")
        extra = {"groups": training.groups} if has_groups and takes_groups else {}
        self.fitted_ = clone(self.estimator).fit(training.matrix, y.copy(), **extra)
        self.notes_ += getattr(self.fitted_, "notes_", [])


class ClassifierAdapter(Adapter):
    """Fits a classifier to the classes themselves, and gives its score as a regressor would.

    With covariates, regressors learn what those leave of the class, which is no longer 0 or 1. A
    classifier learns the class from features that have been freed of the covariates.
    """

    def fit_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries
    ) -> Iterator[Self]:
        """Take the classes from the batteries, where they are as they were measured."""
        return self.fit_each(training, np.column_stack([each[:, 0] for each in batteries]))

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Return scores whose mean over the training people is their share of positives."""
        if self.fitted_ is None or not len(rows):
            return np.full(len(rows), self.offset_)
        return self.offset_ + self._scores(training.prepared(rows))

    def describe(self, *, adjusted: bool) -> str:
        """Say that the covariates left only its features."""
        return Note("model_classifier", call=as_called(self.estimator), adjusted=adjusted)

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Any) -> None:
        self.fitted_, self.offset_ = None, float(y.mean())
        if np.ptp(y):  # an inner or a permuted fold may lack a rare class
            super()._learn(training, y.astype(int), shared)
            # Scores are judged against the training share, which moves against the test people.
            # A level that did not move with it, as with balanced weights, would give them away.
            self.offset_ -= float(self._scores(training.matrix).mean())

    def _scores(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self.fitted_, "predict_proba"):
            return np.asarray(self.fitted_.predict_proba(X)[:, 1], dtype=float)
        return np.asarray(expit(np.ravel(self.fitted_.decision_function(X)).astype(float)))


def check_classifiers(
    models: Mapping[str, Model], outcome: str, *, can_serve: bool, lacks_scans: bool
) -> None:
    """Refuse a classifier where it cannot serve."""
    for name, model in models.items():
        if not isinstance(model, ClassifierAdapter):
            continue
        if not can_serve:
            raise InputError(
                f"The model '{name}' is a classifier, but {outcome} is a number, not one of two "
                "classes. Use a regressor, such as StackedRidge(); it serves for both."
            )
        if not any(hasattr(model.estimator, way) for way in ("predict_proba", "decision_function")):
            raise InputError(
                f"The classifier '{name}' has neither predict_proba nor decision_function, so it "
                "cannot rank people or give them a probability. Choose one that has either."
            )
        if lacks_scans:
            raise InputError(
                f"Some people lack a scan, and the classifier '{name}' could learn the class from "
                'who does. Leave them out with missing_scans="exclude", or use a regressor.'
            )


def as_model(estimator: BaseEstimator) -> Model:
    """Wrap what is not ours. A subclass with its own ``fit`` or ``predict`` is not bypassed."""
    if not isinstance(estimator, Model):
        return (ClassifierAdapter if is_classifier(estimator) else Adapter)(estimator)
    methods = (type(estimator).fit, type(estimator).predict)
    is_ours = all(method.__module__.startswith("prognome.") for method in methods)
    return estimator if is_ours else Adapter(estimator)
