"""Three or more classes: their metrics, their chances, and which are said to be told apart."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    balanced_accuracy_score,
    brier_score_loss,
    confusion_matrix,
    roc_auc_score,
)

from prognome import (
    InputError,
    MulticlassTarget,
    StackedRidge,
    TableSpace,
    evaluate,
    predict,
    recalibrate,
    train,
)
from prognome.stats.multinomial import multinomial_chances, multinomial_curves
from prognome.text.notes import codes

NAMES = np.array(["autism", "control", "psychosis"])


def patients(n=120, seed=0, shifts=(1.2, 0, 0), names=NAMES):
    """Each class is shifted in four measures of its own."""
    rng = np.random.default_rng(seed)
    codes, X = rng.choice(3, n, p=[0.25, 0.45, 0.3]), rng.normal(size=(n, 16))
    X += (np.arange(16) // 4 == codes[:, None]) * np.take(shifts, codes)[:, None]
    spaces = {"size": TableSpace([f"roi{n}" for n in range(16)])}
    columns = {"age": rng.normal(size=n), "site": np.resize([*"xyz"], n)}
    return dataset(X, spaces, kind=np.take(names, codes), **columns)


def run(data, model=None, **design):
    return evaluate(
        {"ridge": model or StackedRidge()}, data, "kind", design=quick(folds=3, **design)
    )


@cache
def one_easy_class():
    return run(patients(), permutations=199, intervals=True, confounds=["age"])


def test_one_easy_class_is_told_apart_and_the_others_are_not():
    result = one_easy_class()
    assert (result.verdict.finding, result.verdict.qualifier) == ("supported", "in part")
    assert "some_pairs_apart" in result.verdict.headline.codes
    tests = result.significance.set_index("metric").loc[result.target.family.contrasts]
    assert (tests["p_familywise"] <= 0.05).tolist() == ["autism" in name for name in tests.index]
    assert (tests["p_familywise"] > tests["p"]).any()


def test_all_are_told_apart_if_each_differs():
    verdict = run(patients(shifts=(1.2, 1.2, 1.2)), permutations=99).verdict
    assert (verdict.finding, verdict.qualifier) == ("supported", None)
    assert "all_pairs_apart" in verdict.headline.codes


def test_each_class_has_its_own_pattern_and_test():
    found = run(patients(300, shifts=(1.5, 1.5, 1.5)), permutations=199).importance
    for place, name in enumerate(NAMES):
        importance, own = found[f"ridge ({name})"], range(4 * place, 4 * place + 4)
        assert set(np.argsort(importance.pattern)[-4:]) == set(own)
        assert importance.p_values["p_familywise"][own] == pytest.approx(3 / 200)


@pytest.mark.slow
def test_results_do_not_depend_on_the_classes_names_or_order():
    design = {"permutations": 19, "intervals": True, "confounds": ["age"], "site": "site"}
    first = run(patients(), **design)
    second = run(patients(names=[3, 1, 2]), categories=["kind"], **design)
    for table in ("scores", "significance", "calibration", "subgroups", "confusion"):
        old, new = (getattr(each, table).select_dtypes("number") for each in (first, second))
        pd.testing.assert_frame_equal(old, new)


def test_the_metrics_are_those_of_scikit_learn():
    new = patients(200, seed=1)
    found = predict(model := train(one_easy_class()), new, independent=True)
    table, truth = found.predictions, new.table["kind"].to_numpy()
    chances = table[[f"probability_{name}" for name in NAMES]].to_numpy()
    ours = found.scores.query("model == 'ridge'").set_index("metric")["value"]
    assert_allclose(chances.sum(axis=1), 1)
    assert table["observed"].tolist() == truth.tolist()
    assert ours["auc"] == pytest.approx(roc_auc_score(truth, chances, multi_class="ovr"))
    assert ours["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(truth, table["predicted"])
    )
    assert ours["brier"] == pytest.approx(brier_score_loss(truth, chances, scale_by_half=False) / 3)
    for a, b in combinations(model.outcome.classes, 2):
        assert ours[f"auc ({a})"] == pytest.approx(
            roc_auc_score(truth == a, table[f"probability_{a}"])
        )
        odds, both = table[f"probability_{a}"] / table[f"probability_{b}"], np.isin(truth, [a, b])
        assert ours[f"auc ({a} vs {b})"] == pytest.approx(
            roc_auc_score(truth[both] == a, odds[both])
        )
    counts = found.confusion.query("model == 'ridge'").pivot_table("people", "observed", "called")
    assert_allclose(counts, confusion_matrix(truth, table["predicted"]))
    is_possible = [
        own in each.split(" or ") for own, each in zip(truth, table["possible"], strict=True)
    ]
    assert ours["coverage"] == np.mean(is_possible) > 0.85


def test_a_validation_that_lacks_a_class_averages_over_the_others():
    new = patients(200, seed=1)
    new = new.without({"": (new.table["kind"] == "psychosis").to_numpy()})
    found = predict(train(one_easy_class()), new, independent=True)
    ours = found.scores.query("model == 'ridge'").set_index("metric")["value"]
    assert ours["auc"] == pytest.approx(ours[["auc (autism)", "auc (control)"]].mean())
    assert np.isnan(ours["auc (psychosis)"])


def test_with_many_people_the_chances_are_the_true_ones():
    rng = np.random.default_rng(0)
    odds = np.array([[2.0], [0.5], [0]]) * rng.normal(size=(3, 20_000)) + [[-1], [0], [1]]
    true = np.exp(odds) / np.exp(odds).sum(axis=0)
    classes = 1.0 * ((odds + rng.gumbel(size=odds.shape)).argmax(axis=0) == np.arange(3)[:, None])
    scores = classes.mean(axis=1, keepdims=True) + 0.1 * (odds - odds.mean(axis=1, keepdims=True))
    assert_allclose(
        multinomial_chances(multinomial_curves(scores, classes), scores), true, atol=0.03
    )


def test_a_classifier_serves():
    assert row(run(patients(), LogisticRegression()), "auc (autism)").value > 0.85


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["rare", "rare"], r"(?s)'rare' \(2 people\).*include = .*'control'"),
        (["Control"] * 6, "only in their capitals"),
        (["unknown"] * 6, "under 'missing'"),
        (list("abcdefghij"), "from 3 to 12"),
    ],
)
def test_classes_that_cannot_be_tested_are_named(values, message):
    data = patients()
    data.table.iloc[: len(values), 0] = values
    with pytest.raises(InputError, match=message):
        evaluate(StackedRidge(), data, MulticlassTarget("kind"))


def test_what_is_not_built_is_refused():
    data, model = patients(), train(one_easy_class())
    data.table["arm"] = np.resize(["drug", "placebo"], 120)
    for refused in (
        lambda: run(data, arm="arm", control="placebo"),
        lambda: recalibrate(model, patients(seed=1), independent=True),
        lambda: predict(model, patients(seed=1), related="age", independent=True),
    ):
        with pytest.raises(InputError, match="not available for several classes"):
            refused()


def test_a_small_class_with_noisier_scans_makes_the_test_stricter():
    data = patients(shifts=(0, 0, 0))
    even = run(data, permutations=99)
    data.X[(data.table["kind"] == "autism").to_numpy()] *= 2.5
    uneven = run(data, permutations=99)
    assert ["null_widened" in codes(each.notes) for each in (even, uneven)] == [False, True]
    assert uneven.test_statistics[1:].std() > 1.25 * even.test_statistics[1:].std()


@pytest.mark.parametrize("names", ["aac", "abc"])
def test_a_small_class_that_really_differs_does_not_pass_for_a_noisy_one(names):
    rng, kind = np.random.default_rng(0), np.repeat([*names], [56, 56, 8])
    X = rng.normal(size=(120, 40))
    X[56:112, :5] += 1
    X[112:, 5:] += 3 * np.sign(rng.normal(size=35))
    result = evaluate(StackedRidge(), dataset(X, kind=kind), "kind", design=quick(permutations=199))
    assert (result.verdict.finding, result.verdict.qualifier) == ("supported", None)
    assert "null_widened" not in codes(result.notes)
