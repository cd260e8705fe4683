from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, punch, quick, row, small_models
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict

from prognome import ChangeTarget, InputError, MeasureTarget, RidgeCPM, evaluate
from prognome.data.faults import because
from prognome.engine.fit import fold_outcomes
from prognome.engine.folds import make_folds
from prognome.text.notes import Note, codes

Y = MeasureTarget("y")


def confounded(n=150, own=0.0, seed=0):
    rng = np.random.default_rng(seed)
    age, site, rest = rng.normal(size=n), rng.integers(3, size=n), rng.normal(size=n)
    X = rng.normal(size=(n, 60))
    X[:, :20] += (age + age**2)[:, None]
    X[:, 20:40] += site[:, None]
    X[:, 40:] += own * rest[:, None]
    names = np.array(["north", "south", "west"])[site]
    return dataset(X, y=age + age**2 + site + rest, age=age, site=names)


def test_a_brain_that_only_knows_the_confounds_adds_nothing_in_any_model():
    design = quick(confounds=["age", "site"], permutations=19, permute="primary")
    result = evaluate(small_models(), confounded(), Y, design=design)
    for model in small_models():
        assert row(result, "r2_added", model).value < 0.02
        # Every edge that carries a confound rises with it.
        assert (row(result, "r2_brain_alone", model).value > 0.4) == (model != "cpm-negative")
    alone = row(result, model="confounds").value
    assert alone > 0.6
    assert row(result, "r2_added").value == pytest.approx(row(result).value - alone)
    assert row(result).p == row(result, "r2_added").p > 0.05
    assert "r2_with_and_without" in result.verdict.remarks[0].codes
    assert f"{alone:z.2f} for the confounds alone" in result.verdict.remarks[0]


def test_the_brains_own_part_is_found():
    result = evaluate(
        RidgeCPM(), confounded(own=0.5), Y, design=quick(confounds=["age", "site"], permutations=39)
    )
    assert row(result, "r2_added").value > 0.08
    assert result.verdict.finding == "supported"
    assert (
        "predicted" in result.verdict.headline.codes and "age and site" in result.verdict.headline
    )


def test_removal_equals_regression_inside_each_fold():
    data = confounded(own=0.5)
    data.table["y"] += 300 * (data.table.site == "west") + 7 * np.arange(150) % 50
    data.table["y"] += 1000 * (data.table.site == "north")
    # With effects this plain nothing is shrunk, and the model is least squares.
    with patch("prognome.checks.copies.COPY_R2", 1):
        result = evaluate(Ridge(30), data, Y, design=quick(confounds=["site"]))
    own = result.predictions.query("model == 'Ridge'")
    sites, y, expected = pd.get_dummies(data.table.site), data.table.y.to_numpy(), np.empty(150)
    for fold in range(1, 6):
        test = (own.fold == fold).to_numpy()
        from_site = LinearRegression().fit(sites[~test], y[~test]).predict(sites)
        X = data.X - LinearRegression().fit(sites[~test], data.X[~test]).predict(sites)
        expected[test] = from_site[test] + Ridge(30).fit(X[~test], (y - from_site)[~test]).predict(
            X[test]
        )
    assert_allclose(own.predicted, expected, rtol=1e-4, atol=0.02)


def test_a_confounds_effect_on_the_features_changes_no_prediction():
    data, design = confounded(own=0.5), quick(confounds=["site", "age"])
    shift = np.outer(5 * (data.table.site == "west") + data.table.age, np.linspace(-1, 1, 60))
    plain, shifted = (
        evaluate(RidgeCPM(), replace(data, X=X), Y, design=design).predictions.predicted
        for X in (data.X, data.X + shift.astype(np.float32))
    )
    assert_allclose(shifted, plain, atol=1e-3)


def test_an_unseen_site_gets_the_average_effect_and_is_noted():
    data = confounded()
    result = evaluate(
        RidgeCPM(), data, Y, design=quick(confounds=["site"], folds="leave-one-site-out")
    )
    by_model = dict(iter(result.predictions.groupby("model")))
    assert_allclose(by_model["confounds"].predicted, by_model["mean"].predicted)
    assert by_model["mean"].groupby(data.table.site.to_numpy()).fold.unique().map(
        list
    ).tolist() == [[1], [2], [3]]
    assert any(
        "3 of 3" in note and Note("new_level", column="site") in note for note in result.notes
    )


def mean_r2(draw, model=None, sets=6, **design):
    """Average some figures of the scores table over simulated studies."""
    results = [
        evaluate(model or RidgeCPM(), draw(np.random.default_rng(seed)), Y, design=quick(**design))
        for seed in range(sets)
    ]
    return pd.concat(r.scores for r in results).groupby(["model", "metric"]).value.mean()


def brain(rng, trait, size=0.4):
    X = rng.normal(size=(len(trait), 100))
    X[:, :20] += size * trait[:, None]
    return X


def scored_0_to_24(rng):
    score, trait = rng.integers(25, size=100), rng.normal(size=100)
    y = 0.6 * (score - 12) / 7.2 + 0.45 * trait + 0.66 * rng.normal(size=100)
    return dataset(brain(rng, trait), y=y, site=score, hamd=score, half=score + 0.5)


def numbered_sites(rng):
    site, trait = rng.integers(12, size=150), rng.normal(size=150)
    X = brain(rng, trait) + 0.7 * rng.normal(size=(12, 100))[site]
    y = 0.8 * rng.normal(size=12)[site] + 0.5 * trait + 0.6 * rng.normal(size=150)
    return dataset(X, y=y, hamd=site + 1)


@pytest.mark.parametrize(
    "role", [{"confounds": ["hamd"]}, {"confounds": ["site"]}, {"predictors": ["hamd"]}]
)
def test_a_score_in_whole_numbers_does_as_well_as_one_in_halves(role):
    halves = mean_r2(scored_0_to_24, confounds=["half"])["RidgeCPM", "r2"]
    assert mean_r2(scored_0_to_24, **role)["RidgeCPM", "r2"] == pytest.approx(halves, abs=0.03)


def test_numbered_sites_do_as_well_as_declared_ones_and_declarations_overrule():
    undeclared, as_codes, as_amounts = (
        mean_r2(numbered_sites, confounds=["hamd"], **declared)
        for declared in ({}, {"categories": ["hamd"]}, {"quantities": ["hamd"]})
    )
    for figure in (("RidgeCPM", "r2_added"), ("confounds", "r2")):
        assert undeclared[figure] == pytest.approx(as_codes[figure], abs=0.025)
    assert as_amounts["confounds", "r2"] < as_codes["confounds", "r2"] - 0.05


def test_useless_confounds_cost_little_and_win_the_images_nothing():
    def draw(rng):
        trait, site = rng.normal(size=100), rng.integers(20, size=100).astype(str)
        y = trait + rng.normal(size=100)
        return dataset(brain(rng, trait), y=y, site=site, age=rng.normal(size=100))

    found = mean_r2(draw, confounds=["site", "age"], folds=10)
    assert found["confounds", "r2"] > found["mean", "r2"] - 0.02
    assert (
        0.15 < found["RidgeCPM", "r2_added"] <= found["RidgeCPM", "r2"] - found["mean", "r2"] + 1e-9
    )


def test_an_unusual_confound_gives_no_impossible_prediction():
    data = confounded()
    data.table.loc["sub-000", "age"] = 9
    result = evaluate(RidgeCPM(), data, Y, design=quick(confounds=["age"]))
    alone, y = result.predictions.query("model == 'confounds'").predicted, data.table.y
    assert alone.iloc[0] == pytest.approx(y.max() + 0.05 * np.ptp(y), rel=0.2)


def clinical(n, p, echo=0.0, gaps=0.0):
    def draw(rng):
        factor, rest = rng.normal(size=(2, n))
        items = 0.6 * factor[:, None] + 0.8 * rng.normal(size=(n, p))
        X = rng.normal(size=(n, 100)) + echo * items @ rng.normal(size=(p, 100))
        columns = dict(zip(ITEMS, punch(items, gaps, rng).T, strict=False))
        return dataset(X, y=1.8 * factor + rest, **columns)

    return draw


ITEMS = [f"item{number}" for number in range(60)]


@pytest.mark.parametrize("p", [34, 60])
@pytest.mark.slow
def test_many_predictors_on_few_people_do_as_well_as_a_tuned_ridge(p):
    found, peer = mean_r2(clinical(50, p), predictors=ITEMS[:p], folds=10), []
    for seed in range(6):
        table = clinical(50, p)(np.random.default_rng(seed)).table
        ridge = RidgeCV(np.logspace(-2, 4, 25))
        peer.append(r2_score(table.y, cross_val_predict(ridge, table[ITEMS[:p]], table.y, cv=10)))
    assert found["predictors", "r2"] > np.mean(peer) - 0.04
    assert found["RidgeCPM", "r2"] > found["predictors", "r2"] - 0.02


def test_images_that_echo_the_predictors_add_nothing():
    found = mean_r2(clinical(80, 30, echo=1), predictors=ITEMS[:30])
    assert found["RidgeCPM", "r2_brain_alone"] > 0.5
    assert found["RidgeCPM", "r2_added"] < 0.005


def test_a_gap_in_a_predictor_is_filled_and_the_person_is_kept():
    data = clinical(80, 10, gaps=0.2)(np.random.default_rng(0))
    data.table["arm"] = np.resize(["drug", "placebo", None], 80)
    result = evaluate(RidgeCPM(), data, Y, design=quick(predictors=[*ITEMS[:10], "arm"]))
    assert result.predictions.query("model == 'predictors'").predicted.count() == 80
    whole = mean_r2(clinical(80, 10), predictors=ITEMS[:10], sets=1)["predictors", "r2"]
    assert row(result, model="predictors").value > whole - 0.08
    assert "predictors_filled" in codes(result.notes)


def test_imputed_targets_reach_no_comparator_and_imputers_see_the_confounds():
    rng = np.random.default_rng(0)
    factor, age = rng.normal(size=(2, 200))
    y = np.where(rng.random(200) < 0.4, np.nan, 2 * age + 0.5 * factor + 0.3 * rng.normal(size=200))
    data = dataset(brain(rng, factor), y=y, other=factor + 0.3 * rng.normal(size=200), age=age)
    target, design = MeasureTarget("y", ["other"]), quick(confounds=["age"])
    result = evaluate(RidgeCPM(), data, target, imputers=["pca", "mean", "complete"], design=design)
    for reference in ("mean", "confounds"):
        values = [row(result, "r2", reference, each).value for each in ("pca", "mean", "complete")]
        assert_allclose(values, values[-1], atol=2e-3)
    assert row(result).value > row(result, imputer="complete").value
    fold = make_folds(result.problem, "folds", 0)[0]
    filled, train = (
        fold_outcomes(result.problem, fold, result.problem.battery[None])[0],
        fold.train(np.arange(200)),
    )
    imputed = ~filled.measured
    assert np.polyfit(age[train][imputed], filled.train[imputed], 1)[0] == pytest.approx(
        2, abs=0.25
    )


def test_people_without_a_confound_are_left_out_and_counted():
    data = confounded()
    data.table.loc["sub-004", "age"] = np.nan
    result = evaluate(RidgeCPM(), data, Y, design=quick(confounds=["age"]))
    assert "sub-004" not in set(result.predictions.participant_id)
    reason = because("no value for the confound 'age'")
    assert Note("people_excluded", count=1, because=reason) in result.notes


@pytest.mark.parametrize("copy", [lambda y: 12 * y + 3, np.exp, lambda y: y.round(1)])
def test_a_confound_that_copies_the_target_stops_the_run(copy):
    data = confounded()
    data.table["again"] = copy(data.table.y)
    with pytest.raises(InputError, match="'again' is a copy of the outcome"):
        evaluate(RidgeCPM(), data, Y, design=quick(confounds=["age", "again"]))


def test_the_baseline_may_be_a_confound_but_the_later_score_may_not():
    data, target = confounded(), ChangeTarget("age", "y")
    assert (
        row(
            evaluate(RidgeCPM(), data, target, design=quick(confounds=["age"])), model="confounds"
        ).value
        > 0.3
    )
    with pytest.raises(InputError, match="'y' is part of the outcome"):
        evaluate(RidgeCPM(), data, target, design=quick(confounds=["y"]))


def test_more_confound_terms_than_people_is_refused():
    data = confounded(n=30)
    data.table["name"] = data.table.index
    with pytest.raises(InputError, match="confound terms"):
        evaluate(RidgeCPM(), data, Y, design=quick(confounds=["name"]))
