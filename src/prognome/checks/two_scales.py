"""Stop if some people's scans or scores are in other units than the rest.

Sites and patients differ too, so only what is plain stops a run.
"""

import re

import numpy as np
import pandas as pd
from scipy.stats import binom

from prognome.checks.extremes import (
    MIN_PEOPLE,
    MOST_GROSS,
    SCAN_GAP,
    Accepted,
    accepting,
    is_dense,
    typical_sizes,
)
from prognome.covariates.model import holds_numbers
from prognome.data.dataset import Dataset
from prognome.data.false_measures import negative_codes
from prognome.data.faults import Fault, Faults, Remedy, leaving_out
from prognome.data.spaces import EdgeSpace, PredictorSpace, Space, TableSpace
from prognome.errors import counted, listed

# Two groups are apart if the means of their log sizes differ by this many SDs. In a single
# column, their nearest people must differ by the second.
_APART, _CLEAR_GAP = 5, 3
# The least ratio between the groups' nearest people. Among many measures, gaps come by chance.
_SIZE_GAP, _COLUMN_GAP, _MEASURE_GAP = 1.5, 2, 15
# Patients can score twenty times what controls do, so a column must differ by 100, 1,000 or so on.
# Real differences and chance may add a factor in this range, and leave one group more spread out.
_NEAR, _LIKE_SPREAD = np.log([1.35, 2]), 3
_FEWEST_IN_COLUMN, _FEWEST_MEASURES, _FEW_POINTS = 3, 5, 10
# Rows whose log sizes vary by more than this SD, as lesion volumes do, must differ by about 100.
_STEADY_SD, _UNSTEADY_GAP = 0.35, 60
_AGE, _OLDEST = re.compile(r"(?<![a-z])age(?![a-z])", re.IGNORECASE), 120
_CHANCE = 1e-3

# The positive sizes of the people on the lower scale, and of those on the higher.
Groups = tuple[pd.Series, pd.Series]


def refuse_tasks_on_two_scales(dataset: Dataset, accepted: Accepted) -> None:
    """Name the people whose scans, rows or predictors are in other units, unless accepted."""
    tasks: list[tuple[str, Space | None, slice]] = [*dataset.tasks()]
    with Faults() as faults:
        for task, space, part in tasks or [("X", None, slice(None))]:
            if task not in accepted and (values := dataset.X[:, part]).size:
                faults.check(_refuse_task, dataset, task, space, values, accepted)


def refuse_columns_on_two_scales(
    columns: pd.DataFrame, accepted: Accepted, gap: float = _COLUMN_GAP
) -> None:
    """Name the people whose values in some column are in other units, or are negative codes."""
    with Faults() as faults:
        for name, column in columns.items():
            if name not in accepted and holds_numbers(column):
                faults.check(_refuse_column, name, column.dropna().astype(float), accepted, gap)


def _refuse_task(
    dataset: Dataset, task: str, space: Space | None, values: np.ndarray, accepted: Accepted
) -> None:
    if isinstance(space, PredictorSpace):
        refuse_columns_on_two_scales(dataset.table.filter(space.numbers), accepted)
    elif isinstance(space, TableSpace):
        measures = pd.DataFrame(values, dataset.ids, space.names, dtype=float)
        _refuse_rows(task, measures, accepted)
        refuse_columns_on_two_scales(measures, accepted, _MEASURE_GAP)
    else:
        _refuse_scans(task, pd.Series(typical_sizes(values), dataset.ids), accepted)
        if isinstance(space, EdgeSpace):
            _refuse_z_beside_r(task, pd.Series(np.fmax.reduce(values, 1), dataset.ids), accepted)


def _refuse_column(name: str, values: pd.Series, accepted: Accepted, gap: float) -> None:
    if values.max() < SCAN_GAP * values.min():  # as most measures of a wide table are
        return
    if codes := [code for code in negative_codes(values.to_numpy()) if code not in accepted]:
        people = listed(values.index[values.isin(codes)], 3)
        raise Fault.of(
            f"'{name}' holds {listed(codes)} for {people}, apart from its other values.",
            Remedy("If that means \"not measured\", set it to NaN, or list it under 'missing'."),
            accepting(name, accepted),
        )
    sizes = values[~values.isin(accepted)].abs()
    groups = _split(sizes, gap, _FEWEST_IN_COLUMN) if is_dense(sizes) else None
    is_age = bool(_AGE.search(str(name)))
    if groups and _differ_by_a_unit(groups, is_age=is_age) and not _may_be_near_zero(groups):
        raise _stop(name, "The sizes of its values", groups, accepted)
    if groups := _percent_beside_fractions(values):
        raise _stop(name, "Its values", groups, accepted)


def _refuse_scans(task: str, sizes: pd.Series, accepted: Accepted) -> None:
    groups = _split(sizes)
    if groups and (_are_apart(groups) or groups[1].min() > SCAN_GAP * groups[0].max()):
        raise _stop(task, "The typical sizes of a person's values", groups, accepted)


def _refuse_rows(task: str, measures: pd.DataFrame, accepted: Accepted) -> None:
    dense = measures.loc[:, is_dense(measures)]
    if dense.shape[1] >= _FEWEST_MEASURES:
        logs = np.log(dense[dense != 0].abs())
        groups = _split(np.exp((logs - logs.mean()).mean(axis=1) + logs.mean().mean()))
        if groups and _are_apart(groups):
            distance, sd = _distance(groups)
            is_signed = (dense < 0).mean(axis=None) > MOST_GROSS  # z scores near 0 swell the SD
            if is_signed or sd < _STEADY_SD or distance > np.log(_UNSTEADY_GAP):
                raise _stop(task, "The typical sizes of a person's values", groups, accepted)
    if groups := _percent_beside_fractions(measures.max(axis=1)):
        theirs = measures.loc[groups[1].index]
        if 2 * (theirs > 1).sum().sum() > (theirs > 0).sum().sum():  # not just a patient's lesion
            raise _stop(task, "People's highest values", groups, accepted)


def _refuse_z_beside_r(task: str, peaks: pd.Series, accepted: Accepted) -> None:
    """The strongest r is close to 1, and its z lies well beyond. Weaker edges show nothing."""
    if groups := _cut_off_at_one(peaks, 1.25):
        low, high = groups
        if abs(np.tanh(high.median()) - low.median()) < 0.05 and high.median() > 1.25:
            raise _stop(task, "As with r and Fisher z, people's strongest edges", groups, accepted)


def _split(sizes: pd.Series, gap: float = _SIZE_GAP, fewest: int = 2) -> Groups | None:
    """Divide the people where that explains most of the log sizes, if a gap lies there."""
    sizes = sizes[(sizes > 0) & (sizes < np.inf)].sort_values()
    if (count := len(logs := np.log(sizes.to_numpy()))) < MIN_PEOPLE:
        return None
    below = np.arange(1, count)
    cut = 1 + np.argmax(np.cumsum(logs - logs.mean())[:-1] ** 2 / (below * (count - below)))
    if min(cut, count - cut) < fewest or logs[cut] - logs[cut - 1] < np.log(gap):
        return None
    return sizes.iloc[:cut], sizes.iloc[cut:]


def _distance(groups: Groups) -> tuple[float, float]:
    """Return the difference of the mean log sizes, and their SD within the groups."""
    low, high = map(np.log, groups)
    departures = pd.concat([low - low.mean(), high - high.mean()])
    return high.mean() - low.mean(), departures.std(ddof=2)


def _are_apart(groups: Groups) -> bool:
    distance, sd = _distance(groups)
    return bool(distance >= max(np.log(SCAN_GAP), _APART * sd))


def _differ_by_a_unit(groups: Groups, *, is_age: bool) -> bool:
    """Tell whether one group is the other times a power of ten, or is an age in months or days."""
    distance, sd = _distance(groups)
    if is_age and groups[1].max() > _OLDEST:
        return _are_apart(groups)
    # The long tail of a skewed score has gaps too, but none that is wide for its spread.
    if not _are_apart(groups) or np.log(groups[1].min() / groups[0].max()) < _CLEAR_GAP * sd:
        return False
    error = sd * np.sqrt(sum(1 / len(each) for each in groups))
    power = max(round(distance / np.log(10)), 2)
    if power == 2 and groups[0].max() < _FEW_POINTS and not (groups[0] % 1).any():
        return False  # controls at the floor of a score
    few, many = (np.log(each).std() for each in sorted(groups, key=len))
    # A few people can be close together by chance.
    is_close = many > _LIKE_SPREAD * few and min(map(len, groups)) >= MIN_PEOPLE
    is_alike = (
        min(map(pd.Series.nunique, groups)) > 1 and few < _LIKE_SPREAD * many and not is_close
    )
    return bool(is_alike and abs(distance - power * np.log(10)) < np.clip(3 * error, *_NEAR))


def _may_be_near_zero(groups: Groups) -> bool:
    """Where values spread down to zero, as z scores do, a few are tiny by chance."""
    (low, high), middle = groups, groups[1].median()
    chance = binom.sf(len(low) - 1, len(low) + len(high) // 2, low.max() / middle)
    return bool(high.quantile(0.1) < middle / 2 and chance > _CHANCE**2)


def _percent_beside_fractions(values: pd.Series) -> Groups | None:
    groups = _cut_off_at_one(values, 2)
    return groups if groups and groups[1].median() > 10 and groups[1].max() <= 100 else None


def _cut_off_at_one(values: pd.Series, factor: float) -> Groups | None:
    """Divide the people at 1, if far more distinct values lie just below it than just above."""
    distinct = values.unique()
    below, above = (np.sum((distinct > end / factor) & (distinct <= end)) for end in (1, factor))
    low, high = values[values <= 1], values[values > 1]
    return (low, high) if len(high) > 1 and binom.cdf(above, above + below, 0.5) < _CHANCE else None


def _stop(name: str, what: str, groups: Groups, accepted: Accepted) -> Fault:
    many, few = sorted(groups, key=len, reverse=True)
    return Fault.of(
        f"'{name}' seems to be in two different units. {what} lie from {few.min():.3g} to "
        f"{few.max():.3g} for {counted(len(few), 'person')}, and from {many.min():.3g} to "
        f"{many.max():.3g} for the other {len(many):,}.",
        Remedy("That difference would decide the whole result, so put everyone in the same units."),
        leaving_out(sorted(map(str, few.index))),
        accepting(name, accepted),
    )
