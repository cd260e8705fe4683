"""Time prognome beside scikit-learn in one run: CPU time, one thread, the same work."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectFpr, f_regression
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from prognome import Dataset, Design, MeasureTarget, RandomForest, RidgeCPM, Runner, evaluate

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def report(work: str, ours: float, theirs: float, agreement: float) -> None:
    print(
        f"{work}: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.1f}x; "
        f"predictions correlate {agreement:.3f}"
    )
    if agreement < 0.95:
        raise SystemExit("The two did not do the same work.")


def forest() -> None:
    generator = np.random.default_rng(0)
    X, new = generator.normal(size=(18, 2000)), generator.normal(size=(500, 2000))
    y = X[:, 0] + generator.normal(size=18)
    RandomForest(5).fit(X, y)
    ours, mine = timed(lambda: RandomForest(5000, random_state=0).fit(X, y))
    # A weight fraction is the one way to make scikit-learn count draws.
    peer = RandomForestRegressor(
        5000, max_features=1 / 3, min_weight_fraction_leaf=4.99 / 18, random_state=0
    )
    theirs, _ = timed(lambda: peer.fit(X, y))
    agreement = np.corrcoef(mine.predict(new), peer.predict(new))[0, 1]
    report("Forest, 18 x 2,000, 5,000 trees (ours with importance)", ours, theirs, agreement)


def ridge() -> None:
    generator = np.random.default_rng(0)
    X, factor = generator.standard_normal((500, 250_446), np.float32), generator.normal(size=500)
    X[:, ::9] += (0.3 * factor[:, None]).astype(np.float32)
    y = factor + 0.6 * generator.normal(size=500)
    model, target = RidgeCPM(recipe="paper"), MeasureTarget("y")
    design = Design(repeats=1, permutations=0, intervals=False, learning_curve=False)

    def in_engine(values: np.ndarray) -> Callable[[], pd.DataFrame]:
        cohort = Dataset(np.asfortranarray(values), pd.DataFrame({"y": y}))
        return lambda: evaluate(model, cohort, target, design=design, runner=Runner(1)).predictions

    in_engine(X[:, :500])()
    model.fit(X[:, :500].copy(), y).predict(X[:, :500].copy())
    engine, table = timed(in_engine(X))
    table = table[table["model"] == "RidgeCPM"]
    folds = PredefinedSplit(table["fold"])
    peer = make_pipeline(
        SelectFpr(f_regression, alpha=0.01), StandardScaler(), RidgeCV(np.logspace(2, 6, 20))
    )
    times, predicted = np.zeros(2), np.empty((2, len(y)))
    for train, test in folds.split():
        part = X[train]
        for side, estimator in enumerate((model, peer)):
            times[side] += timed(lambda e=estimator, p=part, t=train: e.fit(p, y[t]))[0]
            predicted[side, test] = estimator.predict(X[test])
    print(f"Edges kept in the last fold: {model.support_.sum():,}")
    print("R²:", ", ".join(f"{r2_score(y, side):.3f}" for side in predicted))
    work = "Ridge CPM, paper's recipe, 500 x 250,446"
    report(f"{work}, ten calls of fit", *times, np.corrcoef(predicted)[0, 1])
    whole, theirs = timed(lambda: cross_val_predict(peer, X, y, cv=folds))
    agreement = np.corrcoef(table["predicted"], theirs)[0, 1]
    report(f"{work}, evaluate against cross_val_predict", engine, whole, agreement)


if __name__ == "__main__":
    with threadpool_limits(1):
        forest()
        ridge()
