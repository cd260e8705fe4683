"""Say why data or people cannot be used, and what to write in the study file about it.

All the faults that can be found at once are reported together, with one line to paste per key.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, Self, TypeVar

from prognome.errors import InputError, Values, counted, pasted, shortened

# Each is followed by the label of a rule.
FAILS_RULE, LACKS_FOR_RULE = "does not meet the rule ", "has no value for the rule "
LISTED = "listed in 'exclude'"

_CLAUSES = {
    "not in the table": "were not in the table of participants",
    LISTED: "were on the study's list of exclusions",
    "lacks the target": "had no value for the outcome",
    "has no score": "had no score",
}
MOST_SHOWN = 10
# If more people fail, or the first few all do, the cause is a setting and not those people.
MOST_DAMAGED, _FIRST_FEW = 0.5, 5
_Read = TypeVar("_Read")
_Arguments = ParamSpec("_Arguments")


@dataclass(frozen=True)
class Eligibility:
    """A rule that was applied: as a study file has it, as a clause, and the columns it reads."""

    text: str
    in_words: str
    columns: tuple[str, ...]

    @property
    def label(self) -> str:
        """What stands for it in a note, and in the reason of each person whom it left out."""
        return shortened(self.text)


def keeping(column: str, levels: Iterable[str], earlier: Sequence[Eligibility]) -> str:
    """Write the line that keeps the people who have one of some levels, beside earlier rules."""
    title = column if re.fullmatch(r"\w+", column) else f"`{column}`"
    values = (each if re.fullmatch(r"[-\d.]+", each) else repr(each) for each in levels)
    rule = f"{title} in [{', '.join(values)}]"
    # Earlier rules cannot be repeated, since those on ids are no longer known.
    return f"add {json.dumps(rule)} to 'include'" if earlier else pasted("include", [rule])


def is_by_rule(reason: str) -> bool:
    """Tell whether a rule of ``include`` is the reason."""
    return reason.startswith((FAILS_RULE, LACKS_FOR_RULE))


def because(reason: str) -> str:
    """Turn a reason into the end of a sentence, which suits one person as well as several.

    Examples
    --------
    >>> because("no usable scan")
    'because they had no usable scan'
    """
    if reason in _CLAUSES:
        return f"because they {_CLAUSES[reason]}"
    if reason.startswith(FAILS_RULE):
        return f'because they did not meet the rule "{reason.removeprefix(FAILS_RULE)}"'
    if reason.startswith(LACKS_FOR_RULE):
        return f'because they had no value for the rule "{reason.removeprefix(LACKS_FOR_RULE)}"'
    return f"because they had {reason}" if reason.startswith("no ") else f"({reason})"


@dataclass(frozen=True)
class Remedy:
    """Advice, and any key of the study file with all that it should hold, old values too."""

    advice: str
    key: str = ""
    values: Values = ()
    section: str = "participants"

    def __str__(self) -> str:
        if not self.key:
            return self.advice
        line = pasted(self.key, self.values)
        return f"{self.advice}, write this under [{self.section}]:\n  {line}"

    def joined_with(self, other: "Remedy") -> "Remedy":
        """Add the values of another remedy for the same key."""
        ours: Any = self.values
        theirs: Any = other.values
        if isinstance(ours, Mapping):
            both = {
                name: [*ours.get(name, ()), *theirs.get(name, ())] for name in {**ours, **theirs}
            }
            return replace(self, values=both)
        return replace(self, values=list(dict.fromkeys([*ours, *theirs])))


def leaving_out(people: Iterable[str]) -> Remedy:
    """Offer to add some people to those in ``exclude``."""
    return Remedy("To leave these people out", "exclude", list(map(str, people)))


class Fault(InputError):
    """One or more causes, and their remedies."""

    causes: Sequence[str] = ()
    remedies: Sequence[Remedy] = ()

    @classmethod
    def of(cls, causes: str | Iterable[str], *remedies: Remedy) -> Self:
        """Give each cause and each remedy once."""
        causes = [causes] if isinstance(causes, str) else list(dict.fromkeys(causes))
        merged: dict[str, Remedy] = {}
        for remedy in remedies:
            key = f"{remedy.section} {remedy.key or remedy.advice}"
            merged[key] = merged[key].joined_with(remedy) if key in merged else remedy
        lines = causes
        if causes[1:]:
            lines = [f"There are {len(causes):,} problems."]
            lines += [f"{place}. {cause}" for place, cause in enumerate(causes[:MOST_SHOWN], 1)]
            if hidden := causes[MOST_SHOWN:]:
                lines.append(f"{counted(len(hidden), 'more problem', 'is')} not shown.")
        advice_first = sorted(merged.values(), key=lambda remedy: bool(remedy.key))
        fault = cls("\n".join([*lines, *map(str, advice_first)]))
        fault.causes, fault.remedies = causes, list(merged.values())
        return fault

    @classmethod
    def like(cls, error: InputError, start: str = "", *remedies: Remedy) -> Self:
        """Put some words before each cause of an error, and add remedies."""
        causes, own = (error.causes, error.remedies) if isinstance(error, Fault) else ([error], ())
        return cls.of((f"{start}{cause}" for cause in causes), *own, *remedies)


class Faults:
    """A block whose checks all run. At its end, what they found is raised as one error.

    Given why people are ``excluded``, a line for ``exclude`` keeps those whom it already lists.
    """

    def __init__(self, excluded: Mapping[str, str] | None = None) -> None:
        self.found: list[InputError] = []
        self._excluded = excluded or {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError):
            self.found.append(error)
        elif error:
            return
        if parts := list(map(Fault.like, self.found)):
            remedies = [each for part in parts for each in part.remedies]
            listed = leaving_out(who for who, why in self._excluded.items() if why == LISTED)
            remedies[:0] = [listed] if any(each.key == listed.key for each in remedies) else []
            causes = (cause for part in parts for cause in part.causes)
            raise Fault.of(causes, *remedies) from self.found[0]

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep any fault of some lines, and go on after them."""
        try:
            yield
        except InputError as error:
            self.found.append(error)

    def check(
        self, refuse: Callable[_Arguments, object], *args: _Arguments.args, **kw: _Arguments.kwargs
    ) -> None:
        """Do the same for one call."""
        with self.noting():
            refuse(*args, **kw)


def for_each(people: Sequence[str], read: Callable[[str], _Read]) -> Iterator[tuple[str, _Read]]:
    """Yield what can be read. Then name everyone who failed, and offer to leave them out."""
    failed: dict[str, InputError] = {}
    for count, person in enumerate(people, start=1):
        try:
            yield person, read(person)
        except InputError as error:
            failed[person] = error
            if len(failed) > MOST_DAMAGED * len(people) or len(failed) == count == _FIRST_FEW:
                raise next(iter(failed.values())) from None
    with Faults() as faults:
        faults.found += (Fault.like(e, "", leaving_out([who])) for who, e in failed.items())
