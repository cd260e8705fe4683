"""Accuracy of pooled predictions. Every function works along the last axis, which is people."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import logit
from scipy.stats import rankdata

from prognome.engine.comparators import MEAN
from prognome.engine.pooling import Pooled
from prognome.engine.problem import Problem
from prognome.targets.change import BEFORE, ChangeTarget
from prognome.targets.latent import LatentTarget

Metrics = dict[str, np.ndarray]
Total = Callable[[np.ndarray], np.ndarray]

ERRORS = ("brier", "mse", "mae", "mse_normalised", "rae", "mape")
WHOLE = "_whole"
# The partial correlation of prediction and change, with a curve of the baseline held constant.
BEYOND_BASELINE = "r_beyond_baseline"
WITHIN_SITE = "_within_site"
CORRELATIONS = ("r", "r" + WHOLE, "r" + WITHIN_SITE, BEYOND_BASELINE)
SHARES = ("auc", "balanced_accuracy")
# The training mean moves against the test people, so how it ranks them says nothing.
RANKINGS = ("r", "r" + WHOLE, "auc")
MODELS_ONLY = ("r2_added", BEYOND_BASELINE, "r2" + WITHIN_SITE, "r" + WITHIN_SITE)
# That curve gets a term beyond its line for every so many people, up to a limit.
PEOPLE_PER_KNOT, MOST_KNOTS = 20, 5


def sum_over_people(terms: np.ndarray) -> np.ndarray:
    """Sum over everyone."""
    return np.asarray(terms.sum(axis=-1))


def sum_without_each(groups: np.ndarray) -> Total:
    """Return a sum that leaves out each group in turn, along a new last axis."""
    members = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))

    def total(terms: np.ndarray) -> np.ndarray:
        by_group = (terms.reshape(-1, len(groups)) @ members).reshape(*terms.shape[:-1], -1)
        return np.asarray(terms.sum(axis=-1, keepdims=True) - by_group)

    return total


def accuracy(
    observed: np.ndarray,
    predicted: np.ndarray,
    *,
    before: np.ndarray | None = None,
    total: Total = sum_over_people,
) -> Metrics:
    """Score the people whose truth is not NaN. A missing prediction for one of them gives NaN.

    With ``before``, the values are changes, and RAE and MAPE are those of the later score.
    """
    scored = ~np.isnan(observed)

    def mean(terms: np.ndarray) -> np.ndarray:
        return total(np.where(scored, terms, 0.0)) / count

    def centred(values: np.ndarray) -> np.ndarray:
        kept = np.where(scored, values, 0.0)
        return values - kept.sum(axis=-1, keepdims=True) / scored.sum(axis=-1, keepdims=True)

    with np.errstate(divide="ignore", invalid="ignore"):
        count = total(1.0 * scored)
        y, guess, error = centred(observed), centred(predicted), np.abs(observed - predicted)
        variance = mean(y**2) - mean(y) ** 2
        variance = np.where((count > 2) & (variance > 0), variance, np.nan)
        spread = mean(guess**2) - mean(guess) ** 2
        spread = np.where(spread > 1e-20 * variance, spread, np.nan)
        mse, mae = mean(error**2), mean(error)
        metrics = {
            "r2": 1 - mse / variance,
            "r": (mean(y * guess) - mean(y) * mean(guess)) / np.sqrt(variance * spread),
            "mse": mse,
            "mae": mae,
        }
        if before is not None:
            after = before + observed
            rest = _beyond_curve(before + 0 * observed, observed, predicted)
            metrics[BEYOND_BASELINE] = accuracy(*rest, total=total)["r"]
            metrics["mse_normalised"] = mse / (variance * count / (count - 1))
            metrics["rae"] = mae / mean(np.abs(centred(after)))
            metrics["mape"] = mean(percentage_errors(error, before, observed))
    return {name: np.where(np.isfinite(value), value, np.nan) for name, value in metrics.items()}


def _beyond_curve(before: np.ndarray, *values: np.ndarray) -> Iterator[np.ndarray]:
    """Remove a curve of the baseline. Change often bends with it, as at the floor of a scale."""
    scored = ~np.isnan(before)
    count = np.maximum(scored.sum(axis=-1, keepdims=True), 1)
    x = np.where(scored, before - np.nansum(before, axis=-1, keepdims=True) / count, 0)
    x = x / np.maximum(np.abs(x).max(axis=-1, keepdims=True), 1e-300)
    n_knots = min(int(count.max()) // PEOPLE_PER_KNOT, MOST_KNOTS)
    places = (count - 1) * np.arange(n_knots) // max(n_knots, 1)
    knots = np.take_along_axis(np.sort(np.where(scored, x, 1)), places, axis=-1)
    bends = np.maximum(x[..., None] - knots[..., None, :], 0) ** 2
    basis = np.concatenate([np.stack([1 + 0 * x, x], axis=-1), bends], axis=-1) * scored[..., None]
    inverse = np.linalg.pinv(basis, 1e-9)
    for value in values:
        known = np.where(scored, value, 0)
        rest = known - (basis @ (inverse @ known[..., None]))[..., 0]
        # What remains of a value that the baseline decides is rounding error.
        varies = np.abs(rest).max(axis=-1) > 1e-9 * np.abs(known).max(axis=-1)
        yield np.where(scored, rest * varies[..., None], np.nan)


def within_sites(
    observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray, total: Total
) -> Metrics:
    """Score how people differ from the others at their site, whatever the site's own level."""
    scored, members = ~np.isnan(observed), np.equal.outer(sites, np.unique(sites)).astype(float)
    counts = np.maximum(scored @ members, 1)
    centred = [
        values - (np.where(scored, values, 0) @ members / counts) @ members.T
        for values in (observed, predicted)
    ]
    return accuracy(*centred, total=total)


def added(r2: np.ndarray, nested: Sequence[int], axis: int) -> np.ndarray:
    """Take away the R² of the best comparator that the models contain, unless it is negative."""
    return np.asarray(r2 - np.fmax.reduce(r2.take(nested, axis), axis, keepdims=True, initial=0))


def discrimination(
    classes: np.ndarray, probability: np.ndarray, usual: np.ndarray, total: Total = sum_over_people
) -> Metrics:
    """Return AUC and balanced accuracy, from each person's odds over the ``usual`` ones.

    The training share moves against the test people, so raw probabilities would rank noise below
    chance. Ties count half. AUC is written as a sum over people (DeLong et al. 1988), for the
    jackknife.
    """
    lead = np.round(logit(np.clip(probability, 1e-15, 1 - 1e-15)) - logit(usual), 9)

    def ranks(among: np.ndarray) -> np.ndarray:
        return np.asarray(rankdata(np.where(among, np.nan_to_num(lead), np.inf), axis=-1))

    def mean(terms: np.ndarray, among: np.ndarray, total: Total = total) -> np.ndarray:
        return total(np.where(among, terms + 0 * probability, 0.0)) / total(
            among + 0 * np.nan_to_num(probability)
        )

    positive, negative = classes == 1, classes == 0
    with np.errstate(divide="ignore", invalid="ignore"):
        overall = ranks(positive | negative)
        outranks = (overall - ranks(positive)) / negative.sum(axis=-1, keepdims=True)
        outranked = 1 - (overall - ranks(negative)) / positive.sum(axis=-1, keepdims=True)
        auc = mean(outranks, positive, sum_over_people)[..., None]
        called = (1 + np.sign(lead)) / 2
        return {
            "auc": mean(outranks, positive) + mean(outranked - auc, negative),
            "balanced_accuracy": (mean(called, positive) + mean(1 - called, negative)) / 2,
        }


def percentage_errors(error: np.ndarray, before: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Divide errors by the size of the later score; NaN where that is zero."""
    after = np.abs(before + change)
    return np.asarray(error / np.where(after > 1e-12 * np.abs(before), after, np.nan))


def by_model(
    observed: np.ndarray,
    predicted: np.ndarray,
    names: Sequence[str],
    before: np.ndarray | None,
    total: Total,
    *,
    has_classes: bool,
    nested: Sequence[str],
) -> Metrics:
    """Score named models, which lie along the last axis before the people's."""
    axis = predicted.ndim - 2
    metrics = accuracy(observed, predicted, before=before, total=total)
    if has_classes:
        usual = predicted.take([names.index(MEAN)], axis)
        ranking = discrimination(observed, predicted, usual, total)
        metrics = ranking | {"brier": metrics["mse"], "r2": metrics["r2"]}
    if nested:
        metrics["r2_added"] = added(metrics["r2"], [names.index(name) for name in nested], axis)
    return metrics


def score(problem: Problem, pooled: Pooled, total: Total = sum_over_people) -> Metrics:
    """Return each metric, shaped (n_batteries, n_imputers, n_all_models)."""
    observed, target = pooled.observed[:, :, None], problem.target
    before = (
        pooled.batteries[:, None, None, :, BEFORE] if isinstance(target, ChangeTarget) else None
    )
    metrics = by_model(
        observed,
        pooled.predicted,
        problem.all_models,
        before,
        total,
        has_classes=problem.has_classes,
        nested=problem.comparators.nested,
    )
    if (sites := problem.sites) is not None:
        within = within_sites(observed, pooled.predicted, sites, total)
        metrics |= {name + WITHIN_SITE: within[name] for name in ("r2", "r")}
        if problem.comparators.adds_within_sites:
            nested = [problem.all_models.index(name) for name in problem.comparators.nested]
            overall = accuracy(observed, pooled.predicted, total=total)
            # As a share of all the variance, like added R² in any other study.
            share = within["mse"] / (1 - within["r2"]) * (1 - overall["r2"]) / overall["mse"]
            metrics["r2_added"] = added(within["r2"], nested, axis=2) * share
    if isinstance(target, LatentTarget):
        whole = np.array([target.whole(battery) for battery in pooled.batteries])[:, None, None]
        on_whole = accuracy(np.where(whole, observed, np.nan), pooled.predicted, total=total)
        metrics |= {name + WHOLE: value for name, value in on_whole.items()}
    return metrics


def root_with_interval(r2: float, low: float, high: float) -> list[float]:
    """Return the roots of an averaged R² and of its limits; NaN if it is negative."""
    return list(np.sqrt(np.maximum([r2, low, high], 0))) if r2 >= 0 else [np.nan] * 3


def direction(metric: str) -> int:
    """Return 1 if higher is better, and -1 if lower is."""
    return -1 if metric.removesuffix(WHOLE) in ERRORS else 1
