"""Guess the target and the site from a table, among the columns that a study would accept."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from prognome.checks.copies import copies_of
from prognome.checks.extremes import refuse_gross_values
from prognome.data.dataset import Dataset
from prognome.data.false_measures import are_row_numbers
from prognome.data.people import is_site_title
from prognome.errors import InputError
from prognome.readers.tables.cells import looks_like_quantity, plain, readings
from prognome.readers.tables.columns import Columns, suspect_codes
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.table import Table, cells_at
from prognome.study.drafting.names import EARLY, LATE, whole_words
from prognome.targets.censoring import UnclearEventError, censoring_of
from prognome.targets.codes import may_be_codes
from prognome.targets.several_classes import MIN_TO_TEST, MOST_CLASSES, MulticlassTarget
from prognome.targets.survival import SurvivalTarget
from prognome.targets.time_titles import marks_of

_MOST_COLUMNS, _MOST_GUESSES = 2000, 40
_NOT_A_SCORE = re.compile(r"(^|[_ ])id$|^unnamed|^(x|index|subject)$|_complete$", re.IGNORECASE)
_COVARIATE = whole_words(
    "age|sex|gender|(fe)?male|handedness|bmi|family|site|scanner|session|visit|date|days|duration"
    "|(mean)?fd|motion|qc|volumes|^n"
)
_HIGHEST_SURE_CODE = -99


@dataclass(frozen=True)
class TargetGuess:
    """The keys of ``[target]``, the codes that it needs, and why others were passed over."""

    keys: dict[str, str]
    missing: Sequence[float]
    refusals: Sequence[str]
    may_be_codes: bool = False
    # For a time: what marks the event, or else the question of that.
    event: str | UnclearEventError | None = None


class ColumnSurvey:
    """A table's columns, apart from any brain ``measures``, for the people who have a scan."""

    def __init__(self, table: Table, people: Sequence[str], measures: Collection[str] = ()) -> None:
        self._table, self._people, self._measures = table, people, set(measures)
        self._participants = Participants([table])

    @cached_property
    def scores(self) -> list[str]:
        """The columns of numbers that vary, with likely covariates last."""
        varied = (title for title, cells in self._cells.items() if len(cells) > 2)
        numeric = (title for title in varied if all(map(readings, self._cells[title])))
        return sorted(numeric, key=_is_covariate)

    @cached_property
    def classes(self) -> list[str]:
        """The columns with two values."""
        return [title for title, cells in self._cells.items() if len(cells) == 2]

    @cached_property
    def several_classes(self) -> list[str]:
        """The columns with a few words, each of which many people may share."""
        most = min(MOST_CLASSES, len(self._people) // MIN_TO_TEST)
        few = (title for title, cells in self._cells.items() if 2 < len(cells) <= most)
        return [title for title in few if not looks_like_quantity(self._cells[title])]

    @cached_property
    def times(self) -> dict[str, str]:
        """The times to an event, each with the column that says who had it."""
        found = {}
        for time in self.scores:
            marks = {}
            for title in marks_of(time, self._table.header):
                with suppress(InputError):
                    marks[title] = self._participants.labels(self._people, title, Columns())
            with suppress(InputError):
                if marks:
                    cells = self._participants.labels(self._people, time, Columns())
                    codes = pd.Series(pd.factorize(cells)[0], cells.index).where(cells.notna())
                    found[time] = censoring_of(time, pd.DataFrame({time: codes, **marks}))
        return {time: mark for time, mark in found.items() if mark}

    @property
    def has_outcome(self) -> bool:
        """Whether any column could be more than a covariate."""
        return not all(map(_is_covariate, [*self.scores, *self.classes, *self.several_classes]))

    def site(self) -> str | None:
        """Return a column that is titled as sites, is filled for everyone, and groups people."""
        for title in filter(is_site_title, self._table.header):
            with suppress(InputError):
                sites = self._participants.labels(self._people, title, Columns())
                if sites.notna().all() and 2 <= sites.nunique() < len(sites) / 2:
                    return title
        return None

    def codes(self) -> list[float]:
        """Return the values, in the first scores, that look like codes for "not measured"."""
        scores = self.scores[:_MOST_GUESSES]
        return sorted({code for title in scores for code in suspect_codes(self._values(title))})

    def target(self, measures: pd.DataFrame | None = None) -> TargetGuess:
        """Return the first guess whose values pass the checks of a study with these measures."""
        refusals: list[str] = []
        for keys in islice(self._guesses(), _MOST_GUESSES):
            missing = sorted({code for title in keys.values() for code in self._sure_codes(title)})
            try:
                if "time" in keys:
                    return TargetGuess(keys, missing, refusals, event=self._event(keys, missing))
                is_unclear = self._check(keys, missing, measures)
            except InputError as error:
                refusals.append(str(error))
            else:
                return TargetGuess(keys, missing, refusals, is_unclear)
        return TargetGuess({}, (), refusals)

    @cached_property
    def _cells(self) -> dict[str, set[str]]:
        """The distinct values of each column that could be an outcome."""
        table, people = self._table, set(self._people)
        rows = [row for row in table.rows if table.id_of(row) in people]
        columns = [
            (i, title)
            for i, title in enumerate(table.header)
            if title and title not in self._measures
            if i != table.id_position or table.ids_by_line
        ]
        return {
            title: set(cells_at(rows, i)) - {""}
            for i, title in columns[:_MOST_COLUMNS]
            if not (_NOT_A_SCORE.search(title) or is_site_title(title))
            if not are_row_numbers(cells_at(table.rows, i))
        }

    def _guesses(self) -> Iterator[dict[str, str]]:
        early, late = whole_words(EARLY), whole_words(LATE)
        later = {plain(late.sub("*", title)): title for title in self.scores if late.search(title)}
        for title in self.scores:
            after = early.search(title) and later.get(plain(early.sub("*", title)))
            if after and not _is_covariate(title):
                yield {"before": title, "after": after}
        for time, event in self.times.items():
            yield {"time": time, "event": event}
        several = [title for title in self.several_classes if not _is_covariate(title)]
        for title in sorted([*self.scores, *self.classes, *several], key=_is_covariate):
            if title not in self.times:
                yield {"measure": title}

    def _event(self, keys: dict[str, str], missing: Sequence[float]) -> str | UnclearEventError:
        """Refuse a time, or say what would be taken for its event."""
        columns = Columns([keys["time"]], either=[keys["event"]], missing=missing)
        table = self._participants.read(self._people, columns)
        try:
            target = SurvivalTarget(keys["time"], keys["event"])
            return target.labelled(self._participants.meanings).settled(_people_of(table)).happened
        except UnclearEventError as question:
            return question

    def _check(
        self, keys: dict[str, str], missing: Sequence[float], measures: pd.DataFrame | None
    ) -> bool:
        """Refuse a guess, or tell whether the user must still say what its values are."""
        titles = list(keys.values())
        table = self._participants.read(self._people, Columns(either=titles, missing=missing))
        if 2 * (count := len(table.dropna())) < min(len(table), 40):
            raise InputError(f"Only {count} people with a scan have '{titles[-1]}'.")
        refuse_gross_values(table, ())
        if titles[-1] in self.several_classes:
            MulticlassTarget(titles[-1]).settled(_people_of(table))
            return False
        if measures is not None and titles[-1] in self.scores:
            score = table[titles[-1]].reindex(measures.index).to_numpy(float)
            for copy in copies_of(score, measures.to_numpy(), by_rank=True)[:1]:
                raise InputError(
                    f"'{titles[-1]}' is nearly the measure '{measures.columns[copy]}'."
                )
        if not (name := keys.get("measure")) or not may_be_codes(table[name]):
            return False
        richer = (each for each in self.scores if len(self._cells[each]) > len(self._cells[name]))
        if table[name].nunique() == 3 and not all(map(_is_covariate, richer)):
            raise InputError(f"'{name}' has just three values, which may be codes.")
        return True

    def _sure_codes(self, title: str) -> list[float]:
        """Only a code such as -999, in a score with no other negative value, leaves no doubt."""
        values = self._values(title) if title in self.scores else np.empty(0)
        codes = [code for code in suspect_codes(values) if code <= _HIGHEST_SURE_CODE]
        are_nines = all(re.fullmatch(r"-9+[0-9]", str(code)) for code in codes)
        return codes if are_nines and set(values[values < 0]) == set(codes) else []

    def _values(self, title: str) -> np.ndarray:
        return np.array([next(iter(readings(cell).values())) for cell in self._cells[title]])


def _people_of(table: pd.DataFrame) -> Dataset:
    return Dataset(np.empty((len(table), 0)), table)


def _is_covariate(title: str) -> bool:
    return bool(_COVARIATE.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)))
