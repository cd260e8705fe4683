import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LinearRegression

from prognome import CPM, InputError
from prognome.text.notes import codes


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y, age = rng.normal(size=(2, 90))
    X = (
        3
        + rng.normal(size=(90, 5000)).round(1)
        + np.outer(y, np.resize([0.4, -0.4, 0, 0, 0], 5000)).round(1)
    )
    X[:, 2::5] += age[:, None]
    return X, 50 + (y + age).round(1), age


@pytest.mark.parametrize("network", ["both", "positive", "negative"])
@pytest.mark.parametrize("correlation", ["pearson", "spearman", "partial"])
def test_equals_the_protocol_done_slowly(data, network, correlation):
    (X, y, age), train = data, slice(70)
    edges, target, freedom = X[train], y[train, None], 68
    if correlation == "spearman":
        edges, target = stats.rankdata(edges, axis=0), stats.rankdata(target, axis=0)
    if correlation == "partial":
        held, freedom = age[train, None], 67
        edges, target = (v - LinearRegression().fit(held, v).predict(held) for v in (edges, target))
    r = stats.pearsonr(edges, target).statistic
    passes = 2 * stats.t.sf(np.abs(r) * np.sqrt(freedom / (1 - r**2)), freedom) <= 0.01
    masks = {"positive": passes & (r > 0), "negative": passes & (r < 0)}
    sums = np.column_stack(
        [X[:, mask].sum(axis=1) for name, mask in masks.items() if network in (name, "both")]
    )
    model = CPM(network=network, correlation=correlation)
    model.fit(X[train], y[train], covariates=age[train] if correlation == "partial" else None)
    assert_allclose(model.predict(X), LinearRegression().fit(sums[train], y[train]).predict(sums))
    for name in masks if network == "both" else [network]:
        assert_array_equal(model.selections()[name], np.flatnonzero(masks[name]))


def test_no_edge_gives_the_mean_and_says_so(data):
    model = CPM(1e-30).fit(*data[:2])
    assert_allclose(model.predict(data[0]), data[1].mean())
    assert codes(model.notes_) == ["no_feature_passed"]


@pytest.mark.parametrize(
    "setting",
    [{"threshold": 2}, {"network": "pos"}, {"correlation": "kendall"}, {"correlation": "partial"}],
)
def test_bad_parameters_are_named(data, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        CPM(**setting).fit(*data[:2])
