import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from studies import IDS, MAPS, QUICK, write_data, write_study

from prognome import Design, InputError, Missingness, Runner, load_study
from prognome.cli import main
from prognome.study.check import check_study
from prognome.study.preflight import checked_study

TABLE = '[brain.anatomy]\ntable = "measures.csv"\n'


def refusal(study):
    with pytest.raises(InputError) as caught:
        check_study(load_study(study), Runner(1))
    return str(caught.value)


def line(message, key):
    (found,) = re.findall(rf"^  ({key} = .*)$", message, re.MULTILINE)
    return found


def values(message, key):
    return tomllib.loads(line(message, key))[key]


def passes(study):
    return check_study(load_study(study), Runner(1)).problem.dataset.ids.tolist()


def test_a_fault_inside_a_mask_is_one_problem(tmp_path):
    brain = '[brain.task]\nmaps = "{id}.nii"\nmask = { atlas = "a", labels = [] }\n'
    with pytest.raises(InputError, match=r"brain\.task\.mask\.labels") as caught:
        checked_study(write_study(tmp_path, brain=brain))
    assert "string" not in str(caught.value)


def test_damaged_rows_are_found_in_one_run_and_either_line_ends_it(tmp_path):
    table, _ = write_data(tmp_path)
    table.loc[20, "score"] = 5000.5
    table.to_csv(tmp_path / "people.csv", index=False)
    measures = pd.DataFrame(np.random.default_rng(0).normal(2.5, 0.2, (24, 8))).add_prefix("region")
    measures.loc[3] *= 1000
    measures.loc[7, "region2"], measures.loc[9, "region5"] = 250.5, 310.5
    measures.assign(participant_id=IDS).to_csv(tmp_path / "measures.csv", index=False)
    earlier = f'exclude = ["{IDS[0]}"]'
    message = refusal(write_study(tmp_path, TABLE, earlier))
    assert message.startswith("There are 4 problems.")
    assert sorted(values(message, "exclude")) == [IDS[n] for n in (0, 3, 7, 9, 20)]
    assert len(passes(write_study(tmp_path, TABLE, line(message, "exclude")))) == 19
    assert len(passes(write_study(tmp_path, TABLE, line(message, "accept_extremes")))) == 24


@pytest.mark.parametrize("declared", ["[-1]", "{ score = [-1] }"])
def test_words_and_codes_of_several_columns_join_those_already_declared(tmp_path, declared):
    table = write_data(tmp_path)[0].astype(object)
    table.loc[[1, 2, 3], "score"], table.loc[5, "other"] = ["refused", "don't know", -1], -9999
    table.to_csv(tmp_path / "people.csv", index=False)
    target = 'measure = "score"\nauxiliary = ["other"]'
    message = refusal(write_study(tmp_path, participants=f"missing = {declared}", target=target))
    assert all(cell in message for cell in ("'refused'", "'don't know'", "holds -9999"))
    study = load_study(write_study(tmp_path, participants=line(message, "missing"), target=target))
    assert study.dataset.table[["score", "other"]].isna().sum().tolist() == [3, 1]


@pytest.mark.parametrize("brain", [MAPS, MAPS.replace('mask = "mask.nii.gz"', "")])
def test_every_damaged_scan_is_named_beside_the_faults_of_the_table(tmp_path, brain):
    write_data(tmp_path)
    for number in (0, 4, 17):
        (tmp_path / f"maps/{IDS[number]}_stat-t.nii.gz").write_bytes(b"\x1f\x8b cut short")
    lines = (tmp_path / "people.csv").read_text().splitlines()
    lines[3], lines[12] = lines[3].rpartition(",")[0], lines[12] + ",stray"
    (tmp_path / "people.csv").write_text("\n".join(lines))
    message = refusal(write_study(tmp_path, brain))
    assert sorted(values(message, "exclude")) == [IDS[n] for n in (0, 2, 4, 11, 17)]
    assert len(passes(write_study(tmp_path, brain, line(message, "exclude")))) == 19


def test_a_fault_that_most_people_have_is_given_once_and_leaves_nobody_out(tmp_path):
    write_data(tmp_path)
    for person in IDS:
        np.savetxt(tmp_path / f"{person}.txt", np.random.default_rng(0).normal(size=(30, 6)))
    message = refusal(write_study(tmp_path, '[brain.rest]\nconnectomes = "{id}.txt"'))
    assert message.count("not a square matrix") == 1 and "exclude" not in message


def test_the_faults_of_every_outcome_come_together(tmp_path):
    table, _ = write_data(tmp_path)
    table.loc[2, "score"], table.loc[6, "other"] = 5000.5, 300.5
    table.to_csv(tmp_path / "people.csv", index=False)
    message = refusal(write_study(tmp_path, target='measure = ["score", "other"]'))
    assert values(message, "exclude") == [IDS[2], IDS[6]]


def test_the_mistakes_of_a_study_file_come_together(tmp_path):
    write_data(tmp_path)
    study = write_study(tmp_path, participants="confound = []", rest='[analysis]\nrepeats = "a"')
    assert re.search("(?s)2 problems.*participants.confound'.*analysis.repeats", refusal(study))
    study = write_study(tmp_path, '[brain.a]\nconnectomes = "lost.npz"', table='"gone.csv"')
    assert re.search("(?s)2 problems.*gone.csv.*lost.npz", refusal(study))
    study = write_study(tmp_path, participants='confounds = ["agee", "sexx"]')
    assert re.search("(?s)2 problems.*agee.*sexx", refusal(study))


def test_faulty_settings_and_rules_come_together(tmp_path):
    table, _ = write_data(tmp_path)
    rest = '[analysis]\nfolds = 1\nrepeats = 0\nmodels = ["rigde"]\nimputers = ["pcaa"]'
    message = refusal(write_study(tmp_path, rest=rest))
    assert all(word in message for word in ("'folds'", "'repeats'", "rigde", "pcaa"))
    table = table.assign(a=["oops", *range(23)], b=[*range(23), "4o"])
    table.to_csv(tmp_path / "people.csv", index=False)
    for rules, named in (
        (["a in ['q', 'r']", "b != 's'"], ["'q'", "'r'", "'s'"]),
        (["a > -1", "b > -1"], ["oops", "4o"]),
    ):
        message = refusal(write_study(tmp_path, participants=f"include = {json.dumps(rules)}"))
        assert all(word in message for word in named)


def test_a_remedy_does_not_replace_the_rules_that_are_there(tmp_path):
    table, _ = write_data(tmp_path)
    table.assign(kind=list("aaabbc") * 4).to_csv(tmp_path / "people.csv", index=False)
    study = write_study(
        tmp_path, participants='include = ["score > -99"]', target='measure = "kind"'
    )
    assert refusal(study).endswith("""add "kind in ['a', 'b']" to 'include'""")


def test_both_lines_for_many_arms_are_whole(tmp_path):
    rng, arms = np.random.default_rng(0), [*"ABCDEFGHI", 'J "high"']
    table = pd.DataFrame(rng.normal(size=(100, 2)), columns=["score", "age"])
    table.assign(participant_id=range(100), arm=arms * 10).to_csv(tmp_path / "people.csv")
    keys, target = 'predictors = ["age"]\n', 'measure = "score"\narm = "arm"\ncontrol = "A"\n'
    message = refusal(write_study(tmp_path, "", keys, target))
    assert values(message, "treatment") == arms[1:]
    assert len(passes(write_study(tmp_path, "", keys, target + line(message, "treatment")))) == 100
    assert len(passes(write_study(tmp_path, "", keys + line(message, "include"), target))) == 20


def test_check_gives_the_time_of_a_simulation(tmp_path, capsys):
    write_data(tmp_path)

    def study(trials):
        return write_study(tmp_path, rest=f"{QUICK}[simulation]\ntrials = {trials}")

    one, two, five = (
        check_study(load_study(study(trials)), Runner(1)).simulation_cost.seconds
        for trials in (1, 2, 5)
    )
    assert five - one == pytest.approx(4 * (two - one)) and two > one
    assert main(["check", str(study(2))]) == 0
    assert "'prognome simulate' will take roughly" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rest": "[analysis]\nrepeats = 1000000"}, "from 1 to 1,000"),
        ({"rest": "[analysis]\npermutations = 1000000000"}, "from 0 to 100,000"),
        ({"rest": "[simulation]\ntrials = 1000000"}, "from 1 to 1,000"),
        ({"target": f"measure = {[f'y{n}' for n in range(501)]}"}, "the limit is 500"),
        ({"participants": f"include = {json.dumps([' or '.join(['a > 1'] * 9000)])}"}, "is 500"),
        ({"participants": f'include = ["a in [1{" " * 96_000}x"]'}, "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_what_is_past_a_limit_is_refused_before_any_file_is_opened(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause) as caught:
        checked_study(write_study(tmp_path, **keys))
    assert len(str(caught.value)) < 600


def test_python_has_the_same_limits():
    for settings, keys in ((Design, {"repeats": 1001}), (Missingness, {"repeats": 1001})):
        with pytest.raises(InputError, match="from 1 to 1,000"):
            settings(**keys)


def test_many_outcomes_are_read_without_a_warning(tmp_path):
    write_data(tmp_path)
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 120))).add_prefix("y")
    scores.assign(participant_id=IDS).to_csv(tmp_path / "people.csv", index=False)
    study = load_study(write_study(tmp_path, target=f"measure = {list(scores)}"))
    assert np.allclose(study.dataset.table, scores)
