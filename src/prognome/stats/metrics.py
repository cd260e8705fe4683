"""What a metric is, and those that every outcome has. People lie along the last axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import logit
from scipy.stats import rankdata

from prognome.models.linear.edge_selection import to_unit_ranks

MIN_COMPARED = 6
Metrics = dict[str, np.ndarray]
Total = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """How one figure of accuracy behaves.

    Attributes
    ----------
    title : str
    scale : {"r2", "error", "correlation", "share", "lead", "plain"}
        Sets the scale of its interval. A lead is plain, but may be skewed.
        Only an error is better when it is lower.
    power : int
        Whether an error or R² comes from squared errors (2) or absolute ones (1).
    of_chances : bool
        Whether it is an error of chances, which hardly varies while a model has learned nothing.
    ranks : bool
        Whether it judges the order of people. The training mean moves against the test people, so
        it gets no such figure.
    models_only : bool
        Whether it is left out for reference models.
    among : str
        The suffix of its name, if it scores only some people.
    chance : float
        What guessing gives, for a figure that a verdict can rest on.
    of_criterion : bool
        Whether it scores the chance of passing a threshold, and not the outcome itself.
    is_tested : bool
        Whether permutations give it a p.
    """

    title: str
    scale: Literal["r2", "error", "correlation", "share", "lead", "plain"] = "plain"
    power: int = 2
    of_chances: bool = False
    ranks: bool = False
    models_only: bool = False
    among: str = ""
    chance: float = 0.0
    of_criterion: bool = False
    is_tested: bool = True

    @property
    def direction(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        return -1 if self.scale == "error" else 1


BRIER = Metric("Brier score", "error", of_chances=True)
ACCURACY = {
    "r2": Metric("R²", "r2"),
    "r": Metric("r", "correlation", ranks=True),
    "mse": Metric("MSE", "error"),
    "mae": Metric("MAE", "error", power=1),
}
ASSOCIATION, MASK_R = "association", "r_mask"
COMMON = ACCURACY | {
    "r2_added": Metric("Added R²", models_only=True),
    MASK_R: Metric("r of the mask's strength", "correlation", models_only=True),
    "r2_brain_alone": Metric("R² of the images alone"),
    "r2_within_site": Metric("R² within sites", "r2", models_only=True),
    "r_within_site": Metric("r within sites", "correlation", models_only=True),
    "benefit_slope": Metric("Benefit slope", models_only=True),
    "r2_lead": Metric("Difference in R²", "lead"),
    "calibration_slope": Metric("Calibration slope"),
    "calibration_offset": Metric("Calibration offset"),
    "coverage": Metric("Interval coverage"),
    "interval_width": Metric("Interval width"),
}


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


def mean_of(terms: np.ndarray, among: np.ndarray, total: Total) -> np.ndarray:
    """Average over the people marked."""
    count = total(1.0 * among)
    return np.asarray(total(np.where(among, terms, 0.0)) / np.where(count > 0, count, np.nan))


def centred(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Take away the mean of the people marked."""
    return np.asarray(values - mean_of(values, among, sum_over_people)[..., None])


def finite(metrics: Metrics) -> Metrics:
    """Turn infinite figures into NaN."""
    return {name: np.where(np.isfinite(value), value, np.nan) for name, value in metrics.items()}


def accuracy(
    observed: np.ndarray, predicted: np.ndarray, total: Total = sum_over_people
) -> Metrics:
    """Score the people whose truth is not NaN. A missing prediction for one of them gives NaN."""
    scored = ~np.isnan(observed)

    def mean(terms: np.ndarray) -> np.ndarray:
        return mean_of(terms, scored, total)

    y, guess = centred(observed, scored), centred(predicted, scored)
    variance, spread = mean(y**2) - mean(y) ** 2, mean(guess**2) - mean(guess) ** 2
    # Without the one person who differs, what is left of the variance is rounding error.
    varies = variance > 1e-10 * mean(y**2)
    variance = np.where((total(1.0 * scored) > 2) & varies, variance, np.nan)
    spread = np.where(spread > 1e-20 * variance, spread, np.nan)
    error = np.abs(observed - predicted)
    r = (mean(y * guess) - mean(y) * mean(guess)) / np.sqrt(variance * spread)
    mse = mean(error**2)
    return finite({"r2": 1 - mse / variance, "r": r, "mse": mse, "mae": mean(error)})


def pooled_accuracy(observed: np.ndarray, predicted: np.ndarray, total: Total) -> Metrics:
    """Pool the errors and variances of several outputs, which lie along the last axis but one."""
    metrics, axis = accuracy(observed, predicted, total), predicted.ndim - 2
    pooled = {name: values.mean(axis=axis) for name, values in metrics.items()}
    scored = ~np.isnan(observed)
    y = centred(observed, scored)
    variance = (mean_of(y**2, scored, total) - mean_of(y, scored, total) ** 2).mean(axis=axis)
    pooled["variance"] = np.where(variance > 1e-12 * pooled["mse"], variance, np.nan)
    if predicted.shape[axis] > 1:
        pooled["r2"] = 1 - pooled["mse"] / pooled["variance"]
    return pooled


def within_sites(
    observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep how people differ from the others at their site, whatever the site's own level."""
    scored, members = ~np.isnan(observed), np.equal.outer(sites, np.unique(sites)).astype(float)
    counts = np.maximum(scored @ members, 1)
    truth, guess = (
        values - (np.where(scored, values, 0) @ members / counts) @ members.T
        for values in (observed, predicted)
    )
    return truth, guess


def with_rho(
    metrics: Metrics, observed: np.ndarray, predicted: np.ndarray, total: Total
) -> Metrics:
    """Add Spearman's correlation to what :func:`accuracy` gave, wherever Pearson's is defined."""
    scored = ~np.isnan(observed)
    # Those who are not scored take the last places, which leaves the others' ranks as they are.
    pair = [np.where(scored, values, np.inf) for values in (observed, predicted)]
    with np.errstate(divide="ignore", invalid="ignore"):
        y, guess = (_ranks(values, scored) for values in pair)
        rho = np.einsum("...i,...i->...", y, guess)
        if total is not sum_over_people:
            whole = rho[..., None]
            shifts = _shifts(pair[0], guess - whole * y, scored)
            shifts = shifts + _shifts(pair[1], y - whole * guess, scored)
            rho = accuracy(np.where(scored, y, np.nan), guess, total)["r"] + total(shifts)
    return metrics | {"rho": np.where(np.isnan(metrics["r"]), np.nan, np.clip(rho, -1, 1))}


def _ranks(values: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Return ranks that are centred and of length one among the scored, and zero for others."""
    ranks = np.array(values, dtype=float, order="C")
    to_unit_ranks(ranks.reshape(-1, ranks.shape[-1]))
    if scored.all():
        return ranks
    ranks = np.where(scored, centred(ranks, scored), 0.0)
    return np.asarray(ranks / np.linalg.norm(ranks, axis=-1, keepdims=True))


def _shifts(values: np.ndarray, slopes: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Return what each person adds to the correlation by raising the ranks of those above them.

    A jackknife that held the ranks fixed would miss this. ``slopes`` are the correlation's by each
    unit rank, and sum to zero. The shifts do too, and are exact to first order.
    """
    values = np.broadcast_to(values, slopes.shape)
    lowest, highest = (rankdata(values, method, axis=-1) for method in ("min", "max"))
    length = np.linalg.norm(np.where(scored, centred((lowest + highest) / 2, scored), 0), axis=-1)
    in_order = np.take_along_axis(slopes, np.argsort(values, axis=-1), axis=-1)
    sums = np.insert(np.cumsum(in_order, axis=-1), 0, 0, axis=-1)
    below, up_to = (
        np.take_along_axis(sums, np.nan_to_num(count).astype(int), axis=-1)
        for count in (lowest - 1, highest)
    )
    return np.where(scored, -(below + up_to) / (2 * length[..., None]), 0.0)


def odds_lead(probability: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the log odds less the usual ones, rounded so that ties are exact."""
    return np.asarray(np.round(logit(np.clip(probability, 1e-15, 1 - 1e-15)) - logit(usual), 9))


def called_positive(probability: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return 1 above the usual rate, 0 below it, and a half for a tie."""
    return np.asarray((1 + np.sign(odds_lead(probability, usual))) / 2)


def discrimination(
    classes: np.ndarray, probability: np.ndarray, usual: np.ndarray, total: Total = sum_over_people
) -> Metrics:
    """Return AUC and balanced accuracy, from each person's odds over the ``usual`` ones.

    The training share moves against the test people, so raw probabilities would rank noise below
    chance. Ties count half. AUC is written as a sum over people (DeLong et al. 1988), for the
    jackknife.
    """
    lead = odds_lead(probability, usual)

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
        called = called_positive(probability, usual)
        return {
            "auc": mean(outranks, positive) + mean(outranked - auc, negative),
            "balanced_accuracy": (mean(called, positive) + mean(1 - called, negative)) / 2,
        }


def adjusted_r2(terms: np.ndarray, y: np.ndarray) -> float:
    """Return how much of ``y`` a regression on the terms explains; zero among too few people."""
    if len(y) < MIN_COMPARED or not np.ptp(y):
        return 0.0
    design = np.column_stack([np.ones(len(y)), terms])
    weights, _, rank, _ = np.linalg.lstsq(design, y)
    if len(y) - rank < 3:
        return 0.0
    return float(1 - np.sum((y - design @ weights) ** 2) / (len(y) - rank) / y.var(ddof=1))
