"""The fitted parts of a saved model: one for each number that it predicts."""

from dataclasses import dataclass, field

import numpy as np

from prognome.covariates.model import image_weight
from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine.references import MEAN
from prognome.models.formula import Formula
from prognome.prediction.record import Accuracy
from prognome.prediction.regression import Regression
from prognome.prediction.spread import Spread
from prognome.prepare.step import Cohort, Preparation, Step


@dataclass(frozen=True, eq=False)
class Output:
    """How one output of the target is predicted, in its own units.

    Attributes
    ----------
    steps, log_steps : list of Step
        For the features, and for any logarithms of them.
    formula : Formula
        For features that have been through the steps.
    mean : float
    comparators : dict of Regression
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
        forms, added = [preparation], np.full(len(usable), np.nan)
        if self.formula.logarithms:
            logs = self.formula.logarithms.compute(features.values, features.layout.spaces)
            forms.append(Preparation(Cohort(logs, design, people.table), self.log_steps))
        # One at a time, so that not even a last digit depends on who else is there.
        for row in np.flatnonzero(usable)[:, None]:
            weight = image_weight(
                preparation.cohort.covariates[row], self.rotation, self.covariance
            )
            added[row] = weight * (
                self.formula.apply(*(form.whole(row) for form in forms)) - self.mean
            )
        return [found[covariate_model] + added, *found.values()]


@dataclass(frozen=True, eq=False)
class TrialModel:
    """What a model needs to predict under each arm of a trial.

    Attributes
    ----------
    names : pair of str
        Of the control, and of the treatment.
    share : float
        Of the training people who were treated.
    outputs : list of Output
        For the benefit, and for the outcome with the arms in that proportion.
    margins : list of ndarray
        For each arm, as in ``Predictor.margins``.
    chance_curves : list of list of ndarray
        For each arm, a curve for each of the outcome's criteria.
    effects : dict of Accuracy
        The rows of the study's ``effects.tsv``.
    spreads : dict of Spread
        For each arm whose errors were uneven or skewed.
    class_curves : ndarray or None
        For classes, each arm's curve. A model of format 3 has none.
    same_benefit : float or None
        The average effect, if the trial had no finding. It then stands in for everyone's benefit.
    """

    names: tuple[str, str]
    share: float
    outputs: list[Output]
    margins: list[np.ndarray]
    chance_curves: list[list[np.ndarray]]
    effects: dict[str, Accuracy]
    spreads: dict[str, Spread] = field(default_factory=dict)
    class_curves: np.ndarray | None = None
    same_benefit: float | None = None
