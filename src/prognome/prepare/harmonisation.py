"""ComBat: give each feature the same mean and spread at every site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from prognome.data.dataset import level_codes, level_text
from prognome.data.streaming import centred_copy
from prognome.prepare.step import Cohort, Preparation, Step, Use
from prognome.text.notes import Note

# The spread of fewer people is mostly noise, and in a saved model it would tell of their scans.
FEWEST_AT_SITE = 5
# The change, as a share of a variance, at which neuroCombat stops too.
_CONVERGED = 1e-4


@dataclass(frozen=True, eq=False)
class Harmonise(Step):
    """Parametric ComBat (Johnson et al., 2007), which comes down to a line per site and feature.

    It is shown the site and nothing else. Confounds need no preserving, since the next step removes
    them, and so one fit serves every outcome and permutation of a fold. Each task has priors of its
    own. Only measured values are learned from, since filled ones would understate a site's spread.

    Attributes
    ----------
    column : str
    sites : list of str
        Those with enough training people.
    scales, shifts : ndarray of shape (n_sites + 1, n_features)
        The last row is for every other site, and changes nothing.
    """

    column: str
    sites: list[str]
    scales: np.ndarray
    shifts: np.ndarray
    kind = "harmonise"

    @classmethod
    def columns_for(cls, design: Any) -> tuple[str, ...] | None:
        """Return the column of sites, if the study asks for this step."""
        return (design.site,) if design.harmonise else None

    @classmethod
    def describe(cls, names: Sequence[str]) -> list[str]:
        """Say what was harmonised, and what was not."""
        return [Note("step_combat", site=names[0], fewest=FEWEST_AT_SITE)]

    @classmethod
    def fallbacks(
        cls, cohort: Cohort, rows: np.ndarray, others: np.ndarray, names: Sequence[str]
    ) -> list[str]:
        """Say if anyone is left as they are."""
        column = cohort.table[names[0]]
        codes = level_codes(column.iloc[np.r_[rows, others]], _large_sites(column.iloc[rows]))
        return [Note("site_not_harmonised", fewest=FEWEST_AT_SITE)] if (codes < 0).any() else []

    @classmethod
    def fit(cls, earlier: Preparation, rows: np.ndarray, names: Sequence[str]) -> Self:
        """Compare each site with all of them together, and shrink the differences."""
        column = earlier.cohort.table[names[0]].iloc[rows]
        codes = level_codes(column, sites := _large_sites(column))
        counts, means, squares = _site_moments(earlier, rows, codes, len(sites))
        # Where a site has few values of a feature, or only one value, that feature is left alone.
        unusable = (counts < FEWEST_AT_SITE) | (squares <= 0)
        counts[unusable] = squares[unusable] = 0
        totals = np.maximum(counts.sum(axis=0), 1)
        centres = (counts * means).sum(axis=0) / totals
        spreads = np.sqrt(squares.sum(axis=0) / totals)
        scales = np.ones((len(sites) + 1, len(centres)), means.dtype)
        shifts = np.zeros_like(scales)
        for site, task in product(range(len(sites)), earlier.cohort.features.layout.tasks):
            if len(used := task.start + np.flatnonzero(counts[site, task])):
                centre, spread = centres[used], spreads[used]
                offsets, variances = _shrunk(
                    (means[site, used] - centre) / spread,
                    squares[site, used] / spread**2,
                    counts[site, used],
                )
                scales[site, used] = scale = 1 / np.sqrt(variances)
                shifts[site, used] = centre - scale * (centre + offsets * spread)
        return cls(names[0], sites, scales, shifts)

    def apply(
        self, values: np.ndarray, cohort: Cohort, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        """Put each person's values through the lines of their site."""
        codes = cohort.remember(self, lambda: level_codes(cohort.table[self.column], self.sites))

        def by_person(by_site: np.ndarray) -> np.ndarray:  # laid out as the values are, for speed
            if values.flags.c_contiguous:
                return by_site.take(columns, axis=1).take(codes[rows], axis=0)
            return by_site.T.take(columns, axis=0).take(codes[rows], axis=1).T

        values *= by_person(self.scales)
        values += by_person(self.shifts)

    @property
    def reads(self) -> Sequence[str]:
        """The column of sites."""
        return (self.column,)

    def shareable(self, cohort: Cohort, rows: np.ndarray, use: Use) -> Self:
        """Keep each site's shift of the weighted sum, and of single features that a tree reads.

        The shifts of all features would give away the site's mean scan.
        """
        weights = use.only_summed
        of_sum = np.outer(self.shifts @ weights, weights / (weights @ weights or 1))
        shifts = np.where(use.singly, self.shifts, of_sum)
        return replace(self, shifts=shifts.astype(self.shifts.dtype))


def _large_sites(column: pd.Series) -> list[str]:
    """Return the sites that have enough people, spelt as new people's are matched to them."""
    sites, counts = np.unique([level_text(site).casefold() for site in column], return_counts=True)
    return list(map(str, sites[counts >= FEWEST_AT_SITE]))


def _site_moments(
    earlier: Preparation, rows: np.ndarray, codes: np.ndarray, n_sites: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the measured values' counts, means and centred sums of squares; sites by features."""
    features, members = earlier.cohort.features, codes == np.arange(n_sites)[:, None]
    means, squares = np.empty((2, n_sites, features.values.shape[1]), features.values.dtype)
    places = list(map(np.flatnonzero, members))
    for run in earlier.pieces(len(rows)):
        part = slice(run[0], run[-1] + 1)
        chunk, within = np.ascontiguousarray(features.take(rows, part)), run - run[0]
        for site, people in enumerate(places):
            _, means[site, part], squares[site, part] = centred_copy(chunk, people, within)
    ones = members.astype(means.dtype)
    task_of_column = features.layout.by_column(np.arange(len(features.layout.tasks)))
    scanned = (ones @ ~features.absent()[rows])[:, task_of_column]
    return scanned - ones @ features.missing()[rows], means, squares


def _shrunk(
    offsets: np.ndarray, squares: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw one site's standardised means and variances toward those of its other features.

    These are the posterior means of Johnson et al. The priors' variances divide nothing here, so
    they may be zero, as they are for a task of one feature.
    """
    variances, ddof = squares / (counts - 1), min(len(offsets) - 1, 1)
    distances, certainty = offsets - offsets.mean(), counts * offsets.var(ddof=ddof)
    usual, scatter = variances.mean(), variances.var(ddof=ddof)
    divisor = scatter * (counts / 2 + 1) + usual**2
    least = (scatter * (squares / 2 + usual) + usual**3) / divisor
    per_square = scatter * counts / 2 / divisor
    while True:
        pulls = distances * variances / (certainty + variances)
        before, variances = variances, least + per_square * pulls**2
        if not (np.abs(variances - before) > _CONVERGED * before).any():
            return offsets - pulls, variances
