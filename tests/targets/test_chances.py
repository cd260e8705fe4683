"""The calibration that all chances share, on plain arrays and in trials."""

from dataclasses import replace

import numpy as np
import pytest
from cohorts import dataset, quick
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from prognome import (
    ClassTarget,
    MeasureTarget,
    Runner,
    StackedRidge,
    evaluate,
    load_model,
    predict,
    save_model,
    train,
)
from prognome.report.each_person import patient_page
from prognome.stats.calibration import chances, fit_chances, logistic, variance_of_log_odds
from prognome.storage.old.formats_2_to_4 import curves


def test_the_variance_of_log_odds_is_that_of_repeated_fits():
    rng, truth, vague = np.random.default_rng(0), np.array([-1, 1.5]), np.full(2, 1e-6)
    design = np.column_stack([np.ones(400), rng.normal(size=400)])
    p = expit(design @ truth)
    fits = logistic(np.tile(design, (1000, 1, 1)), rng.random((1000, 400)) < p, 0 * truth, vague)
    expected = np.average((fits @ design.T).var(axis=0), weights=p * (1 - p))
    found = variance_of_log_odds(design, truth, vague, np.ones(400, bool))
    assert found == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("slope", [0.3, 3])
def test_many_people_give_the_logistic_regression_whatever_the_score_claims(slope):
    rng = np.random.default_rng(0)
    score = rng.normal(size=(20_000, 1)) / slope
    events = 1.0 * (rng.random(20_000) < expit(slope * score[:, 0] - 2))
    reference = LogisticRegression(C=1e6, tol=1e-8).fit(score, events).predict_proba(score)[:, 1]
    assert_allclose(chances(fit_chances(score, events), score[:, 0]), reference, atol=0.01)


def test_a_score_that_knows_nothing_moves_nobody_far_and_still_ranks():
    rng = np.random.default_rng(0)
    scores, events = 2 * rng.normal(size=(500, 40, 1)), np.arange(40.0) % 2
    found = chances(fit_chances(scores, events), np.linspace(-6, 6, 13))
    assert np.mean(np.abs(found - 0.5) > 0.3) < 0.01
    assert (np.diff(found) > 0).all()


def test_a_constant_score_gives_the_usual_rate_and_unused_people_count_for_nothing():
    events = np.r_[np.ones(3), np.zeros(37), np.full(5, np.nan)]
    curve = fit_chances(np.r_[np.zeros(40), np.full(5, 9.0)][:, None], events)
    assert chances(curve, np.zeros(1)) == pytest.approx(3 / 40, abs=1e-12)


def test_an_arm_without_events_is_not_told_that_there_are_none():
    treated = np.arange(100) < 50
    curves = fit_chances(np.zeros((100, 1)), 1.0 * (np.arange(100) < 5), treated)
    assert_allclose(chances(curves, np.zeros(1)).ravel(), [1 / 52, 6 / 52])


def test_a_curve_of_an_older_model_is_a_plain_logistic_one():
    leads = np.array([[-0.5, 0, 0.3]])
    curve = curves(["ridge"], 0.25, {"ridge": [-1, 4]})["ridge"]
    found = ClassTarget("y").family.predict(curve, 0.25 + leads, np.zeros(3))
    assert_allclose(logit(found), 4 * leads - 1)


def trial(n, seed, differences=0.0):
    rng = np.random.default_rng(seed)
    X, arm = rng.normal(size=(n, 20)), np.arange(n) % 2
    y = X[:, 0] + arm * (1 + differences * X[:, 1]) + rng.normal(size=n)
    return dataset(X, arm=arm, y=y, high=1 * (y > 0.5), rare=1 * (rng.permutation(n) < n // 20))


def run(people, target, permutations=0):
    design = quick(arm="arm", control=0, permutations=permutations, folds=5)
    return evaluate(StackedRidge(), people, target, design=design, runner=Runner(1))


def patients(model):
    people = trial(100, 99)
    return predict(model, replace(people, table=people.table[[]]))


@pytest.mark.slow
def test_in_trials_with_a_rare_event_almost_nobody_is_told_under_1_percent():
    found = []
    for seed in range(4):
        result = run(trial(160, seed), ClassTarget("rare"))
        for table in (result.predictions, patients(train(result, Runner(1))).predictions):
            found += [*table.predicted_control, *table.predicted_treatment]
    assert np.mean(np.array(found) < 0.01) < 0.01
    assert np.mean(found) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("permutations", "finding"), [(0, "untested"), (19, "not supported")])
def test_without_a_finding_the_arms_differ_by_the_average_effect(permutations, finding, tmp_path):
    result = run(trial(120, 0), MeasureTarget("y", better="higher", remission=0.5), permutations)
    assert result.verdict.finding == finding
    save_model(train(result, Runner(1)), tmp_path / "model.npz")
    found = patients(load_model(tmp_path / "model.npz"))
    table = found.predictions
    assert_allclose(table.predicted_treatment - table.predicted_control, result.effects.value[0])
    assert (table.treatment_chance_of_remission > table.control_chance_of_remission).all()
    assert "by the average effect alone" in patient_page(found, "sub-000").html()


def test_without_a_finding_a_class_moves_by_the_average_effect_on_average():
    result = run(trial(300, 0), ClassTarget("high"))
    table = patients(train(result, Runner(1))).predictions.sort_values("predicted_control")
    assert table.predicted_treatment.is_monotonic_increasing and (table.benefit > 0).all()
    assert table.benefit.mean() == pytest.approx(result.effects.value[0], abs=0.05)


def test_with_a_finding_each_patient_keeps_a_benefit_of_their_own():
    result = run(trial(300, 0, differences=3), ClassTarget("high"), 19)
    table = patients(train(result, Runner(1))).predictions
    assert np.corrcoef(table.benefit, trial(100, 99).X[:, 1])[0, 1] > 0.7
