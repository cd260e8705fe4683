"""Find the same scan under two ids."""

import numpy as np

from prognome.data.centring import centred_copy

# Different people's departures from the average scan correlate far less: at most .52 in ABIDE.
NEAR = 0.85
# Among fewer features than this, people can be that alike by chance; only equal scans count.
MIN_FEATURES = 40
_MOST_FEATURES, _NEIGHBOUR = 8192, 5


def duplicate_pairs(values: np.ndarray, columns: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of rows whose given columns are equal, or nearly so."""
    if len(columns) < MIN_FEATURES:
        return _equal_pairs(values[:, columns])
    sample = columns[:: -(-len(columns) // _MOST_FEATURES)]
    departures = centred_copy(values, np.arange(len(values)), sample)[0]
    departures -= departures.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(departures, axis=1, keepdims=True)
    departures /= np.where(lengths > 0, lengths, 1)
    distances = 1 - departures @ departures.T
    # A strong common factor can bring many people close. A copy is far closer than its neighbours.
    rank = min(_NEIGHBOUR, len(values) // 2)
    usual = np.partition(distances, rank, axis=1)[:, rank]
    near = (distances < 1 - NEAR) & (distances < 0.2 * np.minimum.outer(usual, usual))
    pairs = {(int(first), int(second)) for first, second in np.argwhere(np.triu(near, k=1))}
    return sorted(pairs | set(_equal_pairs(values[:, sample])))


def _equal_pairs(values: np.ndarray) -> list[tuple[int, int]]:
    """Pair each row with the first that equals it, unless rows are too coarse for that to tell."""
    first_seen: dict[bytes, int] = {}
    pairs = []
    for row, line in enumerate(values):
        first = first_seen.setdefault(line.tobytes(), row)
        if first != row and (len(line) >= MIN_FEATURES or len(np.unique(line[line % 1 > 0])) > 2):
            pairs.append((first, row))
    return pairs
