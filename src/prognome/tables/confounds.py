"""How each confound goes with the outcome, and with the held-out predictions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.inference.scoring import Scored
from prognome.stats.estimates import Jackknifed, around
from prognome.stats.metrics import ACCURACY, MIN_COMPARED, accuracy, adjusted_r2, sum_without_each
from prognome.tables.sample import variables
from prognome.tables.subgroups import MAX_LEVELS

_COLUMNS = ["variable", "level", "against", "people", "statistic", "value", "low", "high"]


def confounds_table(
    problem: Problem, scored: Scored, alone: Scored | None, *, intervals: bool
) -> pd.DataFrame:
    """Relate every covariate and subgroup to the main analysis, on average over the repeats.

    ``alone`` is the same analysis without the covariates.
    """
    target, predicted = problem.target, scored.predicted[scored.model]
    columns = {"outcome": target.family.amounts(scored.observed), "prediction": predicted}
    if problem.references.adjusted and target.family.is_additive:
        columns["added"] = predicted - scored.predicted[problem.references.covariate_model]
    if alone:
        columns["brain_alone"] = alone.predicted[alone.model]
    scores = {
        against + ending: values[:, output, problem.tested]
        for output, ending in enumerate(target.family.endings)
        for against, values in columns.items()
    }
    of_outcome = {target.label, *target.outcome_columns} - {target.baseline}
    known, groups = scored.known[problem.tested], problem.groups[problem.tested]
    rows = [
        (name, *row)
        for name, column in variables(problem).items()
        if name not in of_outcome
        for row in _relations(column.where(known), scores, groups)
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"level": "str"})
    return table if intervals else table.assign(low=np.nan, high=np.nan)


def _relations(
    column: pd.Series, scores: dict[str, np.ndarray], groups: np.ndarray
) -> Iterator[tuple[object, ...]]:
    """Give r for a number or for the second of two levels, and eta for more levels."""
    has, level = column.notna().to_numpy(), None
    if has.sum() < MIN_COMPARED or column.nunique() < 2:
        return
    terms = column[has].to_frame()
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.nunique() > MAX_LEVELS:
            return
        terms = pd.get_dummies(column[has].cat.remove_unused_categories(), drop_first=True)
        level = terms.columns[0] if terms.shape[1] == 1 else None
    x = terms.to_numpy(dtype=float)
    without_each = sum_without_each(np.unique(groups[has], return_inverse=True)[1])
    for against, everyones in scores.items():
        if np.isnan(values := everyones[:, has]).any():
            continue
        if x.shape[1] > 1:
            eta = np.sqrt(np.maximum(np.mean([adjusted_r2(x, each) for each in values]), 0))
            yield level, against, has.sum(), "eta", eta, np.nan, np.nan
            continue
        # In units of its SD, so that no choice of units can make the scores look constant.
        pair = np.broadcast_to(x[:, 0] / x.std() * (values.std() or 1), values.shape), values
        r, others = accuracy(*pair)["r"].mean(), accuracy(*pair, without_each)["r"].mean(axis=0)
        yield level, against, has.sum(), "r", *around(Jackknifed(r, others), ACCURACY["r"])[:3]
