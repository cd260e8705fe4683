"""The studies that a plan is asked about."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from prognome.parameters import is_count, is_positive, require, require_between

FEWEST_PEOPLE, MOST_PEOPLE = 12, 2000
MOST_SIZES, MOST_EFFECTS, MOST_COHORTS, MOST_OUTCOMES = 12, 8, 100, 5


@dataclass(frozen=True, kw_only=True)
class Scenarios:
    """The sample sizes and effects to plan for.

    Parameters
    ----------
    n : sequence of int
        The numbers of people to enrol.
    r2 : sequence of float
        The share of the outcome's variance that is a weighted sum of the features, with a random
        weight for every feature. It is the R² that a linear model would reach with unlimited
        people, so a study of ``n`` people will measure less. With confounds or predictors, it is a
        share of the variance that they leave.
    dropout : float, default=0
        The share of people who will give no usable scan or outcome, at random.
    prevalence : float, optional
        For an outcome of two classes, the share of people in the positive one. They are those
        who are highest on a hidden score, and ``r2`` describes that score.
    treated : float, default=0.5
        In a trial with two arms, the share of people who get the treatment. There, ``r2`` is the
        share of the variance that is due to differences in benefit.
    outcomes : int, default=1
        The number of outcomes that the study will test. The plan is for one of them, with
        Bonferroni's correction for the others.
    cohorts : int, default=4
        The simulated cohorts of each size. Four times as many halve the simulation error.
    """

    n: Sequence[int]
    r2: Sequence[float]
    dropout: float = 0.0
    prevalence: float | None = None
    treated: float = 0.5
    outcomes: int = 1
    cohorts: int = 4

    def __post_init__(self) -> None:
        sizes, effects = (np.ravel(np.array(each, object)).tolist() for each in (self.n, self.r2))
        are_sizes = 0 < len(sizes) <= MOST_SIZES and all(map(is_count, sizes))
        require(self, "n", are_sizes, f"1 to {MOST_SIZES} numbers of people, such as 40 80 160")
        are_shares = 0 < len(effects) <= MOST_EFFECTS and all(map(_is_share, effects))
        expected = f"1 to {MOST_EFFECTS} shares that are at least 0 and below 1, such as 0 0.1 0.2"
        require(self, "r2", are_shares, expected)
        object.__setattr__(self, "n", sorted(set(map(int, sizes))))
        object.__setattr__(self, "r2", sorted(set(map(float, effects))))
        require(self, "dropout", _is_share(self.dropout), "a share below 1, such as 0.15 for 15%")
        is_usual = _is_share(self.prevalence) and is_positive(self.prevalence)
        expected = "a share between 0 and 1, such as 0.4 for 40%"
        require(self, "prevalence", self.prevalence is None or is_usual, expected)
        require(self, "treated", _is_share(self.treated) and is_positive(self.treated), expected)
        require_between(self, "outcomes", 1, MOST_OUTCOMES)
        require_between(self, "cohorts", 1, MOST_COHORTS)
        fits = self.n[-1] < 10**9 and all(
            FEWEST_PEOPLE <= self.analysed(n) <= MOST_PEOPLE for n in self.n
        )
        require(self, "n", fits, f"from {FEWEST_PEOPLE} to {MOST_PEOPLE:,} people, after dropout")

    def analysed(self, n: int) -> int:
        """Return how many of ``n`` people are left after dropout."""
        return round(n * (1 - self.dropout))


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < 1
