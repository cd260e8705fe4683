"""A trial as a user brings it: the study file, its refusals, the report and a new patient."""

import numpy as np
import pandas as pd
import pytest
from studies import write_study

from prognome import InputError, load_results, load_study, write_report
from prognome.cli import main
from prognome.demo import NEW_PATIENT, write_trial
from prognome.plotting.people import flow_stages

QUICK = """[analysis]
folds = 3
repeats = 1
permutations = 19
intervals = false
learning_curve = false
"""


def study(folder, target, participants='predictors = ["age"]', **columns):
    rng = np.random.default_rng(0)
    table = {
        "participant_id": [f"p{number}" for number in range(60)],
        "arm": ["Sham", "Low", "High"] * 20,
        "age": rng.normal(40, 9, 60).round(1),
        "y": rng.normal(size=60).round(2),
    }
    pd.DataFrame(table | columns).to_csv(folder / "people.csv", index=False)
    return write_study(folder, "", participants, f'measure = "y"\n{target}', QUICK)


POOLED = 'arm = "arm"\ncontrol = "sham"\ntreatment = ["Low", "High"]'
SITES = {"site": ["a", "b", "c"] * 20}


@pytest.mark.parametrize(
    ("target", "participants", "columns", "message"),
    [
        ('arm = "arm"', "", {}, "needs both 'arm'"),
        ('control = "Sham"', "", {}, "needs both 'arm'"),
        ('arm = "arm"\ncontrol = "Sham"', "", {}, 'treatment = ["High", "Low"]'),
        ('arm = "arm"\ncontrol = "Sham"\ntreatment = "Low"', "", {}, "arm in ['Sham', 'Low']"),
        ('arm = "arm"\ncontrol = "Shem"', "", {}, "Did you mean 'Sham'?"),
        ('arm = "arm"\ncontrol = "Sham"\ntreatment = "Sham"', "", {}, "under both"),
        ('arm = "arm"\ncontrol = "Sham"', "include = [\"arm == 'Sham'\"]", {}, "no treated arm"),
        (POOLED, "", {"arm": ["Sham"] * 5 + ["Low"] * 5 + ["High"] * 50}, "Only 5 people"),
        (POOLED, 'confounds = ["arm"]', {}, "'arm' is the arm"),
        (POOLED, 'confounds = ["dose"]', {"dose": [0, 9.5, 10] * 20}, "'dose' nearly tells"),
        (POOLED, 'site = "site"', SITES, 'only as group = "site"'),
    ],
)
def test_arms_that_cannot_be_compared_are_refused(
    tmp_path, capsys, target, participants, columns, message
):
    path = study(tmp_path, target, f'predictors = ["age"]\n{participants}', **columns)
    assert main(["check", str(path)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["Sham", "Low", "High"], POOLED),
        (["0.0", "1.0", "2.0"], 'arm = "arm"\ncontrol = 0\ntreatment = [1, 2]'),
        (["FALSE", "TRUE", "TRUE"], 'arm = "arm"\ncontrol = false'),
    ],
)
def test_arms_are_read_as_they_are_typed_and_a_person_without_one_is_named(tmp_path, cells, keys):
    result = load_study(study(tmp_path, keys, arm=["", *(cells * 20)[1:]])).evaluate()
    assert result.balance.loc[0, ["control", "treatment"]].tolist() == [19, 40]
    assert result.trial.control.lower() in ("sham", "arm = 0", "arm = false")
    assert result.people.set_index("participant_id").role["p0"] == "left out: no arm in 'arm'"


def test_the_sample_and_the_flow_are_given_by_arm(tmp_path):
    result = load_study(study(tmp_path, POOLED)).evaluate()
    ages = result.sample.query("by == 'arm' and variable == 'age'").set_index("group")["mean"]
    expected = pd.read_csv(tmp_path / "people.csv").groupby("arm").age.mean()
    assert ages.to_dict() == pytest.approx(expected.to_dict())
    assert flow_stages(result)[-1].lines == ["Tested: 60", "Sham: 20", "Low or High: 40"]


def test_arms_that_differ_beyond_chance_bring_a_warning(tmp_path):
    age = np.random.default_rng(1).normal(40, 9, 60) + [0, 12, 12] * 20
    result = load_study(study(tmp_path, POOLED, age=age.round(1))).evaluate()
    assert (
        "arms_differ_in" in result.verdict.remarks[0].codes and " age," in result.verdict.remarks[0]
    )
    control, treated = age[::3], np.delete(age, np.s_[::3])
    gap = (treated.mean() - control.mean()) / np.sqrt(
        (treated.var(ddof=1) + control.var(ddof=1)) / 2
    )
    assert result.balance.standardised_difference[2] == pytest.approx(gap, abs=0.01)


def test_the_demo_trial_goes_from_files_to_a_new_patient(tmp_path, capsys):
    path, out = write_trial(tmp_path), tmp_path / "results"
    text = path.read_text(encoding="utf-8").replace('nodes = "nodes.tsv"\n', "")
    path.write_text(text.split("[analysis]")[0] + QUICK + 'models = ["ridge"]', encoding="utf-8")
    assert main(["run", str(path), "--out", str(out), "--jobs", "1"]) == 0
    assert "The images predict who benefits more from drug" in capsys.readouterr().out
    report = (out / "report.html").read_text(encoding="utf-8")
    for words in (
        "Who benefits",
        "allocated to the arms at random",
        "Kennedy EH",
        "Balance of the arms",
    ):
        assert words in report
    assert "no control arm" not in report
    result = load_results(out)
    assert (result.trial.control, result.trial.treatment) == ("placebo", "drug")
    assert "benefit_slope" in set(result.significance.metric)
    write_report(result, tmp_path / "again.html")
    arguments = [out / "model.npz", tmp_path / NEW_PATIENT, "--out", tmp_path / "new"]
    assert main(["predict", *map(str, arguments)]) == 0
    (patient,) = load_results(tmp_path / "new").predictions.itertuples()
    assert patient.benefit < result.effects.value[0] < 0
    assert patient.control_after_low < 26 - 6.3 < patient.control_after_high
    assert patient.treatment_after_low < 26 - 6.3 - 8 < patient.treatment_after_high


def test_the_anorexia_trial_agrees_with_least_squares(tmp_path, shared_data):
    table = f"'{shared_data / 'tables' / 'trials' / 'anorexia.csv'}'"
    keys = 'before = "Prewt"\nafter = "Postwt"\narm = "Treat"\ncontrol = "Cont"\n'
    path = write_study(tmp_path, "", 'predictors = ["Prewt"]', keys, QUICK, table)
    with pytest.raises(InputError, match="3 arms"):
        load_study(path).evaluate()
    keys += 'treatment = ["CBT", "FT"]'
    path = write_study(tmp_path, "", 'predictors = ["Prewt"]', keys, QUICK, table)
    result = load_study(path).evaluate()
    # Least squares gives 6.05 with a standard error of 1.58, and more benefit at a higher weight.
    assert result.effects.value[0] == pytest.approx(6.05, abs=1)
    weights = pd.read_csv(table.strip("'"), index_col=0).Prewt
    found = result.predictions.query("model == 'ridge'").set_index("participant_id")
    assert found.benefit.corr(weights) > 0.5
