"""Notice an outcome that falls into two separate clusters, such as children and adults."""

import numpy as np
import pandas as pd
from scipy import stats

from prognome.inference.scored import Scored
from prognome.results.wording import rounded

CLUSTERS = "clusters of the outcome"
_FEWEST_VALUES, _FEWEST_PEOPLE, _CHANCE, _CLEAR_GAP = 10, 5, 0.01, 2.5


def clusters_of(scored: Scored) -> dict[str, pd.Series]:
    """Return everyone's cluster as a column of levels, if there are two."""
    outcome = scored.observed[0, 0]
    if (cut := valley(outcome[~np.isnan(outcome)])) is None:
        return {}
    names = [f"{side} {rounded(cut)}" for side in ("below", "above")]
    codes = np.where(np.isnan(outcome), -1, outcome > cut)
    return {CLUSTERS: pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))}


def valley(values: np.ndarray) -> float | None:
    """Return the cut that explains most variance (Otsu 1979), if few people lie near it.

    The middle third between the two sides' means must hold under half as many people as a stretch
    of that width around either mean, and significantly fewer. A curve with one peak
    has no such dip. Few people cannot show one, so an empty gap of several SDs counts too.
    """
    values, n = np.sort(values), len(values)
    if len(distinct := np.unique(values)) < _FEWEST_VALUES:
        return None
    below = np.arange(_FEWEST_PEOPLE, n - _FEWEST_PEOPLE + 1)
    explained = np.cumsum(values - values.mean())[below - 1] ** 2 / (below * (n - below))
    low, high = np.split(values, [below[explained.argmax()]])
    reach = (high.mean() - low.mean()) / 6
    # On a coarse scale, a narrow stretch could lie between two scores.
    if reach < np.median(np.diff(distinct)) or low[-1] == high[0]:
        return None
    middle, *peaks = (
        np.count_nonzero(np.abs(values - centre) <= reach)
        for centre in ((low.mean() + high.mean()) / 2, low.mean(), high.mean())
    )
    by_chance = stats.binom.cdf(middle, middle + min(peaks), 0.5)
    is_dip = 2 * middle < min(peaks) and by_chance <= _CHANCE
    spread = np.sqrt((len(low) * low.var() + len(high) * high.var()) / (n - 2))
    is_apart = high[0] - low[-1] > _CLEAR_GAP * spread
    return float(low[-1] + high[0]) / 2 if is_dip or is_apart else None
