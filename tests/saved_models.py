"""Small trained models of every kind."""

from dataclasses import replace

import numpy as np
import pandas as pd
from cohorts import cohort, dataset, punch, quick, small_models

import prognome
from prognome import ChangeTarget, ClassTarget, EdgeSpace, LatentTarget, MeasureTarget, VoxelSpace

NAMES = pd.DataFrame({"node": list("abcdefghijkl")})
SPACES = {
    "rest": EdgeSpace(12, NAMES),
    "film": EdgeSpace(12, NAMES),
    "task": VoxelSpace(np.ones((2, 3, 2), bool), np.eye(4)),
}
TARGETS = [
    (MeasureTarget("a", ["b", "c"]), ["age", "site"]),
    (ChangeTarget("pre", "post"), []),
    (LatentTarget(["b", "a"], ["c"]), []),
    (ClassTarget("group"), ["site"]),
    (ChangeTarget("pre", "post", ["a"]), ["pre", "age"]),
]
# A kind's place sets its target, so new kinds go last.
KINDS = sorted(small_models(), key=lambda kind: kind == "ridge")


def people(n=60, seed=0):
    """Three tasks with gaps and missing scans, and scores that follow a curve of age."""
    rng, one = np.random.default_rng(seed), cohort(n, seed=seed)
    age, site = rng.normal(size=n), np.resize(["x", "y", "z"], n)
    X = np.hstack([one.X, one.X + rng.normal(size=one.X.shape), rng.normal(size=(n, 12))])
    X = punch(X + (age**2 + (site == "x"))[:, None] / 4, 0.02, rng)
    X[1::9, :66], X[2::11, 132:] = np.nan, np.nan
    table = one.table.assign(a=one.table.a + age**2, age=age, site=site)
    table["group"] = np.where(table.post - table.pre > -10, "responder", "other")
    return dataset(X, SPACES, **{name: column.to_numpy() for name, column in table.items()})


def evaluation(kind, shift=0):
    target, confounds = TARGETS[(KINDS.index(kind) + shift) % len(TARGETS)]
    return prognome.evaluate(
        {kind: small_models()[kind]}, people(), target, design=quick(confounds=confounds)
    )


def stored_people(folder):
    table = pd.read_csv(folder / "people.csv", index_col=0)
    return replace(people(len(table)), X=np.load(folder / "features.npy"), table=table)
