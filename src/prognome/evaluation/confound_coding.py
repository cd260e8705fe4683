"""Turn confounds into the columns of a regression, as some training people define them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Terms of a curve beyond its straight line: a parabola, then quadratic splines.
CURVE_SIZES = (1, 3, 6, 10)

# Further terms: the confounds that they involve, and a size to tell a confound's curves apart.
# The size of an interaction is 0.
Extra = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Coding:
    """What the training people teach about the confounds alone.

    Attributes
    ----------
    centres, factors : list of float
        Standardise each number.
    levels, shares : list of list
        For each category, the codes that occur and how common each is.
    knots : dict
        By curve: its knots, starting at the lowest value, and then the highest value.
    """

    centres: list[float]
    factors: list[float]
    levels: list[list[int]]
    shares: list[list[float]]
    knots: dict[Extra, list[float]]

    @classmethod
    def learn(cls, numbers: np.ndarray, categories: np.ndarray, fewest: int = 1) -> "Coding":
        """Learn from the training people. A level with fewer than ``fewest`` stays unknown."""
        centres = [float(values.mean()) for values in numbers.T]
        factors = [float(1 / values.std()) if np.ptp(values) else 0.0 for values in numbers.T]
        counted = [np.unique(codes, return_counts=True) for codes in categories.T]
        counted = [
            (levels[counts >= fewest], counts[counts >= fewest]) for levels, counts in counted
        ]
        knots: dict[Extra, list[float]] = {
            ((number,), size): np.quantile(z, np.arange(size + 1) / size).tolist()
            for number, z in enumerate(((numbers - centres) * factors).T)
            for size in CURVE_SIZES
        }
        shares = [(counts / counts.sum()).tolist() for _, counts in counted]
        return cls(centres, factors, [levels.tolist() for levels, _ in counted], shares, knots)

    def only(self, extras: Sequence[Extra]) -> "Coding":
        """Forget the knots of the curves that are not used."""
        return replace(
            self, knots={extra: at for extra, at in self.knots.items() if extra in extras}
        )

    def plain(self, numbers: np.ndarray, categories: np.ndarray) -> list[np.ndarray]:
        """Return each confound's own columns. An unknown level is the average of the others."""
        own = list(((numbers - self.centres) * self.factors).T[:, :, None])
        for codes, levels, shares in zip(categories.T, self.levels, self.shares, strict=True):
            indicators = codes[:, None] == levels
            own.append(np.where(indicators.any(axis=1, keepdims=True), indicators, shares))
        return own

    def further(self, plain: Sequence[np.ndarray], extra: Extra) -> np.ndarray:
        """Return an interaction, or a quadratic spline that runs straight past its range."""
        involved, size = extra
        if not size:
            first, second = (plain[position] for position in involved)
            return np.asarray((first[:, :, None] * second[:, None, :]).reshape(len(first), -1))
        z, (*knots, highest) = plain[involved[0]], self.knots[extra]
        inside = np.clip(z, knots[0], highest)
        past = np.maximum(inside - knots, 0)
        return np.asarray(past**2 + 2 * past * (z - inside))

    def design(self, plain: Sequence[np.ndarray], extras: Sequence[Extra]) -> np.ndarray:
        """Put the plain and the further columns side by side."""
        return np.hstack([*plain, *(self.further(plain, extra) for extra in sorted(extras))])
