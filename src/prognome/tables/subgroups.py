"""Accuracy within each site, sex or other level of a column."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from prognome.covariates.model import holds_numbers, is_whole
from prognome.data.dataset import Dataset, level_text, natural_order
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.errors import InputError
from prognome.inference.scoring import Scored
from prognome.stats.clusters import cuts
from prognome.stats.estimates import Estimate, Jackknifed
from prognome.stats.metrics import sum_over_people, sum_without_each
from prognome.text.numbers import rounded

CLUSTERS = "clusters of the outcome"
MAX_LEVELS = 60
UNRECORDED = "not recorded"
# The error of one or two people is their own, and a report is passed on.
MIN_SHOWN = 3
SMALL = f"levels of under {MIN_SHOWN} people, together"
_COLUMNS = ["column", "level", "people", "model", "metric", "value", "low", "high"]


def is_category(column: pd.Series) -> bool:
    """Tell whether a column is best shown level by level. No fit depends on this."""
    if not holds_numbers(column):
        return True
    count, people = column.nunique(), len(column)
    few = count <= min(max(people // 8, 2), 40)
    numbered = column.min() in (0, 1) and column.max() <= 1.2 * count and 3 * count <= people
    return bool((few or numbered) and is_whole(column))


def levels(column: pd.Series, *, are_codes: bool = False) -> pd.Series:
    """Return everyone's level, as an ordered category. A quantity is cut into thirds."""
    known = column.dropna()
    if are_codes or known.empty or is_category(known):
        names = {value: level_text(value) for value in sorted(known.unique(), key=natural_order)}
        found = known.map(names)
    else:
        thirds = known.groupby(np.searchsorted(known.quantile([1 / 3, 2 / 3]), known))
        ends = {third: (part.min(), part.max()) for third, part in thirds}
        digits = _digits_that_tell_apart(set(np.ravel(list(ends.values()))))
        names = {third: f"{a:.{digits}g} to {b:.{digits}g}" for third, (a, b) in ends.items()}
        found = thirds.transform(lambda part: names[part.name])
    order = pd.CategoricalDtype(list(dict.fromkeys([*names.values(), UNRECORDED])), ordered=True)
    everyone = found.astype(object).reindex(column.index).fillna(UNRECORDED)
    return everyone.astype(order).cat.remove_unused_categories()


def _digits_that_tell_apart(values: set[float]) -> int:
    return next(n for n in range(4, 18) if len({f"{v:.{n}g}" for v in values}) == len(values))


def named_levels(dataset: Dataset, names: Sequence[str]) -> dict[str, pd.Series]:
    """Return the levels of the columns that a user asked for."""
    found = {name: levels(dataset.column(name)) for name in names}
    for name, each in found.items():
        if each.nunique() > MAX_LEVELS:
            raise InputError(
                f"'subgroups' names '{name}', which has {each.nunique()} values; the limit is "
                f"{MAX_LEVELS}."
            )
    return found


def study_levels(problem: Problem) -> dict[str, pd.Series]:
    """Add the categories that a study names for other reasons, such as a site to adjust for."""
    design, dataset = problem.design, problem.dataset
    confounds = problem.covariates.only(design.all_confounds)
    others = [*design.strata, *problem.references.sites, *confounds.category_names]
    others += [name for name in confounds.may_be_codes if is_category(dataset.column(name))]
    others += [name for name in design.subgroups if name in design.categories]
    implied = {name: levels(dataset.column(name), are_codes=True) for name in others}
    few = {name: each for name, each in implied.items() if 1 < each.nunique() <= MAX_LEVELS}
    return named_levels(dataset, design.subgroups) | few


def subgroups_table(scored: Scored, columns: dict[str, pd.Series]) -> pd.DataFrame:
    """Return a row per level and metric: all for the model, and the error for its references."""
    rows, known = [], scored.known
    for column, everyone in columns.items():
        members = {
            level: known & (everyone == level).to_numpy() for level in everyone.cat.categories
        }
        small = [
            members.pop(level) for level, who in list(members.items()) if who.sum() < MIN_SHOWN
        ]
        for level, people in (members | {SMALL: np.any(small, axis=0)}).items():
            if people.sum() >= MIN_SHOWN:
                for name, metric, found in _rows(scored.only(people)):
                    rows.append((column, level, people.sum(), name, metric, *found[:3]))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rows(scored: Scored) -> Iterator[tuple[str, str, Estimate]]:
    target = scored.target
    wanted = dict.fromkeys(
        [*target.family.leading_metrics, target.family.error_metric, "r2", "r2_added", "r"]
    )
    for name, metric, figure in scored.rows(list(wanted)):
        if scored.covariate_model and name == scored.model and target.metrics[metric].ranks:
            yield name, metric, _of_images(scored, metric)
        elif name == scored.model or metric == target.family.error_metric:
            yield name, metric, figure
    yield from ((scored.model, *offset) for offset in scored.offsets())


def _of_images(scored: Scored, metric: str) -> Estimate:
    """Return r or AUC without the covariates.

    A site's training mean moves against its test people, which alone would make r negative.
    """
    observed, ours = scored.observed, scored.predicted[scored.model]
    covariate_model = scored.predicted[scored.covariate_model or MEAN]
    found = [
        scored.target.family.score_beyond(observed, ours, covariate_model, total)
        for total in (sum_over_people, sum_without_each(scored.groups))
    ]
    figure = Jackknifed(*(each[metric].mean(axis=0) for each in found))
    return scored.estimate(metric, figure)


def clusters_of(scored: Scored) -> dict[str, pd.Series]:
    """Return everyone's cluster as a column of levels, if there are several."""
    outcome = scored.observed[0, 0]
    if not (scored.target.family.is_additive and (found := cuts(outcome[~np.isnan(outcome)]))):
        return {}
    ends = [rounded(cut, np.nanstd(outcome)) for cut in found]
    between = (f"between {low} and {high}" for low, high in pairwise(ends))
    names = [f"below {ends[0]}", *between, f"above {ends[-1]}"]
    codes = np.where(np.isnan(outcome), -1, np.searchsorted(found, outcome))
    return {CLUSTERS: pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))}
