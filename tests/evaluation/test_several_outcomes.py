import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from prognome import ChangeTarget, InputError, StackedRidge, evaluate, plotting, train
from prognome.models.linear import kernel_ridge
from prognome.stats.nulls import p_values


def people(n=60):
    rng = np.random.default_rng(1)
    data = cohort(n, noise=rng.normal(size=n), age=rng.normal(size=n), site=np.arange(n) % 3)
    data.table["ill"] = np.where(data.table["post"] - data.table["pre"] > -10, "yes", "no")
    data.table["copy"] = 2 * data.table["noise"]
    return data


@pytest.mark.parametrize("confounds", [(), ("age",)])
def test_each_outcome_gets_what_it_would_get_alone(confounds):
    data, design = people(), quick(permutations=19, intervals=True, confounds=confounds)
    targets = ["noise", "ill", "a", ChangeTarget("pre", "post")]
    result = evaluate(StackedRidge(), data, targets, design=design)
    assert result.summary["people"].tolist() == [60, 60, data.table["a"].count(), 60]
    for together, target in zip(result, targets, strict=True):
        alone = evaluate(StackedRidge(), data, target, design=design)
        assert_frame_equal(together.scores, alone.scores, atol=1e-6)
        assert_frame_equal(together.predictions, alone.predictions, atol=1e-5)
    assert result.scores["target"].unique().tolist() == ["noise", "ill = yes", "a", "post − pre"]
    assert result["post"].target == result[3].target


def test_outcomes_on_the_same_people_share_their_decompositions(monkeypatch):
    calls, eigen = [], kernel_ridge.eigen
    monkeypatch.setattr(kernel_ridge, "eigen", lambda matrix: calls.append(1) or eigen(matrix))
    evaluate(StackedRidge(), people(), "noise", design=quick())
    alone = len(calls)
    evaluate(StackedRidge(), people(), ["noise", "age", "ill"], design=quick())
    assert len(calls) == 2 * alone


def test_a_copy_of_an_outcome_costs_no_correction_and_an_unrelated_one_does():
    design = quick(permutations=199)
    twins = evaluate(StackedRidge(), people(), ["noise", "copy"], design=design).summary
    assert_allclose(twins["p_familywise"], twins["p"], atol=0.011)
    others = evaluate(StackedRidge(), people(), ["noise", "age", "pre", "a"], design=design).summary
    least = others["p"][:3].idxmin()
    assert others["p_familywise"][least] > min(1.5 * others["p"][least], 0.9)
    assert others["finding"].tolist() == ["not supported"] * 3 + ["supported"]
    ordered = np.sort(others["p"])
    by_hand = np.minimum.accumulate((ordered * 4 / np.arange(1, 5))[::-1])[::-1]
    assert_allclose(np.sort(others["p_fdr"]), by_hand)


def test_a_finding_must_survive_the_correction(monkeypatch):
    def harsh(statistics, tolerance):
        p, _ = p_values(statistics, tolerance)
        return p, 0 * p + 0.2

    monkeypatch.setattr("prognome.inference.significance.p_values", harsh)
    first = evaluate(StackedRidge(), people(), ["a", "noise"], design=quick(permutations=39))[0]
    assert first.scores["p"][0] <= 0.05
    assert first.verdict.finding == "not supported"
    assert "not_after_correction" in first.verdict.headline.codes


def test_among_many_tests_a_strong_effect_stands_and_noise_does_not():
    rng = np.random.default_rng(0)
    studies = rng.exponential(size=(400, 100, 60)) * rng.uniform(0.1, 10, 60)
    rejected = np.mean([p_values(each, 0)[1].min() <= 0.05 for each in studies])
    assert 0.025 <= rejected <= 0.08
    studies[0, 0, 7] = 1000
    assert p_values(studies[0], 0)[1][7] == 0.01


def test_arrays_and_column_names_give_the_same_result():
    data, design = people(), quick()
    named = evaluate(StackedRidge(), data, "noise", design=design).scores["value"]
    for y in (data.table["noise"], data.table["noise"].to_numpy(), list(data.table["noise"])):
        assert_allclose(evaluate(StackedRidge(), data.X, y, design=design).scores["value"], named)
    several = evaluate(StackedRidge(), data.X, data.table[["noise", "ill"]], design=design)
    assert [each.target.codes for each in several] == [[], ["ill"]]


def test_mistakes_are_named():
    data, y = people(), people().table["noise"]
    for given, target, message in [
        (data, ["a", "a"], "more than once"),
        (data, ["a", "agee"], "no column 'agee'"),
        (data, y.to_numpy(), "a column of its table"),
        (data.X, "noise", "the scores themselves"),
        (data.X, y[1:], "a row for each"),
        (pd.DataFrame(data.X, data.ids), y[::-1], "another order"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(StackedRidge(), given, target, design=quick())
    with pytest.raises(InputError, match="Choose it first"):
        train(evaluate(StackedRidge(), data, ["a", "b"], design=quick()))


def test_one_outcome_is_never_taken_for_another():
    data = people()
    data.table["tall"] = data.table["age"] > 0
    changes = [ChangeTarget("pre", "post"), ChangeTarget("age", "post")]
    result = evaluate(StackedRidge(), data, ["ill", "tall", *changes], design=quick())
    assert result[np.int64(3)].target == result["post − age"].target
    with pytest.raises(InputError, match="is in several outcomes"):
        result["post"]
    with pytest.raises(InputError, match="Choose one first"):
        plotting.plot_roc(result)
    with pytest.raises(InputError, match="no summed-edge model"):
        plotting.plot_strengths(result[0])
