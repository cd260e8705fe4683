"""Tell codes such as -1 and -3, just below a short scale, from the steps of a signed scale."""

import numpy as np

LOWEST_CODE, _MOST_CODES = -9, 4
# Empty steps are no accident if the steps around them lead one to expect this many people there.
# A scale of -3 to 3 can skip a step, and a long one has a thin tail, so these need more. So do
# values that only one person has.
_EXPECTED, _EXPECTED_IF_UNSURE, _EXPECTED_IF_ALONE, _SHORT = 2.4, 5, 7, 10
_CHANCE, _AT_FLOOR, _FAR_CODES = 0.01, 6, -7


def negative_codes(values: np.ndarray) -> list[int]:
    """Return the negative values, if they are a few whole ones that do not continue the scale."""
    below, scale = values[values < 0], values[values >= 0]
    codes = np.unique(below)
    are_few = 0 < len(codes) <= _MOST_CODES and len(np.unique(scale)) > 1
    if not are_few or (codes % 1).any() or codes[0] < LOWEST_CODE:
        return []
    # A scale with fractions would have some below zero too.
    if len(below) > 1 and np.mean(scale % 1 == 0) ** len(below) < _CHANCE:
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
