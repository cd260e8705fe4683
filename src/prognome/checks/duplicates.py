"""Find the scans most like each scan, and among them the same scan under two ids."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from prognome.data.features import evenly_spaced, runs
from prognome.data.partition import alike
from prognome.data.streaming import centred_copy

# Different people's departures from the average scan correlate far less: at most .52 in ABIDE.
NEAR = 0.85
# Among fewer features than this, people can be that alike by chance; only equal scans count.
MIN_FEATURES = 40
# A copy is at most this share as unlike as a usual neighbour. Two lesions in one artery's
# territory can be that alike too, so a lesion that touches few features must be far closer.
_CLOSER, _CLOSER_IF_SPARSE, _SPARSE_DETAIL = 0.2, 0.01, 200
_MOST_FEATURES, _USUAL, _LEAST_DETAIL, _NEIGHBOURS, _ROWS_AT_ONCE = 8192, 3, 10, 24, 512
# The fewest scans whose mean stands for a site, and the most unnamed shifts that are levelled.
_LEAST_AT_SITE, _SHIFTS = 5, 8


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The most similar scans in one task. Scans too blank to tell people apart take no part.

    Attributes
    ----------
    columns : ndarray of int
        The features that were compared.
    rows : ndarray of int
        The people. Those whose nearest scan stands out most from the next ones come first.
    nearest : ndarray of int
        For each of them, the other people from the most similar on.
    copies : list of (int, int)
        The pairs whose scans are equal or nearly so.
    """

    columns: np.ndarray
    rows: np.ndarray
    nearest: np.ndarray
    copies: list[tuple[int, int]]

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> "Neighbours":
        """Search some rows and columns. Neither the columns' units nor their kind matters."""
        columns = columns[evenly_spaced(slice(0, len(columns)), _MOST_FEATURES)]
        nobody = cls(columns, rows[:0], np.empty((0, 1), dtype=int), [])
        if not len(columns) or len(rows) < 2:
            return nobody
        sample = values[np.ix_(rows, columns)]
        # People whose lesions (nearly) miss the mask, or fill it, are alike without being copies.
        above, below = sample > np.fmin.reduce(sample), sample < np.fmax.reduce(sample)
        detail, half = np.minimum(above.sum(axis=1), below.sum(axis=1)), above.any(axis=0).sum() / 2
        is_telling = detail >= max(min(_LEAST_DETAIL, int(half)), 1)
        if is_telling.sum() < 2:
            return nobody
        sample, rows, detail = sample[is_telling], rows[is_telling], detail[is_telling]
        scans, is_wide = unit_free(sample), len(columns) >= MIN_FEATURES
        if is_wide:
            scans -= scans.mean(axis=1, keepdims=True)
        nearest, unlikeness, distances = _search(scans, by_correlation=is_wide)
        pairs = set(_equal_pairs(sample))
        if is_wide:
            is_sparse = detail < min(half, _SPARSE_DETAIL)
            pairs |= _alike_in_content(
                sample, _near_pairs(nearest, unlikeness, distances, is_sparse)
            )
        copies = [(int(rows[first]), int(rows[second])) for first, second in sorted(pairs)]
        return cls(columns, *_clearest_first(rows, nearest, unlikeness), copies)

    def across_sites(
        self, values: np.ndarray, sites: np.ndarray, groups: np.ndarray
    ) -> Iterator["Neighbours"]:
        """Search again past what hides a person's other scan: a scanner's shift, then the group."""
        rows, is_wide = np.sort(self.rows), len(self.columns) >= MIN_FEATURES
        if len(rows) < 2:
            return
        scans = unit_free(values[np.ix_(rows, self.columns)])
        for site in np.flatnonzero(np.bincount(sites[rows]) >= _LEAST_AT_SITE):
            scans[sites[rows] == site] -= scans[sites[rows] == site].mean(axis=0)
        # Scanners that no column names lie along the leading components, so those are cut down.
        if count := min(_SHIFTS, min(scans.shape) // 10):
            left, sizes, right = randomized_svd(scans, count + 1, n_iter=2, random_state=0)
            scans -= left * (sizes - sizes[-1]) @ right
        for _search_number in range(2):
            nearest, unlikeness, _ = _search(scans, by_correlation=is_wide)
            yield Neighbours(self.columns, *_clearest_first(rows, nearest, unlikeness), [])
            # Of like scans in one group, the first stands for the rest.
            partners = rows[nearest[:, 0]]
            kept = (groups[rows] != groups[partners]) | (rows < partners)
            if kept.all() or kept.sum() < 2:
                return
            rows, scans = rows[kept], scans[kept]


def duplicate_pairs(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> list[tuple[int, int]]:
    """Return the pairs, among some rows, whose given columns are equal or nearly so."""
    return Neighbours.of(values, rows, columns).copies


def unit_free(sample: np.ndarray) -> np.ndarray:
    """Return departures from the average scan in SDs, bounded so that no rare value decides."""
    sample = sample if sample.dtype in (np.float32, np.float64) else sample.astype(float)
    scans, _, squares = centred_copy(sample, np.arange(len(sample)), np.arange(sample.shape[1]))
    scans *= np.sqrt(len(scans)) / np.sqrt(np.where(squares > 0, squares, np.inf)) / 2
    np.tanh(scans, out=scans)
    scans -= scans.mean(axis=0)
    return scans.astype(np.float32, copy=False)


def _search(scans: np.ndarray, *, by_correlation: bool) -> tuple[np.ndarray, ...]:
    """Return each row's nearest rows, how unlike it they are, and their squared distances."""
    squares, count = np.einsum("ij,ij->i", scans, scans), min(_NEIGHBOURS, len(scans) - 1)
    lengths, found = np.sqrt(np.where(squares > 0, squares, np.inf)), []
    for chunk in runs(np.arange(len(scans)), _ROWS_AT_ONCE):
        products = scans[chunk] @ scans.T
        distances = squares[chunk, None] + squares - 2 * products
        unlike = 1 - products / np.outer(lengths[chunk], lengths) if by_correlation else distances
        unlike[np.arange(len(chunk)), chunk] = np.inf
        nearest = np.argpartition(unlike, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(unlike, nearest, axis=1).argsort(axis=1)
        nearest = np.take_along_axis(nearest, order, axis=1)
        found.append([nearest, *(np.take_along_axis(x, nearest, 1) for x in (unlike, distances))])
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _clearest_first(
    rows: np.ndarray, nearest: np.ndarray, unlikeness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(unlikeness[:, 0] / (unlikeness.mean(axis=1) + 1e-6), kind="stable")
    return rows[order], rows[nearest[order]]


def _near_pairs(
    nearest: np.ndarray, unlikeness: np.ndarray, distances: np.ndarray, is_sparse: np.ndarray
) -> set[tuple[int, int]]:
    past_copies = min(_USUAL, len(nearest) // 2) - 1
    limits = unlikeness[:, past_copies] * np.where(is_sparse, _CLOSER_IF_SPARSE, _CLOSER)
    is_alike = (unlikeness < 1 - NEAR) & (unlikeness < np.minimum(limits[:, None], limits[nearest]))
    # A strong common factor can make people correlate highly, but their own noise still keeps them
    # as far apart as other neighbours. A copy is far closer.
    near = is_alike & (distances < 0.3 * np.median(np.sort(distances)[:, past_copies]))
    pairs = np.sort(np.column_stack([np.nonzero(near)[0], nearest[near]]))
    return {(first, second) for first, second in pairs.tolist()}


def _alike_in_content(values: np.ndarray, pairs: set[tuple[int, int]]) -> set[tuple[int, int]]:
    """Drop the pairs that are alike only in being nearly blank, as two tiny lesions are."""
    if not pairs:
        return pairs
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    spans, kept = np.where(highest > lowest, highest - lowest, np.inf), set()
    for pair in pairs:
        first, second = np.nan_to_num((values[list(pair)] - lowest) / spans)
        if 2 * first @ second > NEAR * (first @ first + second @ second):
            kept.add(pair)
    return kept


def _equal_pairs(values: np.ndarray) -> list[tuple[int, int]]:
    """Pair each row with the first that equals it, unless rows are too coarse for that to tell."""
    return [
        (rows[0], row)
        for rows in alike(line.tobytes() for line in values)
        if rows[1:] and (values.shape[1] >= MIN_FEATURES or _is_beyond_chance(values, rows))
        for row in rows[1:]
    ]


def _is_beyond_chance(values: np.ndarray, rows: list[int]) -> bool:
    """Tell whether equal rows share so many rare values that no two people would."""
    line = values[rows[0]]
    others = (values == line).sum(axis=0) - len(rows)
    shares = (others[~np.isnan(line)] + 0.1) / len(values)
    return bool(np.prod(shares[shares < 0.1]) * len(values) ** 2 < 1e-3)
