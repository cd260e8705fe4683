"""What format 2 and later wrote, by tests/old_studies.py, opens whole. Never rewrite it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from old_studies import meaning, predictions
from pandas.testing import assert_frame_equal

from prognome import load_model, load_pilot, load_results, save_model, write_report
from prognome.plotting.picture import Picture
from prognome.storage.result_file import RESULT, result_files
from prognome.storage.writers import read_tsv

HERE = Path(__file__).parent
VERSIONS = sorted(path.parent for path in HERE.glob("version-*/expected"))


def each(pattern):
    paths = [path for version in VERSIONS for path in sorted(version.glob(pattern))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: p.relative_to(HERE).as_posix())


def leaves(value, arrays=None, path=""):
    """Flatten JSON to paths and values, with the arrays of a file in place of their names."""
    match value:
        case {"$array": name} | {"$axis": name}:
            value = repr(arrays[name].tolist())
        case {"$note": [text, _]}:  # an old sentence may have gained a code
            value = text
        case {"$formula": [header, start]}:
            own = {n.removeprefix(start): {"$array": n} for n in arrays if n.startswith(start)}
            value = header | own
    if not (value and isinstance(value, dict | list)):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else [*enumerate(value), ("len", len(value))]
    return {k: v for key, part in parts for k, v in leaves(part, arrays, f"{path}/{key}").items()}


def stored(path):
    with np.load(path) as file:
        header = json.loads(file["header"].tobytes())
        return leaves(header | {"format_version": None, "prognome": None}, dict(file))


def lost(old, new):
    """Name what is gone or different. Later versions may add keys, and format 5 renamed some.

    It also changed the form of curves, which the predictions vouch for, and gave people a column.
    """
    old = {
        path.replace("/comparators", "/references").replace("/rival", "/covariate_model"): value
        for path, value in old.items()
        if not re.search(r"/(chance_|class_)?curves\b|/digests/people", path)
    }
    return [path for path, value in old.items() if path not in new or new[path] != value]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        pytest.param(version / f"{name}.toml", expected, id=f"{version.name}/{name}")
        for version in VERSIONS
        for name, expected in json.loads((version / "expected/studies.json").read_bytes()).items()
    ],
)
def test_a_study_file_means_what_it_meant(path, expected):
    assert lost(leaves(expected), leaves(meaning(path))) == []


@each("plan.toml")
def test_a_pilot_is_the_one_that_was_planned_from(path):
    pilot, plan = load_pilot(path), load_results(path.with_suffix(""))
    assert (len(pilot.dataset.ids), pilot.plan.design.seed) == (plan.n_pilot, plan.seed)


@each("expected/*.csv")
def test_a_model_predicts_as_it_did_and_keeps_every_field(path, tmp_path):
    expected, version = pd.read_csv(path), path.parents[1]
    model, patients = expected.pop("model")[0], expected.pop("study")[0]
    found = predictions(version, model, patients)
    if "flag" in expected:  # its words may change
        assert found["flag"].fillna("").ne("").tolist() == expected.pop("flag").notna().tolist()
    assert_frame_equal(found[list(expected)], expected, check_dtype=False, rtol=1e-5, atol=1e-6)
    # Reading skips an unknown field, so one that was renamed would silently take its default.
    save_model(load_model(version / model), tmp_path / "model.npz")
    assert lost(stored(version / model), stored(tmp_path / "model.npz")) == []


@each(f"*/{RESULT}")
def test_a_folder_opens_with_its_verdict_notes_and_tables(path, tmp_path):
    result = load_results(path.parent)
    files = result_files(result)
    for name, write in files.items():
        write(tmp_path / name)
    assert lost(stored(path), stored(tmp_path / RESULT)) == []
    derived = result.feature_tables() if hasattr(result, "feature_tables") else {}
    for file in path.parent.glob("*.tsv"):
        if file.name == "people.tsv":  # it has gained a column
            old, new = (
                pd.read_csv(each, sep="\t", dtype=str) for each in (file, tmp_path / file.name)
            )
            assert_frame_equal(new[list(old)], old)
            assert ((new["part"] == "tested") == (old["role"] == "tested")).all()
        elif file.name in files:
            assert (tmp_path / file.name).read_text("utf-8") == file.read_text("utf-8")
        elif file.name != "left_out.tsv":
            table = derived[file.stem]
            written = read_tsv(file, table.dtypes.astype(str).to_dict())
            assert_frame_equal(table[list(written)], written, rtol=1e-6)


def plotted_only(picture, kind):
    """Make every plot, but skip the layout and the saving, which take most of a report's time."""
    for plot in picture.plots:
        plot(ax=Figure().add_subplot())
    return b""


@pytest.mark.slow
@each(f"*/{RESULT}")
def test_a_report_is_written_again(path, tmp_path, monkeypatch):
    monkeypatch.setattr(Picture, "_render", plotted_only)
    result = load_results(path.parent)
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert result.origin.title in re.search("<h1>(.*?)</h1>", page)[1]
    assert f"prognome {result.origin.versions['prognome']}" in page
