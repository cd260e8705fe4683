"""Nothing about held-out people may reach anything that is fitted."""

from dataclasses import replace

import numpy as np
import pytest
from cohorts import cohort, dataset, punch, small_models
from numpy.testing import assert_allclose
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge

from prognome import (
    CPM,
    ChangeTarget,
    ClassTarget,
    Design,
    LatentTarget,
    MeasureTarget,
    MissForest,
    RidgeCPM,
    VoxelSpace,
)
from prognome.data.features import FeatureMatrix
from prognome.engine.fit import Detail, fit, fold_outcomes
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.engine.run import Run
from prognome.imputers.catalogue import IMPUTERS

# The one-sided networks may be empty, and then would not move with the training scans.
MODELS = (
    small_models()
    | {"cpm-negative": CPM(0.5, network="negative")}
    | {
        "ranks": CPM(0.05, correlation="spearman"),
        "paper": RidgeCPM(0.05, recipe="paper"),
        "scikit-learn": Ridge(),
    }
)
ALL_IMPUTERS = {name: make() for name, make in IMPUTERS.items()}
ALL_IMPUTERS |= {"missforest": MissForest(10), "neighbours": KNNImputer()}
TARGETS = {
    "measure": MeasureTarget("a", ["b", "c"]),
    "latent": LatentTarget(["a", "b", "c"]),
    "latent-paper": LatentTarget(["a", "b", "c"], scoring="paper"),
    "change": ChangeTarget("pre", "post", ["a"]),
}


def fitted(problem, fold):
    targets = fold_outcomes(problem, fold, problem.battery[None])
    return targets, fit(problem, fold, targets, detail=Detail.PATTERNS)


def altered(problem, rows):
    """Give some people other scans, scores, gaps and confounds."""
    rng = np.random.default_rng(1)
    X, battery, numbers = (
        problem.dataset.X.copy("F"),
        problem.battery.copy(),
        problem.covariates.numbers.copy(),
    )
    X[rows] = punch(30 + 20 * rng.normal(size=X[rows].shape), 0.1, rng)
    battery[rows] = punch(-50 * rng.normal(size=battery[rows].shape), 0.2, rng)
    numbers[rows] = 100 * rng.normal(size=numbers[rows].shape)
    covariates = replace(problem.covariates, numbers=numbers)
    return replace(
        problem,
        features=FeatureMatrix(X, problem.features.layout),
        battery=battery,
        covariates=covariates,
    )


@pytest.mark.parametrize("confounds", [(), ("age", "site", "rank")], ids=["plain", "covariates"])
@pytest.mark.parametrize("imputer", ALL_IMPUTERS)
@pytest.mark.parametrize("target", TARGETS)
def test_changing_held_out_people_leaves_every_model_unchanged(target, imputer, confounds):
    rng = np.random.default_rng(0)
    data = cohort(family=np.arange(60) // 2, age=rng.normal(size=60), site=np.tile(list("xyz"), 20))
    data.table["rank"], data.table["item"] = np.arange(60) % 7, punch(rng.normal(size=60), 0.2, rng)
    data.X[::4] = punch(data.X[::4], 0.1, rng)
    data.table.iloc[::7, data.table.columns.get_loc("post")] = np.nan
    predictors = ["item"] if confounds else []
    design = Design(folds=4, group="family", confounds=confounds, predictors=predictors)
    problem = Problem.of(MODELS, data, TARGETS[target], {imputer: ALL_IMPUTERS[imputer]}, design)
    fold = make_folds(problem, "folds", 0)[0]
    train = fold.train(problem.groups)
    # One test person is left alone, so their prediction shows whether the model moved.
    others = np.setdiff1d(np.arange(60), [*train, fold.test[0]])

    (before,), first = fitted(problem, fold)
    (after,), second = fitted(altered(problem, others), fold)
    _, control = fitted(altered(problem, train[:6]), fold)

    assert np.isfinite(first.scores).all()
    assert_allclose(after.train, before.train, rtol=1e-12)
    assert_allclose(second.scores[..., 0], first.scores[..., 0], rtol=1e-6, atol=1e-7)
    assert (control.scores[0, : len(MODELS), 0] != first.scores[0, : len(MODELS), 0]).all()
    if target != "latent-paper":
        assert after.truth[0] == pytest.approx(before.truth[0])
    for name, explanation in first.explanations.items():
        assert_allclose(second.explanations[name].contrast, explanation.contrast, atol=1e-7)
        for stage, columns in explanation.selections.items():
            assert second.explanations[name].selections[stage].tolist() == columns.tolist()


def test_a_persons_own_scores_do_not_reach_their_prediction():
    problem = Problem.of(MODELS, cohort(), TARGETS["measure"], ALL_IMPUTERS, Design(folds=4))
    fold = make_folds(problem, "folds", 0)[0]
    battery = problem.battery.copy()
    battery[fold.test] = 1000
    assert_allclose(
        fitted(replace(problem, battery=battery), fold)[1].scores, fitted(problem, fold)[1].scores
    )


@pytest.mark.parametrize("confounds", [(), ("age",)], ids=["plain", "confounds"])
def test_classes_blocks_and_missing_scans_learn_nothing_from_held_out_people(confounds):
    rng, one = np.random.default_rng(0), cohort(missing=0)
    X = np.hstack([one.X, one.X + rng.normal(size=one.X.shape), 9 * rng.normal(size=(60, 8))])
    X[::5, :66], X[1::7, 132:] = np.nan, np.nan
    spaces = dict.fromkeys("ab", one.spaces["rest"]) | {
        "c": VoxelSpace(np.ones((2, 2, 2), bool), np.eye(4))
    }
    data = dataset(X, spaces, y=one.table.a.to_numpy() > 0, age=rng.normal(size=60))
    problem = Problem.of(MODELS, data, ClassTarget("y"), None, Design(folds=4, confounds=confounds))
    fold = next(fold for fold in make_folds(problem, "folds", 0) if 0 in fold.test)

    def first_persons(problem):
        (result,) = Run(problem, [[fold]]).now()
        return result.predicted[0, 0, : len(MODELS), 0, 0]

    before = first_persons(problem)
    assert_allclose(first_persons(altered(problem, fold.test[1:])), before, rtol=1e-5)
    moved = replace(altered(problem, fold.train(problem.groups)[:6]), battery=problem.battery)
    assert (first_persons(moved) != before).all()
