"""A small result of every kind, with names that a page or a figure could mistake for markup."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from cohorts import cohort, dataset, quick, small_models

from prognome import (
    ChangeTarget,
    ClassTarget,
    EdgeSpace,
    LatentTarget,
    MeasureTarget,
    Missingness,
    RidgeCPM,
    VoxelSpace,
    evaluate,
    predict,
    simulate,
    train,
)

ODD = r"<i>$\frac{a$ & 語</i>"
LONG = "a_column_name_that_runs_on_and_on_" * 3


def connectomes(seed=0):
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame(
        np.random.default_rng(0).integers(-50, 50, (12, 3)), columns=["x", "y", "z"]
    )
    nodes["node"] = ["=1+1", ODD, LONG, *"defghijkl"]
    nodes["network"] = np.repeat(["visual", ODD, "motor"], 4)
    columns = {"age": rng.uniform(8, 18, 80), "family": np.arange(80) // 2, "secret": "never-shown"}
    data = cohort(80, seed=seed, **columns, **{ODD: rng.choice(["north", LONG, ODD], 80)})
    data.table["group"] = np.where(data.table.post - data.table.pre > -10, "patient", "control")
    return replace(data, spaces={ODD: EdgeSpace(12, nodes)})


@cache
def measure():
    design = quick(permutations=19, intervals=True, learning_curve=True, subgroups=[ODD, "age"])
    target = MeasureTarget("a", ["b", "c"])
    return evaluate(RidgeCPM(), connectomes(), target, imputers=["pca", "mean"], design=design)


@cache
def latent():
    design = quick(confounds=["age", ODD], group="family", permutations=9)
    data = replace(connectomes(), spaces={"rest": EdgeSpace(12)})
    return evaluate(RidgeCPM(recipe="paper"), data, LatentTarget(["a", "b", "c"]), design=design)


@cache
def classes():
    models = {name: small_models()[name] for name in ("ridge-cpm", "cpm")}
    data = replace(connectomes(), spaces={})
    return evaluate(models, data, ClassTarget("group"), design=quick(subgroups=[ODD]))


@cache
def change():
    rng, affine = np.random.default_rng(0), np.diag([6.0, 6, 6, 1])
    X, response = rng.normal(size=(20, 100)), rng.normal(size=20)
    X[:, 31:33] += 4 * response[:, None]
    mask = np.pad(np.ones((4, 5, 5), bool), 1)
    space = VoxelSpace(mask, affine, np.repeat([ODD, LONG], 50))
    before = rng.normal(90, 9, 20)
    data = dataset(X, {"maps": space}, **{LONG: before, "after": before - 9 * response})
    models = {name: small_models()[name] for name in ("rf-bs-bc", "svm")}
    return evaluate(models, data, ChangeTarget(LONG, "after"), design=quick(permutations=9))


@cache
def simulation():
    grid = Missingness(mechanism=["mcar", "mar"], by="age", rates=[0.1, 0.3], trials=2)
    data, target = cohort(missing=0, age=np.arange(60)), MeasureTarget("a", ["b", "c"])
    imputers = ["complete", "pca"]
    return simulate(RidgeCPM(), data, target, missingness=grid, imputers=imputers, design=quick())


@cache
def validation():
    return predict(train(measure()), connectomes(seed=1), subgroups=[ODD])


@cache
def prediction():
    data = change().problem.dataset
    return predict(train(change()), replace(data, table=data.table[[LONG]]))


KINDS = [measure, latent, classes, change, simulation, validation, prediction]
