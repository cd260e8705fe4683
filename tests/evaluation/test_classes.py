from dataclasses import replace

import numpy as np
import pytest
from cohorts import cohort, dataset, quick, row
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn import metrics
from sklearn.svm import SVR

from prognome import CPM, ClassTarget, InputError, RidgeCPM, StackedRidge, evaluate, simulate
from prognome.families.binary import Binary
from prognome.stats.estimates import Uncertainty
from prognome.stats.metrics import discrimination, sum_without_each
from prognome.text.notes import Note


def patients(n=120, signal=1.0, share=0.3, seed=0, **columns):
    data = cohort(n, signal=signal, missing=0, seed=seed)
    score = data.table.a.to_numpy()
    group = np.where(score > np.quantile(score, 1 - share), "autism", "control")
    return dataset(data.X, data.spaces, group=group, **columns)


def test_metrics_are_scikit_learns():
    result = evaluate(
        RidgeCPM(), patients(), ClassTarget("group"), design=quick(intervals=True, permutations=19)
    )
    own, usual = (result.predictions.query("model == @name") for name in ("RidgeCPM", "mean"))
    called = own.predicted.to_numpy() > usual.predicted.to_numpy()
    assert row(result, "auc").value == pytest.approx(
        metrics.roc_auc_score(
            own.observed, logit(own.predicted) - logit(usual.predicted.to_numpy())
        )
    )
    assert row(result, "brier").value == pytest.approx(
        metrics.brier_score_loss(own.observed, own.predicted)
    )
    assert row(result, "balanced_accuracy").value == pytest.approx(
        metrics.balanced_accuracy_score(own.observed, called)
    )
    assert 0.5 < row(result, "auc").low < row(result, "auc").value < row(result, "auc").high < 1
    assert np.isnan(row(result, "auc", "mean").value)
    assert own["observed"].sum() == 36
    assert result.verdict.headline.codes[0] == "predicted"
    assert "group = autism" in result.verdict.headline and "(AUC = " in result.verdict.headline


def test_the_jackknife_of_auc_is_exact_with_ties_and_gaps():
    rng = np.random.default_rng(0)
    classes, guess = np.r_[np.nan, rng.integers(2, size=29)], rng.random(30).round(1)
    found = discrimination(classes, guess, np.array(0.5), sum_without_each(np.arange(30)))["auc"]
    expected = [
        metrics.roc_auc_score(np.delete(classes, [0, k]), np.delete(guess, [0, k]))
        for k in range(30)
    ]
    assert_allclose(found, expected)


@pytest.mark.parametrize("model", [CPM(0.05), SVR(C=100)], ids=repr)
@pytest.mark.parametrize("signal", [0, 0.4])
def test_probabilities_are_calibrated_even_where_the_model_overfits(model, signal):
    result = evaluate(model, patients(600, signal), ClassTarget("group"), design=quick())
    own = result.predictions.query("model != 'mean'").sort_values("predicted")
    for third in np.split(own[["observed", "predicted"]].to_numpy(), 3):
        observed, predicted = third.mean(axis=0)
        assert abs(observed - predicted) < 3 * np.sqrt(predicted * (1 - predicted) / 200)
    assert row(result).value > (0.1 if signal else -0.02)


@pytest.mark.parametrize(
    ("levels", "given", "positive"),
    [
        (["control", "autism"], None, "autism"),
        (["responder", "non-responder"], None, "responder"),
        (["AD", "CN"], None, "AD"),
        (["impaired", "normal"], None, "impaired"),
        ([2.0, 1.0], None, "2"),
        ([False, True], None, "True"),
        (["F", "M"], "f", "F"),
        ([2.0, 1.0], 1, "1"),
    ],
)
def test_the_positive_class_is_named(levels, given, positive):
    data = dataset(np.zeros((3, 1)), y=[*levels, levels[0]])
    assert ClassTarget("y", given).settled(data).label == f"y = {positive}"


def test_what_cannot_be_done_with_classes_is_refused():
    data, target = patients(30, three=np.resize(list("abc"), 30)), ClassTarget("group")
    with pytest.raises(InputError, match="two classes; it holds a, b, c"):
        evaluate(CPM(), data, ClassTarget("three"))
    with pytest.raises(InputError, match="holds autism, control"):
        evaluate(CPM(), data, ClassTarget("group", "ASD"))
    with pytest.raises(InputError, match="never imputed"):
        evaluate(CPM(), data, target, imputers=["mean"])
    with pytest.raises(InputError, match="nothing to simulate"):
        simulate(CPM(), data, target)
    with pytest.raises(InputError, match="rarer class"):
        evaluate(CPM(), patients(30, share=0.1), target)


def test_folds_do_not_depend_on_the_classes():
    data = patients(60)
    turned = replace(data, table=data.table.assign(group=data.table.group.to_numpy()[::-1]))
    first, second = (
        evaluate(CPM(), each, ClassTarget("group"), design=quick()).predictions.fold
        for each in (data, turned)
    )
    assert first.equals(second)


@pytest.mark.slow
def test_the_default_model_ranks_noise_no_better_than_chance():
    rng, design, found = np.random.default_rng(0), quick(folds="leave-one-out"), []
    for _ in range(30):
        data = dataset(rng.normal(size=(20, 45)), y=np.arange(20) < 8)
        found.append(
            row(evaluate(StackedRidge(), data, ClassTarget("y"), design=design), "auc").value
        )
    assert 0.35 < np.mean(found) < 0.58  # its standard error is 0.03


@pytest.mark.parametrize(("n", "folds"), [(20, "leave-one-out"), (30, 10)])
def test_a_model_that_knows_nothing_scores_a_half(n, folds):
    result = evaluate(
        CPM(1e-9), patients(n, 0, 0.5), ClassTarget("group"), design=quick(folds=folds)
    )
    assert [row(result, metric).value for metric in ("auc", "balanced_accuracy")] == pytest.approx(
        [0.5, 0.5]
    )


def without_images(result, chance):
    auc = row(result, "auc", "confounds").value
    return Note("against_covariates", value=auc, features="images", chance=chance)


def test_the_headline_gives_the_confounds_own_auc_and_partial_correlation_runs():
    data = patients(60)
    data.table["age"] = (data.table.group == "autism") + np.random.default_rng(0).normal(size=60)
    result = evaluate(
        CPM(correlation="partial"), data, ClassTarget("group"), design=quick(confounds=["age"])
    )
    assert without_images(result, chance=None) in result.verdict.headline
    with pytest.raises(InputError, match="needs confounds"):
        evaluate(CPM(correlation="partial"), data, ClassTarget("group"))


def test_limits_of_a_share_near_one_stay_sensible():
    assert 0.8 < Uncertainty(0.0, 30).around(1.0, Binary.metrics["auc"]).low < 0.9
    assert 0.75 < Uncertainty(0.03**2, 30).around(0.964, Binary.metrics["auc"]).low < 0.9


def test_the_headline_names_chance_if_the_confounds_fall_below_it():
    data = patients(60)
    # Each site has both classes alike, so what a training fold shows is reversed in its test fold.
    data.table["group"] = np.tile(["autism", "control"], 30)
    data.table["site"] = np.repeat(list("abcdef"), 10)
    result = evaluate(CPM(), data, ClassTarget("group"), design=quick(site="site"))
    assert row(result, "auc", "confounds").value < 0.49
    assert without_images(result, chance=0.5) in result.verdict.headline
