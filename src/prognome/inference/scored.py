"""Score predictions as they stand. Intervals are a jackknife over people, or groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from prognome.engine.pooling import Pooled
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.inference.intervals import PLAIN, limits, scale_of
from prognome.inference.scoring import by_model, of_chances, scoring_of
from prognome.targets.base import Target
from prognome.targets.criteria import Chances
from prognome.targets.logistic import logistic
from prognome.targets.metrics import Metric, Metrics, Total, sum_over_people, sum_without_each

MIN_JACKKNIFED = 10


@dataclass(frozen=True)
class Scored:
    """People with an outcome, and what a model and then its reference models predicted for them.

    ``observed`` and each prediction are repeats by outputs by people. Any ``chances`` start with
    repeats too, and have the models in the same order. ``covariate_model`` names the
    comparator that is part of the model.
    """

    target: Target
    observed: np.ndarray
    predicted: Mapping[str, np.ndarray]
    groups: np.ndarray
    nested: Sequence[str]
    battery: np.ndarray | None = None
    chances: Chances | None = None
    covariate_model: str | None = None

    @classmethod
    def held_out(cls, problem: Problem, repeats: Sequence[Pooled]) -> "Scored":
        """Take the main analysis of a cross-validation. Those not tested are NaN."""
        names = (problem.all_models[0], *problem.references.columns)
        places = list(map(problem.all_models.index, names))
        predicted = {
            name: np.array([each.predicted[0, 0, :, place] for each in repeats])
            for name, place in zip(names, places, strict=True)
        }
        observed = np.array([each.observed[0, 0] for each in repeats])
        chances, nested = None, problem.references.nested
        if found := [each.chances for each in repeats if each.chances]:
            met, of_all = (np.array(parts)[:, 0, 0] for parts in zip(*found, strict=True))
            chances = Chances(met, of_all[:, :, places])
        covariate_model = problem.references.covariate_model
        return cls(
            problem.target,
            observed,
            predicted,
            problem.groups,
            nested,
            None,
            chances,
            covariate_model,
        )

    @property
    def model(self) -> str:
        """The model's name."""
        return next(iter(self.predicted))

    @property
    def known(self) -> np.ndarray:
        """Mark the people who have both an outcome and a prediction."""
        return np.asarray(~np.isnan(self.observed + self.predicted[self.model]).any(axis=(0, 1)))

    def only(self, people: np.ndarray) -> "Scored":
        """Keep the people marked."""
        return replace(
            self,
            observed=self.observed[..., people],
            predicted={name: values[..., people] for name, values in self.predicted.items()},
            groups=np.unique(self.groups[people], return_inverse=True)[1],
            battery=None if self.battery is None else self.battery[people],
            chances=self.chances.only(people) if self.chances else None,
        )

    def events(self) -> Iterator[tuple[str, np.ndarray, dict[str, np.ndarray]]]:
        """Yield each event's name, who had it and each model's chances, as repeats by people."""
        if self.target.is_class and len(self.target.outputs) == 1:
            chances = {name: each[:, 0] for name, each in self.predicted.items()}
            yield self.target.label, self.observed[:, 0], chances
        if self.chances:
            for place, criterion in enumerate(self.target.criteria):
                by_model = self.chances.predicted[:, place].swapaxes(0, 1)
                chances = dict(zip(self.predicted, by_model, strict=True))
                yield criterion.name, self.chances.met[:, place], chances

    def rows(
        self, wanted: Sequence[str] | None = None
    ) -> Iterator[tuple[str, str, float, float, float]]:
        """Yield each model's metrics, or the wanted ones, with their intervals."""
        whole, parts = self.metrics()
        for number, name in enumerate(self.predicted):
            for metric in (each for each in wanted or whole if each in whole):
                kind = self.target.metrics[metric]
                if not (number and kind.models_only):
                    value = np.nan if name == MEAN and kind.ranks else whole[metric][number]
                    yield name, metric, value, *around(value, parts[metric][number], kind)

    def metrics(self) -> tuple[Metrics, Metrics]:
        """Return each metric by model: of everyone, and without each group in turn."""
        return self._metrics(sum_over_people), self._metrics(sum_without_each(self.groups))

    def calibration(self) -> pd.DataFrame:
        """Return the slope of observed on predicted, ideally 1, and their offset, ideally 0."""
        columns = ["metric", "value", "low", "high"]
        if not len(self.groups):
            return pd.DataFrame(columns=columns)
        pairs = zip(self.observed[:, 0], self.predicted[self.model][:, 0], strict=True)
        slopes = np.mean([self._slopes(*pair) for pair in pairs], axis=0)
        found = {"calibration_slope": (slopes[0], slopes[1:]), "calibration_offset": self.offset()}
        rows = [(name, value, *around(value, rest)) for name, (value, rest) in found.items()]
        return pd.DataFrame(rows, columns=columns)

    def offset(self) -> tuple[float, np.ndarray]:
        """Return the mean of observed less predicted: of everyone, and without each group."""
        errors = np.mean(self.observed - self.predicted[self.model], axis=0)[0]
        without_each = sum_without_each(self.groups)
        with np.errstate(divide="ignore", invalid="ignore"):
            return errors.mean(), without_each(errors) / without_each(np.ones(len(errors)))

    def _metrics(self, total: Total) -> Metrics:
        names, predicted = list(self.predicted), np.stack(list(self.predicted.values()), axis=2)
        scoring = scoring_of(self.observed, predicted, names, self.battery, total)
        found = by_model(self.target, scoring, names, self.nested)
        found |= of_chances(self.target, self.chances, names, total)
        return {metric: values.mean(axis=0) for metric, values in found.items()}

    def _slopes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return the slope for everyone, then without each group."""
        x = logit(np.clip(predicted, 1e-9, 1 - 1e-9)) if self.target.is_class else predicted
        if not (np.ptp(x) > 1e-9 * np.abs(x).max() and np.ptp(y)):
            return np.full(self.groups.max() + 2, np.nan)
        design = np.column_stack([np.ones(len(y)), x - x.mean()])
        if self.target.is_class:
            curve = logistic(design, y, np.zeros(2), np.full(2, 1e-6))
            fitted = expit(design @ curve)
            weighted = design.T * fitted * (1 - fitted)
        else:
            curve = np.linalg.lstsq(design, y)[0]
            fitted, weighted = design @ curve, design.T
        # One Newton step from the whole fit leaves each group out; for a line it is exact.
        without_each = sum_without_each(self.groups)
        information = without_each(weighted[:, None] * design.T).transpose(2, 0, 1)
        steps = np.linalg.pinv(information) @ without_each(design.T * (y - fitted)).T[..., None]
        return np.asarray(curve[1] + np.r_[0, steps[:, 1, 0]])


def around(
    value: float, without_each: np.ndarray, metric: Metric = PLAIN, inflation: float = 1
) -> tuple[float, float]:
    """Return the 95% interval of a metric from its jackknife, whose variance may be inflated."""
    if (count := len(without_each)) < MIN_JACKKNIFED:
        return np.nan, np.nan
    forward = scale_of(metric).forward
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = inflation * forward(without_each).var() * (count - 1)
        low, high = limits(metric, float(forward(np.array(value))), variance, count)
    return np.minimum(low, value), np.maximum(high, value)
