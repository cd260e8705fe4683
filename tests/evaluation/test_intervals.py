import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, quick, row
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

from prognome import ChangeTarget, ClassTarget, LatentTarget, MeasureTarget, RidgeCPM, evaluate
from prognome.inference.intervals import _as_difference
from prognome.inference.scoring import Scored
from prognome.stats.estimates import Estimate, Jackknifed
from prognome.stats.metrics import accuracy, sum_without_each

A = MeasureTarget("a", ["b", "c"])


def test_leaving_out_each_group_equals_scoring_without_it():
    rng = np.random.default_rng(0)
    observed, predicted, groups = rng.normal(size=30), rng.normal(size=30), rng.integers(6, size=30)
    observed[:3] = np.nan
    together = accuracy(observed, predicted, total=sum_without_each(groups))
    for group in range(6):
        for metric, value in accuracy(
            observed[groups != group], predicted[groups != group]
        ).items():
            assert together[metric][group] == pytest.approx(value)


def test_every_metric_and_paired_difference_has_an_interval():
    data, models = cohort(n=90, age=np.linspace(5, 9, 90)), {"cpm": RidgeCPM(), "ridge": Ridge()}
    data.table.loc[::9, "post"] = np.nan
    target, design = ChangeTarget("pre", "post", ["a"]), quick(intervals=True, confounds=["age"])
    result = evaluate(models, data, target, imputers=["pca", "complete"], design=design)
    table = pd.concat([result.scores, result.differences]).dropna(subset="value")
    assert (table.low < table.high).all()
    pairs = result.differences.query("metric == 'r2'").set_index(
        ["model", "imputer", "other_model", "other_imputer"]
    )
    lead = pairs.loc["ridge", "pca", "ridge", "complete"]
    first, second = (row(result, "r2", "ridge", imputer) for imputer in ("pca", "complete"))
    assert lead.value == pytest.approx(first.value - second.value)
    assert pairs.loc["cpm", "pca", "baseline-score", "pca"].low > 0


@pytest.mark.slow
def test_pairing_makes_a_difference_surer_than_either_figure():
    ratios = []
    for seed in range(5):
        data = cohort(n=90, seed=seed)
        data.table.loc[::9, "post"] = np.nan
        design, target = quick(intervals=True, seed=seed), ChangeTarget("pre", "post", ["a"])
        result = evaluate(Ridge(100), data, target, imputers=["pca", "complete"], design=design)
        lead, whole = result.leads().iloc[0], row(result)
        assert lead.other_imputer == "complete"
        ratios.append((lead.high - lead.low) / (whole.high - whole.low))
    assert np.median(ratios) < 0.5


def width(data, **settings):
    found = row(evaluate(Ridge(100), data, A, design=quick(intervals=True, **settings)), "r")
    return found.high - found.low


def test_repeats_and_repeated_scans_do_not_count_as_people():
    data = cohort(n=80, missing=0, signal=0.4)
    columns = {name: np.tile(data.table[name], 4) for name in "abc"}
    fourfold = dataset(np.tile(data.X / 2, (4, 1)), **columns, person=np.tile(np.arange(80), 4))
    assert_allclose(
        [width(data, repeats=8), width(fourfold, group="person")], width(data), rtol=0.25
    )
    small, large = (
        np.mean([width(cohort(n=n, missing=0, signal=0.4, seed=seed)) for seed in range(3)])
        for n in (80, 320)
    )
    assert large < 0.6 * small


@pytest.mark.parametrize(
    ("n", "settings", "reason"),
    [
        (19, {"folds": "leave-one-out"}, "at least 40 people are needed"),
        (120, {"group": "site", "folds": 4}, "at least 40 groups in 'site' are"),
        (120, {"folds": "leave-one-site-out"}, "accuracy at a new level of 'site'"),
    ],
)
def test_where_no_method_covers_there_is_no_interval_but_a_reason(n, settings, reason):
    data = cohort(n=n, missing=0, site=np.arange(n) % 4)
    result = evaluate(RidgeCPM(), data, A, design=quick(intervals=True, **settings))
    assert result.scores.low.isna().all()
    assert result.differences.high.isna().all()
    assert f"no confidence intervals, because {reason}" in " ".join(result.notes)


def test_an_interval_that_the_halves_cannot_give_is_explained():
    target, design = LatentTarget(["a", "b", "c"]), quick(intervals=True)
    result = evaluate(
        RidgeCPM(), cohort(n=48, missing=0.28), target, imputers=["complete"], design=design
    )
    assert np.isnan([row(result).value, row(result).low]).tolist() == [False, True]
    assert "missing in the analysis with complete" in " ".join(result.notes)


@pytest.mark.parametrize("gain", [1e-7, -1e-7, 0.01])
def test_a_difference_near_zero_keeps_limits_of_the_size_of_its_error(gain):
    of_gain = 0.005 * np.random.default_rng(0).normal(size=100)
    found = Estimate(gain, gain - 0.1, gain + 0.1, 0.9)
    theirs = Jackknifed(np.log(2.0), np.log(2.0) + of_gain)
    lead = _as_difference(found, Jackknifed(gain, gain + of_gain), theirs, direction=-1)
    assert_allclose(lead[1:3], [-0.2, 0.2], atol=0.04)


def test_a_few_people_who_are_all_called_rightly_do_not_make_an_interval_narrow():
    met = 1.0 * (np.arange(100) < 5)
    chances = {"model": 0.02 + 0.9 * met, "mean": np.full(100, 0.05)}
    predicted = {name: each[None, None] for name, each in chances.items()}
    target = ClassTarget("y", classes=("no", "yes"))
    for overlap in (0, 0.5):
        scored = Scored(target, met[None, None], predicted, np.arange(100), (), overlap=overlap)
        for _, _, found in list(scored.rows(["auc", "balanced_accuracy"]))[:2]:
            # Five of five leave a sensitivity of 0.57 open, and so a balanced accuracy of 0.78.
            assert 0.75 < found.low < 0.85
            assert found.high == 1


def test_a_perfect_models_differences_have_limits():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[:, 0] += 20 * (np.arange(60) % 2)
    for y in (X.sum(axis=1), np.arange(60) % 2):
        result = evaluate(LinearRegression(), X, y, design=quick(intervals=True))
        leads = result.differences.query("metric in ['r2', 'mse', 'balanced_accuracy']")
        assert (leads["low"] <= leads["value"]).all()
        assert (leads["low"] < leads["high"]).all()
        assert row(result).low > 0.5
