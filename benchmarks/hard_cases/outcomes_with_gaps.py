"""Nearly equal outcomes that are missing in different people."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from prognome import Dataset, DataWarning, Design, Runner, StackedRidge, evaluate
from prognome.seeds import stream

N_PEOPLE, NAMES = 80, list("abcd")


def outcomes(
    title: str, n_gaps: int, settings: dict[str, object], number: int, signal: bool
) -> tuple[bool, bool]:
    """The uncorrected test of one outcome that was chosen beforehand."""
    generator, family = stream(number, title), np.arange(N_PEOPLE) // 2
    (trait, noise, age), site = generator.normal(size=(3, N_PEOPLE)), family % 2
    X = generator.normal(size=(N_PEOPLE, 10)) + trait[:, None]
    y = signal * 0.38 * trait + noise
    if settings:
        X, y = X + (age + site)[:, None], y + age + site + 0.4 * generator.normal(size=40)[family]
    scores = y[:, None] + 0.2 * generator.normal(size=(N_PEOPLE, len(NAMES)))
    for column in scores.T:
        column[generator.choice(N_PEOPLE, n_gaps, replace=False)] = np.nan
    table = pd.DataFrame(scores, columns=NAMES).assign(age=age, site=site, family=family)
    quick = {"folds": 3, "repeats": 1, "intervals": False, "learning_curve": False}
    design = Design(permutations=19, seed=number, **quick, **settings)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        result = evaluate(StackedRidge(), Dataset(X, table), NAMES, design=design, runner=Runner(1))
    summary = result.summary
    return bool((summary["p_familywise"] <= 0.05).any()), bool(summary["p"].iloc[0] <= 0.05)


_DRAWS = {
    "Four nearly equal outcomes each lack one value": (1, {}),
    "Four nearly equal outcomes each lack 10%, with twins, sites and age": (
        8,
        {"group": "family", "site": "site", "confounds": ["age"]},
    ),
}
CASES = {title: partial(outcomes, title, *draw) for title, draw in _DRAWS.items()}
