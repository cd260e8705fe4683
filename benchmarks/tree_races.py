"""Forests against ranger, and imputers against their R originals."""

from functools import partial

import numpy as np
import pandas as pd
from races import Lap, Race, in_r, timed

from prognome import (
    Dataset,
    Design,
    IterativePCAImputer,
    MeasureTarget,
    MissForest,
    RandomForest,
    Runner,
    evaluate,
)
from prognome.models.catalogue import MODELS, SIX_METHODS

N_NEW = 200


def voxels(n_people: int, n_voxels: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise, and a target that every tenth voxel carries."""
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(n_people, n_voxels)), generator.normal(size=n_people)
    X[:, ::10] += y[:, None]
    return X, y + 0.5 * generator.normal(size=n_people)


def forest(work: str, repeats: int, *settings: int) -> Race:
    sides = (partial(side, repeats, *settings) for side in (our_forest, their_forest))
    return Race(work, "ranger", *sides)


def our_forest(repeats: int, n: int, p: int, trees: int, tries: int, importance: int) -> Lap:
    X, y = voxels(n + N_NEW, p)
    RandomForest(2).fit(X[:9], y[:9])
    answers = []
    for seed in (0, 1):
        model = RandomForest(
            trees, max_features=tries, importance=bool(importance), random_state=seed
        )
        seconds, _ = timed(partial(model.fit, X[:n], y[:n]), repeats)
        answers.append(model.predict(X[n:]))
    return seconds, np.array(answers)


def their_forest(repeats: int, n: int, p: int, *settings: int) -> Lap:
    X, y = voxels(n + N_NEW, p)
    y[n:] = np.nan
    return in_r("ranger", "forest", np.column_stack([y, X]), repeats, *settings)


def six_methods(permutations: int, n_jobs: int | None = 1, seed: int = 0) -> np.ndarray:
    """Run the table of Dvornek et al. at 19 x 954, and return the plain forest's predictions."""
    X, y = voxels(19, 954)
    return (
        evaluate(
            {name: MODELS[name]() for name in SIX_METHODS},
            Dataset(np.asfortranarray(X, np.float32), pd.DataFrame({"y": y})),
            MeasureTarget("y"),
            design=Design(
                folds="leave-one-out", permutations=permutations, learning_curve=False, seed=seed
            ),
            runner=Runner(n_jobs),
        )
        .predictions.query("model == 'rf'")["predicted"]
        .to_numpy()
    )


def our_table() -> Lap:
    other_seed = six_methods(0, seed=1)
    observed, predicted = timed(lambda: six_methods(0))
    seconds = (timed(lambda: six_methods(16))[0] - observed) / 16
    return seconds, np.array([predicted, other_seed])


def their_table() -> Lap:
    X, y = voxels(19, 954)
    return in_r("ranger", "selection", np.column_stack([y, X]), 1)


def battery() -> np.ndarray:
    """Ten scores with two factors, of which a fifth are missing."""
    generator = np.random.default_rng(0)
    loadings = np.array([np.full(10, 0.7), np.tile([0.4, -0.4], 5)])
    table = generator.normal(size=(450, 2)) @ loadings + 0.6 * generator.normal(size=(450, 10))
    return np.where(generator.random(table.shape) < 0.2, np.nan, table)


def our_imputer(imputer: MissForest | IterativePCAImputer, repeats: int) -> Lap:
    table = battery()
    earlier = imputer.fit_transform(table)
    seconds, filled = timed(lambda: imputer.fit_transform(table), repeats)
    return seconds, np.array([each.T[np.isnan(table.T)] for each in (filled, earlier)])


RACES = [
    forest("Forest with importance, 18 x 2,000, 5,000 trees", 5, 18, 2000, 5000, 667, 1),
    forest("Bagging, 18 x 10, 1,000 trees", 101, 18, 10, 1000, 10, 0),
    Race(
        "Six-method table, 19 x 954, per permutation",
        "ranger's selection forests",
        our_table,
        their_table,
    ),
    forest("Forest, 500 x 2,000, 500 trees", 1, 500, 2000, 500, 667, 0),
    Race(
        "missForest, 450 x 10, 20% missing",
        "missForest",
        # Each repeat draws a seed, as in R, since the number of sweeps varies with it.
        partial(our_imputer, MissForest(random_state=np.random.RandomState(0)), 9),
        partial(in_r, "missForest", "missforest", battery(), 9),
    ),
    Race(
        "imputePCA, same table",
        "missMDA",
        partial(our_imputer, IterativePCAImputer(2), 31),
        partial(in_r, "missMDA", "pca", battery(), 31, 2),
        tolerance=1e-8,
    ),
]
