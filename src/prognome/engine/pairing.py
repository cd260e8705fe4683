"""Tell whether scans pair off with their nearest neighbour's outcome, as one person's scans do."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics.pairwise import euclidean_distances

from prognome.engine.duplicates import Neighbours, unit_free

# The R² that the pairs must be worth. Large public cohorts hold a few people who took part twice.
LEAST_GAIN = 0.04
# How far two visits' outcomes may differ, as a share of how far neighbours' do. The first is a tie.
_WIDTHS = np.array([1e-6, 0.1, 0.3, 0.5])
# The odds needed at each width. By Ville's inequality, chance gives them once in so many studies.
_ODDS = np.array([1e5, 1e6, 1e6, 1e6])
# The share of nearest scans that are expected to be someone else's all the same.
_STRANGERS = 0.15
_FOLDS, _MOST_FITTED, _BEYOND = 5, 1200, slice(4, 7)
_REGRESSIONS = [(0.1, 0.001), (0.1, 0.1), (1, 0.01), (1, 1), (4, 0.01), (4, 0.3)]


def paired_off(
    values: np.ndarray,
    neighbours: Neighbours,
    outcome: np.ndarray,
    groups: np.ndarray,
    sites: np.ndarray,
    *,
    is_class: bool,
) -> np.ndarray:
    """Return the pairs of rows that look like one person, or none if the evidence is not strong."""
    pairs, differences = _candidates(neighbours, outcome, groups, sites)
    if not len(pairs):
        return pairs
    evidence = _evidence(np.sign(differences) ** 2 if is_class else differences**2)
    evidence = np.max(evidence - np.log(_ODDS)[:, None], axis=0)
    if evidence.max() < 0:
        return pairs[:0]
    pairs = pairs[: evidence.argmax() + 1]
    y = outcome[:, None] == np.unique(outcome[~np.isnan(outcome)]) if is_class else outcome[:, None]
    gain = _r2_gained(values, neighbours, np.where(np.isnan(outcome)[:, None], np.nan, y), pairs)
    return pairs if gain >= LEAST_GAIN else pairs[:0]


def _candidates(
    neighbours: Neighbours, outcome: np.ndarray, groups: np.ndarray, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows with their nearest, and give each one's outcome less that of its neighbours.

    The nearest comes first. The rest count if, like it, they are at the row's site, or are not.
    """
    rows, nearest = neighbours.rows, neighbours.nearest
    differences = outcome[rows, None] - outcome[nearest]
    at_home = sites[nearest] == sites[rows, None]
    differences[at_home != at_home[:, :1]] = np.nan
    usable = ~np.isnan(differences[:, 0]) & (groups[rows] != groups[nearest[:, 0]])
    partner_of: dict[int, int] = {}
    places = []
    for place in np.flatnonzero(usable):  # a pair, or a scan that is like many, is evidence once
        row, partner = rows[place], nearest[place, 0]
        if partner not in partner_of and partner_of.get(row) != partner:
            partner_of[partner] = row
            places.append(place)
    return np.column_stack([rows[places], nearest[places, 0]]), differences[places]


def _evidence(squares: np.ndarray) -> np.ndarray:
    """Add up, pair by pair, the log odds that the nearest's outcome is closer than the next ones'.

    Ties and sites give the next neighbours the same outcome too, and so add nothing.
    """
    spread = np.nanmean(squares, axis=1, keepdims=True)
    excess = (squares - np.nanmin(squares, axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
    closeness = np.exp(-excess / (2 * _WIDTHS[:, None, None] ** 2))
    odds = closeness[:, :, 0] / np.nanmean(closeness, axis=2)
    return np.asarray(np.log(_STRANGERS + (1 - _STRANGERS) * odds).cumsum(axis=1))


def _r2_gained(
    values: np.ndarray, neighbours: Neighbours, y: np.ndarray, pairs: np.ndarray
) -> float:
    """Return what the pairs add to the R² of a regression that never sees a row's nearest scan.

    A real signal adds nothing: two people differ by twice the variance that it leaves, or more.
    """
    known = ~np.isnan(y[neighbours.rows, 0])
    links = (np.ones(len(known)), (neighbours.rows, neighbours.nearest[:, 0]))
    clusters = connected_components(sparse.coo_array(links, shape=(len(y), len(y))))[1]
    rows = neighbours.rows[known][:_MOST_FITTED]
    folds = np.unique(clusters[rows], return_inverse=True)[1] % _FOLDS
    if not folds.any():
        return 0.0
    errors = _held_out_errors(unit_free(values[np.ix_(rows, neighbours.columns)]), y[rows], folds)
    # Neighbours beyond one person's own scans stand for a site, which the folds may keep whole.
    beyond = y[neighbours.nearest[known][:_MOST_FITTED, _BEYOND]]
    beyond = np.where(np.isnan(beyond), y[rows].mean(axis=0), beyond)
    of_site = np.sum((y[rows] - np.median(beyond, axis=1)) ** 2, axis=1)
    unexplained = min(each[np.isin(rows, pairs)].mean() for each in [*errors, of_site])
    within = np.sum((y[pairs[:, 0]] - y[pairs[:, 1]]) ** 2, axis=1).mean() / 2
    gain, variance = unexplained - within, y[rows].var(axis=0).sum()
    # A regression's misfit gives some gain, and small sites more. At a site, unlike in a person, a
    # scan is seldom the nearest of its own nearest.
    nearest = dict(zip(neighbours.rows, neighbours.nearest[:, 0], strict=True))
    are_mutual = np.mean([nearest[partner] == row for row, partner in pairs]) >= 0.5
    if gain < max((0.55 if are_mutual else 0.75) * unexplained, 0.15 * variance):
        return 0.0
    return float(gain / variance * len(np.unique(pairs)) / known.sum())


def _held_out_errors(scans: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Iterator[np.ndarray]:
    """Yield everyone's squared error under kernel ridge regressions, from straight to curved."""
    distances, y = euclidean_distances(scans.astype(float), squared=True), y - y.mean(axis=0)
    for curving, penalty in _REGRESSIONS:
        kernel, predicted = np.exp(-curving * distances / distances.mean()), np.empty_like(y)
        for test in folds == np.unique(folds)[:, None]:
            train = kernel[np.ix_(~test, ~test)] + penalty * np.eye(np.sum(~test))
            predicted[test] = kernel[np.ix_(test, ~test)] @ np.linalg.solve(train, y[~test])
        # A rising curve lets them fit classes, floors and ceilings.
        fitted = list(map(IsotonicRegression().fit_transform, predicted.T, y.T))
        yield np.sum((y.T - fitted) ** 2, axis=0)
