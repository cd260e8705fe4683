import json
import re

import numpy as np
import pandas as pd
import pytest
from studies import IDS, QUICK, REST, write_data, write_study

from prognome import load_study
from prognome.cli import main

NETWORKS = REST + 'nodes = "nodes.csv"'


def run(study, *options):
    return main(["run", str(study), "--out", str(study.parent / "out"), "--jobs", "1", *options])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    table, _ = write_data(tmp_path)
    table.assign(sex=["f", "m"] * 12).to_csv(tmp_path / "people.csv", index=False)
    nodes = pd.DataFrame({"node": range(1, 11), "network": ["A", "B"] * 5})
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    return tmp_path


def test_finished_results_outlive_every_refused_command(folder, capsys):
    quick = QUICK + 'models = ["ridge"]\n'
    lesions, subgroups = 'lesions = "network"\n', 'subgroups = ["sex"]\n'
    (folder / "out").mkdir()
    (folder / "out/target-notes.docx").write_text("mine")
    assert run(write_study(folder, NETWORKS, rest=quick + lesions + subgroups)) == 0
    before = contents(folder / "out")
    assert before[folder / "out/target-notes.docx"] == b"mine"
    for rest, options, cause in [
        (quick + subgroups, [], "the lesions of each 'network'"),
        (quick + lesions, [], "the subgroups of 'sex'"),
        (quick.replace("folds = 4", "folds = 40"), ["--overwrite"], "'folds' is 40"),
    ]:
        assert run(write_study(folder, NETWORKS, rest=rest), *options) == 2
        assert cause in capsys.readouterr().err
        assert contents(folder / "out") == before

    study = write_study(folder, NETWORKS, rest=quick + lesions + subgroups)
    assert run(study, "--figures", "png") == 0
    drawn = {path.suffix for path in (folder / "out/report-figures").iterdir()}
    assert {".svg", ".png"} <= drawn and before.keys() <= contents(folder / "out").keys()
    assert run(write_study(folder, NETWORKS, rest=quick), "--overwrite") == 0
    listed = {"run.json", *json.loads((folder / "out/run.json").read_text())["files"]}
    there = {path.relative_to(folder / "out").as_posix() for path in contents(folder / "out")}
    assert there - listed == {".progress.sqlite", "target-notes.docx"}
    assert "lesions.tsv" not in there


def test_a_new_title_keeps_the_figures_and_a_node_table_is_not_dropped(folder, capsys):
    study = write_study(folder, NETWORKS, rest=QUICK + 'models = ["ridge"]')
    assert run(study) == run(study, "--figures", "png") == 0
    before = contents(folder / "out")
    study.write_text('title = "New"\n' + study.read_text())
    assert run(study) == 0
    assert contents(folder / "out").keys() == before.keys()
    study.write_text(re.sub(r"nodes = .*", "", study.read_text()))
    assert run(study) == 2
    assert "the node table of" in capsys.readouterr().err


def test_files_of_other_models_and_outcomes_block_nothing(folder):
    (folder / "out").mkdir()
    mine = [folder / "out" / n for n in ("target-old_model.npz", "task-rest_model-glm_t.nii.gz")]
    for path in mine:
        path.write_text("mine")
    assert run(write_study(folder, rest=QUICK + 'models = ["ridge"]')) == 0
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("title", "cells", "rule"),
    [
        ("home", [770001 + number // 2 for number in range(24)], "home != 770003"),
        ("ursi", [*range(770001, 770024), ""], "ursi != 770003 or ursi is missing"),
        ("old_id", ["z770003", "z1", *[""] * 22], "old_id != z770003 or old_id is missing"),
        ("subject", range(770001, 770025), "subject > 770003"),
    ],
)
def test_families_and_second_ids_are_not_named_either(folder, title, cells, rule):
    table = pd.read_csv(folder / "people.csv").assign(home=range(24))
    table.assign(**{title: list(cells)}).to_csv(folder / "people.csv", index=False)
    study = write_study(folder, participants=f'include = ["{rule}"]\ngroup = "home"')
    dataset = load_study(study).dataset
    assert len(dataset.ids) < 24
    assert "770003" not in f"{dataset.include} {dataset.notes} {dataset.excluded}"


def test_a_refused_command_makes_no_folder(folder):
    study = write_study(folder, rest="[analysis]\nfolds = 40")
    assert main(["run", str(study), "--out", str(folder / "new/deeper")]) == 2
    assert not (folder / "new").exists()


def test_pages_are_not_deleted_and_a_file_named_like_one_is_left_alone(folder, capsys):
    assert run(write_study(folder, rest=QUICK + 'models = ["ridge"]')) == 0
    ids, pages = ["new-1", "new-2"], folder / "pages"
    pd.DataFrame({"participant_id": ids}).to_csv(folder / "people.csv", index=False)
    edges = np.random.default_rng(1).normal(size=(2, 45))
    np.savez(folder / "edges.npz", edges=edges, participant_id=ids, n_nodes=10)
    pages.mkdir()
    (pages / "patient-0-notes.html").write_text("mine")
    command = ["predict", str(folder / "out/model.npz"), str(folder / "study.toml"), "--out", pages]
    assert main([*map(str, command), "--pages"]) == 0
    assert "notes.html" not in capsys.readouterr().out
    before = contents(pages)
    assert main(list(map(str, command))) == 2
    assert "--pages" in capsys.readouterr().err and contents(pages) == before


def test_results_of_an_earlier_format_are_not_replaced(folder, capsys):
    study = write_study(folder, rest=QUICK + 'models = ["ridge"]')
    assert run(study) == 0
    manifest = json.loads((folder / "out/run.json").read_text())
    earlier = manifest | {"format_version": 3, "prognome": "0.5.0"}
    del earlier["extras"]
    (folder / "out/run.json").write_text(json.dumps(earlier))
    assert run(study) == 2
    assert "results of prognome 0.5.0" in capsys.readouterr().err


def test_rules_on_ids_name_nobody_whom_they_left_out(folder):
    table = pd.read_csv(folder / "people.csv")
    table["chart"], table["email"] = (
        np.arange(24) + 770001,
        [f"{each}x@clinic" for each in "abcdefghijklmnopqrstuvwx"],
    )
    table["family"] = [f"household{number // 2}q" for number in range(24)]
    table.to_csv(folder / "people.csv", index=False)
    rules = [
        f"participant_id not in ['{IDS[6]}', '{IDS[10]}']",
        "chart != 770003 and score > 0",
        "email != 'ax@clinic'",
        "family != 'household9q'",
        "sex in ['f', 'm']",
    ]
    study = write_study(folder, participants=f"include = {json.dumps(rules)}")
    assert run(study) == 0
    texts = {path.name: content for path, content in contents(folder / "out").items()}
    for name in ("result.npz", "model.npz"):
        with np.load(folder / "out" / name) as archive:
            texts[name] = b"".join(archive[key].tobytes() for key in archive)
    for private in (IDS[6], "770003", "ax@clinic", "household9q"):
        naming = [name for name, text in texts.items() if private.encode() in text]
        assert naming == (["people.tsv"] if private == IDS[6] else [])
    assert b"participant_id was not on a list of 2 ids" in texts["report.html"]
    assert b"sex was f or m" in texts["report.html"]
    assert (
        len(pd.read_csv(folder / "out/predictions.tsv", sep="\t")["participant_id"].unique()) == 18
    )
