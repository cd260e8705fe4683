"""p-values from permutations, and their correction for having run several tests."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import false_discovery_control, rankdata

from prognome.results.records import Significance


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


def correct_together(tests: Sequence[Significance], claimed: Sequence[str]) -> None:
    """Correct, in place, each outcome's p-values for all the outcomes and analyses.

    Permutations with one number share their random draws, so outcomes move together as far as the
    same people have them. What is left errs on the safe side. The metrics that are ``claimed``, one
    for each outcome, are one family. In any other family, an outcome that lacks the metric takes
    part with its claimed one.
    """
    metrics = dict.fromkeys(name for test in tests for name in test.p)
    pairs = list(zip(tests, claimed, strict=True))
    families = [[metric if metric in test.p else own for test, own in pairs] for metric in metrics]
    for metric, names in [*zip(metrics, families, strict=True), (None, claimed)] if tests else ():
        evidence = [test.evidence[name] for test, name in zip(tests, names, strict=True)]
        count = min(map(len, evidence))
        _, familywise = p_values(np.hstack([e[:count].reshape(count, -1) for e in evidence]), 0.0)
        p = np.concatenate([test.p[name].ravel() for test, name in zip(tests, names, strict=True)])
        ends = np.cumsum([each[0].size for each in evidence])[:-1]
        parts = np.split(np.fmax(familywise, p), ends), np.split(false_discovery_rates(p), ends)
        for test, name, corrected, fdr in zip(tests, names, *parts, strict=True):
            if metric in (name, None):
                test.familywise[name] = corrected.reshape(test.p[name].shape)
                test.fdr[name] = fdr.reshape(test.p[name].shape)
