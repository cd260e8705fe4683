"""The regression on covariates within one training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from prognome.covariates import selection
from prognome.covariates.coding import CURVE_SIZES, INTERACTION, LEVELS, ROOT, Coding, Extra
from prognome.covariates.columns import Covariates
from prognome.covariates.shrinkage import shrunk_slopes
from prognome.data.algebra import whitening
from prognome.data.partition import alike

# Only so many numbers, and so many categories, are tried for curves and interactions.
FLEXIBLE_NUMBERS, FLEXIBLE_CATEGORIES = 30, 10
# One person with an unusual covariate must not get an impossible prediction, such as a negative
# age. Predictions pass the range of the training targets by at most this share of it.
BEYOND_RANGE = 0.05


@dataclass(frozen=True)
class Fit:
    """One target's shrunken regression, on columns that are centred on the training people."""

    extras: tuple[Extra, ...]
    intercept: float
    slopes: np.ndarray
    covariance: np.ndarray
    limits: tuple[float, float]

    def predict(self, design: np.ndarray) -> np.ndarray:
        """Predict for each row of a design."""
        return np.asarray(np.clip(self.intercept + design @ self.slopes, *self.limits))

    def held_out_lead(self, design: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return how far each training person would be predicted above the mean, if left out."""
        leverage = 1 / len(y) + ((design @ self.covariance) * design).sum(axis=1)
        errors = (y - self.intercept - design @ self.slopes) / np.maximum(1 - leverage, 0.01)
        return np.asarray((y - y.mean()) / (1 - 1 / len(y)) - errors)


@dataclass(frozen=True)
class Terms:
    """The columns of a regression, for the training people and then for some others.

    ``design @ rotation`` is orthonormal over the training people.
    """

    design: np.ndarray
    means: np.ndarray
    parts: np.ndarray
    rotation: np.ndarray
    n_train: int

    @property
    def train(self) -> np.ndarray:
        """The training people's orthonormal terms."""
        return np.asarray(self.design[: self.n_train] @ self.rotation)

    @property
    def others(self) -> np.ndarray:
        """The other people's terms."""
        return np.asarray(self.design[self.n_train :] @ self.rotation)


class CovariateModel:
    """Learns from some training people's covariates, and predicts for some others.

    Every number has a line and every category an effect per level; a level that no training person
    has gets the average effect. Further terms join when a target shows them.
    """

    def __init__(
        self, covariates: Covariates, train: np.ndarray, others: np.ndarray, fewest: int = 1
    ) -> None:
        numbers, categories = covariates.numbers, covariates.categories
        may_be_codes = [covariates.number_names.index(name) for name in covariates.may_be_codes]
        self.coding = Coding.learn(numbers[train], categories[train], may_be_codes, fewest)
        rows, self._n = np.concatenate([train, others]), len(train)
        self._plain = self.coding.plain(numbers[rows], categories[rows])
        self._nothing = np.empty((len(rows), 0))

    @property
    def numbers(self) -> np.ndarray:
        """Everyone's numbers, standardised and with their gaps filled."""
        return np.hstack([self._nothing, *self._plain[: len(self.coding.centres)]])

    def terms(self, extras: Sequence[Extra] = ()) -> Terms:
        """Return the plain terms with some further ones."""
        parts = self.coding.parts(self._plain, extras)
        design = np.hstack([self._nothing, *parts])
        means, rotation = whitening(design[: self._n])
        numbers = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        return Terms(design - means, means, numbers, rotation, self._n)

    def choose(self, Y: np.ndarray, known: np.ndarray) -> list[tuple[Extra, ...]]:
        """Return the further terms for each column of ``Y``, judged on the people marked."""
        plain = [columns[: self._n][known] for columns in self._plain]
        candidates = {extra: self.coding.further(plain, extra) for extra in self._extras()}
        if not candidates:
            return [()] * Y.shape[1]
        return selection.choose(np.hstack(plain), candidates, Y[known])

    def fit(self, Y: np.ndarray, known: np.ndarray) -> Iterator[tuple[list[int], Terms, list[Fit]]]:
        """Fit the marked people's targets. Yield the columns that took the same terms together."""
        chosen = self.choose(Y, known)
        for columns in alike(map(frozenset, chosen)):
            terms, values = self.terms(extras := chosen[columns[0]]), Y[known][:, columns]
            design, means = terms.design[: self._n][known], values.mean(axis=0)
            slopes, covariances = np.empty((len(columns), 0)), np.empty((len(columns), 0, 0))
            if design.size:
                centred = design - design.mean(axis=0)
                slopes, covariances = shrunk_slopes(centred, terms.parts, values - means)
            intercepts = (means - slopes @ design.mean(axis=0)).tolist()
            room = BEYOND_RANGE * np.ptp(values, axis=0)
            limits = zip(values.min(axis=0) - room, values.max(axis=0) + room, strict=True)
            fits = zip(intercepts, slopes, covariances, limits, strict=True)
            yield columns, terms, [Fit(extras, *fit) for fit in fits]

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Return what the covariates predict of each of the training people's scores."""
        expected, known = np.zeros_like(scores), ~np.isnan(scores)
        for same_gaps in map(np.array, alike(column.tobytes() for column in known.T)):
            if (people := known[:, same_gaps[0]]).sum() >= 3:
                for columns, terms, fits in self.fit(scores[:, same_gaps], people):
                    slopes = np.transpose([fit.slopes for fit in fits])
                    expected[:, same_gaps[columns]] = terms.design[: self._n] @ slopes
        return expected

    def finer(self, extras: Sequence[Extra], n_people: int) -> list[Extra]:
        """Make the first curve that was chosen, which is the strongest, as flexible as can be."""
        curves = [(extra[0], CURVE_SIZES[-1]) for extra in extras if selection.is_curve(extra)]
        finer = list(dict.fromkeys([*extras, *curves[:1]]))
        return finer if 2 * self.terms(finer).rotation.shape[1] <= n_people else list(extras)

    def _extras(self) -> Iterator[Extra]:
        n_numbers, most = len(self.coding.centres), self._n // selection.PEOPLE_PER_TERM
        for number in range(n_numbers):
            n_values = len(self.coding.knots.get(((number,), LEVELS), ()))
            if may_be_codes := 0 < 2 * n_values <= self._n:
                yield (number,), LEVELS
            roots = [ROOT] if ((number,), ROOT) in self.coding.knots else []
            for size in (*roots, *CURVE_SIZES) if number < FLEXIBLE_NUMBERS else ():
                # A curve that can pass through most values would mimic an effect per value badly.
                if not may_be_codes or 3 * size <= n_values:
                    yield (number,), size
        positions = range(len(self._plain))
        flexible = [
            *positions[:n_numbers][:FLEXIBLE_NUMBERS],
            *positions[n_numbers:][:FLEXIBLE_CATEGORIES],
        ]
        for pair in combinations(flexible, 2):
            if self._plain[pair[0]].shape[1] * self._plain[pair[1]].shape[1] <= most:
                yield pair, INTERACTION


def image_weight(design: np.ndarray, rotation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return, from 0 to 1, how far each person's prediction from the images can be trusted.

    The features are freed of the covariates by least squares, whose error grows with a person's
    leverage. Least squares on the target would make the matching error, and the two would cancel.
    The shrunken regression makes less of it, and this ratio is the weight that allows for the rest.
    """
    shrunk = np.einsum("ij,jk,ik->i", design, covariance, design)
    plain = np.square(np.einsum("ij,jk->ik", design, rotation)).sum(axis=1)
    return np.asarray(np.minimum((1 + shrunk) / (1 + plain), 1))
