"""The uncertainty of a change in R² between two cross-validations of the same people and folds.

A jackknife over people sees who was tested, and holds the fitted models fixed. But each person also
trains the models that predict the others. If A's score helps to predict B by luck, then B's helps
to predict A as much, so every such piece of luck counts twice and the jackknife sees only half of
its variance. Multiplying the variance makes up for that, and needs no further fit.

Where nothing predicts, both models may shrink to the mean. The jackknife then sees no variance at
all, although in another sample either might have learned some noise. Intervals allow for that too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut
from prognome.inference.intervals import why_not
from prognome.inference.scoring import score
from prognome.inference.significance import TIE
from prognome.stats.estimates import PLAIN, limits
from prognome.stats.metrics import sum_without_each

# Twice is enough where nothing is lost, which is all that a test needs. The size of a real loss
# also varies with how much of the signal a model happened to learn.
FOR_TESTS, FOR_INTERVALS = 2, 3


class Change(NamedTuple):
    """The 95% interval of a change, and the one-sided p of its being a loss."""

    low: float = np.nan
    high: float = np.nan
    p: float = np.nan

    @classmethod
    def of(cls, change: float, without_each: np.ndarray, r2: tuple[float, float]) -> "Change":
        """Judge a change by what it would be without each person, or group.

        ``r2`` holds the R² of the two models.
        """
        units = len(without_each)
        variance = (units - 1) * without_each.var()
        # Two models that predict alike still differ by rounding, which must not pass for a loss.
        p = stats.t.cdf(change / np.maximum(np.sqrt(FOR_TESTS * variance), TIE), units - 1)
        # A slope that is fitted to noise costs chi-squared / n of the unexplained variance, and a
        # chi-squared with one degree of freedom has a variance of 2. Each model may fit one.
        of_noise = 2 * np.square(1 - np.array(r2)).sum() / units**2
        return cls(*limits(PLAIN, change, FOR_INTERVALS * variance + of_noise, units), float(p))


def jackknifed(problem: Problem, repeats: Sequence[HeldOut]) -> np.ndarray:
    """Return the main metric without each tested person or group, by imputer and model."""
    total, metric = sum_without_each(problem.groups), problem.references.main_metric
    values = np.mean([score(problem, held_out, total)[metric][0] for held_out in repeats], axis=0)
    return np.asarray(values[..., np.unique(problem.groups[problem.tested])])


def why_unjudged(problem: Problem) -> str | None:
    """Say why changes get no interval and no test. They cost nothing, so no switch stops them."""
    return why_not(replace(problem, design=replace(problem.design, intervals=True)))
