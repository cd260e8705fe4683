"""A study's primary analysis, fitted on everyone, with all that it needs to meet new people."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prognome.covariates.model import image_weight
from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.data.spaces import Space
from prognome.engine.calibration import probability
from prognome.engine.checks import unusable_scans
from prognome.engine.comparators import MEAN
from prognome.errors import InputError
from prognome.models.formula import Formula
from prognome.prediction.adjustment import Adjustment
from prognome.prediction.margins import Margins
from prognome.prediction.matching import matched
from prognome.prediction.outcome import Outcome
from prognome.prediction.regression import Regression
from prognome.prediction.sites import Sites
from prognome.prediction.strangeness import Scatter, Usual
from prognome.prepare.gaps import ScanFilling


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
        In the outcome's units, for features that are filled and free of the covariates.
    filling : ScanFilling
    adjustment : Adjustment or None
    mean : float
    comparators : dict of Regression
        The models without images, other than the mean.
    curves : dict of pairs of float
        For classes, each model's log odds at the mean, and its slope.
    margins, new_site_margins : dict of Margins
        For the model and for the mean. The second is empty if no site could be left out.
    sites : Sites or None
    scatters : list of Scatter
        By task.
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
    comparators: dict[str, Regression] = field(repr=False)
    curves: dict[str, tuple[float, float]]
    margins: dict[str, Margins] = field(repr=False)
    new_site_margins: dict[str, Margins] = field(repr=False)
    sites: Sites | None
    scatters: list[Scatter] = field(repr=False)
    usual_scans: list[list[Usual]] = field(repr=False)
    usual_numbers: dict[str, Usual] = field(repr=False)
    usual_prediction: Usual = field(repr=False)

    @property
    def rival(self) -> Regression | None:
        """The comparator that is part of the model."""
        return self.comparators[self.adjustment.comparator] if self.adjustment else None

    def predict(self, people: Dataset | ArrayLike) -> np.ndarray:
        """Predict for each person, with NaN for anyone who has no scan or lacks a confound.

        A plain array of features will do if the model reads no column. For intervals, flags and
        validation, use :func:`prognome.predict`.
        """
        if not isinstance(people, Dataset):
            people = Dataset(np.asarray(people), pd.DataFrame(index=range(len(np.asarray(people)))))
        return self.predict_all(matched(people, self.spaces, self.formula.n_features))[
            self.record.model
        ]

    def unusable(self, people: Dataset) -> dict[str, np.ndarray]:
        """Mark the people who cannot be given a prediction, under each reason."""
        reasons = unusable_scans(people, fill=True)
        if rival := self.rival:
            if lacking := [name for name in rival.names if name not in people.table]:
                raise InputError(
                    f"The model needs each person's '{lacking[0]}', which the table lacks."
                )
            for name in rival.required:
                reasons[f"no value for '{name}'"] = people.column(name).isna().to_numpy()
        return reasons

    def predict_all(self, people: Dataset) -> dict[str, np.ndarray]:
        """Return what the model and each comparator predict, for people in the model's spaces."""
        n, name = len(people.table), self.record.model
        usable = ~np.any([np.zeros(n, bool), *self.unusable(people).values()], axis=0)
        design = self.rival.design(people) if self.rival else np.empty((n, 0))
        found = {name: np.full(n, np.nan), MEAN: np.full(n, self.mean)}
        found |= {each: regression.predict(people) for each, regression in self.comparators.items()}
        # One at a time, so that not even a last digit depends on who else is there.
        for row in np.flatnonzero(usable):
            found[name][row] = self._from_scan(people.X[[row]], design[row])
            if adjustment := self.adjustment:
                (weight,) = image_weight(design[[row]], adjustment.rotation, adjustment.covariance)
                from_images = weight * (found[name][row] - self.mean)
                found[name][row] = found[adjustment.comparator][row] + from_images
        return found | {
            each: probability(np.array(curve), found[each] - self.mean)
            for each, curve in self.curves.items()
        }

    def interval(
        self, name: str, people: Dataset, predicted: np.ndarray, place: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return everyone's limits under the model or the mean, at one of the levels kept."""
        usual = wider = self.margins[name]
        is_new = np.zeros(len(predicted), dtype=bool)
        if self.sites and self.new_site_margins:
            is_new, wider = self.sites.are_new(people), self.new_site_margins[name]
        low = predicted - np.where(is_new, wider.below[place], usual.below[place])
        high = predicted + np.where(is_new, wider.above[place], usual.above[place])
        if not self.outcome.classes:
            return low, high
        # The class that a person is called is never ruled out.
        low, high = (
            np.where(predicted <= self.mean, 0, low),
            np.where(predicted > self.mean, 1, high),
        )
        return low.clip(0, 1), high.clip(0, 1)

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
