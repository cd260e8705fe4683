"""Who took part, who lacks which scores and scans, and whether they differ from the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from prognome.data.marks import marks
from prognome.engine.problem import Problem
from prognome.results.records import Participation
from prognome.seeds import stream
from prognome.tables.subgroups import is_category, levels, study_levels
from prognome.targets.base import Target

MIN_PEOPLE = 3
_OF_MISSING = ["gap", "people", "trait", "with_gap", "others", "effect", "p"]


def missing(problem: Problem) -> pd.DataFrame:
    """Mark, people by scores and scans, what is missing."""
    dataset = problem.dataset
    scores = dataset.table[list(problem.target.measures)].isna()
    if len(dataset.spaces) < 2:
        return scores
    names = [f"scan of {task}" for task in dataset.spaces]
    return pd.concat([scores, pd.DataFrame(problem.features.absent(), scores.index, names)], axis=1)


def compare_missing(problem: Problem, other_outcomes: Sequence[Target] = ()) -> pd.DataFrame:
    """Compare the people who lack each kind of data with the others, on all that the study names.

    A quantity has its two means and Cohen's d; a category has Cramér's V. ``q`` is Benjamini and
    Hochberg's, over the whole table.
    """
    lacks, n_parts = np.isnan(problem.battery), problem.target.n_parts
    kinds = {
        f"{'part of ' if n_parts > 1 else ''}the outcome": lacks[:, :n_parts].any(axis=1),
        "another score": lacks[:, n_parts:].any(axis=1),
        "a scan": problem.features.absent().any(axis=1),
    }
    kinds = {what: who for what, who in kinds.items() if min(who.sum(), (~who).sum()) >= MIN_PEOPLE}
    traits = list(_traits(problem, other_outcomes)) if kinds else []
    generator = stream(problem.design.seed, "gaps")
    rows = [
        (what, who.sum(), name, *compared)
        for what, who in kinds.items()
        for name, values in traits
        if (compared := _compare(values, who, generator))
    ]
    table = pd.DataFrame(rows, columns=_OF_MISSING)
    return table.assign(q=stats.false_discovery_control(table["p"].to_numpy(dtype=float)))


def _traits(problem: Problem, other_outcomes: Sequence[Target]) -> Iterator[tuple[str, pd.Series]]:
    dataset, design, target = problem.dataset, problem.design, problem.target
    categories = study_levels(problem)
    outcomes = [target, *other_outcomes]
    measures = {name: name in each.amounts for each in outcomes for name in each.measures}
    for name in dict.fromkeys([*measures, *problem.references.adjusted, *categories]):
        column = dataset.column(name)
        is_number = name in problem.covariates.number_names or measures.get(name, False)
        is_number |= name in design.subgroups and not is_category(column.dropna())
        if is_number and name not in problem.covariates.category_names:
            yield name, column.astype(float)
        else:
            yield name, levels(column, are_codes=True).where(column.notna())
    for task, space, columns in dataset.tasks():
        if not space.has_mixed_units:
            means = problem.features.person_means(columns)
            yield f"average {space.unit} value of {task}", pd.Series(means)


def _compare(
    values: pd.Series, who: np.ndarray, generator: np.random.Generator
) -> tuple[float, float, float, float] | None:
    first, second = values[who].dropna(), values[~who].dropna()
    if min(len(first), len(second)) < MIN_PEOPLE or values.nunique() < 2:
        return None
    if isinstance(values.dtype, pd.CategoricalDtype):
        counts = pd.crosstab(values.to_numpy(), who).to_numpy()
        # Sites are often too small for the chi-squared distribution.
        method = stats.MonteCarloMethod(n_resamples=9999, rng=generator)
        p = stats.chi2_contingency(counts, correction=False, method=method).pvalue
        return np.nan, np.nan, stats.contingency.association(counts), p
    summaries = [each for side in (first, second) for each in (side.mean(), side.std(), len(side))]
    with np.errstate(divide="ignore"):
        d = (first.mean() - second.mean()) / np.sqrt((first.var() + second.var()) / 2)
        p = stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue
    return first.mean(), second.mean(), d, p


def people_table(problem: Problem) -> pd.DataFrame:
    """Return everyone who was found, with the part they played."""
    has_score = ~np.isnan(problem.battery).all(axis=1)
    is_unimputed = problem.all_models[0] in problem.models_without_imputation
    basis = "their other scores" if is_unimputed else "an imputed value"
    uses_mean = "mean" in problem.imputers
    roles = {
        "tested": (problem.tested, Participation.TESTED),
        f"lacks the target; trains on {basis}": (has_score & problem.imputes, Participation.TRAINS),
        "lacks the target; not used": (has_score, Participation.UNUSED),
        "has no score; trains only under mean": (uses_mean, Participation.UNDER_MEAN),
        "has no score; not used": (True, Participation.UNUSED),
    }
    role = np.select([who for who, _ in roles.values()], list(roles), "")
    dataset, tasks = problem.dataset, np.array(list(problem.dataset.spaces) or [""])
    lacked = [", ".join(tasks[lacks]) or None for lacks in problem.features.absent()]
    parts, count = [str(roles[each][1]) for each in role], len(dataset.excluded)
    columns = {
        "participant_id": [*dataset.ids, *dataset.excluded],
        "role": [*role, *(f"left out: {reason}" for reason in dataset.excluded.values())],
        "part": [*parts, *[str(Participation.LEFT_OUT)] * count],
        "missing_scans": [*lacked, *[None] * count],
        "missing_features": [*problem.features.missing_by_person(), *[np.nan] * count],
    }
    return pd.DataFrame(columns)


def marked_people(problem: Problem) -> pd.DataFrame:
    """Add what lets ``predict`` recognise these people."""
    found, count = marks(problem.dataset, problem.design.group), len(problem.dataset.excluded)
    return people_table(problem).assign(**{k: [*v, *[None] * count] for k, v in found.items()})
