"""Scans on one common scale, and a model that draws further people like those of a pilot."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq

from prognome.data.features import MIXED_UNITS, FeatureMatrix, log_counts
from prognome.data.streaming import centred_copy
from prognome.models.views import table_scales
from prognome.prepare.training_set import TrainingSet


class Scaled(NamedTuple):
    """Centred features, zero where missing. The features are ``centres + values * units``."""

    values: np.ndarray
    centres: np.ndarray
    units: np.ndarray


def scaled(features: FeatureMatrix) -> Scaled:
    """Give every task the same total variance, with counts as log(1 + x) and tables in SDs."""
    layout, values = features.layout, np.array(features.values, order="F")
    tasks = list(zip(layout.tasks, layout.kinds, layout.feature_sets, strict=True))
    for task, kind, _ in tasks:
        if kind == "counts":
            values[:, task] = log_counts(values[:, task])
    values, centres, squares = centred_copy(values, *map(np.arange, values.shape))
    weights = np.ones(len(centres))
    for task, kind, feature_set in tasks:
        if kind == MIXED_UNITS:
            weights[task] /= table_scales(TrainingSet(features), feature_set)
        weights[task] /= np.sqrt(squares[task] @ weights[task] ** 2 / len(values)) or np.inf
    values *= weights.astype(values.dtype)
    return Scaled(values, centres, 1 / np.where(weights > 0, weights, np.inf))


def sum_of_squared_eigenvalues(products: np.ndarray, fixed: np.ndarray) -> float:
    """Estimate it for the population's covariance, without bias, from people's inner products.

    ``fixed`` holds the orthonormal terms that were taken out of the features. Only products of two
    different people are used, so heavy tails do not inflate it. With the constant as the only term,
    this is the estimator of Chen, Zhang and Zhong (2010).
    """
    rest, freedom = np.eye(len(fixed)) - fixed @ fixed.T, len(fixed) - fixed.shape[1]
    lengths, _, rank, _ = np.linalg.lstsq(rest**2, products.diagonal(), rcond=1e-9)
    between = products - (rest * lengths) @ rest
    return float(np.square(between).sum() / (freedom * (freedom + 1) - 2 * rank))


@dataclass(frozen=True)
class ScanModel:
    """Shared components and independent noise, with the spectrum estimated for the population.

    A pilot's own components are too few and too strong, since each also holds some noise. So each
    eigenvalue gives up the same amount to noise, until the sum of squared eigenvalues is the
    population's. That sum is what decides how soon a ridge can learn.

    Attributes
    ----------
    pilot : FeatureMatrix
    expected : ndarray of shape (n_pilot, n_features)
        What each pilot person's covariates predict of their scan.
    components : ndarray of shape (n_components, n_features)
    noise : ndarray of shape (n_features,)
        SDs.
    sizes : ndarray of shape (n_pilot,)
        How far each pilot person lies from the average, with a mean square of one.
    """

    pilot: FeatureMatrix
    expected: np.ndarray
    components: np.ndarray
    noise: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, pilot: FeatureMatrix, fixed: np.ndarray) -> Self:
        """Fit what some orthonormal terms, the constant among them, leave of the scans."""
        values, centres, units = scaled(pilot)
        explained = fixed @ (fixed.T @ values)
        rest, freedom = values - explained, len(fixed) - fixed.shape[1]
        products = rest @ rest.T
        squares, people = np.linalg.eigh(products)
        kept = squares > 1e-9 * squares[-1]
        directions = (people[:, kept] / np.sqrt(squares[kept])).T @ rest
        wanted = sum_of_squared_eigenvalues(products, fixed)
        shared, noise = _split(squares[kept] / freedom, directions**2, wanted)
        components = np.sqrt(shared[shared > 0, None]) * directions[shared > 0]
        # A person who is alone at their site shows nothing of their own size.
        free = 1 - np.square(fixed).sum(axis=1)
        sizes = np.full(len(free), products.trace() / freedom)
        np.divide(products.diagonal(), free, out=sizes, where=free > 0.1)
        return cls(
            pilot,
            (centres + explained * units).astype(np.float32),
            (components * units).astype(np.float32),
            (np.sqrt(noise) * units).astype(np.float32),
            np.sqrt(sizes / sizes.mean()),
        )

    def draw(self, like: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Return new scans. Each has a pilot person's covariates, size and missing values."""
        scans = generator.standard_normal((len(self.noise), len(like)), np.float32).T
        scans *= self.noise
        scores = generator.standard_normal((len(like), len(self.components)), np.float32)
        scans += scores @ self.components
        scans *= self.sizes[like, None].astype(np.float32)
        scans += self.expected[like]
        scans[np.isnan(self.pilot.values)[like]] = np.nan
        return scans


def _split(
    eigenvalues: np.ndarray, loadings: np.ndarray, wanted: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's variance and each feature's noise, from squared ``loadings``."""

    def parts(cut: float) -> tuple[np.ndarray, np.ndarray]:
        shared = np.maximum(eigenvalues - cut, 0)
        return shared, (eigenvalues - shared) @ loadings

    def excess(cut: float) -> float:
        shared, noise = parts(cut)
        return float(shared @ shared + 2 * shared @ loadings @ noise + noise @ noise - wanted)

    if excess(0) <= 0:
        return parts(0)
    most = eigenvalues.max()
    return parts(most if excess(most) >= 0 else brentq(excess, 0, most))
