"""Folders that prognome 0.2.0 wrote open whole. Never rewrite them.

``pictures`` is a second run of connectomes.toml, whose report keeps its pictures.
"""

import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prognome import (
    InputError,
    load_model,
    load_new_people,
    load_results,
    plotting,
    predict,
    write_report,
)
from prognome.storage.old.folder_1 import _NO_IMPUTATION
from prognome.storage.writers import read_tsv, tsv_text

OLD = Path(__file__).parent / "version-1"
RUNS = ["connectomes", "maps", "classes"]


# What the report said of this study, and not of every study.
def words(page):
    return " ".join(re.sub("<[^>]*>", " ", page).split())


@pytest.mark.parametrize("name", [*RUNS, "simulation", "prediction"])
def test_the_report_says_what_it_said(name, tmp_path):
    write_report(load_results(OLD / name), tmp_path / "report.html")
    new, old = ((f / "report.html").read_text(encoding="utf-8") for f in (tmp_path, OLD / name))
    verdict = re.search('<div class="verdict.*?</div>', old, re.DOTALL)[0]
    stored = re.findall("<p[^>]*>(.*?)</p>", verdict) + re.findall('"draft">(.*?)</p>', old)
    notes = "".join(re.findall("<h2>Notes</h2>.*?</section>", old, re.DOTALL))
    stored += re.findall("<li>(.*?)</li>", notes) + re.findall("<h1>(.*?)</h1>", old)
    assert len(stored) > 2
    assert [text for text in stored if words(text) not in words(new)] == []
    scores = re.search("<h2>(Scores|Averaged|External).*?</section>", old, re.DOTALL)[0]
    was, now = (np.array(re.findall(r'"figure">(-?[\d.]+)', page), float) for page in (scores, new))
    # Errors in the outcome's units have lost a digit.
    assert np.isclose(was[:, None], now, rtol=0.005, atol=0).any(axis=1).all()
    assert len(was) > 3


@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize("name", RUNS)
def test_the_features_are_where_they_were(name, with_model, tmp_path):
    folder = shutil.copytree(OLD / name, tmp_path / name)
    if not with_model:
        (folder / "model.npz").unlink()
    result, saved = load_results(folder), load_model(OLD / name / "model.npz").spaces
    assert list(result.setup.spaces) == list(saved)
    assert not any(space.unlike(saved[task]) for task, space in result.setup.spaces.items())
    for file, table in result.feature_tables().items():
        written = read_tsv(folder / f"{file}.tsv", table.dtypes.astype(str).to_dict())
        assert_frame_equal(table, written, rtol=1e-7)


def test_tables_and_settings_mean_what_they_meant():
    result = load_results(OLD / "connectomes")
    assert {"007", "=1+1"} < set(result.people["participant_id"])
    assert tsv_text(result.scores) == (OLD / "connectomes/scores.tsv").read_text(encoding="utf-8")
    assert result.verdict.finding == "supported"
    setup = result.setup
    assert (setup.design.confounds, setup.design.predictors) == (("site", "age"), ())
    assert (setup.references.covariate_model, setup.references.sites) == ("confounds", ())
    assert setup.models_without_imputation == ["battery-ridge"]
    change = load_results(OLD / "maps")
    assert (change.setup.references.adjusted, change.verdict.finding) == ((), "untested")
    assert not change.target.adjusts_for_baseline
    assert load_results(OLD / "classes").target.label == "diagnosis = patient"


def test_a_model_name_is_sought_only_at_the_start_of_a_word():
    # A picture is one long word, and a search from each of its letters would take minutes.
    pattern, text = re.compile(_NO_IMPUTATION), "<p>ridge uses no imputed value, so"
    assert [start for start in range(len(text)) if pattern.match(text, start)] == [3]


def test_pictures_change_nothing():
    bare, result = load_results(OLD / "connectomes"), load_results(OLD / "pictures")
    assert (result.verdict, result.notes) == (bare.verdict, bare.notes)
    assert result.methods == bare.methods
    assert result.setup.models_without_imputation == ["battery-ridge"]


@pytest.mark.parametrize("plot", [plotting.plot_permutations, plotting.plot_missing_scores])
def test_a_figure_of_what_was_not_stored_says_so(plot):
    with pytest.raises(InputError, match=r"0\.2\.0 did not store"):
        plot(load_results(OLD / "connectomes"))


def test_a_prediction_is_drawn_and_retitled_without_its_model(tmp_path):
    result = load_results(OLD / "prediction")
    assert (result.level, result.n_scored, result.target.label) == (0.9, 32, "diagnosis = patient")
    for plot in (plotting.plot_predictions, plotting.plot_calibration, plotting.plot_subgroups):
        assert plot(result).has_data()
    write_report(result, tmp_path / "report.html", title=r"<b>\1")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert text.count("External validation: " + html.escape(r"<b>\1")) == 2


@pytest.mark.parametrize("name", RUNS)
def test_the_model_predicts_as_it_did(name):
    model = load_model(OLD / name / "model.npz")
    found = predict(model, load_new_people(OLD / f"{name}.toml", model).dataset).predictions
    expected, columns = pd.read_csv(OLD / f"{name}-predicted.tsv", sep="\t"), ["predicted", "low"]
    np.testing.assert_allclose(found[columns], expected[columns], rtol=1e-6)


def test_edges_between_nodes_of_one_name_are_not_guessed(tmp_path):
    folder = shutil.copytree(OLD / "classes", tmp_path / "classes")
    (folder / "model.npz").unlink()
    for path in (folder / "edges.tsv", folder / "nodes.tsv"):
        path.write_bytes(path.read_bytes().replace(b"M1", b"A1"))
    result = load_results(folder)
    assert not result.importance
    write_report(result, tmp_path / "report.html")
    assert "Nodes share names" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("file", ["report.html", "scores.tsv", "voxels.tsv", "model.npz"])
def test_a_file_that_was_cut_short_is_refused(file, tmp_path):
    path = shutil.copytree(OLD / "maps", tmp_path / "maps") / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        load_results(path.parent)


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (OLD.parents[2] / "docs/python.md").read_text(encoding="utf-8")
    shutil.copytree(OLD / "classes", tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    exec("import prognome\n" + re.search("```py\n(.*?)```", page, re.DOTALL)[1], {})
    assert {"scores.pdf", "again.html"} < {path.name for path in tmp_path.iterdir()}
