"""The fitted parts of a saved model: for each number that it predicts, steps and regressions."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from prognome.covariates.coding import Coding, Extra
from prognome.covariates.model import image_weight
from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.data.features import FeatureMatrix
from prognome.engine.fit import Fitted, Lesson, Regressed, has_room
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN, SITE
from prognome.models.formula import Formula
from prognome.prepare.step import MIN_SHARED, Cohort, Preparation, Step
from prognome.prepare.training_set import TrainingSet
from prognome.targets.filling import FoldOutcome


@dataclass(frozen=True, eq=False)
class Regression:
    """``intercept`` plus ``slopes`` on the centred columns of ``coding``, in the outcome's units.

    Attributes
    ----------
    numbers : list of str
    categories : dict of list of str
        Each one's levels, in the order of their codes; blank for those that it does not know.
    optional : list of str
        The columns whose missing values are filled. Without any other there is no prediction.
    coding : Coding
    extras : list of Extra
    means, slopes : list of float
    intercept : float
    limits : pair of float, or None
        Predictions stay between them.
    """

    numbers: list[str]
    categories: dict[str, list[str]]
    optional: list[str]
    coding: Coding
    extras: list[Extra]
    means: list[float]
    slopes: list[float]
    intercept: float
    limits: tuple[float, float] | None

    @classmethod
    def of(cls, problem: Problem, fitted: Regressed, outcome: FoldOutcome) -> "Regression":
        """Put a fit in terms that need no training person."""
        (*_, model, terms, (fit,)), offset, scale = fitted, outcome.offset, outcome.scale
        dataset, columns = problem.dataset, problem.references.columns[fitted.name]
        covariates = problem.covariates.only(columns)
        required = [*problem.design.all_confounds, problem.target.baseline]
        low, high = sorted(float(offset + scale * limit) for limit in fit.limits)
        levels = {
            name: [
                level_text(level) if code in known else ""
                for code, level in enumerate(pd.factorize(dataset.column(name), sort=True)[1])
            ]
            for name, known in zip(covariates.category_names, model.coding.levels, strict=True)
        }
        return cls(
            list(covariates.number_names),
            levels,
            [column for column in columns if column not in required],
            model.coding.only(fit.extras),
            sorted(fit.extras),
            terms.means.tolist(),
            (scale * fit.slopes).tolist(),
            float(offset + scale * fit.intercept),
            (low, high),
        )

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return [*self.numbers, *self.categories]

    @property
    def required(self) -> list[str]:
        """The columns in which a person must have a value."""
        return [name for name in self.names if name not in self.optional]

    def design(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's centred columns. A level that no training person had is missing."""
        codes = np.empty((len(dataset.table), len(self.categories)), dtype=int)
        for place, (name, known) in enumerate(self.categories.items()):
            codes[:, place] = level_codes(dataset.column(name), known)
        plain = self.coding.plain(dataset.scores(self.numbers), codes)
        return np.asarray(np.hstack(self.coding.parts(plain, self.extras)) - self.means)

    def predict(self, dataset: Dataset) -> np.ndarray:
        """Predict for everyone, with NaN for those who lack a value that it needs."""
        if not set(self.names) <= set(dataset.table):
            return np.full(len(dataset.table), np.nan)
        predicted = self.intercept + (self.design(dataset) * self.slopes).sum(axis=1)
        predicted = np.clip(predicted, *self.limits or (-np.inf, np.inf))
        return np.where(dataset.table[self.required].isna().any(axis=1), np.nan, predicted)


@dataclass(frozen=True, eq=False)
class FittedOutput:
    """How one output of the target is predicted, in its own units.

    Attributes
    ----------
    steps, log_steps : list of Step
        For the features, and for any logarithms of them.
    formula : Formula
        For features that have been through the steps.
    mean : float
    references : dict of Regression
        The models without images, other than the mean.
    rotation, covariance : ndarray
        For :func:`prognome.covariates.model.image_weight`.
    """

    steps: list[Step]
    formula: Formula
    mean: float
    references: dict[str, Regression]
    rotation: np.ndarray
    covariance: np.ndarray
    log_steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(cls, problem: Problem, everyone: Fold, outcome: FoldOutcome) -> "FittedOutput":
        """Fit as a fold does, and keep only what names nobody."""
        fitted = Fitted(problem, everyone, [outcome], fewest=MIN_SHARED)
        fits = {each.name: each for each in fitted.references}
        references = {
            name: Regression.of(problem, each, outcome)
            for name, each in fits.items()
            if name not in (MEAN, SITE)  # site alone says nothing at a new site
        }
        contained, mean = fits[problem.references.covariate_model], fits[MEAN].fits[0].intercept
        lesson, (model,) = Lesson(fitted, contained), problem.models.values()
        training = lesson.training
        formula = Formula(training.n_features, mean)
        if has_room(contained.terms):
            formula = lesson.formula(model, mean)
        formula, log_steps = formula.scaled(outcome.scale, outcome.offset).compact(), []
        if formula.logarithms and (logs := training.logarithms):
            log_steps = _shareable(
                logs, Formula(logs.n_features, weights=formula.logarithms.weights)
            )
        mean = float(outcome.offset + outcome.scale * mean)
        weighing = contained.terms.rotation, contained.fits[0].covariance
        return cls(_shareable(training, formula), formula, mean, references, *weighing, log_steps)

    def predict(
        self, people: Dataset, features: FeatureMatrix, usable: np.ndarray, covariate_model: str
    ) -> list[np.ndarray]:
        """Return what the model, the mean and each other reference model predict."""
        found = {MEAN: np.full(len(usable), self.mean)}
        found |= {name: regression.predict(people) for name, regression in self.references.items()}
        design = (
            None if covariate_model == MEAN else self.references[covariate_model].design(people)
        )
        preparation = Preparation(Cohort(features, design, people.table), self.steps)
        views, added = [preparation], np.full(len(usable), np.nan)
        if self.formula.logarithms:
            logs = self.formula.logarithms.compute(features.values, features.layout.spaces)
            views.append(Preparation(Cohort(logs, design, people.table), self.log_steps))
        # One at a time, so that not even a last digit depends on who else is there.
        for row in np.flatnonzero(usable)[:, None]:
            weight = image_weight(
                preparation.cohort.covariates[row], self.rotation, self.covariance
            )
            added[row] = weight * (
                self.formula.apply(*(view.whole(row) for view in views)) - self.mean
            )
        return [found[covariate_model] + added, *found.values()]


def _shareable(training: TrainingSet, formula: Formula) -> list[Step]:
    steps = training.preparation.steps
    return [each.shareable(training.cohort, training.rows, formula.use) for each in steps]
