"""Read the column that says who had an event, and keep its time from passing for an amount."""

import json
import re
from collections.abc import Collection, Sequence

import pandas as pd

from prognome.data.dataset import level_text
from prognome.errors import InputError, listed, pasted
from prognome.targets.time_titles import is_vague, marks_of, may_mean_spared

YES_AND_NO = [("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f")]
# Such values say what they mean under any title. Some exports put the code first: "1:DECEASED".
_CODE = r"(\d\W+)?"
_DEAD = re.compile(_CODE + "(dead|died|death|deceased)", re.IGNORECASE)
_ALIVE = re.compile(_CODE + "(alive|living)", re.IGNORECASE)
_HAPPENED = re.compile(
    _CODE + "(event|dead|died|death|deceased|relapsed?|recurred|recurrence|progress(ed|ion)"
    "|conver(ted|sion))",
    re.IGNORECASE,
)
_CENSORED = re.compile(_CODE + "(censored|censor)", re.IGNORECASE)
# A third value may be a code for "not known", or a second kind of event.
_MOST_LEVELS = 3


class UnclearEventError(InputError):
    """Only the user can say which value marks the event. One of the ``lines`` does so."""

    doubt: str
    lines: list[str]

    @classmethod
    def of(cls, event: str, doubt: str, levels: Sequence[str]) -> "UnclearEventError":
        """Ask about some values, of which the likelier comes first."""
        values = [each if each.isdigit() else _quoted(each) for each in levels]
        doubt += f" Which value of '{event}' means that the event happened?"
        lines = [f"positive = {value}" for value in values]
        error = cls(
            f"{doubt} The wrong one would predict who is followed for longest. Say so under "
            f"[target], or in Python inside SurvivalTarget(...):\n  {'   or   '.join(lines)}\n"
            f"With several outcomes, write it like positive = {{ {_quoted(event)} = {values[0]} }}."
        )
        error.doubt, error.lines = doubt, lines
        return error


def levels_of(column: pd.Series) -> list[str]:
    """Return a column's distinct values as text, in order."""
    return sorted(set(map(level_text, column.dropna().unique())))


def happened_and_not(event: str, time: str, levels: Sequence[str]) -> tuple[str, str]:
    """Return the value that marks the event and the one that marks censoring, or else ask."""
    found = {level.casefold(): level for level in levels}
    for yes, no in (pair for pair in YES_AND_NO if set(found) <= set(pair)):
        yes, no = found.get(yes, yes), found.get(no, no)
        if may_mean_spared(event, time):
            doubt = f"The title '{event}' suggests that {yes} means no event."
            raise UnclearEventError.of(event, doubt, [no, yes])
        return yes, no
    for yes, no in (levels, levels[::-1]) if len(levels) == 2 else ():
        is_denied = _CENSORED.fullmatch(no) or re.fullmatch(
            rf"no[nt]?\W?{re.escape(yes)}", no, re.I
        )
        if (_DEAD.fullmatch(yes) and _ALIVE.fullmatch(no)) or (
            _HAPPENED.fullmatch(yes) and is_denied
        ):
            return yes, no
    doubt = f"'{event}' holds {listed(levels)}, and not 1 and 0."
    raise UnclearEventError.of(event, doubt, levels[::-1])


def censoring_of(time: str, table: pd.DataFrame) -> str | None:
    """Return the column, if any, which shows that only some of these times ended in an event."""
    marks = marks_of(time, [title for title in table if isinstance(title, str)])
    if not marks or not pd.api.types.is_numeric_dtype(table[time]) or table[time].nunique() < 3:
        return None
    for mark in marks:
        column = table.loc[table[time].notna(), mark]
        levels = levels_of(column)
        # People often mark only those who had the event, and leave the others blank.
        varies = len(levels) > 1 or (len(levels) == 1 and column.isna().mean() > 0.1)
        if varies and len(levels) <= _MOST_LEVELS and (not is_vague(mark) or _tell_events(levels)):
            return mark
    return None


def refuse_censored_time(time: str, table: pd.DataFrame, quantities: Collection[str]) -> None:
    """Stop if an outcome is a time whose censoring would be ignored."""
    if time in quantities or not (mark := censoring_of(time, table)):
        return
    raise InputError(
        f"'{time}' looks like the time to an event, and '{mark}' seems to say who had the event. "
        "The others are censored: their time says only how long they were followed. As a plain "
        "number, it could be predicted from whatever decides the length of follow-up. To predict "
        "how soon the event happens, write this under [target] in place of that 'measure':\n"
        f"  time = {_quoted(time)}\n  event = {_quoted(mark)}\n"
        f"In Python, use SurvivalTarget({_quoted(time)}, {_quoted(mark)}). If '{time}' really is "
        "a plain amount, write this under [participants], or in Python inside "
        f"design=Design(...):\n  {pasted('quantities', [*quantities, time])}"
    )


def _tell_events(levels: Sequence[str]) -> bool:
    """Tell a status of 0 and 1, or of dead and alive, from one of patients and controls."""
    codes = {"2", *(value for pair in YES_AND_NO for value in pair)}
    words = (_HAPPENED, _ALIVE, _CENSORED)
    return {level.casefold() for level in levels} <= codes or any(
        word.fullmatch(level) for word in words for level in levels
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
