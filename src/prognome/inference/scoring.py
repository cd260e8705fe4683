"""Score several models at once, and work out what the images add."""

from collections.abc import Sequence

import numpy as np

from prognome.engine.pooling import Pooled
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.targets.base import Target
from prognome.targets.classes import discrimination
from prognome.targets.criteria import Chances
from prognome.targets.metrics import ADDED, Metrics, Total, accuracy, mean_of, sum_over_people
from prognome.targets.records import Scoring


def score(problem: Problem, pooled: Pooled, total: Total = sum_over_people) -> Metrics:
    """Return each metric, shaped (n_batteries, n_imputers, n_all_models)."""
    names, nested = problem.all_models, problem.references.nested
    scoring = scoring_of(pooled.observed, pooled.predicted, names, pooled.batteries[:, None], total)
    metrics = by_model(problem.target, scoring, names, nested)
    metrics |= of_chances(problem.target, pooled.chances, names, total)
    if (sites := problem.sites) is not None:
        pair = scoring.observed, scoring.predicted
        within = _over_outputs(_within_sites(*pair, sites, total))
        overall = _over_outputs(accuracy(*pair, total))
        metrics |= {f"{name}_within_site": within[name] for name in ("r2", "r")}
        if problem.references.adjusted:
            # A site's training mean moves against its test people, and would make r negative.
            covariate_model = scoring.predicted[
                ..., [names.index(problem.references.covariate_model)], :
            ]
            rest = _within_sites(pair[0] - covariate_model, pair[1] - covariate_model, sites, total)
            metrics["r_within_site"] = rest["r"].mean(axis=2)
        if problem.references.adds_within_sites:
            # As a share of all the variance, like added R² in any other study.
            share = within["mse"] / (1 - within["r2"]) * (1 - overall["r2"]) / overall["mse"]
            metrics["r2_added"] = added(within["r2"], list(map(names.index, nested)), 2) * share
    # Those of everyone come first.
    return dict(sorted(metrics.items(), key=lambda each: problem.target.metrics[each[0]].among))


def over_repeats(problem: Problem, repeats: Sequence[Metrics]) -> Metrics:
    """Average each metric. The best reference is then that of the averages, not of each repeat."""
    means = {name: np.mean([repeat[name] for repeat in repeats], axis=0) for name in repeats[0]}
    nested = list(map(problem.all_models.index, problem.references.nested))
    for name, base in ADDED.items():
        if name in means and not (base == "r2" and problem.references.adds_within_sites):
            means[name] = added(means[base], nested, 2, problem.target.metrics[base].chance)
    return means


def scoring_of(
    observed: np.ndarray,
    predicted: np.ndarray,
    names: Sequence[str],
    battery: np.ndarray | None,
    total: Total,
) -> Scoring:
    """Set truths, which end in (outputs, people), against the named models' predictions."""
    means = predicted[..., [names.index(MEAN)], :]
    return Scoring(observed[..., None, :], predicted, means, battery, total)


def by_model(
    target: Target, scoring: Scoring, names: Sequence[str], nested: Sequence[str]
) -> Metrics:
    """Return the target's metrics, and what the images add if the models contain references."""
    metrics, axis = target.score(scoring), scoring.predicted.ndim - 3
    for name, base in ADDED.items():
        if nested and base in metrics:
            places = list(map(names.index, nested))
            metrics[name] = added(metrics[base], places, axis, target.metrics[base].chance)
    return metrics


def of_chances(
    target: Target, chances: Chances | None, names: Sequence[str], total: Total
) -> Metrics:
    """Return each criterion's AUC and Brier score, which are those of two classes."""
    if not chances:
        return {}
    metrics = {}
    for place, criterion in enumerate(target.criteria):
        met, predicted = chances.met[..., [place], :], chances.predicted[..., place, :, :]
        usual, (auc, brier) = predicted[..., [names.index(MEAN)], :], criterion.metrics
        metrics[auc] = discrimination(met, predicted, usual, total)["auc"]
        metrics[brier] = mean_of((met - predicted) ** 2, ~np.isnan(met), total)
    return metrics


def added(values: np.ndarray, nested: Sequence[int], axis: int, chance: float = 0) -> np.ndarray:
    """Take away the figure of the best reference that the models contain, or else of chance."""
    best = np.fmax.reduce(values.take(nested, axis), axis, keepdims=True, initial=chance)
    return np.asarray(values - best)


def _over_outputs(metrics: Metrics) -> Metrics:
    """Pool the outputs' errors and variances, so that their order makes no difference."""
    pooled = {name: values.mean(axis=2) for name, values in metrics.items()}
    if metrics["r2"].shape[2] > 1:
        pooled["r2"] = 1 - pooled["mse"] / np.mean(metrics["mse"] / (1 - metrics["r2"]), axis=2)
    return pooled


def _within_sites(
    observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray, total: Total
) -> Metrics:
    """Score how people differ from the others at their site, whatever the site's own level."""
    scored, members = ~np.isnan(observed), np.equal.outer(sites, np.unique(sites)).astype(float)
    counts = np.maximum(scored @ members, 1)
    truth, guess = (
        values - (np.where(scored, values, 0) @ members / counts) @ members.T
        for values in (observed, predicted)
    )
    return accuracy(truth, guess, total)


def root_with_interval(r2: float, low: float, high: float) -> list[float]:
    """Return the roots of an averaged R² and of its limits; NaN if it is negative."""
    return list(np.sqrt(np.maximum([r2, low, high], 0))) if r2 >= 0 else [np.nan] * 3
