"""The one calibration that turns held-out scores into chances, as far as they have earned it.

A chance is a weighted mean of two answers (Hoeting et al. 1999): the usual rate, which is right if
the score knows nothing, and a Bayesian logistic regression on the score. A *curve* holds the
regression's intercept and slopes, then the usual rate, and then the regression's weight.
"""

import numpy as np
from scipy.special import expit, log_expit, logit

from prognome.stats.metrics import sum_without_each

# The regression's weight before any people are seen.
PRIOR_WEIGHT = 1 / 3
# Held-out people train and tune each other's models. On noise, a curve then varies up to four times
# as much as with new people. Its luck also has a long tail, so its evidence is divided by more.
CROSS_FITTING, OVERCOUNT = 4, 8
# The prior SD of the log odds, and that of a slope, where 1 takes the score at its word.
LEVEL_SD, SLOPE_SD = 3.0, 1.0
# A score whose log odds have a greater SD has small errors, so its slope is known more closely.
WIDEST = 2.0
# A score that points the wrong way is made not quite flat, so that it still ranks people.
LEAST_SLOPE = 0.05
METHOD = (
    "by a Bayesian logistic regression on cross-validated predictions within the training set, "
    "which was averaged with the rate in that set (Hoeting et al., 1999). The regression had a "
    f"prior weight of {PRIOR_WEIGHT:.2f}, and its log likelihood ratio was divided by {OVERCOUNT}, "
    "to allow for dependence between cross-validated predictions"
)
# Newton's method overshoots where the chances are near 0 or 1, so its steps are no longer.
LONGEST_STEP = 3


def fit_chances(
    terms: np.ndarray,
    events: np.ndarray,
    treated: np.ndarray | None = None,
    evidence: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Learn a curve for each set of people.

    Parameters
    ----------
    terms : ndarray that ends in (people, terms)
        First the score, as the log odds that it claims. Any others are expected to add nothing.
    events : ndarray that ends in people
        1 or 0; a chance if it is not known which; or NaN for a person who is not used.
    treated : ndarray of bool, optional
        In a trial. Each arm then gets a curve, on the last axis but one. They share their slopes.
    evidence : ndarray, optional
        A log likelihood ratio for the score from a finer outcome, which counts if it is greater.
    """
    used, n_terms = ~np.isnan(events + terms.sum(axis=-1)), terms.shape[-1]
    arms = 1.0 * used[..., None] * (1 if treated is None else np.c_[~treated, treated])
    events, terms = np.where(used, events, 0), np.where(used[..., None], terms, 0)
    counts, totals = arms.sum(axis=-2), times(arms.mT, events)
    # Laplace's rule of succession, for an arm may have had no event at all.
    rates = usual_rate(totals, counts) if treated is None else (totals + 1) / (counts + 2)
    centres = arms.mT @ terms / np.maximum(counts, 1)[..., None]
    terms = terms - arms @ centres
    spreads = np.sqrt(np.square(terms).sum(axis=-2) / np.maximum(used.sum(axis=-1), 1)[..., None])
    sizes = np.maximum(spreads / WIDEST, 1)
    design = np.concatenate([arms, terms / sizes[..., None, :]], axis=-1)

    flat = np.concatenate([logit(rates), 0 * sizes], axis=-1)
    # If the score is taken at its word, this level gives about the usual rate.
    claimed = [logit(rates) / flattening(spreads[..., :1] ** 2), sizes * (np.arange(n_terms) == 0)]
    precision = np.repeat([LEVEL_SD, SLOPE_SD], [arms.shape[-1], n_terms]) ** -2.0
    fit = _rising(design, events, flat, np.concatenate(claimed, axis=-1), precision, arms.shape[-1])
    ratio = log_likelihood(design, events, fit) - log_likelihood(design, events, flat)
    weight = expit(logit(PRIOR_WEIGHT) + np.maximum(ratio, evidence) / OVERCOUNT)[..., None]

    doubt = CROSS_FITTING * variance_of_log_odds(design, fit, precision, used)[..., None]
    # The weight only bounds the chances. Were it to flatten the middle too, the folds that test
    # the clearest people, and so train without them, would rank those people lowest.
    slopes = fit[..., -n_terms:] / sizes * flattening(doubt) / weight
    # The mean chance stays the usual rate.
    expected, vague = times(arms, rates), np.full(arms.shape[-1], 1e-3)
    levels = logistic(arms, expected, logit(rates), vague, logit(rates), times(terms, slopes))
    levels -= times(centres, slopes)
    parts = levels[..., None], slopes[..., None, :], rates[..., None], weight[..., None]
    curves = np.concatenate([np.broadcast_to(p, (*rates.shape, p.shape[-1])) for p in parts], -1)
    return curves[..., 0, :] if treated is None else curves


def chances(curve: np.ndarray, *terms: np.ndarray) -> np.ndarray:
    """Apply curves to terms that end in people."""
    level, *slopes, usual, weight = np.moveaxis(curve[..., None], -2, 0)
    odds = sum((slope * term for slope, term in zip(slopes, terms, strict=True)), level)
    return np.asarray((1 - weight) * usual + weight * expit(odds))


def usual_rate(events: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return the share with the event, kept off 0 and 1, since a permuted fold may lack a class."""
    people = np.maximum(people, 1)
    return np.asarray(np.clip(events, 0.5, people - 0.5) / people)


def flattening(variance: np.ndarray) -> np.ndarray:
    """Return how far log odds shrink if chances are averaged over this variance (MacKay 1992)."""
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * variance))


def _rising(
    design: np.ndarray,
    events: np.ndarray,
    flat: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    score: int,
) -> np.ndarray:
    """Fit regressions in which a better score, in the column given, never lowers the chance."""
    is_score = np.arange(len(precision)) == score
    fit = logistic(design, events, prior, precision, flat)
    if (falls := fit[..., score] < LEAST_SLOPE).any():
        least, pinned = flat[falls] + LEAST_SLOPE * is_score, np.where(is_score, 1e12, precision)
        fit[falls] = logistic(design[falls], events[falls], least, pinned, least)
    return fit


def logistic(
    design: np.ndarray,
    classes: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    start: np.ndarray | float = 0.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Fit log odds by Newton's method under normal priors, for one design or a stack of them."""
    curve = np.zeros((*design.shape[:-2], len(precision))) + start
    for _ in range(50):
        p = expit(times(design, curve) + offset)
        pull = design.mT @ (classes - p)[..., None] + (precision * (prior - curve))[..., None]
        step = np.linalg.solve(_information(design, p) + np.diag(precision), pull)[..., 0]
        longest = np.abs(step).max(axis=-1, keepdims=True)
        curve += step / np.maximum(longest / LONGEST_STEP, 1)
        if not (longest > 1e-6).any():  # what is left is about its square
            break
    return curve


def log_likelihood(design: np.ndarray, classes: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Return how well a fit explains the classes."""
    odds = times(design, curve)
    return np.asarray((classes * odds + log_expit(-odds)).sum(axis=-1))


def variance_of_log_odds(
    design: np.ndarray, curve: np.ndarray, precision: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Return the variance that a fit leaves in people's log odds, averaged over those used.

    Each weighs p(1 - p), since an error matters little where the chance is nearly 0 or 1.
    """
    information = _information(design, p := expit(times(design, curve)))
    total = np.linalg.solve(information + np.diag(precision), information).trace(axis1=-2, axis2=-1)
    return np.asarray(total / np.maximum((used * p * (1 - p)).sum(axis=-1), 1e-100))


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply each matrix of a stack by its own vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def _information(design: np.ndarray, p: np.ndarray) -> np.ndarray:
    return np.asarray(design.mT * (p * (1 - p))[..., None, :] @ design)


def class_curves(
    scores: np.ndarray, classes: np.ndarray, treated: np.ndarray | None = None
) -> np.ndarray:
    """Calibrate held-out scores that were learned as 0 or 1, as :func:`fit_chances` does."""
    errors = error_variance(scores, classes)
    curves = fit_chances((scores / errors)[..., None], classes, treated)
    curves[..., 1] /= errors[..., 0] if treated is None else errors
    return curves


def error_variance(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the rise in a score that raises the log odds by one, as in discriminant analysis."""
    errors = np.mean((classes - scores) ** 2, axis=-1, keepdims=True)
    return np.asarray(np.maximum(errors, 0.05 * classes.var(axis=-1, keepdims=True) + 1e-6))


def flat_curve(events: np.ndarray, n_terms: int) -> np.ndarray:
    """Return the curve that gives everyone the share of these people who had the event."""
    share = usual_rate(np.nansum(events, axis=-1), (~np.isnan(events)).sum(axis=-1))
    return np.stack([logit(share), *[0 * share] * n_terms, share, 0 * share], axis=-1)


def slopes_without_each(
    design: np.ndarray, y: np.ndarray, fitted: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Return how far a fit's slope moves without each group, by one Newton step.

    For a straight line, whose ``weights`` are all 1, that is exact.
    """
    without_each = sum_without_each(groups)
    information = without_each((design.T * weights)[:, None] * design.T).transpose(2, 0, 1)
    steps = np.linalg.pinv(information) @ without_each(design.T * (y - fitted)).T[..., None]
    return np.asarray(steps[:, 1, 0])
