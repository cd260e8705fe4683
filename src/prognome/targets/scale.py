"""What a trial says of a score: its ends, its good direction, and response and remission."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.errors import InputError, counted, listed
from prognome.families.base import Family
from prognome.families.criteria import TIE, Criterion, PercentGained, PointsGained, Remission
from prognome.families.number import Number
from prognome.stats.calibration import METHOD
from prognome.targets.base import Target
from prognome.targets.scale_rules import check_scale, percentage

# The keys of [target] that are parameters of the same name.
SCALE_KEYS = ("better", "range", "responder", "remission")
# So many people must meet a criterion, and so many miss it.
MIN_EACH_WAY = 3


@dataclass(frozen=True, kw_only=True)
class ScaleTarget(Target):
    """A score, or the change in one. It is learned as a number whatever criteria it has."""

    range: Sequence[float] | None = None
    responder: str | float | None = None
    remission: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scale(self, is_change=bool(self.baseline))
        if self.range is not None:
            object.__setattr__(self, "range", tuple(map(float, self.range)))

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest score; infinite if they are not stated."""
        return (self.range[0], self.range[1]) if self.range else (-np.inf, np.inf)

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Response and remission, as far as they are defined."""
        scale, found = (1 if self.better == "higher" else -1, self.ends), list[Criterion]()
        if isinstance(self.responder, str):
            found.append(PercentGained(percentage(self.responder), *scale))
        elif self.responder is not None:
            found.append(PointsGained(self.responder, *scale))
        if self.remission is not None:
            found.append(Remission(self.remission, *scale))
        return tuple(found)

    @property
    def family(self) -> Family:
        """A number on this scale."""
        return Number((self.label,), self.ends, self.criteria)

    def without_criteria(self) -> Self:
        """Keep only the number."""
        return replace(self, responder=None, remission=None)

    def without_range(self) -> Self:
        """Clip nothing."""
        return replace(self, range=None)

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
                f"{np.sum(met == 1):,} of {np.isfinite(met).sum():,} participants reached."
            )
        if self.criteria:
            sentences.append(
                "The outcome was modelled as a continuous variable. Each prediction and the "
                f"participant's threshold were converted to a probability {METHOD}. The "
                "probabilities were evaluated by their AUC and Brier score."
            )
        return sentences

    def _require_both_ways(self, criterion: Criterion, met: np.ndarray) -> None:
        if min(reached := np.sum(met == 1), missed := np.sum(met == 0)) < MIN_EACH_WAY:
            raise InputError(
                f"In {self.label}, {counted(reached, 'person', 'meets')} the criterion of "
                f"{criterion.name}, which is {criterion.definition}, and "
                f"{counted(missed, verb='does')} not. A chance needs at least "
                f"{MIN_EACH_WAY} of each. Check '{criterion.key}' and 'better', or leave "
                f"'{criterion.key}' out."
            )


def _values_of(people: Dataset, values: np.ndarray, marked: np.ndarray) -> str:
    return listed(map("{:g} for {}".format, values[marked], people.ids[marked]), 4)
