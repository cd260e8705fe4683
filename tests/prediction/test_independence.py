"""Relatives and second scans never test a model, and nobody does if that cannot be checked."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohorts import quick
from studies import QUICK, REST, write_data, write_study

from prognome import (
    Dataset,
    InputError,
    RidgeCPM,
    evaluate,
    load_model,
    load_results,
    predict,
    recalibrate,
    train,
)
from prognome.cli import main
from prognome.prediction.overlap import RELATIVE, TRAINED
from prognome.prediction.result import is_confirmed
from prognome.report.prediction_page import headlines, prediction_page
from prognome.text.notes import codes

N, REMEDY, NAMED = 60, "independent = true", "52259_{}"


def people(families, seed, ids="new-{}", label="F{}", likeness=0.5):
    """A family shares its score, and a part of its scan. The first 60 trained the model."""
    families, shared = np.array(families), np.random.default_rng(0).normal(size=(300, 301))
    own = np.random.default_rng(seed).normal(size=(len(families), 301))
    values = likeness**0.5 * shared[families] + (1 - likeness) ** 0.5 * own
    y = shared[families, 0] + 0.3 * own[:, 0]
    table = pd.DataFrame({"y": y, "other": y + own[:, 0], "class": y > 0})
    table["family"] = [label.format(each) for each in families]
    return Dataset(values[:, 1:], table.set_axis([ids.format(i) for i in range(len(y))]))


def changed(data, **columns):
    return replace(data, table=data.table.assign(**columns).dropna(axis=1, how="all"))


@cache
def model(group="family", outcome="y", label="F{}"):
    old = people(range(N), 1, "sub-{}_ses-1", label)
    return train(evaluate(RidgeCPM(), old, outcome, design=quick(group=group)))


@pytest.mark.parametrize("how", ["declared", "not declared", "another title", "vouched for"])
def test_the_scores_are_those_of_the_unrelated_people_alone(how):
    new, group = people([*range(6), *range(N, N + 20)], 2, label=NAMED, likeness=0), None
    if how == "another title":
        new, group = changed(new, kin=new.table.family, family=None), "kin"
    fitted, design = model(label=NAMED), quick(group="family" if how == "declared" else group)
    both, alone = (
        predict(fitted, each, related="other", design=design, independent=how == "vouched for")
        for each in (new, new.without({"": np.arange(26) < 6}))
    )
    pd.testing.assert_frame_equal(both.scores, alone.scores)
    pd.testing.assert_frame_equal(both.correlations, alone.correlations)
    assert (both.predictions.flag == RELATIVE).tolist() == [True] * 6 + [False] * 20
    assert (both.n_scored, both.n_unusual, both.predictions.predicted.count()) == (20, 0, 26)
    assert "6 people who had a relative" in prediction_page(both, both.origin).html()


@pytest.mark.parametrize(("outcome", "likeness"), [("y", 0), ("class", 0.5)])
def test_the_same_numbers_mean_relatives_if_outcomes_or_scans_go_together(outcome, likeness):
    twins = people(range(N), 2, likeness=likeness)
    result = predict(model(outcome=outcome), twins, independent=True)
    assert (result.scores.empty, set(result.predictions.flag)) == (True, {RELATIVE})


def test_unrelated_cohorts_may_number_their_families_alike():
    results = []
    for start in range(N, 260, 20):
        new = changed(people(range(start, start + 40), start), family=[f"F{i}" for i in range(40)])
        results.append(predict(model(), new, design=quick()))
        assert RELATIVE not in set(results[-1].predictions.flag)
    assert sum(each.n_scored == 40 for each in results) >= 8  # 1 in 20 is asked to vouch


@pytest.mark.parametrize("lacking", ["folder", "new groups", "some new groups", "old groups"])
def test_what_cannot_be_checked_gets_no_figure_until_someone_vouches(lacking):
    fitted, new = model(), people(range(N, N + 20), 2)
    if lacking.endswith("new groups"):
        new = changed(new, family=new.table.family[1:] if "some" in lacking else None)
    else:
        known = None if lacking == "folder" else fitted.known_people.assign(group=None)
        fitted = replace(fitted, known_people=known)
    result, vouched = (
        predict(fitted, new, related="other", design=quick(), independent=each)
        for each in (False, True)
    )
    pd.testing.assert_frame_equal(result.predictions, vouched.predictions)
    assert all(each.empty for each in (result.scores, result.correlations, result.adjusted))
    assert (result.n_scored, vouched.n_scored, vouched.withheld) == (0, 20, None)
    assert REMEDY in result.withheld
    page = prediction_page(result, result.origin)
    assert (page.supported, page.remarks[0]) == (False, result.withheld)
    assert (result.verdict.finding, codes(headlines(result))[0]) == (
        "untested",
        "no_verdict_on_people",
    )
    assert "assumed_independent" in codes(prediction_page(vouched, vouched.origin).remarks)
    with pytest.raises(InputError, match=REMEDY):
        recalibrate(fitted, new, design=quick())
    assert predict(fitted, changed(new, y=None)).withheld is None


def test_a_split_that_names_its_families_only_in_the_second_half_is_not_trusted():
    new, design = people(range(20), 2, likeness=0), quick(group="family")
    assert predict(model(None), new, design=design).withheld is None
    split = replace(new, excluded=dict.fromkeys(model(None).known_people.index, "half"))
    assert "training_groups_unknown" in predict(model(None), split, design=design).withheld.codes


@pytest.mark.parametrize("outcome", ["y", "class"])
def test_another_session_of_the_training_people_is_recognised(outcome):
    result = predict(model(None, outcome), people(range(30), 2, "sub-{}_ses-2"), independent=True)
    assert set(result.predictions.flag) == {TRAINED}


def test_second_scans_under_other_ids_are_left_out():
    new = people([*range(30), *range(N, N + 30)], 2)
    assert "scans_pair_off" in predict(model(None), new).withheld.codes
    found = predict(model(None), new, design=quick(), independent=True).predictions.flag == RELATIVE
    assert (found[:30].sum() >= 25, found[30:].sum() <= 4) == (True, True)


@pytest.mark.parametrize("sign", ["the model's column", "id", "scan"])
def test_someone_who_appears_twice_among_the_new_people_counts_once(sign):
    new = people(np.repeat(range(N, N + 30), 2), 2, likeness=0.7 if sign == "scan" else 0)
    if sign == "id":
        ids = [f"P{i // 2}_run-{i % 2}" for i in range(60)]
        new = replace(new, table=new.table.set_axis(ids))
    fitted = model() if "column" in sign else model(None)
    found, declared = (predict(fitted, new, design=quick(group=g)) for g in (None, "family"))
    pd.testing.assert_frame_equal(found.scores, declared.scores)
    assert ("groups_as_in_training" if "column" in sign else "ids_stand_for_fewer") in codes(
        found.notes
    )


def test_the_command_reads_the_groups_from_the_folder_and_not_from_the_model(tmp_path, capsys):
    table, _ = write_data(tmp_path)
    table["family"] = [f"kin{n}" for n in [*range(16), 0, 1, 2, *range(16, 21)]]
    table.assign(half=[1] * 16 + [2] * 8).to_csv(tmp_path / "people.csv", index=False)
    first = 'group = "family"\ninclude = ["half == 1"]'
    study = write_study(tmp_path, REST, first, rest=QUICK + 'models = ["ridge-cpm"]\n')
    out = tmp_path / "out"
    assert main(["run", str(study), "--out", str(out)]) == 0
    assert b"kin1" not in np.load(out / "model.npz")["header"].tobytes()

    def predicted(folder, line=""):
        study = write_study(tmp_path, REST, f'include = ["half == 2"]\n{line}')
        words = [str(folder / "model.npz"), str(study), "--out", str(tmp_path / "new")]
        assert main(["predict", *words, "--overwrite"]) == 0
        return load_results(tmp_path / "new")

    assert predicted(out, REMEDY).n_scored == 5
    shutil.copy(out / "model.npz", tmp_path)
    assert predicted(tmp_path).withheld
    assert REMEDY in " ".join(capsys.readouterr().out.split())

    # As a folder of format 3, whose settings alone tell of its groups.
    old = pd.read_csv(out / "people.tsv", sep="\t").drop(columns=["group", "scan_signs"])
    old.to_csv(out / "people.tsv", sep="\t", index=False, na_rep="n/a")
    assert "training_groups_unknown" in predicted(out).withheld.codes

    # As the folder of another study of as many people.
    scores = pd.read_csv(out / "scores.tsv", sep="\t")
    scores.assign(value=scores.value + 0.01).to_csv(out / "scores.tsv", sep="\t", index=False)
    assert load_model(out / "model.npz").known_people is None


def test_the_verdict_for_two_classes_is_that_of_the_auc_which_it_shows():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(80) < 40, np.arange(200) < 10]
    X, table = rng.normal(size=(280, 20)) + 0.35 * y[:, None], pd.DataFrame({"y": y})
    fitted = train(evaluate(RidgeCPM(), Dataset(X[:80], table[:80]), "y", design=quick()))
    result = predict(fitted, Dataset(X[80:], table[80:]), design=quick())
    rows = result.scores.dropna(subset="value").drop_duplicates("metric").set_index("metric")
    figures = ["value", "low", "high"]
    assert rows.loc["auc_lead", figures].tolist() == (rows.loc["auc", figures] - 0.5).tolist()
    assert (rows.low["auc"] > 0.5, rows.value["r2"] < 0, is_confirmed(result)) == (True,) * 3
    assert "ranks_but_miscalibrated" in result.verdict.headline.codes
    assert result.verdict.finding == "supported"
    assert not is_confirmed(replace(result, tested=None))  # as a folder of format 3 reopens


def test_two_people_of_a_class_who_rank_alike_by_luck_prove_nothing():
    new = people(range(N, N + 60), 2)
    order = np.argsort(np.argsort(model(None, "class").predict(new)))
    new = changed(new, **{"class": np.isin(order, [47, 48])})
    result = predict(model(None, "class"), new, design=quick())
    (auc,) = result.scores.query("model == 'RidgeCPM' and metric == 'auc'").itertuples()
    assert (auc.value, auc.low < 0.5, is_confirmed(result)) == (pytest.approx(47 / 58), True, False)
