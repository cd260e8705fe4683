"""p-values from permutations, and their correction for having run several tests."""

import numpy as np
from scipy.stats import false_discovery_control, rankdata


def p_values(
    statistics: np.ndarray, tolerance: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return (b + 1) / (m + 1) for each analysis, and the same corrected across analyses.

    The first axis holds the observed statistic and then the permuted ones; higher is better. Ties,
    and permutations with no statistic, count against the observed one. The correction is Westfall
    and Young's smallest p, which suits analyses whose null distributions differ in width.
    """
    defined = ~np.isnan(statistics[0])
    values = _with_ties(statistics, tolerance).reshape(len(statistics), -1)
    counts = rankdata(-values, method="max", axis=0)
    # Every analysis has some permutation in first place. With many analyses nothing could then be
    # significant, so equal ranks are told apart by how far they stand out.
    strengths = np.where(defined.ravel(), np.arctan(_standardised(values)) / 4 - counts, -np.inf)
    weaker = np.searchsorted(np.sort(strengths.max(axis=1)), strengths[0] - 1e-12, side="left")
    p, familywise = (
        np.where(defined, each.reshape(defined.shape) / len(values), np.nan)
        for each in (counts[0], len(values) - weaker)
    )
    return p, familywise


def widened(statistics: np.ndarray, factor: float) -> np.ndarray:
    """Move the permuted statistics, which follow the observed one, away from their median."""
    permuted = statistics[1:]
    middle = np.ma.median(np.ma.masked_invalid(permuted), axis=0).filled(np.nan)
    return np.concatenate([statistics[:1], middle + factor * (permuted - middle)])


def evidence_of(statistics: np.ndarray, tolerance: np.ndarray | float) -> np.ndarray:
    """Return statistics as :func:`p_values` ranks them, and NaN where the observed one is."""
    return np.asarray(_with_ties(statistics, tolerance) + 0 * statistics[0])


def _with_ties(statistics: np.ndarray, tolerance: np.ndarray | float) -> np.ndarray:
    """Make near ties with the observed statistic exact, and a missing statistic the highest."""
    tied = np.abs(statistics - statistics[0]) <= tolerance
    return np.where(np.isnan(statistics), np.inf, np.where(tied, statistics[0], statistics))


def _standardised(values: np.ndarray) -> np.ndarray:
    finite = np.ma.masked_invalid(values)
    spread = finite.std(axis=0).filled(0)
    return np.asarray((values - finite.mean(axis=0).filled(0)) / np.where(spread > 0, spread, 1))


def false_discovery_rates(p: np.ndarray) -> np.ndarray:
    """Return Benjamini and Hochberg's adjusted p-values. Gaps stay gaps."""
    adjusted, known = np.full(p.shape, np.nan), ~np.isnan(p)
    adjusted[known] = false_discovery_control(p[known]) if known.any() else ()
    return adjusted


def holm(p: np.ndarray) -> np.ndarray:
    """Return Holm's adjusted p-values, which hold however the tests depend on each other."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def permuted_within(classes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Permute within each class, so that few others move differently if one leaves its class.

    Each class queues in random order, and each member takes from the next. The queue is cut into
    rings before every member whose number is the highest so far. Each permutation comes from just
    one queue (Foata's correspondence), so all are equally likely.
    """
    queue = np.lexsort((generator.random(len(classes)), classes))
    ranks = classes[queue] * len(queue) + queue
    starts = np.flatnonzero(ranks == np.maximum.accumulate(ranks))
    following = np.roll(queue, -1)
    following[np.roll(starts, -1) - 1] = queue[starts]
    sources = np.empty_like(queue)
    sources[queue] = following
    return sources
