"""One measure as the target (Liang and Scheinost 2020, section 2.3.1), and any score's scale."""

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
from prognome.targets.base import Keys, Target, names
from prognome.targets.codes import refuse_possible_codes
from prognome.targets.scale_rules import check_scale, percentage
from prognome.text.notes import Note

# The keys of [target] that are parameters of the same name.
SCALE_KEYS = ("better", "range", "responder", "remission", "remission_name")
# So many people must meet a criterion, and so many miss it.
MIN_EACH_WAY = 3


@dataclass(frozen=True, kw_only=True)
class ScaleTarget(Target):
    """A score, or the change in one. It is learned as a number whatever criteria it has."""

    range: Sequence[float] | None = None
    responder: str | float | None = None
    remission: float | None = None
    remission_name: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scale(self, is_change=bool(self.baseline))
        if self.range is not None:
            object.__setattr__(self, "range", tuple(map(float, self.range)))

    @property
    def ends(self) -> tuple[float, float]:
        """Those of its ``range``."""
        return (self.range[0], self.range[1]) if self.range else super().ends

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Response and remission, as far as they are defined."""
        scale, found = (1 if self.better == "higher" else -1, self.ends), list[Criterion]()
        if isinstance(self.responder, str):
            found.append(PercentGained(percentage(self.responder), *scale))
        elif self.responder is not None:
            found.append(PointsGained(self.responder, *scale))
        if self.remission is not None:
            found.append(Remission(self.remission, *scale, self.remission_name))
        return tuple(found)

    @property
    def family(self) -> Family:
        """A number on this scale."""
        return Number((self.label,), self.ends, self.criteria)

    def without_criteria(self) -> Self:
        """Keep only the number."""
        return replace(self, responder=None, remission=None, remission_name=None)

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

    def describe(self, battery: np.ndarray) -> list[str]:
        """Also define the range and the criteria."""
        sentences = super().describe(battery)
        if self.better:
            sentences.append(Note("better_scores", better=self.better))
        if self.range:
            sentences.append(Note("kept_in_range", ends=self.ends))
        for each in self.criteria:
            met = each.met(battery[:, 0], self.baselines_in(battery))
            reached, count = np.sum(met == 1), np.isfinite(met).sum()
            sentences.append(
                Note("criterion_defined", criterion=each, reached=reached, count=count)
            )
        if self.criteria:
            sentences.append(Note("criterion_chances", method=METHOD))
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


@dataclass(frozen=True)
class MeasureTarget(ScaleTarget):
    """Predict one score. People who lack it are never tested, but may train on an imputed value.

    Parameters
    ----------
    measure : str
    auxiliary : sequence of str
        Other scores, for imputers and ``BatteryRidge`` to learn from. A test person's are not used.
    better : {"higher", "lower"}, optional
        Which way is good.
    range : pair of float, optional
        The scale's lowest and highest score. Predictions and intervals are kept within them.
    remission : float, optional
        A cut-off. Each person also gets the chance of a score at it, or on its good side.
    remission_name : str, optional
        What reports call such a score in place of "remission", such as "independent".
    """

    measure: str
    auxiliary: Sequence[str] = ()
    kind = "measure"

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take any ``measure``."""
        return cls(keys["measure"], keys["auxiliary"]) if keys["measure"] else None

    @property
    def label(self) -> str:
        """The measure's name."""
        return self.measure

    @property
    def measures(self) -> tuple[str, ...]:
        """The measure, then the auxiliaries."""
        return (self.measure, *names(self.auxiliary))

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Refuse a few whole values, or a censored time, until they are said to be amounts."""
        super().settled(dataset, quantities)
        refuse_possible_codes([self], dataset, quantities)
        return self
