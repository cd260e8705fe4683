"""Fill a person's missing scan from their scans of other tasks."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from prognome.data.centring import centred_copy
from prognome.data.features import PRODUCT_WIDTH, FeatureMatrix, evenly_spaced, runs
from prognome.data.layout import Layout

# A few slopes are all that is learned from the pairs of tasks, and this many features fix them.
_SAMPLED = 4096
MIN_PAIRS = 3


@dataclass(frozen=True)
class ScanFilling:
    """A regression of each edge or voxel on the same one in the person's other tasks.

    Every feature has its own mean, and all share the slopes. Where no other task has the same
    features, or too few training people have both, the means stand alone.

    Attributes
    ----------
    layout : Layout
    means : ndarray of shape (n_features,)
    covariance : ndarray of shape (n_tasks, n_tasks)
        Between people, averaged over features.
    """

    layout: Layout
    means: np.ndarray
    covariance: np.ndarray

    @classmethod
    def learn(cls, features: FeatureMatrix, rows: np.ndarray) -> "ScanFilling":
        """Learn from some people's features."""
        layout, values, has = features.layout, features.values, ~features.absent()[rows]
        pieces = runs(np.arange(values.shape[1]), PRODUCT_WIDTH)
        means = np.concatenate([centred_copy(values, rows, run)[1] for run in pieces])
        samples = [
            centred_copy(values, rows, np.r_[evenly_spaced(task, _SAMPLED)])[0]
            for task in layout.tasks
        ]
        covariance = np.zeros((len(samples),) * 2)
        for s, t in product(range(len(samples)), repeat=2):
            both = np.count_nonzero(has[:, s] & has[:, t])
            if layout.spaces[s] == layout.spaces[t] and both >= MIN_PAIRS:
                total = np.einsum("ij,ij->", samples[s], samples[t], dtype=np.float64)
                covariance[s, t] = total / (both * samples[s].shape[1])
        return cls(layout, means, covariance)

    def slopes(self, absent: np.ndarray) -> np.ndarray:
        """Return, by person, the weight for each absent task of each task that they have."""
        patterns, pattern_of_person = np.unique(absent, axis=0, return_inverse=True)
        slopes = np.zeros((len(patterns), *self.covariance.shape))
        spread = np.sqrt(np.where(self.covariance.diagonal() > 0, self.covariance.diagonal(), 1))
        correlation = self.covariance / np.outer(spread, spread)
        for own, lacks in zip(slopes, patterns, strict=True):
            # Pairs rest on different people, so the matrix may be a little short of definite.
            inverse = np.linalg.pinv(correlation[np.ix_(~lacks, ~lacks)], 0.01, hermitian=True)
            own[np.ix_(lacks, ~lacks)] = correlation[np.ix_(lacks, ~lacks)] @ inverse
        return np.asarray((slopes * spread[:, None] / spread)[pattern_of_person])

    def departures(
        self, values: np.ndarray, people: np.ndarray, slopes: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Return how far some people's absent values are expected to lie from the means."""
        departures = np.zeros((len(people), len(columns)), values.dtype)
        for t, s in np.argwhere(slopes.any(axis=0)):
            task, source = self.layout.tasks[t], self.layout.tasks[s]
            part = slice(*np.searchsorted(columns, [task.start, task.stop]))
            served = np.flatnonzero(slopes[:, t, s])
            same = columns[part] - task.start + source.start
            known = values[np.ix_(people[served], same)] - self.means[same]
            departures[served, part] += slopes[served, t, s, None] * np.nan_to_num(known)
        return departures
