"""Stop if the covariates, or a table of brain measures, hold the outcome itself."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import beta, rankdata

from prognome.covariates.model import Covariates
from prognome.data.dataset import Dataset
from prognome.data.faults import Fault, Remedy
from prognome.data.spaces import TableSpace
from prognome.errors import InputError, pasted
from prognome.stats.metrics import MIN_COMPARED, adjusted_r2
from prognome.targets.base import Target

COPY_R2 = 0.98
# Among fewer people, one of many columns may put them in the target's order by chance.
_MIN_RANKED = 12
_CHANCE = 1e-3


def refuse_copied_target(covariates: Covariates, outcome: np.ndarray, target: Target) -> None:
    """Stop if the covariates, singly or together, leave nothing of the target to predict."""
    known = ~np.isnan(outcome)
    y, numbers = outcome[known], covariates.numbers[known]
    trials = []
    for name, column in zip(covariates.number_names, numbers.T, strict=True):
        has = ~np.isnan(column)
        trials += [(name, column[has], y[has]), (name, rankdata(column[has]), rankdata(y[has]))]
    for name, codes in zip(covariates.category_names, covariates.categories[known].T, strict=True):
        trials.append((name, codes[:, None] == np.unique(codes), y))
    copies = [name for name, terms, values in trials if adjusted_r2(terms, values) > COPY_R2]
    if not copies and _add_up_to(numbers, y):
        copies = ["' with '".join(covariates.number_names)]
    if copies:
        raise Fault.of(
            f"'{name}' is a copy of the outcome, {target.label}, or nearly so, which leaves "
            "nothing to predict. "
            + (
                "Check that the later score is the right column, and differs between people."
                if name == target.baseline
                else "Take it out of 'confounds' or 'predictors'."
            )
            for name in copies
        )


def refuse_target_among_measures(dataset: Dataset, target: Target, outcome: np.ndarray) -> None:
    """Look for the target and its scores, by title and by value. The baseline is known anyway."""
    titles = [name for name in target.measures if name != target.baseline]
    scores = {name: dataset.scores([name])[:, 0] for name in titles if name in target.amounts}
    for task, space, columns in dataset.tasks():
        if not isinstance(space, TableSpace):
            continue
        values = dataset.X[:, columns].astype(float)
        found = [(name, name) for name in space.names if name in titles]
        found += [(space.names[i], target.label) for i in copies_of(outcome, values, by_rank=True)]
        for title, score in scores.items():
            found += [(space.names[i], title) for i in copies_of(score, values, by_rank=False)]
        if copies := dict(reversed(found)):
            causes = (
                f"The column '{name}' of '{task}' is a copy of {title}, or nearly so. That is part "
                "of [target], so the model would be given the answer."
                for name, title in copies.items()
            )
            advice = (
                f"Under [brain.{task}], list only the brain measures, as in "
                f'columns = ["*_thickness"], or add {pasted("drop", list(copies))}.'
            )
            raise Fault.of(causes, Remedy(advice))
        if _add_up_to(values, outcome, _MIN_RANKED):
            raise InputError(
                f"Together, the columns of '{task}' give the outcome, {target.label}, almost "
                "exactly, as the items of a score do. Under "
                f'[brain.{task}], list only the brain measures, as in columns = ["*_thickness"].'
            )


def copies_of(score: np.ndarray, values: np.ndarray, *, by_rank: bool) -> Sequence[int]:
    """Return the columns that follow a score closely, among the people who have both."""
    missing = np.isnan(values) | np.isnan(score)[:, None]
    both = [pd.DataFrame(np.where(missing, np.nan, each)) for each in (values, score[:, None])]
    counts = len(missing) - missing.sum(axis=0)
    # The R² that one of so many unrelated columns reaches by chance.
    by_chance = beta.isf(_CHANCE / len(counts), 0.5, np.maximum(counts - 2, 1) / 2)
    least = np.maximum(by_chance, COPY_R2)
    is_copy = (_r2(*both) > least) & (counts >= MIN_COMPARED)
    if by_rank:
        is_copy |= (_r2(*(each.rank() for each in both)) > least) & (counts >= _MIN_RANKED)
    return list(np.flatnonzero(is_copy))


def _r2(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    x, y = first - first.mean(), second - second.mean()
    varies = (first.max() > first.min()) & (second.max() > second.min())
    return np.asarray((x * y).sum() ** 2 / ((x * x).sum() * (y * y).sum()).where(varies))


def _add_up_to(values: np.ndarray, outcome: np.ndarray, fewest: int = 0) -> bool:
    whole = ~np.isnan(values).any(axis=1) & ~np.isnan(outcome)
    # With few people to spare, many columns fit anything by chance.
    has_spare = whole.sum() >= max(2 * values.shape[1], fewest)
    return bool(has_spare and adjusted_r2(values[whole], outcome[whole]) > COPY_R2)
