from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, quick
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import KINDS, NAMES, SPACES, evaluation, people
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from prognome import (
    CPM,
    ChangeTarget,
    ClassTarget,
    EdgeSpace,
    InputError,
    LatentTarget,
    MeasureTarget,
    RidgeCPM,
    VoxelSpace,
    evaluate,
    load_model,
    predict,
    save_model,
    train,
)
from prognome.data.features import FeatureMatrix
from prognome.engine.fit import Detail
from prognome.engine.folds import Fold
from prognome.engine.run import learn_outcomes
from prognome.seeds import draw_seed, stream
from prognome.stats.conformal import margins
from prognome.text.notes import codes


@pytest.mark.parametrize("shift", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_predicts_as_the_engine_would_alone_or_in_a_batch(tmp_path, kind, shift):
    result, new = evaluation(kind, shift), people(12, seed=1)
    model = train(result)
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(
        predict(loaded, new).predictions, predict(model, new).predictions, check_exact=True
    )
    alone = [loaded.predict(new.without({"": np.arange(12) != row}))[0] for row in range(12)]
    assert_array_equal(alone, model.predict(new))

    problem, old = result.problem, result.problem.dataset
    both = dataset(
        np.vstack([old.X, new.X]), SPACES, **pd.concat([old.table, new.table]).to_dict("list")
    )
    together = replace(
        problem,
        features=FeatureMatrix(both.X, problem.features.layout),
        groups=np.arange(72),
        covariates=problem.references.read(both, problem.design, problem.target),
    )
    fold = Fold(
        0, np.arange(60, 72), np.arange(60), np.arange(60, 72), draw_seed(stream(0, "final model"))
    )
    (engine,) = learn_outcomes(
        together, [fold], problem.target.battery(both)[None], Detail.NONE, None
    )
    found = model.predict_all(new)
    assert set(found) == set(problem.all_models) - {"site"}
    for name, predicted in found.items():
        expected = engine.predicted[0, 0, problem.all_models.index(name)]
        assert_allclose(predicted, expected, atol=2e-4, err_msg=name)
    known = ~np.isnan(observed := model.outcome.observed(new)[0])
    assert_allclose(observed[known], engine.observed[0, 0, 0, 0, known], atol=0.02)


def trained(target=None, n=60, model=None, **settings):
    data = cohort(n, missing=0)
    return train(
        evaluate(model or RidgeCPM(), data, target or MeasureTarget("a"), design=quick(**settings))
    )


def test_margins_are_the_conformal_order_statistics():
    found = margins(np.random.default_rng(0).permutation(np.arange(1.0, 20))[None] * [[1], [-3]])
    assert found[[0, 40, 45]].tolist() == [20, 36, 38]
    assert np.isnan(found[46:]).all()


def test_a_sample_too_small_for_the_level_says_so():
    model, new = trained(n=19, folds="leave-one-out"), cohort(5, seed=1)
    narrow, wide, none = (predict(model, new, level=level) for level in (0.5, 0.95, 0.96))
    assert (wide.predictions.low < narrow.predictions.low).all()
    assert none.predictions.low.isna().all()
    assert "at least 24 tested people. The highest possible level is 0.95." in none.warnings[-1]
    with pytest.raises(InputError, match="level must be"):
        predict(model, new, level=90)


def test_a_change_is_given_on_the_later_scores_scale_beside_the_baselines_guess():
    old, new = cohort(missing=0).table, cohort(5, seed=1)
    table = predict(
        trained(ChangeTarget("pre", "post")), replace(new, table=new.table[["pre"]])
    ).predictions
    assert_allclose(table.predicted_after, new.table.pre.to_numpy() + table.predicted)
    assert_allclose(table.after_high - table.after_low, table.high - table.low)
    line = stats.linregress(old.pre, old.post - old.pre)
    slope = line.slope * max(1 - (line.stderr / line.slope) ** 2, 0)  # by empirical Bayes
    change = (old.post - old.pre).mean() + slope * (new.table.pre - old.pre.mean())
    assert_allclose(table.baseline_only_after, new.table.pre + change, atol=0.01)
    assert "observed" not in table


def test_external_scores_are_those_of_other_libraries():
    result = predict(trained(), cohort(150, seed=1))
    table, scores = (
        result.predictions.dropna(subset="observed"),
        result.scores.set_index(["model", "metric"]),
    )
    own, line = scores.loc["RidgeCPM"], stats.linregress(table.predicted, table.observed)
    assert own.value["r2"] == pytest.approx(metrics.r2_score(table.observed, table.predicted))
    assert own.value[["r", "calibration_slope"]].tolist() == pytest.approx(
        [line.rvalue, line.slope]
    )
    assert own.high["calibration_slope"] - line.slope == pytest.approx(2 * line.stderr, rel=0.25)
    errors = stats.ttest_1samp(table.observed - table.predicted, 0).confidence_interval()
    assert own.loc["calibration_offset", ["low", "high"]].tolist() == pytest.approx(errors)
    inside = table.observed.between(table.low, table.high)
    wilson = stats.binomtest(inside.sum(), len(inside)).proportion_ci(method="wilson")
    assert own.loc["coverage", ["value", "low", "high"]].tolist() == pytest.approx(
        [inside.mean(), *wilson]
    )
    assert 0 < scores.low["mean", "r2_lead"] < own.value["r2"] < own.high["r2"] < 1


def test_classes_are_validated_by_auc_and_a_logistic_slope():
    result = predict(
        train(evaluate(CPM(), people(), ClassTarget("group"), design=quick())), people(200, seed=1)
    )
    table, own = result.predictions, result.scores.set_index(["model", "metric"]).value["CPM"]
    odds = np.log(table[["predicted"]] / (1 - table[["predicted"]]))
    assert own["auc"] == pytest.approx(metrics.roc_auc_score(table.observed, table.predicted))
    assert own["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(table.observed, table.called == "responder")
    )
    assert own["calibration_slope"] == pytest.approx(
        LogisticRegression(C=1e9).fit(odds, table.observed).coef_.item(), rel=1e-2
    )


def test_a_latent_target_is_validated_on_whole_batteries():
    new = cohort(80, seed=1)
    result = predict(trained(LatentTarget(["a", "b", "c"])), new)
    assert (
        result.predictions.observed.notna().tolist()
        == new.table[["a", "b", "c"]].notna().all(axis=1).tolist()
    )
    assert result.predictions.predicted.notna().all()
    assert result.scores.value[0] > 0.5


@pytest.mark.parametrize("n", [19, 200])
def test_strange_scans_are_flagged_and_ordinary_ones_are_not(n):
    rng = np.random.default_rng(0)
    pattern, spaces = rng.normal(size=435), {"rest": EdgeSpace(30)}
    old, new = (
        dataset(pattern + rng.normal(size=(size, 435)), spaces, y=rng.normal(size=size))
        for size in (n, 300)
    )
    model = train(evaluate(RidgeCPM(), old, MeasureTarget("y"), design=quick()))
    assert predict(model, new).predictions.flag.count() <= 1
    new.X[:4] = [
        new.X[0] + 1,
        new.X[1] * 2,
        rng.permutation(new.X[2]),
        np.where(np.arange(435) < 300, np.nan, new.X[3]),
    ]
    result = predict(model, new)
    for flag, words in zip(
        result.predictions.flag, ["overall level", "spread", "likeness", "most of"], strict=False
    ):
        assert words in flag
    assert any("model needs: sub-000" in warning for warning in result.warnings)
    assert "cohort_shifted" in codes(predict(model, replace(new, X=new.X + 0.17)).warnings)


@pytest.fixture(scope="module")
def model():
    return train(evaluation("ridge-cpm"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"rest": EdgeSpace(12, NAMES[::-1])},
            "in another order: the name of node 1 is 'l', not 'a'",
        ),
        ({"rest": EdgeSpace(12, NAMES + "2")}, "of another atlas"),
        ({"rest": EdgeSpace(11)}, "11 nodes, not 12"),
        ({"task": VoxelSpace(np.ones((3, 2, 2), bool), np.eye(4))}, r"grid is \(3, 2, 2\)"),
        ({"task": VoxelSpace(np.ones((2, 3, 2), bool), np.diag([-1, 1, 1, 1]))}, "orientation"),
        ({"task": VoxelSpace(np.arange(12).reshape(2, 3, 2) > 0, np.eye(4))}, "mask differs in 1 "),
        ({"task": EdgeSpace(5)}, "edges, not voxels"),
        ({"motor": EdgeSpace(3)}, "these people have rest, film, task, motor"),
    ],
)
def test_other_spaces_are_refused_with_the_cause(model, change, words):
    spaces = SPACES | change
    with pytest.raises(InputError, match=words):
        predict(model, dataset(np.zeros((2, sum(space.size for space in spaces.values()))), spaces))


def test_items_in_another_order_and_node_tables_that_differ_in_trifles_are_accepted(model):
    new = people(6, seed=1)
    spaces = {
        "task": SPACES["task"],
        "film": SPACES["film"],
        "rest": EdgeSpace(12, NAMES.map(str.upper)),
    }
    moved = replace(
        new, X=np.hstack([new.X[:, 132:], new.X[:, 66:132], new.X[:, :66]]), spaces=spaces
    )
    assert_array_equal(model.predict(moved), model.predict(new))
    nodes = pd.DataFrame({"node": ["1", "2"], "x": [1.47, 30], "network": ["Vis", "DMN"]})
    assert not EdgeSpace(2, nodes).unlike(
        EdgeSpace(2, nodes.assign(x=[1.5, 30], network=["Visual", "Default"]))
    )
    assert "another order" in EdgeSpace(2, nodes).unlike(
        EdgeSpace(2, nodes.assign(network=["DMN", "Vis"]))
    )


def test_what_one_person_alone_has_is_not_in_the_model():
    data = cohort(missing=0, site=["alone", *np.resize(["x", "y"], 59)])
    data.X[1:, 20] = np.nan
    model = train(evaluate(RidgeCPM(), data, MeasureTarget("a"), design=quick(confounds=["site"])))
    assert model.covariates.categories == {"site": ["", "x", "y"]}
    assert (len(model.covariates.slopes), model.average_scan[20]) == (2, 0)


def test_a_level_that_one_person_has_still_takes_part_in_the_curves_of_the_chances():
    old = cohort(missing=0, scanner=["alone", *np.resize(["x", "y"], 59)])
    old.table["post"] += 6 * (old.table.scanner == "x")
    target = ChangeTarget("pre", "post", better="lower", responder="10%", remission=70)
    model = train(evaluate(RidgeCPM(), old, target, design=quick(confounds=["scanner"])))
    new = cohort(4, missing=0, seed=1, scanner=["x", "y", "x", "alone"])
    table = predict(model, new).predictions
    # These were recorded at commit 68646a6.
    assert_allclose(table.chance_of_response, [0.015710, 0.107344, 0.054953, 0.971853], atol=2e-5)
    assert_allclose(table.chance_of_remission, [0.002586, 0.001725, 0.011280, 0.499958], atol=2e-5)


def test_people_who_cannot_be_predicted_keep_their_row_and_new_levels_are_named(model):
    new = people(5, seed=1)
    new.X[0], new.table.loc["sub-001", "age"], new.table.loc["sub-002", "site"] = (
        np.nan,
        np.nan,
        "new",
    )
    new.table.loc["sub-003", "age"] = -9999
    result = predict(model, new)
    assert result.predictions.predicted.isna().tolist() == [True, True, False, False, False]
    assert result.predictions.flag[:2].tolist() == [
        "no usable scan of any task",
        "no value for 'age'",
    ]
    assert result.predictions.flag[3].startswith("'age' is -")
    assert result.predictions.flag.isna()[2]
    assert "has not seen the site of 1 of these 5 people (new)" in result.warnings[-1]
    with pytest.raises(InputError, match="needs each person's 'age'"):
        predict(model, replace(new, table=new.table.drop(columns="age")))


def test_an_unknown_level_that_is_no_site_is_flagged():
    old, new = (cohort(n, missing=0, sex=np.resize(["f", "m"], n)) for n in (60, 2))
    model = train(evaluate(RidgeCPM(), old, MeasureTarget("a"), design=quick(confounds=["sex"])))
    new.table["sex"] = ["female", "m"]
    flags = predict(model, new).predictions.flag
    assert flags.dropna().tolist() == ["'sex' is female, and the model knows only f, m"]


def test_another_librarys_model_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="without a pickle"):
        trained(model=Ridge())
    with pytest.raises(InputError, match="own models"):
        save_model(Ridge(), tmp_path / "model.npz")


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=str)
def test_nor_is_it_for_classes_whose_curves_are_fitted_first(model):
    X = np.random.default_rng(0).normal(size=(60, 8))
    with pytest.raises(InputError, match="without a pickle"):
        train(evaluate(model, X, X[:, 0] > 0, design=quick()))
