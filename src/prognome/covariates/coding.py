"""Turn covariates into the columns of a regression, as some training people define them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Terms of a curve beyond its straight line: a parabola, then quadratic splines.
CURVE_SIZES = (1, 3, 6, 10)
# The sizes that stand for a product of two covariates, and for an effect per value of a number.
INTERACTION, LEVELS = 0, -1

# Further terms: the covariates that they involve, and a size.
Extra = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Coding:
    """What the training people teach about the covariates alone.

    Attributes
    ----------
    centres, factors : list of float
        Standardise each number.
    precision : list of list of float
        The inverse of the numbers' correlations, which fills a gap from the person's other numbers.
    levels, shares : list of list
        For each category, the codes that occur and how common each is.
    knots : dict
        For a curve: its knots, starting at the lowest value, and then the highest value. For an
        effect per value: the values.
    """

    centres: list[float]
    factors: list[float]
    precision: list[list[float]]
    levels: list[list[int]]
    shares: list[list[float]]
    knots: dict[Extra, list[float]]

    @classmethod
    def learn(
        cls,
        numbers: np.ndarray,
        categories: np.ndarray,
        may_be_codes: Sequence[int] = (),
        fewest: int = 1,
    ) -> "Coding":
        """Learn from the training people. A level with fewer than ``fewest`` stays unknown."""
        known = [values[~np.isnan(values)] for values in numbers.T]
        known = [values if len(values) else np.zeros(1) for values in known]
        centres = [float(values.mean()) for values in known]
        factors = [float(1 / values.std()) if np.ptp(values) else 0.0 for values in known]
        knots: dict[Extra, list[float]] = {}
        for number, values in enumerate(known):
            z = np.sort((values - centres[number]) * factors[number])
            for size in CURVE_SIZES:
                places = np.linspace(0, len(z) - 1, size + 1)
                knots[(number,), size] = np.interp(places, np.arange(len(z)), z).tolist()
            if number in may_be_codes:
                knots[(number,), LEVELS] = _common(z, fewest)[0]
        counted = [_common(codes[codes >= 0], fewest) for codes in categories.T]
        return cls(
            centres,
            factors,
            _precision((numbers - centres) * factors).tolist(),
            [levels for levels, _ in counted],
            [shares for _, shares in counted],
            knots,
        )

    def only(self, extras: Sequence[Extra]) -> "Coding":
        """Forget the knots of the terms that are not used."""
        return replace(
            self, knots={extra: at for extra, at in self.knots.items() if extra in extras}
        )

    def plain(self, numbers: np.ndarray, categories: np.ndarray) -> list[np.ndarray]:
        """Return each covariate's own columns. An unknown level is the average of the others."""
        columns = list(self._filled((numbers - self.centres) * self.factors).T[:, :, None])
        for codes, levels, shares in zip(categories.T, self.levels, self.shares, strict=True):
            columns.append(_indicators(codes[:, None], levels, shares))
        return columns

    def further(self, plain: Sequence[np.ndarray], extra: Extra) -> np.ndarray:
        """Return an interaction, an effect per value, or a curve that ends in straight lines."""
        involved, size = extra
        if size == INTERACTION:
            first, second = (plain[position] for position in involved)
            return np.asarray((first[:, :, None] * second[:, None, :]).reshape(len(first), -1))
        z, knots = plain[involved[0]], self.knots[extra]
        if size == LEVELS:
            return _indicators(z, knots, [1 / len(knots) for _ in knots])
        inside = np.clip(z, knots[0], knots[-1])
        past = np.maximum(inside - knots[:-1], 0)
        return np.asarray(past**2 + 2 * past * (z - inside))

    def parts(self, plain: Sequence[np.ndarray], extras: Sequence[Extra]) -> list[np.ndarray]:
        """Return the plain and then the further columns."""
        return [*plain, *(self.further(plain, extra) for extra in sorted(extras))]

    def _filled(self, z: np.ndarray) -> np.ndarray:
        """Give each gap its expected value, given the person's other numbers."""
        precision = np.array(self.precision)
        for row in np.flatnonzero(np.isnan(z).any(axis=1)):
            gaps = np.isnan(z[row])
            pull = precision[np.ix_(gaps, ~gaps)] @ z[row, ~gaps]
            z[row, gaps] = -np.linalg.solve(precision[np.ix_(gaps, gaps)], pull)
        return z


def _common(values: np.ndarray, fewest: int) -> tuple[list, list[float]]:
    """Return the values that enough people have, and the share of each."""
    levels, counts = np.unique(values, return_counts=True)
    kept = counts >= fewest
    return levels[kept].tolist(), (counts[kept] / counts[kept].sum()).tolist()


def _indicators(
    column: np.ndarray, levels: Sequence[float], unknown: Sequence[float]
) -> np.ndarray:
    matches = column == np.array(levels)
    return np.where(matches.any(axis=1, keepdims=True), matches, unknown)


def _precision(z: np.ndarray) -> np.ndarray:
    """Invert the correlations, drawn toward zero as far as the people are few for the columns."""
    n_people, n_numbers = z.shape
    filled = np.nan_to_num(z)
    lengths = np.maximum(np.linalg.norm(filled, axis=0), 1)
    trust = n_people / (n_people + n_numbers + 1)
    correlations = trust * (filled.T @ filled) / np.outer(lengths, lengths)
    np.fill_diagonal(correlations, 1)
    return np.linalg.inv(correlations)
