"""The members of a stacked ridge that take in all the features of a block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from prognome.data.algebra import orthonormal
from prognome.data.features import FeatureMatrix
from prognome.models.linear import kernel_ridge
from prognome.models.linear.kernel_ridge import Spectrum
from prognome.models.linear.weights import primal_weights
from prognome.models.scales import is_table, table_scales
from prognome.prepare.training_set import TrainingSet

# From so many people on, members solve in the features' own precision, which is quicker.
_MANY_PEOPLE = 400
# From so many on, one decomposition for the cohort serves every fold that has most of its people.
SHARED_FROM, _MOST_OF_COHORT = 2000, 0.85


@dataclass(frozen=True)
class Targets:
    """What all members learn, and whom they predict.

    Attributes
    ----------
    training : TrainingSet
    among : ndarray of bool
        The training people who have these targets.
    Y : ndarray of shape (n_among, n_targets)
    others : ndarray of int
        People to predict, besides the training people.
    """

    training: TrainingSet
    among: np.ndarray
    Y: np.ndarray
    others: np.ndarray

    @cached_property
    def people(self) -> np.ndarray:
        """The training people, then the others."""
        return np.concatenate([self.training.rows, self.others])

    @cached_property
    def groups(self) -> np.ndarray:
        """Those of the people who have the targets."""
        return np.asarray(self.training.groups[self.among])

    @cached_property
    def fixed(self) -> np.ndarray:
        """The constant and the covariates, orthonormal over those people."""
        constant = np.full(len(self.Y), len(self.Y) ** -0.5)
        return np.column_stack([constant, orthonormal(self.training.covariates[self.among])])

    def beyond_fixed(self, values: np.ndarray) -> np.ndarray:
        """Return what those terms leave of some columns."""
        return np.asarray(values - self.fixed @ (self.fixed.T @ values))

    @cached_property
    def residuals(self) -> np.ndarray:
        """What those terms leave of the targets."""
        return self.beyond_fixed(self.Y)

    @cached_property
    def unexplained(self) -> np.ndarray:
        """The same for people who are held out."""
        return kernel_ridge.errors_without_features(self.fixed, self.Y, self.groups)


@dataclass(frozen=True)
class Member:
    """One fitted member, for every target.

    Attributes
    ----------
    held_out : ndarray of shape (n_among, n_targets)
        What it adds to each person's prediction when they are left out.
    sums : ndarray of shape (n_people, n_targets)
        Its weighted sum of the features, before covariates are removed from them.
    weights : callable
        Gives one target's weights, which are formed only if they are asked for.
    is_logarithm : bool
    """

    held_out: np.ndarray
    sums: np.ndarray
    weights: Callable[[int], np.ndarray]
    is_logarithm: bool = False


def kernel_members(targets: Targets) -> Iterator[Member]:
    """Yield a ridge for each block as it is, and for each further form that suits the block."""
    plain = targets.training.unadjusted
    layout = plain.features.layout
    for block in layout.distinct_feature_sets:
        if not layout.holds_predictors:  # as they are, the largest unit would decide
            yield _member(targets, plain, block)
        if is_table(plain, block):
            yield _member(targets, plain, block, table_scales(plain, block))
    if logarithms := plain.logarithms:
        for block in logarithms.features.layout.distinct_feature_sets:
            yield _member(targets, logarithms, block)


def _member(
    targets: Targets, features: TrainingSet, block: int, scales: np.ndarray | None = None
) -> Member:
    """Fit one ridge. Its kernel and spectrum serve every set of covariates in the fold."""
    name = (block, scales is None, targets.others.tobytes())
    kernel = features.remember(name, partial(_kernel, features, block, scales, targets.people))
    if not targets.among.all():
        kernel = kernel[:, targets.among]
    among = np.flatnonzero(targets.among)

    def decompose() -> Spectrum:
        square = kernel[: len(among)] if targets.among.all() else kernel[among]
        fewest = max(SHARED_FROM, _MOST_OF_COHORT * len(features.features.values))
        if features.is_plain and scales is None and len(among) >= fewest:
            return _of_cohort(features.features, block).among(features.rows[among], square)
        return Spectrum.of(square)

    spectrum = features.remember((*name, among.tobytes()), decompose)
    duals, errors = kernel_ridge.solve(spectrum, targets.fixed, targets.residuals, targets.groups)

    def weights(column: int) -> np.ndarray:
        dual, columns = (
            np.zeros(features.n_people),
            np.flatnonzero(features.features.layout.in_feature_set(block)),
        )
        dual[among] = duals[:, column]
        found = primal_weights(features.chunks(columns), dual, features.n_features)[0]
        found[columns] /= 1 if scales is None else scales**2
        return found

    is_logarithm = features.features is not targets.training.features
    return Member(targets.unexplained - errors, kernel @ duals, weights, is_logarithm)


def _of_cohort(features: FeatureMatrix, block: int) -> Spectrum:
    everyone = TrainingSet(features)
    return features.remember(
        ("spectrum", block), lambda: Spectrum.of(_kernel(everyone, block, None, everyone.rows))
    )


def _kernel(
    features: TrainingSet, block: int, scales: np.ndarray | None, people: np.ndarray
) -> np.ndarray:
    if scales is None:
        kernel = features.kernel(block, people)
    else:
        values = features.preparation.part(
            people, np.flatnonzero(features.features.layout.in_feature_set(block))
        )
        values = (values - values[: features.n_people].mean(axis=0)) / scales
        kernel = values @ values[: features.n_people].T
    return kernel.astype(precision(features))


def precision(training: TrainingSet) -> np.dtype:
    """Return the type of number in which members solve."""
    return training.dtype if training.n_people >= _MANY_PEOPLE else np.dtype(np.float64)
