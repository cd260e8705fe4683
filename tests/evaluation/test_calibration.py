"""Quick versions of benchmarks/calibration.py. Bounds allow for the few data sets."""

from types import SimpleNamespace

import coverage_cases
import null_cases
import pandas as pd
import pytest
from scipy.stats import binom

from prognome import evaluate
from prognome.claims.evaluate import Question, claims_of, correct, named
from prognome.engine.together import run_together
from prognome.tables.scores import significance_table

N_SETS, POOLED_SETS = 8, 84
pytestmark = pytest.mark.slow


def counts(name, n_sets, **options):
    return pd.DataFrame([null_cases.rejections(name, n, **options) for n in range(n_sets)]).sum()


def only_the_test(model, cohort, target, *, imputers, design, runner):
    """Do no more of `evaluate` than its p-values need: no further tables, refits or lesions."""
    (analysis,) = claims_of([Question(named(model), target, imputers, design)], cohort)
    run_together(runner, [(analysis.problem, analysis.observed.stages, analysis.permuted_stages)])
    permuted = analysis.significance()
    runner.run(analysis.second_looks(permuted), analysis.problem)
    correct([(analysis, permuted)])
    return SimpleNamespace(significance=significance_table(analysis.problem, permuted))


@pytest.fixture(autouse=True)
def shortcut(monkeypatch):
    monkeypatch.setattr(null_cases, "evaluate", only_the_test)


@pytest.mark.parametrize("family", null_cases.FAMILIES)
def test_noise_is_significant_no_more_often_than_by_chance(family):
    cases, most = null_cases.FAMILIES[family], binom.isf(0.01, POOLED_SETS, 0.05)
    assert binom.sf(most, POOLED_SETS, 0.2) > 0.97, "a rate of 20% must not get through"
    assert POOLED_SETS % len(cases) == 0
    # Imputers share their data sets, so they count as one.
    assert sum(counts(name, POOLED_SETS // len(cases)).mean() for name in cases) <= most


def test_the_default_model_finds_signal_and_not_noise():
    cases = null_cases.FAMILIES["other models and missing scans"]
    on_noise = sum(counts(name, POOLED_SETS // len(cases), ridge=True).mean() for name in cases)
    assert on_noise <= binom.isf(0.01, POOLED_SETS, 0.05)
    assert counts("three repeats, n = 35", 4, signal=True, ridge=True).min() >= 2


@pytest.mark.parametrize("name", null_cases.CASES)
def test_signal_is_significant_and_the_shortcut_gives_what_evaluate_gives(name, monkeypatch):
    def both_ways(*study, **settings):
        short, whole = only_the_test(*study, **settings), evaluate(*study, **settings)
        pd.testing.assert_frame_equal(short.significance, whole.significance.drop(columns="target"))
        monkeypatch.setattr(null_cases, "evaluate", only_the_test)  # one data set shows it
        return whole

    monkeypatch.setattr(null_cases, "evaluate", both_ways)
    assert counts(name, 4, signal=True).min() >= 2


@pytest.mark.parametrize("name", ["twins, some lacking the target", "quadratic confound"])
def test_the_cases_do_mislead_when_the_design_is_not_declared(name):
    assert counts(name, 12, naive=True).min() > binom.isf(0.02, 12, 0.05)


def test_intervals_cover_93_to_98_percent_and_are_little_wider_than_the_true_spread():
    """R² pools 2,000 intervals, so 90% or 99% would be noticed. A width needs 200 studies."""
    names = ["40 people", "500 people, a weak signal", "Twins", "A skewed confound", "Two classes"]
    table = pd.concat(coverage_cases.studies(name, range(4), 50) for name in names)
    for figure in ("r2", "r", "mae", "auc", "r2_added", "difference between models"):
        rows = table[table["figure"] == figure]
        found = rows.groupby("case").apply(coverage_cases.summary)
        covered = rows["truth"].between(rows["low"], rows["high"]).sum()
        assert binom.ppf(0.005, len(rows), 0.93) <= covered <= binom.isf(0.005, len(rows), 0.98)
        assert found["too high"].mean() < 5
        assert found["width"].median() < 1.4
