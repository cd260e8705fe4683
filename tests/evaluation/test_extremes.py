import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, quick, row

from prognome import (
    ChangeTarget,
    Dataset,
    InputError,
    MeasureTarget,
    RidgeCPM,
    evaluate,
    predict,
    train,
)
from prognome.checks.extremes import refuse_gross_scans, refuse_gross_values

A = MeasureTarget("a", ["b"])


def aged():
    return cohort(missing=0, age=np.random.default_rng(0).uniform(7, 60, 60).round(1))


@pytest.mark.parametrize(
    ("column", "role"),
    [("a", {}), ("b", {}), ("age", {"confounds": ["age"]}), ("age", {"predictors": ["age"]})],
)
def test_a_gross_value_stops_the_run_until_it_is_accepted(column, role):
    data = aged()
    data.table.loc["sub-007", column] = 1023
    with pytest.raises(InputError, match=f"'{column}' is 1023 for sub-007"):
        evaluate(RidgeCPM(), data, A, design=quick(**role))
    for accepted in (column, 1023):
        result = evaluate(RidgeCPM(), data, A, design=quick(accept_extremes=[accepted], **role))
        assert "sub-007" in set(result.predictions.participant_id)


@pytest.mark.parametrize(
    ("factor", "words"), [(100, r"\(1?\d\d\.?\d? times"), (0.01, r"\(0.0[01]")]
)
def test_a_scan_in_other_units_stops_the_run_until_it_is_accepted(factor, words):
    data = aged()
    data.X[7] *= factor
    with pytest.raises(InputError, match=f"'rest' are far .* for sub-007 {words}"):
        evaluate(RidgeCPM(), data, A, design=quick())
    assert np.isfinite(
        row(evaluate(RidgeCPM(), data, A, design=quick(accept_extremes=["rest"]))).value
    )


def test_a_gross_outcome_stops_a_validation():
    model, new = train(evaluate(RidgeCPM(), aged(), A, design=quick())), cohort(seed=1)
    new.table.loc["sub-003", "a"] = 1023
    with pytest.raises(InputError, match="'a' is 1023 for sub-003"):
        predict(model, new)
    assert predict(model, new, accept_extremes=["a"]).scores.value[0] < 0.05


@pytest.mark.parametrize("values", [[0, 1] * 28 + [9] * 4, [1, 2, 3] * 20])
def test_an_outcome_of_three_whole_values_stops_unless_it_is_a_quantity(values):
    data, target = cohort(y=values), MeasureTarget("y")
    with pytest.raises(InputError, match=r"'y' has just three values: \d \(2\d people\).* sub-0"):
        evaluate(RidgeCPM(), data, target, design=quick())
    declared = quick(quantities=["y"], accept_extremes=[9])
    assert np.isfinite(row(evaluate(RidgeCPM(), data, target, design=declared)).value)


@pytest.mark.parametrize("tail", [[1, 2, 2, 3, 5, 8, 14, 1023], [1] * 6 + [9, 9, 99, 99]])
def test_a_gross_value_is_found_where_most_people_score_zero(tail):
    data = cohort(y=[0] * (60 - len(tail)) + tail)
    with pytest.raises(InputError, match=f"{tail[-1]} for sub-059"):
        evaluate(RidgeCPM(), data, MeasureTarget("y"), design=quick(quantities=["y"]))


def test_a_gross_change_between_two_ordinary_scores_stops():
    data = aged()
    data.table["post"] = data.table.pre + data.table.a
    data.table.loc[data.table.pre.idxmax(), "post"] = data.table.post.min()
    with pytest.raises(InputError, match=f"'post − pre' is -.* for {data.table.pre.idxmax()}"):
        evaluate(RidgeCPM(), data, ChangeTarget("pre", "post"), design=quick())


def test_a_gross_scan_stops_a_validation_but_is_only_flagged_in_a_prediction():
    model, new = train(evaluate(RidgeCPM(), aged(), A, design=quick())), cohort(seed=1)
    new.X[3] *= 100
    with pytest.raises(InputError, match="usual size for sub-003"):
        predict(model, new)
    result = predict(model, Dataset(new.X, new.table[[]], new.spaces))
    assert result.predictions.flag.dropna().index.tolist() == [3]
    assert not any("As a group" in warning for warning in result.warnings)


def test_a_longer_scale_runs():
    result = evaluate(RidgeCPM(), cohort(y=[*range(10)] * 6), MeasureTarget("y"), design=quick())
    assert np.isfinite(row(result).value)


@pytest.mark.parametrize("draw", ["normal", "exponential", "poisson"])
def test_ordinary_and_skewed_scores_seldom_stop(draw):
    rng, stops = np.random.default_rng(0), 0
    for _ in range(300):
        try:
            refuse_gross_values(pd.DataFrame({"y": getattr(rng, draw)(size=40)}), ())
        except InputError:
            stops += 1
    assert stops <= 3


REAL_TABLES = [
    "connectomes/*/scores.csv",
    "connectomes/abide/phenotypes.csv",
    "connectomes/cnp/battery.csv",
    "*/*/participants.tsv",
    "*/*/lesion_load_*.csv",
    "maps/soop_stroke/scores.csv",
    "tables/*/*scores.csv",
    "tables/trials/[!r]*.csv",
]


def test_the_real_cohorts_pass(shared_data):
    paths = [path for pattern in REAL_TABLES for path in shared_data.glob(pattern)]
    assert len(paths) > 15
    for path in paths:
        table = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",").replace(-9999, np.nan)
        refuse_gross_values(table, ())
    for path in shared_data.glob("connectomes/*/connectomes_*.npz"):
        edges = np.load(path)["edges"]
        refuse_gross_scans(Dataset(edges, pd.DataFrame(index=range(len(edges)))), ())
