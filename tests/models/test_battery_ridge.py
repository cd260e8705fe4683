import numpy as np
import pytest
from cohorts import punch
from numpy.testing import assert_allclose

from prognome import BatteryRidge, InputError, StackedRidge
from prognome.data.features import FeatureMatrix
from prognome.models.linear.stacked_ridge import composite
from prognome.prepare.training_set import TrainingSet


def study(seed, related=1.0, n=100):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(n + 400, 1))
    X = rng.normal(size=(n + 400, 300)) + 0.12 * factor
    scores = factor * [1, *[related] * 6] + 1.2 * rng.normal(size=(n + 400, 7))
    return X[:n], punch(scores[:n], 0.3, rng), X[n:], scores[n:, 0]


def gain(seed, related):
    X, scores, new, truth = study(seed, related)
    known = ~np.isnan(scores[:, 0])
    model = BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:])
    return model.score(new, truth) - StackedRidge().fit(X[known], scores[known, 0]).score(
        new, truth
    )


def test_related_scores_help_and_unrelated_ones_do_little_harm():
    assert np.mean([gain(seed, 1) for seed in range(20)]) > 0.02
    assert np.mean([gain(seed, 0) for seed in range(20)]) > -0.01


def test_it_is_the_stated_blend_of_two_ridges():
    X, scores, new, _ = study(0)
    known, model = (
        ~np.isnan(scores[:, 0]),
        BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:]),
    )
    own = StackedRidge().fit(X[known], scores[known, 0])
    whole = StackedRidge().fit(X, composite(scores)[0] * np.nanstd(scores[:, 0]))
    assert 0 < model.share_ <= 1
    assert_allclose(model.coef_, (1 - model.share_) * own.coef_ + model.share_ * whole.coef_)
    assert_allclose(model.predict(new), new @ model.coef_ + model.intercept_)


def test_without_other_scores_it_is_the_stacked_ridge():
    X, _, new, _ = study(0)
    assert_allclose(
        BatteryRidge().fit(X, X[:, 0]).predict(new), StackedRidge().fit(X, X[:, 0]).predict(new)
    )


def test_units_signs_and_empty_or_constant_scores_change_nothing():
    X, scores, new, _ = study(1)
    plain = BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:]).predict(new)
    others = np.column_stack(
        [50 + scores[:, 1:] * [-1, 1e4, 1e-4, 1, -3, 1], np.full((100, 2), [np.nan, 0.1])]
    )
    model = BatteryRidge().fit(X, 100 + 15 * scores[:, 0], auxiliary=others)
    assert_allclose(model.predict(new), 100 + 15 * plain)


def test_a_batch_equals_single_fits_whatever_its_other_scores():
    X, first, _, _ = study(2)
    batteries = [first, first * [-1, 1, 1, 1, 1, 1, 1], np.c_[first[:, 0], first[::-1, 1:]]]
    fits = BatteryRidge().fit_outcomes(TrainingSet(FeatureMatrix(X)), np.zeros((100, 3)), batteries)
    for battery, model in zip(batteries, fits, strict=True):
        assert_allclose(
            model.coef_,
            BatteryRidge().fit(X, battery[:, 0], auxiliary=battery[:, 1:]).coef_,
            atol=1e-12,
        )
        assert model.predict(X)[~np.isnan(battery[:, 0])].mean() == pytest.approx(0, abs=1e-12)


def test_it_is_scored_on_those_who_have_the_target_and_needs_some():
    X, scores, _, _ = study(0)
    known, model = (
        ~np.isnan(scores[:, 0]),
        BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:]),
    )
    assert model.score(X, scores[:, 0]) == model.score(X[known], scores[known, 0])
    with pytest.raises(InputError, match="must have the outcome"):
        model.fit(X, np.full(100, np.nan), auxiliary=scores)


def test_people_of_another_kind_who_lack_the_target_do_not_shift_predictions():
    rng = np.random.default_rng(0)
    age = np.r_[rng.uniform(3, 12, 300), rng.uniform(20, 40, 30)]
    X, y = rng.normal(size=(330, 100)) + np.log(age)[:, None], age + 2 * rng.normal(size=330)
    model = BatteryRidge().fit(
        X[200:], np.where(age < 15, y, np.nan)[200:], auxiliary=age[200:, None]
    )
    assert (
        model.score(X[:200], y[:200])
        > StackedRidge().fit(X[200:300], y[200:300]).score(X[:200], y[:200]) - 0.05
    )
