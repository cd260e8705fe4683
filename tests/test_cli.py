import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import IDS, MAPS, QUICK, REST, write_data, write_study

from prognome.cli import main
from prognome.demo import write_demo


@pytest.fixture
def folder(tmp_path):
    write_data(tmp_path)
    return tmp_path


def run(study, *options, command="run"):
    return main([command, str(study), "--out", str(study.parent / "out"), *options])


def read(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


@pytest.mark.parametrize(
    ("brain", "model"), [(REST, "rf-b"), (MAPS, "ridge-cpm"), (REST + MAPS, "svm")]
)
def test_either_kind_of_model_takes_either_kind_of_image(folder, brain, model):
    assert run(write_study(folder, brain, rest=f'{QUICK}models = ["{model}"]')) == 0
    scores, predictions = read(folder / "out/scores.tsv"), read(folder / "out/predictions.tsv")
    assert list(scores) == ["model", "imputer", "metric", "value", "low", "high", "p", "target"]
    assert list(predictions) == [
        "model",
        "imputer",
        "repeat",
        "fold",
        "participant_id",
        "observed",
        "predicted",
        "target",
    ]
    assert scores.iloc[0][["model", "imputer", "metric"]].tolist() == [model, "complete", "r2"]
    assert scores.value[0] > 0.15
    assert "\tn/a\t" in (folder / "out/scores.tsv").read_text()
    assert json.loads((folder / "out/run.json").read_text())["format_version"] == 5


@pytest.mark.parametrize("brain", [REST, ""])
def test_simulate_writes_its_tables_and_a_recommendation(folder, capsys, brain):
    target, grid = (
        'measure = "score"\nauxiliary = ["other"]',
        "[simulation]\nrates = [0.2]\ntrials = 2",
    )
    assert (
        run(write_study(folder, brain, target=target, rest=QUICK + grid), command="simulate") == 0
    )
    table, screen = read(folder / "out/simulation.tsv"), capsys.readouterr().out
    assert list(table)[:8] == [
        "mechanism",
        "rate",
        "model",
        "imputer",
        "metric",
        "value",
        "low",
        "high",
    ]
    assert set(table.imputer) == {"full", "complete", "mean", "pca", "missforest"}
    assert ("r2" in set(table.metric)) == bool(brain)
    assert "24 people were found and analysed." in screen
    assert "Simulation of score (mcar) 2/2 trials\n" in screen
    assert "<img" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_users_text_stays_text_and_unnamed_columns_stay_out(folder, capsys):
    name, ids = r"<b>$\x^$ [/red]", ["=1+1", "<script>x</script>", *IDS[2:]]
    table = pd.read_csv(folder / "people.csv").rename(columns={"score": name})
    table.assign(participant_id=ids).iloc[np.r_[0, 2:24]].to_csv(folder / "people.csv", index=False)
    with np.load(folder / "edges.npz") as arrays:
        edges = arrays["edges"]
    np.savez(folder / "edges.npz", edges=edges, participant_id=ids, n_nodes=10)
    assert run(write_study(folder, target=f"measure = '{name}'")) == 0
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "<script>x</script>" in set(read(folder / "out/people.tsv").participant_id)
    assert not re.search(r'(src|href)="(?!data:|#)|https?:|url\(', page)
    assert "'=1+1" in set(read(folder / "out/predictions.tsv").participant_id)
    assert name in capsys.readouterr().out
    written = [path.read_bytes() for path in (folder / "out").rglob("*.*")]
    assert not any(b"never-shown" in content or b"secret" in content for content in written)


def test_other_results_are_not_replaced_unasked(folder, capsys):
    study = write_study(folder)
    assert run(study) == run(study) == 0
    first = (folder / "out/scores.tsv").read_bytes()
    (folder / "out/mine.txt").write_text("keep")
    write_study(folder, MAPS, rest=f'{QUICK}models = ["svm"]')
    assert run(study) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (folder / "out/scores.tsv").read_bytes() == first
    assert run(study, "--overwrite") == 0
    assert not (folder / "out/edges.tsv").exists()
    assert (folder / "out/mine.txt").read_text() == "keep"


def test_changed_data_count_as_other_results(folder):
    study = write_study(folder)
    assert run(study) == 0
    table = pd.read_csv(folder / "people.csv")
    table.assign(score=table.score + 1).to_csv(folder / "people.csv", index=False)
    assert run(study) == 2


def test_a_users_own_file_is_never_replaced(folder, capsys):
    (folder / "out").mkdir()
    (folder / "out/scores.tsv").write_text("my data")
    assert run(write_study(folder), "--overwrite") == 2
    assert "did not write" in capsys.readouterr().err
    assert (folder / "out/scores.tsv").read_text() == "my data"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.toml", "--out", "x"], "absent.toml does not exist"),
        (["run", "study.toml"], "--out"),
        (["run", "study.toml", "--out", "x", "--jobs", "0"], "jobs must be 1 or more"),
        (["run", "study.toml", "--out", "people.csv"], "cannot be written to people.csv"),
        (["runn"], "run"),
    ],
)
def test_bad_input_gives_status_2_and_one_message(folder, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(write_study(folder).parent)
    assert main(arguments) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("Error") == 1


def test_help_loads_no_heavy_library():
    code = "from prognome.cli import *; main(['--help']); sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "simulate" in done.stdout


def test_the_demo_leaves_an_edited_study_alone(tmp_path, capsys):
    study, *_ = write_demo(tmp_path)
    assert write_demo(tmp_path)[0] == study
    study.write_text(edited := study.read_text().replace("repeats = 2", "repeats = 3"))
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert "was changed" in capsys.readouterr().err
    assert study.read_text() == edited


def test_a_table_that_is_open_elsewhere_leaves_the_folder_as_it_was(folder, monkeypatch, capsys):
    assert run(write_study(folder)) == 0
    before, really_open = (folder / "out/run.json").read_bytes(), Path.open

    def locked(path, *arguments, **options):
        if path == folder / "out/scores.tsv":
            raise PermissionError(13, "Permission denied", str(path))
        return really_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", locked)
    assert run(write_study(folder, rest=f"{QUICK}intervals = false"), "--overwrite") == 2
    assert "scores.tsv" in (error := capsys.readouterr().err)
    assert "close it" in error
    assert (folder / "out/run.json").read_bytes() == before


def test_simulation_settings_do_not_outdate_a_run(folder):
    assert run(write_study(folder)) == 0
    assert run(write_study(folder, rest=f'{QUICK}[simulation]\nby = "other"')) == 0


def test_a_test_is_not_replaced_by_a_smaller_one_unasked(folder, capsys):
    assert run(write_study(folder, rest=QUICK.replace("tions = 0", "tions = 9"))) == 0
    assert run(write_study(folder)) == 2
    assert "more permutations" in capsys.readouterr().err
    assert (folder / "out/significance.tsv").exists()


def test_results_of_the_first_format_are_kept_until_overwritten(folder, capsys):
    assert run(study := write_study(folder)) == 0
    manifest = json.loads((path := folder / "out/run.json").read_text())
    first = {"format_version": 1, "prognome": "0.2.0", "fingerprint": "made differently"}
    path.write_text(json.dumps(manifest | first))
    assert run(study) == 2
    assert "results of prognome 0.2.0" in capsys.readouterr().err
    assert run(study, "--overwrite") == 0
    path.write_text(json.dumps(manifest | {"format_version": 99}))
    assert run(study, "--overwrite") == 2
    assert "newer prognome" in capsys.readouterr().err


def test_a_damaged_manifest_does_not_block_overwriting(folder, capsys):
    assert run(study := write_study(folder)) == 0
    whole = (path := folder / "out/run.json").read_text()
    (folder / "out/mine.txt").write_text("keep")
    wrong_keys = [
        json.dumps(json.loads(whole) | {key: None}) for key in ("files", "format_version")
    ]
    for damaged in ["", "[]", *wrong_keys, whole[:100]]:
        path.write_text(damaged)
        assert run(study) == 2
        assert "run.json is damaged" in capsys.readouterr().err
    assert run(study, "--overwrite") == 0
    assert path.read_text() == whole
    assert (folder / "out/mine.txt").read_text() == "keep"


@pytest.mark.parametrize("content", ["my notes", '{"pipeline": "mine"}'])
def test_another_programs_run_json_is_never_replaced(folder, content):
    (folder / "out").mkdir()
    (folder / "out/run.json").write_text(content)
    assert run(write_study(folder), "--overwrite") == 2
    assert (folder / "out/run.json").read_text() == content


def test_results_do_not_show_where_files_are_kept(tmp_path):
    (data := tmp_path / "private-share").mkdir()
    (home := tmp_path / "a/b").mkdir(parents=True)
    write_data(data)
    brain = REST.replace("edges", "../../private-share/edges")
    brain += MAPS.replace(' = "', f' = "{data.as_posix()}/')
    table = f'["{data.as_posix()}/people.csv"]'
    assert run(write_study(home, brain, 'exclude = ["sub-017"]', table=table)) == 0
    for path in (home / "out").glob("*.*"):
        assert b"private-share" not in path.read_bytes(), path
    assert "…/edges.npz" in set(read(home / "out/inputs.tsv").file)
    assert b"sub-017" not in (home / "out/report.html").read_bytes()
    settings = json.loads((home / "out/run.json").read_bytes())["settings"]
    assert settings["participants"] == {"table": ["…/people.csv"], "exclude": {"count": 1}}
