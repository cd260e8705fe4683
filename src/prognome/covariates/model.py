"""Everyone's covariates, and the shrunken regression on them within one training set."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.covariates.coding import Coding, Extra, choose_extras, with_finest_curve
from prognome.data.algebra import whitening
from prognome.data.dataset import Dataset
from prognome.data.partition import alike

# One person with an unusual covariate must not get an impossible prediction, such as a negative
# age. Predictions pass the range of the training targets by at most this share of it.
BEYOND_RANGE = 0.05
# Each covariate's effect has a prior variance of its own, drawn toward one that they all share as
# if by this many observations. So many weak predictors are shrunk alike, as by a ridge, and a
# single strong one keeps its slope.
POOLING = 4
# A fixed count, and no stopping rule, keeps the result a smooth function of the data.
ROUNDS = 20
_VARIANCE_LIMITS = (1e-7, 1e6)


@dataclass(frozen=True)
class Covariates:
    """A column per number, with NaN if missing, and a column of codes per category, with -1.

    ``may_be_codes`` names the numbers that could be either a score or numbered sites.
    """

    numbers: np.ndarray
    categories: np.ndarray
    number_names: tuple[str, ...] = ()
    category_names: tuple[str, ...] = ()
    may_be_codes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        dataset: Dataset,
        names: Sequence[str],
        categories: Collection[str] = (),
        quantities: Collection[str] = (),
    ) -> "Covariates":
        """Read the named columns. Text is always a category."""
        undeclared = [name for name in names if name not in {*categories, *quantities}]
        whole = [name for name in undeclared if is_whole(dataset.column(name))]
        category_names = tuple(
            name
            for name in names
            if name in categories
            or not holds_numbers(dataset.column(name))
            or (name in whole and dataset.column(name).nunique() <= 2)
        )
        number_names = tuple(name for name in names if name not in category_names)
        codes = [pd.factorize(dataset.column(name), sort=True)[0] for name in category_names]
        return cls(
            dataset.scores(number_names),
            np.array(codes, dtype=np.intp).reshape(len(codes), len(dataset.table)).T,
            number_names,
            category_names,
            tuple(name for name in number_names if name in whole),
        )

    def __bool__(self) -> bool:
        return bool(self.number_names or self.category_names)

    def only(self, names: Collection[str]) -> "Covariates":
        """Keep some of the columns."""
        numbers = [at for at, name in enumerate(self.number_names) if name in names]
        categories = [at for at, name in enumerate(self.category_names) if name in names]
        return Covariates(
            self.numbers[:, numbers],
            self.categories[:, categories],
            tuple(self.number_names[at] for at in numbers),
            tuple(self.category_names[at] for at in categories),
            tuple(name for name in self.may_be_codes if name in names),
        )

    def unseen(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """Name the categories in which a test person has a level that is new to training."""
        return [
            name
            for name, codes in zip(self.category_names, self.categories.T, strict=True)
            if not np.isin(codes[test], [-1, *codes[train]]).all()
        ]


def holds_numbers(column: pd.Series) -> bool:
    """Tell numbers from text and from true and false."""
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def is_whole(column: pd.Series) -> bool:
    """Tell whether a column holds whole numbers only."""
    return holds_numbers(column) and bool((column.dropna() % 1 == 0).all())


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
        """Everyone's numbers, standardised and with the missing ones filled in."""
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
        extras = self.coding.possible(plain, self._n)
        candidates = {extra: self.coding.further(plain, extra) for extra in extras}
        if not candidates:
            return [()] * Y.shape[1]
        return choose_extras(np.hstack(plain), candidates, Y[known])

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
        for same_people in map(np.array, alike(column.tobytes() for column in known.T)):
            if (people := known[:, same_people[0]]).sum() >= 3:
                for columns, terms, fits in self.fit(scores[:, same_people], people):
                    slopes = np.transpose([fit.slopes for fit in fits])
                    expected[:, same_people[columns]] = terms.design[: self._n] @ slopes
        return expected

    def finer(self, extras: Sequence[Extra], n_people: int) -> list[Extra]:
        """Make the first curve that was chosen, which is the strongest, as flexible as can be."""
        finer = with_finest_curve(extras)
        return finer if 2 * self.terms(finer).rotation.shape[1] <= n_people else list(extras)


def image_weight(design: np.ndarray, rotation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return, from 0 to 1, how far each person's prediction from the images can be trusted.

    The features are freed of the covariates by least squares, whose error grows with a person's
    leverage. Least squares on the target would make the matching error, and the two would cancel.
    The shrunken regression makes less of it, and this ratio is the weight that allows for the rest.
    """
    shrunk = np.einsum("ij,jk,ik->i", design, covariance, design)
    plain = np.square(np.einsum("ij,jk->ik", design, rotation)).sum(axis=1)
    return np.asarray(np.minimum((1 + shrunk) / (1 + plain), 1))


def shrunk_slopes(
    design: np.ndarray, parts: np.ndarray, Y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each column of ``Y`` by empirical Bayes, with the updates of MacKay (1992).

    Parameters
    ----------
    design : ndarray of shape (n_people, n_columns)
        Centred.
    parts : ndarray of int, shape (n_columns,)
        Columns with the same number, such as the levels of a site, share a prior variance.
    Y : ndarray of shape (n_people, n_targets)
        Centred.

    Returns
    -------
    slopes : ndarray of shape (n_targets, n_columns)
    covariances : ndarray of shape (n_targets, n_columns, n_columns)
        Of the slopes, in units of the noise variance.
    """
    members = np.equal.outer(parts, np.unique(parts)).astype(float)
    gram, products, totals = design.T @ design, Y.T @ design, np.square(Y).sum(axis=0)
    variances = np.full((Y.shape[1], members.shape[1]), 1 / members.shape[1])
    for _ in range(ROUNDS):
        penalties = (1 / variances) @ members.T
        covariances = np.linalg.inv(gram + penalties[:, :, None] * np.eye(len(gram)))
        slopes = (covariances @ products[:, :, None])[:, :, 0]
        left = np.maximum(totals - (slopes * products).sum(axis=1), 1e-12 * totals + 1e-300)
        sizes = np.square(slopes) @ members * ((len(Y) - 1) / left)[:, None]
        used = np.maximum(1 - penalties * covariances.diagonal(axis1=1, axis2=2), 1e-12) @ members
        shared = (sizes / variances).sum(axis=1) / (used / variances).sum(axis=1)
        variances = (sizes + POOLING * shared[:, None]) / (used + POOLING)
        variances = np.clip(variances, *_VARIANCE_LIMITS)
    return slopes, covariances
