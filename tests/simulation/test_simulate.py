import re
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from prognome import (
    ChangeTarget,
    InputError,
    LatentTarget,
    MeasureTarget,
    Missingness,
    RidgeCPM,
    Runner,
    simulate,
)
from prognome.simulation import summary
from prognome.simulation.summary import recommend
from prognome.text.notes import codes

A = MeasureTarget("a", ["b", "c"])
THREE = ["pca", "complete", "mean"]


def run(data=None, target=A, model=None, imputers=THREE, runner=None, **settings):
    missingness = Missingness(**{"rates": [0.1, 0.4], "trials": 4, **settings})
    data, model = data or cohort(n=100, missing=0), RidgeCPM() if model is None else model
    return simulate(
        model,
        data,
        target,
        missingness=missingness,
        imputers=imputers,
        design=quick(),
        runner=runner,
    )


def point(result, imputer, metric, rate=0.4):
    return (
        result.by_rate.set_index(["imputer", "metric", "rate"])
        .sort_index()
        .loc[imputer, metric, rate]
    )


@pytest.fixture(scope="module")
def plain():
    return run(cohort(n=100, nodes=20, missing=0, signal=0.7), trials=8)


def test_imputing_from_the_battery_beats_dropping_people_and_the_mean(plain):
    r2 = {imputer: point(plain, imputer, "r2").value for imputer in ("full", *THREE)}
    assert r2["pca"] > max(r2["complete"], r2["mean"]) + 0.02
    assert r2["full"] > r2["complete"]
    assert point(plain, "mean", "nrmse").value == pytest.approx(1, abs=0.1)
    assert point(plain, "pca", "nrmse").value < 0.7
    assert np.isnan(point(plain, "complete", "nrmse").value)
    assert codes(plain.recommendations) == ["recommendation", "use_imputer"]
    assert "missing completely at random, use the imputer 'pca'." in plain.recommendations[0]
    assert codes(plain.notes[-1:]) == ["simulation_caveat"]


def test_intervals_and_differences_are_t_based_over_paired_trials(plain):
    wide = plain.trials.query("metric == 'r2' and rate == 0.4").pivot(
        index="trial", columns="imputer", values="value"
    )
    paired = stats.ttest_rel(wide.pca, wide.complete).confidence_interval()
    assert_allclose(point(plain, "pca", "r2_minus_complete")[["low", "high"]].tolist(), paired)
    own = stats.ttest_1samp(wide.pca, 0).confidence_interval()
    assert_allclose(point(plain, "pca", "sqrt_r2")[["low", "high"]].tolist(), np.sqrt(own))


def trials_table(**by_imputer):
    rows = [
        ("a", "mcar", 0.1, trial, "m", imputer, "r2", value)
        for imputer, values in by_imputer.items()
        for trial, value in enumerate(values)
    ]
    return pd.DataFrame(
        rows,
        columns=["target", "mechanism", "rate", "trial", "model", "imputer", "metric", "value"],
    )


def test_negative_trials_count_before_the_root_is_taken():
    table = summary.over_rates(trials_table(pca=[0.5, -0.3, 0.1], mean=[0.1, -0.3, 0.1]))
    assert_allclose(table.query("metric == 'sqrt_r2'").value, [np.sqrt(0.1), np.nan])


@pytest.mark.parametrize(
    ("pca", "complete", "code", "named"),
    [
        ([0.30, 0.32, 0.31], [0.25, 0.26, 0.26], "use_imputer", ["pca", "complete"]),
        ([0.25, 0.26, 0.26], [0.30, 0.32, 0.31], "use_imputer", ["complete", "pca"]),
        ([0.30, 0.22, 0.31], [0.25, 0.26, 0.26], "imputers_undecided", ["pca", "complete"]),
        ([0.301, 0.321, 0.311], [0.30, 0.32, 0.31], "imputers_equal", ["pca", "complete"]),
        ([-0.1, -0.1, -0.1], [-0.2, -0.2, -0.2], "no_imputer_predicts", []),
    ],
)
def test_recommendation_follows_the_evidence(pca, complete, code, named):
    (advice,) = recommend(trials_table(pca=pca, complete=complete))
    assert advice.codes == ("recommendation", code)
    assert re.findall(r"'(\w+)'", advice) == named


class Spy(Ridge):
    fits: ClassVar[list] = []

    def fit(self, X, y):
        self.trained_ = set(X[:, 0])
        return super().fit(X, y)

    def predict(self, X):
        self.fits.append((self.trained_, frozenset(X[:, 0])))
        return super().predict(X)


def test_all_arms_share_test_people_and_hidden_people_are_scored_out_of_training():
    result = run(
        model=Spy(),
        imputers=["mean", "complete"],
        mechanism="mnar",
        rates=[0.4],
        trials=1,
        runner=Runner(1),
    )
    folds = {tested for _, tested in Spy.fits}
    assert not any(trained & tested for trained, tested in Spy.fits)
    assert len(Spy.fits) == 3 * len(folds) == 30
    assert sorted(map(len, folds)) == [8] * 5 + [12] * 5
    assert len(frozenset.union(*folds)) == 100
    assert "for_hidden_people" in codes(result.recommendations)
    many = run(model=Ridge(), imputers=["complete"], mechanism="mnar", rates=[0.4], trials=12)
    assert point(many, "complete", "r2_hidden").value < point(many, "full", "r2_hidden").value


def test_latent_is_scored_against_the_unhidden_component_beside_the_papers_way():
    result = run(target=LatentTarget(["a", "b", "c"]))
    assert point(result, "full", "r2").value == point(result, "full", "r2_paper").value
    assert point(result, "pca", "r2").value > point(result, "mean", "r2").value
    assert 0.3 < point(result, "mean", "r2_paper").value != point(result, "mean", "r2").value


def test_several_targets_and_mechanisms_at_once():
    data = cohort(n=120, missing=0.1, age=np.arange(120.0))
    mechanisms = ["mar", "attrition", "observed"]
    result = run(
        data,
        model=Ridge(50),
        targets=["b", "latent"],
        mechanism=mechanisms,
        by="age",
        rates=[0.2],
        trials=2,
    )
    found = result.over_rates.query("metric == 'r2' and imputer == 'pca'")
    assert found[["target", "mechanism"]].to_numpy().tolist() == [
        [t, m] for t in ("b", "latent") for m in mechanisms
    ]
    assert (found.value > 0.3).all()
    assert result.n_people == len(data.table[["a", "b", "c"]].dropna())
    assert "some scores are already missing" in result.notes[0]


def test_a_change_can_be_simulated():
    result = run(target=ChangeTarget("pre", "post", ["a"]), model=Ridge(50), trials=10)
    assert point(result, "pca", "r2").value > 0.5
    assert point(result, "pca", "nrmse").high < point(result, "mean", "nrmse").low


def test_without_a_model_only_the_imputation_error_is_given():
    result = run(model={})
    assert set(result.by_rate.metric) == {"nrmse"}
    assert "least_imputation_error" in codes(result.recommendations)
    assert "the imputer 'pca'" in result.recommendations[0]


def test_a_rates_results_do_not_depend_on_threads_or_on_the_other_rates():
    alone, among = run(rates=[0.4], trials=2, runner=Runner(1)), run(trials=2, runner=Runner(3))
    pd.testing.assert_frame_equal(
        alone.trials, among.trials.query("rate == 0.4").reset_index(drop=True)
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mechanism": "mcarr"}, "Did you mean 'mcar'"),
        ({"mechanism": "mar"}, "needs a column"),
        ({"rates": [10]}, "'rates' must be"),
        ({"targets": ["z"]}, "not in the battery"),
        ({"mechanism": "observed"}, "gaps of its own"),
        ({"mechanism": "attrition", "visits": ["a"]}, "'visits' must list each"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(**settings)


def test_imputation_error_is_taken_over_the_same_cells_for_every_imputer():
    imputers = {"plain": SimpleImputer(), "wrapped": make_pipeline(SimpleImputer())}
    result = run(target=MeasureTarget("a", ["b"]), model={}, imputers=imputers, mechanism="mnar")
    assert point(result, "wrapped", "nrmse").value == pytest.approx(
        point(result, "plain", "nrmse").value
    )


@pytest.mark.slow
def test_hidden_people_get_a_recommendation_even_if_one_rate_hides_too_few():
    result = run(
        cohort(n=60, missing=0, signal=0.6), mechanism="mnar", rates=[0.025, 0.4], trials=24
    )
    assert np.isnan(point(result, "pca", "r2_hidden", rate=0.025).value)
    assert result.over_rates.query("metric == 'r2_hidden'").value.notna().all()
    assert "were hidden, use the imputer 'pca'" in result.recommendations[0]
