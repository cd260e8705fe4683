"""The blend against the best of the six methods of Dvornek et al., on Wager's maps."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from comparisons import CONNECTOMES, ROOT, Row, draws, paired, predict, r2, split, standardised

from prognome import Dataset, Design, MeasureTarget, Runner, evaluate, load_study
from prognome.covariates.model import Covariates
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN, PREDICTORS, References
from prognome.models.catalogue import MODELS, SIX_METHODS

SIMULATED = "Simulated outcome, Wager's maps"
WAGER = CONNECTOMES.parent / "maps" / "wager2008"
UNMASKED = f"""[participants]
table = '{WAGER.as_posix()}/participants.tsv'
[brain.reappraisal]
maps = '{WAGER.as_posix()}/{{id}}_*.nii.gz'
[target]
measure = "reappraisal_success"
"""
Signal = Callable[[np.ndarray, np.random.Generator], np.ndarray]
# From standardised voxels, the part of an outcome that is not unit noise.
SIGNALS: dict[str, Signal] = {
    "One voxel, signal/noise 3": lambda Z, g: 3 * g.choice(Z, axis=1),
    "One voxel, signal/noise 1.5": lambda Z, g: 1.5 * g.choice(Z, axis=1),
    "Noise": lambda Z, g: np.zeros(len(Z)),
    "Diffuse, either sign": lambda Z, g: 2 * standardised(Z @ g.normal(size=Z.shape[1])),
    "Diffuse, 30 voxels of one sign": lambda Z, g: (
        2 * standardised(g.choice(Z, 30, axis=1).sum(axis=1))
    ),
    "A step in one voxel": lambda Z, g: (
        2 * np.sign(np.argsort(np.argsort(g.choice(Z, axis=1))) - 14.5)
    ),
}


def voxels(problem: Problem) -> np.ndarray:
    X = problem.dataset.X
    return standardised(np.where(np.isnan(X), np.nanmean(X, axis=0), X))


def one_draw(problem: Problem, signal: Signal, generator: np.random.Generator) -> dict[str, float]:
    y = standardised(signal(voxels(problem), generator) + generator.normal(size=30))
    fold = split(generator, np.arange(30), 18)
    return dict(
        zip(problem.models, r2(y[fold.test], predict(problem, fold, y[:, None])[0], 1), strict=True)
    )


def with_a_baseline(problem: Problem, generator: np.random.Generator) -> dict[str, float]:
    baseline, noise = generator.normal(size=(2, 30))
    y = standardised(1.5 * generator.choice(voxels(problem), axis=1) - 1.5 * baseline + noise)
    fold = split(generator, np.arange(30), 18)
    clinical = Covariates(baseline[:, None], np.empty((30, 0), int), ("baseline",))
    references = References({MEAN: (), PREDICTORS: ("baseline",)}, PREDICTORS, ())
    adjusted = replace(problem, covariates=clinical, references=references)
    sides = {"`blend` with `predictors`": adjusted, "`blend`": problem}
    return {
        name: r2(y[fold.test], predict(side, fold, y[:, None])[0, 0], 1)
        for name, side in sides.items()
    }


def against_the_best(data: str, scenario: str, sets: pd.DataFrame) -> Iterator[Row]:
    best = sets.drop(columns="`blend`").mean().idxmax()
    return paired(data, scenario, sets, "`blend`", list(dict.fromkeys([best, "`rf-bs-bc`"])))


def wager(study: Path) -> Dataset:
    maps, table = load_study(study).dataset, pd.read_csv(WAGER / "participants.tsv", sep="\t")
    return replace(maps, table=table.set_index("participant_id").loc[maps.ids])


def rows(seed: int, share: float) -> Iterator[Row]:
    maps = wager(ROOT / "examples" / "wager.toml")
    models = {f"`{name}`": MODELS[name]() for name in ("blend", *SIX_METHODS)}
    for outcome in ("reappraisal_success", "rvlpfc"):
        runs = []
        for number in range(3):
            design = Design(
                folds="leave-one-out", permutations=0, learning_curve=False, seed=3 * seed + number
            )
            runs.append(
                evaluate(
                    models, maps, MeasureTarget(outcome), design=design, runner=Runner(1)
                ).predictions
            )
        found = pd.concat(runs).query("model != 'mean'")
        found["r2"] = 1 - (found["observed"] - found["predicted"]) ** 2 / maps.table[outcome].var(
            ddof=0
        )
        yield from against_the_best(
            "Wager", f"`{outcome}`", found.pivot_table("r2", "participant_id", "model")
        )
    problem = Problem.of(models, maps, MeasureTarget("rvlpfc"), None, Design())
    for name, signal in SIGNALS.items():
        yield from against_the_best(
            SIMULATED,
            name,
            draws(seed, name, round(100 * share), partial(one_draw, problem, signal)),
        )
    name = "One voxel and a baseline score"
    sets = draws(seed, name, round(100 * share), partial(with_a_baseline, problem.main()))
    yield from paired(SIMULATED, name, sets, "`blend` with `predictors`", ["`blend`"])


def unmasked_rows(seed: int, share: float) -> Iterator[Row]:
    """Compare the default for whole-brain maps with the default for a few regions."""
    with TemporaryDirectory() as folder:
        (study := Path(folder, "study.toml")).write_text(UNMASKED, encoding="utf-8")
        maps = wager(study)
    models = {f"`{name}`": MODELS[name]() for name in ("ridge", "blend")}
    data = f"Wager, {maps.X.shape[1]:,} voxels"
    for outcome in ("reappraisal_success", "rvlpfc"):
        problem = Problem.of(models, maps, MeasureTarget(outcome), None, Design(folds=5, seed=seed))
        folds, y = make_folds(problem, "folds", 0), problem.battery
        predicted = np.hstack([predict(problem, fold, y)[0] for fold in folds])
        errors = np.vstack([y[fold.test] for fold in folds]) - predicted.T
        people = pd.DataFrame(1 - errors**2 / y.var(), columns=list(models))
        yield from paired(data, f"`{outcome}`", people, "`ridge`", ["`blend`"])
    for name in (
        "One voxel, signal/noise 3",
        "Diffuse, either sign",
        "Diffuse, 30 voxels of one sign",
    ):
        sets = draws(seed, name, round(10 * share), partial(one_draw, problem, SIGNALS[name]))
        yield from paired(data, name, sets, "`ridge`", ["`blend`"])
