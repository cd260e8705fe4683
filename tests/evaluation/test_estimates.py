"""The one recipe for intervals, against textbook cases and against its own definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from prognome.stats.estimates import Estimate, Jackknifed, Uncertainty, around
from prognome.stats.metrics import ACCURACY, BRIER, Metric, accuracy, sum_without_each


def mean_of(values):
    return Jackknifed.ratio(values, np.ones_like(values), np.arange(values.shape[-1]))


def test_a_fixed_mean_gets_the_t_interval_and_the_t_test():
    values = np.random.default_rng(0).normal(0.3, size=25)
    test, figure = stats.ttest_1samp(values, 0), mean_of(values)
    expected = values.mean(), *test.confidence_interval(), test.pvalue
    assert_allclose(Uncertainty.of(figure).tested(figure.value), expected)
    assert_allclose(around(figure)[:3], expected[:3])


def test_overlap_doubles_the_variance_and_a_long_tail_moves_only_its_own_limit():
    for values in (np.arange(30.0), np.exp(np.arange(30) / 5)):
        fixed, refitted = (np.diff(np.sort(around(mean_of(values), overlap=o)[:3])) for o in (0, 1))
        critical, skew = stats.t.ppf(0.975, 29), stats.skew(values) / np.sqrt(30)
        longer = 1 + min(2 * skew, 0.5) * (2 * critical**2 + 1) / (6 * critical)
        assert_allclose(refitted, np.sqrt(2) * fixed * [1, longer])


@pytest.mark.parametrize("metric", ["r2", "r"])
def test_a_fixed_model_is_seldom_flattered_by_log_normal_noise(metric):
    """Without the allowance for skew, 11% of these intervals lie above the truth."""
    x, noise = np.random.default_rng(0).normal(size=(2, 1000, 300))
    pair = 0.6 * x + 0.8 * (np.exp(noise - 0.5) - 1) / np.sqrt(np.e - 1), 0.6 * x
    figures = accuracy(*pair)[metric], accuracy(*pair, sum_without_each(np.arange(300)))[metric]
    lows = [around(Jackknifed(*each), ACCURACY[metric]).low for each in zip(*figures, strict=True)]
    assert np.mean(np.array(lows) > {"r2": 0.36, "r": 0.6}[metric]) < 0.07


@pytest.mark.parametrize(
    ("gap", "spread_in_halves", "expected"),
    [(0.01, 1, 0.01), (0.3, 1, 0.0225), (0.3, 0.8, 0.0225 / 0.64), (0.3, 0.1, 0.04), (1, 1, 0.25)],
)
def test_halves_raise_the_variance_by_a_bounded_factor_and_to_their_own(
    gap, spread_in_halves, expected
):
    values = stats.zscore(np.arange(100.0), ddof=1)  # its mean has a variance of 0.01
    in_halves = mean_of(np.tile(values * spread_in_halves * np.sqrt(2), (6, 1)))
    halves = in_halves._replace(value=np.tile([0, gap], 3))
    assert Uncertainty.of(mean_of(values), halves=halves).variance == pytest.approx(expected)


def test_each_limit_of_a_gain_is_judged_by_the_variance_that_it_would_have():
    error, gain = Uncertainty(0.003, 300).of_gain(0.3, 300), 0.3
    for limit in error.around(gain)[1:3]:
        variance = error.variance + error.noise + error.growth * (limit - gain)
        assert abs(limit - gain) / np.sqrt(variance) == pytest.approx(stats.t.ppf(0.975, 299))


def test_p_is_below_5_percent_just_when_the_interval_leaves_out_zero():
    generator, rejected = np.random.default_rng(0), 0
    for _ in range(300):
        centre, sd, skew = generator.normal(0, 0.1), generator.uniform(0, 0.1), generator.normal()
        error = Uncertainty(sd**2, 60, skew=0.2 * skew, above=sd**2 * generator.integers(2))
        found = (error.of_gain(centre, 60) if generator.integers(2) else error).tested(centre)
        assert found.low < centre < found.high
        assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
        rejected += found.p < 0.05
    assert 50 < rejected < 250


def test_an_interval_that_is_stretched_across_zero_has_no_small_p():
    assert Estimate(0.1, 0.05, 0.15, 0.001).holding(-0.01) == (-0.01, -0.01, 0.15, 1)


def test_a_share_of_one_has_limits_although_the_halves_vary():
    found = Uncertainty(0.01, 50).around(1.0, Metric("AUC", "share"))
    assert 0.1 < found.low < found.high == pytest.approx(1)


def test_a_brier_score_has_no_limit_above_one():
    errors = np.r_[0.9, np.full(19, 0.001)]
    assert around(mean_of(errors), BRIER, overlap=1).high == 1
