"""Conformal prediction intervals, from the errors of held-out training people."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from prognome.errors import InputError
from prognome.parameters import is_positive

# A model keeps only these quantiles of its errors, in per cent.
LEVELS = tuple(range(50, 100))
DEFAULT_LEVEL = 0.9
BAND_COUNTS, LEAST_PER_BAND, N_FOLDS, N_AVERAGED = (1, 2, 3, 5, 8), 30, 10, 5
# The mean of this share of errors lies near the end of a 90% interval, and rests on five people.
TAIL = 0.15
# In SDs of all the errors. A band without errors on one side must not give a divisor of zero.
LEAST_SIZE = 0.1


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


@dataclass(frozen=True, eq=False)
class Spread:
    """Normalised conformal intervals (Lei et al. 2018), with a scale for each side.

    Attributes
    ----------
    centres : ndarray of shape (n_bands,)
        The mean prediction in each band of people.
    sizes : ndarray of shape (2, n_bands)
        How far their outcomes strayed below the prediction, and above it.
    multiples : ndarray
        Of those sizes, that reach the interval's ends at each level.
    """

    centres: np.ndarray
    sizes: np.ndarray
    multiples: np.ndarray

    @classmethod
    def of(cls, observed: np.ndarray, predicted: np.ndarray) -> "Spread | None":
        """Learn from held-out values, repeats by people; or return None if one width does as well.

        Bands must improve the interval score by a standard error, in people who did not size them.
        """
        known = np.isfinite(observed - predicted).all(axis=0)
        errors, predicted = (observed - predicted)[:, known], predicted[:, known]
        count, place = np.count_nonzero(known), position(DEFAULT_LEVEL)
        if count < 2 * LEAST_PER_BAND or not errors.std() > 0:
            return None
        folds = predicted.mean(axis=0).argsort(kind="stable").argsort() % N_FOLDS
        even = _interval_scores(errors, np.full((2, 1, 1), margins(errors)[place]))
        best, most = None, 0.0
        for n_bands in (each for each in BAND_COUNTS if each * LEAST_PER_BAND <= count):
            sizes = np.empty((2, *errors.shape))
            for out in folds == np.arange(N_FOLDS)[:, None]:
                bands = _bands(errors[:, ~out], predicted[:, ~out], n_bands)
                sizes[..., out] = _between(*bands, predicted[:, out])
            scaled = np.sort(np.abs(errors) / np.where(errors < 0, *sizes))
            # Neighbouring ranks are averaged, so that no multiple is one person's error.
            multiples = margins(uniform_filter1d(scaled, N_AVERAGED))
            gains = even - _interval_scores(errors, multiples[place] * sizes)
            if gains.mean() > max(most, gains.std() / np.sqrt(count)):
                best, most = cls(*_bands(errors, predicted, n_bands), multiples), gains.mean()
        return best

    def reach(self, predicted: np.ndarray, place: int) -> np.ndarray:
        """Return how far the intervals of one level reach below and above some predictions."""
        return np.asarray(self.multiples[place] * _between(self.centres, self.sizes, predicted))


def _bands(errors: np.ndarray, predicted: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and the sizes, each averaged over repeats."""
    centres, sizes = [], []
    for people in np.array_split(predicted.argsort(axis=1, kind="stable"), count, axis=1):
        ordered = np.sort(np.take_along_axis(errors, people, axis=1))
        n_tail = int(np.ceil(TAIL * people.shape[1]))
        centres.append(np.take_along_axis(predicted, people, axis=1).mean())
        sizes.append([-ordered[:, :n_tail].mean(), ordered[:, -n_tail:].mean()])
    return np.array(centres), np.maximum(np.transpose(sizes), LEAST_SIZE * errors.std())


def _between(centres: np.ndarray, sizes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.array([np.interp(predicted, centres, side) for side in sizes])


def _interval_scores(errors: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return each person's width plus a penalty for a miss (Gneiting and Raftery 2007)."""
    misses = np.maximum(np.maximum(-errors - reach[0], errors - reach[1]), 0)
    return np.asarray(np.mean(reach.sum(axis=0) + 2 / (1 - DEFAULT_LEVEL) * misses, axis=0))
