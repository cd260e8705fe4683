"""One person under two ids, with nothing but the scans and the score to show it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from prognome import Dataset, Design, InputError, Runner, StackedRidge, evaluate
from prognome.seeds import stream

TITLE = "one person appears twice"
PEOPLE, FEATURES, EFFECT = 60, 50, 0.34
DESIGN = Design(folds=5, repeats=1, permutations=39, intervals=False, learning_curve=False)


def twice(number: int, signal: bool) -> tuple[bool, bool]:
    """A correlation test of the score with the mean feature, on one averaged scan per person.

    Without an effect the repeats are not declared, and a stop is no claim. With one, they are.
    """
    generator, person = stream(number, TITLE), np.tile(np.arange(PEOPLE), 2)
    factor, effect = generator.normal(size=PEOPLE), EFFECT * signal
    brains = factor[:, None] + generator.normal(size=(PEOPLE, FEATURES))
    X = brains[person] + generator.normal(size=(len(person), FEATURES))
    y = effect * factor + np.sqrt(1 - effect**2) * generator.normal(size=PEOPLE)
    plain = bool(pearsonr(X.reshape(2, PEOPLE, -1).mean(axis=(0, 2)), y).pvalue <= 0.05)
    table = pd.DataFrame({"y": y[person]} | ({"person": person} if signal else {}))
    design = replace(DESIGN, group="person" if signal else None, seed=number)
    try:
        result = evaluate(StackedRidge(), Dataset(X, table), "y", design=design, runner=Runner(1))
    except InputError:
        return False, plain
    return result.verdict.finding == "supported", plain


CASES = {TITLE.capitalize(): twice}
