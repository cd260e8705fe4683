"""Draw which cells of a whole battery are hidden."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from prognome.errors import InputError
from prognome.simulation.missingness import DEFAULT_RATES, Missingness


@dataclass(frozen=True, eq=False)
class Holes:
    """Draws holes in one battery, with the shares met exactly.

    Attributes
    ----------
    settings : Missingness
    battery : ndarray of shape (n_people, n_measures)
    n_parts : int
        The first this many columns make up the target.
    visits : list of int
        The columns in order of time.
    patterns : ndarray of bool, shape (n_rows, n_measures)
        What was missing in the table before it was cut down to whole batteries.
    by : Series, optional
    """

    settings: Missingness
    battery: np.ndarray
    n_parts: int
    visits: list[int]
    patterns: np.ndarray
    by: pd.Series | None

    def rates(self, mechanism: str) -> list[float]:
        """Return the rates to run, in ascending order."""
        own_share = float(self.patterns[:, : self.n_parts].mean())
        if mechanism == "observed" and not own_share:
            raise InputError('The mechanism "observed" needs a target that has gaps of its own.')
        default = [round(own_share, 4)] if mechanism == "observed" else DEFAULT_RATES
        return sorted(self.settings.rates or default)

    def draw(self, mechanism: str, rate: float, generator: np.random.Generator) -> np.ndarray:
        """Mark the hidden cells."""
        if mechanism == "attrition":
            return self._attrition(rate, generator)
        if mechanism == "observed":
            return self._observed(rate, generator)
        # The largest of (log odds + logistic noise) are a sample of exact size with those odds.
        keys = self.settings.strength * self._tendency(mechanism, generator)
        keys = keys + generator.logistic(size=self.battery.shape)
        parts = np.hsplit(keys, [self.n_parts])
        ranks = [rankdata(-part, "ordinal").reshape(part.shape) for part in parts]
        return np.hstack([part <= self._count(rate, part.size) for part in ranks])

    def _tendency(self, mechanism: str, generator: np.random.Generator) -> np.ndarray:
        if mechanism == "mnar":
            return -_normal_scores(self.battery)
        if mechanism == "mar" and self.by is not None:
            values = self.by.to_numpy()
            if not pd.api.types.is_numeric_dtype(self.by):
                codes, levels = pd.factorize(self.by, sort=True)
                values = generator.permutation(len(levels))[codes]
            return _normal_scores(values)[:, None]
        return np.zeros((1, 1))

    def _attrition(self, rate: float, generator: np.random.Generator) -> np.ndarray:
        """Everyone has the first visit, and equally many leave before each later one."""
        n_people, steps = len(self.battery), np.argsort(self.visits)
        wanted = self._count(rate, n_people * self.n_parts)
        if wanted > n_people * np.count_nonzero(steps[: self.n_parts]):
            raise InputError(
                f"Attrition never hides the first visit, so it cannot hide {rate:.0%} of the "
                "target. Check the order of 'visits'."
            )
        # A cell goes when the person's place in the queue is reached, at its visit's pace.
        queue = generator.permutation(n_people) + 0.5
        with np.errstate(divide="ignore"):
            times = queue[:, None] / steps * (1 - 1e-12 * steps)
        return np.asarray(times <= np.sort(times[:, : self.n_parts], axis=None)[wanted - 1])

    def _observed(self, rate: float, generator: np.random.Generator) -> np.ndarray:
        """Give people patterns that lack part of the target until its share is met."""
        n_people, lacking = len(self.battery), self.patterns[:, : self.n_parts].sum(axis=1)
        hidden = generator.choice(self.patterns[lacking == 0], n_people)
        incomplete = generator.choice(self.patterns[lacking > 0], n_people)
        wanted = self._count(rate, n_people * self.n_parts)
        reached = np.r_[0, np.cumsum(incomplete[:, : self.n_parts].sum(axis=1))]
        if wanted > reached[-1]:
            raise InputError(
                f"The table's patterns have too few missing scores to hide {rate:.0%}."
            )
        count = max(int(np.abs(reached - wanted).argmin()), 1)
        hidden[:count] = incomplete[:count]
        return generator.permutation(hidden)

    @staticmethod
    def _count(rate: float, cells: int) -> int:
        return min(max(int(rate * cells + 0.5), 1), cells)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return np.asarray(norm.ppf((rankdata(values, axis=0) - 0.5) / len(values)))
