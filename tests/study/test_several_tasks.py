"""Defaults, missing scans, blocks, classes and clinical predictors, from study files."""

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick
from studies import IDS, MAPS, QUICK, REST, write_data, write_study

from prognome import EdgeSpace, MeasureTarget, RandomForest, RidgeCPM, evaluate, load_study
from prognome.cli import main
from prognome.data.features import FeatureMatrix, Layout
from prognome.models.catalogue import SIX_METHODS
from prognome.prepare.training_set import TrainingSet

FILM = '[brain.film]\nconnectomes = "film.npz"\n'


@pytest.fixture
def folder(tmp_path):
    table, edges = write_data(tmp_path)
    again = edges + np.random.default_rng(1).normal(size=edges.shape)
    np.savez(tmp_path / "film.npz", edges=again[4:], participant_id=IDS[4:], n_nodes=10)
    table["responder"] = np.where(table.score > 100, "yes", "no")
    table["coded"], table["before"] = 1 * (table.score > 100), np.resize([50.5, 70, 61, 43, 58], 24)
    table["after"] = table.before / 2 + table.score
    table.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("brain", "auxiliary", "models", "simulated"),
    [
        (REST, "[]", ["ridge", "ridge-cpm"], "ridge-cpm"),
        (REST, '["other"]', ["battery-ridge", "ridge-cpm"], "ridge-cpm"),
        (MAPS, "[]", ["blend", *SIX_METHODS], "blend"),
        (MAPS + REST, "[]", ["ridge", "ridge-cpm"], "ridge-cpm"),
    ],
)
def test_default_models(folder, brain, auxiliary, models, simulated):
    plan = load_study(
        write_study(folder, brain, target=f'measure = "score"\nauxiliary = {auxiliary}')
    ).plan
    assert (list(plan.models), list(plan.simulation_models)) == (models, [simulated])


def test_large_maps_get_the_ridge(folder, monkeypatch):
    monkeypatch.setattr("prognome.study.plan.MOST_FOR_FORESTS", 10)
    assert list(load_study(write_study(folder, MAPS)).plan.models) == ["ridge", "ridge-cpm"]


def test_a_person_who_lacks_a_task_stays_unless_asked_otherwise(folder):
    result = load_study(write_study(folder, REST + FILM)).evaluate()
    assert set(result.predictions.participant_id) == set(IDS)
    assert result.people.missing_scans.dropna().tolist() == ["film"] * 4
    assert any(
        note.startswith("4 people have no scan of 'film', and stayed") for note in result.notes
    )
    assert result.scores.value[0] > 0.7
    strict = load_study(
        write_study(folder, REST + FILM, rest=QUICK + 'missing_scans = "exclude"')
    ).evaluate()
    assert set(strict.predictions.participant_id) == set(IDS[4:])
    assert (strict.people.role == "left out: no usable scan of 'film'").sum() == 4


def test_a_change_is_predicted_from_maps_connectomes_and_clinical_columns(folder):
    study = write_study(
        folder, REST + FILM + MAPS, 'predictors = ["before"]', 'before = "before"\nafter = "after"'
    )
    assert main(["run", str(study), "--out", str(folder / "out")]) == 0
    scores = pd.read_csv(folder / "out/scores.tsv", sep="\t").set_index(["model", "metric"]).value
    assert scores["ridge-cpm", "r2"] > max(
        scores["ridge-cpm", "r2_brain_alone"], scores["predictors", "r2"] + 0.4
    )


def test_blocks_are_weighted_by_what_they_know_and_not_by_their_units():
    rng = np.random.default_rng(0)
    X, layout = rng.normal(size=(80, 520)), Layout((slice(0, 500), slice(500, 520)), (0, 1), (0, 1))
    y = X[:, 500:].sum(axis=1) + rng.normal(size=80)
    fits = [
        next(RidgeCPM().fit_each(TrainingSet(FeatureMatrix(X * units, layout)), y[:, None]))
        for units in (1, np.repeat([1e3, 1e-3], [500, 20]))
    ]
    np.testing.assert_allclose(
        fits[1].coef_ * np.repeat([1e3, 1e-3], [500, 20]), fits[0].coef_, atol=1e-9
    )
    assert np.linalg.norm(fits[0].coef_[500:]) > 10 * np.linalg.norm(fits[0].coef_[:500])


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_measure_with_two_values_is_two_classes(folder, capsys, command):
    for name, label in (("responder", "responder = yes"), ("coded", "coded = 1")):
        study = write_study(folder, target=f'measure = "{name}"')
        assert main([command, str(study), *["--out", str(folder / name)] * (command == "run")]) == 0
        assert label in capsys.readouterr().out
    if command == "run":
        coded = (folder / "coded/scores.tsv").read_text().replace("coded = 1", "responder = yes")
        assert coded == (folder / "responder/scores.tsv").read_text()
        assert "Brier skill score" in (folder / "coded/report.html").read_text(encoding="utf-8")


def test_trees_do_not_predict_from_who_lacks_a_scan():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 56)), rng.normal(size=200)
    X[y > 0.3, 28:] = np.nan
    data = dataset(X, dict.fromkeys("ab", EdgeSpace(8)), y=y)
    assert (
        evaluate(RandomForest(100), data, MeasureTarget("y"), design=quick()).scores.value[0] < 0.05
    )
