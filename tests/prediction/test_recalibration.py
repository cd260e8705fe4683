from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import people
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from studies import REST, write_data, write_study

from prognome import (
    ChangeTarget,
    ClassTarget,
    Dataset,
    Design,
    InputError,
    LatentTarget,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
    evaluate,
    load_model,
    load_results,
    predict,
    recalibrate,
    save_model,
    train,
)
from prognome.cli import main
from prognome.report.each_person import patient_page
from prognome.stats.conformal import position
from prognome.stats.lines import fit_classes, fit_numbers

TARGETS = {
    "a": MeasureTarget("a"),
    "post": ChangeTarget("pre", "post"),
    "group": ClassTarget("group"),
}
NO_TEST, AT_90 = Design(permutations=0), position(0.9)


def clinic(n, seed=1, shift=3.0, site="new"):
    data = cohort(n, missing=0, seed=seed, site=np.resize(site, n), family=np.arange(n) // 2)
    data.table["group"] = np.where(data.table.b + shift / 4 > 0, "yes", "no")
    data.table[["a", "post"]] += [shift, 5 * shift]
    return data


@cache
def model(column="a"):
    old = clinic(80, 0, 0, ["x", "y"])
    return train(evaluate(RidgeCPM(), old, TARGETS[column], design=quick(site="site")))


def test_a_covariate_whose_extremes_the_design_accepts_is_not_refused():
    old, local = clinic(80, 0, 0), clinic(30)
    for each in (old, local):
        each.table["dose"] = np.random.default_rng(0).uniform(4, 6, len(each.X))
    local.table.loc[local.ids[:12], "dose"] *= 1000
    adjusted = train(evaluate(RidgeCPM(), old, TARGETS["a"], design=quick(confounds=["dose"])))
    with pytest.raises(InputError, match="two different units"):
        recalibrate(adjusted, local, design=NO_TEST)
    result = recalibrate(adjusted, local, design=replace(NO_TEST, accept_extremes=["dose"]))
    assert result.n_scored == 30


def test_an_offset_and_its_interval_are_students():
    local = clinic(10)
    local.table.loc[local.ids[7:], "a"] = np.nan
    result, before = recalibrate(model(), local, design=NO_TEST), model().predict(local)
    table, errors = result.predictions, (local.table.a - before).to_numpy()[:7]
    reach = stats.t.ppf(0.95, 6) * errors.std(ddof=1) * np.sqrt(1 + 1 / 7)
    assert_allclose(table.predicted[7:], before[7:] + errors.mean())
    assert_allclose((table.high - table.predicted)[7:], reach)
    assert_allclose(table.predicted[:7], before[:7] + (errors.sum() - errors) / 6)
    assert_allclose(table.predicted_originally, before)
    mae = result.scores.query("metric == 'mae'").set_index("model").value
    scores = local.table.a.dropna()
    assert mae["RidgeCPM"] == pytest.approx((table.observed - table.predicted).abs().mean())
    assert mae["before-recalibration"] == pytest.approx(np.abs(errors).mean())
    assert mae["mean"] == pytest.approx((scores - (scores.sum() - scores) / 6).abs().mean())
    assert model().recalibration is None


@pytest.mark.parametrize("column", TARGETS)
def test_nobody_is_scored_by_a_recalibration_that_saw_their_family(column):
    local, design = clinic(20, shift=1.0), replace(NO_TEST, group="family")
    first = recalibrate(model(column), local, design=design).predictions
    sibling = local.table[column].iloc[1]
    local.table.loc["sub-001", column] = {"yes": "no", "no": "yes"}.get(sibling) or sibling + 2
    second = recalibrate(model(column), local, design=design).predictions
    pd.testing.assert_frame_equal(*(each.drop(columns="observed")[:2] for each in (first, second)))
    assert (first.predicted != second.predicted)[2:].all()


@pytest.mark.parametrize("column", TARGETS)
def test_the_saved_model_repairs_fresh_people_and_keeps_fair_comparators(column, tmp_path):
    result, fresh = recalibrate(model(column), clinic(40), design=NO_TEST), clinic(300, seed=2)
    save_model(result.model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(fresh), result.model.predict(fresh))
    assert (loaded.recalibration.n_people, loaded.sites.known) == (40, ["new"])
    assert b"sub-0" not in np.load(tmp_path / "model.npz")["header"].tobytes()
    old, new = (
        predict(each, fresh, design=NO_TEST, independent=True) for each in (model(column), loaded)
    )
    before, after = (each.scores.query("metric == 'r2'").value.to_numpy() for each in (old, new))
    assert (after > before).all()
    assert (after[0] > 0.2, after[1:].min() > -0.2) == (True, True)
    assert new.predictions.flag.equals(old.predictions.flag)
    elsewhere = predict(loaded, clinic(2, site="x"))
    assert "was not recalibrated at the site" in elsewhere.warnings[-1]
    with pytest.raises(InputError, match="recalibrated already"):
        recalibrate(loaded, fresh)


@pytest.mark.parametrize("kind", ["clinical", "latent", "of version 1"])
def test_other_kinds_of_model_are_tested_recalibrated_and_given_a_page(kind):
    old, local = clinic(60, 0, 0), clinic(12)
    if kind == "clinical":
        old, local = (Dataset(each.X[:, :0], each.table) for each in (old, local))
        design = quick(predictors=["b", "pre"])
        fitted = train(evaluate(StackedRidge(), old, MeasureTarget("a"), design=design))
    elif kind == "latent":
        fitted = train(evaluate(RidgeCPM(), old, LatentTarget(["a", "b"]), design=quick()))
    else:
        fitted, local = load_model(Path(__file__).parent / "version-1/cpm.npz"), people(40, seed=1)
    result = recalibrate(
        fitted, local, related="c", design=Design(permutations=19), independent=True
    )
    assert result.correlations.role.tolist() == ["outcome", "related"]
    assert result.correlations.measure[0] == fitted.outcome.label
    assert result.correlations.r.abs().min() > 0.2
    assert f"recalibration on {result.n_scored} local" in patient_page(result, "sub-000").html()


def test_a_slope_moves_as_far_as_the_people_support_it():
    rng, slopes = np.random.default_rng(0), {}
    for n in (10, 40, 2000):
        x = rng.normal(size=(200, n))
        y = 0.4 * x + 2 * rng.normal(size=x.shape)
        fits = (fit_numbers(*each, np.arange(n), has_slope=True) for each in zip(x, y, strict=True))
        slopes[n] = np.mean([line.slope for line, _ in fits])
    assert slopes[10] > 0.7 > slopes[40] > 0.5 > slopes[2000] == pytest.approx(0.4, abs=0.02)


def test_many_people_give_the_logistic_regression():
    rng = np.random.default_rng(0)
    odds = 2 * rng.normal(size=5000)
    y = 1.0 * (rng.random(5000) < expit(0.5 * odds - 1))
    line, _ = fit_classes(expit(odds), y, np.arange(5000), has_slope=True)
    reference = LogisticRegression(C=1e9).fit(odds[:, None], y).decision_function(odds[:, None])
    assert_allclose(logit(line.apply(expit(odds))), reference, atol=0.02)


@pytest.mark.parametrize(("n_groups", "size"), [(5, 1), (12, 1), (6, 4)])
def test_intervals_cover_however_few_the_people(n_groups, size):
    """A normal quantile, or counting siblings as strangers, would cover about 80%."""
    rng, groups, covered = np.random.default_rng(0), np.arange(n_groups).repeat(size), []
    for _ in range(600):
        x, errors = rng.normal(size=len(groups)), rng.normal(size=n_groups)[groups]
        line, margins = fit_numbers(x, 5 + 0.8 * x + errors, groups, has_slope=n_groups >= 10)
        x, errors = rng.normal(size=(2, 50))
        covered.append(np.abs(5 + 0.8 * x + errors - line.apply(x)) <= margins[0, AT_90])
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_each_class_stays_covered_after_a_shift():
    rng, y, covered = np.random.default_rng(0), np.repeat([0.0, 1], [9, 3]), []
    for _ in range(400):
        local, fresh = (expit(2 + y + rng.normal(size=shape)) for shape in (12, (20, 12)))
        line, margins = fit_classes(local, y, np.arange(12), has_slope=True)
        covered.append(np.abs(y - line.apply(fresh)) <= margins[y.astype(int), AT_90])
    shares = np.mean(covered, axis=(0, 1))
    assert [shares[:9].mean(), shares[9:].mean()] == pytest.approx([0.9, 0.9], abs=0.025)


def test_noise_is_not_made_to_look_predicted():
    local = clinic(30)
    local.table["a"] = 3 + np.random.default_rng(0).normal(size=30)
    # That seed also drew the training outcomes, so with the same ids they would be the same people.
    local = replace(local, table=local.table.add_prefix("local-", axis=0))
    result = recalibrate(model(), local, design=NO_TEST)
    assert result.scores.value[0] < 0
    assert result.warnings[0].codes == ("recalibration_no_use",)


@pytest.mark.parametrize(
    ("column", "n", "change", "words"),
    [
        ("a", 8, {}, "at least 5 groups in 'family'"),
        ("a", 12, {"a": np.nan}, "at least 5"),
        ("a", 12, {"a": 1.0}, "the same for all"),
        ("group", 12, {"group": ["no"] * 4 + ["yes"] * 8}, "the rarer class has 2"),
    ],
)
def test_too_little_to_learn_from_is_refused(column, n, change, words):
    local, design = clinic(n), replace(NO_TEST, group="family")
    with pytest.raises(InputError, match=words):
        recalibrate(
            model(column), replace(local, table=local.table.assign(**change)), design=design
        )


def test_the_command_saves_a_model_that_it_never_writes_over(tmp_path, capsys):
    table, edges = write_data(tmp_path)
    data = replace(cohort(24, 10), X=edges, table=table.assign(score=table.score + 30))
    fitted = train(evaluate(RidgeCPM(), data, MeasureTarget("score"), design=quick()))
    save_model(fitted, tmp_path / "model.npz")
    table.assign(score=table.score[:12]).to_csv(tmp_path / "people.csv", index=False)
    words = [
        str(write_study(tmp_path, REST, "independent = true")),
        "--out",
        str(out := tmp_path / "out"),
    ]
    assert main(["predict", str(tmp_path / "model.npz"), *words, "--recalibrate"]) == 0
    assert "score was recalibrated on 12 local people" in capsys.readouterr().out
    assert "<h1>Recalibration" in (out / "report.html").read_text(encoding="utf-8")
    result, saved = load_results(out), out / "recalibrated-model.npz"
    assert result.is_recalibration
    assert_allclose(result.predictions.predicted[12:], load_model(saved).predict(data)[12:], 1e-6)
    assert abs((result.predictions.predicted - table.score)[12:].mean()) < 3
    assert main(["predict", str(saved), *words, "--overwrite"]) == 2
    assert saved.exists()
