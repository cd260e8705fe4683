"""ROC curves, calls and their rates, and scikit-learn's classifiers."""

from dataclasses import replace

import numpy as np
import pytest
from cohorts import cohort, dataset, quick, row
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import binomtest, spearmanr
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prognome import (
    ClassTarget,
    EdgeSpace,
    InputError,
    StackedRidge,
    evaluate,
    plotting,
    predict,
    train,
)
from prognome.inference.scoring import Scored
from prognome.report.catalogue import text_of
from prognome.tables.events import class_tables


def of_new_people(y, chances, usual, groups, classes, overlap=0):
    y, *rest = (
        a[:, None] for a in np.atleast_2d(*np.broadcast_arrays(y, *chances.values(), usual))
    )
    predicted = dict(zip([*chances, "mean"], rest, strict=True))
    scored = Scored(ClassTarget("y", classes=classes), y, predicted, groups, (), overlap=overlap)
    return class_tables(scored, intervals=True)


def patients(n=80, seed=0, signal=0.7):
    data = cohort(n, signal=signal, missing=0, seed=seed)
    group = np.where(data.table.a > 0.4, "autism", "control")
    age = data.table.b + 2 * np.random.default_rng([seed, 1]).normal(size=n)
    return dataset(data.X, data.spaces, group=group, age=age.to_numpy())


def area(curve):
    return np.trapezoid(curve["sensitivity"], 1 - curve["specificity"])


def test_the_tables_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    y = 1.0 * (rng.random(90) < 0.3)
    p = (0.05 + 0.2 * y + 0.6 * rng.random(90)).round(1)
    tables = of_new_people(y, {"m": p}, np.array(0.35), np.arange(90), ["no", "yes"])
    (tn, fp), (fn, tp) = metrics.confusion_matrix(y, p > 0.35)
    cells = tables["confusion"].set_index(["observed", "called"])["people"].to_dict()
    assert cells == {("yes", "yes"): tp, ("yes", "no"): fn, ("no", "yes"): fp, ("no", "no"): tn}
    rates = tables["classification"].set_index("metric")[["value", "low", "high"]]
    counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    for metric, (right, wrong) in counts.items():
        test = binomtest(right, right + wrong)
        assert_allclose(rates.loc[metric], [test.statistic, *test.proportion_ci(method="wilson")])
    alarms, hits, _ = metrics.roc_curve(y, p)
    corners = np.column_stack([1 - alarms, hits])
    for point in tables["roc"][["specificity", "sensitivity"]].to_numpy():
        assert np.abs(corners - point).sum(axis=1).min() < 1e-8
    assert area(tables["roc"]) == pytest.approx(metrics.roc_auc_score(y, p))


def test_repeats_and_relatives_do_not_narrow_the_intervals():
    y, p = np.resize([1.0, 0, 0], 30), np.random.default_rng(0).random(30)

    def rates(y, p, groups):
        tables = of_new_people(y, {"m": p}, np.array(0.5), groups, "01")
        return tables["classification"][["value", "low", "high"]]

    once = rates(y, p, np.arange(30))
    assert_allclose(rates(y, np.tile(p, (4, 1)), np.arange(30)), once)
    assert_allclose(rates(y.repeat(2), p.repeat(2), np.arange(60) // 2), once)
    twice = y.repeat(2), {"m": p.repeat(2)}, np.array(0.5), np.arange(60), "01"
    # People who train each other's models count half.
    in_folds = of_new_people(*twice, overlap=1)["classification"][list(once)]
    assert_allclose(in_folds, once, atol=0.01)


def test_a_value_that_nobody_informs_is_missing():
    y = np.array([1.0, 0, 1, 0])
    rates = of_new_people(y, {"m": np.full(4, 0.2)}, np.array(0.5), np.arange(4), "01")
    assert_allclose(rates["classification"]["value"], [0, 1, np.nan, 0.5])
    assert not of_new_people(0 * y, {"m": np.full(4, 0.2)}, np.array(0.5), np.arange(4), "01")


def test_the_tables_and_figures_agree_with_the_scores():
    design = quick(repeats=3, confounds=["age"])
    result = evaluate(StackedRidge(), patients(), "group", design=design)
    for model in ("StackedRidge", "confounds"):
        assert area(result.roc.query("model == @model")) == pytest.approx(
            row(result, "auc", model).value
        )
        rates = result.classification.query("model == @model")["value"]
        assert rates[:2].mean() == pytest.approx(row(result, "balanced_accuracy", model).value)
    assert result.confusion["people"][:4].sum() == pytest.approx(80)
    assert plotting.plot_scores(result, ax=Figure().add_subplot()).get_xlabel() == "AUC"
    legend = plotting.plot_roc(result, ax=Figure().add_subplot()).get_legend().get_texts()
    assert legend[0].get_text() == f"StackedRidge, AUC {row(result, 'auc').value:.2f}"

    new = predict(train(result), patients(seed=1))
    people = new.predictions
    assert area(new.roc.query("model == 'StackedRidge'")) == pytest.approx(
        metrics.roc_auc_score(people["observed"], people["predicted"])
    )
    hits = ((people["called"] == "autism") & (people["observed"] == 1)).sum()
    assert text_of(new).classification().parts[-1].rows[0][:2] == ["autism", str(hits)]


@pytest.mark.parametrize("confounds", [[], ["age"]])
def test_classifiers_find_the_signal(confounds):
    models = {
        "proba": make_pipeline(StandardScaler(), LogisticRegression(C=0.01)),
        "decision": RidgeClassifier(100),
    }
    result = evaluate(models, patients(120), "group", design=quick(confounds=confounds))
    for name in models:
        assert row(result, "auc", name).value > 0.75
        assert row(result, "r2_added" if confounds else "r2", name).value > 0.1


def test_a_classifier_ranks_a_fold_as_it_does_alone():
    data = patients()
    result = evaluate(GaussianNB(), data, "group", design=quick())
    held_out = result.predictions.query("model == 'GaussianNB'")
    test, y = (held_out["fold"] == 1).to_numpy(), held_out["observed"].to_numpy()
    alone = GaussianNB().fit(data.X[~test], y[~test]).predict_proba(data.X[test])[:, 1]
    assert spearmanr(alone, held_out["predicted"][test]).statistic == pytest.approx(1)


def test_a_classifier_that_knows_nothing_scores_a_half():
    data, design = patients(24), quick(folds="leave-one-out")
    for strategy in ("uniform", "prior"):
        result = evaluate(DummyClassifier(strategy=strategy), data, "group", design=design)
        assert row(result, "auc").value == pytest.approx(0.5)


def test_classifiers_are_refused_where_they_cannot_serve():
    data = patients()
    with pytest.raises(InputError, match="is a classifier, but age is a number"):
        evaluate(GaussianNB(), data, "age")
    with pytest.raises(InputError, match="neither predict_proba nor decision_function"):
        evaluate(VotingClassifier([("a", GaussianNB())]), data, "group")
    X = np.hstack([data.X, data.X[::-1]])
    X[:5, 66:] = np.nan
    with pytest.raises(InputError, match="missing_scans"):
        evaluate(
            GaussianNB(), replace(data, X=X, spaces=dict.fromkeys("ab", EdgeSpace(12))), "group"
        )
