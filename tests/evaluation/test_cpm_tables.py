from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, punch, quick, row
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prognome import CPM, EdgeSpace, InputError, LatentTarget, RidgeCPM, evaluate
from prognome.engine.fit import Detail
from prognome.engine.fold_result import from_bytes, to_bytes
from prognome.engine.folds import make_folds
from prognome.engine.run import learn_outcomes
from prognome.results import strongest
from prognome.results.records import Importance
from prognome.stats.metrics import accuracy, sum_over_people, sum_without_each, with_rho
from prognome.storage.brain_files import brain_files
from prognome.text.notes import codes

SPACE = EdgeSpace(15)


def rho(observed, predicted, total=sum_over_people):
    return with_rho(accuracy(observed, predicted, total), observed, predicted, total)["rho"]


def signed_cohort(n=60, space=SPACE):
    """Twenty edges rise with the score and twenty fall, which is far more than 5% of them."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, space.size)), rng.normal(size=n)
    X[:, :40] += y[:, None] * np.tile([0.5, -0.5], 20)
    return dataset(X, {"rest": space}, y=y, age=rng.normal(size=n))


@pytest.fixture(scope="module")
def result():
    models = {"cpm": CPM(), "tuned": RidgeCPM(), "empty": CPM(1e-30), "same": CPM(0.01)}
    design = quick(folds=3, repeats=3, permutations=19, permute="primary", intervals=True)
    return evaluate(models, signed_cohort(), "y", design=design)


def test_rho_is_scipys_with_ties_and_people_who_are_not_scored():
    rng = np.random.default_rng(0)
    observed = punch(rng.integers(6, size=(3, 1, 40)).astype(float), 0.2, rng)
    predicted = (observed + rng.normal(size=(3, 2, 40))).round()
    found = rho(observed, predicted)
    for at in np.ndindex(3, 2):
        expected = stats.spearmanr(observed[at[0], 0], predicted[at], nan_policy="omit").statistic
        assert found[at] == pytest.approx(expected, abs=1e-12)
    assert np.isnan(rho(np.arange(9.0), np.ones(9)))
    assert np.isnan(rho(np.arange(9.0), np.r_[np.nan, np.arange(8.0)]))


def test_the_jackknife_of_rho_follows_ranking_afresh():
    rng = np.random.default_rng(0)
    observed = rng.normal(size=200).round(1)
    predicted, groups = observed + 0.7 * rng.normal(size=200), np.arange(200) // 2
    observed[::9] = np.nan
    exact = [rho(observed[groups != each], predicted[groups != each]) for each in range(100)]
    errors = rho(observed, predicted, sum_without_each(groups)) - exact
    assert np.abs(errors).max() < 0.1 * np.std(exact)


def test_each_repeat_is_scored_from_its_own_predictions(result):
    table = result.repeats.set_index(["model", "metric", "repeat"]).value
    for repeat, people in result.predictions.query("model == 'cpm'").groupby("repeat"):
        expected = stats.spearmanr(people.observed, people.predicted).statistic
        assert table["cpm", "rho", repeat] == pytest.approx(expected)
    means = result.repeats.groupby(["model", "metric"]).value.mean()
    assert_allclose(means, result.scores.set_index(["model", "metric"]).value[means.index])
    found = row(result, "rho")
    assert 0.5 < found.low < found.value < found.high < 1
    assert found.p == 0.05


def test_a_difference_is_significant_just_when_its_interval_leaves_out_zero(result):
    table = result.differences
    assert table.p.between(0, 1).all()
    assert_array_equal(table.p < 0.05, (table.low > 0) | (table.high < 0))
    p = table.query("model == 'cpm' and metric == 'r2'").set_index("other_model").p
    assert p["empty"] < 0.01
    assert p["same"] == 1


def test_the_p_of_a_difference_agrees_with_its_interval(result):
    found = result.differences.dropna(subset="p")
    leaves_out_zero = (found["low"] > 0) | (found["high"] < 0)
    assert 0 < leaves_out_zero.sum() < len(found)
    assert leaves_out_zero.equals(found["p"] < 0.05)


def test_strengths_are_sums_over_the_edges_that_the_persons_fold_selected(result):
    data, people = signed_cohort(), result.strengths.query("model == 'cpm' and repeat == 2")
    folds = result.predictions.query("model == 'cpm' and repeat == 2").fold.to_numpy()
    assert sorted(people.participant_id) == data.ids.tolist()
    for fold, rows in people.groupby("fold"):
        test = folds == fold
        r, p = stats.pearsonr(data.X[~test].astype(float), data.table.y.to_numpy()[~test, None])
        assert rows.participant_id.tolist() == data.ids[test].tolist()
        for name, edges in {
            "positive": (p <= 0.01) & (r > 0),
            "negative": (p <= 0.01) & (r < 0),
        }.items():
            assert_allclose(rows[name], data.X[test][:, edges].sum(axis=1), atol=1e-5)
            assert (rows[f"n_{name}"] == edges.sum()).all()
    assert "tuned" not in set(result.strengths.model)


def test_the_threshold_of_each_fold_is_the_one_that_tuning_chose(result):
    data, table = signed_cohort(), result.selection.query("model == 'tuned'")
    assert len(table) == 9
    for fold in table.itertuples():
        rows = result.predictions.query(f"model == 'tuned' and repeat == {fold.repeat}")
        train = rows.fold.to_numpy() != fold.fold
        model = RidgeCPM().fit(data.X[train], data.table.y[train])
        assert (fold.threshold, fold.n_selected) == (model.threshold_, model.support_.sum())
        assert fold.penalty == pytest.approx(model.alpha_, rel=1e-4)


def test_a_kept_fold_has_its_choices_and_strengths(result):
    problem = result.problem
    fold = make_folds(problem, "folds", 0)[0]
    (fresh,) = learn_outcomes(problem, [fold], problem.battery[None], Detail.PATTERNS, None)
    (stored,) = from_bytes(to_bytes([fresh]))
    assert_array_equal(stored.predicted, fresh.predicted)
    kept = stored.explanations
    assert kept["tuned"].choices == fresh.explanations["tuned"].choices != {}
    assert_array_equal(
        kept["cpm"].strengths["negative"], fresh.explanations["cpm"].strengths["negative"]
    )


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_the_exported_files_are_the_whole_consensus_network(tmp_path, share):
    places = np.arange(45.0).reshape(15, 3) - 20.5
    nodes = pd.DataFrame(places, columns=list("xyz")).assign(
        node=["Left #1 pole", "語", "", *"abcdefghijkl"], network=np.resize(["b", "a"], 15)
    )
    data, design = signed_cohort(space=EdgeSpace(15, nodes)), quick(folds=4, consensus=share)
    result = evaluate({"cpm": CPM(), "ridge": RidgeCPM(0.01)}, data, "y", design=design)
    for name, write in brain_files(result).items():
        write(tmp_path / name)
    folds, y = result.predictions.fold.to_numpy()[:60], data.table.y.to_numpy()
    tests = [stats.pearsonr(data.X[folds != f], y[folds != f, None]) for f in range(1, 5)]
    agreed = np.mean([np.sign(r) * (p <= 0.01) for r, p in tests], axis=0)
    expected = np.sign(agreed) * (np.abs(agreed) >= share)
    assert np.count_nonzero(expected) > 10
    for model in ("cpm", "ridge"):
        start = f"{tmp_path}/task-rest_model-{model}_"
        signed = np.loadtxt(f"{start}network.edge")
        assert_array_equal(signed[SPACE.ends], expected)
        for name, sign in strongest.SIGNS.items():
            assert_array_equal(
                np.loadtxt(f"{start}{name}_edges.csv", delimiter=","), signed == sign
            )
    hubs = strongest.hubs(SPACE, result.importance["ridge"])
    assert hubs.positive.sum() == 2 * (expected > 0).sum()
    # BrainNet Viewer takes six words at a time, whatever the lines.
    words = (tmp_path / "task-rest_model-ridge_network.node").read_text("ascii").split()
    table = np.reshape(words, (15, 6))
    colours, degrees = np.resize([1, 2], 15), np.abs(signed).sum(axis=1)
    assert_array_equal(table[:, :5].astype(float), np.column_stack([places, colours, degrees]))
    assert table[:4, 5].tolist() == ["Left.1.pole", ".", "-", "a"]
    assert any("consensus_defined" in codes([s]) and f"{share:.0%}" in s for s in result.methods[2])


def test_a_model_that_selects_nothing_exports_its_leading_edges():
    pattern = np.arange(400.0) * (-1) ** np.arange(400)
    importance = Importance({}, pattern, 0 * pattern, 0 * pattern, 0.0, 0.0)
    assert_array_equal(strongest.edge_signs(importance), np.sign(pattern) * (np.arange(400) >= 380))
    assert strongest.kind_of_edges(importance) == "strongest"


@pytest.mark.parametrize("share", [0, 50, True])
def test_consensus_is_a_share(share):
    with pytest.raises(InputError, match="consensus"):
        quick(consensus=share)


def test_a_latent_factors_networks_have_the_signs_of_the_reported_factor():
    data = cohort(missing=0)
    data.table["b"] *= -1
    target = replace(LatentTarget(["a", "b", "c"]), lead=1)
    fold = target.prepare(data.table[["a", "b", "c"]].to_numpy(), np.zeros((1, 3)), [None])[0]
    assert np.corrcoef(fold.train, data.table.b)[0, 1] > 0.8
