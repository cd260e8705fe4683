"""Allow for scans whose spread goes with the outcome.

A covariance then varies more, or less, than permutations show, although its mean is zero. So each
is divided by its own standard error, under every permutation (DiCiccio and Romano, 2017).
"""

import numpy as np

# Keeps a ratio of variances, and what a correlation leaves unexplained, away from zero.
_LEAST = 0.01
# A variance below the usual one is raised to this power. Taken whole, it gave 7 to 8% of errors.
_TRUST = 0.85


def studentised(r: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Turn correlations into z-scores. ``r`` is ``weights @ values``, both of unit length."""
    explained = np.minimum(np.square(r), 1 - 1e-6)
    own = _variance_ratios(explained, weights, values)
    # A feature's own ratio rests on the few people with extreme outcomes, and its noise would cost
    # much power. So the features share one. If theirs differ more than in a typical permutation,
    # only some are noisier, and the shared one is raised toward those.
    mean = own.mean(axis=1, keepdims=True)
    own /= mean
    scatter = own.std(axis=1, keepdims=True)
    shared = np.maximum(mean, mean**_TRUST) * (1 + 2 * np.maximum(scatter - np.median(scatter), 0))
    # A feature that stands out keeps its own, less one standard error.
    ratios = shared * np.maximum(own * (mean / shared) - own.std(axis=0), 1)
    return np.asarray(np.copysign(np.sqrt(-len(values) * np.log1p(-explained) / ratios), r))


def expected_squares(weights: np.ndarray, squares: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return the summed squared covariances that chance would give, rows by sets of features.

    ``squares`` holds each person's sum of squares in each set, once ``terms`` have been removed.
    That took from each person's own, and added some of everyone's. It is undone here, since over
    thousands of features even so small a bias would be significant.
    """
    kept = np.maximum(1 - np.square(terms).sum(axis=1, keepdims=True), _LEAST)
    mixed_in = kept * (1 - kept) * squares.sum(axis=0) / kept.sum()
    return np.asarray(np.square(weights) @ (np.maximum(squares - mixed_in, 0) / np.square(kept)))


def excess_spread(expected: np.ndarray) -> float:
    """Return how much more a cross-validation varies by chance than its permutations show.

    ``expected`` is from :func:`expected_squares`, with the real outcome first. Accuracy on noise
    sums, over pairs of people, the products of their outcomes and their scans, so its SD is in
    proportion to that. What one permutation in twenty reaches is no excess.
    """
    usual = np.quantile(expected, 0.95, method="higher")
    return float(expected[0] / usual) if expected[0] > 1.01 * usual > 0 else 1.0


def _variance_ratios(explained: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each covariance's variance, over what it would be if the spread were even."""
    n, squares = len(values), np.square(values)
    squares -= 1 / n
    slopes = np.einsum("ij,ij->j", squares, values)
    whole = np.einsum("ij,ij->j", squares, squares)
    # In a lesion map the spread follows from the mean, and so is even unless the mean is not.
    tied = (np.square(slopes) + 1e-6 / n) / (whole + 1e-6 / n)
    squares -= values * (tied * slopes)
    excess = (n * np.square(weights)) @ squares
    # A straight relation with the outcome adds this much, which must not count against it.
    excess -= explained * (1 - tied) * (n * np.sum(weights**4, axis=1, keepdims=True) - 1)
    return np.asarray(np.maximum(1 + excess / np.maximum(1 - explained, 0.5), _LEAST))
