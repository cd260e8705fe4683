"""No two figures or sentences of a result may contradict each other."""

import numpy as np
import pytest
from cohorts import cohort, dataset, quick, row

from prognome import MeasureTarget, RidgeCPM, evaluate

A = MeasureTarget("a")


@pytest.mark.parametrize("seed", range(4))
def test_the_lead_over_the_mean_has_the_interval_of_r2(seed):
    data = cohort(50, signal=0.7, missing=0, seed=seed)
    result = evaluate(RidgeCPM(), data, A, design=quick(intervals=True))
    lead, r2 = result.leads().iloc[0], row(result)
    assert [lead.low, lead.high] == pytest.approx([r2.low, r2.high], abs=0.08)
    assert lead.high < 1.03
    in_mse = result.leads("mse").iloc[0]
    assert (in_mse.high < 0) == (lead.low > 0)


def test_added_r2_and_the_lead_over_its_comparator_are_one_figure():
    data = cohort(80, missing=0, age=np.linspace(0, 1, 80))
    data.table["a"] += 3 * data.table.age
    result = evaluate(
        RidgeCPM(), data, A, design=quick(intervals=True, repeats=2, confounds=["age"])
    )
    lead = result.leads().set_index("other_model").loc["confounds", ["value", "low", "high"]]
    assert row(result, "r2_added")[["value", "low", "high"]].tolist() == pytest.approx(
        lead.tolist()
    )


def test_a_test_that_cannot_reach_significance_makes_no_claim_either_way():
    verdict = evaluate(RidgeCPM(), cohort(signal=3), A, design=quick(permutations=10)).verdict
    assert verdict.finding == "untested"
    assert "too_few_permutations" in verdict.headline.codes and "0.091" in verdict.headline


def test_the_learning_curve_has_intervals_and_promises_nothing_on_noise():
    design = quick(intervals=True, learning_curve=True, permutations=19)

    def run(signal, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(160, 120))
        y = signal * X.sum(axis=1) + rng.normal(size=160)
        return evaluate(RidgeCPM(1.0), dataset(X, a=y), A, design=design)

    assert not any(run(0, seed).more_people_would_help for seed in range(4))
    result = run(1, 0)
    curve = result.learning_curve
    assert result.more_people_would_help
    assert ((curve.low < curve.value) & (curve.value < curve.high)).all()
    assert curve.iloc[-1][["low", "high"]].tolist() == row(result)[["low", "high"]].tolist()
