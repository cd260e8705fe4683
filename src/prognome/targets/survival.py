"""The time to an event, such as a relapse or death, with right censoring."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.errors import InputError, counted, listed
from prognome.families.survival import INSTANT, Survival, signed
from prognome.parameters import POSITIVE
from prognome.stats.calibration import METHOD
from prognome.targets.base import Keys, Target
from prognome.text.notes import Note

MIN_EVENTS = 10
# So many people must have had the event by the horizon, and so many be known not to have had it.
# Every training set needs as many events.
MIN_EACH_WAY = 3
_YES_AND_NO = [("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n")]
# In a column with such a title, 1 usually means that the event did not happen.
_OPPOSITE = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|free|stable|(^|[\W_])non?[\W_]", re.I)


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
        1 or "yes" if it happened then, and 0 or "no" if the person was censored.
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

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's time, which is negative if they were censored."""
        return self._coded(dataset).observed(dataset).T

    def lacked(self, lacks: pd.DataFrame) -> np.ndarray:
        """Let whoever lacks either column lack the outcome."""
        return np.where(lacks[list(self.measures)].any(axis=1), np.nan, 1.0)[:, None]

    def observed(self, people: Dataset) -> np.ndarray:
        """Return the signed times, and refuse a time or an event that cannot be."""
        times, column = people.scores([self.time])[:, 0], people.column(self.event)
        if (times < 0).any():
            raise InputError(
                f"'{self.time}' is negative for {listed(people.ids[times < 0], 4)}. It must be the "
                "time from the scan to the event, or to when the person was last seen. If a value "
                "means \"not measured\", list it under 'missing'."
            )
        known = [self.negative or "", level_text(self.positive)]
        codes = level_codes(column, known)
        if len(strangers := column[column.notna() & (codes < 0)].unique()):
            raise InputError(
                f"'{self.event}' holds {listed(map(level_text, strangers))}; the model knows "
                f"{listed(filter(None, known))}."
            )
        return signed(times, np.where(codes < 0, np.nan, codes))[None]

    def _coded(self, dataset: Dataset) -> Self:
        """Work out which value means that the event happened."""
        if self.time == self.event:
            raise InputError("'time' and 'event' must be two different columns.")
        levels = list(map(level_text, sorted(dataset.column(self.event).dropna().unique())))
        if not 0 < len(levels) < 3:
            raise InputError(
                f"'{self.event}' must say only whether the event happened, but it holds "
                f'{listed(levels) or "nothing"}. List any value that means "not measured" under '
                "'missing'. If there are several kinds of event, make a column for the one to "
                "predict; its chances then ignore that the others can come first."
            )
        if self.positive is not None:
            if (code := level_codes(pd.Series([self.positive]), levels)[0]) < 0:
                raise InputError(
                    f"'positive' is {self.positive!r}, but '{self.event}' holds {listed(levels)}."
                )
            positive, others = levels.pop(code), levels
            return replace(self, positive=positive, negative=next(iter(others), None))
        found = {level.casefold(): level for level in levels}
        for yes, no in (pair for pair in _YES_AND_NO if set(found) <= set(pair)):
            if _OPPOSITE.search(self.event):
                self._ask(f"The title '{self.event}' suggests that {yes} means no event.", no, yes)
            coded = replace(self, positive=found.get(yes, yes), negative=found.get(no, no))
            (times,) = coded.observed(dataset)
            last = times[np.abs(times) == np.fmax.reduce(np.abs(times))]
            # Those who last to the end of a study share the longest time, and are censored.
            if len(last) >= MIN_EVENTS / 2 and (last > 0).mean() > 0.8 and (times < 0).any():
                clue = (
                    f"Of the {len(last)} people with the longest '{self.time}', {np.sum(last > 0)}"
                )
                self._ask(f"{clue} have {yes}, as if it meant that they were censored.", no, yes)
            return coded
        self._ask(f"'{self.event}' holds {listed(levels)}, and not 1 and 0.", *levels)

    def _ask(self, doubt: str, *levels: str) -> NoReturn:
        lines = (f"positive = {each if each.isdigit() else json.dumps(each)}" for each in levels)
        raise InputError(
            f"{doubt} Which value of '{self.event}' means that the event happened? The wrong one "
            "would predict who is followed for longest. Say so under [target], or in Python inside "
            f"SurvivalTarget(...):\n  {'   or   '.join(lines)}"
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
            f"By a '{self.time}' of {tried[-1]:g}, {counted(had, 'person')} had the event, and "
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
                f"least {MIN_EACH_WAY} are needed. More folds would leave more."
            )

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Refuse another horizon, or another meaning of the event."""
        if keys["horizon"] not in (None, self.horizon):
            raise InputError(
                f"The model gives chances at a horizon of {self.horizon:g}. For another, run the "
                "model's study again with it."
            )
        if keys["positive"] is not None and level_text(keys["positive"]) != self.positive:
            raise InputError(
                f"The model's event is {self.happened}. Code new people's events in the same way."
            )
        if keys["event"] not in (None, self.event) and bool(
            _OPPOSITE.search(keys["event"])
        ) != bool(_OPPOSITE.search(self.event)):
            raise InputError(
                f"The model's event is {self.happened}, and the title '{keys['event']}' suggests "
                f"the opposite coding. Code it in the same way, in a column '{self.event}'."
            )
        return [keys["time"], keys["event"]]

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

    def caveats(self) -> list[str]:
        """Name the assumption."""
        return [Note("censoring_assumed")]
