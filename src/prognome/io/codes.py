"""Notice codes such as -9999 that stand for "not measured" but were not declared."""

import re

import numpy as np

_CODE = re.compile(r"-?(9+[5-9]|7{2,}|8{2,}|6{3,})|-[1-9]")
_LEAST_GAP, _LEAST_DISTANCE = 2, 5  # in SDs: beyond the other values, and from their mean


def suspect_codes(values: np.ndarray) -> list[int]:
    """Return the values that look like codes and lie far outside the others."""
    distinct = np.unique(values[~np.isnan(values)])
    candidates = [int(v) for v in distinct if v % 1 == 0 and _CODE.fullmatch(str(int(v)))]
    others = values[~np.isnan(values) & ~np.isin(values, candidates)]
    if len(np.unique(others)) < 2:
        return []
    # Scores are often whole numbers, where one step past a narrow range means nothing.
    spread = max(others.std(ddof=1), 0.5)
    return [
        code
        for code in candidates
        if max(code - others.max(), others.min() - code) > _LEAST_GAP * spread
        and abs(code - others.mean()) > _LEAST_DISTANCE * spread
    ]
