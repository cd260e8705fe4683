from dataclasses import replace

import numpy as np
import pytest
from cohorts import cohort, dataset, quick, row, small_models
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from prognome import (
    BatteryRidge,
    ChangeTarget,
    Design,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
)
from prognome.engine.fit import fit, fold_outcomes
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.imputers.catalogue import Placeholder
from prognome.inference.shuffling import Shuffler
from prognome.stats.nulls import p_values
from prognome.text.notes import Note

A = MeasureTarget("a", ["b", "c"])


def problem_of(data, **settings):
    return Problem.of({"ridge": Ridge()}, data, A, None, quick(**settings))


def test_p_counts_ties_and_undefined_permutations_against_the_observed_value():
    statistics = np.array(
        [[0.5, 0.5 - 1e-9, 0.6, np.nan, 0.1], [0.9, 0, 0, 0, 0], [np.nan, 0, 0, 0, 0]]
    ).T
    p, _ = p_values(statistics, 1e-6)
    assert_array_equal(p, [4 / 5, 1 / 5, np.nan])


def test_familywise_p_is_exact_for_copies_and_grows_for_independent_analyses():
    rng = np.random.default_rng(0)
    null = np.vstack([np.full((1, 4), 2.0), rng.normal(size=(9999, 4))])
    p, corrected = p_values(null * [1, 10, 0.1, 3], 0)
    assert_allclose(corrected, 1 - (1 - p) ** 4, atol=0.006)
    p, corrected = p_values(null[:, [0, 0, 0]], 0)
    assert_allclose(corrected, p)


@pytest.mark.filterwarnings("ignore::prognome.errors.DataWarning")
@pytest.mark.parametrize("confounds", [[], ["pre"]])
@pytest.mark.parametrize("target", [A, ChangeTarget("c", "a", ["b"])], ids=["measure", "change"])
def test_permutations_that_skip_an_unused_imputer_equal_whole_runs(target, confounds):
    data, design = cohort(), quick(confounds=confounds)
    data.table.loc[data.ids[:2], ["a", "b"]] = np.nan
    result = evaluate(BatteryRidge(), data, target, design=replace(design, permutations=3))
    battery = Shuffler(result.problem).battery(2)
    found, expected = (
        fit(each, fold, fold_outcomes(each, fold, battery[None])).scores
        for fold in make_folds(result.problem, "folds", 0)[:1]
        for each in (result.problem.without_idle_imputers(), result.problem)
    )
    assert isinstance(result.problem.without_idle_imputers().imputers["pca"], Placeholder)
    assert_allclose(found, expected, atol=1e-6)


def test_a_permutation_is_a_whole_new_run_of_every_repeat_on_the_permuted_scores():
    data, models = cohort(), {"ridge": RidgeCPM(), "forest": small_models()["rf-bs-bc"]}
    result = evaluate(
        models, data, A, imputers=["pca", "complete"], design=quick(repeats=2, permutations=11)
    )
    permuted = dataset(
        data.X, **dict(zip("abc", Shuffler(result.problem).battery(9).T, strict=True))
    )
    for position, table in ((0, data), (10, permuted)):
        again = evaluate(models, table, A, imputers=["pca", "complete"], design=quick(repeats=2))
        expected = [[row(again, "r2", m, i).value for m in models] for i in ("pca", "complete")]
        assert_allclose(result.permuted.statistics["r2"][position], expected, atol=1e-5)


def test_every_metric_is_tested_in_its_own_direction():
    result = evaluate(
        RidgeCPM(),
        cohort(),
        ChangeTarget("pre", "post", adjust_baseline=False),
        design=quick(permutations=19),
    )
    tested = result.scores.query("model == 'RidgeCPM'")
    assert set(tested.metric) == {
        "r2",
        "sqrt_r2",
        "r",
        "rho",
        "mse",
        "mae",
        "mse_normalised",
        "rae",
        "mape",
        "r_beyond_baseline",
    }
    assert (tested.p == 0.05).all()


def test_by_default_only_the_primary_analysis_is_tested_with_199():
    design = Design(folds=2, repeats=1, intervals=False, learning_curve=False)
    result = evaluate(
        {"one": RidgeCPM(), "two": Ridge()},
        cohort(),
        A,
        imputers=["complete", "mean"],
        design=design,
    )
    tested = result.scores.dropna(subset="p")
    assert set(zip(tested.model, tested.imputer, strict=True)) == {("one", "complete")}
    assert row(result).p == 1 / 200


def test_no_test_means_no_claim():
    result = evaluate(RidgeCPM(), cohort(), A, design=quick())
    assert row(result).value > 0.5
    assert result.verdict.finding == "untested"


def test_families_swap_whole_with_families_of_their_size():
    family = np.r_[np.arange(40), 40 + np.arange(20) // 2]
    shuffler = Shuffler(problem_of(cohort(missing=0, family=family), group="family"))
    draws = np.array([shuffler.sources(number) for number in range(300)])
    assert (np.sort(draws) == np.arange(60)).all()
    assert (draws[:, :40] < 40).all()
    assert (family[draws[:, 40::2]] == family[draws[:, 41::2]]).all()
    assert set(draws[:, 0]) == set(range(40))
    assert set(draws[:, 40]) == set(range(40, 60))


@pytest.mark.parametrize(
    "setting",
    [{"permute_within": "site"}, {"confounds": ["site"]}, {"folds": "leave-one-site-out"}],
)
def test_permutations_stay_within_site_and_keep_who_is_tested(setting):
    site = np.repeat(list("xyz"), 20)
    problem = problem_of(cohort(site=site), **setting)
    shuffler = Shuffler(problem)
    for number in range(20):
        assert (site[shuffler.sources(number)] == site).all()
        assert np.mean(shuffler.sources(number) != np.arange(60)) > 0.6
        assert_array_equal(np.isnan(shuffler.battery(number)[:, 0]), ~problem.tested)


def test_permuted_scores_keep_their_relation_to_a_confound():
    data = cohort(n=200, missing=0, age=np.linspace(0, 10, 200))
    data.table["a"] += np.sin(data.table.age / 2) * 4
    shuffler = Shuffler(problem_of(data, confounds=["age"]))
    permuted = shuffler.battery(0)[:, 0]
    curve = np.sin(data.table.age.to_numpy() / 2) * 4
    assert np.std(permuted - curve) == pytest.approx(np.std(data.table.a - curve), rel=0.1)
    # On a curve, rows swap among three to five neighbours, and the 5% at each end stay.
    moves = np.array([shuffler.sources(number) - np.arange(200) for number in range(50)])
    assert 2 <= np.abs(moves).max() <= 4
    assert np.flatnonzero(moves.any(axis=0)).tolist() == list(range(10, 190))
    assert np.mean(moves[:, 10:190] != 0) > 0.6


def test_too_few_distinct_permutations_are_reported():
    data = cohort(n=8, missing=0, pair=np.arange(8) // 2)
    result = evaluate(
        RidgeCPM(), data, A, design=quick(folds=4, permutations=19, permute_within="pair")
    )
    assert Note("few_permutations", distinct=16) in result.notes


@pytest.mark.parametrize("folds", [4, "leave-one-out", "leave-one-site-out"])
def test_a_family_never_trains_while_one_of_its_members_is_tested(folds):
    family = np.arange(60) // 3
    problem = problem_of(
        cohort(missing=0.3, family=family, site=np.arange(60) // 16), group="family", folds=folds
    )
    made = make_folds(problem, "folds", 0)
    assert sorted(np.concatenate([fold.test for fold in made])) == list(
        np.flatnonzero(problem.tested)
    )
    for fold in made:
        train = fold.train(problem.groups)
        assert not set(family[train]) & set(family[fold.test])
        assert not problem.tested[train].all()
        if folds == "leave-one-site-out":
            assert not set(train // 16) & set(fold.test // 16)
        else:
            assert set(train) == set(np.flatnonzero(~np.isin(family, family[fold.test])))


def test_leaving_out_the_group_by_name_is_plain_leave_one_out():
    data = cohort(n=30, missing=0, family=np.arange(30) // 2)
    plain, named = (
        evaluate(Ridge(), data, A, design=quick(folds=folds, group="family", permutations=9)).scores
        for folds in ("leave-one-out", "leave-one-family-out")
    )
    assert plain.equals(named)


def test_a_missing_group_is_named():
    family = np.r_[np.nan, np.arange(59)]
    with pytest.raises(InputError, match="'family' is missing for sub-000"):
        problem_of(cohort(family=family), group="family")


def test_people_with_no_score_stay_put_so_that_the_same_people_train():
    problem = problem_of(cohort(60, missing=0.4))
    lacks = np.isnan(problem.battery)
    assert 0 < lacks.all(axis=1).sum() < lacks[:, 0].sum() - 5
    permuted = Shuffler(problem).battery(1)
    assert_array_equal(np.isnan(permuted).all(axis=1), lacks.all(axis=1))
    assert not np.array_equal(np.isnan(permuted), lacks)
