"""Arms that differ before treatment are noticed, and nothing is then claimed."""

from dataclasses import replace

import numpy as np
import pytest
import trial_cases
from cohorts import dataset, quick

from prognome import MeasureTarget, Runner, StackedRidge, evaluate, predict, train
from prognome.claims.benefit.arms import Arms, allocations, check_balance
from prognome.engine.problem import Problem
from prognome.report.each_person import patient_page
from prognome.report.trial_page import TrialPage
from prognome.text.notes import codes

N = 120
ARM = np.arange(N) % 2


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(N, *shape))


def problem(X, arm=ARM, settings=None, **columns):
    design = quick(arm="arm", control=0, **settings or {})
    people = dataset(X, arm=arm, y=noise(seed=1), **columns)
    return Problem.of({"ridge": StackedRidge()}, people, MeasureTarget("y"), None, design)


def checked(problem, prognosis=0.0):
    return check_balance(problem, Arms.of(problem), np.full(N, prognosis))


@pytest.mark.parametrize(("count", "shift"), [(500, 0.13), (1, 1.3)])
def test_many_small_differences_and_one_large_are_found_in_any_units(count, shift):
    X = noise(500)
    assert checked(problem(X)).differences == ""
    X[:, :count] += shift * ARM[:, None]
    found = checked(problem(X))
    assert found.differences == "their images" and found.p <= 0.01
    X[3, 7] = np.nan
    units = 10.0 ** np.linspace(-1, 1, 500)
    assert checked(problem(X * units)) == checked(problem(X))


def test_a_difference_in_prognosis_is_found_where_the_features_show_none():
    prognosis = noise(seed=2) + 0.8 * ARM
    assert checked(problem(noise(50)), prognosis).differences == "their predicted outcome"


def test_sites_may_allocate_in_different_ratios():
    site = np.arange(N) // 60
    arm = 1 * ((np.arange(N) % 4 == 0) ^ (site == 1))
    X, age = noise(20) + 2 * site[:, None], noise(seed=3) + 4 * site
    X[:, 0] = 0.1 + site
    settings = {"confounds": ["age"]}
    assert checked(problem(X, arm, settings, age=age)).differences == "age and their images"
    assert checked(problem(X, arm, settings | {"site": "site"}, age=age, site=site)).p > 0.1


def test_families_may_be_allocated_together():
    family = np.arange(N) // 6
    X = noise(40) + noise(40, seed=4)[family]
    assert checked(problem(X, family % 2)).p <= 0.01
    assert checked(problem(X, family % 2, {"group": "family"}, family=family)).p > 0.1


def test_shuffles_keep_to_sites_and_groups():
    groups, sites = np.array([0, 0, 1, 1, 2, 2, 3, 4, 5, 6]), np.repeat([0, 1], [8, 2])
    treated = np.array([1, 1, 0, 0, 1, 0, 1, 0, 1, 0], bool)
    drawn = allocations(treated, sites, groups, 0)
    assert (drawn[0] == treated).all() and (drawn[:, 0] == drawn[:, 1]).all()
    assert (drawn[:, [1, 4, 6, 8]] + drawn[:, [2, 5, 7, 9]] == 1).all()
    assert len(np.unique(drawn, axis=0)) == 16


def test_the_average_effect_is_that_of_an_ancova_on_the_predicted_outcome():
    prognosis = noise(seed=5) + 0.5 * ARM
    y = 2 * prognosis + 0.7 * ARM + noise(seed=6)
    held_out = trial_cases.analysed(dataset(noise(3), arm=ARM, y=y), quick(arm="arm", control=0))
    held_out = replace(
        held_out.benefits,
        observed=((4 * ARM - 2) * (y - y.mean() - prognosis + prognosis.mean()))[None],
        outcome=np.array([[prognosis, np.zeros(N)]]),
    )
    ancova = np.linalg.lstsq(np.column_stack([ARM, prognosis, np.ones(N)]), y)[0][0]
    assert held_out.average_effect().value == pytest.approx(ancova)
    assert held_out.observed.mean() > ancova + 0.3


@pytest.mark.parametrize("shift", [0, 1])
def test_nothing_is_claimed_of_arms_that_differ(shift):
    X = noise(5) + shift * ARM[:, None]
    y = ARM * (2 + 3 * X[:, 0]) + noise(seed=7)
    people = dataset(X, arm=ARM, y=y, z=y + noise(seed=8))
    design = quick(arm="arm", control=0, folds=3, permutations=19)
    target = MeasureTarget("y", better="higher")
    result = evaluate(StackedRidge(), people, target, design=design, runner=Runner(1))
    p, said = result.effects.set_index("quantity").p, codes(result.verdict.remarks)
    assert p["average_effect"] < 0.05 and p["benefit_slope"] == 0.05
    assert (p["balance"] <= 0.01) == ("arms_differ_in" in said) == bool(shift)
    assert (result.verdict.finding == "supported") == ("better_arm" in said) == (not shift)
    shown = [figure.name for figure in TrialPage(result).key_figures()]
    assert ("Average effect" in shown) == (not shift)
    new = predict(train(result, Runner(1)), dataset(noise(5, seed=9)[:2]))
    page = patient_page(new, new.predictions.participant_id[0]).html()
    assert ("does not show which arm is better" in page) == bool(shift)
    both = evaluate(StackedRidge(), people, ["y", "z"], design=replace(design, permutations=0))
    assert ("outcomes_with_unlike_arms" in codes(both.remarks)) == bool(shift)
