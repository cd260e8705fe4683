from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, punch, quick, reference, row
from numpy.testing import assert_allclose, assert_equal
from studies import QUICK, write_data, write_study

import prognome
from prognome import EdgeSpace, InputError, Runner, StackedRidge, evaluate
from prognome.cli import main
from prognome.data.features import FeatureMatrix, Layout
from prognome.engine.fit import fit, fold_outcomes
from prognome.engine.folds import Fold
from prognome.engine.footprint import Footprint
from prognome.engine.problem import Problem
from prognome.prepare import training_set
from prognome.prepare.catalogue import steps_for
from prognome.prepare.harmonisation import Harmonise
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet, products

DESIGN = quick(folds=3, site="site", harmonise=True)
INPUT, NEUROCOMBAT = reference("combat/input"), reference("combat/harmonised").to_numpy()
X, SITES = INPUT.drop(columns="site").to_numpy(), INPUT["site"].to_numpy()


def training_on(values, sites, rows=None, layout=None, covariates=None):
    cohort = Cohort(FeatureMatrix(values, layout), covariates, pd.DataFrame({"site": sites}))
    return TrainingSet(cohort, rows, steps=steps_for(DESIGN))


def harmonised(values, sites, rows=None, layout=None):
    return training_on(values, sites, rows, layout).prepared(np.arange(len(values)))


def scanners(n=120, seed=0):
    """Three scanners see one trait, with gains of 0.3, 1 and 3."""
    rng, site = np.random.default_rng(seed), np.arange(n) % 3
    trait, gains = rng.normal(size=n), np.array([0.3, 1, 3])[site, None]
    edges = rng.normal(size=(n, 45)) + np.outer(trait, rng.normal(0, 0.5, 45))
    edges = 0.05 * (gains * edges + rng.normal(size=(3, 45))[site])
    columns = {"y": trait + site, "z": rng.normal(size=n), "age": rng.normal(size=n)}
    return dataset(edges, {"rest": EdgeSpace(10)}, **columns, site=np.array(list("abc"))[site])


@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
def test_it_agrees_with_neurocombat(dtype, order):
    found = harmonised(np.array(X, dtype, order=order), SITES)
    assert np.abs((found - NEUROCOMBAT) / X.std(axis=0)).max() < 1e-4
    assert np.abs((X - NEUROCOMBAT) / X.std(axis=0)).max() > 1


def test_each_task_has_its_own_priors_even_a_task_of_one_feature():
    other = np.random.default_rng(0).normal(size=(50, 9)) * np.where(SITES == "B", 9, 1)[:, None]
    layout = Layout((slice(0, 12), slice(12, 20), slice(20, 21)), (0, 1, 2), (0, 1, 2))
    found = harmonised(np.hstack([X, other]), SITES, layout=layout)
    assert_allclose(found[:, :12], harmonised(X, SITES))
    by_site = pd.Series(found[:, 20]).groupby(SITES).agg(["mean", "std"])
    assert_allclose(by_site, by_site.iloc[[0, 0, 0, 0]])


def test_tiny_and_unseen_sites_are_left_alone_and_change_nobody_else():
    added = 9 * np.random.default_rng(0).normal(size=(10, 12))
    sites = np.r_[SITES, ["tiny"] * 4, ["unseen"] * 6]
    found = harmonised(np.vstack([X, added]), sites, np.arange(54))
    assert_equal(found[50:], added)
    assert_allclose(found[:50], harmonised(X, SITES))
    assert_equal(harmonised(X, np.arange(50) // 4), X)


def test_filled_values_teach_it_nothing():
    layout = Layout((slice(0, 12), slice(12, 24)), (0, 0), (0, 0))
    lacking = np.hstack([X[:20], np.full((20, 12), np.nan)])
    sites = np.r_[SITES, ["D"] * 20]
    found = harmonised(np.vstack([np.hstack([X, X]), lacking]), sites, layout=layout)
    assert_allclose(found[:50, 12:], harmonised(X, SITES))
    with_gaps = np.vstack([X, np.full((20, 12), np.nan)])
    assert_allclose(harmonised(with_gaps, sites)[:50], harmonised(X, SITES))


def test_a_feature_that_is_constant_or_rare_at_a_site_is_left_alone_there():
    values, at_site = X.copy(), np.flatnonzero(SITES == "D")
    values[:, 0], values[at_site, 1], values[at_site[4:], 2] = 0.1, 0.7, np.nan
    found = harmonised(values, SITES)
    assert_equal(found[at_site[:4], :3], values[at_site[:4], :3])
    assert np.isfinite(found).all()
    assert not np.allclose(found[SITES == "C", 1:3], values[SITES == "C", 1:3])


@pytest.mark.parametrize("most_copied", [0, 2**28])
@pytest.mark.parametrize("n_covariates", [0, 2])
def test_every_route_gives_the_prepared_values(monkeypatch, most_copied, n_covariates):
    monkeypatch.setattr(training_set, "MOST_COPIED_BYTES", most_copied)
    rng, people = np.random.default_rng(0), np.r_[8:50, :8]
    values = np.asfortranarray(punch(np.tile(X, 500) + rng.normal(size=(50, 6000)), 0.01, rng))
    training = training_on(values, SITES, people[:42], None, rng.normal(size=(50, n_covariates)))
    assert (training.quickest is training) == (most_copied == 0)
    prepared, weights = training.prepared(people), rng.normal(size=6000)
    centred = prepared - prepared[:42].mean(axis=0)
    assert_allclose(training.kernel(0, people), centred @ centred[:42].T, atol=1e-7)
    assert_allclose(training.weigh(weights, people), prepared @ weights)
    contrasts = centred[:42, :3].T.copy()
    _, sums, squares = zip(*products(training, contrasts, contrasts[:0]), strict=True)
    assert_allclose(np.hstack(sums), contrasts @ centred[:42], atol=1e-8)
    assert_allclose(np.hstack(squares)[0], np.square(centred[:42]).sum(axis=0))


def test_it_helps_where_scanners_differ_in_gain_but_not_the_brain_alone():
    without, result = (
        evaluate(StackedRidge(), scanners(), "y", design=replace(DESIGN, harmonise=switch))
        for switch in (False, True)
    )
    assert row(result).value > row(without).value + 0.1
    assert row(result, "r2_brain_alone").value == row(without, "r2_brain_alone").value
    assert ["ComBat" in str(each.methods) for each in (without, result)] == [False, True]
    assert Footprint.of(result.problem).per_item > Footprint.of(without.problem).per_item


def test_each_form_is_fitted_once_a_fold_whatever_the_outcomes_and_models(monkeypatch):
    fits, fit = [], Harmonise.fit
    monkeypatch.setattr(Harmonise, "fit", lambda *given: fits.append(given[0]) or fit(*given))
    models = {"ridge": StackedRidge(), "ridge-cpm": prognome.RidgeCPM()}
    design = replace(DESIGN, confounds=["age"])
    evaluate(models, scanners(), ["y", "z"], design=design, runner=Runner(1))
    assert len(fits) == 3 * 2
    assert len({id(each.cohort.features) for each in fits}) == 2


def test_the_saved_model_predicts_as_a_fold_does_and_holds_no_mean_scan(tmp_path):
    people, test, train = scanners(), np.arange(12), np.arange(12, 120)
    people.table.loc[people.ids[[0, 12, 13, 14]], "site"] = ["unseen", "tiny", "tiny", "tiny"]
    people.table.loc[people.ids[1], "site"] = "tiny"
    models, design = {"ridge": StackedRidge(1.0)}, replace(DESIGN, confounds=["age"])
    problem = Problem.of(models, people, prognome.MeasureTarget("y"), None, design)
    fold = Fold(0, test, np.arange(120), test, 0)
    in_fold = fit(problem, fold, fold_outcomes(problem, fold, problem.battery[None]))

    old, new = (replace(people, X=people.X[r], table=people.table.iloc[r]) for r in (train, test))
    result = evaluate(models, old, "y", design=design)
    assert any("3 of 3 folds, scans from a site with fewer than 5" in n for n in result.notes)
    prognome.save_model(prognome.train(result), tmp_path / "model.npz")
    model = prognome.load_model(tmp_path / "model.npz")
    assert_allclose(predicted := model.predict(new), in_fold.scores[0, 0], atol=1e-4)
    alone = replace(new, X=new.X[[5]], table=new.table.iloc[[5]].assign(site=" C"))
    assert model.predict(alone) == predicted[5]
    for steps in (model.outputs[0].steps, model.outputs[0].log_steps):
        assert steps[1].sites == ["a", "b", "c"]
        assert np.linalg.matrix_rank(steps[1].shifts) == 1


def test_a_study_file_asks_for_it_and_needs_a_site(tmp_path, capsys):
    table, _ = write_data(tmp_path)
    table.assign(clinic=np.arange(24) % 2).to_csv(tmp_path / "people.csv", index=False)
    rest = f'{QUICK}harmonise = true\nmodels = ["ridge"]\n'
    assert main(["check", str(write_study(tmp_path, rest=rest))]) == 2
    assert "Name the column of sites" in " ".join(capsys.readouterr().err.split())
    study = write_study(tmp_path, participants='site = "clinic"', rest=rest)
    assert main(["run", str(study), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    assert "Johnson WE" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert prognome.load_results(tmp_path / "out").setup.design.harmonise


def test_it_is_refused_without_brain_data():
    people = dataset(np.empty((120, 0)), **scanners().table.to_dict("list"))
    with pytest.raises(InputError, match="is for brain data"):
        evaluate(StackedRidge(), people, "y", design=replace(DESIGN, predictors=["age"]))
