"""Hard cases for the verdict and the tests of a saved model on new people."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from prognome import Dataset, Design, Runner, StackedRidge, evaluate, predict, train
from prognome.prediction.predictor import Predictor
from prognome.prediction.result import is_confirmed
from prognome.seeds import stream

N_FEATURES = 60
RELATIVES = "Relatives lie on both sides of a split"
NUMBERED = "Two unrelated cohorts number their families alike"
RARE = "A class is rare (5%) among the new people"
SPREAD = "A related measure spreads with the new people's scans"


def _trained(X: np.ndarray, table: pd.DataFrame, group: str | None = None) -> Predictor:
    design = Design(
        folds=2, repeats=1, permutations=0, intervals=False, learning_curve=False, group=group
    )
    result = evaluate(StackedRidge(), Dataset(X, table), "y", design=design, runner=Runner(1))
    return train(result, Runner(1))


def _families(title: str, number: int, signal: bool) -> tuple[bool, bool]:
    """Paired t test of the squared errors of the model and the training mean, in non-relatives."""
    generator, n = stream(number, title), 100
    trait, own = generator.normal(size=(2, 2 * n))
    scans = generator.normal(size=(2 * n, N_FEATURES)) + 0.5 * trait[:, None]
    scores = own + 0.52 * signal * trait
    # In a split, the first 100 new people are twins of the training people.
    family = np.r_[:n, : 2 * n] if title == RELATIVES else np.r_[: 2 * n]
    X = scans[family] + 0.5 * generator.normal(size=(len(family), N_FEATURES))
    y = scores[family] + 0.3 * generator.normal(size=len(family))
    table = pd.DataFrame({"y": y, "family": family if title == RELATIVES else family % n})
    model = _trained(X[:n], table[:n], "family")
    result = predict(model, Dataset(X[n:], table[n:]), design=Design(permutations=0))
    gains = (y[-n:] - y[:n].mean()) ** 2 - (y[-n:] - model.predict(X[-n:])) ** 2
    return is_confirmed(result), bool(gains.mean() > 0 and stats.ttest_1samp(gains, 0)[1] <= 0.05)


def _rare_class(number: int, signal: bool) -> tuple[bool, bool]:
    """Mann-Whitney test of the predictions between the classes."""
    generator = stream(number, RARE)
    y = np.r_[np.arange(100) < 20, np.arange(160) < 8]
    shift = np.where(np.arange(len(y)) < 100, 0.4, 0.15 * signal) * y
    X = generator.normal(size=(len(y), N_FEATURES)) + shift[:, None]
    table = pd.DataFrame({"y": y})
    model = _trained(X[:100], table[:100])
    result = predict(model, Dataset(X[100:], table[100:]), design=Design(permutations=0))
    chances = model.predict(X[100:])
    test = stats.mannwhitneyu(chances[:8], chances[8:], alternative="greater")
    return is_confirmed(result), bool(test.pvalue <= 0.025)


def _unequal_spread(number: int, signal: bool) -> tuple[bool, bool]:
    """Regression of the measure on the predictions, with robust (HC3) standard errors."""
    generator, n = stream(number, SPREAD), 100
    trait = generator.normal(size=2 * n)
    X = generator.normal(size=(2 * n, N_FEATURES)) + 0.5 * trait[:, None]
    other = generator.normal(size=2 * n) * (0.5 + np.abs(trait)) + 0.58 * signal * trait
    table = pd.DataFrame({"y": trait + generator.normal(size=2 * n), "other": other})
    model, new = _trained(X[:n], table[:n]), Dataset(X[n:], table[n:].drop(columns="y"))
    result = predict(model, new, related="other", design=Design(permutations=99, seed=number))
    x, y = (values - values.mean() for values in (model.predict(X[n:]), other[n:]))
    slope = x @ y / (x @ x)
    error = np.linalg.norm(x * (y - slope * x) / (1 - 1 / n - x**2 / (x @ x))) / (x @ x)
    plain = abs(slope) > stats.t.ppf(0.975, n - 2) * error
    return bool(result.correlations["p"][0] <= 0.05), bool(plain)


def _case(title: str) -> Callable[[int, bool], tuple[bool, bool]]:
    case = partial(_families, title)
    case.__doc__ = _families.__doc__
    return case


CASES = {
    RELATIVES: _case(RELATIVES),
    NUMBERED: _case(NUMBERED),
    RARE: _rare_class,
    SPREAD: _unequal_spread,
}
