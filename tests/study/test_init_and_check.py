import re
import tomllib

import layouts
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import QUICK, REST, write_data, write_study

from prognome import RidgeCPM, Runner, load_study, machine
from prognome.cli import main
from prognome.demo import write_treatment
from prognome.study import check
from prognome.study.check import check_study

NEEDS_A_SETTING = ("conn_stack", "conn_series", "yale", "hcp", "numpy_stack", "numpy_series")


@pytest.mark.parametrize("name", [n for n in layouts.WRITERS if not n.startswith(NEEDS_A_SETTING)])
def test_the_draft_of_a_pipelines_folder_reads_it(tmp_path, name):
    layouts.WRITERS[name](tmp_path)
    layouts.write_table(tmp_path)
    assert main(["init", str(tmp_path)]) == 0
    study = load_study(tmp_path / "study.toml")
    assert study.plan.target.label == "score"
    assert_allclose(study.dataset.X, layouts.EDGES, atol=2e-5)


def test_a_draft_finds_a_before_and_after_pair_and_can_be_written_elsewhere(tmp_path):
    write_treatment(tmp_path / "trial")
    assert main(["init", str(tmp_path / "trial"), "--out", str(tmp_path / "mine.toml")]) == 0
    study = load_study(tmp_path / "mine.toml")
    assert (study.plan.target.label, len(study.dataset.ids)) == ("srs_post − srs_pre", 19)


def test_odd_column_names_stay_text_in_the_draft(tmp_path):
    table, _ = write_data(tmp_path)
    name = 'a "b"\n[analysis]\\'
    table.rename(columns={"score": name}).to_csv(tmp_path / "people.csv", index=False)
    assert main(["init", str(tmp_path)]) == 0
    assert load_study(tmp_path / "study.toml").plan.target.label == name
    assert "never-shown" not in (tmp_path / "study.toml").read_text()


@pytest.mark.parametrize(("n_people", "excluded"), [(40, ["sub-007"]), (500, [])])
def test_a_repeated_scan_is_excluded_only_if_check_would_stop(tmp_path, n_people, excluded):
    generator = np.random.default_rng(0)
    ids = [f"sub-{number:03}" for number in range(n_people)]
    edges = generator.normal(0, 0.3, (n_people, 190))
    edges[7] = edges[2]
    np.savez(tmp_path / "edges.npz", edges=edges[::-1], participant_id=ids[::-1], n_nodes=20)
    table = pd.DataFrame({"participant_id": ids, "score": generator.normal(size=n_people)})
    table.to_csv(tmp_path / "people.csv", index=False)
    assert main(["init", str(tmp_path)]) == 0
    text = (tmp_path / "study.toml").read_text("utf-8")
    assert tomllib.loads(text)["participants"].get("exclude", []) == excluded
    assert ("sub-002 and sub-007" in text) == bool(excluded)


def test_init_replaces_nothing_and_needs_a_table(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 2
    write_data(tmp_path)
    text = write_study(tmp_path).read_text()
    assert main(["init", str(tmp_path)]) == 2
    assert (tmp_path / "study.toml").read_text() == text
    error = capsys.readouterr().err
    assert "No table with an id column" in error
    assert "already exists" in error


@pytest.mark.parametrize(
    ("name", "people", "target"),
    [
        ("connectomes/abide", 1035, "FIQ"),
        ("connectomes/arc_aphasia", 92, "wab_aq"),
        ("connectomes/epilepsy_surgery", 51, "ILAE_1"),
        ("connectomes/pain_3site", 91, "mean_QST_pain_sensitivity"),
        ("connectomes/pixar", 155, "ToM Booklet-Matched"),
        ("maps/soop_stroke", 618, "nihss"),
        ("maps/wager2008", 30, "reappraisal_success"),
    ],
)
def test_real_folders_are_drafted_and_pass_the_check(
    shared_data, tmp_path, monkeypatch, name, people, target
):
    monkeypatch.setattr(check, "estimate", lambda *_: None)  # timing a fit is slow, and no check
    path = tmp_path / "study.toml"
    assert main(["init", str(shared_data / name), "--out", str(path)]) == 0
    atlas = (shared_data / "maps/atlas/cerebra_dseg.nii.gz").as_posix()
    mask = f'mask = {{ atlas = "{atlas}", labels = ["Putamen"] }} #'
    text = path.read_text("utf-8").replace("# mask =", mask)
    assert f" {people} people." in text
    if "soop" in name:  # only to save reading 618 maps
        text = text.replace("[participants]", '[participants]\ninclude = ["age >= 86"]', 1)
    assert ("# quantities = " in text) == (target == "ILAE_1")
    path.write_text(text.replace("# quantities = ", "quantities = "), "utf-8")
    study = load_study(path)
    assert check_study(study, Runner(1)).problem.target.label == target
    copies = ["essen-005"] if "pain" in name else []  # nearly the scan of essen-004
    assert study.file.participants.exclude == copies
    assert "soop" in name or len(study.dataset.ids) == people - len(copies)
    assert study.file.participants.site == ("site" if "abide" in name or "pain" in name else None)
    assert [bool(task.mask) for task in study.file.brain.values()] == [name.startswith("maps")]
    assert ".csv" not in "".join(re.findall("connectomes = .*", text))


def test_check_lists_who_is_unmatched_and_the_cost_and_fits_nothing(tmp_path, capsys, monkeypatch):
    table, _ = write_data(tmp_path)
    table.loc[0, "participant_id"], table.loc[1:3, "score"] = "sub-099", None
    table.to_csv(tmp_path / "people.csv", index=False)
    monkeypatch.delattr(RidgeCPM, "_learn")
    assert main(["check", str(write_study(tmp_path, rest=""))]) == 0
    screen = " ".join(capsys.readouterr().out.split())
    for words in (
        "25 people were found:",
        "20 will be tested",
        "3 not used: the outcome is missing",
        "score 20 3",
        "1 left out: no scan of 'rest' (sub-099)",
        "1 left out: not in the table (sub-001)",
        "A run will take",
        "MB of memory",
    ):
        assert words in screen


def test_check_counts_those_whom_a_rule_left_out_and_does_not_name_them(tmp_path, capsys):
    write_data(tmp_path)
    assert main(["check", str(write_study(tmp_path, participants='include = ["score > 85"]'))]) == 0
    screen = capsys.readouterr().out
    assert "left out: does not meet the rule score > 85\n" in screen
    assert "sub-" not in screen


def test_the_cost_grows_with_the_work_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 4)
    write_data(tmp_path)

    def seconds(permutations, jobs=1):
        study = load_study(
            write_study(
                tmp_path, rest=QUICK.replace("= 0", f"= {permutations}") + '\nmodels = ["ridge"]'
            )
        )
        return check_study(study, Runner(jobs)).cost.seconds

    # Permutations come in batches, each of which costs the same.
    assert seconds(3000) - seconds(0) == pytest.approx(3 * (seconds(1000) - seconds(0)))
    assert seconds(99) - seconds(0) == pytest.approx(4 * (seconds(99, 4) - seconds(0, 4)))


@pytest.mark.parametrize(
    "name", ["{site}_{id}_rois.1D", "{id}_2021{id}9_rois.1D", "{id}/series_0001.1D"]
)
def test_the_draft_sees_past_sites_dates_and_other_numbers(tmp_path, name):
    layouts.write_table(tmp_path)
    for number, series in enumerate(layouts.SERIES, start=1):
        path = tmp_path / name.format(id=f"{number:02}", site=("NYU", "UM", "Yale")[number % 3])
        path.parent.mkdir(exist_ok=True)
        layouts.bare()(path, series)
    assert main(["init", str(tmp_path)]) == 0
    assert_allclose(load_study(tmp_path / "study.toml").dataset.X, layouts.EDGES, atol=2e-5)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"brain": ""}, "no [brain.NAME] section"),
        (
            {
                "target": 'measure = "score"\nauxiliary = ["other"]',
                "rest": QUICK
                + "imputers = ['missforest']\n[imputers.missforest]\ncategorical = ['x']",
            },
            "'categorical' names 'x'",
        ),
        ({"rest": QUICK + 'permute_within = "site"'}, "'site' is missing for sub-001"),
        ({"rest": QUICK + '[cluster]\naddress = "nowhere://"'}, "No Dask scheduler answers"),
    ],
)
def test_check_refuses_what_run_refuses_in_the_same_words(tmp_path, capsys, parts, message):
    table, _ = write_data(tmp_path)
    table.loc[5, "score"] = None
    table.assign(site=[None, *"ab" * 11, "a"]).to_csv(tmp_path / "people.csv", index=False)
    study = str(write_study(tmp_path, **parts))
    assert main(["check", study]) == 2
    error = capsys.readouterr().err
    assert main(["run", study, "--out", str(tmp_path / "out")]) == 2
    assert error == capsys.readouterr().err
    assert message in error


@pytest.mark.parametrize("brain", ["", REST])
def test_check_tries_a_simulation_section_too(tmp_path, capsys, brain):
    write_data(tmp_path)
    parts = {"brain": brain, "target": 'measure = "score"\nauxiliary = ["other"]'}
    assert main(["check", str(write_study(tmp_path, **parts, rest="[simulation]"))]) == 0
    mistyped = write_study(tmp_path, **parts, rest='[simulation]\ntargets = ["othr"]')
    assert main(["check", str(mistyped)]) == 2
    assert "Did you mean 'other'" in capsys.readouterr().err
