"""Notice scans that are unlike any that the model was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from prognome.data.features import evenly_spaced

# Four summaries of a scan, and what it means when each is unusual.
TRAITS = (
    "overall level",
    "spread",
    "distance from the average scan",
    "likeness to the average scan",
)
# In a training set as uniform as a simulated one, a trivial difference is many SDs. Each trait's
# SD counts as at least this: the level's in units of the usual distance, the others on log scales.
_LEAST_SD = 0.05
_CHANCE, _LEAST_LIMIT = 1e-4, 4.5
_MOST_FEATURES = 8192
MIN_FEATURES = 10
# A shift that no one scan shows can be plain in a cohort of this many.
COHORT_SIZE = 10
# Relatives in either cohort can double z² without any shift.
_COHORT_CHANCE, _LEAST_Z2, _MOST_PEOPLE = 1e-3, 2.0, 500
_CLOSE_CHANCE = 1e-6


@dataclass(frozen=True)
class TrainingRange:
    """The mean and SD of some quantity among the training people."""

    mean: float
    sd: float
    count: int

    @classmethod
    def of(cls, values: np.ndarray, least_sd: float = 0.0) -> "TrainingRange":
        """Summarise the values that are known."""
        known = values[np.isfinite(values)]
        if len(known) < 3:
            return cls(0.0, 0.0, len(known))
        return cls(float(known.mean()), float(max(known.std(ddof=1), least_sd)), len(known))

    def z(self, values: np.ndarray) -> np.ndarray:
        """Return how many SDs each value lies from the mean."""
        return (values - self.mean) / (self.sd or np.nan)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Mark the values that one person in ten thousand would have, allowing for few known."""
        limit = stats.t.isf(_CHANCE / 2, max(self.count - 1, 1))
        return np.asarray(np.abs(self.z(values)) > max(limit, _LEAST_LIMIT))


@dataclass(frozen=True)
class Scatter:
    """How far the mean scan of a cohort like the training people strays from theirs by chance.

    Attributes
    ----------
    variance : float
        Between people, averaged over features.
    limit : float
        The mean z² of the features' means that one such cohort in a thousand exceeds.
    count : int
    """

    variance: float
    limit: float
    count: int

    @classmethod
    def of(cls, scans: np.ndarray, average: np.ndarray) -> "Scatter":
        """Describe the training people's scans of one task."""
        scans = scans[~np.isnan(scans).all(axis=1)]
        spaced = scans[evenly_spaced(slice(0, len(scans)), _MOST_PEOPLE)]
        departures = np.nan_to_num(spaced - average).astype(float)
        sizes = np.maximum(np.linalg.eigvalsh(departures @ departures.T), 0)
        if len(scans) < COHORT_SIZE or not sizes.sum():
            return cls(0.0, 0.0, len(scans))
        # Features that move together make the statistic a weighted sum of chi-squares. This is the
        # chi-square with the same three moments.
        second, third = (np.sum((sizes / sizes.sum()) ** power) for power in (2, 3))
        freedom = second**3 / third**2
        limit = 1 + (stats.chi2.isf(_COHORT_CHANCE, freedom) - freedom) * third / second
        variance = sizes.sum() / np.isfinite(spaced).sum() * len(scans) / (len(scans) - 1)
        return cls(float(variance), float(max(limit, _LEAST_Z2)), len(scans))

    def shift(self, scans: np.ndarray, average: np.ndarray) -> float | None:
        """Return the mean z² of some new people's feature means, if they are shifted."""
        z2, square = self._distance(scans, average)
        return z2 if z2 > self.limit and square > _LEAST_SD**2 else None

    def is_too_close(self, scans: np.ndarray, average: np.ndarray) -> bool:
        """Whether some people's mean is nearer the training mean than other people's could be."""
        # The limit tells how many independent features the scans amount to, or at least how few.
        freedoms = np.arange(1, 100)
        freedom = max(np.sum(stats.chi2.isf(_COHORT_CHANCE, freedoms) / freedoms >= self.limit), 1)
        least = stats.chi2.ppf(_CLOSE_CHANCE, freedom) / freedom
        return bool(2 * len(scans) > self.count and self._distance(scans, average)[0] < least)

    def _distance(self, scans: np.ndarray, average: np.ndarray) -> tuple[float, float]:
        """Return the mean squared difference of the means, in standard errors and in SDs."""
        counts = np.isfinite(scans).sum(axis=0)
        if not self.variance or not (known := counts >= COHORT_SIZE).any():
            return np.nan, np.nan
        means = np.nansum(scans[:, known], axis=0, dtype=float) / counts[known]
        squares = np.square(means - average[known]) / self.variance
        return float(np.mean(squares / (1 / self.count + 1 / counts[known]))), squares.mean()


def sample(task: slice) -> slice:
    """Choose evenly spaced features, enough to describe a scan."""
    return evenly_spaced(task, _MOST_FEATURES)


def traits(scan: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Summarise one scan. Too few features tell nothing."""
    known = ~np.isnan(scan)
    if known.sum() < MIN_FEATURES:
        return np.full(len(TRAITS), np.nan)
    scan, average = scan[known].astype(float), average[known].astype(float)
    with np.errstate(all="ignore"):
        likeness = np.mean((scan - scan.mean()) * average) / (scan.std() * average.std())
        sizes = np.log([scan.std(), np.sqrt(np.mean((scan - average) ** 2))])
    sizes[np.isinf(sizes)] = np.nan  # no lesion at all has no spread, and is no strange scan
    return np.array([np.mean(scan - average), *sizes, np.arctanh(np.clip(likeness, -0.999, 0.999))])


def scan_ranges(scans: np.ndarray, average: np.ndarray) -> list[TrainingRange]:
    """Describe the training people's scans of one task, trait by trait."""
    others = np.maximum(np.count_nonzero(~np.isnan(scans), axis=0) - 1, 1)
    # A new scan has had no part in the average, so each of these is taken out of it too.
    level, *rest = np.transpose(
        [traits(scan, average + (average - scan) / others) for scan in scans]
    )
    usual = [TrainingRange.of(values, _LEAST_SD) for values in rest]
    return [TrainingRange.of(level, _LEAST_SD * np.exp(usual[1].mean)), *usual]
