"""Names that two cohorts share drop nobody on a guess, and hide nobody who trained the model."""

import numpy as np
import pandas as pd
import pytest
from cohorts import quick

from prognome import Dataset, RidgeCPM, evaluate, load_results, predict, train
from prognome.cli import main
from prognome.prediction.overlap import TRAINED, are_counted_off

N = 60


def cohort(ids, seed, *, again=False, features=100, is_class=False, **columns):
    """With ``again``, the people of seed 0 are measured once more."""
    size = (len(ids), features + 1)
    values = np.random.default_rng(0 if again else seed).normal(size=size)
    values += 0.4 * np.random.default_rng([seed, 1]).normal(size=size) * (np.arange(size[1]) > 0)
    y = values[:, 0] > 0 if is_class else values[:, 0]
    return Dataset(values[:, 1:], pd.DataFrame({"y": y, **columns}, ids))


def named(pattern, numbers=range(N)):
    return [pattern.format(number) for number in numbers]


def trained(people, group=None):
    return train(evaluate(RidgeCPM(), people, "y", design=quick(group=group)))


def with_gaps(seed):
    return np.sort(np.random.default_rng(seed).choice(95, N, replace=False))


@pytest.mark.parametrize("ends", [("_v1", "_v2"), ("_pre", "_post"), ("", "b"), ("", "")])
@pytest.mark.parametrize(("features", "is_class"), [(36, False), (36, True), (100, True)])
def test_a_later_visit_never_tests_the_model(ends, features, is_class):
    old, new = (
        cohort(named("sub-{:02}" + end), seed, again=True, features=features, is_class=is_class)
        for seed, end in enumerate(ends)
    )
    result = predict(trained(old), new, design=quick())
    is_known = features == 100 or not is_class
    assert (result.n_scored, bool(result.withheld)) == (0, not is_known)
    assert (result.predictions.flag == TRAINED).sum() == N * is_known


@pytest.mark.parametrize("where", ["both", "training", "new"])
def test_a_column_that_names_the_person_gives_them_away(where):
    old, new = (
        cohort(named(scan), seed, again=True, subject_id=named("P{}"))
        if where in ("both", side)
        else cohort(named("P{}"), seed, again=True)
        for seed, (side, scan) in enumerate([("training", "first{}"), ("new", "second{}")])
    )
    assert set(predict(trained(old), new, design=quick()).predictions.flag) == {TRAINED}


def test_the_command_reads_that_column_although_no_study_file_names_it(tmp_path):
    for seed, name in enumerate(["old", "new"]):
        people = cohort(named(name + "{}"), seed, again=True, features=20, subject=named("P{}"))
        people.table.to_csv(tmp_path / f"{name}.csv", index_label="participant_id")
        measures = pd.DataFrame(people.X, people.ids, [f"{a}_vol" for a in "abcdefghijklmnopqrst"])
        measures.to_csv(tmp_path / f"{name}-x.csv", index_label="participant_id")
        (tmp_path / f"{name}.toml").write_text(
            f'[participants]\ntable = "{name}.csv"\n[brain.anat]\ntable = "{name}-x.csv"\n'
            '[target]\nmeasure = "y"\n[analysis]\nmodels = ["ridge"]\nrepeats = 1\n'
            "permutations = 0\nintervals = false\nlearning_curve = false\n"
        )
    out, new = tmp_path / "out", tmp_path / "new"
    assert main(["run", f"{tmp_path}/old.toml", "--out", str(out), "--jobs", "1"]) == 0
    assert main(["predict", f"{out}/model.npz", f"{new}.toml", "--out", str(new)]) == 0
    assert set(load_results(new).predictions.flag) == {TRAINED}


def test_a_column_of_people_also_joins_the_rows_of_the_new_cohort():
    model, new = trained(cohort(named("A{}"), 0)), cohort(named("B{}"), 1, rid=np.arange(N) // 2)
    found, declared = (predict(model, new, design=quick(group=g)) for g in (None, "rid"))
    pd.testing.assert_frame_equal(found.scores, declared.scores)


@pytest.mark.parametrize("group", ["id", "id without session", "participant_id"])
def test_groups_that_the_ids_give_ask_for_no_column(group):
    ids = [f"A{i // 2}_ses-{i % 2}" for i in range(N)] if "session" in group else named("A{}")
    model = trained(cohort(pd.Index(ids, name="participant_id"), 0), group)
    assert predict(model, cohort(named("B{}"), 1), design=quick()).n_scored == N


@pytest.mark.parametrize("group", [None, "id", "family"])
def test_strangers_may_be_numbered_alike_with_a_third_missing(group):
    old, *others = (
        cohort(named("sub-{:02}_ses-1", with_gaps(seed)), seed, family=with_gaps(seed))
        for seed in range(11)
    )
    model = trained(old, group)
    results = [predict(model, new, design=quick(group=group)) for new in others]
    assert not any(
        each.predictions.flag.fillna("").str.contains("scored").any() for each in results
    )
    assert sum(each.n_scored == N for each in results) >= 8  # 1 in 20 is asked to vouch


@pytest.mark.parametrize("column", ["family", "subject"])
def test_shared_numbers_that_are_unclear_are_asked_about_and_then_count_as_new(column):
    old = cohort(named("A{}"), 0, **{column: range(N)})
    new = cohort(named("B{}"), 1, **{column: [*range(4), *range(N, 2 * N - 4)]})
    model = trained(old, "family" if column == "family" else None)
    asked, vouched = (predict(model, new, design=quick(), independent=i) for i in (False, True))
    assert (asked.n_scored, vouched.n_scored) == (0, N)
    assert "names_not_counted_off" in asked.withheld.codes


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([*range(101, 140), *range(201, 220)], [*range(101, 120), *range(201, 240)], True),
        (range(10, 600, 10), range(10, 300, 10), True),
        (range(0, 120, 2), [0, 2, 4, *range(1, 120, 2)], False),
        ([n**3 for n in range(20, 60)], [n**3 for n in range(20, 80)], False),
    ],
)
def test_numbers_may_be_counted_off_in_blocks_or_in_steps(old, new, expected):
    assert are_counted_off(*(pd.Series(named("F{}", each)) for each in (old, new))) is expected
