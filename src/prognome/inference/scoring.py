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
from prognome.stats.estimates import Estimate, Jackknifed, Pick, Uncertainty, around, wilson
from prognome.stats.metrics import (
    Metrics,
    Total,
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
        within, share = target.family.score_within(*pair, sites, total)
        if references.adjusted and "r" in within:
            # A site's training mean moves against its test people, and would make r negative.
            theirs = held_out.predicted[:, :, [names.index(references.covariate_model)]]
            rest = held_out.observed - theirs, held_out.predicted - theirs
            within["r"] = target.family.score_within(*rest, sites, total)[0]["r"]
        metrics |= {f"{name}_within_site": values for name, values in within.items()}
        if references.adds_within_sites:
            # As a share of all the variance, like added R² in any other study.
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
    for name, base in target.added.items():
        if nested and base in metrics:
            places = list(map(names.index, nested))
            metrics[name] = added(
                metrics[base], places, predicted.ndim - 3, target.metrics[base].chance
            )
    return dict(sorted(metrics.items(), key=lambda each: target.metrics[each[0]].of_criterion))


def over_repeats(problem: Problem, repeats: Sequence[Metrics]) -> Metrics:
    """Average each metric. The best reference is then that of the averages, not of each repeat."""
    means = {name: np.mean([repeat[name] for repeat in repeats], axis=0) for name in repeats[0]}
    nested = list(map(problem.all_models.index, problem.references.nested))
    for name, base in problem.target.added.items():
        if name in means and not (base == "r2" and problem.references.adds_within_sites):
            means[name] = added(means[base], nested, 2, problem.target.metrics[base].chance)
    return means


def added(values: np.ndarray, nested: Sequence[int], axis: int, chance: float = 0) -> np.ndarray:
    """Take away the figure of the best reference that the models contain, or else of chance."""
    best = np.fmax.reduce(values.take(nested, axis), axis, keepdims=True, initial=chance)
    return np.asarray(values - best)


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
                    yield (
                        name,
                        metric,
                        self.estimate(metric, figures[metric].pick(itemgetter(number))),
                    )

    def estimate(self, metric: str, figure: Jackknifed) -> Estimate:
        """Set an interval around one model's figure.

        The few people of a rare class may lie close together by luck, and deceive the jackknife.
        So a share's interval is no narrower than Wilson's, for the people that they are worth.
        """
        found = around(figure, kind := self.target.metrics[metric], self.overlap)
        if kind.scale != "share" or np.isnan(found.low):
            return found
        if not 0 < (count := self.target.family.worth(metric, self.observed[0])) < np.inf:
            return found
        low, high = np.clip(wilson(found.value, count), 0, 1)
        return Estimate(found.value, min(found.low, low), max(found.high, high))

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
        family, rows = self.target.family, []
        pairs = zip(self.observed, self.predicted[self.model], strict=True)
        slopes = np.mean([family.calibration_slopes(*pair, self.groups) for pair in pairs], axis=0)
        for ending, each in zip(family.endings, slopes, strict=True):
            slope = around(Jackknifed(each[0], each[1:]), overlap=self.overlap)
            rows.append((f"calibration_slope{ending}", *slope[:3]))
        rows += [(metric, *offset[:3]) for metric, offset in self.offsets()]
        return pd.DataFrame(rows, columns=columns)

    def offsets(self) -> Iterator[tuple[str, Estimate]]:
        """Yield each output's mean of observed less predicted, for the models fitted here."""
        family, ones = self.target.family, np.ones(len(self.groups))
        errors = np.mean(list(map(family.residuals, self.observed, self.predicted[self.model])), 0)
        for ending, each in zip(family.endings, errors, strict=True):
            yield f"calibration_offset{ending}", around(Jackknifed.ratio(each, ones, self.groups))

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
