"""The rules of ``include``, such as ``age >= 18``. They are parsed, never run as code."""

import operator
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from prognome.data.faults import Eligibility
from prognome.errors import InputError, counted, joined, shortened
from prognome.readers.tables.cells import readings

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ORDERING_WORDS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
MAX_LENGTH, MOST_CONDITIONS = 100_000, 500

_QUOTED = "'[^']*'|\"[^\"]*\"|`[^`]*`|\u2018[^\u2019]*\u2019|\u201c[^\u201d]*\u201d"
_VALUE = rf"{_QUOTED}|[^\s,'\"`\u2018\u201c<>=!&|()\[\]]+"
_VALUES = rf"\s*+(?:{_VALUE})(?:\s*+,\s*+(?:{_VALUE}))*\s*+,?\s*+"
_CONDITION = re.compile(
    rf"""
    (?:(?P<low>{_VALUE})\s*(?P<above><=?)\s*)??
    (?P<column>{_QUOTED}|[^\s<>=!][^<>=!]{{0,300}}?)
    (?:
        \s*(?P<sign>[<>=!]=|[<>=])\s*(?P<value>{_VALUE})
        | \s(?P<member>not\s+in|in)\s*[\[(](?P<values>{_VALUES})[\])]
        | \s(?P<missing>is\s+not|is)\s+missing
    )
    (?:\s*$|\s+(?P<link>and|or)\s+)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLES = (
    '"age >= 18", "sex == \'F\'", "site in [\'NYU\', \'UCLA\']" or "iq is not missing", '
    "with text in single quotes and a point in decimals"
)


@dataclass(frozen=True)
class Condition:
    """One test of one column: an ordering, ``in``, ``not in``, ``is`` or ``is not`` (missing)."""

    column: str
    test: str
    values: tuple[str, ...] = ()

    @property
    def is_list(self) -> bool:
        """Whether it names values that a person must have, or must not."""
        return self.test in ("in", "not in")

    def in_words(self, private: Collection[str]) -> str:
        """Return a clause for a methods section, such as "age was at least 18"."""
        if self.test in ORDERINGS:
            limit = "a given id" if self.column in private else f"{float(self.values[0]):.15g}"
            return f"{self.column} was {_ORDERING_WORDS[self.test]} {limit}"
        if not self.values:
            return f"{self.column} was {'missing' if self.test == 'is' else 'recorded'}"
        negation = "not " if self.test == "not in" else ""
        if self.column in private:
            return f"{self.column} was {negation}on a list of {counted(len(self.values), 'id')}"
        return f"{self.column} was {negation}{joined(self.values, ' or ', most=20)}"


@dataclass(frozen=True)
class Rule:
    """A rule holds for a person who meets all conditions of any one of its alternatives."""

    text: str
    alternatives: list[list[Condition]]

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Read a rule, or say how to write it."""
        if len(text) > MAX_LENGTH:
            raise InputError(f"a rule may have at most {MAX_LENGTH:,} characters.")
        text, position = text.strip(), 0
        alternatives: list[list[Condition]] = [[]]
        while found := _CONDITION.match(text, position):
            alternatives[-1] += _conditions(found, text)
            if not found["link"]:
                return cls(text, alternatives)
            if found["link"].lower() == "or":
                alternatives.append([])
            position = found.end()
        raise InputError(f'the rule "{shortened(text)}" cannot be read. Write it like {_EXAMPLES}.')

    @property
    def conditions(self) -> list[Condition]:
        """Those of all the alternatives."""
        return [condition for alternative in self.alternatives for condition in alternative]

    def eligibility(self, private: Collection[str] = ()) -> Eligibility:
        """Return what results may say of it. The values of ``private`` columns are only counted."""
        clauses = [joined(each.in_words(private) for each in some) for some in self.alternatives]
        words = f"either {', or '.join(clauses)}" if clauses[1:] else clauses[0]
        columns = dict.fromkeys(condition.column for condition in self.conditions)
        names_people = any(each.column in private and each.values for each in self.conditions)
        return Eligibility(words if names_people else self.text, words, tuple(columns))


def readable(texts: list[str]) -> list[str]:
    """Refuse rules that cannot be read, or are too many to apply."""
    rules = list(map(Rule.parse, texts))
    if (count := sum(len(rule.conditions) for rule in rules)) > MOST_CONDITIONS:
        raise InputError(
            f"the rules make {count:,} comparisons, and the limit is {MOST_CONDITIONS}. One "
            "comparison can list many values, as in \"site in ['NYU', 'UCLA']\", and 'exclude' "
            "takes any number of ids."
        )
    return [rule.text for rule in rules]


def _conditions(found: re.Match[str], text: str) -> Iterator[Condition]:
    column = _unquoted(found["column"].strip())
    if found["low"]:
        yield _ordering(column, found["above"].replace("<", ">"), found["low"], text)
    if found["sign"] in ORDERINGS:
        yield _ordering(column, found["sign"], found["value"], text)
    elif found["missing"]:
        yield Condition(column, " ".join(found["missing"].lower().split()))
    else:
        is_negated = found["sign"] == "!=" or (found["member"] or "").lower().startswith("not")
        values = re.findall(_VALUE, found["value"] or found["values"])
        yield Condition(column, "not in" if is_negated else "in", tuple(map(_unquoted, values)))


def _ordering(column: str, sign: str, value: str, text: str) -> Condition:
    if (number := readings(_unquoted(value)).get(".")) is None:
        raise InputError(
            f'the rule "{shortened(text)}" compares with {shortened(value)}, which is not a '
            'number. Put the column first and a number after it, as in "age >= 18".'
        )
    return Condition(column, sign, (repr(number),))


def _unquoted(text: str) -> str:
    return text[1:-1].strip() if re.fullmatch(_QUOTED, text) else text
