"""Ridge CPM against a scikit-learn pipeline, and the default recipe against the paper's.

In a trial or a permutation, the peer runs inside our engine on the same folds and targets, and is
charged only for its own ``fit`` and ``predict``. We are charged for everything.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from races import Lap, Race, timed
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectFpr, f_regression
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prognome import (
    Dataset,
    Design,
    MeasureTarget,
    Missingness,
    RidgeCPM,
    Runner,
    evaluate,
    simulate,
)

N_EDGES = 250_446
ALPHAS = np.logspace(2, 6, 20)


class Peer(RegressorMixin, BaseEstimator):
    """The pipeline, with a clock of its own."""

    seconds = 0.0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Select, standardise and fit."""
        steps = SelectFpr(f_regression, alpha=0.01), StandardScaler(), RidgeCV(ALPHAS)
        seconds, self.pipeline_ = timed(lambda: make_pipeline(*steps).fit(X, y))
        Peer.seconds += seconds
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Apply the pipeline."""
        seconds, predicted = timed(lambda: self.pipeline_.predict(X))
        Peer.seconds += seconds
        return predicted


def cohort(n_people: int = 500, n_edges: int = N_EDGES) -> Dataset:
    """A factor that a ninth of the edges and all seven scores carry. About 30,000 edges pass."""
    generator = np.random.default_rng(0)
    X = generator.standard_normal((n_edges, n_people), np.float32).T
    factor = generator.normal(size=(n_people, 1))
    X[:, ::9] += (0.3 * factor).astype(np.float32)
    scores = factor + 0.6 * generator.normal(size=(n_people, 7))
    return Dataset(X, pd.DataFrame(scores, columns=list("abcdefg")))


def one_fit(model: BaseEstimator) -> Lap:
    data = cohort()
    y = data.table["a"].to_numpy()
    seconds, _ = timed(lambda: model.fit(data.X, y), 7)
    return seconds, model.predict(
        np.random.default_rng(1).standard_normal((50, N_EDGES), np.float32)
    )


def permutations(model: BaseEstimator, data: Dataset, count: int) -> np.ndarray:
    design = Design(repeats=1, permutations=count, intervals=False, learning_curve=False)
    result = evaluate(model, data, MeasureTarget("a"), design=design, runner=Runner(1))
    return result.permuted.statistics["r2"].ravel()


def trials(model: BaseEstimator, data: Dataset, count: int) -> np.ndarray:
    """Hide 30% of the scores, and fit the whole, complete, mean-filled and PCA-filled targets."""
    table = simulate(
        model,
        data,
        MeasureTarget("a", list("bcdefg")),
        missingness=Missingness(rates=[0.3], trials=count, repeats=1),
        imputers=["complete", "mean", "pca"],
        runner=Runner(1),
    ).trials
    return table.query("metric == 'r2'")["value"].to_numpy()


def each_further(
    work: Callable[..., np.ndarray],
    model: BaseEstimator,
    few: int,
    many: int,
    n_edges: int = N_EDGES,
) -> Lap:
    """Take the time of a short run from that of a long one, which leaves out the setting up."""
    clock = (lambda: Peer.seconds) if isinstance(model, Peer) else time.process_time
    work(model, cohort(100, 2000), few)
    data, marks = cohort(n_edges=n_edges), [clock()]
    for count in (few, many):
        answer = work(model, data, count)
        marks.append(clock())
    return np.diff(marks, 2)[0] / (many - few), answer


ours, paper = RidgeCPM(recipe="paper", alphas=ALPHAS), RidgeCPM(recipe="paper")
RACES = [
    Race(
        "Ridge CPM, 500 x 250,446, one fit",
        "scikit-learn",
        partial(one_fit, ours),
        partial(one_fit, Peer()),
        tolerance=0.01,
        outside=False,
    ),
    Race(
        "Ridge CPM, per simulation trial",
        "scikit-learn",
        partial(each_further, trials, ours, 1, 4),
        partial(each_further, trials, Peer(), 1, 2),
        tolerance=0.01,
        outside=False,
    ),
    Race(
        "Ridge CPM, per permutation",
        "scikit-learn",
        partial(each_further, permutations, ours, 32, 96),
        partial(each_further, permutations, Peer(), 1, 3),
        tolerance=0.01,
        outside=False,
    ),
]
