"""Find how much a change depends on severity, as a cut-off for entry or a floor makes it do.

Those who only just passed a cut-off did so by luck, and will seem to fall. Those near the floor
have little room to fall. Either way, severity predicts the raw change although all respond alike.
A floor also bends that relation, and features that bend too would learn it.
"""

import numpy as np
from scipy import optimize, special

# A bell curve has no such steps. Each is the width of a stretch in SDs, the least share and number
# of people in it, and the most that the stretch before may hold beside it, as waivers do.
_STEPS = ((0.5, 0.1, 5, 0.0), (0.25, 0.08, 10, 1 / 6))
# The least t of an instrument that can be relied on (Staiger and Stock 1997), and of a relation
# that is significant in one direction.
STRONG, _RELATED = 10**0.5, 1.645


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
    severity: np.ndarray, before: np.ndarray, change: np.ndarray, has_cut_off: bool | None
) -> float:
    """Return how the change goes with true severity, as far as severity alone could explain it.

    The baseline's own errors would hide that slope, so the features' estimate of ``severity`` is
    the instrument (Angrist et al. 1999). The two scores set its bounds.
    """
    values = np.array([severity, before, change])
    severity, before, change = values[:, np.isfinite(values).all(axis=0)]

    def slope_by(instrument: np.ndarray) -> float:
        _, with_baseline, with_change = np.cov([instrument, before, change])[0]
        return float(with_change / with_baseline) if with_baseline > 0 else 0.0

    after = before + change
    if not t_of(severity, before) > STRONG:
        # The sum of two equally exact scores is free of the change's error (Oldham 1962).
        return max(slope_by(before + after), 0.0) if has_cut_off else 0.0
    # A score without error would be a sound instrument, so the true slope lies between theirs.
    least = min(slope_by(before), 0.0) if t_of(severity, change) < -_RELATED else 0.0
    most = 0.0 if has_cut_off is False else max(slope_by(after), 0.0)
    return float(np.clip(slope_by(severity), least, most))


def t_of(first: np.ndarray, second: np.ndarray) -> float:
    """Return the t of a correlation in those who have both values; NaN if either is constant."""
    both = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        r = np.corrcoef(first[both], second[both])[0, 1]
        return float(r * np.sqrt((both.sum() - 2) / (1 - r**2)))


def shared_ends(scores: np.ndarray) -> np.ndarray:
    """Return -1 for those who share the lowest score, 1 for the highest and 0 for the others.

    >>> shared_ends(np.array([0, 0, 1, 2, np.nan, 3]))
    array([-1, -1,  0,  0,  0,  0])
    """
    least, most = np.nanmin(scores), np.nanmax(scores)
    # A score that is rebuilt from a change has rounding error.
    low, high = (abs(scores - end) <= 1e-9 * (most - least) for end in (least, most))
    return np.asarray(1 * (high & (high.sum() > 1)) - (low & (low.sum() > 1)))


def beyond_ends(scores: np.ndarray, sides: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Give each person at an end their expected score on a scale without one (Tobin 1958)."""
    known = np.isfinite(scores) & np.isfinite(predictors).all(axis=1)
    y, side, given = scores[known], sides[known], predictors[known]
    is_exact = side == 0
    # The likelihood has no peak if a line can pass through all the other scores.
    if is_exact.all() or is_exact.sum() <= given.shape[1] + 1 or not y.std():
        return scores
    given = (given - given.mean(axis=0)) / np.where(given.std(axis=0) > 0, given.std(axis=0), 1)
    # With the weights divided by the SD, the likelihood is concave (Olsen 1978).
    terms = np.column_stack([np.ones(len(y)), given, (y.mean() - y) / y.std()])

    def pull(z: np.ndarray) -> np.ndarray:
        """Return how many SDs the expected score lies above the line."""
        tail = np.sqrt(2 / np.pi) / special.erfcx(-side * z / np.sqrt(2))
        return np.where(is_exact, -z, side * tail)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z = terms @ weights
        fit = np.where(is_exact, np.log(weights[-1]) - z**2 / 2, special.log_ndtr(side * z))
        slopes = pull(z) @ terms
        slopes[-1] += is_exact.sum() / weights[-1]
        return -fit.mean(), -slopes / len(y)

    start, bounds = np.eye(terms.shape[1])[-1], [(None, None)] * (terms.shape[1] - 1)
    weights = optimize.minimize(loss, start, jac=True, bounds=[*bounds, (1e-6, 1e6)]).x
    filled, z = scores.copy(), terms @ weights
    filled[known] += (z + pull(z)) * y.std() / weights[-1]
    return filled
