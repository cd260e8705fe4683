"""Simulated studies whose true accuracy is known, for checking the intervals."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from null_cases import as_connectomes

from prognome import (
    Dataset,
    Design,
    LatentTarget,
    MeasureTarget,
    RidgeCPM,
    Runner,
    StackedRidge,
    StepwiseBagging,
    evaluate,
)
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import Run
from prognome.inference import intervals
from prognome.inference.scoring import score
from prognome.seeds import stream
from prognome.targets.base import Target

MESSY = "latent, with gaps, twins and a confound"
SIGNALS = ("noise", "diffuse", "one feature")
FOLDS, N_FRESH = 4, 2000
MODELS = {
    "ridge-cpm": RidgeCPM(cv=3),
    "forest": StepwiseBagging(n_selection_trees=20, n_estimators=10),
}
DEFAULTS = {"ridge": StackedRidge(), "ridge-cpm": MODELS["ridge-cpm"]}


def draw(generator: np.random.Generator, n: int, signal: str) -> tuple[Dataset, Target, dict]:
    """Return a cohort, its target, and the settings that it calls for."""
    X, y = generator.normal(size=(n, 50)), generator.normal(size=n)
    if signal == MESSY:
        family, age = np.arange(n) // 2, generator.normal(size=n)
        y = 0.8 * y[family] + 0.6 * generator.normal(size=n)
        X = 0.6 * X[family] + 0.8 * generator.normal(size=X.shape) + 0.3 * age[:, None]
        X[:, :15] += 0.35 * y[:, None]
        scores = y + 0.6 * age + 0.6 * generator.normal(size=(3, n))
        scores[generator.random(scores.shape) < 0.15] = np.nan
        table = pd.DataFrame(scores.T, columns=list("abc")).assign(family=family, age=age)
        return (
            Dataset(X, table),
            LatentTarget(list("abc")),
            {"group": "family", "confounds": ["age"]},
        )
    if signal == "diffuse":
        X[:, :15] += 0.35 * y[:, None]
        y += 0.7 * generator.normal(size=n)
    elif signal == "one feature":
        y += 1.5 * X[:, 0]
    return Dataset(X, pd.DataFrame({"y": y})), MeasureTarget("y"), {}


def draw_for(
    models: dict, generator: np.random.Generator, n: int, signal: str
) -> tuple[Dataset, Target, dict]:
    """Draw a study, whose features are a connectome if the default model is to read them."""
    cohort, target, settings = draw(generator, n, signal)
    if "ridge" in models:
        X, spaces = as_connectomes(generator, cohort.X)
        cohort = Dataset(X, cohort.table, spaces)
    return cohort, target, settings


def truth(n: int, signal: str, n_draws: int, models: dict = MODELS) -> dict[tuple[str, str], float]:
    """Average, over training sets of the folds' size, the accuracy on fresh people."""
    generator = stream(0, f"truth {n} {signal}")
    n_train, rows = n - 1 if n < 30 else n * (FOLDS - 1) // FOLDS, []
    for number in range(n_draws):
        cohort, target, settings = draw_for(models, generator, n_train + N_FRESH, signal)
        with patch("prognome.checks.repeats.search_tasks", return_value=[]):
            problem = Problem.of(models, cohort, target, None, Design(**settings))
        fresh = np.arange(n_train, n_train + N_FRESH)
        fold = Fold(0, fresh, np.arange(n_train), fresh, number)
        metrics = score(problem, *Run(problem, [[fold]]).now())
        # A constant prediction has no r, and counts as zero.
        row = {
            (name, metric): np.nan_to_num(metrics[metric][0, 0, column])
            for column, name in enumerate(models)
            for metric in ("r2", "r")
        }
        first, second = (row[name, "r2"] for name in models)
        rows.append(row | {("difference", "r2"): first - second})
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def limits(
    n: int, signal: str, number: int, models: dict = MODELS, *, force: bool = False
) -> dict[tuple[str, str], tuple]:
    """Return one data set's intervals. ``force`` computes them where they would be n/a."""
    generator = stream(0, f"coverage {n} {signal}", number)
    cohort, target, settings = draw_for(models, generator, n, signal)
    folds = "leave-one-out" if n < 30 else FOLDS
    design = Design(
        folds=folds, repeats=1, permutations=0, learning_curve=False, seed=number, **settings
    )
    with patch.object(intervals, "MIN_UNITS", 0 if force else intervals.MIN_UNITS):
        result = evaluate(models, cohort, target, design=design, runner=Runner(1))
    found = {(row.model, row.metric): (row.low, row.high) for row in result.scores.itertuples()}
    leads = result.differences.set_index(["model", "other_model", "metric"]).sort_index()
    lead = leads.loc[(*models, "r2")]
    return found | {("difference", "r2"): (lead.low, lead.high)}
