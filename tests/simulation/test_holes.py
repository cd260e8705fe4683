import numpy as np
import pandas as pd
import pytest
from cohorts import battery
from hypothesis import given
from hypothesis import strategies as st

from prognome import InputError, Missingness
from prognome.simulation.holes import Holes

WHOLE = battery(n=200, p=4)[1]
PATTERNS = np.array([[0, 0, 0, 0]] * 6 + [[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]], dtype=bool)
AGE = pd.Series(np.arange(200.0))


def draw(mechanism, rate, n_parts=1, seed=0, by=AGE, visits=(3, 2, 1, 0)):
    holes = Holes(Missingness(), WHOLE, n_parts, list(visits), PATTERNS, by)
    return holes.draw(mechanism, rate, np.random.default_rng(seed))


@given(st.sampled_from(["mcar", "mar", "mnar"]), st.integers(1, 16), st.integers(0, 99))
def test_shares_are_exact(mechanism, step, seed):
    one = draw(mechanism, step / 40, seed=seed)
    assert (one[:, 0].sum(), one[:, 1:].sum()) == (5 * step, 15 * step)
    assert draw(mechanism, step / 40, n_parts=4, seed=seed).sum() == 20 * step


def test_each_mechanism_hides_whom_it_says():
    assert abs(AGE[draw("mcar", 0.3)[:, 0]].mean() - 100) < 20
    assert AGE[draw("mar", 0.3)[:, 0]].mean() > 130
    hidden = draw("mnar", 0.3)
    assert WHOLE[hidden].mean() < WHOLE[~hidden].mean() - 1


def test_sites_lose_scores_unevenly_and_differently_in_each_trial():
    site = pd.Series(np.repeat(list("wxyz"), 50))
    shares = np.array(
        [draw("mar", 0.3, seed=s, by=site)[:, 0].reshape(4, 50).mean(axis=1) for s in range(12)]
    )
    assert (np.ptp(shares, axis=1) > 0.4).all()
    assert len(set(shares.argmax(axis=1))) > 2


@given(st.integers(1, 16), st.sampled_from([1, 4]), st.integers(0, 99))
def test_people_who_drop_out_stay_out(step, n_parts, seed):
    hidden = draw("attrition", step / 40, n_parts, seed)
    in_time = hidden[:, ::-1].astype(int)
    assert hidden[:, :n_parts].sum() == 5 * step * n_parts
    assert not in_time[:, 0].any()
    assert (np.diff(in_time, axis=1) >= 0).all()


def test_attrition_cannot_hide_the_first_visit():
    with pytest.raises(InputError, match="never hides the first visit"):
        draw("attrition", 0.2, visits=(0, 1, 2, 3))


def test_observed_hands_out_only_the_tables_own_patterns():
    hidden = draw("observed", 0.25)
    assert {tuple(row) for row in hidden} == {tuple(row) for row in PATTERNS}
    assert hidden[:, 0].sum() == 50
    assert Holes(Missingness(), WHOLE, 1, [], PATTERNS, None).rates("observed") == [0.2222]
