"""Prediction intervals follow the size and the skew of the errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick

from prognome import (
    Runner,
    StackedRidge,
    evaluate,
    load_model,
    predict,
    recalibrate,
    save_model,
    train,
)
from prognome.stats.conformal import Spread, position


def fan(n, seed, **columns):
    """The noise grows threefold from the lowest fifth of predictions to the highest."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return dataset(X, y=3 * X[:, 0] + np.exp(0.4 * X[:, 0]) * rng.normal(size=n), **columns)


def trained(people, **settings):
    result = evaluate(StackedRidge(), people, "y", design=quick(**settings), runner=Runner(1))
    return train(result, Runner(1))


def covered(table, predicted="predicted", low="low", high="high"):
    inside = table.observed.between(table[low], table[high])
    return inside.groupby(pd.qcut(table[predicted], 5, labels=False)).mean().to_numpy()


def test_a_saved_model_covers_each_fifth_and_one_without_bands_keeps_one_width(tmp_path):
    model, new = trained(fan(800, 0)), fan(2000, 1)
    save_model(model, tmp_path / "model.npz")
    found = predict(load_model(tmp_path / "model.npz"), new, design=quick(), independent=True)
    table, scores = found.predictions, found.scores.set_index(["model", "metric"]).value
    assert covered(table) == pytest.approx(0.9, abs=0.06)
    assert scores[model.record.model, "coverage"] == pytest.approx(covered(table).mean())
    even = predict(replace(model, spreads={}), new, design=quick()).predictions
    assert np.ptp(even.high - even.low) < 1e-9 and covered(even)[-1] < 0.78
    assert np.mean(table.high - table.low) == pytest.approx(2 * 1.645 * np.exp(0.08), rel=0.05)
    local = recalibrate(model, fan(30, 2), independent=True).model
    table = predict(local, fan(5, 3), design=quick()).predictions
    assert np.ptp(table.high - table.low) < 1e-9


def test_each_arm_of_a_trial_has_its_own_bands():
    model = trained(fan(1200, 0, arm=np.arange(1200) % 2), arm="arm", control=0)
    table = predict(model, fan(2000, 1), design=quick()).predictions
    for arm in ("control", "treatment"):
        found = covered(table, f"predicted_{arm}", f"{arm}_low", f"{arm}_high")
        assert found == pytest.approx(0.9, abs=0.07)


def test_skewed_errors_are_missed_on_both_sides():
    rng = np.random.default_rng(0)
    predicted, errors = rng.normal(size=(1, 1000)), rng.exponential(size=(1, 1000)) - 1
    spread = Spread.of(predicted + errors, predicted)
    below, above = spread.reach(predicted[0], position(0.9)).mean(axis=1)
    assert below == pytest.approx(0.95, abs=0.1) and above == pytest.approx(2, abs=0.3)
    assert (np.diff(spread.multiples) >= 0).all()


def test_even_errors_and_few_people_keep_one_width():
    rng = np.random.default_rng(0)
    predicted, errors = rng.normal(size=(2, 40, 1, 200))
    assert sum(Spread.of(p + e, p) is not None for p, e in zip(predicted, errors, strict=True)) <= 4
    few = predicted[0, :, :59]
    assert Spread.of(few + np.exp(few) * errors[0, :, :59], few) is None


def test_no_ones_prediction_or_error_is_kept():
    predicted, errors = np.random.default_rng(0).normal(size=(2, 1, 90))
    errors *= np.exp(predicted)
    spread = Spread.of(predicted + errors, predicted)
    kept = np.r_[
        spread.centres, spread.sizes.ravel(), np.outer(spread.multiples, spread.sizes).ravel()
    ]
    assert np.nanmin(np.abs(np.abs(kept)[:, None] - np.abs(np.c_[predicted, errors]))) > 1e-9
