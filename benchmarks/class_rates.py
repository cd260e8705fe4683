"""Measure how often the intervals of sensitivity, specificity and predictive values cover."""

import warnings

import numpy as np
import pandas as pd

from prognome import DataWarning, Design, Runner, StackedRidge, evaluate
from prognome.inference.scoring import Scored
from prognome.seeds import stream
from prognome.tables.scores import event_tables

STUDIES = 150
DESIGN = Design(folds=5, repeats=1, permutations=0, intervals=False, learning_curve=False)
# People, the share of positives, and the shift of ten features in them.
CASES = [(50, 0.5, 0.0), (50, 0.5, 0.6), (120, 0.2, 0.6)]


def rates(n: int, share: float, shift: float, number: int) -> pd.DataFrame:
    generator = stream(number, f"coverage {n} {shift}")
    X, y = generator.normal(size=(n, 40)), generator.random(n) < share
    X[y, :10] += shift
    result = evaluate(StackedRidge(), X, y, design=DESIGN, runner=Runner(1))
    by_model = dict(list(result.predictions.groupby("model", sort=False)))
    predicted = {name: rows["predicted"].to_numpy()[None, None] for name, rows in by_model.items()}
    scored = Scored(result.target, 1.0 * y[None, None], predicted, np.arange(n), [])
    return event_tables(scored, cross_validated=True)["classification"]


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    for case in CASES:
        table = pd.concat(rates(*case, number) for number in range(STUDIES))
        truth = table.groupby("metric")["value"].transform("mean")
        covered = (table["low"] <= truth) & (truth <= table["high"])
        print(case, covered.groupby(table["metric"], sort=False).mean().round(2).to_dict())


if __name__ == "__main__":
    main()
