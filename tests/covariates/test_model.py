import numpy as np
import pytest
from cohorts import dataset
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.linear_model import RidgeCV

from prognome.covariates.coding import LEVELS, ROOT, Coding
from prognome.covariates.model import CovariateModel, Covariates, shrunk_slopes


def model_of(n_others=0, **columns):
    n = len(next(iter(columns.values())))
    covariates = Covariates.read(dataset(np.zeros((n, 1)), **columns), list(columns))
    return CovariateModel(covariates, np.arange(n - n_others), np.arange(n - n_others, n))


def test_one_variance_is_the_one_that_maximises_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 15))
    design -= design.mean(axis=0)
    y = design @ rng.normal(0, 0.3, 15) + rng.normal(size=40)
    y -= y.mean()

    def deviance(log_ratio):
        covariance = np.eye(40) + np.exp(log_ratio) * design @ design.T
        return np.linalg.slogdet(covariance)[1] + 39 * np.log(y @ np.linalg.solve(covariance, y))

    penalty = np.exp(-minimize_scalar(deviance, bounds=(-10, 5)).x)
    expected = np.linalg.solve(design.T @ design + penalty * np.eye(15), design.T @ y)
    assert_allclose(shrunk_slopes(design, np.zeros(15), y[:, None])[0][0], expected, atol=1e-4)


def test_a_strong_covariate_among_useless_ones_keeps_its_slope():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(60, 30))
    Y = 1.5 * design[:, :1] + rng.normal(size=(60, 20))
    slopes, _ = shrunk_slopes(design - design.mean(axis=0), np.arange(30), Y - Y.mean(axis=0))
    assert slopes[:, 0].mean() > 1.3
    ridge = RidgeCV(np.logspace(-2, 4, 25), alpha_per_target=True).fit(design, Y).coef_
    assert np.square(slopes[:, 1:]).mean() < np.square(ridge[:, 1:]).mean() / 2


def predicted(model, y):
    ((_, terms, (fit,)),) = model.fit(y[:, None], np.ones(len(y), bool))
    return fit.intercept + terms.design[len(y) :] @ fit.slopes, fit.extras


def test_a_line_runs_on_beyond_the_training_range_until_values_are_far_out():
    v = np.linspace(0, 1, 101)
    found, _ = predicted(model_of(4, v=np.r_[v, -1, 1.5, 2, 50]), 3 * v)
    assert_allclose(found, 3 * np.array([-1, 1.5, 2, 0.75 + 3 * 0.5]), atol=1e-3)


def test_a_curve_is_followed_a_short_way_and_then_its_line_takes_over():
    v = np.linspace(-1, 1, 101)
    found, _ = predicted(model_of(3, v=np.r_[v, 1.1, 2, 3]), v**2 + 0.5 * v)
    assert_allclose(found, [1 + 0.2 + 0.55, 1.4 + 1, 1.4 + 1.5], atol=1e-3)


def test_a_coding_of_an_older_model_still_runs_on_along_its_tangent():
    coding = Coding([0.0], [1.0], [[1.0]], [], [], {((0,), 1): [-1.0, 1.0]})
    parts = coding.parts(coding.plain(np.array([[0.0], [50]]), np.empty((2, 0))), [((0,), 1)])
    assert np.hstack(parts).tolist() == [[0, 1], [50, 4 + 2 * 2 * 49]]


def test_no_term_grows_with_the_distance_of_a_person_who_is_far_out():
    rng = np.random.default_rng(0)
    motion, age = np.r_[rng.lognormal(size=100), 100, 1000], np.r_[rng.normal(size=100), 1, 1]
    terms = model_of(2, motion=motion, age=age).terms([((0,), 3), ((0,), ROOT), ((0, 1), 0)])
    others = terms.design[terms.n_train :] @ terms.rotation
    assert_allclose(*others)
    assert np.square(others[0]).sum() < 2  # the leverage, which scales the error of removal


@pytest.mark.parametrize("side", [1, -1])
def test_the_root_of_a_skewed_number_is_fitted_and_removed(side):
    rng = np.random.default_rng(0)
    size = np.r_[0, rng.lognormal(0, 1.5, 199)]
    model = model_of(size=side * size)
    _, extras = predicted(model, np.sqrt(size) + 0.3 * rng.normal(size=200))
    assert extras[0] == ((0,), ROOT)
    terms, root = model.terms(extras).train, np.sqrt(size) - np.sqrt(size).mean()
    assert_allclose(terms @ (terms.T @ root), root, atol=1e-8)


def test_further_terms_join_only_when_the_target_shows_them():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 300))
    sex, site = rng.integers(2, size=300), rng.integers(30, size=300)
    effects = [a + b, b**2, a * b, 2 * a * sex, rng.normal(size=30)[site]]
    chosen = model_of(a=a, b=b, site=site, sex=sex).choose(
        np.transpose(effects) + noise[:, None], np.ones(300, bool)
    )
    smooth = [{involved for involved, size in each if size != LEVELS} for each in chosen]
    assert smooth[:4] == [set(), {(1,)}, {(0, 1)}, {(0, 3)}]
    assert ((2,), LEVELS) in chosen[4]


@pytest.mark.parametrize("whole", [False, True])
def test_among_twelve_useless_confounds_further_terms_seldom_join(whole):
    """Each distinct set of terms costs a batch of permutations its own pass over the features."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(12, 300))
    model = model_of(
        **{f"c{n}": (4 * column).round() if whole else column for n, column in enumerate(z)}
    )
    chosen = model.choose(rng.normal(size=(300, 200)), np.ones(300, bool))
    assert np.mean([len(each) for each in chosen]) < 0.6


def test_a_missing_number_gets_its_regression_on_the_persons_other_numbers():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(5000, 3)) @ np.array([[1, 0.5, 0.6], [0, 1, 0.6], [0, 0, 0.5]])
    coding = Coding.learn(numbers, np.empty((5000, 0)))
    *_, filled = coding.plain(np.array([[1, -0.5, np.nan]]), np.empty((1, 0)))
    slopes = np.linalg.lstsq(numbers[:, :2], numbers[:, 2])[0]
    assert filled.item() / coding.factors[2] == pytest.approx(slopes @ [1, -0.5], abs=0.02)
