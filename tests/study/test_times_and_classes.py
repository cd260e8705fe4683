"""Times to an event and several classes, from the files as users write them."""

import re
import tomllib

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from studies import QUICK, REST, write_study

from prognome import InputError, load_new_people, load_pilot, load_study, train
from prognome.cli import main
from prognome.study.rehearsal import rehearse
from prognome.text.notes import codes

N = 48
RNG = np.random.default_rng(0)
DAYS = RNG.exponential(300, N).round() + 1
DIED = (np.arange(N) % 3 > 0).astype(int)
SCORE = RNG.normal(size=N).round(2)
KINDS = np.resize(["AD", "FTD", "AD", "DLB"], N)
TIME, KIND = 'time = "survival_days"\nevent = "died"', 'measure = "diagnosis"'
RIDGE = QUICK + 'models = ["ridge"]\nintervals = false\n'


def write(folder, target=TIME, participants="", seed=0, **columns):
    """A column that is given as None is left out."""
    ids = [f"sub-{seed}{number:03}" for number in range(N)]
    usual = {"score": SCORE, "survival_days": DAYS, "died": DIED, "diagnosis": KINDS}
    kept = {name: values for name, values in (usual | columns).items() if values is not None}
    pd.DataFrame({"participant_id": ids, **kept}).to_csv(folder / "people.csv", index=False)
    edges = np.random.default_rng(seed).normal(size=(N, 45))
    np.savez(folder / "edges.npz", edges=edges, participant_id=ids, n_nodes=10)
    study = write_study(folder, REST, participants, target or "", RIDGE)
    if target is None:
        study.write_text(study.read_text().replace("[target]", ""))
    return study


def problem(study):
    return rehearse(load_study(study).evaluate)


def had_event(study):
    return (problem(study).battery[:, 0] > 0).astype(int).tolist()


def said(capsys):
    return " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        ("0.0", "1.0"),
        ("no", "yes"),
        ("FALSE", "TRUE"),
        ("Alive", "Dead"),
        ("0:LIVING", "1:DECEASED"),
        ("censored", "relapse"),
        ("No relapse", "Relapse"),
    ],
)
def test_the_usual_ways_to_mark_an_event_agree(tmp_path, no, yes):
    study = write(tmp_path, TIME, 'categories = ["died"]', died=np.take([no, yes], DIED))
    assert had_event(study) == DIED.tolist()


@pytest.mark.parametrize(
    ("title", "values"),
    [("status", DIED + 1), ("censored", 1 - DIED), ("IsAlive", 1 - DIED), ("survival", 1 - DIED)],
)
def test_a_doubtful_coding_is_asked_about_and_the_first_line_is_the_likelier(
    tmp_path, title, values
):
    target = TIME.replace("died", title)
    with pytest.raises(InputError, match="Which value") as error:
        problem(write(tmp_path, target, **{title: values}))
    line = re.findall(r"positive = \d", str(error.value))[0]
    assert had_event(write(tmp_path, f"{target}\n{line}", **{title: values})) == DIED.tolist()


@pytest.mark.parametrize(
    ("target", "columns", "message"),
    [
        (TIME, {"died": np.where(DIED, "1", "")}, "holds only 1, and is empty for 16 people"),
        (TIME, {"survival_days": np.where(DIED, DAYS, np.nan)}, "Only those whose 'died' is 1"),
        (TIME, {"died": np.arange(N) % 3}, "several kinds of event"),
        (TIME, {"survival_days": [f"2020-03-{n % 28 + 1:02}" for n in range(N)]}, "is a date"),
        (TIME, {"survival_days": [f"{n % 28 + 1}/3/20" for n in range(N)]}, "is a date"),
        ('time = "end_date"\nevent = "died"', {"end_date": 44000 + DAYS}, "holds dates"),
        ('time = "survival_days"', {}, "needs an 'event'"),
        ('measure = "survival_days"\nevent = "died"', {}, "'event' goes with 'time'"),
        (f'measure = "score"\n{TIME}\nhorizon = {{ score = 3 }}', {}, "not under 'time'"),
        (KIND, {"diagnosis": np.resize(["AD", "FTD", "?"], N)}, "list it under 'missing'"),
    ],
)
def test_a_mistake_is_named(tmp_path, target, columns, message):
    with pytest.raises(InputError, match=message):
        problem(write(tmp_path, target, **columns))


@pytest.mark.parametrize("labels", [{0: "Dead", 1: "Alive"}, {2: "Yes", 1: "No", 9: "Unknown"}])
def test_the_labels_of_an_spss_file_say_which_code_is_the_event(tmp_path, labels):
    yes, no, *_ = labels
    write(tmp_path, status=np.where(DIED, yes, no))
    table, path = pd.read_csv(tmp_path / "people.csv"), str(tmp_path / "people.sav")
    pyreadstat.write_sav(table, path, variable_value_labels={"status": labels})
    study = write_study(tmp_path, target=TIME.replace("died", "status"), table='"people.sav"')
    assert had_event(study) == DIED.tolist()


def test_missing_codes_blank_the_time_and_the_event(tmp_path):
    columns = {"died": [9, *DIED[1:]], "survival_days": [*DAYS[:-1], -999]}
    study = write(tmp_path, TIME, "missing = { died = [9], survival_days = [-999] }", **columns)
    found = problem(study)
    assert found.target.testable(found.battery).sum() == N - 2


def test_each_of_several_times_has_its_own_keys(tmp_path, capsys):
    target = """measure = ["score", "diagnosis"]
        time = ["survival_days", "years_to_relapse"]
        event = ["died", "censored"]
        positive = { censored = 0 }
        horizon = { survival_days = 100, years_to_relapse = 2 }"""
    study = write(tmp_path, target, years_to_relapse=np.arange(N) % 5 + 1, censored=1 - DIED)
    assert main(["check", str(study), "--jobs", "1"]) == 0
    text = said(capsys)
    assert "'AD' (24), 'FTD' (12) and 'DLB' (12)" in text
    assert re.search(r"32 people had the event \(died = 1\).* = 100;.*\(censored = 0\).* 2;", text)
    assert re.search(r"years_to_relapse 48 0 1\.0+ 5\.0+ ", text)  # not signed, as it is inside


def test_a_long_table_is_read_at_its_visits(tmp_path):
    study = write(tmp_path, 'time = "survival_days@last"\nevent = "died@last"')
    table = pd.read_csv(tmp_path / "people.csv")
    rows = [table.assign(visit="first", died=0, survival_days=0), table.assign(visit="last")]
    pd.concat(rows).to_csv(tmp_path / "people.csv", index=False)
    assert had_event(study) == DIED.tolist()
    with pytest.raises(InputError, match='event = "died@last"'):
        problem(write_study(tmp_path, target='measure = "survival_days@last"'))
    with pytest.raises(InputError, match="Name one visit"):
        problem(write_study(tmp_path, target=TIME))


@pytest.mark.parametrize("more", ["", 'better = "higher"'])
def test_a_censored_time_does_not_run_as_a_number(tmp_path, more):
    target = f'measure = "survival_days"\n{more}'
    with pytest.raises(InputError, match="looks like the time to an event") as error:
        problem(write(tmp_path, target))
    *lines, way_out = re.findall(r"\n  (\w+ = .*)", str(error.value))
    assert had_event(write(tmp_path, "\n".join(lines))) == DIED.tolist()
    assert problem(write(tmp_path, target, way_out)).target.kind == "measure"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (TIME, "not available for .*time"),
        (KIND, "not available for several classes"),
        ('measure = "survival_days"', "looks like the time"),
    ],
)
def test_a_plan_refuses_them(tmp_path, target, message):
    with pytest.raises(InputError, match=message):
        load_pilot(write(tmp_path, target))


@pytest.mark.parametrize("target", [TIME, KIND])
def test_a_simulation_and_a_trial_refuse_them(tmp_path, capsys, target):
    study, out = str(write(tmp_path, target)), ["--jobs", "1", "--out", str(tmp_path / "out")]
    assert main(["simulate", study, *out]) == 2
    assert "nothing to simulate" in said(capsys)
    write(tmp_path, f'{target}\narm = "arm"\ncontrol = "a"', arm=np.repeat(["a", "b"], N // 2))
    assert main(["run", study, *out]) == 2
    assert "two arms ('arm') is not available" in said(capsys)


@pytest.mark.parametrize(
    ("title", "values", "answer"),
    [("died", DIED, None), ("censored", 1 - DIED, 0), ("alive", DIED, 1), ("status", DIED + 1, 2)],
)
def test_init_drafts_a_time_and_asks_if_in_doubt(tmp_path, title, values, answer):
    study = write(tmp_path, **{"died": None, title: values})
    study.unlink()
    assert main(["init", str(tmp_path)]) == 0
    text = study.read_text()
    assert tomllib.loads(text)["target"] == {"time": "survival_days", "event": title}
    if answer is not None:
        with pytest.raises(InputError, match="Which value"):
            problem(study)
        study.write_text(text.replace(f"# positive = {answer}", f"positive = {answer}"))
    assert had_event(study) == DIED.tolist()


def test_init_drafts_several_classes(tmp_path):
    study = write(tmp_path, score=None, survival_days=None, died=None, age=20 + np.arange(N) % 30)
    study.unlink()
    assert main(["init", str(tmp_path)]) == 0
    assert problem(study).target.classes == ("AD", "FTD", "DLB")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {each: train(load_study(write(folder, each)).evaluate()) for each in (TIME, KIND)}


def predicted(model, folder, target=None, **columns):
    return load_new_people(write(folder, target, seed=1, **columns), model).predict(model)


def test_new_people_may_have_other_titles_or_no_outcome(models, tmp_path):
    model = models[TIME]
    usual = predicted(model, tmp_path)
    columns = {"survival_days": None, "died": None, "os": DAYS, "dead": DIED * 1.0}
    renamed = predicted(model, tmp_path, 'time = "os"\nevent = "dead"', **columns)
    assert len(usual.scores)
    pd.testing.assert_frame_equal(renamed.scores, usual.scores)
    for target in (None, TIME):
        unknown = predicted(model, tmp_path, target, **columns)
        assert unknown.scores.empty
        assert unknown.predictions["predicted"].equals(usual.predictions["predicted"])


@pytest.mark.parametrize(
    ("trained", "target", "columns", "message"),
    [
        (TIME, TIME.replace("died", "censored"), {"censored": 1 - DIED}, "opposite coding"),
        (TIME, TIME.replace("days", "months"), {"survival_months": DAYS / 30}, "is in days"),
        (TIME, None, {"died": DIED + 1}, "holds 2; the model knows"),
        (TIME, f"{TIME}\nhorizon = 7", {}, "at a horizon of"),
        (TIME, 'measure = "score"', {}, "another kind of outcome"),
        (TIME, None, {"died": np.where(DIED, "1", "")}, "holds only 1"),
        (KIND, f'{KIND}\npositive = "AD"', {}, "has no meaning"),
        (KIND, TIME, {}, "another kind of outcome"),
        (KIND, None, {"diagnosis": ["PSP", *KINDS[1:]]}, "holds PSP; the model knows"),
        (KIND, 'related = "score"', {}, "not available"),
    ],
)
def test_new_people_who_do_not_fit_are_refused(models, tmp_path, trained, target, columns, message):
    with pytest.raises(InputError, match=message):
        predicted(models[trained], tmp_path, target, **columns)


def test_new_people_with_half_an_outcome_are_told(models, tmp_path):
    assert "outcome_in_part" in codes(predicted(models[TIME], tmp_path, died=None).notes)


def test_new_people_may_lack_some_classes(models, tmp_path):
    found = predicted(models[KIND], tmp_path, KIND, diagnosis=np.resize(["AD", "dlb"], N))
    assert set(found.predictions["observed"]) == {"AD", "DLB"}
    assert "probability_FTD" in found.predictions


@pytest.mark.parametrize("target", [TIME, KIND])
def test_they_cannot_be_recalibrated(models, tmp_path, target):
    people = load_new_people(write(tmp_path, target, seed=1), models[target])
    with pytest.raises(InputError, match="Recalibration is not available"):
        people.predict(models[target], recalibrate=True)
