"""Conformal prediction intervals, from the errors of held-out training people."""

import numpy as np

from prognome.errors import InputError
from prognome.parameters import is_positive

# A model keeps only these quantiles of its errors, in per cent.
LEVELS = tuple(range(50, 100))
DEFAULT_LEVEL = 0.9


def margins(errors: np.ndarray, sites: np.ndarray | None = None) -> np.ndarray:
    """Return the half-width at each level, from errors shaped (n_repeats, n_people).

    Of n held-out errors and a new one, the new one is among the smallest k with chance k / (n + 1).
    Where no k up to n reaches the level, the half-width is NaN. Errors that ``sites`` share count
    as fewer than n, which calls for a higher rank.
    """
    known = np.isfinite(errors).all(axis=0)
    sizes, count = np.abs(errors[:, known]), np.count_nonzero(known)
    ranks = -(-np.array(LEVELS) * (count + 1) // 100)
    if sites is not None:
        higher = np.array(LEVELS) / 100 * (count + _design_effect(sizes.mean(axis=0), sites[known]))
        ranks = np.maximum(ranks, np.minimum(np.ceil(higher), count)).astype(int)
    return np.append(np.sort(sizes, axis=1).mean(axis=0), np.nan)[ranks - 1]


def _design_effect(values: np.ndarray, sites: np.ndarray) -> float:
    """Return how many people tell as much as one would, were their sites all different."""
    if len(values) < 2 or not values.var():
        return 1.0
    totals = np.bincount(sites, values - values.mean())
    return max(float(totals @ totals / (len(values) * values.var())), 1.0)


def position(level: float) -> int:
    """Find a level among those kept. One between two whole per cents is rounded up."""
    if not is_positive(level, most=0.99) or level < 0.5:
        raise InputError(f"The level must be from 0.5 to 0.99; it is {level!r}.")
    return LEVELS.index(int(np.ceil(round(100 * level, 6))))


def shortfall(margins: np.ndarray, level: float) -> str:
    """Say why there is no interval at a level, and which level there is."""
    percent = LEVELS[position(level)]
    possible = [each for each, margin in zip(LEVELS, margins, strict=True) if np.isfinite(margin)]
    offer = f" The highest possible level is {possible[-1] / 100:g}." if possible else ""
    return (
        f"There are no {percent}% prediction intervals, because they need a training sample with "
        f"at least {-(-percent // (100 - percent))} tested people.{offer}"
    )
