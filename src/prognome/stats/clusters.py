"""Notice an outcome that falls into separate clusters, such as children and adults."""

import numpy as np
from scipy import stats

_FEWEST_PEOPLE, _MOST_NEIGHBOURS, _CHANCE = 5, 30, 0.01
# A cut that explains less of the variance cannot flatter a model much.
_LEAST_EXPLAINED = 0.1


def cuts(values: np.ndarray) -> list[float]:
    """Return the values that part clusters. Each side of a cut may have one more, at a gap."""
    values = np.sort(values)
    least = _LEAST_EXPLAINED * len(values) * values.var()
    if not (count := _gap(values, least) or _dip(values)):
        return []
    lower, upper = (_gap(side, least) for side in np.split(values, [count]))
    counts = [lower, count, upper and count + upper]
    return [float(values[each - 1 : each + 1].mean()) for each in counts if each]


def _splits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return how many may lie below a cut, the sum of squares it explains, and the usual step."""
    n, steps = len(values), np.diff(np.unique(values))
    below = np.arange(_FEWEST_PEOPLE, n - _FEWEST_PEOPLE + 1)
    if len(steps) < 2:
        return below[:0], below[:0], 0.0
    sums = np.cumsum(values - values.mean())[below - 1]
    return below, sums**2 * n / (below * (n - below)), float(np.quantile(steps, 0.25))


def _gap(values: np.ndarray, least: float) -> int:
    """Count the people below the widest empty stretch, if chance would not leave one so wide.

    Where people are spread evenly, one spacing over the mean of others has an F distribution. The
    others are those of the sparser side, so that a long tail is no gap.
    """
    below, explained, step = _splits(values)
    if not len(below := below[explained >= least]):
        return 0
    count = int(below[(values[below] - values[below - 1]).argmax()])
    sides = values[:count][-_MOST_NEIGHBOURS:], values[count:][:_MOST_NEIGHBOURS]
    width = values[count] - values[count - 1] - step
    p = max(
        stats.f.sf(width * (len(side) - 1) / (np.ptp(side) + step), 2, 2 * len(side) - 2)
        for side in sides
    )
    return count if p * len(below) <= _CHANCE and width > 1.5 * step else 0


def _dip(values: np.ndarray) -> int:
    """Count the people below the cut that explains most (Otsu 1979), if few lie near it.

    The middle third between the two sides' means must hold under half as many people as a stretch
    of that width around either mean, and significantly fewer. One peak gives no such dip.
    """
    below, explained, step = _splits(values)
    if not len(below):
        return 0
    low, high = np.split(values, [below[explained.argmax()]])
    reach = (high.mean() - low.mean()) / 6
    # On a coarse scale, a narrow stretch could lie between two scores.
    if reach < step or low[-1] == high[0]:
        return 0
    middle, *peaks = (
        np.count_nonzero(np.abs(values - centre) <= reach)
        for centre in ((low.mean() + high.mean()) / 2, low.mean(), high.mean())
    )
    by_chance = stats.binom.cdf(middle, middle + min(peaks), 0.5)
    return len(low) if 2 * middle < min(peaks) and by_chance <= _CHANCE else 0
