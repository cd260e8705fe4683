"""How often risks put two people in the order of their events (Harrell et al. 1982).

One number holds a person's outcome: their time, which is negative if they were censored then. AUC
is the case in which everyone has the same time.
"""

import numpy as np

from prognome.compiled import kernel
from prognome.stats.metrics import Total


def in_order(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of times, and each one's order. At one time events come first; NaN is last."""
    rows = np.ascontiguousarray(times, dtype=float).reshape(-1, times.shape[-1])
    return rows, np.argsort(np.where(rows < 0, np.nextafter(-rows, np.inf), rows))


def rows_of(times: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Say which row of the times goes with each row of an array that they are broadcast to."""
    places = np.arange(times[..., 0].size).reshape(times.shape[:-1])
    return np.broadcast_to(places, shape[:-1]).flatten()


def pairs(times: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """Count each person's pairs that are in the right order, and all that can be compared.

    Equal risks count half. Two events at one time cannot be compared.
    """
    risks = np.broadcast_to(risks, shape := np.broadcast_shapes(times.shape, risks.shape))
    rows = np.where(np.isnan(times), 0.0, risks).reshape(-1, shape[-1])
    counts = _count(*in_order(times), rows_of(times, shape), rows, np.argsort(rows))
    counts[:, np.isnan(rows).any(axis=1)] = np.nan
    return np.asarray(counts.reshape(2, *shape))


def share_in_order(counts: np.ndarray, total: Total) -> np.ndarray:
    """Turn what :func:`pairs` counted into a share. Whoever is left out takes both ends along."""
    kept, whole = total(counts), counts.sum(axis=-1)
    right, compared = 2 * kept - whole.reshape(whole.shape + (1,) * (kept.ndim - whole.ndim))
    return np.asarray(right / np.where(compared > 0, compared, np.nan))


def concordance(times: np.ndarray, risks: np.ndarray, total: Total) -> np.ndarray:
    """Return Harrell's C. It is NaN if anyone who has a time lacks a risk."""
    return share_in_order(pairs(times, risks), total)


@kernel
def _count(
    times: np.ndarray,
    by_time: np.ndarray,
    which: np.ndarray,
    risks: np.ndarray,
    by_risk: np.ndarray,
) -> np.ndarray:
    n = risks.shape[1]
    counts, tree = np.zeros((2, len(risks), n)), np.zeros(n + 1, np.int64)
    ranks = np.empty(n, np.int64)
    for row in range(len(risks)):
        time, risk, order, rank = times[which[row]], risks[row], by_risk[row], 0
        for place in range(n):
            rank += place == 0 or risk[order[place]] != risk[order[place - 1]]
            ranks[order[place]] = rank
        people = by_time[which[row], : n - np.isnan(time).sum()]
        # Each event meets those who outlast it, and then everyone meets the earlier events.
        _sweep(people[::-1].copy(), time, ranks, tree, counts[0, row], counts[1, row], True)
        _sweep(people.copy(), time, ranks, tree, counts[0, row], counts[1, row], False)
    return counts


@kernel
def _sweep(
    people: np.ndarray,
    time: np.ndarray,
    ranks: np.ndarray,
    tree: np.ndarray,
    right: np.ndarray,
    compared: np.ndarray,
    is_backward: bool,
) -> None:
    """Compare people with those already passed, whose ranks are in a Fenwick tree."""
    tree[:], passed, start = 0, 0, 0
    for end in range(1, len(people) + 1):
        if end < len(people) and time[people[end]] == time[people[start]]:
            continue
        had_event = time[people[start]] > 0
        for person in people[start : end if had_event or not is_backward else start]:
            lower = (_up_to(tree, ranks[person]) + _up_to(tree, ranks[person] - 1)) / 2
            right[person] += lower if is_backward else passed - lower
            compared[person] += passed
        for person in people[start : end if had_event or is_backward else start]:
            place, passed = ranks[person], passed + 1
            while place < len(tree):
                tree[place] += 1
                place += place & -place
        start = end


@kernel
def _up_to(tree: np.ndarray, rank: int) -> int:
    count = 0
    while rank > 0:
        count += tree[rank]
        rank -= rank & -rank
    return count
