"""Score several models at once, and work out what the images add."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import HeldOut
from prognome.stats.estimates import Estimate, Jackknifed, Pick, Uncertainty, around
from prognome.stats.metrics import (
    ADDED,
    Metrics,
    Total,
    accuracy,
    sum_over_people,
    sum_without_each,
)
from prognome.targets.base import Target

Pair = tuple[np.ndarray, np.ndarray]


def score(problem: Problem, held_out: HeldOut, total: Total = sum_over_people) -> Metrics:
    """Return each metric, shaped (n_batteries, n_imputers, n_all_models)."""
    target, names, references = problem.target, problem.all_models, problem.references
    pair, battery = (held_out.observed, held_out.predicted), held_out.given[:, None, None]
    metrics = by_model(target, *pair, battery, names, references.nested, total)
    if (sites := problem.sites) is not None:
        observed, predicted = (each[..., : len(target.family.outputs), :] for each in pair)
        within = _over_outputs(_within_sites(observed, predicted, sites, total))
        metrics |= {f"{name}_within_site": within[name] for name in ("r2", "r")}
        if references.adjusted:
            # A site's training mean moves against its test people, and would make r negative.
            theirs = predicted[:, :, [names.index(references.covariate_model)]]
            rest = _within_sites(observed - theirs, predicted - theirs, sites, total)
            metrics["r_within_site"] = rest["r"].mean(axis=3)
        if references.adds_within_sites:
            # As a share of all the variance, like added R² in any other study.
            overall = _over_outputs(accuracy(observed, predicted, total))
            share = within["mse"] / (1 - within["r2"]) * (1 - overall["r2"]) / overall["mse"]
            nested = list(map(names.index, references.nested))
            metrics["r2_added"] = added(within["r2"], nested, 2) * share
    # Those of everyone come first.
    return dict(sorted(metrics.items(), key=lambda each: target.metrics[each[0]].among))


def by_model(
    target: Target,
    observed: np.ndarray,
    predicted: np.ndarray,
    battery: np.ndarray | None,
    names: Sequence[str],
    nested: Sequence[str],
    total: Total,
) -> Metrics:
    """Score arrays that end in (models, columns, people), and say what the models add to others."""
    metrics = target.family.score(
        observed, predicted, predicted[..., [names.index(MEAN)], :, :], total
    )
    if battery is not None:
        metrics |= target.score_further(
            metrics, (observed[..., 0, :], predicted[..., 0, :]), battery, total
        )
    for name, base in ADDED.items():
        if nested and name in target.metrics:
            places = list(map(names.index, nested))
            metrics[name] = added(
                metrics[base], places, predicted.ndim - 3, target.metrics[base].chance
            )
    return dict(sorted(metrics.items(), key=lambda each: target.metrics[each[0]].of_criterion))


def _over_outputs(metrics: Metrics) -> Metrics:
    """Pool the outputs' errors and variances, so that their order makes no difference."""
    pooled = {name: values.mean(axis=3) for name, values in metrics.items()}
    if metrics["r2"].shape[3] > 1:
        pooled["r2"] = 1 - pooled["mse"] / np.mean(metrics["mse"] / (1 - metrics["r2"]), axis=3)
    return pooled


def over_repeats(problem: Problem, repeats: Sequence[Metrics]) -> Metrics:
    """Average each metric. The best reference is then that of the averages, not of each repeat."""
    means = {name: np.mean([repeat[name] for repeat in repeats], axis=0) for name in repeats[0]}
    nested = list(map(problem.all_models.index, problem.references.nested))
    for name, base in ADDED.items():
        if name in means and not (base == "r2" and problem.references.adds_within_sites):
            means[name] = added(means[base], nested, 2, problem.target.metrics[base].chance)
    return means


def added(values: np.ndarray, nested: Sequence[int], axis: int, chance: float = 0) -> np.ndarray:
    """Take away the figure of the best reference that the models contain, or else of chance."""
    best = np.fmax.reduce(values.take(nested, axis), axis, keepdims=True, initial=chance)
    return np.asarray(values - best)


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


@dataclass(frozen=True)
class Scored:
    """People with an outcome, and what a model and then its reference models predicted for them.

    ``observed`` and each prediction are repeats by columns by people. The last three attributes are
    a cross-validation's: ``covariate_model`` names the reference model that is part of the model,
    ``overlap`` is the share of all its people who are here, and ``halves`` has a repeat per half.
    """

    target: Target
    observed: np.ndarray
    predicted: Mapping[str, np.ndarray]
    groups: np.ndarray
    nested: Sequence[str]
    battery: np.ndarray | None = None
    covariate_model: str | None = None
    overlap: float = 0
    halves: "Scored | None" = None

    @classmethod
    def held_out(
        cls, problem: Problem, repeats: Sequence[HeldOut], halves: Sequence[HeldOut] = ()
    ) -> "Scored":
        """Take the main analysis of a cross-validation. Those not tested are NaN."""
        references = problem.references
        predicted = {
            name: np.array(
                [each.predicted[0, 0, problem.all_models.index(name)] for each in repeats]
            )
            for name in (problem.all_models[0], *references.columns)
        }
        observed = np.array([each.observed[0, 0, 0] for each in repeats])
        people = problem.target, observed, predicted, problem.groups
        return cls(
            *people,
            references.nested,
            covariate_model=references.covariate_model,
            overlap=1,
            halves=cls.held_out(problem, halves) if halves else None,
        )

    @property
    def model(self) -> str:
        """The model's name."""
        return next(iter(self.predicted))

    @property
    def known(self) -> np.ndarray:
        """Mark the people who have both an outcome and a prediction."""
        return np.asarray(~np.isnan(self.observed + self.predicted[self.model])[:, 0].any(axis=0))

    def only(self, people: np.ndarray) -> "Scored":
        """Keep the people marked."""
        return replace(
            self,
            observed=self.observed[..., people],
            predicted={name: values[..., people] for name, values in self.predicted.items()},
            groups=np.unique(self.groups[people], return_inverse=True)[1],
            battery=None if self.battery is None else self.battery[people],
            overlap=self.overlap * self.known[people].sum() / max(self.known.sum(), 1),
            halves=self.halves and self.halves.only(people),
        )

    def rows(self, wanted: Sequence[str] | None = None) -> Iterator[tuple[str, str, Estimate]]:
        """Yield each model's metrics, or the wanted ones, with their intervals."""
        figures = self.metrics()
        for number, name in enumerate(self.predicted):
            for metric in (each for each in wanted or figures if each in figures):
                kind = self.target.metrics[metric]
                if name == MEAN and kind.ranks:
                    yield name, metric, Estimate(np.nan)
                elif not (number and kind.models_only):
                    figure = figures[metric].pick(itemgetter(number))
                    yield name, metric, around(figure, kind, self.overlap)

    def metrics(self) -> dict[str, Jackknifed]:
        """Return each metric by model."""
        whole, parts = self._metrics(sum_over_people), self._metrics(sum_without_each(self.groups))
        return {metric: Jackknifed(whole[metric], parts[metric]) for metric in whole}

    def ratio(self, terms: Callable[["Scored"], Pair]) -> tuple[float, Uncertainty]:
        """Divide one sum over all repeats and people by another. NaN terms do not count."""

        def of(scored: Scored, pool: Pick) -> Jackknifed:
            above, below = terms(scored)
            known = ~np.isnan(above + below)
            above, below = (pool(np.where(known, each, 0)) for each in (above, below))
            return Jackknifed.ratio(above, below, self.groups)

        whole = of(self, partial(np.sum, axis=0))
        halves = of(self.halves, np.asarray) if self.halves else None
        return float(whole.value), Uncertainty.of(whole, overlap=self.overlap, halves=halves)

    def calibration(self) -> pd.DataFrame:
        """Return the slope of observed on predicted, ideally 1, and their offset, ideally 0."""
        columns = ["metric", "value", "low", "high"]
        if not len(self.groups):
            return pd.DataFrame(columns=columns)
        pairs = zip(self.observed[:, 0], self.predicted[self.model][:, 0], strict=True)
        slopes_of = self.target.family.calibration_slopes
        slopes = np.mean([slopes_of(*pair, self.groups) for pair in pairs], axis=0)
        slope = around(Jackknifed(slopes[0], slopes[1:]), overlap=self.overlap)
        rows = [("calibration_slope", *slope[:3]), ("calibration_offset", *self.offset()[:3])]
        return pd.DataFrame(rows, columns=columns)

    def offset(self) -> Estimate:
        """Return the mean of observed less predicted, for the models that were fitted here."""
        errors = np.mean(self.observed - self.predicted[self.model], axis=0)[0]
        return around(Jackknifed.ratio(errors, np.ones(len(errors)), self.groups))

    def _metrics(self, total: Total) -> Metrics:
        pair = self.observed[:, None], np.stack(list(self.predicted.values()), axis=1)
        found = by_model(self.target, *pair, self.battery, list(self.predicted), self.nested, total)
        return {metric: values.mean(axis=0) for metric, values in found.items()}


def by_analysis(metrics: Metrics) -> Metrics:
    """Join the axes of batteries and imputers. A study has one battery, and a plan one imputer."""
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in metrics.items()}


def mean_scores(problem: Problem, repeats: Sequence[HeldOut]) -> Metrics:
    """Return each metric by analysis and model, averaged over some repeats."""
    return by_analysis(over_repeats(problem, [score(problem, each) for each in repeats]))
