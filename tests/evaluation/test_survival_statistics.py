"""Concordance, Cox's regression and the Brier score, against lifelines and against definitions."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose

from prognome.families.survival import Survival, signed
from prognome.stats.concordance import concordance
from prognome.stats.hazards import RiskSets, censoring_weights, kaplan_meier
from prognome.stats.metrics import sum_over_people, sum_without_each

pytestmark = [
    pytest.mark.parametrize("step", [1e-9, 0.4], ids=["no ties", "heavy ties"]),
    pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning"),  # raised in lifelines
]


def people(step, n=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    wait, end = rng.exponential(size=n) / np.exp(x @ [0.8, -0.4, 0]), rng.uniform(0, 2.5, n)
    time, event = np.minimum(wait, end) // step * step, 1 * (wait <= end)
    return pd.DataFrame(x, columns=[*"abc"]).assign(time=time, event=event), x, signed(time, event)


def scores(table, risk, chance, total=sum_over_people, horizon=0.9):
    observed = table[["time", "event"]].to_numpy().T
    predicted = np.array([risk, chance])
    return Survival(("time",), horizon).score(observed, predicted, 0 * predicted, total)


def test_concordance_and_its_jackknife_are_harrells(step):
    table, x, times = people(step)
    risks = x.T.round(1)
    times[5] = risks[0, 5] = np.nan

    def theirs(kept):
        kept = kept & ~np.isnan(times)
        return [concordance_index(table.time[kept], -r[kept], table.event[kept]) for r in risks]

    assert_allclose(concordance(times, risks, sum_over_people), theirs(True))
    without_each = concordance(times, risks, sum_without_each(np.arange(120)))
    for person in range(8):
        assert_allclose(without_each[:, person], theirs(np.arange(120) != person))
    risks[1, 0] = np.nan
    assert np.isnan(concordance(times, risks, sum_over_people)).tolist() == [False, True, False]


def test_the_regression_is_coxs_with_efrons_ties(step):
    table, x, times = people(step)
    cox, sets = CoxPHFitter().fit(table, "time", "event"), RiskSets(times)
    slopes = sets.regress(x, prior=0, sd=1e6)
    assert_allclose(slopes, cox.params_, atol=1e-4)
    information = sets.hazards(x @ slopes, x).information
    assert_allclose(np.linalg.inv(information), cox.variance_matrix_, atol=1e-5)
    statistic = cox.log_likelihood_ratio_test().test_statistic
    found = scores(table, x @ slopes, np.full(120, 0.5))["r2"]
    assert found == pytest.approx(1 - np.exp(-statistic / table.event.sum()))


def test_rows_of_a_batch_are_fitted_apart_and_missing_people_play_no_part(step):
    rows = np.array([people(step, seed=seed)[2] for seed in range(3)])
    rows[:, :10], x = np.nan, people(step)[1]
    alone = [RiskSets(row[10:]).regress(x[10:], 0, 2) for row in rows]
    assert_allclose(RiskSets(rows).regress(x, 0, 2), alone, atol=1e-7)


def test_the_jackknife_of_r2_is_close_to_leaving_each_out(step):
    table, x, _ = people(step)
    pair = 0.6 * x[:, 0], np.full(120, 0.5)
    found = scores(table, *pair, sum_without_each(np.arange(120)))["r2"]
    exact = [scores(table.drop(n), *np.delete(pair, n, axis=1))["r2"] for n in range(120)]
    assert found.std() == pytest.approx(np.std(exact), rel=0.15)
    assert np.corrcoef(found, exact)[0, 1] > 0.97


def test_the_curve_and_the_weights_give_kaplan_and_meiers_shares(step):
    table, _, times = people(step)
    theirs, curve = KaplanMeierFitter().fit(table.time, table.event), kaplan_meier(times)[1:]
    places = np.searchsorted(theirs.timeline, curve["time"] - 1e-12)
    assert_allclose(curve["share"], theirs.cumulative_density_.to_numpy()[places, 0])
    assert_allclose(curve["at_risk"], theirs.event_table["at_risk"].iloc[places])
    limits = np.sort(theirs.confidence_interval_cumulative_density_.to_numpy()[places])
    is_open = curve["share"].between(0, 1, inclusive="neither").to_numpy()
    assert_allclose(curve[["low", "high"]][is_open], limits[is_open])
    for horizon in (0.5, 0.8, 1.7):
        weighted = censoring_weights(times, horizon) * ((times > 0) & (times <= horizon))
        assert weighted.mean() == pytest.approx(1 - theirs.predict(horizon))


def test_the_brier_score_is_grafs(step):
    table, x, _ = people(step)
    chance, had = 1 / (1 + np.exp(-x[:, 0])), (table.event == 1) & (table.time <= 0.9)
    # Whoever is censored at the time of an event was still followed then.
    lost = KaplanMeierFitter().fit(table.time + 1e-11 * (1 - table.event), 1 - table.event)
    weights = (had | (table.time > 0.9)) / lost.predict(np.minimum(table.time, 0.9)).to_numpy()
    expected = np.mean(weights * (had - chance) ** 2)
    assert scores(table, x[:, 0], chance)["brier"] == pytest.approx(expected)
