import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prognome import CPM
from prognome.data.features import FeatureMatrix
from prognome.models.linear.edge_selection import rank_correlations
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("has_confound", [False, True])
def test_correlations_and_selections_are_scipys(dtype, order, has_gaps, has_confound):
    rng, rows = np.random.default_rng(0), np.r_[3:40, 47:60]
    age, Y = rng.normal(size=(60, 1)), rng.normal(size=(60, 3)).round(1)
    X = rng.normal(size=(60, 120)) + 0.3 * Y[:, :1] + age * np.resize([1, 0, 0], 120)
    X[:, ::2] = X[:, ::2].round()  # ties, with zeros of both signs
    if has_gaps:
        X[:, 1::2][rng.random((60, 60)) < 0.1] = np.nan
    X = np.asarray(X, dtype, order=order)
    training = TrainingSet(Cohort(FeatureMatrix(X), age if has_confound else None), rows)
    edges, targets = X[rows].astype(float), training.residuals(Y[rows])
    edges = np.where(np.isnan(edges), np.nanmean(edges, axis=0), edges)
    if has_confound:
        edges -= age[rows] * np.polyfit(age[rows, 0], edges, 1)[0]
    expected = stats.spearmanr(targets, edges).statistic[:3, 3:]

    found = np.hstack([r[0] for _, r in rank_correlations(training, targets)])
    assert_allclose(found, expected, atol=1e-6)
    freedom = len(rows) - 2 - has_confound
    passes = 2 * stats.t.sf(np.abs(expected) * np.sqrt(freedom / (1 - expected**2)), freedom) < 0.05
    model = CPM(0.05, correlation="spearman")
    signs = [fit.signs_ for fit in model.fit_outcomes(training, targets, [targets] * 3)]
    assert_array_equal(signs, np.sign(expected) * passes)


def test_a_constant_edge_or_target_selects_nothing():
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[:, 2] = 5
    model = CPM(1.0, correlation="spearman")
    assert (model.fit(X, X[:, 0]).signs_ != 0).tolist() == [True, True, False, True]
    assert not model.fit(X, np.ones(30)).signs_.any()
