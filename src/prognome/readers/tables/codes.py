"""Notice codes such as -9999 that stand for "not measured" but were not declared."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from prognome.data.false_measures import LOWEST_CODE, negative_codes

_CODE = re.compile(r"-?(9+[05-9](\.9+)?|7{2,}|8{2,}|([2-6])\3{2,}|3276[78])|-[1-9]|-10{2,}")
_LEAST_GAP, _LEAST_DISTANCE = 2, 5  # in SDs: beyond the other values, and from their mean
_ANY_DIGITS_GAP = 20  # in spans of the middle 80% of the distinct values


def are_codes(values: Sequence[float] | np.ndarray, codes: Sequence[float | str]) -> np.ndarray:
    """Mark the values that are among the codes, or were until Stata kept them in 32 bits."""
    numbers = [code for code in codes if not isinstance(code, str)]
    with np.errstate(over="ignore"):
        return np.isin(np.array(values, np.float32), np.array(numbers, np.float32))


def suspect_codes(values: np.ndarray) -> list[float]:
    """Return the codes that lie far from the other values, and those just below a short scale."""
    known = values[~np.isnan(values)]
    far = _far_codes(known)
    # A far -3 is evidence that a -1 is a code too.
    rest = known[~are_codes(known, [code for code in far if not LOWEST_CODE <= code < 0])]
    return sorted({*far, *negative_codes(rest)})


def _far_codes(known: np.ndarray) -> list[float]:
    """Return values that look like codes and lie far outside the others, or lie absurdly far."""
    distinct = np.unique(known)
    if len(distinct) < 3:
        return []
    low, high = np.quantile(distinct, [0.1, 0.9], method="nearest")
    absurd = np.maximum(distinct - high, low - distinct) > _ANY_DIGITS_GAP * (high - low)
    repeated = np.array([np.count_nonzero(known == value) > 1 for value in distinct[absurd]], bool)
    # A skewed score has a long tail too, but not one that repeats or turns negative.
    wild = distinct[absurd][repeated | (distinct[absurd] < 0)]
    # The steps of a signed scale or of a change run on below zero, and are no codes.
    steps = list(takewhile(lambda v: v in distinct or not v, range(2, LOWEST_CODE - 1, -1)))
    candidates = [v for v in distinct.tolist() if (_as_code(v) or v in wild) and v not in steps]
    others = known[~np.isin(known, candidates)]
    if len(np.unique(others)) < 2:
        return []
    # Scores are often whole numbers, where one step past a narrow range means nothing.
    spread = max(others.std(ddof=1), 0.5)
    return [
        int(code) if code % 1 == 0 else _as_code(code) or code
        for code in candidates
        if max(code - others.max(), others.min() - code) > _LEAST_GAP * spread
        and abs(code - others.mean()) > _LEAST_DISTANCE * spread
    ]


def _as_code(value: float) -> float | None:
    """Return the usual code that a value is, even if 32 bits have turned 99.9 into 99.900002."""
    typed = f"{value:.7g}" if value % 1 else f"{value:.10g}"
    return float(typed) if _CODE.fullmatch(typed) else None
