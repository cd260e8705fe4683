"""Measures in mixed units are recognised without a space, and edges and voxels are left alone."""

import numpy as np
import pandas as pd
import pytest
from cohorts import quick, row
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from studies import write_study

from prognome import (
    BatteryRidge,
    Dataset,
    InputError,
    LinearSVM,
    RidgeCPM,
    StackedRidge,
    TableSpace,
    evaluate,
    load_study,
    train,
)
from prognome.data.features import FeatureMatrix
from prognome.data.spaces.table import has_mixed_units
from prognome.prepare.training_set import TrainingSet


def measures(width=30, n=100):
    """The score follows the thicknesses, beside which one volume is huge."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=n)
    X = pd.DataFrame(2.5 + 0.1 * (0.5 * trait[:, None] + rng.normal(size=(n, width - 1))))
    X = X.add_prefix("thickness_").assign(eTIV=rng.normal(1.5e6, 1.5e5, n)).astype(np.float32)
    X.index = pd.Index([f"p{number:03}" for number in range(n)], name="participant_id")
    return X, pd.Series(trait + 0.3 * rng.normal(size=n), X.index, name="score")


def run(X, y, model=None, **settings):
    return evaluate(model or StackedRidge(), X, y, design=quick(**settings))


@pytest.mark.parametrize("width", [30, 45])  # 45 could also be the edges of 10 nodes
def test_a_dataframe_gives_what_the_same_table_gives_in_a_study_file(tmp_path, width):
    X, y = measures(width)
    X.to_csv(tmp_path / "anatomy.csv")
    y.to_csv(tmp_path / "people.csv")
    study = load_study(write_study(tmp_path, '[brain.anatomy]\ntable = "anatomy.csv"'))
    expected = row(run(study.dataset, "score")).value
    assert expected > 0.6
    for result in (run(X, y), run(Dataset(X, y), "score")):
        assert row(result).value == pytest.approx(expected, abs=1e-5)
        assert set(result.feature_tables()["measures"]["measure"]) == set(X)


def test_a_plain_array_does_as_well_as_a_dataframe():
    X, y = measures()
    assert row(run(X.to_numpy(), y)).value == pytest.approx(row(run(X, y)).value, abs=1e-5)


def test_new_peoples_columns_are_matched_by_title():
    X, y = measures()
    named = Dataset(X, y, {"anatomy": TableSpace(X.columns)})
    for model in (train(run(X, y)), train(run(named, "score"))):
        expected, turned = model.predict(X.to_numpy()), X.iloc[:, ::-1]
        np.testing.assert_allclose(model.predict(Dataset(turned, y)), expected, atol=1e-5)
        np.testing.assert_allclose(model.predict(turned[:1]), expected[:1], atol=1e-5)
        with pytest.raises(InputError, match="it lacks eTIV"):
            model.predict(X.rename(columns={"eTIV": "age"}))
    plain = train(run(X.to_numpy(), y.to_numpy()))
    np.testing.assert_array_equal(plain.predict(X), plain.predict(X.to_numpy()))


@pytest.mark.parametrize("model", [StackedRidge(), BatteryRidge(), RidgeCPM(), LinearSVM()])
def test_a_model_by_itself_does_not_depend_on_a_columns_unit(model):
    X, y = measures()
    found = [
        clone(model).fit(each[:70], y[:70]).score(each[70:], y[70:])
        for each in (X, X.to_numpy(), X.assign(eTIV=X["eTIV"] / 1000))
    ]
    assert min(found) > 0.45
    assert np.ptp(found) < 0.01


def test_ridge_cpm_standardises_a_table_with_missing_values_and_confounds():
    X, y = measures()
    X.iloc[::7, 3] = np.nan
    data = Dataset(X, y.to_frame().assign(age=np.linspace(20, 60, 100)))
    result = run(data, "score", RidgeCPM(), confounds=["age"])
    assert row(result).value > 0.6
    assert np.corrcoef(train(result).predict(data), y)[0, 1] > 0.8


@pytest.mark.parametrize("model", [StackedRidge(), RidgeCPM()])
def test_only_the_training_people_show_the_units(model):
    X, y = (each.to_numpy() for each in measures())
    X, y = X[:, :-1].astype(float), y[:, None]
    changed = X.copy()
    changed[70:, 0] *= 1e4
    first, second = (
        next(model.fit_each(TrainingSet(FeatureMatrix(each), np.arange(70)), y[:70])).coef_
        for each in (X, changed)
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("width", [12, 190, 3000])
def test_units_that_differ_by_degrees_are_noticed(width):
    values = np.random.default_rng(0).normal(size=(50, width))
    assert not has_mixed_units(values)
    assert has_mixed_units(values * np.logspace(-2, 3, width))


def test_lesion_loads_are_in_one_unit_until_a_volume_joins_them():
    loads = np.random.default_rng(0).normal(np.linspace(-0.7, 0.2, 40), 0.3, (80, 40)).clip(0, 1)
    assert not has_mixed_units(loads)
    assert has_mixed_units(np.column_stack([loads, 50 * loads.sum(axis=1)]))


@pytest.mark.parametrize("file", ["pixar/connectomes_basc64", "arc_aphasia/connectomes_jhu189"])
def test_real_edges_stay_edges(shared_data, file):
    edges = np.load(shared_data / "connectomes" / f"{file}.npz")["edges"]
    assert not has_mixed_units(edges)
    X = pd.DataFrame(edges, columns=[f"{'ab'[n % 2]}_{n}" for n in range(edges.shape[1])])
    assert not Dataset(X, pd.DataFrame(index=X.index)).spaces


def test_stacked_ridge_by_itself_on_real_measures(shared_data):
    folder = shared_data / "tables" / "fcon1000_ixi"
    X, table = (pd.read_csv(folder / f"ixi_{n}.csv", index_col=0) for n in ("features", "scores"))
    folds = KFold(5, shuffle=True, random_state=0)
    assert cross_val_score(StackedRidge(), X, table.loc[X.index, "age"], cv=folds).mean() > 0.55
