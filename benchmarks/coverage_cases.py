"""Simulated studies whose true accuracy is known, for checking the intervals."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.base import clone

from prognome import Dataset, Design, MeasureTarget, RidgeCPM, Runner, StepwiseBagging, evaluate
from prognome.evaluation import intervals
from prognome.seeds import stream

SIGNALS = ("noise", "diffuse", "one feature")
FOLDS = 4
MODELS = {
    "ridge": RidgeCPM(cv=3),
    "forest": StepwiseBagging(n_selection_trees=20, n_estimators=10),
}


def draw(generator: np.random.Generator, n: int, signal: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = generator.normal(size=(n, 50)), generator.normal(size=n)
    if signal == "diffuse":
        X[:, :15] += 0.35 * y[:, None]
        y += 0.7 * generator.normal(size=n)
    elif signal == "one feature":
        y += 1.5 * X[:, 0]
    return X, y


def truth(n: int, signal: str, n_draws: int) -> dict[tuple[str, str], float]:
    """Average, over training sets of the folds' size, the accuracy on 5,000 fresh people."""
    generator, rows = stream(0, f"truth {n} {signal}"), []
    n_train = n - 1 if n < 30 else round(n * (FOLDS - 1) / FOLDS)
    for number in range(n_draws):
        (X, y), (fresh, outcome) = draw(generator, n_train, signal), draw(generator, 5000, signal)
        row = {}
        for name, model in MODELS.items():
            predicted = clone(model).set_params(random_state=number).fit(X, y).predict(fresh)
            row[name, "r2"] = 1 - np.mean((predicted - outcome) ** 2) / outcome.var()
            row[name, "r"] = np.corrcoef(predicted, outcome)[0, 1] if predicted.std() > 1e-9 else 0
        rows.append(row | {("difference", "r2"): row["ridge", "r2"] - row["forest", "r2"]})
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def limits(
    n: int, signal: str, number: int, *, force: bool = False
) -> dict[tuple[str, str], tuple]:
    """Return one data set's intervals. ``force`` computes them where they would be n/a."""
    X, y = draw(stream(0, f"coverage {n} {signal}", number), n, signal)
    folds = "leave-one-out" if n < 30 else FOLDS
    design = Design(folds=folds, repeats=1, permutations=0, learning_curve=False, seed=number)
    cohort = Dataset(X, pd.DataFrame({"y": y}))
    with patch.object(intervals, "MIN_UNITS", 0 if force else intervals.MIN_UNITS):
        result = evaluate(MODELS, cohort, MeasureTarget("y"), design=design, runner=Runner(1))
    found = {(row.model, row.metric): (row.low, row.high) for row in result.scores.itertuples()}
    lead = result.differences.query("other_model == 'forest' and metric == 'r2'").iloc[0]
    return found | {("difference", "r2"): (lead.low, lead.high)}
