"""A saved regression on covariates, which reads new people's columns by name."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.covariates.coding import Coding, Extra
from prognome.covariates.model import CovariateModel, Covariates, Fit, Terms
from prognome.data.dataset import Dataset, level_codes, level_text


@dataclass(frozen=True, eq=False)
class Regression:
    """``intercept`` plus ``slopes`` on the centred columns of ``coding``, in the outcome's units.

    Attributes
    ----------
    numbers : list of str
    categories : dict of list of str
        Each one's levels, in the order of their codes; blank for those that it does not know.
    optional : list of str
        The columns whose gaps are filled. A person who lacks any other gets no prediction.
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
    def of(
        cls,
        dataset: Dataset,
        covariates: Covariates,
        optional: list[str],
        fitted: tuple[CovariateModel, Terms, Fit],
        units: tuple[float, float],
    ) -> "Regression":
        """Put a fit in terms that need no training person. ``units`` are an offset and a scale."""
        (model, terms, fit), (offset, scale) = fitted, units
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
            optional,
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

    def codes(self, dataset: Dataset) -> np.ndarray:
        """Number everyone's categories; -1 is a gap, or a level that no training person had."""
        codes = [
            level_codes(dataset.column(name), known) for name, known in self.categories.items()
        ]
        return np.array(codes, dtype=int).reshape(len(codes), len(dataset.table)).T

    def design(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's centred columns."""
        plain = self.coding.plain(dataset.scores(self.numbers), self.codes(dataset))
        return np.asarray(np.hstack(self.coding.parts(plain, self.extras)) - self.means)

    def predict(self, dataset: Dataset) -> np.ndarray:
        """Predict for everyone, with NaN for those who lack a value that it needs."""
        if not set(self.names) <= set(dataset.table):
            return np.full(len(dataset.table), np.nan)
        predicted = self.intercept + (self.design(dataset) * self.slopes).sum(axis=1)
        predicted = np.clip(predicted, *self.limits or (-np.inf, np.inf))
        return np.where(dataset.table[self.required].isna().any(axis=1), np.nan, predicted)
