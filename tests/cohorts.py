"""Small synthetic cohorts, and the places of the reference outputs and the real data."""

from pathlib import Path

import numpy as np
import pandas as pd

from prognome import Dataset, Design, EdgeSpace
from prognome.models.catalogue import MODELS

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


def reference(name):
    return pd.read_csv(ROOT / "tests" / "reference" / f"{name}.csv")


def z_scores(runs, mean, sd, seeds):
    """Compare the mean of our seeds with the mean of R's."""
    runs = np.asarray(runs, dtype=float)
    error = np.sqrt(runs.var(axis=0, ddof=1) / len(runs) + np.asarray(sd) ** 2 / seeds)
    return (runs.mean(axis=0) - np.asarray(mean)) / np.maximum(error, 1e-12)


def punch(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def battery(n=60, p=6, share=0.15, seed=0):
    rng = np.random.default_rng(seed)
    whole = 10 + rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, p))
    holed = punch(whole, share, rng)
    holed[np.isnan(holed).all(axis=1), 0] = 10
    return holed, whole


def dataset(X, spaces=None, **columns):
    table = pd.DataFrame(columns, index=[f"sub-{i:03}" for i in range(len(X))])
    return Dataset(np.asfortranarray(X, dtype=np.float32), table, spaces or {})


def cohort(n=60, nodes=12, signal=1.0, missing=0.2, seed=0, **columns):
    """Scores a, b, c and post - pre share a factor that the first eight edges carry."""
    rng = np.random.default_rng(seed)
    factor, space = rng.normal(size=n), EdgeSpace(nodes)
    X = rng.normal(size=(n, space.size))
    X[:, :8] += signal * factor[:, None]
    scores = {name: punch(factor + 0.4 * rng.normal(size=n), missing, rng) for name in "abc"}
    pre = 80 + 10 * rng.normal(size=n)
    post = pre - 10 + 5 * factor + rng.normal(size=n)
    return dataset(X, {"rest": space}, **scores, pre=pre, post=post, **columns)


def small_models():
    """Every model that a study file can name, with few trees. A mask suits only one atlas."""
    sizes = {"n_estimators": 30, "n_selection_trees": 100}
    models = {name: make() for name, make in MODELS.items() if name != "mask"}
    return {
        name: model.set_params(
            **{key: size for key, size in sizes.items() if key in model.get_params()}
        )
        for name, model in models.items()
    }


def quick(**settings):
    """A design that runs only what the test asks for."""
    nothing_extra = {"permutations": 0, "intervals": False, "learning_curve": False}
    return Design(**{"folds": 5, "repeats": 1, **nothing_extra, **settings})


def row(result, metric="r2", model=None, imputer=None):
    """One line of the scores; by default the main analysis."""
    first = result.scores.iloc[0]
    lookup = result.scores.set_index(["model", "imputer", "metric"])
    return lookup.loc[model or first.model, imputer or first.imputer, metric]
