"""Chances of response and remission, and the range, through whole analyses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row
from numpy.testing import assert_allclose, assert_array_equal
from response_chances import ALONE, TARGET, trial
from sklearn.metrics import brier_score_loss, roc_auc_score

import prognome
from prognome import CPM, BatteryRidge, InputError, MeasureTarget, StackedRidge, evaluate
from prognome.engine.fit import Lesson
from prognome.text.notes import Note

CHANCES = ["chance_of_response", "chance_of_remission"]


@cache
def result():
    design = quick(folds=4, permutations=19, intervals=True)
    return evaluate({"ours": StackedRidge()}, trial(120, 0.6, "normal", 0), TARGET, design=design)


def test_the_scores_are_those_of_the_predictions_and_beat_the_baseline():
    table = result().problem.dataset.table
    for model, people in result().predictions.groupby("model"):
        assert_array_equal(people.responder, table.post <= table.pre / 2)
        assert_array_equal(people.remitted, table.post <= 7)
        for each in TARGET.criteria:
            pair = people[each.column], people[each.chance_column]
            auc, brier = (row(result(), metric, model).value for metric in each.metrics)
            assert brier == pytest.approx(brier_score_loss(*pair))
            assert np.isnan(auc) if model == "mean" else abs(auc - roc_auc_score(*pair)) < 0.05
    auc = row(result(), "auc")
    assert auc.low < auc.value < auc.high
    assert auc.p == row(result(), "brier").p == 0.05
    assert result().leads("auc").set_index("other_model").value["baseline-score"] > 0.1


def test_a_persons_outcome_does_not_change_the_chances_in_their_own_fold():
    data, before = trial(120, 0.6, "normal", 0), result().predictions
    in_first = (before.fold == 1).to_numpy()
    data.table.loc[in_first[:120], "post"] = 0
    after = evaluate({"ours": StackedRidge()}, data, TARGET, design=quick(folds=4)).predictions
    assert_allclose(after[CHANCES][in_first], before[CHANCES][in_first], atol=1e-9)
    assert not np.allclose(after[CHANCES][~in_first], before[CHANCES][~in_first], atol=0.01)


def test_new_peoples_chances_are_calibrated_and_survive_saving(tmp_path):
    data, new = trial(600, 0.5, "mixture", 0), trial(3000, 0.5, "mixture", 1)
    model = prognome.train(evaluate(StackedRidge(), data, TARGET, design=quick(folds=2)))
    prognome.save_model(model, tmp_path / "model.npz")
    found = prognome.predict(prognome.load_model(tmp_path / "model.npz"), new, independent=True)
    people = found.predictions
    assert_allclose(model.predict_all(new)[model.record.model][1], people[CHANCES[0]])
    for each in TARGET.criteria:
        thirds = people.groupby(pd.qcut(people[each.chance_column], 3))
        assert_allclose(thirds[each.column].mean(), thirds[each.chance_column].mean(), atol=0.08)
    assert row(found, "auc").low > row(found, "auc", "baseline-score").high
    brier = brier_score_loss(people.responder, people[CHANCES[0]])
    assert row(found, "brier").value == pytest.approx(brier)


def test_noise_has_an_auc_near_a_half_when_one_is_left_out():
    aucs, target = [], MeasureTarget("y", better="higher", remission=0)
    for seed in range(12):
        values = np.random.default_rng(seed).normal(size=(24, 40))
        data = dataset(values[:, 1:], y=values[:, 0])
        found = evaluate(StackedRidge(), data, target, design=quick(folds="leave-one-out"))
        aucs.append(row(found, "auc_remission").value)
    assert 0.35 < np.mean(aucs) < 0.58


def test_images_that_know_only_the_baseline_get_no_credit_for_a_high_auc():
    data = trial(200, 0, "normal", 0)
    found = evaluate(StackedRidge(), data, ALONE, design=quick(folds=3, permutations=39))
    assert row(found, "auc_remission").value > 0.7
    assert row(found, "auc_remission").p > 0.05
    assert "auc_of_reference" in found.verdict.remarks[1].codes
    assert "the baseline score alone" in found.verdict.remarks[1]


def test_permutations_run_no_inner_folds_for_chances(monkeypatch):
    calls, inner = [], Lesson._by_inner_folds
    monkeypatch.setattr(Lesson, "_by_inner_folds", lambda *a: calls.append(1) or inner(*a))
    found = evaluate(CPM(), trial(80, 0.7, "normal", 0), TARGET, design=quick(permutations=19))
    assert len(calls) == 5
    assert row(found, "auc").p == 0.05
    assert set(found.significance.permutations) == {19}


def test_gaps_sites_and_baselines_of_zero():
    data = trial(90, 0.6, "normal", 0)
    table = data.table
    table["other"], table["site"] = table.post + np.arange(90) % 3, list("abc") * 30
    table.loc[:9, "post"], table.loc[10, "pre"] = np.nan, np.nan
    table.loc[11:12, ["pre", "post"]] = 0
    found = evaluate(
        {"battery": BatteryRidge(), "ridge": StackedRidge()},
        data,
        replace(TARGET, auxiliary=["other"]),
        imputers=["pca", "complete"],
        design=quick(folds=3, site="site", permutations=3),
    )
    people = found.predictions
    for column in ("responder", "chance_of_response"):
        assert set(people.participant_id[people[column].isna()]) == {"11", "12"}
    assert people.chance_of_remission.notna().all()
    aucs = found.scores.query("metric == 'auc' and model in ['battery', 'ridge']")
    assert aucs.value.min() > 0.65
    assert Note("criterion_undefined", count=2) in found.verdict.remarks[0]


def test_the_range_holds_every_prediction_and_interval():
    X = np.random.default_rng(0).normal(size=(160, 3))
    rating = np.clip(np.round(3 + 1.5 * X[:, 0]), 1, 5)
    old, new = (dataset(X[part], y=rating[part]) for part in (slice(80), slice(80, None)))
    for ends, design in ((None, quick(quantities=["y"])), ([1, 5], quick())):
        found = evaluate(StackedRidge(), old, MeasureTarget("y", range=ends), design=design)
        applied = prognome.predict(model := prognome.train(found), new, independent=True)
        people = applied.predictions
        for values in (found.predictions.predicted, people.predicted, people.low, people.high):
            assert values.between(1, 5).all() == bool(ends)
        assert row(applied, "interval_width").value == pytest.approx(
            np.mean(people.high - people.low)
        )
    new.table.loc["sub-003", "y"] = 6
    with pytest.raises(InputError, match="'y' is 6 for sub-003"):
        prognome.predict(model, new)


def test_the_range_of_a_change_holds_the_later_score():
    data = trial(80, 0.7, "floor", 0)
    found = evaluate(StackedRidge(), data, TARGET, design=quick())
    later = np.tile(data.table.pre, 3) + found.predictions.predicted
    assert later.min() == 0
    people = prognome.predict(prognome.train(found), trial(80, 0.7, "floor", 1)).predictions
    assert people.after_low.min() == people.predicted_after.min() == 0
    assert_allclose(people.before + people.low, people.after_low, atol=1e-12)


def test_responders_get_a_roc_curve_whose_area_is_their_auc():
    curve = result().roc.query("model == 'ours'")
    area = np.trapezoid(curve.sensitivity, 1 - curve.specificity)
    assert area == pytest.approx(row(result(), "auc").value, abs=1e-6)
    calls = result().confusion.query("model == 'ours' and observed == 'response'")
    assert calls.people.sum() == result().predictions.query("model == 'ours'").responder.sum()
