"""Describe the people who were tested, as the first table of a paper does.

A report is passed on, so no figure describes one or two people, nor can one be found by taking the
other groups from the total.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.tables.subgroups import MAX_LEVELS, MIN_SHOWN, is_category, levels

EVERYONE, OTHERS = "everyone", "the others, together"
_COLUMNS = ["by", "group", "group_size", "variable", "level", "people", "percent", "mean", "sd"]


def describe_sample(problem: Problem, by: Sequence[str] = ()) -> pd.DataFrame:
    """Describe them overall, by the columns in ``by``, and by class, site and arm."""
    target, arm = problem.target, problem.design.arm
    names = [*by, *target.codes]
    # The last is described by all the others, so each arm shows its classes and its sites.
    names += [*problem.references.sites[:1], *([arm] if arm else ())]
    groupings = {name: _categories(_tested(problem, name)) for name in names}
    return sample_table(variables(problem) | groupings, list(groupings))


def variables(problem: Problem) -> dict[str, pd.Series]:
    """Return every column that the study names, for those tested: as numbers or as categories."""
    design, target, covariates = problem.design, problem.target, problem.covariates
    codes = {*design.categories, *design.strata, *problem.references.sites}
    codes |= {*covariates.category_names, *target.codes}
    amounts = {*covariates.number_names, *design.quantities, *target.measures}
    names = [*target.outcome_columns, *problem.references.sites, *design.all_confounds]
    found = {}
    for name in dict.fromkeys([*names, *design.predictors, *design.subgroups]):
        column = _tested(problem, name)
        # The mean of two values would tell how many people have each.
        is_code = name in codes or column.nunique() <= 2
        is_code = is_code or (name not in amounts and is_category(column.dropna()))
        found[name] = _categories(column) if is_code else column.astype(float)
    if target.baseline:
        return {target.label: pd.Series(target.values(problem.battery)[problem.tested]), **found}
    return found


def sample_table(columns: Mapping[str, pd.Series], by: Sequence[str] = ()) -> pd.DataFrame:
    """Return a row per group and variable, or per level of a category.

    ``by`` names categories among the columns. Two of them are crossed only once, since what is
    hidden one way round could be worked out from the other.
    """
    everyone = pd.Series(EVERYONE, range(len(next(iter(columns.values())))), "category")
    rows = [(EVERYONE, *row) for row in _rows(everyone, columns)]
    for place, name in enumerate(by):
        groups = _pooled(levels(columns[name], are_codes=True))
        others = {other: each for other, each in columns.items() if other not in by[place:]}
        if 1 < groups.nunique() <= MAX_LEVELS:
            rows += [(name, *row) for row in _rows(groups, others)]
    figures = dict.fromkeys(["people", "percent", "mean", "sd"], float)
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"level": "str", **figures})


def _tested(problem: Problem, name: str) -> pd.Series:
    return problem.dataset.column(name)[problem.tested].reset_index(drop=True)


def _categories(column: pd.Series) -> pd.Series:
    return _pooled(levels(column, are_codes=True).where(column.notna()))


def _pooled(column: pd.Series) -> pd.Series:
    """Join the rare levels, with the next rarest if they are still too few."""
    column = column.cat.remove_unused_categories()
    counts = column.value_counts(sort=False)
    if not (rare := _hidden(counts.to_numpy()[:, None])).any():
        return column
    kept = [name for name in counts.index[~rare] if name != OTHERS]
    joined = column.astype(object).where(column.isin(kept) | column.isna(), OTHERS)
    return joined.astype(pd.CategoricalDtype([*kept, OTHERS], ordered=True))


def _hidden(counts: np.ndarray) -> np.ndarray:
    """Mark the rows with a tiny count, and then the smallest others until their sum has none."""

    def is_tiny(count: np.ndarray) -> np.ndarray:
        return np.asarray((count > 0) & (count < MIN_SHOWN))

    hidden = np.asarray(is_tiny(counts).any(axis=1))
    for row in np.argsort(counts.sum(axis=1), kind="stable"):
        hidden[row] |= (is_tiny(counts[hidden].sum(axis=0)) & (counts[row] > 0)).any()
    return hidden


def _rows(groups: pd.Series, columns: Mapping[str, pd.Series]) -> Iterator[tuple[object, ...]]:
    members = groups.cat.codes.to_numpy() == np.arange(len(groups.cat.categories))[:, None]
    for name, column in columns.items():
        is_number = not isinstance(column.dtype, pd.CategoricalDtype)
        if not is_number and not 0 < column.nunique() <= MAX_LEVELS:
            continue
        marks = column.notna().to_frame() if is_number else pd.get_dummies(_pooled(column))
        counts = members @ marks.to_numpy(dtype=float)
        for group, who, cells, is_hidden in zip(
            groups.cat.categories, members, counts, _hidden(counts), strict=True
        ):
            start, shown = (group, who.sum(), name), np.nan if is_hidden else 1.0
            if is_number:
                figures = np.array([cells[0], np.nan, column[who].mean(), column[who].std()])
                yield *start, None, *(shown * figures)
                continue
            for level, count in zip(marks.columns, shown * cells, strict=True):
                yield *start, level, count, 100 * count / (cells.sum() or np.nan), np.nan, np.nan
