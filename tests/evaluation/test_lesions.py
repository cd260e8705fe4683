import gc
from dataclasses import replace

import numpy as np
import pytest
from cohorts import quick, row
from lesion_cohorts import NETWORKS, SPACE, among, edges, planted
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from prognome import EdgeSpace, InputError, RidgeCPM, Runner, StackedRidge, TableSpace, evaluate
from prognome.data import subsets
from prognome.engine.problem import Problem
from prognome.stats.nulls import holm
from prognome.tables.lesions.plan import LesionPlan
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import codes


def run(data, target="score", model=None, **settings):
    design = quick(**{"folds": 3, "lesions": "network", **settings})
    return evaluate(model or StackedRidge(), data, target, design=design, runner=Runner(1))


def rows(result):
    return result.lesions.set_index(["task", "part", "kind"])


def of_nodes(data, kept):
    """The study as it would be had the other nodes never been measured."""
    spaces = {"rest": EdgeSpace(int(kept.sum()))}
    return replace(data, X=np.asfortranarray(data.X[:, among(kept)]), spaces=spaces)


def plan_of(data, model=None, **settings):
    models, design = {"model": model or StackedRidge()}, quick(**settings)
    return LesionPlan.of(Problem.of(models, data, MeasureTarget("score"), None, design))


def labelled(labels):
    space = replace(SPACE, nodes=SPACE.nodes.assign(lobe=labels))
    return replace(planted(), spaces={"rest": space})


@pytest.mark.parametrize(
    ("target", "model", "confounds"),
    [
        ("aged", StackedRidge(), ["age"]),
        ("ill", StackedRidge(), []),
        ("score", RidgeCPM(), []),
        ("ill", Ridge(), ["age"]),
    ],
)
def test_a_lesion_is_the_study_of_the_nodes_that_stay(target, model, confounds):
    data, settings = planted(), {"confounds": confounds, "repeats": 2}
    data.X[:4, ~among(np.arange(18) != 3)] = np.nan  # a dead node of network A
    result = run(data, target, model, **settings)
    for kind, kept in {"only": NETWORKS == "A", "without": NETWORKS != "A"}.items():
        alone = run(of_nodes(data, kept), target, model, **settings, lesions=False)
        found = rows(result).loc["rest", "A", kind]
        assert found.r2 == pytest.approx(row(alone).value, abs=1e-5)
        assert found.change == pytest.approx(row(alone).value - row(result).value, abs=1e-5)
        if confounds:
            assert found.r2_added == pytest.approx(row(alone, "r2_added").value, abs=1e-5)


def test_a_planted_network_is_found_and_no_other():
    result = run(planted(100), permutations=99)
    table = rows(result).loc["rest"]
    assert table.index[table["p_familywise"] <= 0.05].tolist() == [("A", "only"), ("A", "without")]
    assert table.loc["A", "without"].high < 0
    assert (table["p_familywise"] >= np.minimum(2 * table["p"], 1)).all()
    by_size = table["p_size"].dropna().droplevel("kind")
    assert by_size["A"] == 1 / 50
    assert (by_size[["B", "C"]] > 0.2).all()
    assert "losses_tested" in codes(result.methods[-1])


def test_a_large_network_that_wins_by_size_alone_is_told_apart():
    rng, data = np.random.default_rng(3), planted(100)
    X = edges(rng, data.table["score"].to_numpy()) + 0.04 * data.table[["score"]].to_numpy()
    largest = rows(run(replace(data, X=X), permutations=39)).loc["rest", "C", "only"]
    assert largest.p_familywise <= 0.05 < largest.p_size


def test_the_tests_are_those_of_a_study_of_the_part_and_a_doubled_jackknife():
    data = planted()
    result = run(data, "noise", permutations=39)
    alone = run(of_nodes(data, NETWORKS == "B"), "noise", permutations=39, lesions=False)
    assert rows(result).p["rest", "B", "only"] == row(alone).p
    rest = run(of_nodes(data, NETWORKS != "B"), "noise", lesions=False)
    y = data.table["noise"].to_numpy()
    whole, lesioned = (each.predictions["predicted"].to_numpy()[:60] for each in (result, rest))
    gains = (y - whole) ** 2 - (y - lesioned) ** 2
    left_out = [np.delete(gains, n).mean() / np.delete(y, n).var() for n in range(60)]
    t = gains.mean() / y.var() / np.sqrt(2 * 59 * np.var(left_out))
    assert rows(result).p["rest", "B", "without"] == pytest.approx(stats.t.cdf(t, 59), abs=1e-3)


def test_models_that_learn_nothing_get_intervals_for_the_noise_that_they_might_have_learned():
    table = run(planted(), "noise", Ridge(alpha=1e12)).lesions
    # A slope that is fitted to noise loses its own square in R² among new people. Each has two.
    x, y = np.random.default_rng(0).normal(size=(2, 2, 2, 10_000, 60))
    first, second = np.square((x * y).sum(axis=-1) / (x * x).sum(axis=-1)).sum(axis=0)
    reach = stats.t.ppf(0.975, 59) * np.std(first - second) * (1 - table["r2"])
    assert_allclose(table["change"], 0, atol=1e-6)
    assert_allclose(table["high"], reach, rtol=0.1)
    assert_allclose(table["low"], -reach, rtol=0.1)


def test_holm_on_a_worked_example():
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_outcomes_share_subsets_and_one_correction_and_no_subset_is_kept(monkeypatch):
    data, made, make = planted(), [], subsets.SubsetFeatures.__init__
    data.table.loc[data.ids[:9], "noise"] = np.nan
    monkeypatch.setattr(LesionPlan, "networks_alone", [])  # random nodes only take time here
    alone = run(data, permutations=39).lesions
    monkeypatch.setattr(
        subsets.SubsetFeatures, "__init__", lambda *given: made.append(given[2]) or make(*given)
    )
    result = run(data, ["score", "noise"], permutations=39)
    both = result["score"].lesions
    assert_frame_equal(both.drop(columns="p_familywise"), alone.drop(columns="p_familywise"))
    least = alone["p"].where(alone["kind"] == "without").idxmin()
    assert both["p_familywise"][least] == pytest.approx(2 * alone["p_familywise"][least])
    assert made.count(plan_of(data, lesions="network").lesions[-1].subset) == 1
    gc.collect()
    assert not any(type(each) is subsets.SubsetFeatures for each in gc.get_objects())


def test_several_tasks_are_lesioned_by_default_and_no_subset_is_fitted_twice():
    data = planted(tasks=("rest", "nback"))
    volumes = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    table = TableSpace(["left", "right"])
    three = replace(data, X=np.hstack([volumes, data.X]), spaces={"size": table, **data.spaces})
    found = rows(run(three, lesions=None))
    assert len(found) == 6
    assert found.r2["size", "all", "without"] == pytest.approx(row(run(data, lesions=False)).value)
    nback = replace(data, X=data.X[:, SPACE.size :], spaces={"nback": SPACE})
    expected = row(run(nback, lesions=False)).value
    assert found.r2["nback", "all", "only"] == pytest.approx(expected, abs=1e-6)
    assert plan_of(data).further_subsets == []
    assert run(data, lesions=False).lesions.empty
    assert run(nback, lesions=None).lesions.empty


def test_a_missing_scan_is_still_filled_from_a_task_that_lost_a_network():
    data = planted(120, tasks=("rest", "nback"))
    data.X[:, SPACE.size :] = data.X[:, : SPACE.size]
    data.X[::3, : SPACE.size] = data.X[1::3, SPACE.size :] = np.nan
    changes = rows(run(data, model=Ridge())).change
    assert changes["rest", "B", "without"] == pytest.approx(0, abs=0.02)
    assert changes["rest", "A", "without"] < -0.1


def test_slow_models_get_fewer_permutations_unless_lesions_were_asked_for():
    data = planted(tasks=("rest", "nback"))
    counts = [
        plan_of(data, model, permutations=count, lesions=asked).n_permutations
        for model, count, asked in [
            (StackedRidge(), None, None),
            (StackedRidge(), 4999, None),
            (RidgeCPM(), None, None),
            (RidgeCPM(), None, True),
        ]
    ]
    assert counts == [199, 999, 49, 199]


def test_a_model_that_may_count_on_its_columns_is_not_lesioned_unasked():
    data, fixed = planted(tasks=("rest", "nback")), StackedRidge()
    last = make_column_transformer(("passthrough", [2 * SPACE.size - 1]))
    result = run(data, model=make_pipeline(last, Ridge()), lesions=None)
    assert result.lesions.empty
    assert "tasks_not_tried" in codes(result.notes)
    fixed.names_features = True
    assert not plan_of(data, fixed).lesions
    with pytest.raises(InputError, match="has fixed features"):
        plan_of(data, fixed, lesions="network")


def test_small_networks_and_nodes_without_one_follow_their_rules():
    plan = plan_of(labelled([1.0] * 9 + [2] * 2 + [10] * 4 + [None] * 3), lesions="Lobe")
    kept = {(each.part, each.kind): len(each.subset.pieces[0].nodes) for each in plan.lesions}
    assert list(kept.items()) == [
        (("1", "only"), 9),
        (("1", "without"), 9),
        (("2", "without"), 16),
        (("10", "only"), 4),
        (("10", "without"), 14),
    ]
    assert codes(plan.notes)[:2] == ["networks_too_small", "nodes_in_no_network"]
    assert ": 2." in plan.notes[0] and "3 of the 18" in plan.notes[1]


def test_too_few_people_get_no_test_of_a_loss():
    result = run(planted(30), "noise", permutations=19)
    assert result.lesions.groupby("kind")["p_familywise"].count().tolist() == [3, 0]
    assert any("lesions_unjudged" in codes([note]) and "40 people" in note for note in result.notes)


@pytest.mark.parametrize(
    ("data", "asked", "message"),
    [
        (planted(), "netwrk", "Did you mean 'network'"),
        (planted(), "node", "does not divide the nodes"),
        (planted(), True, "does not have several"),
        (planted(), ["network"], "one column of the node table"),
        (labelled("frontal"), "lobe", "does not divide the nodes"),
        (labelled(["DMN", "dmn", "FP"] * 6), "lobe", "several ways: DMN, dmn"),
        (of_nodes(planted(), NETWORKS != "A"), "network", "this study has none"),
    ],
)
def test_mistakes_are_named(data, asked, message):
    with pytest.raises(InputError, match=message):
        run(data, lesions=asked)
