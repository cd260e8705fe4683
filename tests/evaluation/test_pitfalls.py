"""Inputs on which other tools have given flattering or broken answers."""

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, quick, row, small_models
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor

from prognome import (
    ChangeTarget,
    EdgeSpace,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
)
from prognome.checks.duplicates import duplicate_pairs
from prognome.data.faults import because
from prognome.text.notes import Note, codes

Y = MeasureTarget("y")


def noise(n, p=66, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=n)


def test_a_threshold_that_no_edge_passes_predicts_the_mean_and_is_not_significant():
    p_values = []
    for seed in range(20):
        X, y = noise(30, seed=seed)
        result = evaluate(RidgeCPM(1e-9), dataset(X, y=y), Y, design=quick(permutations=19))
        assert row(result).value == pytest.approx(row(result, model="mean").value)
        assert result.verdict.finding == "not supported"
        p_values.append(row(result).p)
    assert any("5 of 5" in note and Note("no_feature_passed") in note for note in result.notes)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.15


def test_exact_ties_give_p_one():
    X, y = noise(19)
    design = quick(folds="leave-one-out", permutations=39)
    result = evaluate(RidgeCPM(1e-9), dataset(X, y=y), Y, design=design)
    assert result.significance.query("metric != 'association'").p.tolist() == [1, 1, 1, 1, 1]


def test_leave_one_out_on_noise_is_scored_on_pooled_predictions():
    X, y = noise(19)
    result = evaluate(DummyRegressor(), dataset(X, y=y), Y, design=quick(folds="leave-one-out"))
    assert row(result).value == pytest.approx(1 - (19 / 18) ** 2)
    assert row(result, "r").value == pytest.approx(-1)
    assert np.isnan(row(result, "sqrt_r2").value)


@pytest.mark.parametrize("p", [10, 300])
@pytest.mark.parametrize("copy", ["exact", "noisy", "rescaled"])
def test_everyone_entered_twice_stops_the_run_unless_grouped(copy, p):
    if p == 10 and copy != "exact":
        p = 45
    X, y = noise(30, p)
    again = {"exact": X, "noisy": X + 0.1 * noise(30, p, seed=1)[0], "rescaled": 1.1 * X + 0.2}[
        copy
    ]
    data = dataset(np.vstack([X, again]), y=np.tile(y, 2), person=np.tile(np.arange(30), 2))
    with pytest.raises(InputError, match=r"same scan.*sub-000 and sub-030.*20 more"):
        evaluate(RidgeCPM(), data, Y, design=quick())
    assert row(evaluate(RidgeCPM(), data, Y, design=quick(group="person"))).value < 0.1


def test_a_rare_misfiled_scan_is_named_and_kept_in_one_fold():
    X, y = noise(500)
    X[17] = X[3]
    result = evaluate(RidgeCPM(), dataset(X, y=y), Y, design=quick(repeats=5))
    pair = result.predictions.query("participant_id in ('sub-003', 'sub-017')")
    assert (pair.groupby("repeat").fold.nunique() == 1).all()
    assert (
        "copies_kept_together" in result.notes[0].codes and "sub-003 and sub-017" in result.notes[0]
    )
    with pytest.raises(InputError, match="sub-003 and sub-017"):
        evaluate(RidgeCPM(), dataset(X[:400], y=y[:400]), Y, design=quick())


@pytest.mark.parametrize("n", [12, 19, 60])
@pytest.mark.parametrize("strength", [1, 3, 5])
def test_a_strong_factor_makes_no_duplicates(n, strength):
    for seed in range(40):
        X, y = noise(n, seed=seed)
        X[:, :30] += strength * y[:, None]
        assert not duplicate_pairs(X, np.arange(n), np.arange(66))


def test_people_who_are_merely_alike_are_not_duplicates():
    X, y = noise(200, 300)
    dominated = X + 10 * y[:, None] * noise(1, 300, seed=1)[0]
    assert row(evaluate(RidgeCPM(), dataset(dominated, y=y), Y, design=quick())).value > 0.9


@pytest.mark.parametrize("blank", [np.nan, 0])
def test_people_with_no_scan_are_counted_and_never_scored(blank):
    X, y = noise(60)
    X[:20] = blank
    result = evaluate(RidgeCPM(), dataset(X, y=y), Y, design=quick())
    assert result.predictions.participant_id.nunique() == 40
    assert (result.people.role == "left out: no usable scan").sum() == 20
    assert Note("people_excluded", count=20, because=because("no usable scan")) in result.notes


def test_units_of_the_edges_change_nothing():
    data = cohort(missing=0)
    plain, scaled = (
        evaluate(RidgeCPM(), dataset(data.X * factor, y=data.table.a.to_numpy()), Y, design=quick())
        for factor in (1, 1e-4)
    )
    assert_allclose(scaled.predictions.predicted, plain.predictions.predicted, atol=1e-4)


def test_an_infinite_value_is_named_by_person_and_edge():
    X, y = noise(30)
    X[7, 12] = -np.inf
    with pytest.raises(InputError, match=r"sub-007 .* the edge between nodes 2 and 4 of 'rest'"):
        evaluate(RidgeCPM(), dataset(X, {"rest": EdgeSpace(12)}, y=y), Y)


def test_23_people_in_10_folds_are_each_predicted_once_per_repeat():
    X, y = noise(23)
    result = evaluate(RidgeCPM(), dataset(X, y=y), Y, design=quick(folds=10, repeats=2))
    for _, repeat in result.predictions.query("model == 'RidgeCPM'").groupby("repeat"):
        assert repeat.participant_id.nunique() == len(repeat) == 23
        assert sorted(repeat.fold.value_counts()) == [2] * 7 + [3] * 3


def test_a_planted_edge_is_named_with_its_sign_and_frequency():
    nodes = pd.DataFrame(
        {"node": [f"region {i}" for i in range(20)], "network": ["a"] * 10 + ["b"] * 10}
    )
    space = EdgeSpace(20, nodes)
    X, y = noise(80, space.size)
    X[:, (space.ends[0] == 3) & (space.ends[1] == 17)] -= 2 * y[:, None]
    data = dataset(X, {"rest": space}, y=y)
    tables = evaluate(RidgeCPM(), data, Y, design=quick()).feature_tables()
    top = tables["edges"].iloc[0]
    assert (top.node_1, top.node_2, top.selected_frequency, top.sign_agreement) == (
        "region 3",
        "region 17",
        1,
        1,
    )
    assert top.pattern < -1.5
    assert set(tables["nodes"].node[:2]) == {"region 3", "region 17"}
    assert tables["networks"].iloc[0][["network_1", "network_2", "n_edges"]].tolist() == [
        "a",
        "b",
        100,
    ]


def test_a_score_seen_only_in_the_test_fold_leaves_the_target_in_place():
    data = cohort()
    data.table["rare"] = np.nan
    data.table.loc[data.table.a.first_valid_index(), "rare"] = 500.0
    target = MeasureTarget("a", ["rare", "b", "c"])
    result = evaluate(RidgeCPM(), data, target, imputers=["pca", "mean"], design=quick())
    assert row(result).value > 0.4
    assert any(
        "1 of 5" in note and Note("score_unused", name="rare") in note for note in result.notes
    )


def test_selection_on_shuffled_scores_finds_nothing():
    """Selecting once on everyone gives r near 0.6 here."""
    model, found = small_models()["rf-bs-bc"].set_params(n_selection_trees=300), []
    for seed in range(12):
        X, y = noise(19, 200, seed)
        found.append(
            row(evaluate(model, dataset(X, y=y), Y, design=quick(folds="leave-one-out")), "r").value
        )
    assert np.mean(found) < 0.1


@pytest.mark.slow
def test_a_brain_that_only_knows_the_baseline_earns_no_claim():
    significant = claims = 0
    for seed in range(80):
        X, before = noise(19, seed=seed)
        X[:, :30] += 3 * before[:, None]
        after = 0.3 * before + 0.3 * noise(19, seed=100 + seed)[1]
        data, design = dataset(X, pre=50 + before, post=50 + after), quick(folds=3, permutations=19)
        result = evaluate(
            RidgeCPM(), data, ChangeTarget("pre", "post", adjust_baseline=False), design=design
        )
        significant += row(result).p <= 0.05
        claims += result.verdict.finding == "supported"
    assert significant >= 72
    assert claims <= 8
    assert "no_control_arm" in codes(result.verdict.remarks)
    assert Note("small_sample", count=19) in result.verdict.remarks
