"""Tell row numbers, ids and codes for a missing answer from real measurements."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.people import is_person_title
from prognome.data.spaces import TableSpace
from prognome.errors import InputError

# What pandas, R, Excel and people write above row numbers.
COUNTER_TITLE = re.compile(r"|unnamed: \d+|\.\.\.1|x(\.\d)?|index|level.0|row|#", re.IGNORECASE)
FIRST_ROWS, _FEWEST_ROWS = 8, 4
_CHANCE, _FAR = 1e-3, 4.5  # the second is in SDs
_MOSTLY, _EVEN = 0.8, 0.05
# A sorted column whose values run higher than this many times the rows may be a sorted count.
_MOST_THINNED = 20
LOWEST_CODE, _MOST_CODES = -9, 4
# Empty steps are no accident if the steps around them lead one to expect this many people there.
# A scale of -3 to 3 can skip a step, and a long one has a thin tail, so these need more. So do
# values that only one person has.
_EXPECTED, _EXPECTED_IF_UNSURE, _EXPECTED_IF_ALONE, _SHORT = 2.4, 5, 7, 10
_CHANCE_OF_WHOLE, _AT_FLOOR, _FAR_CODES = 0.01, 6, -7


def row_numbers(values: np.ndarray, ids: Sequence[str], titles: Sequence[str] = ()) -> list[int]:
    """Return the columns that number people. Rows are in the order in which they were given.

    Such a column follows the order of recruitment, and so often gives away the diagnosis or site.

    Examples
    --------
    >>> values = np.array([[1, 2, 3, 5, 6, 7, 9, 10], [0, 812, 0, 95, 4410, 7, 0, 230]]).T
    >>> row_numbers(values, list("hgabfecd"))
    [0]
    """
    in_ids = np.array([float(re.sub(r"\D", "", person) or "nan") for person in ids])
    places = np.argsort(sorted(range(len(ids)), key=lambda row: (len(ids[row]), ids[row])))
    candidates = [at for at in may_number_rows(values) if np.isfinite(values[:, at]).any()]
    found = []
    for position in candidates:
        has = np.isfinite(values[:, position])
        column, title = values[has, position].astype(float), titles[position] if titles else None
        if len(column) < _FEWEST_ROWS:
            continue
        is_titled = bool(title and (COUNTER_TITLE.fullmatch(title) or is_person_title(title)))
        is_whole = not (column % 1).any() and column.min() >= 0
        is_distinct = is_whole and len(np.unique(column)) == len(column)
        if _steps_along(column, is_titled=is_titled) or (
            is_distinct
            and (
                is_titled
                or np.array_equal(column, in_ids[has])
                or _follows(places[has][np.argsort(column)])
                or _chance_as_a_count(column) * len(candidates) < _CHANCE
            )
        ):
            found.append(position)
    are_ranks = len(found) > max(3, values.shape[1] / 2)
    return [] if are_ranks else found


def are_row_numbers(cells: Iterable[str]) -> bool:
    """Tell whether cells only count 1, 2, 3 or 0, 1, 2, as they would in any table."""
    texts = [cell.removesuffix(".0") for cell in cells]
    return any(texts == list(map(str, range(start, start + len(texts)))) for start in (0, 1))


def may_number_rows(values: np.ndarray) -> list[int]:
    """List the columns that begin with different whole numbers, or in even steps."""
    first = values[:FIRST_ROWS].astype(float)
    first[np.isinf(first)] = np.nan
    is_whole = ~(first > np.floor(first)).any(axis=0)
    is_distinct = ~(np.diff(np.sort(first, axis=0), axis=0) == 0).any(axis=0)
    steps = np.diff(first, axis=0)
    is_even = (np.abs(steps - steps[:1]) < _EVEN * np.abs(steps[:1])).all(axis=0)
    return [*map(int, np.flatnonzero(is_distinct & (is_whole | is_even)))]


def _steps_along(column: np.ndarray, *, is_titled: bool) -> bool:
    """Allow for a count that starts again in pasted tables, has a footer, or was standardised."""
    steps = np.diff(column)
    step = np.median(steps) if len(column) >= FIRST_ROWS else 1
    is_even = np.abs(steps - step) < _EVEN * abs(step)
    return bool(np.mean(is_even | (is_titled & (steps > 0) & (steps % 1 == 0))) >= _MOSTLY)


def _follows(places: np.ndarray) -> bool:
    """Tell whether sorting by a column mostly sorts the ids too, which no measure does."""
    moves = np.diff(places)
    steps = len(moves)
    rises = max(np.sum(moves > 0), np.sum(moves < 0))
    return bool(rises >= max(_MOSTLY * steps, steps / 2 + _FAR * math.sqrt((steps + 2) / 12)))


def _chance_as_a_count(column: np.ndarray) -> float:
    """Return how likely real counts are to lie so close without a tie, and in such an order."""
    count, steps = len(column), np.diff(column)
    log_chance = np.log1p(-np.arange(count) / (np.ptp(column) + 1)).sum()
    if ((steps > 0).all() or (steps < 0).all()) and column.max() <= _MOST_THINNED * count:
        log_chance -= math.lgamma(count + 1)
    return math.exp(log_chance)


def refuse_row_numbers(dataset: Dataset, accepted: Collection[str | float]) -> None:
    """Check features that were given in Python. The reader of a file has seen to its own."""
    tables: list[tuple[str, Sequence[str], slice]] = [
        (name, space.names, columns)
        for name, space, columns in dataset.tasks()
        if type(space) is TableSpace and not space.reading.methods
    ]
    for task, titles, columns in tables if dataset.spaces else [("X", (), slice(None))]:
        for position in row_numbers(dataset.X[:, columns], dataset.ids.tolist(), titles):
            name = titles[position] if titles else task
            if name not in accepted:
                column = f"The column '{name}'" if titles else f"Column {position} (from 0)"
                raise InputError(
                    f"{column} of the features seems to hold row numbers or ids. A model would "
                    "learn from the order in which people were listed, so take it out of X. If it "
                    f'is a real measure, add accept_extremes=["{name}"] to Design.'
                )


def negative_codes(values: np.ndarray) -> list[int]:
    """Return the negative values, if they are a few whole ones that do not continue the scale."""
    below, scale = values[values < 0], values[values >= 0]
    codes = np.unique(below)
    are_few = 0 < len(codes) <= _MOST_CODES and len(np.unique(scale)) > 1
    if not are_few or (codes % 1).any() or codes[0] < LOWEST_CODE:
        return []
    # A scale with fractions would have some below zero too.
    if len(below) > 1 and np.mean(scale % 1 == 0) ** len(below) < _CHANCE_OF_WHOLE:
        return list(map(int, codes))
    whole = np.concatenate([below, np.round(scale)])
    levels, counts = np.unique(whole, return_counts=True)
    top, in_twos = levels[-1], np.gcd.reduce(np.diff(levels).astype(int)) > 1
    lacks_only_zero = len(codes) == -codes[0] > 1 and top <= len(codes) + 1
    if in_twos or lacks_only_zero:  # as in -3, -1, 1, 3, or in -2, -1, 1, 2
        return []
    if [*codes] in ([-1], [-3, -1]) and _stops_at_its_floor(whole):
        return list(map(int, codes))
    for place in reversed(range(len(codes))):
        if codes[place] > _FAR_CODES and -2 in codes[place + 1 :]:
            continue  # a scale that reaches -2 may skip a step beyond
        empty = levels[place + 1] - levels[place] - 1
        expected = min(empty, 2) * np.sqrt(counts[place] * counts[place + 1])
        enough = _EXPECTED if -codes[0] < top <= _SHORT else _EXPECTED_IF_UNSURE
        if expected >= (enough if counts[: place + 1].max() > 1 else _EXPECTED_IF_ALONE):
            # A -1 that is left is one more code, unless the scale is -1, 0 and 1 beside a -9.
            is_left = [*codes[place + 1 :]] == [-1] and (top > 1 or levels[place] == -3)
            return list(map(int, codes if is_left else codes[: place + 1]))
    return []


def _stops_at_its_floor(whole: np.ndarray) -> bool:
    """Know -1 and -3, however few: many people have the lowest step, and none the one below."""
    declined, unsure, zeros, ones = (np.sum(whole == level) for level in (-3, -1, 0, 1))
    if not zeros:
        return bool(ones >= (_AT_FLOOR / 2 if declined else _AT_FLOOR))
    return bool(declined and zeros >= max(_AT_FLOOR, 4 * unsure))
