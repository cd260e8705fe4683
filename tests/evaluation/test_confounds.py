import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row, small_models
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

from prognome import ChangeTarget, InputError, MeasureTarget, RidgeCPM, evaluate
from prognome.evaluation.confounds import ConfoundModel, Confounds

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
    assert f"The confounds alone give R² = {alone:.2f}" in result.verdict.remarks[0]


def test_the_brains_own_part_is_found():
    result = evaluate(
        RidgeCPM(), confounded(own=0.5), Y, design=quick(confounds=["age", "site"], permutations=39)
    )
    assert row(result, "r2_added").value > 0.08
    assert result.verdict.finding == "supported"
    assert "beyond age, site" in result.verdict.headline


def test_removal_equals_regression_inside_each_fold():
    data = confounded(own=0.5)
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
    assert_allclose(own.predicted, expected, atol=1e-4)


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
    assert "in 3 of 3 folds, a level of 'site' was new to training" in " ".join(result.notes)


def test_numbered_sites_are_categories_and_ages_are_not():
    rng = np.random.default_rng(0)
    data = dataset(np.zeros((200, 1)), site=rng.integers(1, 20, 200), age=rng.integers(18, 80, 200))
    confounds = Confounds.read(data, ["site", "age"])
    assert (confounds.category_names, confounds.number_names) == (("site",), ("age",))


def test_codes_that_count_up_or_are_declared_are_categories():
    site = np.repeat(np.arange(1, 22), 7)
    data = dataset(np.zeros((147, 1)), site=site, scanner=site * 1000 + 17)
    assert Confounds.read(data, ["site", "scanner"]).category_names == ("site",)
    assert Confounds.read(data, ["scanner"], ["scanner"]).category_names == ("scanner",)


def test_a_curve_runs_straight_beyond_the_training_range():
    confounds = Confounds.read(
        dataset(np.zeros((103, 1)), v=np.r_[np.linspace(0, 1, 100), 2, 3, 4]), ["v"]
    )
    terms, beyond = ConfoundModel(confounds, np.arange(100), np.arange(100, 103)).terms([((0,), 3)])
    assert terms.shape[1] == 4
    assert_allclose(np.diff(beyond, n=2, axis=0), 0, atol=1e-9)


def test_curves_and_interactions_join_only_when_the_target_shows_them():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 300))
    sex = rng.integers(2, size=300)
    confounds = Confounds.read(dataset(np.zeros((300, 1)), a=a, b=b, sex=sex), ["a", "b", "sex"])
    model = ConfoundModel(confounds, np.arange(300), np.arange(0))
    for effect, involved in (
        (a + b, set()),
        (b**2, {(1,)}),
        (a * b, {(0, 1)}),
        (2 * a * sex, {(0, 2)}),
    ):
        assert {confound for confound, _ in model.choose(effect + noise)} == involved


def test_overfitted_confounds_do_not_inflate_the_headline():
    data = confounded(n=60, own=1)
    data.table["y"] = data.X[:, 40:].mean(axis=1)
    data.table["room"] = np.tile(list("abcdefghijkl"), 5)
    result = evaluate(RidgeCPM(), data, Y, design=quick(confounds=["room"], permutations=19))
    assert row(result, "r2_added").value > 1
    assert f"RidgeCPM: R² = {row(result).value:.2f}" in result.verdict.headline
    assert "overstates" in result.verdict.remarks[0]


def test_people_without_a_confound_are_left_out_and_counted():
    data = confounded()
    data.table.loc["sub-004", "age"] = np.nan
    result = evaluate(RidgeCPM(), data, Y, design=quick(confounds=["age"]))
    assert "sub-004" not in set(result.predictions.participant_id)
    assert "1 left out (no value for the confound 'age'): sub-004." in result.notes


@pytest.mark.parametrize("copy", [lambda y: 12 * y + 3, np.exp, lambda y: y.round(1)])
def test_a_confound_that_copies_the_target_stops_the_run(copy):
    data = confounded()
    data.table["again"] = copy(data.table.y)
    with pytest.raises(InputError, match="The confound 'again' is a copy of the target"):
        evaluate(RidgeCPM(), data, Y, design=quick(confounds=["age", "again"]))


def test_the_baseline_may_be_a_confound_but_the_later_score_may_not():
    data, target = confounded(), ChangeTarget("age", "y")
    assert (
        row(
            evaluate(RidgeCPM(), data, target, design=quick(confounds=["age"])), model="confounds"
        ).value
        > 0.3
    )
    with pytest.raises(InputError, match="'y' is in the target"):
        evaluate(RidgeCPM(), data, target, design=quick(confounds=["y"]))


def test_more_confound_terms_than_people_is_refused():
    data = confounded(n=30)
    data.table["name"] = data.table.index
    with pytest.raises(InputError, match="confound terms"):
        evaluate(RidgeCPM(), data, Y, design=quick(confounds=["name"]))
