"""Quick versions of benchmarks/calibration.py. Bounds allow for the few data sets."""

import coverage_cases
import null_cases
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

N_SETS = 8


def counts(name, n_sets, **options):
    return pd.DataFrame([null_cases.rejections(name, n, **options) for n in range(n_sets)]).sum()


@pytest.mark.parametrize("name", null_cases.CASES)
def test_noise_is_rarely_significant_and_signal_is(name):
    assert counts(name, N_SETS).max() <= binom.isf(0.005, N_SETS, 0.05)
    assert counts(name, 4, signal=True).min() >= 2


@pytest.mark.parametrize("name", ["twins, some lacking the target", "quadratic confound"])
def test_the_cases_do_mislead_when_the_design_is_not_declared(name):
    assert counts(name, 12, naive=True).min() > binom.isf(0.02, 12, 0.05)


@pytest.mark.parametrize("signal", [*coverage_cases.SIGNALS, coverage_cases.MESSY])
def test_intervals_cover_and_are_not_vacuous(signal):
    runs = [coverage_cases.limits(80, signal, number) for number in range(N_SETS)]
    for key, value in coverage_cases.truth(80, signal, 40).items():
        lows, highs = np.array([run[key] for run in runs]).T
        assert np.sum((lows <= value) & (value <= highs)) >= binom.ppf(0.005, N_SETS, 0.95)
        assert np.median(highs - lows) < 1.1
