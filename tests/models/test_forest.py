import numpy as np
import pytest
from cohorts import reference, z_scores
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prognome import InputError, RandomForest
from prognome.data.features import FeatureMatrix
from prognome.models.forests import trees
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import codes


@pytest.mark.parametrize(
    "case", list(reference("forest/cases").itertuples()), ids=lambda case: case.case
)
def test_agrees_with_ranger_within_seed_noise(case):
    train, new = reference(f"forest/{case.case}_train"), reference(f"forest/{case.case}_new")
    X, y = train.drop(columns="y"), train.y
    n_seeds, limit = (20, 6) if len(y) == 18 else (10, 5)
    runs = []
    for seed in range(n_seeds):
        forest = RandomForest(case.ntree, max_features=case.mtry, random_state=seed).fit(X, y)
        runs.append(
            {
                "oob_mse": [np.mean((forest.oob_prediction_ - y) ** 2)],
                "imp_raw": forest.oob_importances_,
                "imp_scaled": forest.oob_importances_scaled_ * np.sqrt(case.ntree),
                "oob_pred": forest.oob_prediction_,
                "new_pred": forest.predict(new),
                "leaves": [np.sum(forest.trees_.feature < 0) / case.ntree],
            }
        )
    expected = reference("forest/reference").query("case == @case.case & engine == 'ranger_leaf5'")
    compared = set()
    for quantity, rows in expected.groupby("quantity"):
        # R also makes cuts that gain nothing, which integer scores allow.
        if quantity in runs[0] and (quantity, case.case) != ("leaves", "n100_p6_int"):
            z = z_scores([run[quantity] for run in runs], rows["mean"], rows.sd, case.seeds)
            assert np.abs(z).max() <= limit, quantity
            compared.add(quantity)
    assert compared >= {"oob_mse", "imp_raw", "oob_pred", "new_pred"}


def squared_error(y, weights):
    return weights @ (y - np.average(y, weights=weights)) ** 2


def best_error(X, y, weights, leaf):
    """The lowest error of any allowed cut, by trying them all."""
    errors = [squared_error(y, weights)]
    for column in X.T:
        for cut in np.unique(column[weights > 0])[:-1]:
            left, right = weights * (column <= cut), weights * (column > cut)
            if min(left.sum(), right.sum()) >= leaf:
                errors.append(squared_error(y, left) + squared_error(y, right))
    return min(errors)


@given(
    n=st.sampled_from([6, 18, 40, 90]),
    p=st.sampled_from([1, 3, 25]),
    leaf=st.integers(1, 5),
    decimals=st.integers(0, 2),
    group_size=st.integers(1, 3),
    seed=st.integers(0, 1000),
)
def test_every_node_has_the_best_cut_that_brute_force_finds(n, p, leaf, decimals, group_size, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)).round(decimals).astype(np.float32)
    y, groups = rng.normal(size=n), np.arange(n) // group_size
    grown = trees.grow(trees.sort_features(X), y, groups, rng, n_trees=19, tries=p, min_leaf=leaf)
    tree, number = grown.trees, seed % 19
    draws, root = grown.draws[number], tree.roots[number]
    assert draws[::group_size].sum() == groups.max() + 1
    assert_array_equal(draws, draws[::group_size][groups])
    waiting = [(root, draws.astype(float))]
    while waiting:
        node, weights = waiting.pop()
        reached = squared_error(y, weights)
        if tree.feature[node] < 0:
            assert tree.value[node] == pytest.approx(np.average(y, weights=weights))
        else:
            goes_left = X[:, tree.feature[node]] <= tree.value[node]
            left, right = weights * goes_left, weights * ~goes_left
            assert min(left.sum(), right.sum()) >= leaf
            reached = squared_error(y, left) + squared_error(y, right)
            waiting += [(root + tree.left[node], left), (root + tree.left[node] + 1, right)]
        assert reached == pytest.approx(best_error(X, y, weights, leaf), abs=1e-7)


@pytest.mark.parametrize(("p", "tries"), [(9, 3), (7, 3), (5, 4)])
def test_each_node_tries_its_own_fair_draw_of_features(p, tries):
    # Only the first feature varies, so a node splits just when it has drawn that one.
    X, y = np.zeros((60, p)), np.arange(60.0)
    X[:, 0] = y
    rng, share = np.random.default_rng(0), tries / p
    splits = []
    for _ in range(1500):
        grown = trees.grow(
            trees.sort_features(X), y, np.arange(60), rng, n_trees=40, tries=tries, min_leaf=1
        )
        root, stop = grown.trees.roots[37:39]
        splits.append(np.r_[grown.trees.feature[root:stop] == 0, False, False][:3])
    found = np.bincount(np.array(splits) @ [1, 2, 4], minlength=8)[[0, 1, 3, 5, 7]]
    rest = 1 - share
    expected = 1500 * np.array([rest, share * rest**2, share**2 * rest, share**2 * rest, share**3])
    assert stats.chisquare(found, expected).pvalue > 0.001


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6))
    return X, 2 * X[:, 0] + rng.normal(size=40)


@pytest.mark.parametrize("max_features", [1 / 3, None])
def test_ties_favour_no_column(data, max_features):
    X, y = np.repeat(data[0][:18, :1], 30, axis=1), data[1][:18]
    used = RandomForest(6000, max_features=max_features, random_state=0).fit(X, y).trees_.feature
    counts = np.bincount(used[used >= 0])
    assert np.abs(counts - counts.mean()).max() < 4 * np.sqrt(counts.mean())


@pytest.mark.parametrize("most_ordered", [0, 2**24])
def test_sorting_everyone_gives_the_forest_of_the_training_people(monkeypatch, most_ordered):
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(90, 12)).round(1), rng.normal(size=60), np.arange(20, 80)
    alone = RandomForest(100, random_state=0).fit(X[rows], y)
    monkeypatch.setattr(trees, "_MOST_ORDERED", most_ordered)
    (among,) = RandomForest(100, random_state=0).fit_each(
        TrainingSet(FeatureMatrix(X), rows), y[:, None]
    )
    assert_array_equal(among.predict(X), alone.predict(X))
    assert_array_equal(among.oob_prediction_, alone.oob_prediction_)
    assert_array_equal(among.oob_importances_, alone.oob_importances_)


def test_units_change_no_tree(data):
    X, y = data
    plain = RandomForest(200, random_state=0).fit(X, y)
    scaled = RandomForest(200, random_state=0).fit(X * 1e-4, 1e3 + 1.37 * y)
    assert_array_equal(plain.trees_.feature, scaled.trees_.feature)
    assert_allclose(scaled.oob_importances_, plain.oob_importances_ * 1.37**2, atol=1e-9)


def test_neighbouring_floats_are_split():
    low = np.float32(1)
    X = np.repeat([low, np.nextafter(low, np.float32(2))], 20)[:, None]
    y = np.repeat([0.0, 1.0], 20)
    assert_allclose(RandomForest(50, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize("n", [2, 6, 8])
def test_trees_with_nobody_out_of_bag_leave_importance_finite(data, n):
    forest = RandomForest(5000, min_samples_leaf=1, random_state=0).fit(data[0][:n], data[1][:n])
    assert np.isfinite(forest.oob_importances_).all()
    assert np.isfinite(forest.oob_importances_scaled_).all()


def test_person_never_out_of_bag_gets_the_training_mean(data):
    forest = RandomForest(1, random_state=0).fit(*data)
    assert 15 < np.sum(forest.oob_prediction_ == data[1].mean()) < 35


def test_constant_column_has_no_importance_and_twins_share_theirs(data):
    X, y = data
    alone = RandomForest(2000, max_features=None, random_state=0).fit(X, y).oob_importances_[0]
    wider = np.column_stack([X, X[:, 0], np.ones(40)])
    shared = RandomForest(2000, max_features=None, random_state=0).fit(wider, y).oob_importances_
    assert shared[7] == 0
    assert shared[0] == pytest.approx(shared[6], rel=0.2)
    assert shared[0] < 0.7 * alone


def test_constant_target_gives_zeros_and_says_so(data):
    forest = RandomForest(50, random_state=0).fit(data[0], np.full(40, 100.1))
    assert not forest.oob_importances_.any()
    assert_allclose(forest.predict(data[0]), 100.1)
    assert codes(forest.notes_) == ["no_tree_split"]


def test_groups_keep_doubled_rows_from_faking_out_of_bag_accuracy():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(40, 10)), (2, 1)), np.tile(rng.normal(size=40), 2)
    forest = RandomForest(300, min_samples_leaf=1, random_state=0)
    assert np.mean((forest.fit(X, y).oob_prediction_ - y) ** 2) < 0.4 * y.var()
    forest.fit(X, y, groups=np.tile(np.arange(40), 2))
    assert np.mean((forest.oob_prediction_ - y) ** 2) > 0.85 * y.var()


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_missing_or_infinite_predictors_are_errors(data, value, word):
    data[0][3, 2] = value
    with pytest.raises(ValueError, match=word):
        RandomForest(5).fit(*data)


def test_too_many_people_are_refused():
    with pytest.raises(InputError, match="at most 65,535 people"):
        RandomForest(1).fit(np.zeros((70_000, 1)), np.zeros(70_000))


@pytest.mark.parametrize(
    "setting", [{"n_estimators": 0}, {"max_features": 1.5}, {"min_samples_leaf": True}]
)
def test_bad_parameters_are_named(data, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        RandomForest(**setting).fit(*data)
