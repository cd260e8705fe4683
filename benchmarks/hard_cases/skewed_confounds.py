"""A confound with a long tail, or with one person far out."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from plain_tests import f_test

from prognome import Dataset, Design, Runner, StackedRidge, evaluate
from prognome.seeds import stream

N_PEOPLE, N_FEATURES = 100, 8


def confounded(
    title: str, effect: Callable[[np.ndarray], np.ndarray], far: float, number: int, signal: bool
) -> tuple[bool, bool]:
    """The F test of the features, beyond the confound's true curve."""
    generator = stream(number, title)
    size, (trait, noise) = generator.lognormal(size=N_PEOPLE), generator.normal(size=(2, N_PEOPLE))
    size[0] += far
    X = generator.normal(size=(N_PEOPLE, N_FEATURES)) + 0.5 * trait[:, None] + effect(size)[:, None]
    y = effect(size) + signal * 0.47 * trait + noise
    design = Design(
        folds=5,
        repeats=1,
        permutations=19,
        confounds=["size"],
        accept_extremes=["size"],
        intervals=False,
        learning_curve=False,
        seed=number,
    )
    cohort = Dataset(X, pd.DataFrame({"y": y, "size": size}))
    tests = evaluate(StackedRidge(), cohort, "y", design=design, runner=Runner(1)).significance
    return bool(tests.query("metric == 'r2'")["p"].iloc[0] <= 0.05), f_test(X, y, effect(size))


_DRAWS = {
    "A skewed confound acts by its square root": (lambda size: 2 * np.sqrt(size), 0),
    "A confound's effect levels off, and one person lies far out": (
        lambda size: np.minimum(size, 3),
        60,
    ),
    "An unrelated confound has one person far out": (np.zeros_like, 60),
}
CASES = {title: partial(confounded, title, *draw) for title, draw in _DRAWS.items()}
