from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import dataset, quick, row

from prognome import (
    ChangeTarget,
    ClassTarget,
    InputError,
    RidgeCPM,
    Runner,
    Scenarios,
    StackedRidge,
    evaluate,
    plan,
)
from prognome.planning.pilot import Pilot
from prognome.planning.studies import OUTCOME, SIMULATED_BASELINE, Planting, Studies, signals
from prognome.text.notes import Note

DESIGN = quick(folds=3)
# The selecting member would take most of the time, and has its own tests.
DENSE = StackedRidge(threshold=1)


def people(n=60, p=50, seed=0, factors=3, **columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, factors)) @ rng.normal(size=(factors, p)) + rng.normal(size=(n, p))
    return dataset(X, age=rng.normal(size=n), site=np.resize(list("abc"), n), **columns)


def planned(pilot, design=DESIGN, target=None, **settings):
    scenarios = Scenarios(**{"cohorts": 1, **settings})
    return plan(pilot, scenarios, target=target, design=design, model=DENSE, runner=Runner(1))


@pytest.mark.parametrize(
    ("planting", "settings"),
    [
        (Planting(), {"intervals": True}),
        (Planting(), {"site": "site", "confounds": ["age"], "intervals": True}),
        (Planting(prevalence=0.4), {}),
        (Planting(has_baseline=True), {}),
    ],
)
def test_a_batch_of_studies_gives_what_evaluate_gives_for_each(planting, settings):
    rng, model = np.random.default_rng(1), StackedRidge()
    cohort = Pilot.of(people(), replace(DESIGN, **settings), model).cohort(48, 0, planting)
    scores = planting.scores(cohort, signals(cohort, 3, rng), rng.normal(size=(3, 48)), 0.5)
    batteries = np.repeat(cohort.battery[None], 3, axis=0)
    batteries[..., 0] = scores
    studies, metric = Studies(cohort, batteries, 2), cohort.references.main_metric
    Runner(1).run(studies.stages, cohort)
    table = cohort.dataset.table
    table = table.assign(
        **{OUTCOME: scores[1] + (table[SIMULATED_BASELINE] if planting.has_baseline else 0)}
    )
    alone, design = replace(cohort.dataset, table=table), replace(cohort.design, permutations=0)
    real = row(evaluate(model, alone, planting.target, design=design, runner=Runner(1)), metric)
    found = studies.metrics[metric][1, 0], *studies.interval(metric, (1, 0))
    np.testing.assert_allclose(found, [real.value, real.low, real.high], atol=1e-4)


def test_r2_is_the_share_that_the_best_weights_explain_beyond_the_covariates():
    pilot = people(1500, 4)
    pilot.X[:] += 5 * pilot.table[["age"]].to_numpy()
    cohort = Pilot.of(pilot, quick(confounds=["age"]), DENSE).cohort(1500, 0, Planting())
    rng = np.random.default_rng(2)
    Y = Planting().scores(cohort, signals(cohort, 20, rng), rng.normal(size=(20, 1500)), 0.3).T
    covariates = np.column_stack([np.ones(1500), cohort.dataset.table["age"]])
    before = np.linalg.lstsq(covariates, Y)[1]
    after = np.linalg.lstsq(np.hstack([covariates, cohort.dataset.X]), Y)[1]
    assert np.mean(1 - after / before) == pytest.approx(0.3, abs=0.02)


def test_power_rises_with_the_people_and_the_effect_from_the_level_of_the_test():
    table = planned(people(), replace(DESIGN, intervals=True), n=[160, 40], r2=[0, 0.1, 0.4]).plan
    power = table.pivot(index="r2", columns="n", values="power")
    assert (power.loc[0] <= 0.05).all()
    assert 0.05 < power.loc[0.1, 40] < power.loc[0.1, 160] - 0.2
    assert power.loc[0.4, 160] > 0.95
    assert (table["expected_r2"] < table["r2"] + 0.01).all()
    widths = table.groupby("n")["interval_width"].mean()
    assert 0 < widths[160] < 0.7 * widths[40]
    assert table["scans"].tolist() == ["pilot"] * 3 + ["modelled"] * 3


def test_a_small_pilot_does_not_flatter_a_study_of_many_weak_features():
    # Drawn from the pilot's own 20 components, these 200 people would have full power.
    small, large = (planned(people(n, 2000, factors=0), n=[200], r2=[0.3]).plan for n in (20, 200))
    assert small["power"][0] == pytest.approx(large["power"][0], abs=0.15)
    assert large["power"][0] < 0.4


def test_the_simulation_error_is_the_spread_between_seeds():
    pilot = people(40, 20)
    tables = [planned(pilot, replace(DESIGN, seed=s), n=[30], r2=[0.25]).plan for s in range(12)]
    table = pd.concat(tables)
    assert 0.6 < table["power"].std() / table["power_error"].mean() < 1.6


def test_dropout_plans_for_those_who_stay():
    lost, whole = (
        planned(people(), n=[50], r2=[0.3], dropout=0.2),
        planned(people(), n=[40], r2=[0.3]),
    )
    pd.testing.assert_frame_equal(lost.plan.drop(columns="n"), whole.plan.drop(columns="n"))
    assert Note("dropout_share", percent=20) in lost.paragraph


def test_classes_and_further_outcomes_cost_power():
    plain, classes, corrected = (
        planned(people(), n=[60], r2=[0, 0.25], cohorts=2, **settings).plan["power"]
        for settings in ({}, {"prevalence": 0.2}, {"outcomes": 5})
    )
    assert classes[1] < plain[1] - 0.15
    assert corrected[0] <= 0.01 < plain[0]
    assert corrected[1] < plain[1]


def test_modelled_people_keep_their_sites_confounds_and_baseline():
    design = replace(DESIGN, site="site", confounds=["age"])
    found = planned(people(), design, ChangeTarget("pre", "post"), n=[150], r2=[0, 0.4])
    assert found.plan["power"][0] <= 0.05
    assert found.plan["power"][1] > 0.9
    assert (
        Note("signal_unrelated", covariates=["site", "age", "the baseline score"])
        in found.paragraph
    )


def test_predictors_alone_are_planned_as_the_features():
    pilot = replace(people(), X=np.empty((60, 0)))
    found = planned(pilot, replace(DESIGN, predictors=["age", "site"]), n=[20, 150], r2=[0.2])
    assert found.plan["power"][0] < 0.5 < 0.9 < found.plan["power"][1]
    assert (
        "planted_signal" in found.cautions[0].codes and "clinical predictors" in found.cautions[0]
    )


def test_one_person_of_each_group_is_used():
    found = planned(
        people(family=np.arange(60) // 2), replace(DESIGN, group="family"), n=[31], r2=[0]
    )
    assert (found.n_pilot, found.plan["scans"][0]) == (30, "modelled")
    assert Note("one_per_group", group="family") in found.paragraph


LESIONS = dataset(np.maximum(people(factors=0).X - 0.5, 0))


@pytest.mark.parametrize(
    ("pilot", "settings", "message"),
    [
        (people(), {"n": [601]}, "600 people after dropout"),
        (people(), {"n": [600], "design": quick(site="site")}, "count as 58"),
        (people(15), {"n": [16]}, "needs at least 16"),
        (replace(LESIONS, X=np.exp(people(p=45).X / 4)), {"n": [61]}, "are counts"),
        (LESIONS, {"n": [61]}, "mostly zeros"),
        (people(), {"n": [11]}, "'n' must be from 12"),
        (people(), {"n": [10**400]}, "'n' must be from 12"),
        (people(), {"n": [40.5]}, "'n' must be 1 to 12 numbers"),
        (people(), {"r2": [10]}, "'r2' must be"),
        (people(), {"r2": [np.nan]}, "'r2' must be"),
        (people(), {"dropout": 15}, "such as 0.15"),
        (people(), {"prevalence": 0}, "'prevalence' must be"),
        (people(), {"prevalence": 0.05}, "40 people is too small"),
        (people(), {"prevalence": 0.001}, "40 people is too small"),
        (people(), {"target": ClassTarget("responded")}, "--prevalence"),
        (people(), {"design": quick(folds="leave-one-site-out")}, "number of folds"),
        (people(), {"design": quick(permute_within="age")}, "Plan without it"),
        (replace(people(), X=np.empty((60, 0))), {}, "needs the pilot's scans"),
    ],
)
def test_what_cannot_be_planned_is_refused(pilot, settings, message):
    with pytest.raises(InputError, match=message):
        planned(pilot, **{"n": [40], "r2": [0.1], **settings})


def test_other_models_are_refused():
    with pytest.raises(InputError, match="only for the model 'ridge'"):
        plan(people(), Scenarios(n=[40], r2=[0]), model=RidgeCPM())
