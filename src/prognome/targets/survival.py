"""The time to an event, such as a relapse or death, with right censoring."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.errors import InputError, counted, listed
from prognome.families.survival import INSTANT, Survival, signed
from prognome.parameters import POSITIVE
from prognome.stats.calibration import METHOD
from prognome.targets.base import Keys, Target
from prognome.targets.censoring import YES_AND_NO, UnclearEventError, happened_and_not, levels_of
from prognome.targets.time_titles import may_mean_spared, unit_of, words_of
from prognome.text.notes import Note

MIN_EVENTS = 10
# So many people must have had the event by the horizon, and so many be known not to have had it.
# Every training set needs as many events.
MIN_EACH_WAY = 3
# A spreadsheet counts days from 1900, so its dates since 1955 lie above this. So does 20240131.
_LEAST_DATE = 20_000
_YES, _NO = zip(*YES_AND_NO, strict=True)
_FROM_SCAN = "the time from the scan to the event, or to when the person was last seen"


@dataclass(frozen=True)
class SurvivalTarget(Target):
    """Predict how soon an event happens, although some people had not had it when last seen.

    Each person gets a risk, which is a log hazard ratio, and the chance of the event by a horizon.
    People who lack the time or the event are not used.

    Parameters
    ----------
    time : str
        From the scan to the event, or else to when the person was last seen without it.
    event : str
        1, "yes" or "dead" if it happened then, and 0, "no" or "alive" if the person was censored.
    horizon : float, optional
        In the units of ``time``. By default it is about when half of the events had happened.
    positive : str or number, optional
        The value of ``event`` which means that it happened, if that is not 1 or "yes".
    """

    time: str
    event: str
    horizon: float | None = field(default=None, metadata=POSITIVE)
    positive: str | float | None = None
    # Once settled: the value of those who were censored, if there are any.
    negative: str | None = field(default=None, repr=False)
    kind = "time to event"
    can_be_imputed, needs_prevalence = False, True

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take a ``time`` with its ``event``."""
        if not keys["time"]:
            return None
        if keys["auxiliary"] and keys["is_alone"]:
            raise InputError("A time to an event takes no 'auxiliary'.")
        return cls(keys["time"], keys["event"], keys["horizon"], keys["positive"])

    @property
    def label(self) -> str:
        """The column of times."""
        return self.time

    @property
    def phrase(self) -> str:
        """A title such as "days" does not say what it is."""
        return f"the time to the event ({self.time})"

    @property
    def measures(self) -> tuple[str, ...]:
        """The time, and the event."""
        return self.time, self.event

    @property
    def amounts(self) -> tuple[str, ...]:
        """The time."""
        return (self.time,)

    @property
    def own_columns(self) -> list[str]:
        """Both."""
        return list(self.measures)

    @property
    def battery_names(self) -> tuple[str, ...]:
        """One signed time holds both."""
        return (self.time,)

    @property
    def family(self) -> Survival:
        """A time to an event."""
        return Survival((self.label,), self.horizon or np.nan)

    def values(self, battery: np.ndarray) -> np.ndarray:
        """Return the times."""
        return np.asarray(np.abs(battery[:, 0]) - INSTANT)

    def labelled(self, meanings: Callable[[str], Mapping[str, str]]) -> Self:
        """Believe labels such as 0 = Dead and 1 = Alive before the numbers."""
        codes = {label: code for code, label in meanings(self.event).items()}
        for pair in combinations(codes, 2) if self.positive is None else ():
            with suppress(UnclearEventError):
                return replace(
                    self, positive=codes[happened_and_not(self.event, self.time, pair)[0]]
                )
        return self

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's time, which is negative if they were censored."""
        return self._coded(dataset).observed(dataset).T

    def lacked(self, lacks: pd.DataFrame) -> np.ndarray:
        """Let whoever lacks either column lack the outcome."""
        return np.where(lacks[list(self.measures)].any(axis=1), np.nan, 1.0)[:, None]

    def half_known(self, lacks: pd.DataFrame) -> np.ndarray:
        """Mark who has only one of the two. They may be all of the censored."""
        return np.asarray(lacks[self.time] != lacks[self.event])

    def observed(self, people: Dataset) -> np.ndarray:
        """Return the signed times, and refuse a time or an event that cannot be."""
        times, column = self._times(people), people.column(self.event)
        known = [self.negative or "", level_text(self.positive)]
        codes = level_codes(column, known)
        if len(strangers := column[column.notna() & (codes < 0)].unique()):
            raise InputError(
                f"'{self.event}' holds {listed(map(level_text, strangers))}; the model knows "
                f"{listed(filter(None, known))}."
            )
        if np.sum(codes == 1) >= MIN_EVENTS:  # among a few new people, it may be by chance
            self._refuse_blank_for_censored(people)
        return signed(times, np.where(codes < 0, np.nan, codes))[None]

    def _times(self, people: Dataset) -> np.ndarray:
        column = people.column(self.time)
        is_number = pd.api.types.is_numeric_dtype(column)
        if pd.api.types.is_datetime64_any_dtype(column) or (
            is_number and "date" in words_of(self.time) and (column > _LEAST_DATE).any()
        ):
            raise InputError(
                f"'{self.time}' holds dates, but it must be {_FROM_SCAN}. Subtract the date of the "
                "scan, and give the result as a number of days."
            )
        times = people.scores([self.time])[:, 0]
        if (times < 0).any():
            raise InputError(
                f"'{self.time}' is negative for {listed(people.ids[times < 0], 4)}. It must be "
                f"{_FROM_SCAN}. If a value means \"not measured\", list it under 'missing'."
            )
        return times

    def _coded(self, dataset: Dataset) -> Self:
        """Work out which value means that the event happened."""
        if self.time == self.event:
            raise InputError("'time' and 'event' must be two different columns.")
        levels = levels_of(dataset.column(self.event))
        if not 0 < len(levels) < 3:
            raise InputError(
                f"'{self.event}' must say only whether the event happened, but it holds "
                f'{listed(levels) or "nothing"}. List any value that means "not measured" under '
                "'missing'. If there are several kinds of event, make a column for the one to "
                "predict; its chances then ignore that the others can come first."
            )
        self._refuse_blank_for_censored(dataset)
        if self.positive is not None:
            if (code := level_codes(pd.Series([self.positive]), levels)[0]) < 0:
                raise InputError(
                    f"'positive' is {self.positive!r}, but '{self.event}' holds {listed(levels)}."
                )
            positive, others = levels.pop(code), levels
            return replace(self, positive=positive, negative=next(iter(others), None))
        yes, no = happened_and_not(self.event, self.time, levels)
        coded = replace(self, positive=yes, negative=no)
        (times,) = coded.observed(dataset)
        last = times[np.abs(times) == np.fmax.reduce(np.abs(times))]
        # Those who last to the end of a study share the longest time, and are censored.
        if len(last) >= MIN_EVENTS / 2 and (last > 0).mean() > 0.8 and (times < 0).any():
            doubt = (
                f"Of the {len(last)} people with the longest '{self.time}', {np.sum(last > 0)} "
                f"have {yes}, as if it meant that they were censored."
            )
            raise UnclearEventError.of(self.event, doubt, [no, yes])
        return coded

    def _refuse_blank_for_censored(self, dataset: Dataset) -> None:
        """Leaving out everyone who was spared would make the event look certain."""
        levels = levels_of(marks := dataset.column(self.event))
        has_time, has_mark = dataset.column(self.time).notna(), marks.notna()
        if len(levels) == 1 and (blank := has_time & ~has_mark).any():
            raise InputError(
                f"'{self.event}' holds only {levels[0]}, and is empty for "
                f"{counted(blank.sum(), 'person')} with a '{self.time}' "
                f'({listed(dataset.ids[blank], 3)}). An empty cell means "not known". Give '
                "everyone 1 if the event happened and 0 if not, or 'exclude' those people."
            )
        if len(timed := levels_of(marks[has_time])) == 1 and len(levels) == 2:
            untimed = has_mark & ~has_time
            raise InputError(
                f"Only those whose '{self.event}' is {timed[0]} have a '{self.time}'; it is empty "
                f"for {listed(dataset.ids[untimed], 3)}. Everyone needs one: {_FROM_SCAN}. If "
                "these are in two columns, join them."
            )

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Choose any horizon, and refuse too few events."""
        coded = self._coded(dataset)
        (times,) = coded.observed(dataset)
        if len(events := times[times > 0]) < MIN_EVENTS:
            raise InputError(
                f"Only {counted(len(events), 'person')} had the event ({coded.happened}); at least "
                f"{MIN_EVENTS} are needed. It is the events that tell who is at risk, however many "
                "people were followed."
            )
        if np.ptp(events) == 0 and not (np.abs(times) >= events[0]).sum() > len(events):
            raise InputError(
                f"Everyone had the event at the same '{self.time}', or was lost before."
            )

        def sides(horizon: float) -> tuple[int, int]:
            return np.sum(events <= horizon), np.sum((times > horizon) | (times <= -horizon))

        middle = (
            np.quantile(events[events > INSTANT], 0.5, method="lower")
            if events.max() > INSTANT
            else 1
        )
        tried = [self.horizon] if self.horizon else [float(f"{middle:.2g}"), float(middle)]
        for horizon in (each for each in tried if min(sides(each)) >= MIN_EACH_WAY):
            return replace(coded, horizon=horizon)
        had, spared = sides(tried[-1])
        raise InputError(
            f"By '{self.time}' = {tried[-1]:g}, {counted(had, 'person')} had the event, and "
            f"{counted(spared, 'person')} had been followed that long without it. A chance needs "
            f"at least {MIN_EACH_WAY} of each. Set 'horizon' in the units of '{self.time}', in "
            f"which the events run from {events.min() - INSTANT:g} to {events.max():g}."
        )

    @property
    def happened(self) -> str:
        """The event, as the table marks it."""
        return f"{self.event} = {level_text(self.positive)}"

    def check_fold(self, train: np.ndarray, n_test: int) -> None:
        """Refuse a training set with too few events."""
        if (count := np.sum(train > 0)) < MIN_EACH_WAY:
            raise InputError(
                f"One fold leaves only {counted(count, 'person')} with the event to train on; at "
                f"least {MIN_EACH_WAY} are needed. If folds are random, more of them would "
                "leave more."
            )

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Refuse another horizon, or another meaning of the event."""
        if keys["horizon"] not in (None, self.horizon):
            raise InputError(
                f"The model gives chances at a horizon of {self.horizon:g}. For another, run the "
                "model's study again with it."
            )
        positive, time, event = level_text(self.positive).casefold(), keys["time"], keys["event"]
        is_new, is_denial = event not in (None, self.event), positive in _NO
        if keys["positive"] is not None:
            if level_text(keys["positive"]).casefold() != positive:
                raise InputError(
                    f"The model's event is {self.happened}. Code new people's events in that way."
                )
        elif is_new and positive in (*_YES, *_NO) and may_mean_spared(event, time) != is_denial:
            raise InputError(
                f"The model's event is {self.happened}, and the title '{event}' suggests the "
                "opposite coding. Code new people's events as the model's were, and confirm that "
                f'under [target] with positive = "{self.positive}".'
            )
        ours, theirs = unit_of(self.time), unit_of(time or "")
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The model's '{self.time}' is in {ours}s, and '{time}' seems to be in {theirs}s. "
                f"Its chances are for a time in {ours}s, so convert the column, and rename it."
            )
        return [time, event]

    def describe(self, battery: np.ndarray) -> list[str]:
        """Count the events, and say what models learned."""
        counts = {"events": np.sum(battery > 0), "censored": np.sum(battery < 0)}
        return [
            Note("outcome_time", target=self, **counts),
            Note("martingale_residuals"),
            Note("chance_by_horizon", target=self, method=METHOD),
        ]

    def summarise(self, battery: np.ndarray) -> list[str]:
        """Count the events, so that the wrong coding would be seen."""
        counts = {"events": np.sum(battery > 0), "censored": np.sum(battery < 0)}
        return [Note("events_counted", target=self, **counts)]

    def tally(self, battery: np.ndarray) -> list[str]:
        """Count the events, and give the horizon."""
        return [*self.summarise(battery), Note("horizon_is", target=self)]

    def caveats(self) -> list[str]:
        """Name the assumption."""
        return [Note("censoring_assumed")]
