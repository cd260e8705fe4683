"""People who trained a model never test it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from studies import QUICK, REST, write_data, write_study

from prognome import (
    ClassTarget,
    Dataset,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    load_model,
    load_results,
    predict,
    recalibrate,
    save_model,
    train,
)
from prognome.cli import main
from prognome.prediction.overlap import TRAINED, find_overlap
from prognome.report.prediction_page import prediction_page
from prognome.text.notes import codes


def people(n, seed, prefix="sub"):
    data = cohort(n, missing=0, seed=seed)
    table = data.table.assign(group=np.where(data.table.a > 0, "yes", "no"))
    return replace(data, table=table.set_axis([f"{prefix}-{i:03}" for i in range(n)]))


def together(new, old, count):
    return Dataset(
        np.vstack([new.X, old.X[:count]]), pd.concat([new.table, old.table[:count]]), new.spaces
    )


@cache
def model(column="a"):
    target = ClassTarget(column) if column == "group" else MeasureTarget(column)
    return train(evaluate(RidgeCPM(), people(60, 0), target, design=quick()))


@pytest.mark.parametrize(("column", "differs"), [("a", "id"), ("a", "scan"), ("group", "id")])
def test_the_scores_are_those_of_the_other_people_alone(column, differs):
    new, old = people(15, 1, "new"), people(60, 0, "renamed" if differs == "id" else "sub")
    old = replace(old, X=old.X * 1.01) if differs == "scan" else old
    both, alone = (
        predict(model(column), each, related="b", design=quick())
        for each in (together(new, old, 5), new)
    )
    pd.testing.assert_frame_equal(both.scores, alone.scores)
    pd.testing.assert_frame_equal(both.correlations, alone.correlations)
    assert (both.predictions.flag == TRAINED).tolist() == [False] * 15 + [True] * 5
    assert (both.n_scored, both.predictions.predicted.count()) == (15, 20)
    assert "Of these 20 people, 5 were left out" in prediction_page(both, both.origin).remarks[0]


@pytest.mark.parametrize("column", ["a", "group"])
def test_ids_that_two_cohorts_share_by_chance_leave_nobody_out(column):
    for seed in range(1, 21):
        new = people(30, seed)
        found = find_overlap(model(column), new, model(column).outcome.observed(new)[0])
        assert not found.trained.any()
    assert "also used the id of 30 people" in found.notes[0]


def test_two_cohorts_that_number_their_classes_alike_are_not_taken_for_one():
    same_classes = replace(people(60, 0), X=people(60, 1).X)
    assert predict(model("group"), same_classes).n_scored == 60


def test_two_cohorts_that_list_their_high_scorers_first_are_not_taken_for_one():
    def in_order(seed):
        return np.repeat([6.0, 0], 30) + np.random.default_rng(seed).normal(size=60)

    trained = model()
    trained = replace(trained, known_people=trained.known_people.assign(observed=in_order(0)))
    taken = [find_overlap(trained, people(60, 1), in_order(s)).trained.any() for s in range(1, 41)]
    assert sum(taken) <= 4


def test_without_scans_to_compare_the_ids_and_classes_decide_and_the_report_says_so():
    trained, again = model("group"), people(60, 0)
    trained = replace(
        trained, known_people=trained.known_people.assign(scan_checksums=None, scan_signs=None)
    )
    observed = trained.outcome.observed(again)[0]
    assert find_overlap(trained, again, observed).trained.all()
    renamed = find_overlap(trained, people(60, 0, "renamed"), observed)
    assert "scores_withheld" in codes([renamed.withheld])


def test_a_second_visit_of_the_training_people_is_recognised():
    again = people(30, 0)
    later = again.table.b.to_numpy()  # another measurement of the same factor
    assert find_overlap(model(), replace(again, X=people(30, 1).X), later).trained.all()


def test_nor_do_they_recalibrate_it_and_the_local_people_do_not_test_the_result():
    local = people(12, 1, "local")
    both, alone = (
        recalibrate(model(), each, design=quick())
        for each in (together(local, people(60, 0), 4), local)
    )
    pd.testing.assert_frame_equal(both.scores, alone.scores)
    assert (both.predictions.flag == TRAINED).sum() == 4
    later = together(people(8, 2, "new"), local, 3)
    assert predict(both.model, later, design=quick()).n_scored == 8
    with pytest.raises(InputError, match="Everyone here helped to train"):
        recalibrate(model(), people(60, 0), design=quick())


def test_the_folder_knows_the_people_and_the_model_file_does_not(tmp_path):
    write_data(tmp_path)
    trained = "exclude = ['sub-001', 'sub-002', 'sub-003', 'sub-004']"
    study = write_study(tmp_path, REST, trained, rest=QUICK + 'models = ["ridge-cpm"]\n')
    out = tmp_path / "out"
    assert main(["run", str(study), "--out", str(out)]) == 0
    words = [str(write_study(tmp_path, REST)), "--out", str(new := tmp_path / "new")]
    assert main(["predict", str(out / "model.npz"), *words]) == 0
    result = load_results(new)
    assert (result.n_scored, result.withheld) == (4, None)

    save_model(load_model(out / "model.npz"), tmp_path / "copy.npz")
    checksum = load_results(out).people.scan_checksums[0].encode()
    for file in (out / "model.npz", tmp_path / "copy.npz"):
        header = np.load(file)["header"].tobytes()
        assert (b"sub-" in header, checksum in header) == (False, False)
    assert checksum not in np.load(new / "result.npz")["header"].tobytes()
    alone = find_overlap(load_model(tmp_path / "copy.npz"), cohort(5, 10), np.arange(5.0))
    assert "scores_withheld" in codes([alone.withheld])
