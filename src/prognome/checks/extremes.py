"""Stop on a value or a scan so far from all the others that it alone would decide the result."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prognome.covariates.model import holds_numbers, is_whole
from prognome.data.dataset import Dataset, predictor_space
from prognome.data.faults import MOST_DAMAGED, MOST_SHOWN, Fault, Faults, Remedy, leaving_out
from prognome.data.features import PRODUCT_WIDTH
from prognome.data.spaces import PredictorSpace, TableSpace
from prognome.errors import listed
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
        block = np.square(values[:, start : start + PRODUCT_WIDTH], dtype=np.float64)
        present = block > 0
        squares += block.sum(axis=1, where=present)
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
