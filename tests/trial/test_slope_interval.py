"""The benefit slope's interval leaves out zero just when its test is significant."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trial_cases
from scipy import stats

from prognome.claims.benefit.verdict import slope_interval
from prognome.seeds import stream

CASE = trial_cases.Case(100, signal=0.8, by_age=0.5)


def analysed(number, **settings):
    people = CASE.draw(stream(number, "slope interval"), signal=True)
    return trial_cases.analysed(people, replace(CASE.design, folds=3, seed=number, **settings))


def by_age():
    """Return a trial in which benefit plainly differs with age, and the contest that shows it."""
    people = replace(CASE, by_age=3).draw(stream(0, "clear"), signal=False)
    held_out = trial_cases.analysed(people, replace(CASE.design, permutations=0)).benefits
    return held_out, (held_out.problem.references.covariate_model, "mean")


def slopes(trial):
    return trial.effects().set_index("quantity").loc[["benefit_slope", "covariate_slope"]]


def test_both_slopes_agree_with_their_p():
    found = pd.concat([slopes(analysed(number)) for number in range(12)]).dropna()
    assert 4 < (found.p <= 0.05).sum() < 20
    assert (found.p > 0.05).equals((found.low <= 0) & (found.high >= 0))


@pytest.mark.parametrize(("count", "allowed"), [(19, 1), (38, 1), (39, 2), (100, 5)])
def test_the_lower_limit_passes_zero_where_p_passes_five_per_cent(count, allowed):
    held_out, contest = by_age()
    statistic = held_out.sums(contest).statistic.item()
    for n_higher in (allowed - 1, allowed):
        nulls = statistic + np.where(np.arange(count) < n_higher, 0.01, -0.01)
        low = held_out.slope(contest, nulls).low
        assert (low > 0) == ((n_higher + 1) / (count + 1) <= 0.05)
        assert abs(low) < 0.02
    assert held_out.slope(contest, np.full(count, statistic)).low <= 0


def test_a_clear_slope_gets_the_t_limit_and_too_few_permutations_rule_out_nothing():
    held_out, contest = by_age()
    steep = replace(held_out, observed=3 * held_out.observed)
    (products,), (squares,) = steep.sums(contest)
    value = products.sum() / squares.sum()
    reach = stats.t.ppf(0.975, 49) * np.linalg.norm(products - value * squares) / squares.sum()
    assert steep.slope(contest, np.zeros(19)).low == pytest.approx(value - reach)
    assert steep.slope(contest).low == pytest.approx(value - 2**0.5 * reach)
    assert steep.slope(contest, np.zeros(18)).low == 0


def test_a_limit_just_above_zero_is_not_shown_as_zero():
    assert slope_interval(pd.Series({"low": 0.0021, "high": 1.5})) == "95% CI 0.002 to 1.50"
