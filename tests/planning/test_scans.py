from itertools import permutations

import numpy as np
import pytest

from prognome.data.features import FeatureMatrix, Layout
from prognome.planning.scans import ScanModel, scaled, sum_of_squared_eigenvalues


def constant(n):
    return np.full((n, 1), n**-0.5)


def concentration(X):
    """The population's sum of squared eigenvalues over their squared sum."""
    centred = np.nan_to_num(X - np.nanmean(X, axis=0)).astype(float)
    products = centred @ centred.T
    total = products.trace() / (len(X) - 1)
    return sum_of_squared_eigenvalues(products, constant(len(X))) / total**2


def test_the_sum_of_squared_eigenvalues_is_the_u_statistic():
    X = np.random.default_rng(0).standard_t(3, size=(7, 5)) + 10
    terms = [((X[a] - X[b]) @ (X[c] - X[d])) ** 2 / 4 for a, b, c, d in permutations(range(7), 4)]
    centred = X - X.mean(axis=0)
    found = sum_of_squared_eigenvalues(centred @ centred.T, constant(7))
    assert found == pytest.approx(np.mean(terms))


def test_it_has_no_bias_with_sites_and_people_of_unequal_size():
    rng, found = np.random.default_rng(1), []
    fixed = np.linalg.qr(np.eye(6)[np.minimum(np.arange(30) // 3, 5)])[0]
    for _ in range(300):
        X = rng.normal(size=(30, 200)) * rng.choice([0.5**0.5, 1.5**0.5], (30, 1))
        rest = X - fixed @ (fixed.T @ X)
        found.append(sum_of_squared_eigenvalues(rest @ rest.T, fixed))
    # The pilot's own eigenvalues would give about 2,000.
    assert np.mean(found) == pytest.approx(200, rel=0.05)


@pytest.mark.parametrize("decay", [0, 0.5, 1])
def test_modelled_people_have_the_spectrum_of_the_population(decay):
    rng, variances = np.random.default_rng(2), np.arange(1.0, 801) ** -decay
    turn, found = np.linalg.qr(rng.normal(size=(800, 800)))[0], []
    for _ in range(6):
        pilot = FeatureMatrix(rng.normal(size=(40, 800)) * variances**0.5 @ turn)
        people = ScanModel.of(pilot, constant(40)).draw(np.arange(200) % 40, rng)
        found.append(concentration(people))
    # Drawing from the pilot's own covariance would add 1 / 40.
    truth = np.sum(variances**2) / variances.sum() ** 2
    assert np.mean(found) == pytest.approx(truth, rel=0.25)
    assert np.linalg.matrix_rank(people) == 200


def test_modelled_people_have_the_gaps_the_tails_and_the_units_of_the_pilot():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(30, 400))
    X[0] *= 3
    X[1, :50] = np.nan
    X[:, 200:] = 500 + 100 * X[:, 200:]
    layout = Layout((slice(0, 200), slice(200, 400)), (0, 1), (0, 1))
    like = np.arange(300) % 30
    people = ScanModel.of(FeatureMatrix(X, layout), constant(30)).draw(like, rng)
    np.testing.assert_array_equal(np.isnan(people), np.isnan(X)[like])
    spread = people[:, 50:200].std(axis=1)
    assert spread[like == 0].mean() / spread[like > 0].mean() == pytest.approx(3, rel=0.15)
    assert people[:, 200:].mean() == pytest.approx(500, rel=0.02)
    assert people[:, 200:].std() == pytest.approx(X[:, 200:].std(), rel=0.1)


def test_every_task_and_every_column_of_a_table_can_carry_the_signal():
    X = np.random.default_rng(4).normal(size=(50, 24)) * np.r_[np.full(20, 0.01), 1, 10, 100, 1000]
    layout = Layout((slice(0, 20), slice(20, 24)), (0, 1), (0, 1), ("", "mixed units"))
    variances = scaled(FeatureMatrix(X, layout)).values.var(axis=0)
    assert variances[:20].sum() == pytest.approx(1)
    np.testing.assert_allclose(variances[20:], 0.25)
