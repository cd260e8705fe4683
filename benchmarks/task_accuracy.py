"""Studies with several tasks: people who lack a scan, and maps beside connectomes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from comparisons import Row, abide, draws, paired, pixar, predict, r2, split, standardised

from prognome import ChangeTarget, Design, MeasureTarget, RidgeCPM
from prognome.data.features import FeatureMatrix, Layout
from prognome.engine.problem import Problem

N_VOXELS = 300


def lacking_scans(
    problem: Problem, rate: float, generator: np.random.Generator
) -> dict[str, float]:
    """Every person is tested twice: with all three scans, and without one of them."""
    layout, n = problem.features.layout, len(problem.battery)
    fold = split(generator, np.arange(n), 100)
    absent = np.vstack(
        [generator.random((n, 3)) < rate, np.eye(3, dtype=bool)[generator.integers(3, size=n)]]
    )
    absent[fold.test] = False
    X = np.asfortranarray(
        np.where(
            absent.repeat(layout.tasks[0].stop, axis=1), np.nan, np.tile(problem.dataset.X, (2, 1))
        )
    )
    doubled = replace(
        problem,
        groups=np.arange(2 * n),
        covariates=replace(
            problem.covariates, numbers=np.empty((2 * n, 0)), categories=np.empty((2 * n, 0), int)
        ),
    )
    fold, y = replace(fold, test=np.r_[fold.test, n + fold.test]), np.tile(problem.battery, (2, 1))
    found = {}
    for name, spaces, left_out in (
        ("filled", (0, 0, 0), np.all),
        ("means", (0, 1, 2), np.all),
        ("dropped", (0, 0, 0), np.any),
    ):
        own = replace(doubled, features=FeatureMatrix(X, replace(layout, spaces=spaces)))
        predicted = predict(
            own, replace(fold, pool=fold.pool[~left_out(absent[fold.pool], axis=1)]), y
        )[0, 0]
        found[name], found[f"{name}, lacking one"] = r2(
            y[fold.test, 0].reshape(2, -1)[0], predicted.reshape(2, -1)
        )
    return found


def maps_beside_edges(
    problem: Problem, of_edges: float, of_maps: float, generator: np.random.Generator
) -> dict[str, float]:
    """The change follows age, which edges carry, and a trait that three voxels carry."""
    table, n_edges = problem.dataset.table, problem.dataset.X.shape[1]
    fold = split(generator, generator.choice(len(table), 400, replace=False), 150)
    trait, noise, before = generator.normal(size=(3, len(table)))
    maps = generator.normal(size=(len(table), N_VOXELS)) + 0.7 * trait[:, None] * (
        np.arange(N_VOXELS) < 3
    )
    change = (
        of_edges * standardised(np.log(table["age"].to_numpy())) + of_maps * trait + 0.5 * noise
    )
    X = np.hstack([problem.dataset.X, 2 * maps.astype(np.float32, order="F")])
    blocks = Layout((slice(0, n_edges), slice(n_edges, X.shape[1])), (0, 1), (0, 1))
    sides = {
        "weighted blocks": FeatureMatrix(X, blocks),
        "one block": FeatureMatrix(X),
        "edges alone": problem.features,
        "maps alone": FeatureMatrix(maps),
    }
    problem = replace(problem, target=ChangeTarget("before", "after"))
    battery = np.column_stack([change, before])
    return {
        name: r2(change[fold.test], predict(replace(problem, features=side), fold, battery)[0, 0])
        for name, side in sides.items()
    }


def rows(seed: int, share: float) -> Iterator[Row]:
    models, data = {"ridge-cpm": RidgeCPM()}, "Pixar in three parts, simulated gaps"
    problem = Problem.of(models, pixar(3), MeasureTarget("Age"), None, Design())
    for rate in (0.1, 0.3):
        name = f"Age, {rate:.0%} of scans missing"
        sets = draws(seed, name, round(100 * share), partial(lacking_scans, problem, rate))
        yield from paired(data, name, sets, "filled", ["dropped", "means"])
    yield from paired(data, name, sets, "filled, lacking one", ["means, lacking one"])
    problem = Problem.of(models, abide(), MeasureTarget("age"), None, Design())
    for where, *parts in (("both", 1, 1), ("edges", 1, 0), ("maps", 0, 1)):
        name = f"Signal in {where}"
        sets = draws(seed, name, round(25 * share), partial(maps_beside_edges, problem, *parts))
        best = sets[["edges alone", "maps alone"]].mean().idxmax()
        yield from paired(
            "Simulated change and maps, ABIDE scans",
            name,
            sets,
            "weighted blocks",
            ["one block", best],
        )
