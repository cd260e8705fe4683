import numpy as np
import pytest
from cohorts import punch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from prognome.data.features import FeatureMatrix, Layout
from prognome.data.partition import deal
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet, products


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_confounds", [0, 2])
@pytest.mark.parametrize("missing", [0, 0.05])
def test_every_view_equals_plain_numpy_on_the_training_rows(order, n_confounds, missing):
    rng = np.random.default_rng(0)
    X = 5 + rng.normal(size=(30, 2500))
    X[::3] = punch(X[::3], missing, rng)
    train, test = np.arange(7, 30), np.arange(7)
    terms = rng.normal(size=(30, n_confounds))
    terms -= terms[train].mean(axis=0)
    terms = terms @ np.linalg.inv(np.linalg.qr(terms[train])[1])
    filled = np.where(np.isnan(X), np.nanmean(X[train], axis=0), X)
    adjusted = filled - terms @ np.linalg.lstsq(terms[train], filled[train])[0]
    centred = adjusted[train] - adjusted[train].mean(axis=0)

    training = TrainingSet(Cohort(FeatureMatrix(np.array(X, order=order)), terms), train)
    assert_allclose(training.matrix, adjusted[train])
    assert_allclose(training.prepared(test), adjusted[test])
    sparse_weights = np.where(np.arange(2500) % 3, 0, rng.normal(size=2500))
    assert_allclose(training.weigh(sparse_weights, test), adjusted[test] @ sparse_weights)
    assert_allclose(training.gram(), centred @ centred.T, atol=1e-8)
    (block,) = training.chunks(np.array([3, 4, 900]))
    assert_allclose(block.values, centred[:, [3, 4, 900]], atol=1e-12)
    for count, n_squared in [(1, 0), (3, 0), (3, 2)]:
        weights = centred[:, :count].T.copy()
        _, sums, squares = zip(*products(training, weights, weights[:n_squared]), strict=True)
        assert_allclose(np.hstack(sums), weights @ centred, atol=1e-10)
        assert_allclose(
            np.hstack(squares), [np.ones(23), *weights[:n_squared]] @ centred**2, atol=1e-10
        )


@pytest.mark.parametrize("offset", [0, 30, 1e4])
def test_float32_products_stay_accurate_far_from_zero(offset):
    X = np.asfortranarray(offset + np.random.default_rng(0).normal(size=(200, 50)), np.float32)
    centred = X[20:] - X[20:].mean(axis=0, dtype=float)
    weights = (centred[:, :3] / np.linalg.norm(centred[:, :3], axis=0)).T.astype(np.float32)
    ((_, sums, _),) = products(
        TrainingSet(FeatureMatrix(X), np.arange(20, 200)), weights, weights[:0]
    )
    assert_allclose(sums, weights @ centred, atol=1e-3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_confounds", [0, 1])
def test_every_view_fills_missing_scans_as_a_plain_regression_does(order, n_confounds):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(30, 500))
    first, second, other = (
        3 + own + rng.normal(size=(30, 500)),
        7 + 2 * own,
        rng.normal(size=(30, 9)),
    )
    first[[0, 8, 9]], second[[1, 10]], other[[2, 11]], second[8, 4] = np.nan, np.nan, np.nan, np.nan
    train, tasks = np.arange(7, 30), [first, other, second]
    centred = [np.nan_to_num(task - np.nanmean(task[train], axis=0)) for task in tasks]
    shared = np.mean(centred[0][11:] * centred[2][11:]) * 19 + np.mean(
        centred[0][7] * centred[2][7]
    )
    slopes = [
        shared / 20 / (np.mean(centred[k][train] ** 2) * 23 / n) for k, n in ((2, 22), (0, 21))
    ]
    centred[0][[0, 8, 9]] = slopes[0] * centred[2][[0, 8, 9]]
    centred[2][[1, 10]] = slopes[1] * centred[0][[1, 10]]
    X = np.hstack(tasks)
    terms = rng.normal(size=(30, n_confounds))
    terms -= terms[train].mean(axis=0)
    terms /= np.linalg.norm(terms[train], axis=0)
    filled = np.hstack(centred) + np.nanmean(X[train], axis=0)
    filled -= terms @ (terms[train].T @ filled[train])
    expected = filled[train] - filled[train].mean(axis=0)

    layout = Layout((slice(0, 500), slice(500, 509), slice(509, 1009)), (0, 1, 0), (0, 1, 0))
    training = TrainingSet(Cohort(FeatureMatrix(np.array(X, order=order), layout), terms), train)
    everyone, weights = np.arange(30), rng.normal(size=1009)
    assert_allclose(training.prepared(everyone), filled)
    assert_allclose(training.weigh(weights, everyone), filled @ weights)
    assert_allclose(training.gram(), expected @ expected.T)
    assert_allclose(training.gram(1), expected[:, 500:509] @ expected[:, 500:509].T, atol=1e-12)
    (block,) = training.chunks(np.array([4, 501, 513]), scaled=True)
    assert_allclose(block.values, (expected / expected.std(axis=0))[:, [4, 501, 513]], atol=1e-12)
    ((_, sums, _),) = products(training, expected[:, :1].T.copy(), expected[:0])
    assert_allclose(sums, expected[:, :1].T @ expected, atol=1e-10)


def test_feature_that_no_training_person_has_is_constant():
    X = np.random.default_rng(0).normal(size=(10, 4))
    X[:8, 2] = np.nan
    training = TrainingSet(FeatureMatrix(X), np.arange(8))
    others = X[:8, [0, 1, 3]] - X[:8, [0, 1, 3]].mean(axis=0)
    assert not training.matrix[:, 2].any()
    assert_allclose(training.gram(), others @ others.T, atol=1e-12)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 10))
def test_dealing_keeps_groups_whole_and_folds_even(groups, n_folds):
    groups = np.array(groups)
    folds = deal(groups, n_folds, np.random.default_rng(0))
    sizes = np.bincount(folds)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(sizes) == min(n_folds, len(set(groups)))
    assert np.ptp(sizes) <= np.bincount(groups).max()
