import hashlib
import html
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import reports
from cohorts import cohort, dataset, quick, small_models
from matplotlib.figure import Figure
from nibabel.affines import from_matvec
from sklearn.linear_model import Lasso
from studies import MAPS, QUICK, REST, write_data, write_study

from prognome import (
    BatteryRidge,
    InputError,
    MeasureTarget,
    RidgeCPM,
    VoxelSpace,
    evaluate,
    plotting,
    write_report,
)
from prognome.cli import main
from prognome.imputers.catalogue import IMPUTERS, describe_imputer
from prognome.models.adapter import as_model
from prognome.readers.files import Inputs
from prognome.report.evaluation_page import evaluation_page
from prognome.report.page import Draft
from prognome.results.origin import Origin


def sections(result):
    page = evaluation_page(result, Origin("title"))
    return {section.heading: section.parts for section in page.sections if section.parts}


def methods(result):
    parts = sections(result)["Methods"]
    return " ".join(part.text for part in parts if isinstance(part, Draft)), " ".join(
        parts[-1].parts[0]
    )


def test_only_the_sections_that_apply_are_shown():
    optional = {"Missing scores", "Accuracy by group", "Learning curve"}
    assert optional <= set(sections(reports.measure()))
    bare = evaluate(RidgeCPM(), cohort(missing=0), MeasureTarget("a"), design=quick())
    assert not optional & set(sections(bare))
    assert "Where in the brain" not in sections(reports.classes())


def test_the_methods_say_what_ran_and_cite_nothing_else():
    text, references = methods(reports.latent())
    for words in ("p ≤ 0.01", "one-standard-error", "9 permutations", "same family", "5-fold"):
        assert words in text
    assert "intervals" not in text
    assert [name in references for name in ("Freedman", "Winkler", "Josse")] == [True] * 3
    assert [name in references for name in ("Dvornek", "Stekhoven", "Shen X")] == [False] * 3
    text, references = methods(reports.change())
    assert "30 bagged regression trees" in text
    assert "importances of 100 trees" in text
    assert "Dvornek" in references
    assert "imput" not in text
    assert "No permutation test" in methods(reports.classes())[0]


def test_each_model_and_imputer_has_words_of_its_own():
    phrases = [model.describe(adjusted=False) for model in small_models().values()]
    phrases += [describe_imputer(make()) for make in IMPUTERS.values()]
    assert len(set(phrases)) == len(phrases)
    assert not any("random_state" in phrase or "None" in phrase for phrase in phrases)
    assert as_model(Lasso(alpha=0.3)).describe(adjusted=False) == "the estimator Lasso(alpha=0.3)"


def test_the_key_figures_are_those_of_the_tables():
    result = reports.change()
    shown = {each.name: each.value for each in evaluation_page(result, Origin("")).key_figures}
    rows = result.scores[result.scores.model == "rf-bs-bc"].set_index("metric")
    assert shown == {
        "Added R²": f"{rows.value['r2_added']:.2f}",
        "R²": f"{rows.value['r2']:.2f}",
        "Average error (MAE)": f"{rows.value['mae']:.2f}",
        "p": f"{rows.p['r2_added']:.3g}",
        "People tested": "20",
    }


def test_users_names_are_plain_text_in_figures():
    (_, picture, _), texts = sections(reports.measure())["Accuracy by group"][:3], []
    for element in ElementTree.fromstring(picture.shown).iter("{http://www.w3.org/2000/svg}text"):
        texts.append(element.text)
    assert any(text.startswith(f"{reports.ODD} (") for text in texts)


def test_a_plot_draws_the_results_own_numbers_on_the_given_axes():
    result, ax = reports.measure(), Figure().add_subplot()
    assert plotting.plot_predictions(result, imputer="mean", ax=ax) is ax
    own = result.predictions.query("model == 'RidgeCPM' and imputer == 'mean'")
    assert np.array_equal(ax.collections[0].get_offsets(), own[["observed", "predicted"]])
    ax = plotting.plot_permutations(result, ax=Figure().add_subplot())
    assert ax.patches[0].get_data().values.sum() == 19
    assert ax.lines[0].get_xdata()[0] == pytest.approx(result.scores.value[0])


@pytest.mark.parametrize(
    ("plot", "kind", "message"),
    [
        (plotting.plot_slices, reports.measure, "no task of voxels"),
        (plotting.plot_chords, reports.change, "no task of edges"),
        (plotting.plot_network_matrix, reports.latent, "'network' column"),
        (plotting.plot_connectome, reports.latent, "'x', 'y' and 'z'"),
        (plotting.plot_permutations, reports.classes, "no permutation test"),
        (plotting.plot_subgroups, reports.change, "no column of subgroups"),
        (plotting.plot_calibration, reports.prediction, "Nobody"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(plot, kind, message):
    with pytest.raises(InputError, match=message):
        plot(kind(), ax=Figure().add_subplot())


def test_a_model_that_could_not_be_fitted_still_gets_a_report(tmp_path):
    data, target = cohort(missing=0.6), reports.LatentTarget(["a", "b", "c"])
    result = evaluate(RidgeCPM(), data, target, imputers=["complete"], design=quick())
    write_report(result, tmp_path / "report.html")
    assert "could not be fitted" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_result_folder_has_figures_matrices_and_checksums(tmp_path, capsys):
    write_data(tmp_path)
    study, out = write_study(tmp_path, REST + MAPS), tmp_path / "out"
    assert main(["run", str(study), "--out", str(out)]) == 0
    inputs = pd.read_csv(out / "inputs.tsv", sep="\t").set_index("file").sha256
    files = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.rglob("*.*")}
    assert inputs.to_dict() == {
        name: hashlib.sha256(path.read_bytes()).hexdigest()
        for name, path in files.items()
        if not name.startswith("out/")
    }
    page = html.unescape((out / "report.html").read_text(encoding="utf-8"))
    assert inputs["people.csv"] in page
    assert str(tmp_path) not in page
    figures = out / "report-figures"
    composed = {f"figure-1.{kind}" for kind in ("pdf", "svg", "txt")}
    assert len({path.name for path in figures.iterdir()} ^ composed) == page.count("<img")
    assert (figures / "figure-1.txt").read_text(encoding="utf-8").strip() in page
    first_pdf = (figures / "figure-1.pdf").read_bytes()
    matrix = np.loadtxt(out / "task-rest_model-ridge-cpm_positive_edges.csv", int, delimiter=",")
    assert matrix.shape == (10, 10)
    assert matrix[0, 6] == matrix[6, 0] == 1
    assert set(matrix.ravel()) == {0, 1}

    (figures / "scores.png").write_text("mine")
    write_study(tmp_path, REST + MAPS, rest=f'{QUICK}subgroups = ["other"]')
    again = ["run", str(study), "--out", str(out), "--figures", "png"]
    capsys.readouterr()
    assert main(again) == 2
    assert "report-figures/scores.png" in capsys.readouterr().err
    (figures / "scores.png").rename(figures / "mine.txt")
    with patch("prognome.engine.run.learn", None):  # nothing is fitted again
        assert main(again) == 0
    assert {p.name for p in figures.iterdir() if p.suffix != ".png"} == {"mine.txt", *composed}
    assert (figures / "figure-1.pdf").read_bytes() == first_pdf
    assert pd.read_csv(out / "subgroups.tsv", sep="\t").people.tolist()[0] == 8


def test_the_methods_do_not_claim_what_had_no_effect():
    data, target = cohort(), MeasureTarget("a", ["b"])
    dropping = evaluate(RidgeCPM(), data, target, imputers=["complete"], design=quick())
    assert "auxiliary" not in methods(dropping)[0]
    data.table["a"] = data.table["a"].fillna(0)
    text = methods(evaluate(BatteryRidge(), data, target, design=quick()))[0]
    assert "auxiliary" in text
    assert "without the outcome" not in text


@pytest.mark.parametrize(("origin", "is_drawn"), [(-16.5, True), (300, False)])
def test_maps_are_drawn_to_their_last_slice_if_they_are_in_mni_space(origin, is_drawn):
    X = np.random.default_rng(0).normal(size=(30, 64))
    space = VoxelSpace(np.ones((4, 4, 4), bool), from_matvec(2 * np.eye(3), [origin] * 3))
    data = dataset(X, {"maps": space}, a=X[:, 63])
    page = evaluation_page(evaluate(RidgeCPM(), data, "a", design=quick()), Origin("title"))
    pictures = [each.shown[1:4] for each in page.pictures if "slices" in each.name]
    assert pictures == [b"PNG"] * is_drawn


def test_a_fault_in_a_figure_leaves_the_numbers(tmp_path, monkeypatch):
    write_data(tmp_path)
    monkeypatch.setattr(plotting, "plot_scores", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["run", str(write_study(tmp_path)), "--out", str(tmp_path / "out")])
    assert {"scores.tsv", "model.npz"} <= {path.name for path in (tmp_path / "out").iterdir()}


def test_checksums_do_not_show_where_files_are_kept(tmp_path):
    files = {tmp_path / "study" / "a.csv": "1", tmp_path / "private" / "b.csv": "2"}
    assert Inputs(tmp_path / "study", files).table().file.tolist() == ["a.csv", "…/b.csv"]
