"""Find the same scan under two ids."""

import numpy as np
import pandas as pd

from prognome.data.centring import centred_copy
from prognome.data.features import evenly_spaced
from prognome.data.forms import kind_of_edges, log_counts
from prognome.data.spaces import EdgeSpace, Space

# Different people's departures from the average scan correlate far less: at most .52 in ABIDE.
NEAR = 0.85
# Among fewer features than this, people can be that alike by chance; only equal scans count.
MIN_FEATURES = 40
_MOST_FEATURES, _NEIGHBOUR, _LEAST_DETAIL = 8192, 3, 10


def duplicate_pairs(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, space: Space | None = None
) -> list[tuple[int, int]]:
    """Return the pairs, among some rows, whose given columns are equal or nearly so."""
    if not len(columns):
        return []
    sample = values[np.ix_(rows, columns[evenly_spaced(slice(0, len(columns)), _MOST_FEATURES)])]
    # People whose lesions (nearly) miss the mask, or fill it, are alike without being copies.
    extremes = (np.fmin.reduce(sample, axis=1), np.fmax.reduce(sample, axis=1))
    detail = np.minimum(*((np.abs(sample - end[:, None]) > 0).sum(axis=1) for end in extremes))
    is_telling = detail >= min(_LEAST_DETAIL, len(columns) // 2)
    sample, rows = sample[is_telling], rows[is_telling]
    near = set()
    if len(columns) >= MIN_FEATURES and len(rows) > 1:
        if isinstance(space, EdgeSpace) and kind_of_edges(sample) == "counts":
            near = _near_pairs(log_counts(sample))  # or a few thick tracts would decide
        elif not (space and space.has_mixed_units):
            near = _near_pairs(sample)
        elif not space.may_be_constant:  # two lesions in one artery's territory have like loads
            # In ranks, neither the largest unit nor one rare value makes two people alike.
            near = _near_pairs(pd.DataFrame(sample).rank(pct=True).to_numpy(np.float32, copy=True))
    return [
        (int(rows[first]), int(rows[second]))
        for first, second in sorted(near | set(_equal_pairs(sample)))
    ]


def _near_pairs(values: np.ndarray) -> set[tuple[int, int]]:
    departures = centred_copy(values, np.arange(len(values)), np.arange(values.shape[1]))[0]
    departures -= departures.mean(axis=1, keepdims=True)
    products = departures @ departures.T
    squares = products.diagonal()
    unlikeness = 1 - products / np.sqrt(np.outer(*[np.where(squares > 0, squares, np.inf)] * 2))
    distances = squares[:, None] + squares - 2 * products
    # A strong common factor can make people correlate highly, but their own noise still keeps them
    # as far apart as other neighbours. A copy is far closer, unless it was rescaled.
    usual = _to_neighbour(unlikeness)
    alike = (unlikeness < 1 - NEAR) & (unlikeness < 0.2 * np.minimum.outer(usual, usual))
    near = alike & ((distances < 0.3 * np.median(_to_neighbour(distances))) | (unlikeness < 1e-4))
    return {(int(first), int(second)) for first, second in np.argwhere(np.triu(near, k=1))}


def _to_neighbour(distances: np.ndarray) -> np.ndarray:
    """Return each person's distance to a near neighbour, but past any copies."""
    rank = min(_NEIGHBOUR, len(distances) // 2)
    return np.partition(distances, rank, axis=1)[:, rank]


def _equal_pairs(values: np.ndarray) -> list[tuple[int, int]]:
    """Pair each row with the first that equals it, unless rows are too coarse for that to tell."""
    first_seen: dict[bytes, int] = {}
    pairs = []
    for row, line in enumerate(values):
        first = first_seen.setdefault(line.tobytes(), row)
        if first != row and (len(line) >= MIN_FEATURES or len(np.unique(line[line % 1 > 0])) > 2):
            pairs.append((first, row))
    return pairs
