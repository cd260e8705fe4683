"""Allow for a cut-off for entry, on the baseline score or on one that shares its error.

Those who only just passed it did so by luck, and will seem to fall. So even the raw change then
rises with true severity, although everyone improves alike.
"""

import numpy as np

# A bell curve has no such steps. Each is the width of a stretch in SDs, the least share and number
# of people in it, and the most that the stretch before may hold beside it, as waivers do.
_STEPS = ((0.5, 0.1, 5, 0.0), (0.25, 0.08, 10, 1 / 6))
# The least t of an instrument: one that can be relied on (Staiger and Stock 1997), and one that is
# related to the baseline at all.
STRONG, RELATED = 10**0.5, 1.645


def looks_cut_off(scores: np.ndarray, ends: tuple[float, float]) -> bool:
    """Tell whether scores stop sharply, but for a few people, and not at an end of their scale.

    >>> bell = np.random.default_rng(0).normal(size=1000)
    >>> looks_cut_off(bell, (-9, 9)), looks_cut_off(bell[bell > 0], (-9, 9))
    (False, True)
    """
    floor = 0.0 if np.isinf(ends[0]) else ends[0]
    return _starts_sharply(scores, floor) or _starts_sharply(-scores, -ends[1])


def _starts_sharply(scores: np.ndarray, floor: float) -> bool:
    levels, counts = np.unique(scores, return_counts=True)
    if len(levels) < 2:
        return False
    # Whole points would make steps of their own, so ties are spread towards the next point.
    spread = np.concatenate([np.arange(count) / count for count in counts])
    # One prorated score must not shrink that point, so the usual person's gap is taken.
    point, sd = np.median(np.repeat(np.diff(levels), counts[:-1])), scores.std()
    scores = np.sort(np.repeat(levels, counts) + spread * point)
    starts = scores[scores > floor + sd] if levels[0] == floor else scores
    for width, share, fewest, most_before in _STEPS:
        before, at, after = (np.searchsorted(scores, starts + i * width * sd) for i in (-1, 0, 1))
        is_crowded = after - at >= max(share * len(scores), fewest)
        if (is_crowded & (at - before <= most_before * (after - at))).any():
            return True
    return False


def slope_on_severity(
    instrument: np.ndarray, before: np.ndarray, change: np.ndarray, least_t: float
) -> float | None:
    """Return how the change rises with true severity; None if the instrument is too weak.

    The baseline's own errors would hide that slope, so another estimate of severity serves as an
    instrument (Angrist et al. 1999).
    """
    values = np.array([instrument, before, change])
    values = values[:, np.isfinite(values).all(axis=0)]
    if not t_of(*values[:2]) > least_t:
        return None
    _, with_baseline, with_change = np.cov(values)[0]
    return max(float(with_change / with_baseline), 0.0)


def t_of(first: np.ndarray, second: np.ndarray) -> float:
    """Return the t of a correlation in those who have both values; NaN if either is constant."""
    both = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        r = np.corrcoef(first[both], second[both])[0, 1]
        return float(r * np.sqrt((both.sum() - 2) / (1 - r**2)))
