"""A result survives its folder and a pickle."""

import base64
import json
import pickle
import re
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import reports
from cohorts import cohort, quick
from nibabel.cifti2 import BrainModelAxis, ParcelsAxis
from pandas.testing import assert_frame_equal
from studies import QUICK, write_data, write_study

from prognome import (
    InputError,
    MeasureTarget,
    RidgeCPM,
    SurfaceSpace,
    evaluate,
    load_model,
    load_results,
    train,
    write_report,
)
from prognome.cli import main
from prognome.results.origin import Origin
from prognome.storage.manifest import Identity
from prognome.storage.result_file import result_files
from prognome.storage.result_folder import ResultFolder

STUDIES = Path(__file__).parent / "version-1"


def reopened(result, path):
    folder = ResultFolder(path, Identity("", {}), [], overwrite=False)
    folder.write(result_files(result))
    folder.close()
    return load_results(path)


def contents(report):
    """Set the places in drawings apart: tables keep ten digits, and ids are hashes of places."""
    text, svg, place = report.read_bytes(), rb"(?<=svg\+xml;base64,)[^\"]*", rb"-?\d+\.?\d*"
    drawn = b"".join(map(base64.b64decode, re.findall(svg, text)))
    drawn = re.sub(rb"[a-z][0-9a-f]{10}", b"", drawn)
    words = re.sub(svg, b"", text) + re.sub(place, b"", drawn)
    return words, np.array(re.findall(place, drawn), float)


def assert_same_tables(loaded, result):
    assert type(loaded) is type(result)
    for name, table in vars(result).items():
        if isinstance(table, pd.DataFrame):
            found = getattr(loaded, name)
            if name != "missing":
                table = table.reset_index(drop=True)
            gaps = table.where(table.notna(), np.nan) if len(table) else table  # None reads as NaN
            assert_frame_equal(found, gaps, rtol=1e-9, check_column_type=False, obj=name)


@pytest.mark.parametrize("make", reports.KINDS)
def test_every_kind_of_result_survives_its_folder_and_a_pickle(make, tmp_path):
    assert_same_tables(reopened(make(), tmp_path), make())
    for name, table in vars(pickle.loads(pickle.dumps(make()))).items():
        if isinstance(table, pd.DataFrame):
            assert_frame_equal(table, getattr(make(), name))


def test_a_pickled_evaluation_still_trains():
    result = reports.measure()
    copy, people = pickle.loads(pickle.dumps(result)), result.problem.dataset
    np.testing.assert_array_equal(train(copy).predict(people), train(result).predict(people))


def test_a_loaded_evaluation_says_why_it_cannot_train(tmp_path):
    with pytest.raises(InputError, match="holds no data"):
        train(reopened(reports.classes(), tmp_path))


@pytest.mark.parametrize(
    "words",
    [
        ["run", "connectomes.toml"],
        ["run", "maps.toml"],
        ["run", "classes.toml"],
        ["simulate", "simulation.toml"],
        ["predict", "classes/model.npz", "prediction.toml"],
    ],
    ids=lambda words: words[-1],
)
def test_a_study_file_of_0_2_runs_and_its_loaded_result_gives_the_same_report(words, tmp_path):
    copy, out = shutil.copytree(STUDIES, tmp_path / "studies"), tmp_path / "out"
    assert main([words[0], *(str(copy / word) for word in words[1:]), "--out", str(out)]) == 0
    result = load_results(out)
    assert getattr(result, "problem", None) is None
    write_report(result, tmp_path / "again.html")
    (words, points), (first_words, first_points) = (
        contents(path) for path in (tmp_path / "again.html", out / "report.html")
    )
    assert words == first_words
    np.testing.assert_allclose(points, first_points, rtol=0, atol=1e-5)


def test_ids_stay_text(tmp_path):
    data = cohort(missing=0)
    ids = ["007", "NA", "=1+1", "'=1+1", "'t Hart", "1e3", *map(str, range(100, 154))]
    data = replace(data, table=data.table.set_axis(ids))
    result = evaluate(RidgeCPM(), data, MeasureTarget("a"), design=quick())
    loaded = reopened(result, tmp_path)
    assert loaded.people["participant_id"].tolist() == loaded.missing.index.tolist() == ids
    assert loaded.significance.empty
    assert "p_familywise" in loaded.significance


@pytest.mark.parametrize("as_parcels", [False, True])
def test_a_cifti_axis_comes_back(as_parcels, tmp_path):
    data = cohort(missing=0)
    size = data.X.shape[1]
    axis = BrainModelAxis.from_surface(np.arange(size - 1), size, "CortexLeft")
    axis += BrainModelAxis.from_mask(np.ones((1, 1, 1)), "ThalamusLeft", np.eye(4))
    if as_parcels:
        axis = ParcelsAxis.from_brain_models([(f"p{n}", axis[n : n + 1]) for n in range(size)])
    data = replace(data, spaces={"maps": SurfaceSpace(np.ones(size, bool), axis)})
    result = evaluate(RidgeCPM(), data, MeasureTarget("a"), design=quick())
    loaded = reopened(result, tmp_path)
    assert loaded.setup.spaces["maps"].axis == axis
    assert_frame_equal(*(each.feature_tables()["grayordinates"] for each in (loaded, result)))


def test_a_report_names_the_version_that_made_the_result(tmp_path):
    origin = Origin("Then", versions={"prognome": "0.2.9"})
    loaded = reopened(replace(reports.prediction(), origin=origin), tmp_path)
    write_report(loaded, tmp_path / "again.html", title="Now")
    text = (tmp_path / "again.html").read_text(encoding="utf-8")
    assert "<h1>Predictions: Now</h1>" in text
    assert text.count("prognome 0.2.9") == 3


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("far-away")
    write_data(folder)
    (folder / "study").mkdir()
    study = write_study(
        folder / "study",
        f"[brain.task]\nmaps = '{folder}/maps/{{id}}_*.nii.gz'\n",
        'exclude = ["sub-013"]',
        rest=f'{QUICK}models = ["ridge-cpm"]',
        table='"../people.csv"',
    )
    assert main(["run", str(study), "--out", str(folder / "out")]) == 0
    return folder / "out"


def test_the_further_file_names_no_path_and_nobody_who_was_left_out(finished):
    with np.load(finished / "result.npz") as file:
        text = file["header"].tobytes().decode() + "".join(str(a.tolist()) for a in file.values())
    assert not any(word in text for word in ("sub-013", "far-away", "never-shown"))
    assert "sub-013" in load_results(finished).people["participant_id"].tolist()


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


def restamp(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | keys))


@pytest.mark.parametrize(
    ("name", "harm", "words"),
    [
        ("run.json", Path.unlink, "has not finished"),
        ("run.json", cut, r"run\.json is damaged"),
        ("run.json", lambda path: restamp(path, format_version=99), "newer prognome"),
        ("result.npz", cut, r"result\.npz is damaged"),
        ("result.npz", Path.unlink, r"lacks result\.npz"),
        ("scores.tsv", Path.unlink, r"lacks scores\.tsv"),
        ("scores.tsv", cut, r"scores\.tsv was changed"),
        (".", shutil.rmtree, "not a folder of prognome's results"),
    ],
)
def test_a_folder_that_is_not_whole_is_refused(finished, tmp_path, name, harm, words):
    harm(shutil.copytree(finished, tmp_path / "out") / name)
    with pytest.raises(InputError, match=words):
        load_results(tmp_path / "out")


@pytest.mark.parametrize("fault", [TypeError, ValueError, IndexError, OSError, ImportError])
@pytest.mark.parametrize(
    ("load", "path", "broken"),
    [
        (load_model, "version-1/maps/model.npz", "records.TypeAdapter"),
        (load_results, "version-1/maps", "old.folder_1._map_space"),
        (load_results, "version-3/mask", "records.TypeAdapter"),
    ],
)
def test_a_fault_of_ours_is_not_called_damage(monkeypatch, load, path, broken, fault):
    monkeypatch.setattr(f"prognome.storage.{broken}", Mock(side_effect=fault("our slip")))
    with pytest.raises(InputError, match=f"{fault.__name__}: our slip.*fault is in") as caught:
        load(STUDIES.parent / path)
    assert not re.search("damaged|Copy", str(caught.value))


def test_another_programs_folder_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"status": "done"}')
    with pytest.raises(InputError, match="not a folder of prognome's results"):
        load_results(tmp_path)


def test_line_ends_of_windows_change_nothing(finished, tmp_path):
    for path in shutil.copytree(finished, tmp_path / "out").glob("*.tsv"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same_tables(load_results(tmp_path / "out"), load_results(finished))
