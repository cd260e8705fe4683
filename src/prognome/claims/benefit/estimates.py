"""What held-out people show of a treatment: its average effect, and how far it differs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.learner import beyond
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.inference.significance import TIE
from prognome.results.records import ALPHA
from prognome.stats.estimates import Estimate, Uncertainty, inflation, skew_of

# Everyone is tested, and also trains the models that predict the others' benefit.
CROSS_FITTING = np.sqrt(inflation(overlap=1))
PEOPLE_PER_BAND, MOST_BANDS = 25, 5


class Slope(NamedTuple):
    """The sums behind a regression of observed on predicted benefit, each ending in groups."""

    products: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, problem: Problem, arms: Arms) -> "Slope":
        """Sum within sites what :func:`beyond` gave for all the tested people."""
        sites, groups = (_members(each[problem.tested]) for each in (arms.sites, problem.groups))
        left, added = (
            each - (each @ sites / sites.sum(axis=0)) @ sites.T
            for each in pairs[..., problem.tested]
        )
        return cls((left * added) @ groups, added**2 @ groups)

    def plus(self, other: "Slope") -> "Slope":
        """Pool two repeats."""
        return Slope(self.products + other.products, self.squares + other.squares)

    @property
    def statistic(self) -> np.ndarray:
        """The slope over its standard error, were it truly zero."""
        size = np.linalg.norm(self.products, axis=-1)
        return np.asarray(self.products.sum(axis=-1) / np.where(size == 0, 1, size))


@dataclass(frozen=True, eq=False)
class Benefits:
    """What each person showed, and what was predicted without them. NaN marks the untested.

    Attributes
    ----------
    observed : ndarray of shape (n_repeats, n_people)
        The observed benefit.
    benefit, outcome : ndarray of shape (n_repeats, n_all_models, n_people)
    """

    problem: Problem
    arms: Arms
    observed: np.ndarray
    benefit: np.ndarray
    outcome: np.ndarray

    def sums(self, contest: tuple[str, str]) -> Slope:
        """Return those of one contest, over all repeats, in one row."""
        pairs = beyond(self.observed, self.benefit, self.problem.all_models, contest)
        by_repeat = Slope.of(pairs, self.problem, self.arms)
        return Slope(*(each.sum(axis=0, keepdims=True) for each in by_repeat))

    def slope(self, contest: tuple[str, str], nulls: np.ndarray | None = None) -> Estimate:
        """Return how much of each predicted difference in benefit was observed; ideally 1.

        ``nulls`` are the statistics against which it is tested. The interval then holds the slopes
        that a test at 5% does not reject. Up to zero, that test is the one-sided one that gives p,
        so the two agree. From the ideal slope on it is two-sided, and it changes evenly in between.
        """
        (products,), (squares,) = self.sums(contest)
        if not (total := squares.sum()) > 0:
            return Estimate(np.nan)
        value = products.sum() / total
        error = CROSS_FITTING * np.linalg.norm(products - value * squares) / total
        found = self._around(value, error, self.problem.tested)._replace(p=np.nan)
        if nulls is None or not len(nulls):
            return found
        descending = np.sort(np.where(np.isnan(nulls), np.inf, nulls))[::-1]
        n_allowed = int(ALPHA * (len(nulls) + 1))
        critical = descending[n_allowed - 1] + TIE if n_allowed else np.inf
        if np.isinf(critical):  # the test can reject nothing
            low = np.minimum(found.low, 0)
        else:
            at_zero = max(critical, 0) * np.linalg.norm(products) / total
            # Cross-fitting stretches the estimate downwards, so only the upper limit pays for it.
            at_one = np.fmax(at_zero, (value - found.low) / CROSS_FITTING)
            low = value - np.interp(value, [at_zero, 1 + at_one], [at_zero, at_one])
        return found._replace(low=float(low), high=float(np.maximum(found.high, 0)))

    @property
    def prognosis(self) -> np.ndarray:
        """Each person's predicted outcome whichever their arm, less their fold's mean."""
        usual = self.outcome[:, self.problem.all_models.index(MEAN)]
        return np.asarray((self.outcome[:, 0] - usual).mean(axis=0))

    def average_effect(self) -> Estimate:
        """Return the treatment less the control, adjusted for what the outcome model predicts.

        A model shrinks its predictions, and so removes only part of a difference in prognosis
        between the arms. A regression on that difference removes the rest (Tsiatis et al. 2008).
        """
        tested = self.problem.tested
        observed, prognosis = self.observed[:, tested].mean(axis=0), self.prognosis[tested]
        if not np.isfinite(prognosis + observed).all():
            return self._mean(self.observed, tested)
        sites = _members(self.arms.sites[tested])
        prognosis = prognosis - sites @ (prognosis @ sites / sites.sum(axis=0))
        # What a model that learned nothing predicts is rounding error.
        gap = self.arms.weights[tested] * prognosis * (prognosis.std() > 1e-6 * observed.std())
        terms = np.column_stack([np.ones(len(gap)), gap / (gap.std() or 1)])
        solve = np.linalg.pinv(terms)
        fit, leverages = solve @ observed, np.sum(terms * solve.T, axis=1)
        # People who pull the line towards themselves have too small a residual.
        left = (observed - terms @ fit) / np.sqrt(np.maximum(1 - leverages, 1e-12))
        influences = (solve[0] * left) @ _members(self.problem.groups[tested])
        return self._with_skew(fit[0], influences, tested, left)

    def gain(self, name: str) -> Estimate:
        """Return how much better the mean outcome is if a model chooses each person's arm.

        The alternative is the arm that did better among the training people. The two differ for
        the same people, by the same amount, whether higher or lower outcomes are better.

        Only the people who switch count. If they are few, they may by luck include hardly anyone of
        the smaller or noisier arm, which holds most of the variance. So they are taken to be at
        least as noisy as the whole trial is.
        """
        switches, tested = self._switches(name), self.problem.tested
        gains, noise = switches * self.observed, self.observed - self._of(name)
        seen, usual = (np.linalg.norm(self._influences(each, tested)) for each in (gains, noise))
        share = np.mean(switches[:, tested].mean(axis=0) ** 2)
        error = CROSS_FITTING * max(seen, usual * np.sqrt(share))
        return self._around(gains[:, tested].mean(), float(error), tested)._replace(p=np.nan)

    def share_switched(self, name: str) -> Estimate:
        """Return the share of people to whom a model gives the arm that is worse on average."""
        return Estimate(float(np.abs(self._switches(name))[:, self.problem.tested].mean()))

    def bands(self) -> pd.DataFrame:
        """Set observed against predicted benefit, in bands of the main model's prediction."""
        tested, rows = np.flatnonzero(self.problem.tested), []
        # A fold's average effect moves against its test people, and would turn the order round.
        order = np.argsort(
            (self.benefit[:, 0] - self._of(MEAN)).mean(axis=0)[tested], kind="stable"
        )
        count = np.clip(len(tested) // PEOPLE_PER_BAND, 2, MOST_BANDS)
        for number, people in enumerate(np.array_split(tested[order], count), start=1):
            sizes = len(people), self.arms.treated[people].sum()
            predicted = self.benefit[:, 0, people].mean()
            rows.append((number, *sizes, predicted, *self._mean(self.observed, people)[:3]))
        columns = ["band", "people", "treated", "predicted", "observed", "low", "high"]
        return pd.DataFrame(rows, columns=columns)

    def _of(self, name: str) -> np.ndarray:
        return self.benefit[:, self.problem.all_models.index(name)]

    def _switches(self, name: str) -> np.ndarray:
        return np.asarray(np.heaviside(self._of(name), 0) - np.heaviside(self._of(MEAN), 0))

    def _influences(self, values: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Return what each group adds to the error of a mean."""
        by_person = values[:, people].mean(axis=0)
        totals = (by_person - by_person.mean()) @ _members(self.problem.groups[people])
        return np.asarray(totals / len(by_person))

    def _mean(self, values: np.ndarray, people: np.ndarray) -> Estimate:
        value, by_person = values[:, people].mean(), values[:, people].mean(axis=0)
        return self._with_skew(value, self._influences(values, people), people, by_person - value)

    def _with_skew(
        self, value: float, influences: np.ndarray, people: np.ndarray, residuals: np.ndarray
    ) -> Estimate:
        error, weights = float(np.linalg.norm(influences)), self.arms.weights[people]
        error = max(error, self.problem.target.family.least_error(residuals, weights))
        return self._around(value, error, people, skew_of(influences))

    def _around(self, value: float, error: float, people: np.ndarray, skew: float = 0) -> Estimate:
        """The smaller arm sets the degrees of freedom, since it may hold most of the variance."""
        groups, treated = self.problem.groups[people], self.arms.treated[people]
        count = min(len(np.unique(groups[arm])) for arm in (treated, ~treated))
        if count < 2 or not error > 0:
            return Estimate(float(value))
        return Uncertainty(error**2, count, skew).tested(float(value))


def _members(codes: np.ndarray) -> sparse.csr_array:
    """Mark people by levels, for the levels that occur."""
    levels = np.unique(codes, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), levels)))
