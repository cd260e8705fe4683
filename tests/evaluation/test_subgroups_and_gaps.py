import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score

from prognome import InputError, MeasureTarget, RidgeCPM, evaluate
from prognome.engine.problem import Problem
from prognome.tables.people import compare_missing
from prognome.tables.subgroups import levels

TARGET = MeasureTarget("a", ["b"])


def test_each_level_is_scored_as_scikit_learn_would():
    data = cohort(90, sex=np.resize(["f", "m", None], 90), site=np.arange(90) % 2)
    design = quick(repeats=2, intervals=True, subgroups=["sex"], permute_within="site")
    result = evaluate({"ridge": RidgeCPM()}, data, TARGET, design=design)
    table = result.subgroups.query("model == 'ridge'").set_index(["column", "level", "metric"])
    people = result.predictions.query("model == 'ridge'").join(data.table, on="participant_id")
    assert set(table.index.droplevel(2)) == {
        *(("sex", level) for level in ("f", "m", "not recorded")),
        *(("site", level) for level in "01"),
    }
    for sex, own in people.fillna({"sex": "not recorded"}).groupby("sex"):
        for metric, score in (("r2", r2_score), ("mae", mean_absolute_error)):
            expected = np.mean(
                [score(one.observed, one.predicted) for _, one in own.groupby("repeat")]
            )
            found = table.loc["sex", sex, metric]
            assert found.value == pytest.approx(expected)
            assert found.low < found.value < found.high
            assert found.people == len(own) / 2
    slopes = [np.polyfit(one.predicted, one.observed, 1)[0] for _, one in people.groupby("repeat")]
    assert result.calibration.value[0] == pytest.approx(np.mean(slopes))


def test_a_quantity_is_cut_into_thirds_and_too_many_levels_are_refused():
    thirds = levels(pd.Series([9.5, 1, 2, 3, 4, 5, 6, 7, 8, np.nan]))
    assert thirds.value_counts(sort=False).to_dict() == {
        "1 to 3": 3,
        "4 to 6": 3,
        "7 to 9.5": 3,
        "not recorded": 1,
    }
    assert levels(20200101 + 37.0 * pd.Series(range(24))).value_counts().tolist() == [8, 8, 8]
    assert list(levels(pd.Series(["s10", 2.5, "s2"])).cat.categories) == ["2.5", "s2", "s10"]
    data = cohort(70, name=[f"person {number}" for number in range(70)])
    with pytest.raises(InputError, match="70 values; the limit is 60"):
        evaluate(RidgeCPM(), data, TARGET, design=quick(subgroups=["name"]))


def gaps(data):
    design = quick(subgroups=["age", "site"])
    return compare_missing(Problem.of({"ridge": RidgeCPM()}, data, TARGET, None, design))


def with_traits(seed):
    rng = np.random.default_rng(seed)
    return cohort(100, seed=seed, age=rng.normal(size=100), site=rng.choice(list("xyz"), 100))


def test_gaps_that_follow_age_and_site_are_found():
    data = with_traits(0)
    table, lacks = data.table, data.table.a.isna()
    table.loc[lacks, "age"] += 1.5
    table.loc[lacks, "site"] = "x"
    found = gaps(data).query("gap == 'the outcome'").set_index("trait")
    assert set(found.index[found.q < 0.05]) == {"age", "site"}
    welch = stats.ttest_ind(table.age[lacks], table.age[~lacks], equal_var=False)
    assert found.p["age"] == pytest.approx(welch.pvalue)
    assert found.with_gap["average edge value of rest"] == pytest.approx(
        data.X[lacks].mean(), abs=1e-6
    )


def test_random_gaps_are_seldom_said_to_differ():
    alarms = sum((gaps(with_traits(seed)).q <= 0.05).any() for seed in range(60))
    assert alarms <= stats.binom.ppf(0.99, 60, 0.05)
