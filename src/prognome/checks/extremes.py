"""Stop on values or scans, few or many, so far from the rest that they would decide the result."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import binom

from prognome.covariates.model import holds_numbers, is_whole
from prognome.data.dataset import Dataset, predictor_space
from prognome.data.false_measures import negative_codes
from prognome.data.faults import MOST_DAMAGED, MOST_SHOWN, Fault, Faults, Remedy, leaving_out
from prognome.data.features import PRODUCT_WIDTH
from prognome.data.spaces import EdgeSpace, PredictorSpace, Space, TableSpace
from prognome.errors import counted, listed
from prognome.targets.base import Target

# A value is gross if it lies this many times as far from the median as all the ordinary ones.
# Skewed scores have long tails, but no such gap in them.
GAP = 4
# Where most people share one value, such as no lesion, the few others say little about the scale.
SPARSE_GAP = 20
# The same for the size of a scan. Scans in other units differ by far more than brains do.
SCAN_GAP = 5
# A table has many measures, and some, such as the volume of a ventricle, are very skewed.
MEASURE_GAP = 20
# A measure shows its unit if nearly everyone is within this share of its median.
STEADY = 0.5
# At most this share of people can be gross; more are a group of their own.
MOST_GROSS = 0.1
MIN_PEOPLE = 10

Accepted = Sequence[str | float]

_OF_VALUES = Remedy(
    "So extreme a value would decide the whole result. If it is a mistake, correct it, or list it "
    "under 'missing'."
)
_OF_SCANS = Remedy(
    "Such a scan may be in other units or from another pipeline, and would decide the whole "
    "result. Correct it if you can."
)
# Sites and patients differ too, so only what is plainly another unit stops a run.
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


def refuse_gross_values(columns: pd.DataFrame, accepted: Accepted, gap: float = GAP) -> None:
    """Name the people whose value in some column is gross, unless it or its column is accepted."""
    with Faults() as faults:
        for name, column in columns.items():
            if name not in accepted and holds_numbers(column) and column.count() >= MIN_PEOPLE:
                faults.check(_refuse_gross_column, column.dropna().astype(float), accepted, gap)


def _refuse_gross_column(values: pd.Series, accepted: Accepted, gap: float) -> None:
    distances = (values - values.median()).abs().to_numpy()
    are_codes = is_whole(values) and values.nunique() <= 4
    is_sparse = np.mean(distances == 0) > 0.5 and not are_codes
    gross = _beyond_gap(distances, SPARSE_GAP if is_sparse else gap)
    if len(wrong := values[gross & ~values.isin(accepted)]):
        people = listed((f"{value:.10g} for {person}" for person, value in wrong.items()), 4)
        raise Fault.of(
            f"'{values.name}' is {people}, while all other values lie from "
            f"{values[~gross].min():g} to {values[~gross].max():g}.",
            _OF_VALUES,
            leaving_out(wrong.index),
            accepting(str(values.name), accepted),
        )


def accepting(name: str, accepted: Accepted) -> Remedy:
    """Offer to add a column or a task to those whose extremes are real."""
    return Remedy("If the values are real", "accept_extremes", [*accepted, name])


def refuse_gross_outcome(dataset: Dataset, target: Target, accepted: Accepted) -> None:
    """Check a target's scores, and then the target: two usual scores can make a gross change."""
    scores = dataset.table[list(target.amounts)]
    refuse_gross_values(scores, accepted)
    is_accepted = scores.isin(accepted).any(axis=None) or set(scores) & set(accepted)
    if target.baseline and not is_accepted:
        change = pd.DataFrame({target.label: target.battery(dataset)[:, 0]}, scores.index)
        refuse_gross_values(change, accepted)


def refuse_gross_scans(dataset: Dataset, accepted: Accepted) -> None:
    """Name the people whose scan is on another scale than the others', unless it is accepted."""
    if not dataset.spaces and "X" not in accepted:
        _refuse_sizes("X", _gross_sizes(dataset.ids, typical_sizes(dataset.X)), accepted)
    with Faults() as faults:
        for name, space, columns in dataset.tasks():
            if name in accepted or isinstance(space, PredictorSpace):
                continue
            values = dataset.X[:, columns]
            if isinstance(space, TableSpace):
                measures = pd.DataFrame(values, dataset.ids, space.names, dtype=float)
                ratios = _gross_sizes(dataset.ids, _relative_sizes(measures))
                faults.check(_refuse_sizes, name, ratios, accepted)
                # A row in other units is one fault, and not one in each column.
                measures = measures.drop(ratios.index)
                dense = measures.loc[:, is_dense(measures)]
                faults.check(refuse_gross_values, dense, accepted, MEASURE_GAP)
            else:
                ratios = _gross_sizes(dataset.ids, typical_sizes(values))
                faults.check(_refuse_sizes, name, ratios, accepted)


def is_dense(values: pd.Series | pd.DataFrame) -> pd.Series | bool:
    """Where zeros are common, as in lesion loads, the other values have no usual size."""
    return (values == 0).sum() < MOST_GROSS * values.count()


def _gross_sizes(ids: np.ndarray, sizes: np.ndarray) -> pd.Series:
    """Return how many times the usual size each gross scan is."""
    known = pd.Series(sizes, ids).dropna()
    if len(known) < MIN_PEOPLE:
        return known[:0]
    ratios = known / known.median()
    values = ratios.to_numpy()
    return ratios[_beyond_gap(values, SCAN_GAP) | _beyond_gap(1 / values, SCAN_GAP)]


def _refuse_sizes(name: str, ratios: pd.Series, accepted: Accepted) -> None:
    if len(ratios):
        people = listed((f"{person} ({ratio:.3g} times)" for person, ratio in ratios.items()), 4)
        cause = f"The values of '{name}' are far from their usual size for {people}."
        raise Fault.of(cause, _OF_SCANS, leaving_out(ratios.index), accepting(name, accepted))


def _beyond_gap(distances: np.ndarray, gap: float) -> np.ndarray:
    """Mark the few largest distances, if a gap of so many times sets them apart from the rest."""
    ordered = np.sort(distances)[::-1]
    few = max(int(MOST_GROSS * len(ordered)), 1)
    # The ordinary ones give no scale unless a few of them differ from the median.
    gaps = (ordered[:few] > gap * ordered[1 : few + 1]) & (ordered[4 : few + 4] > 0)
    return distances >= ordered[np.flatnonzero(gaps)[-1]] if gaps.any() else distances < 0


def typical_sizes(values: np.ndarray) -> np.ndarray:
    """Return each person's root mean square over their values that are not zero."""
    squares, counts = np.zeros((2, len(values)))
    for start in range(0, values.shape[1], PRODUCT_WIDTH):
        chunk = np.square(values[:, start : start + PRODUCT_WIDTH], dtype=np.float64)
        present = chunk > 0
        squares += chunk.sum(axis=1, where=present)
        counts += present.sum(axis=1)
    # A few values can all be small by chance.
    return np.sqrt(squares / np.where(counts >= MIN_PEOPLE, counts, np.nan))


def _relative_sizes(measures: pd.DataFrame) -> np.ndarray:
    """Return how many times the median each person's steady measures are, as a geometric mean."""
    measures = measures.dropna(axis="columns", how="all")
    ratios = measures / measures.median()
    is_steady = ((ratios - 1).abs() < STEADY).sum() > (1 - MOST_GROSS) * measures.count()
    steady = ratios.loc[:, is_steady]
    return np.exp(np.asarray(np.log(steady[steady > 0]).mean(axis=1), dtype=float))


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
