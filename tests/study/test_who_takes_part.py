"""Choosing people by rules, and keeping those who take no part from stopping a run."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from studies import IDS, MAPS, QUICK, REST, tables, write_data, write_study

from prognome import InputError, load_study
from prognome.cli import main
from prognome.readers.connectomes.cohort import Connectomes
from prognome.text.notes import codes

FAST = QUICK + "intervals = false\n"


@pytest.fixture
def study(tmp_path):
    table, _ = write_data(tmp_path)
    table["arm"] = ["drug", "placebo", "wait list"] * 8
    table["Time in scanner (min)"] = ["n/a", *range(1, 24)]
    table["excluded"] = ["1", "", "0"] + [""] * 21
    table["passed"] = ["TRUE", "FALSE"] * 12
    table["site"] = ["a", "b"] * 12

    def study(rules=(), cells=None, settings="", **parts):
        edited = table.astype(object)
        for place, cell in (cells or {}).items():
            edited.loc[place] = cell
        edited.to_csv(tmp_path / "people.csv", index=False)
        participants = f"include = {json.dumps(rules)}\n{settings}" if rules else settings
        return write_study(tmp_path, participants=participants, **{"rest": FAST, **parts})

    return study


def rows(path):
    return [IDS.index(person) for person in load_study(path).dataset.ids]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("arm == 'drug'", range(0, 24, 3)),
        ("ARM=Drug", range(0, 24, 3)),
        ("arm == \u201cwait list\u201d", range(2, 24, 3)),
        ("arm not in ['drug', \"wait list\"]", range(1, 24, 3)),
        ("arm in (placebo,)", range(1, 24, 3)),
        ("Time in scanner (min) < 4", [1, 2, 3]),
        ("`time in scanner (min)` >= 21.5", [22, 23]),
        ("2 < Time in scanner (min) <= 4", [3, 4]),
        ("Time in scanner (min) in [1, 2.0]", [1, 2]),
        ("Time in scanner (min) is not missing", range(1, 24)),
        ("excluded != 1", [2]),
        ("excluded != 1 or excluded is missing", range(1, 24)),
        ("passed == true", range(0, 24, 2)),
        ("passed == 0 and arm == 'drug' or excluded == 1", [0, 3, 9, 15, 21]),
        ("participant_id in ['sub-002', 5]", [1, 4]),
    ],
)
def test_a_rule_keeps_those_who_meet_it(study, rule, kept):
    assert rows(study([rule])) == list(kept)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("arm != 'plaecbo'", "'plaecbo', which nobody has in 'arm'. Did you mean 'placebo'"),
        ("arm in ['drug', 'placbo']", "Did you mean 'placebo'"),
        ("excluded == 2", "nobody has"),
        ("arms == 'drug'", "Did you mean 'arm'"),
        ("arm == 'n/a'", "arm is missing"),
        ("arm > 3", "For the rule.*holds only words"),
        ("score > other", "other, which is not a number"),
        ("score > 1000", "Nobody with a scan meets.*kept 0 of 24"),
        ("score > 0,5", "cannot be read"),
        ("score => 5", "cannot be read"),
        ("arm == drug & score > 5", "cannot be read"),
        ("arm == wait list", "cannot be read.*single quotes"),
        ("sub-001", "cannot be read"),
        ("score > 5 and", "cannot be read"),
        ("len('ab') == 2", "no column"),
    ],
)
def test_a_faulty_rule_is_named(study, rule, message):
    with pytest.raises(InputError, match=message):
        load_study(study([rule]))


def test_a_rule_is_not_fooled_by_a_code_or_a_second_spelling(study):
    with pytest.raises(InputError, match="holds -9999"):
        load_study(study(["other < 9"], {(3, "other"): -9999}))
    assert 3 not in rows(study(["other < 9"], {(3, "other"): -9999}, "missing = [-9999]"))
    with pytest.raises(InputError, match=r"'drug' and 'drug\.'"):
        load_study(study(["arm == 'drug'"], {(3, "arm"): "drug."}))


def test_a_rule_may_name_a_visit_and_a_column_of_another_table(study, tmp_path):
    visits = {"participant_id": IDS * 2, "visit": ["t0"] * 24 + ["week 8"] * 24, "fd": range(48)}
    pd.DataFrame(visits).to_csv(tmp_path / "motion.csv", index=False)
    assert rows(study(["fd@week 8 < 27"], table='["people.csv", "motion.csv"]')) == [0, 1, 2]


RULES = ["Time in scanner (min) > 1", "arm != 'wait list'", "score > 0"]
COUNTS = [
    "kept 22 of 24 people and left out 2, of whom 1 had no value",
    "kept 14 of 22 people and left out 8",
    "kept 14 of 14 people and left out 0",
]


def test_every_command_counts_each_rule(study, tmp_path, capsys):
    path = str(study(RULES))
    assert main(["check", path]) == 0
    shown = [capsys.readouterr().out]
    assert main(["run", path, "--out", str(tmp_path / "run")]) == 0
    model = str(tmp_path / "run/model.npz")
    assert main(["predict", model, path, "--out", str(tmp_path / "new")]) == 0
    shown += [(tmp_path / name / "report.html").read_text("utf-8") for name in ("run", "new")]
    small = "[analysis]\nimputers = ['mean']\n[simulation]\ntrials = 1\nrates = [0.1]\nfolds = 2"
    shown.append(" ".join(load_study(study(RULES, brain="", rest=small)).simulate().notes))
    assert all(count in text for count in COUNTS for text in shown)
    roles = pd.read_csv(tmp_path / "run/people.tsv", sep="\t").role.value_counts()
    assert roles["left out: does not meet the rule arm != 'wait list'"] == 8
    assert len(tables(tmp_path / "new")["predictions.tsv"].splitlines()) == 1 + 14


@pytest.mark.parametrize(
    ("rules", "settings"),
    [(["other < 9", "site == 'b'"], ""), (["other < 9"], f"exclude = {IDS[::2]}")],
)
def test_people_who_are_left_out_stop_nothing(study, tmp_path, rules, settings):
    cells = {(0, "other"): "failed", (2, "score"): "?", (4, "arm"): "Drug."}
    cells[8, "participant_id"] = IDS[6]
    (tmp_path / f"maps/{IDS[0]}_stat-t.nii.gz").write_text("broken")
    settings = settings.replace(f"'{IDS[8]}', ", "") + '\nconfounds = ["arm"]'
    assert rows(study(rules, cells, settings, brain=MAPS)) == list(range(1, 24, 2))


@pytest.mark.parametrize(
    ("cells", "settings", "rest"),
    [
        ({(0, "site"): None}, "", FAST.replace("4", '"leave-one-site-out"')),
        ({(0, "arm"): None}, 'group = "arm"', FAST.replace("4", "3")),
        ({(0, "site"): "A."}, 'confounds = ["site"]', FAST),
        ({(0, "other"): "refused"}, 'confounds = ["other"]', FAST),
        ({(0, "other"): -9999}, 'include = ["other < 9"]', FAST),
    ],
)
def test_the_cells_of_a_person_with_no_score_stop_nothing(study, cells, settings, rest):
    def evaluated(more):
        return load_study(study([], cells | more, settings, rest=rest)).evaluate()

    result = evaluated({(0, "score"): None})
    assert result.problem.dataset.excluded == {IDS[0]: "lacks the target"}
    assert result.problem.tested.sum() == 23
    assert "idle_left_out" in codes(result.notes)
    with pytest.raises(InputError):
        evaluated({})


@pytest.mark.parametrize(
    ("gap", "parts", "reason"),
    [
        ("score", {}, "lacks the target"),
        ("site", {"settings": 'confounds = ["site"]'}, "no value for the confound 'site'"),
    ],
)
def test_the_files_of_a_person_who_takes_no_part_stop_nothing(study, tmp_path, gap, parts, reason):
    (tmp_path / f"maps/{IDS[0]}_stat-t.nii.gz").write_text("broken")
    data = load_study(study([], {(0, gap): None}, brain=MAPS, **parts)).dataset
    assert data.excluded == {IDS[0]: reason}


def test_a_person_who_trains_on_an_imputed_score_does_take_part(study, tmp_path):
    (tmp_path / f"maps/{IDS[0]}_stat-t.nii.gz").write_text("broken")
    parts = {"brain": MAPS, "target": 'measure = "score"\nauxiliary = ["other"]'}
    with pytest.raises(InputError, match=IDS[0]):
        load_study(study([], {(0, "score"): None}, **parts))
    assert 0 not in rows(study([], {(0, "score"): None, (0, "other"): None}, **parts))


def test_people_with_no_score_and_sound_files_stay_to_be_described(study):
    data = load_study(study([], {(0, "score"): None})).dataset
    assert_array_equal(np.isnan(data.table.score), np.arange(24) == 0)


def test_a_space_takes_the_settings_that_its_reader_decides_last(study, monkeypatch):
    def finish(scans):
        scans.settings = {"zeros": "data"}

    monkeypatch.setattr(Connectomes, "finish", finish)
    spaces = load_study(study(brain=REST)).dataset.spaces
    assert spaces["rest"].reading.settings == {"zeros": "data"}
