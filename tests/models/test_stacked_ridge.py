import numpy as np
import pytest
from cohorts import dataset, punch, quick
from numpy.testing import assert_allclose
from scipy.linalg import logm
from scipy.optimize import lsq_linear

import prognome
from prognome import (
    ClassTarget,
    Design,
    EdgeSpace,
    InputError,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
    TableSpace,
    evaluate,
)
from prognome.data.features import FeatureMatrix, matrix_logarithm
from prognome.data.shapes import kind_of_edges
from prognome.models.linear.kernel_ridge import PRIOR_PEOPLE, shares
from prognome.models.views import VIEWS, View, table_scales
from prognome.prepare.training_set import TrainingSet

Y, REST = MeasureTarget("y"), EdgeSpace(16)


def connectomes(n, seed=0):
    """The score sets direct links between nodes, under a shared signal of varying strength."""
    rng = np.random.default_rng(seed)
    y, edges = rng.normal(size=n), []
    for score in y:
        series = rng.normal(size=(16, 300))
        series[:8] += 0.06 * score * series[8:]
        series += np.exp(0.7 * rng.normal(size=(16, 1)) - 1) * rng.normal(size=300)
        edges.append(np.arctanh(np.corrcoef(series)[REST.ends]))
    return np.array(edges), y


def r2(model, X, spaces, y, **design):
    result = evaluate(model, dataset(X, spaces, y=y), Y, design=quick(**design))
    return result.scores.query("metric == 'r2'").value.iloc[0]


def test_the_logarithm_is_scipys():
    (edges,), _ = connectomes(1)
    matrix = np.zeros((16, 16))
    matrix[REST.ends] = np.tanh(edges)
    expected = logm(0.7 * (matrix + matrix.T) + np.eye(16))[REST.ends]
    assert_allclose(matrix_logarithm(edges), expected, atol=1e-10)


def test_a_dead_node_stays_missing_and_leaves_the_others_as_without_it():
    (edges,), _ = connectomes(1)
    is_dead = REST.ends[1] == 15
    found = matrix_logarithm(np.where(is_dead, np.nan, edges))
    assert np.isnan(found[is_dead]).all()
    assert_allclose(found[~is_dead], matrix_logarithm(edges[~is_dead]), atol=1e-10)


def test_a_matrix_that_no_series_could_give_has_a_finite_logarithm():
    assert np.isfinite(matrix_logarithm(np.random.default_rng(0).normal(size=120) * 2)).all()


def test_edges_are_told_apart():
    rng = np.random.default_rng(0)
    assert kind_of_edges(connectomes(5)[0]) == "correlations"
    assert kind_of_edges(rng.poisson(3, (5, 120)).astype(float)) == "counts"
    assert kind_of_edges(rng.normal(size=(5, 120)) * 40) == "other"


def test_shares_solve_their_bounded_least_squares():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(40, 6))
    predictions = rng.normal(size=(3, 40, 6)) / 4 + targets * rng.uniform(-0.2, 0.6, (3, 1, 6))
    priors = np.array([0.5, 0.5, 0])
    for column, found in enumerate(shares(predictions, targets, priors).T):
        pull = np.sqrt(PRIOR_PEOPLE * np.mean(targets[:, column] ** 2))
        design = np.vstack([predictions[:, :, column].T, pull * np.eye(3)])
        expected = lsq_linear(design, np.r_[targets[:, column], pull * priors], (0, 1), "bvls").x
        assert_allclose(found, expected, atol=1e-7)


def test_the_logarithm_finds_what_a_shared_signal_hides():
    gains = []
    for X, y in (connectomes(500, seed) for seed in range(8)):
        plain, both = (
            StackedRidge(edges=edges).fit(X[:100], y[:100]).score(X[100:], y[100:])
            for edges in (None, "correlations")
        )
        gains.append(both - plain)
    assert np.mean(gains) > 0.05


def test_a_few_thick_tracts_do_not_hide_the_others():
    rng = np.random.default_rng(0)
    y = rng.normal(size=150)
    levels = rng.normal(size=(150, 120)) + np.where(np.arange(120) < 5, 9, 3 + 0.2 * y[:, None])
    assert r2(StackedRidge(), np.exp(levels).round(), {"tracts": REST}, y) > 0.6


def test_a_feature_set_of_noise_in_large_units_costs_little():
    X, y = connectomes(150)
    noise = np.random.default_rng(1).lognormal(4, 1, X.shape).round()
    alone = r2(StackedRidge(), X, {"rest": REST}, y)
    assert alone > 0.3
    for model in (StackedRidge(), RidgeCPM()):
        both = r2(model, np.hstack([X, noise]), {"rest": REST, "tracts": REST}, y)
        assert both > r2(model, X, {"rest": REST}, y) - 0.05


def test_a_table_is_standardised_but_a_rarely_touched_region_is_not_blown_up():
    rng = np.random.default_rng(0)
    y = rng.normal(size=120)
    thickness = 2.5 + 0.1 * (rng.normal(size=(120, 30)) + 0.3 * y[:, None])
    loads = np.where(rng.random((120, 60)) < 0.03, rng.random((120, 60)) ** 6, 0)
    X = np.hstack([thickness, 1e5 * rng.normal(size=(120, 3)), loads])
    assert r2(StackedRidge(), X, {"anatomy": TableSpace(list(map(str, range(93))))}, y) > 0.5


def test_a_tables_scales_are_not_misled_by_missing_values_ratings_or_a_rare_value():
    rng = np.random.default_rng(0)
    thickness, volume = rng.normal(2.5, 0.1, 100), rng.normal(1e6, 1e5, 100)
    rating, rare = rng.choice(4, 100, p=[0.4, 0.2, 0.2, 0.2]), np.r_[1, 30, np.zeros(98)]
    loads = (np.arange(100) < 20)[:, None] * rng.random((100, 2)) * [1, 50]
    X = np.column_stack([thickness, volume, rating, loads, rare])
    X[60:, :2] = np.nan
    expected = np.nanstd(X, axis=0) * np.sqrt(np.isfinite(X).mean(axis=0))
    expected[3], expected[5] = expected[4], np.inf
    assert_allclose(table_scales(TrainingSet(FeatureMatrix(X)), 0), expected)


def test_a_signal_in_few_features_is_found_by_the_selecting_member():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 5000)), rng.normal(size=600)
    X[:, :10] += 0.5 * y[:, None]
    default, dense, selective = (
        model.fit(X[:150], y[:150]).score(X[150:], y[150:])
        for model in (StackedRidge(), StackedRidge(1.0), RidgeCPM())
    )
    assert dense < 0.2 < 0.5 < default
    assert default > selective - 0.1


def test_families_are_left_out_whole_when_members_are_weighed():
    rng, family, spreads = np.random.default_rng(0), np.arange(80) // 2, []
    for _ in range(20):
        X = rng.normal(size=(40, 30))[family] + 0.05 * rng.normal(size=(80, 30))
        y, new = rng.normal(size=40)[family], rng.normal(size=(300, 30))
        spreads.append([StackedRidge().fit(X, y, by).predict(new).std() for by in (family, None)])
    honest, fooled = np.mean(spreads, axis=0)
    assert honest < 0.3 < 0.8 < fooled


@pytest.mark.parametrize("target", [Y, ClassTarget("group")], ids=["measure", "classes"])
@pytest.mark.parametrize("confounds", [[], ["age"]])
def test_a_saved_model_of_all_kinds_of_task_predicts_as_the_fold_did(tmp_path, target, confounds):
    (X, y), rng = connectomes(90), np.random.default_rng(1)
    table = rng.normal(size=(90, 6)) * [1, 10, 1e4, 1, 1, 1] + 2 * y[:, None]
    X = punch(np.hstack([X, X[::-1], rng.poisson(np.exp(1 + X)), table]), 0.01, rng)
    X[::9, 120:240] = np.nan
    spaces = {"rest": REST, "film": REST, "tracts": REST, "anatomy": TableSpace(list("abcdef"))}
    data = dataset(X, spaces, y=y, age=y + rng.normal(size=90), group=np.where(y > 0, "b", "a"))
    design, models = quick(confounds=confounds), {"ridge": StackedRidge(1.0)}
    whole = evaluate(models, data, target, design=design).predictions.query("model == 'ridge'")
    is_new = whole.fold.to_numpy() == 1
    trained = prognome.train(evaluate(models, data.without({"new": is_new}), target, design=design))
    prognome.save_model(trained, tmp_path / "model.npz")
    found = prognome.predict(
        prognome.load_model(tmp_path / "model.npz"), data.without({"old": ~is_new})
    )
    assert_allclose(found.predictions.predicted, whole.predicted[is_new], atol=1e-4)


def test_patterns_lie_on_the_edges_that_users_know():
    X, y = connectomes(200)
    result = evaluate(StackedRidge(), dataset(X, {"rest": REST}, y=y), Y, design=quick())
    (importance,) = result.importance.values()
    strongest = np.argsort(importance.pattern)[-8:]
    assert (REST.ends[1][strongest] - REST.ends[0][strongest] == 8).all()


@pytest.mark.parametrize(
    ("model", "n", "repeats", "permutations"),
    [(StackedRidge(), 35, 10, 999), (StackedRidge(), 1035, 1, 999), (RidgeCPM(), 1035, 1, 199)],
)
def test_default_repeats_and_permutations_follow_the_model(model, n, repeats, permutations):
    design = Design().for_model(model, n)
    assert (design.repeats, design.permutations, design.permutes_all) == (
        repeats,
        permutations,
        False,
    )
    given = Design(repeats=3, permutations=0).for_model(model, n)
    assert (given.repeats, given.permutations) == (3, 0)


def test_a_width_that_no_connectome_has_is_refused():
    with pytest.raises(InputError, match="No connectome has 7 edges"):
        StackedRidge(edges="counts").fit(np.ones((9, 7)), np.arange(9))


@pytest.mark.parametrize("confounds", [(), ("age",)])
def test_one_decomposition_for_all_folds_changes_no_prediction(monkeypatch, confounds):
    X, y = connectomes(60)
    data, found = dataset(X, {"rest": REST}, y=y, age=y + np.sin(np.arange(60))), []
    for fewest in (10, 1000):
        monkeypatch.setattr("prognome.models.linear.stack_members.SHARED_FROM", fewest)
        design = quick(folds=10, confounds=confounds)
        result = evaluate(StackedRidge(), data, Y, design=design)
        assert (("spectrum", "as given", 0) in result.problem.features._remembered) == (
            fewest == 10
        )
        found.append(result.predictions["predicted"])
    assert_allclose(*found, atol=1e-5)


def test_a_view_in_the_list_is_all_that_a_further_member_needs(monkeypatch):
    class FirstColumn(View):
        name, is_shared = "first column", False

        def kernel(self, features, feature_set, people):
            values = features.prepared(people)[:, 0] - features.matrix[:, 0].mean()
            return np.outer(values, values[: features.n_people])

        def weights(self, features, feature_set, dual):
            return super().weights(features, feature_set, dual) * (features.columns(None) == 0)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2000))
    y = X[:, 0] + rng.normal(size=200) / 3
    assert StackedRidge(1.0).fit(X[:60], y[:60]).score(X[60:], y[60:]) < 0.2
    monkeypatch.setattr("prognome.models.linear.stack_members.VIEWS", (*VIEWS, FirstColumn()))
    model = StackedRidge(1.0).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.7
    training, outcome = TrainingSet(FeatureMatrix(X), np.arange(60)), y[:60, None]
    in_fold = StackedRidge(1.0).predict_outcomes(training, outcome, [outcome], np.arange(60, 200))
    assert_allclose(in_fold.values[0], model.predict(X[60:]))
