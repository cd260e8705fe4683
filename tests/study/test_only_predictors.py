"""Studies that have predictors and no brain data."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prognome
from prognome import Dataset, Design, InputError, MeasureTarget, StackedRidge
from prognome.cli import main

QUICK = {"folds": 4, "repeats": 1, "intervals": False, "learning_curve": False}
PREDICTORS = ["age", "days", "arm", "smokes"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.normal(50, 10, 120).round(1),
            "days": np.maximum(rng.normal(0, 500, 120), 0).round(),
            "arm": rng.choice(["drug", "placebo", "talk"], 120),
            "smokes": rng.integers(2, size=120),
            "clinic": np.resize(["north", "south"], 120),
            "before": rng.normal(20, 3, 120).round(1),
        },
        pd.Index([f"p{number:03}" for number in range(120)], name="participant_id"),
    )
    signal = table["age"] / 5 + 4 * (table["arm"] == "drug") - 3 * table["smokes"]
    table["after"] = (table["before"] / 4 + signal + rng.normal(size=120)).round(1)
    table["well"] = np.where(table["after"] > 15, "yes", "no")
    table.loc["p003", "age"] = table.loc["p005", "arm"] = np.nan
    return table


def study(folder, table, target='measure = "after"', more=""):
    table.to_csv(folder / "people.csv")
    (path := folder / "study.toml").write_text(
        f'[participants]\ntable = "people.csv"\npredictors = {PREDICTORS}\n{more}\n'
        f"[target]\n{target}\n[analysis]\nfolds = 4\nrepeats = 1\npermutations = 19\n"
        "learning_curve = false\n"
    )
    return str(path)


def people(table):
    return Dataset(np.empty((len(table), 0)), table)


def evaluation(table, predictors=PREDICTORS, permutations=0, **roles):
    design = Design(predictors=predictors, permutations=permutations, **QUICK, **roles)
    return prognome.evaluate(
        {"ridge": StackedRidge()}, people(table), MeasureTarget("after"), design=design
    )


@pytest.mark.parametrize(
    ("target", "more"),
    [
        ('measure = "after"', ""),
        ('before = "before"\nafter = "after"', 'site = "clinic"'),
        ('measure = "well"', 'confounds = ["before"]'),
    ],
)
def test_every_command_works_and_none_speaks_of_images(tmp_path, capsys, table, target, more):
    path, out, new = study(tmp_path, table, target, more), tmp_path / "out", tmp_path / "new"
    assert main(["check", path]) == 0
    assert main(["run", path, "--out", str(out)]) == 0
    assert main(["predict", str(out / "model.npz"), path, "--out", str(new)]) == 0
    result = prognome.load_results(out)
    assert result.verdict.headline.startswith("The clinical predictors predict")
    assert result.setup.models == ["ridge"]
    assert pd.read_csv(new / "predictions.tsv", sep="\t")["predicted"].notna().all()
    pages = [(each / "report.html").read_text(encoding="utf-8") for each in (out, new)]
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", "".join(pages)) + capsys.readouterr().out
    assert not re.findall(r"(?i).{0,40}\b(?:images?|scan\w*|brain)\b.{0,40}", text)


def test_units_change_nothing_and_every_predictor_is_learned(table):
    result, other = evaluation(table), evaluation(table.assign(days=table["days"] / 365))
    assert_allclose(result.predictions["predicted"], other.predictions["predicted"], rtol=1e-6)
    scores = result.scores.set_index(["model", "metric"])["value"]
    assert scores["ridge", "r2"] > 0.75


def test_p_tests_the_reported_gain_over_the_confounds(table):
    result = evaluation(table, ["age", "arm"], 19, confounds=["age"])
    assert result.setup.spaces["predictors"].predictors == ["arm"]
    scores = result.scores.set_index(["model", "metric"])
    assert_allclose(result.test_statistics[0], scores.loc[("ridge", "r2_added"), "value"])
    assert scores.loc[("ridge", "r2_added"), "p"] == 0.05


def test_a_held_out_person_has_no_part_in_the_fills_or_scales(table):
    table.loc["p000", "age"] = 40
    changed = table.copy()
    changed.loc["p000", "age"] = 75
    first, second = (
        evaluation(each).predictions.query("model == 'ridge'") for each in (table, changed)
    )
    is_changed = first["participant_id"] == "p000"
    beside = (first["fold"] == first.loc[is_changed, "fold"].item()) & ~is_changed
    assert_allclose(first.loc[beside, "predicted"], second.loc[beside, "predicted"], rtol=1e-9)


def test_new_people_are_read_by_level_and_unknown_levels_are_flagged(table):
    model = prognome.train(evaluation(table))
    new = table.iloc[[0] * 5].reset_index(drop=True)
    new["arm"] = ["drug", "DRUG", "surgery", None, None]
    new.loc[4, PREDICTORS] = np.nan
    found = prognome.predict(model, people(new)).predictions
    expected = model.predict(people(table.assign(arm="drug")))[0]
    assert_allclose(found["predicted"][:2], expected)
    assert found["predicted"][2] == found["predicted"][3] < expected
    assert "'arm' is surgery" in found["flag"][2]
    assert np.isnan(found["predicted"][4]) and found["flag"][4] == "no value for any predictor"
    with pytest.raises(InputError, match="no column 'age'"):
        model.predict(people(table.drop(columns="age")))


def test_people_without_predictors_and_rare_levels_are_counted(table):
    table.loc["p007", "arm"] = "prayer"
    result = evaluation(table, ["arm"])
    assert "2 people were left out because they had no value for any predictor." in result.notes
    result = evaluation(table)
    assert any("For 1 person with a level that nobody else has" in note for note in result.notes)
    assert result.setup.spaces["predictors"].categories["arm"] == ["drug", "placebo", "talk"]


@pytest.mark.parametrize(
    ("predictors", "roles", "message"),
    [
        (["age"], {"confounds": ["age"]}, "nothing to test"),
        (["age", "name"], {}, "'name' was read as categories"),
        (["age", "copy"], {}, "'copy' is a copy of the outcome"),
        (["age", "after"], {}, "'after' is part of the outcome"),
    ],
)
def test_predictors_that_cannot_be_tested_are_refused(table, predictors, roles, message):
    with pytest.raises(InputError, match=message):
        evaluation(table.assign(name=table.index, copy=2 * table["after"]), predictors, **roles)


def test_a_trial_is_predicted_as_well_as_by_a_reference_ridge(shared_data):
    table = pd.read_csv(shared_data / "tables/trials/actg175.csv", index_col=0).iloc[:600]
    names = ["age", "wtkg", "karnof", "preanti", "symptom", "str2", "cd40", "cd80", "arms"]
    result = evaluation(table.assign(after=table["cd420"]), names, categories=["arms"])
    rows = result.predictions.query("model == 'ridge'").set_index("participant_id").loc[table.index]
    X = pd.get_dummies(table[names], columns=["arms"]).to_numpy(float)
    reference = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 13)))
    expected = cross_val_predict(reference, X, table["cd420"], cv=PredefinedSplit(rows["fold"]))
    assert r2_score(table["cd420"], rows["predicted"]) > r2_score(table["cd420"], expected) - 0.01
