"""Stop, before anything is fitted, on data that would give a flattering or meaningless result."""

import numpy as np
from scipy.stats import rankdata

from prognome.covariates.model import Covariates
from prognome.data.dataset import Dataset, predictor_space
from prognome.data.faults import MOST_DAMAGED, MOST_SHOWN, Fault, Remedy, leaving_out
from prognome.targets.base import Target

COPY_R2, MIN_COMPARED = 0.98, 6


def unusable_scans(dataset: Dataset, fill: bool) -> dict[str, np.ndarray]:
    """Refuse infinite values, and mark who has a constant scan, or none to ``fill`` from."""
    if predictor_space(dataset.spaces):
        return {"no value for any predictor": np.isnan(dataset.X).all(axis=1)}
    unusable, has_any = {}, np.zeros(len(dataset.X), dtype=bool)
    infinite: list[tuple[int, str, str]] = []
    tasks = [
        (f" of '{name}'", columns, space.may_be_constant)
        for name, space, columns in dataset.tasks()
    ]
    for label, columns, may_be_constant in tasks or [("", slice(0, dataset.X.shape[1]), False)]:
        values = dataset.X[:, columns]
        if not values.size:
            continue
        lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        for row in np.flatnonzero(np.isinf(lowest) | np.isinf(highest)).tolist():
            column = columns.start + int(np.isinf(values[row]).argmax())
            remedy = "If it was not measured, set it to NaN."
            if not np.nan_to_num(values[row], posinf=0).any():
                remedy = 'If the matrices hold only 0 and 1, set values = "counts".'
            where = dataset.describe(column) if len(infinite) < MOST_SHOWN else ""
            infinite.append((row, f"{dataset.ids[row]} has an infinite value at {where}.", remedy))
        has_any |= ~np.isnan(lowest)
        lacking = np.isnan(lowest) & (not fill or len(tasks) < 2)
        is_flat = (lowest == highest) & (values.shape[1] > 5 and not may_be_constant)
        unusable[f"no usable scan{label}"] = lacking | is_flat
    if infinite:
        rows, causes, advice = zip(*infinite, strict=True)
        leaving = leaving_out(dataset.ids[list(rows)])
        is_few = len(set(rows)) <= MOST_DAMAGED * len(dataset.ids)
        raise Fault.of(causes, *map(Remedy, advice), *[leaving] * is_few)
    return unusable | ({"no usable scan of any task": ~has_any} if len(tasks) > 1 else {})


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
    whole = ~np.isnan(numbers).any(axis=1)
    # With few people to spare, many columns fit anything by chance.
    if whole.sum() >= 2 * numbers.shape[1]:
        trials.append(("' with '".join(covariates.number_names), numbers[whole], y[whole]))
    copies = [name for name, terms, values in trials if adjusted_r2(terms, values) > COPY_R2]
    singles = [
        name for name in copies if name in (*covariates.number_names, *covariates.category_names)
    ]
    if copies:
        raise Fault.of(
            f"'{name}' is a copy of the outcome, {target.label}, or nearly so, which leaves "
            "nothing to predict. "
            + (
                "Check that the later score is the right column, and differs between people."
                if name == target.baseline
                else "Take it out of 'confounds' or 'predictors'."
            )
            for name in singles or copies
        )


def adjusted_r2(terms: np.ndarray, y: np.ndarray) -> float:
    """Return how much of ``y`` a regression on the terms explains; zero among too few people."""
    if len(y) < MIN_COMPARED or not np.ptp(y):
        return 0.0
    design = np.column_stack([np.ones(len(y)), terms])
    weights, _, rank, _ = np.linalg.lstsq(design, y)
    if len(y) - rank < 3:
        return 0.0
    return float(1 - np.sum((y - design @ weights) ** 2) / (len(y) - rank) / y.var(ddof=1))
