"""A study's dataset keeps the roles of its columns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohorts import quick, row
from studies import write_study

from prognome import (
    Dataset,
    InputError,
    MeasureTarget,
    Missingness,
    Scenarios,
    StackedRidge,
    evaluate,
    load_new_people,
    load_pilot,
    load_study,
    plan,
    predict,
    simulate,
    train,
)
from prognome.text.notes import codes

ROLES = """site = "site"
group = "family"
confounds = ["age", "coil"]
predictors = ["rating"]
categories = ["coil"]
quantities = ["rating"]
"""
SETTINGS = "[analysis]\nmodels = ['ridge']\nfolds = 5\nrepeats = 1\npermutations = 0\n"
SETTINGS += "intervals = false\nlearning_curve = false\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The score and the edges both depend on the site, and on nothing else."""
    folder, rng, n = tmp_path_factory.mktemp("roles"), np.random.default_rng(0), 80
    site, ids = np.arange(n) % 4, [f"p{number}" for number in range(n)]
    columns = {"site": np.array(list("ABCD"))[site], "family": np.arange(n) % 40}
    columns |= {name: rng.integers(0, 4, n) for name in ("coil", "rating")}
    columns |= {"age": rng.uniform(20, 60, n), "score": 5 * site + rng.normal(100, 3, n)}
    columns["arm"] = rng.permutation(["drug", "placebo"] * (n // 2))
    pd.DataFrame({"participant_id": ids, **columns}).to_csv(folder / "people.csv", index=False)
    edges = 0.1 * (rng.normal(size=(4, 45))[site] + rng.normal(size=(n, 45)))
    np.savez(folder / "edges.npz", edges=edges, participant_id=ids, n_nodes=10)
    return folder


@pytest.fixture(scope="module")
def study(folder):
    return load_study(write_study(folder, participants=ROLES, rest=SETTINGS))


def run(data, target="score", design=None, **settings):
    return evaluate(StackedRidge(), data, target, design=design or quick(**settings))


@pytest.mark.parametrize("design", [quick(), replace(quick(seed=3), seed=0)])
def test_python_gives_what_the_study_gives(study, design):
    own, whole = run(study.dataset, design=design), study.evaluate()
    np.testing.assert_array_equal(own.scores["value"], whole.scores["value"])
    assert row(own, "r2_added").value < 0.05
    assert "site = site; group = family; confounds = age, coil; predictors = rating" in str(
        own.notes
    )
    assert "roles_taken" not in codes(whole.notes)


@pytest.mark.parametrize(
    "subset",
    [
        lambda data, kept: data.without({"chosen": ~kept}),
        lambda data, kept: replace(data, X=data.X[kept], table=data.table[kept]),
        lambda data, kept: Dataset(data.X[kept], data.table[kept].assign(new=1), data.spaces),
    ],
)
def test_a_subset_keeps_them(study, subset):
    design = run(subset(study.dataset, np.arange(80) < 60)).problem.design
    assert (design.site, design.group, design.confounds) == ("site", "family", ["age", "coil"])


def test_what_a_design_states_wins(study):
    result = run(study.dataset, group=None, predictors=["age"], quantities=["coil"])
    design = result.problem.design
    assert (design.site, design.group) == ("site", None)
    assert (design.confounds, design.predictors) == (["coil"], ["age"])
    assert (design.categories, design.quantities) == ([], ["coil"])
    assert "group = family; confounds = age; predictors = rating." in str(result.notes)


def test_it_runs_without_them_when_asked(study):
    stated = run(study.dataset, site=None, group=None, confounds=[], predictors=[])
    assert row(stated).value == row(run(replace(study.dataset, roles={}))).value > 0.4
    assert run(study.dataset, design=replace(study.plan.design, site=None)).problem.sites is None


def test_a_covariate_that_becomes_the_outcome_loses_only_its_own_role(study):
    assert run(study.dataset, "age").problem.design.all_confounds == ["site", "coil"]
    assert run(study.dataset, "rating").target.kind == "measure"
    assert run(study.dataset, "coil").target.kind == "several classes"
    with pytest.raises(InputError, match="'age' is one of the outcomes"):
        run(study.dataset, ["score", "age"])


def test_one_site_alone_runs_and_so_does_the_site_as_an_outcome(study):
    site = study.dataset.table["site"].to_numpy()
    assert row(run(study.dataset.without({"elsewhere": site != "A"}))).value < 0.3
    result = run(study.dataset.without({"elsewhere": site > "B"}), "site")
    assert result.problem.design.site is None
    assert row(result, "auc").value > 0.9


def test_a_role_leaves_with_its_column(study):
    result = run(replace(study.dataset, table=study.dataset.table.drop(columns="coil")))
    assert result.problem.design.confounds == ["age"]
    (unused,) = (note for note in result.notes if "roles_not_used" in codes([note]))
    assert unused.endswith(": confounds = coil.")


def test_a_range_in_the_file_still_marks_an_amount(folder):
    data = load_study(write_study(folder, target='measure = "rating"\nrange = [0, 3]')).dataset
    assert run(data, "rating").target.kind == "measure"


def test_the_column_that_was_left_out_still_marks_sites(folder):
    data = load_study(write_study(folder, rest='[analysis]\nfolds = "leave-one-site-out"')).dataset
    assert run(data).problem.references.sites == ("site",)


def test_a_trial_stays_a_trial(folder):
    target = 'measure = "score"\narm = "arm"\ncontrol = "placebo"'
    data = load_study(write_study(folder, target=target)).dataset
    assert run(data).trial
    assert not run(data, arm=None).trial


def test_simulations_and_plans_use_them(study, folder):
    hidden = Missingness(rates=[0.2], trials=1)
    pilot = load_pilot(write_study(folder, participants=ROLES)).dataset
    given = {"missingness": hidden, "imputers": ["mean"]}
    own, stated = (
        simulate(StackedRidge(), study.dataset, MeasureTarget("score"), design=design, **given)
        for design in (quick(), study.plan.design)
    )
    pd.testing.assert_frame_equal(own.trials, stated.trials)
    found = plan(pilot, Scenarios(n=[40], r2=[0.3], cohorts=1), design=quick(folds=3))
    assert found.n_pilot == 40  # one of each family


def test_a_validation_uses_them(study, folder):
    model = train(run(replace(study.dataset, roles={})))
    people = load_new_people(write_study(folder, participants='site = "site"'), model).dataset
    (taken,) = (note for note in predict(model, people).notes if "roles_taken" in codes([note]))
    assert ": site = site" in taken
