"""The one calibration that turns held-out scores into chances, as far as they have earned it.

A chance is a weighted mean of two answers (Hoeting et al. 1999): the usual rate, which is right if
the score knows nothing, and a Bayesian logistic regression on the score. A *curve* holds the
regression's intercept and slopes, then the usual rate, and then the regression's weight.
"""

import numpy as np
from scipy.special import expit, logit

from prognome.targets.logistic import log_likelihood, logistic, times, variance_of_log_odds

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
        1, 0, or NaN for a person who is not used.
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
    claimed = [logit(rates) / _flattening(spreads[..., :1] ** 2), sizes * (np.arange(n_terms) == 0)]
    precision = np.repeat([LEVEL_SD, SLOPE_SD], [arms.shape[-1], n_terms]) ** -2.0
    fit = _rising(design, events, flat, np.concatenate(claimed, axis=-1), precision, arms.shape[-1])
    ratio = log_likelihood(design, events, fit) - log_likelihood(design, events, flat)
    weight = expit(logit(PRIOR_WEIGHT) + np.maximum(ratio, evidence) / OVERCOUNT)[..., None]

    doubt = CROSS_FITTING * variance_of_log_odds(design, fit, precision, used)[..., None]
    # The weight only bounds the chances. Were it to flatten the middle too, the folds that test
    # the clearest people, and so train without them, would rank those people lowest.
    slopes = fit[..., -n_terms:] / sizes * _flattening(doubt) / weight
    # The mean chance stays the usual rate.
    expected, vague = times(arms, rates), np.full(arms.shape[-1], 1e-3)
    levels = logistic(arms, expected, logit(rates), vague, logit(rates), times(terms, slopes))
    levels -= times(centres, slopes)
    parts = levels[..., None], slopes[..., None, :], rates[..., None], weight[..., None]
    curves = np.concatenate([np.broadcast_to(p, (*rates.shape, p.shape[-1])) for p in parts], -1)
    return curves[..., 0, :] if treated is None else curves


def chances(curve: np.ndarray, *terms: np.ndarray) -> np.ndarray:
    """Apply curves to terms that end in people. A model of format 1 to 3 has no last two parts."""
    level, *rest = np.moveaxis(curve[..., None], -2, 0)
    usual, weight = rest[len(terms) :] or (0, 1)
    odds = sum((slope * term for slope, term in zip(rest, terms, strict=False)), level)
    return np.asarray((1 - weight) * usual + weight * expit(odds))


def usual_rate(events: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return the share with the event, kept off 0 and 1, since a permuted fold may lack a class."""
    people = np.maximum(people, 1)
    return np.asarray(np.clip(events, 0.5, people - 0.5) / people)


def _flattening(variance: np.ndarray) -> np.ndarray:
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
