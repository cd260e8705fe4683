"""Response, remission and the range, on plain arrays."""

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from prognome import ChangeTarget, ClassTarget, InputError, MeasureTarget


def change(**keys):
    return ChangeTarget("pre", "post", **{"better": "lower"} | keys)


@pytest.mark.parametrize(
    ("keys", "pre", "post", "expected"),
    [
        ({"responder": "50%"}, [20, 20, 21, 0, 0], [10, 11, 10, 0, 3], [1, 0, 1, np.nan, np.nan]),
        ({"responder": "30 %"}, [10, 0.3, 70], [7, 0.21, 49.01], [1, 1, 0]),
        ({"responder": "50%", "range": [30, 210]}, [90, 90, 30], [60, 61, 30], [1, 0, np.nan]),
        ({"responder": "25%", "better": "higher"}, [40, 40, 40], [50, 49, 20], [1, 0, 0]),
        ({"responder": 0.2}, [0.3, 0.3, 0], [0.1, 0.11, np.nan], [1, 0, np.nan]),
        ({"responder": 0.2}, np.float32([5.1, 3.3]), np.float32([4.9, 3.1]), [1, 1]),
        ({"remission": 7}, [20.1, 20, 5], [7, 8, 6], [1, 0, 1]),
        ({"remission": 26, "better": "higher"}, [20, 20], [26, 25], [1, 0]),
    ],
)
def test_who_meets_a_criterion_with_ties_and_baselines_of_nothing(keys, pre, post, expected):
    (criterion,), pre = change(**keys).criteria, np.array(pre, dtype=float)
    assert_array_equal(criterion.met(np.array(post, dtype=float) - pre, pre), expected)


def test_the_range_holds_the_measure_or_the_later_score():
    values = np.array([-200.0, -5, 100, 300])
    kept = MeasureTarget("a", range=[30, 210]).family.on_scale(values, np.zeros(4))
    assert kept.tolist() == [30, 30, 100, 210]
    kept = change(range=[30, 210]).family.on_scale(values, np.array([90, 32, 90, np.nan]))
    assert kept.tolist() == [-60, -2, 100, 180]
    assert change(range=[0, np.inf]).family.on_scale(values, np.full(4, 9)).tolist() == [
        -9,
        -5,
        100,
        300,
    ]


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    before, predicted = rng.normal(24, 5, n), rng.normal(-11, 4, n)
    return predicted, predicted + 4 * rng.normal(size=n), before


def test_with_many_people_the_curve_is_a_logistic_regression():
    (criterion,), (predicted, observed, before) = change(responder="50%").criteria, people(20_000)
    overfitted = -11 + 3 * (predicted + 11)
    curve = criterion.fit_curve(overfitted, observed, before)
    terms, met = np.column_stack([overfitted, before]), observed <= -before / 2
    reference = LogisticRegression(C=1e6, tol=1e-8).fit(terms, met).predict_proba(terms)[:, 1]
    assert_allclose(criterion.chance(curve, overfitted, before), reference, atol=0.005)


def test_with_few_people_the_errors_give_nearly_the_true_chances():
    (criterion,), (predicted, _, before) = change(responder="50%").criteria, people(500, seed=1)
    curves = criterion.fit_curve(*(each.reshape(100, 40) for each in people(4000)))
    truth = norm.cdf((-before / 2 - predicted) / 4)
    assert np.abs(criterion.chance(curves, predicted, before) - truth).mean() < 0.11
    alone = criterion.fit_curve(*(each[:40] for each in people(4000)))
    assert_allclose(curves[0], alone, rtol=1e-6)


def test_accurate_predictions_give_sharp_chances_also_for_a_rare_event():
    (criterion,), (predicted, _, before) = change(remission=7).criteria, people(6000)
    observed = predicted + 0.3 * np.random.default_rng(1).normal(size=6000)
    curves = criterion.fit_curve(*(each.reshape(300, 20) for each in (predicted, observed, before)))
    met = criterion.met(observed, before)
    briers = np.mean((criterion.chance(curves, predicted, before) - met) ** 2, axis=1)
    assert briers.max() < met.var()


def test_a_better_prediction_never_lowers_the_chance_and_the_impossible_has_none():
    (criterion,) = change(responder=10, range=[0, 52]).criteria
    predicted, observed, before = people(500)
    curve = criterion.fit_curve(-22 - predicted, observed, before)
    worse, better, impossible = criterion.chance(curve, np.r_[-5, -15, -9], np.r_[20, 20, 9])
    assert 0 == impossible < worse < better < worse + 0.1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: change(better=None, responder="50%"), "which way is good"),
        (lambda: change(better="less"), '"higher" or "lower"'),
        (lambda: ClassTarget("a", better="yes"), '"higher" or "lower"'),
        (lambda: change(responder="half"), "a percentage such as"),
        (lambda: change(responder="150%"), "a percentage such as"),
        (lambda: change(responder=-5), "size of an improvement"),
        (lambda: change(range=[52, 0]), "lowest and highest"),
        (lambda: change(range=[0]), "lowest and highest"),
        (lambda: change(range=[0, 52], remission=70), "a score on the scale"),
        (lambda: MeasureTarget("a", better="lower", responder=5), "use 'remission'"),
    ],
)
def test_definitions_that_make_no_sense_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("keys", "first", "message"),
    [
        ({"range": [0, 52]}, 53, "'pre' is 53 for sub-000"),
        ({"responder": "50%"}, -2, "negative baseline.*-2 for sub-000"),
        ({"responder": 0.5}, 20, 'write it like "50%"'),
        ({"responder": 50}, 20, "0 people meet the criterion of response"),
        ({"remission": 7, "better": "higher"}, 20, "2 do not"),
    ],
)
def test_scores_that_do_not_suit_the_definition_are_refused(keys, first, message):
    table = pd.DataFrame({"pre": [first, *[20] * 11], "post": range(5, 17)})
    with pytest.raises(InputError, match=message):
        change(**keys).settled(dataset(np.zeros((12, 1)), **table.to_dict("list")))
