"""One person under two ids stops a run, and different people do not."""

import re

import numpy as np
import pandas as pd
import pytest
from cohorts import quick, row
from studies import QUICK, write_study

from prognome import (
    ClassTarget,
    Dataset,
    InputError,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
    TableSpace,
    evaluate,
    load_study,
)
from prognome.checks.duplicates import duplicate_pairs
from prognome.checks.repeats import search_tasks
from prognome.cli import main
from prognome.data.people import people_in
from prognome.engine.problem import Problem

Y = MeasureTarget("y")


def scanned(people=50, scans=2, repeated=None, reliability=1.0, noise=1.0, seed=0):
    """Scans that tell people apart, a score unrelated to them, and each row's person."""
    rng = np.random.default_rng(seed)
    person = np.concatenate([np.arange(people), *[np.arange(repeated or people)] * (scans - 1)])
    X = rng.normal(size=(people, 100))[person] + noise * rng.normal(size=(len(person), 100))
    y = reliability**0.5 * rng.normal(size=people)[person]
    return X, y + (1 - reliability) ** 0.5 * rng.normal(size=len(person)), person


def shifted(X, site):
    return X + 2 * np.random.default_rng(1).normal(size=(site.max() + 1, X.shape[1]))[site]


def checked(X, y, ids=None, target=Y, columns=None, **design):
    table = pd.DataFrame({"y": y, **(columns or {})}, index=ids)
    return Problem.of({"m": RidgeCPM()}, Dataset(X, table), target, None, quick(**design))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("sub-{:02}_ses-1", "sub-{:02}_ses-2"),
        ("sub-{:02}_ses-pre_task-a", "sub-{:02}_ses-post_task-b"),
        ("P{:03}_MR1", "P{:03}_MR2"),
        ("1{:02}_v1", "1{:02}_v2"),
        ("s{}-run1", "s{}-run2"),
        ("P{}T1", "P{}T2"),
        ("pre_{}", "post_{}"),
        ("A{}_bl", "A{}_fu"),
        ("002_S_{:04}_bl", "002_S_{:04}_m12"),
        ("sub-{:02}_ses-1", "SUB_{}_ses-2"),
        ("sub-{:02}_ses-1", "sub-{:02}_rest"),
        ("P{:03}", "P{:03}_2"),
        ("P{:03}", "P{:03}_rescan"),
        ("OAS3{:04}_MR_d0129", "OAS3{:04}_MR_d2430"),
    ],
)
def test_ids_that_differ_only_in_session_stop_the_run_and_can_be_the_group(first, second):
    X, y, person = scanned(20, reliability=0, noise=100)
    ids = [form.format(number) for form in (first, second) for number in range(20)]
    with pytest.raises(InputError, match='group = "id without session"'):
        checked(X, y, ids)
    groups = checked(X, y, ids, group="id without session").groups
    assert pd.factorize(groups)[0].tolist() == person.tolist()
    assert checked(X, y, ids, group="id").n_units == 40


@pytest.mark.parametrize(
    "form",
    [
        "site_{n:03}",
        "sub-{n}",
        "UM_{s}_005{n:04}",
        "site{s}_{k}",
        "{s}01-{k:03}",
        "C{s}_MR{n:03}",
        "sub-{n:02}_ses-{s}",
        "G{s}_M{k:02}",
        "scan{n}",
        "run_{n}",
        "S{s}_{k}",
        "{n}.0",
    ],
)
def test_ids_of_different_people_join_nobody(form):
    for sites, size in [(2, 40), (6, 9), (10, 20)]:
        ids = [form.format(n=n, s=n // size + 1, k=n % size + 1) for n in range(sites * size)]
        assert not people_in(ids)[1]


@pytest.mark.parametrize(
    "form", ["P{0:02}_2020{2:04}", "1{0:02}.{1}", "1{0:02}{3}", "{0:02}-0{1}", "C{0}-M0{1}"]
)
def test_an_unclear_id_counts_only_if_the_scans_agree(form):
    X, y, person = scanned(30, reliability=0)
    ids = [form.format(who, n // 30 + 1, n + 101, "AB"[n // 30]) for n, who in enumerate(person)]
    with pytest.raises(InputError, match="like scans"):
        checked(X, y, ids, columns={"batch": np.arange(60) // 5}, group="batch")
    with pytest.raises(InputError, match=r"like scans(.|\n)*id without session"):
        checked(X, y, ids)
    assert checked(X, y, ids, group="id without session").n_units == 30
    assert checked(scanned(30, noise=100)[0], y, ids).n_units == 60


@pytest.mark.parametrize("ends", ["01 02 03", "01 02 03 04", "M01 M02 M03 F01 F02", "V01 V02 P01"])
def test_ids_that_number_a_few_people_at_each_site_run(ends):
    ids = [f"C{site}-{end}" for site in range(15) for end in ends.split()]
    X, y, _ = scanned(len(ids), scans=1)
    assert checked(X, y, ids).n_units == len(ids)
    site = np.arange(len(ids)) // len(ends.split())
    assert checked(shifted(X, site), y, ids, columns={"site": site}).n_units == len(ids)


def test_the_group_from_the_ids_joins_visits_that_are_named_in_two_ways():
    ends = [("ses-1", "ses-2") if who < 10 else ("rest", "nback") for who in range(40)]
    ids = [f"sub-{who:02}_{end}" for who in range(40) for end in ends[who]]
    assert people_in(ids) == ([each[:6] for each in ids], True)


@pytest.mark.parametrize("clue", ["ids", "column"])
def test_a_plain_clue_stops_the_run_whatever_the_sites(clue):
    X, y, person = scanned(20, reliability=0, noise=100)
    visit = np.arange(40) // 20
    ids = [f"sub-{who}_ses-{n}" for who, n in zip(person, visit, strict=True)]
    ids, columns = (ids, {}) if clue == "ids" else (None, {"subject_id": person})
    columns["scanner"] = visit
    with pytest.raises(InputError, match=r'group = "(id without session|subject_id)"'):
        checked(X, y, ids, columns=columns, site="scanner")
    assert checked(X, y, ids, columns=columns, site="scanner", group="id").n_units == 40


@pytest.mark.parametrize(("scanners", "title"), [(2, "site"), (2, "x"), (4, "x"), (16, "site")])
def test_a_scanners_shift_hides_no_repeats_whether_named_or_not(scanners, title):
    X, y, person = scanned(80)
    site = (person // 2 * 2 + np.arange(160) // 80) % scanners
    for group in (None, title):
        with pytest.raises(InputError, match="the one scan most like them"):
            checked(shifted(X, site), y, columns={title: site}, group=group)
    y = scanned(80, reliability=0)[1]
    with pytest.raises(InputError, match="'link_id', and like scans"):
        checked(shifted(X, site), y, columns={title: site, "link_id": person})


def test_scans_pair_off_under_any_group_that_splits_them():
    X, y, person = scanned()
    rows = np.arange(100)
    for batch in (rows % 15, rows // 50, np.where(person < 25, person, rows)):
        with pytest.raises(InputError, match='Change group = "batch" to:\n  group = "person"'):
            checked(X, y, columns={"batch": batch}, group="batch")
    assert checked(X, y, group="id").n_units == 100


def test_a_group_of_runs_does_not_hide_the_other_visit():
    X, y, _ = scanned()
    visit = np.arange(200) // 2
    X = X[visit] + np.random.default_rng(1).normal(size=(200, 100))
    with pytest.raises(InputError, match="the one scan most like them"):
        checked(X, y[visit], columns={"visit": visit}, group="visit")


@pytest.mark.parametrize("size", [2, 3, 6])
def test_declared_families_run_however_alike_they_are(size):
    X, y, family = scanned(40, scans=size)
    for outcome, target in [(y, Y), (y > 0, ClassTarget("y"))]:
        assert checked(X, outcome, None, target, {"kin": family}, group="kin").n_units == 40


@pytest.mark.parametrize("outcome", ["intensity", "age"])
def test_real_twins_run_once_declared(shared_data, outcome):
    folder = shared_data / "tables" / "paingen_placebo"
    table = pd.read_csv(folder / "conditions.csv", index_col=0).dropna(subset=outcome)
    X = pd.read_csv(folder / "regions.csv", index_col=0).drop(columns="participant_id")
    table = table[table.index.isin(X.index)]
    columns = dict(table[["participant_id", "family_id"]])
    problem = checked(
        X.loc[table.index].to_numpy(), table[outcome], table.index, Y, columns, group="family_id"
    )
    assert problem.n_units == table.family_id.nunique()


@pytest.mark.parametrize("title", ["Subject ID", "RID", "PTID", "patient", "src_subject_id"])
def test_a_column_that_names_the_person_must_be_covered_by_the_group(title):
    X, y, person = scanned(20, reliability=0)
    columns = {title: person + 1, "family": person // 2, "visit": np.arange(40) // 5}
    for group in (None, "visit"):
        with pytest.raises(InputError, match=f'group = "{title}"'):
            checked(X, y, columns=columns, group=group)
    assert checked(X, y, columns=columns, group=title).n_units == 20
    assert checked(X, y, columns=columns, group="family").n_units == 10


def test_a_diagnosis_a_placeholder_and_numbering_within_groups_name_nobody():
    X, y, _ = scanned(40, scans=1)
    rows = np.arange(40)
    columns = {"patient": rows % 2, "MRN": np.where(rows < 10, 0, rows), "patient_age": rows // 2}
    assert checked(X, y, columns=columns).n_units == 40
    columns |= {"subject": rows % 8, "site": rows // 8}
    assert checked(X, y, columns=columns, group="site").n_units == 5


def test_a_study_file_sees_a_column_that_it_does_not_name(tmp_path, capsys):
    X, y, person = scanned(20, reliability=0)
    ids = [f"scan{row + 100}" for row in range(40)]
    table = pd.DataFrame({"participant_id": ids, "RID": person + 1, "score": y})
    table.to_csv(tmp_path / "people.csv", index=False)
    pd.DataFrame(X, pd.Index(ids, name="participant_id")).add_prefix("m").to_csv(tmp_path / "x.csv")
    brain = '[brain.anatomy]\ntable = "x.csv"\n'
    assert main(["check", str(write_study(tmp_path, brain))]) == 2
    lines = re.findall('group = ".*"', capsys.readouterr().err)
    assert lines == ['group = "RID"', 'group = "id"']
    for line in lines:
        assert main(["check", str(write_study(tmp_path, brain, line))]) == 0


def test_the_group_from_the_ids_serves_run_and_predict(tmp_path):
    X, y, person = scanned(20)
    ids = pd.Index(
        [f"P{who}_v{row // 20}" for row, who in enumerate(person)], name="participant_id"
    )
    pd.DataFrame({"score": y}, ids).to_csv(tmp_path / "people.csv")
    pd.DataFrame(X, ids).add_prefix("m").to_csv(tmp_path / "x.csv")
    brain, rest = '[brain.anatomy]\ntable = "x.csv"\n', QUICK + 'models = ["ridge"]'
    study = str(write_study(tmp_path, brain, 'group = "id without session"', rest=rest))
    out = tmp_path / "out"
    assert main(["run", study, "--out", str(out)]) == 0
    folds = pd.read_csv(out / "predictions.tsv", sep="\t")
    assert (folds.groupby(folds.participant_id.str[:-3]).fold.nunique() == 1).all()
    assert main(["predict", str(out / "model.npz"), study, "--out", str(tmp_path / "new")]) == 0


@pytest.mark.parametrize(
    "cohort",
    [{}, {"scans": 4}, {"people": 100, "repeated": 10}, {"people": 70, "reliability": 0.9}],
)
def test_scans_that_pair_off_stop_the_run_until_grouped(cohort):
    X, y, person = scanned(**cohort)
    with pytest.raises(InputError, match='group = "person"'):
        evaluate(StackedRidge(), X, y, design=quick())
    data = Dataset(X, {"y": y, "person": person})
    assert row(evaluate(StackedRidge(), data, Y, design=quick(group="person"))).value < 0.1


def test_two_classes_pair_off_too():
    X, y, _ = scanned()
    with pytest.raises(InputError, match="the one scan most like them"):
        checked(X, y > 0, target=ClassTarget("y"))


@pytest.mark.parametrize("p", [2, 5, 100])
def test_a_perfect_signal_is_not_taken_for_repeats(p):
    X = np.random.default_rng(0).normal(size=(200, p))
    X[:, 1:] += (p > 5) * 5 * X[:, :1]
    for y, target in [(X[:, 0], Y), (X[:, 0] ** 2, Y), (X[:, 0] > 0, ClassTarget("y"))]:
        assert checked(X, y, target=target, accept_extremes=["y"]).n_units == 200


def test_small_sites_run_once_declared():
    X, y, place = scanned(40, scans=4, reliability=0.9)
    with pytest.raises(InputError, match="small sites"):
        checked(X, y, columns={"place": place})
    assert checked(X, y, columns={"place": place}, site="place").n_units == 160


def test_every_outcome_is_checked_with_one_search(monkeypatch):
    X, y, _ = scanned()
    calls = []
    monkeypatch.setattr(
        "prognome.checks.repeats.search_tasks", lambda each: calls.append(1) or search_tasks(each)
    )
    data = Dataset(X, {"first": scanned(reliability=0, seed=1)[1], "second": y})
    with pytest.raises(InputError, match="same second as"):
        evaluate(RidgeCPM(), data, ["first", "second"], design=quick())
    assert len(calls) == 1


def copies(table):
    pairs = duplicate_pairs(table.to_numpy(), np.arange(len(table)), np.arange(table.shape[1]))
    return [(table.index[first], table.index[second]) for first, second in pairs]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("tables/fcon1000_ixi/ixi_features.csv", []),
        ("maps/soop_stroke/lesion_load_arterial.csv", []),
        ("connectomes/arc_aphasia/lesion_load_jhu189.csv", [("M2034", "M2079")]),
    ],
)
def test_copies_are_the_same_in_any_units(shared_data, file, expected):
    table = pd.read_csv(shared_data / file, index_col=0)
    units = 10.0 ** np.random.default_rng(0).integers(-4, 5, table.shape[1])
    assert copies(table) == copies(table * units + units) == expected


def test_a_copy_among_few_whole_numbers_is_found_but_coarse_rows_may_be_equal():
    rng = np.random.default_rng(0)
    volumes = pd.DataFrame(rng.integers(3000, 5000, (60, 6)))
    volumes.iloc[9] = volumes.iloc[2]
    assert copies(volumes) == [(2, 9)]
    assert not copies(pd.DataFrame(rng.integers(0, 3, (300, 6))))


def test_python_and_a_study_file_name_the_same_copy(shared_data, tmp_path):
    folder = shared_data / "connectomes" / "arc_aphasia"
    brain = f"[brain.loads]\ntable = '{folder / 'lesion_load_jhu189.csv'}'\n"
    file = write_study(tmp_path, brain, "", 'measure = "wab_aq"', table=f"'{folder}/scores.csv'")
    study = load_study(file)
    X, table = study.dataset.X, study.dataset.table
    spaces = {"loads": TableSpace(list(map(str, range(X.shape[1]))))}
    for data in (study.dataset, Dataset(X, table), Dataset(X, table, spaces)):
        with pytest.raises(InputError, match=r"nearly: M2034 and M2079\."):
            evaluate(RidgeCPM(), data, "wab_aq")


@pytest.mark.parametrize("outcome", ["age", "FIQ"])
def test_abide_runs_although_a_few_people_took_part_twice(shared_data, outcome):
    folder = shared_data / "tables" / "abide1_freesurfer"
    X, scores = (
        pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("features", "scores")
    )
    assert checked(X.to_numpy(), scores[outcome], X.index).n_units > 900


def test_real_visits_are_found_without_their_ids(shared_data):
    X = pd.read_csv(shared_data / "tables/ms_dti/fa_profiles.csv").filter(regex=r"_\d")
    visits = pd.read_csv(shared_data / "tables/ms_dti/visits.csv")
    kept = ~visits.participant_id.isin(["sub-2089", "sub-2099"])  # near copies, which stop it first
    with pytest.raises(InputError, match="the one scan most like them"):
        checked(X[kept].to_numpy(), visits.pasat[kept].to_numpy())
