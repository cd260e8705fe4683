"""A study's primary analysis, fitted on everyone, with all that it needs to meet new people."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.data.scan_filling import ScanFilling
from prognome.data.spaces import Space
from prognome.errors import InputError
from prognome.evaluation.checks import unusable_scans
from prognome.evaluation.probabilities import probability
from prognome.evaluation.problem import BASELINE, CONFOUNDS, MEAN
from prognome.models.formula import Formula
from prognome.prediction.adjustment import Adjustment
from prognome.prediction.matching import matched
from prognome.prediction.outcome import Outcome
from prognome.prediction.strangeness import Usual


@dataclass(frozen=True)
class Accuracy:
    """One cross-validated figure; None stands for n/a."""

    model: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    p: float | None


@dataclass(frozen=True)
class Record:
    """Where a model came from, and how well it did there."""

    model: str
    imputer: str
    n_trained: int
    n_tested: int
    finding: str
    headline: str
    accuracy: list[Accuracy]
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class Predictor:
    """What :func:`train` returns and ``model.npz`` holds. It has no ids, paths or training rows.

    Attributes
    ----------
    record : Record
    outcome : Outcome
    spaces : dict of str to space
    formula : Formula
        In the outcome's units, for features that are filled and free of the confounds.
    filling : ScanFilling
    adjustment : Adjustment or None
    mean : float
    baseline_line : pair of float, or None
        The intercept and slope of a change on the score before.
    curves : dict of pairs of float
        For classes, each predictor's log odds at the mean, and its slope.
    margins : dict of ndarray
        For the model and for the mean, an interval's half-width at each level.
    usual_scans : list of list of Usual
        By task and trait.
    usual_numbers : dict of Usual
        By column, for the numbers that a prediction reads.
    usual_prediction : Usual
    """

    record: Record
    outcome: Outcome
    spaces: dict[str, Space] = field(repr=False)
    formula: Formula = field(repr=False)
    filling: ScanFilling = field(repr=False)
    adjustment: Adjustment | None = field(repr=False)
    mean: float
    baseline_line: tuple[float, float] | None
    curves: dict[str, tuple[float, float]]
    margins: dict[str, np.ndarray] = field(repr=False)
    usual_scans: list[list[Usual]] = field(repr=False)
    usual_numbers: dict[str, Usual] = field(repr=False)
    usual_prediction: Usual = field(repr=False)

    def predict(self, people: Dataset | ArrayLike) -> np.ndarray:
        """Predict for each person, with NaN for anyone who has no scan or lacks a confound.

        A plain array of features will do if the model has no confounds. For intervals, flags and
        validation, use :func:`prognome.predict`.
        """
        if not isinstance(people, Dataset):
            people = Dataset(np.asarray(people), pd.DataFrame(index=range(len(np.asarray(people)))))
        return self.everything(matched(people, self.spaces, self.formula.n_features))[
            self.record.model
        ]

    def unusable(self, people: Dataset) -> dict[str, np.ndarray]:
        """Mark the people who cannot be given a prediction, under each reason."""
        reasons = unusable_scans(people, fill=True)
        for name in self.adjustment.names if self.adjustment else ():
            if name not in people.table:
                raise InputError(f"The model needs each person's '{name}', which the table lacks.")
            reasons[f"no value for '{name}'"] = people.column(name).isna().to_numpy()
        return reasons

    def everything(self, people: Dataset) -> dict[str, np.ndarray]:
        """Return what the model and each comparator predict, for people in the model's spaces."""
        n, adjustment = len(people.table), self.adjustment
        usable = ~np.any([np.zeros(n, bool), *self.unusable(people).values()], axis=0)
        design = adjustment.design(people) if adjustment else np.empty((n, 0))
        found = {self.record.model: np.full(n, np.nan), MEAN: np.full(n, self.mean)}
        # One at a time, so that not even a last digit depends on who else is there.
        for row in np.flatnonzero(usable):
            found[self.record.model][row] = self._from_scan(people.X[[row]], design[row])
        if adjustment:
            from_confounds = (design * adjustment.of_target).sum(axis=1)
            found[self.record.model] += from_confounds
            found[CONFOUNDS] = self.mean + from_confounds
        if self.baseline_line and (before := self.outcome.before(people)) is not None:
            found[BASELINE] = self.baseline_line[0] + self.baseline_line[1] * before
        return found | {
            name: probability(np.array(curve), found[name] - self.mean)
            for name, curve in self.curves.items()
        }

    def _from_scan(self, values: np.ndarray, design: np.ndarray) -> float:
        values, filling = values.astype(self.filling.means.dtype), self.filling
        absent = FeatureMatrix(values, filling.layout).absent()
        filled = np.where(np.isnan(values), filling.means, values)
        if absent.any():
            everything = np.arange(values.shape[1])
            filled += filling.departures(
                values, np.zeros(1, int), filling.slopes(absent), everything
            )
        if not (adjustment := self.adjustment):
            return float(self.formula.apply(filled)[0])
        # Only the features that trees read are adjusted one by one; the rest, in their sum.
        filled[0, adjustment.features] -= (design[:, None] * adjustment.of_features).sum(axis=0)
        return float(self.formula.apply(filled)[0] - (design * adjustment.of_weighted_sum).sum())
