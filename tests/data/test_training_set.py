import numpy as np
import pytest
from cohorts import punch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from prognome.data.features import FeatureMatrix
from prognome.data.partition import deal
from prognome.data.training_set import TrainingSet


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

    training = TrainingSet(FeatureMatrix(np.array(X, order=order)), train, confounds=terms[train])
    assert_allclose(training.matrix, adjusted[train])
    assert_allclose(training.prepared(test, terms[test]), adjusted[test])
    sparse_weights = np.where(np.arange(2500) % 3, 0, rng.normal(size=2500))
    assert_allclose(
        training.weigh(sparse_weights, test, terms[test]), adjusted[test] @ sparse_weights
    )
    assert_allclose(training.gram, centred @ centred.T, atol=1e-8)
    (block,) = training.blocks(np.array([3, 4, 900]))
    assert_allclose(block.values, centred[:, [3, 4, 900]], atol=1e-12)
    weights = centred[:, :1].T.copy()
    _, sums, squares = zip(*training.products(weights, weights[:0]), strict=True)
    assert_allclose(np.hstack(sums), weights @ centred, atol=1e-10)
    assert_allclose(np.hstack(squares)[0], np.square(centred).sum(axis=0))


def test_feature_that_no_training_person_has_is_constant():
    X = np.random.default_rng(0).normal(size=(10, 4))
    X[:8, 2] = np.nan
    training = TrainingSet(FeatureMatrix(X), np.arange(8))
    others = X[:8, [0, 1, 3]] - X[:8, [0, 1, 3]].mean(axis=0)
    assert not training.matrix[:, 2].any()
    assert_allclose(training.gram, others @ others.T, atol=1e-12)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 10))
def test_dealing_keeps_groups_whole_and_folds_even(groups, n_folds):
    groups = np.array(groups)
    folds = deal(groups, n_folds, np.random.default_rng(0))
    sizes = np.bincount(folds)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert len(sizes) == min(n_folds, len(set(groups)))
    assert np.ptp(sizes) <= np.bincount(groups).max()
