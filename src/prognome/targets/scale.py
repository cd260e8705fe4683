"""What a trial says of a score: its ends, its good direction, and response and remission."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.errors import InputError, listed
from prognome.parameters import is_positive, require
from prognome.targets.base import Target
from prognome.targets.criteria import (
    CHANCE_METRICS,
    TIE,
    Criterion,
    PercentGained,
    PointsGained,
    Remission,
)
from prognome.targets.metrics import COMMON

# The keys of [target] that are parameters of the same name.
SCALE_KEYS = ("better", "range", "responder", "remission")
# So many people must meet a criterion, and so many miss it.
MIN_EACH_WAY = 3
_PERCENT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*%\s*")


@dataclass(frozen=True, kw_only=True)
class ScaleTarget(Target):
    """A score, or the change in one. It is learned as a number whatever criteria it has."""

    range: Sequence[float] | None = None
    responder: str | float | None = None
    remission: float | None = None
    metrics = COMMON | CHANCE_METRICS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.range is not None:
            is_pair = np.shape(self.range) == (2,) and all(map(_is_number, self.range))
            expected = "the scale's lowest and highest score, such as [0, 52]"
            require(self, "range", is_pair and self.range[0] < self.range[1], expected)
            object.__setattr__(self, "range", tuple(map(float, self.range)))
        for key in ("responder", "remission"):
            if getattr(self, key) is not None and not self.better:
                raise InputError(
                    f"'{key}' needs to know which way is good. Add better = \"lower\", as for "
                    'symptoms, or better = "higher".'
                )
        if self.responder is not None:
            self._check_responder()
        if (cut_off := self.remission) is not None:
            is_score = _is_number(cut_off) and np.isfinite(cut_off)
            is_score = is_score and self.ends[0] <= cut_off <= self.ends[1]
            require(self, "remission", is_score, "a score on the scale, such as 7")

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest score; infinite if they are not stated."""
        return (self.range[0], self.range[1]) if self.range else (-np.inf, np.inf)

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Response and remission, as far as they are defined."""
        scale, found = (1 if self.better == "higher" else -1, self.ends), list[Criterion]()
        if isinstance(self.responder, str):
            found.append(PercentGained(_percentage(self.responder), *scale))
        elif self.responder is not None:
            found.append(PointsGained(self.responder, *scale))
        if self.remission is not None:
            found.append(Remission(self.remission, *scale))
        return tuple(found)

    def without_criteria(self) -> Self:
        """Keep only the number."""
        return replace(self, responder=None, remission=None)

    def on_scale(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Clip predictions or limits. Without a baseline, no change can exceed the whole scale."""
        if not self.range:
            return values
        low, high = self.ends
        most, least = (np.where(np.isnan(before), end, before) for end in (high, low))
        return np.clip(values, low - most, high - least)

    def refuse_off_scale(self, people: Dataset) -> None:
        """Name the people with a score that the scale does not have."""
        low, high = self.ends
        for name in (each for each in self.outcome_columns if self.range and each in people.table):
            scores = people.scores([name])[:, 0]
            if (off := np.maximum(low - scores, scores - high) > TIE * np.abs(scores)).any():
                raise InputError(
                    f"'{name}' is {_values_of(people, scores, off)}, which is outside the scale's "
                    f"'range' of {low:g} to {high:g}. Correct the score or the range. If a value "
                    "means \"not measured\", list it under 'missing'."
                )

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Refuse scores off the scale, and a criterion that does not divide the people."""
        self.refuse_off_scale(dataset)
        battery = self.battery(dataset)
        before = self.baselines_in(battery)
        if isinstance(self.responder, str) and self.ends[0] == -np.inf and (before < 0).any():
            raise InputError(
                f"A percentage of a negative baseline has no meaning, and '{self.baseline}' is "
                f"{_values_of(dataset, before, before < 0)}. Give 'responder' in points, or give "
                "the scale's 'range', so that percentages are counted from its lowest score."
            )
        is_fraction = isinstance(self.responder, float) and self.responder < 1
        if is_fraction and not np.nansum(battery[:, :2] % 1):
            raise InputError(
                f"responder = {self.responder} means so many points, but the scores are whole "
                'numbers. For a percentage, write it like "50%".'
            )
        for criterion in self.criteria:
            self._require_both_ways(criterion, criterion.met(battery[:, 0], before))
        return self

    def describe_scale(self, battery: np.ndarray) -> list[str]:
        """Define the range and the criteria for a methods section."""
        sentences = [f"{self.better.capitalize()} scores were better."] if self.better else []
        if self.range:
            low, high = self.ends
            sentences.append(f"Predicted scores were kept within the range of {low:g} to {high:g}.")
        for criterion in self.criteria:
            met = criterion.met(battery[:, 0], self.baselines_in(battery))
            sentences.append(
                f"{criterion.name.capitalize()} was {criterion.definition}, which "
                f"{np.sum(met == 1):,} of {np.isfinite(met).sum():,} people reached."
            )
        if self.criteria:
            sentences.append(
                "The outcome was modelled as a number. A logistic curve, fitted to held-out "
                "training people, turned each prediction and the person's own threshold into a "
                "chance. The curve was flattened to allow for its own uncertainty. Chances were "
                "scored by their AUC and their Brier score."
            )
        return sentences

    def explain_predictions(self, level: float, means: np.ndarray) -> list[str]:
        """Say what each chance is a chance of."""
        return [f"The chance of {c.name} is that of {c.definition}." for c in self.criteria]

    def _check_responder(self) -> None:
        if not self.baseline:
            raise InputError(
                "'responder' is about a change, so it goes with 'before' and 'after'. For a "
                "cut-off on one score, use 'remission'."
            )
        amount, most = self.responder, np.inf
        if isinstance(amount, str):
            amount, most = _percentage(amount), 100 if self.better == "lower" else np.inf
        expected = 'the size of an improvement: a percentage such as "50%", or points such as 5'
        require(self, "responder", is_positive(amount, most), expected)

    def _require_both_ways(self, criterion: Criterion, met: np.ndarray) -> None:
        if min(reached := np.sum(met == 1), missed := np.sum(met == 0)) < MIN_EACH_WAY:
            raise InputError(
                f"In {self.label}, {reached} people reach {criterion.name}, which is "
                f"{criterion.definition}, and {missed} do not. A chance needs at least "
                f"{MIN_EACH_WAY} of each. Check '{criterion.key}' and 'better', or leave "
                f"'{criterion.key}' out."
            )


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _percentage(text: str) -> float:
    return float(found[1]) if (found := _PERCENT.fullmatch(text)) else np.nan


def _values_of(people: Dataset, values: np.ndarray, marked: np.ndarray) -> str:
    return listed(map("{:g} for {}".format, values[marked], people.ids[marked]), 4)
