"""The reasons for which people are left out, as people.tsv gives them and as a sentence does."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prognome.errors import pasted, shortened

# Each is followed by the label of a rule.
FAILS_RULE, LACKS_FOR_RULE = "does not meet the rule ", "has no value for the rule "
LISTED = "listed in 'exclude'"

_CLAUSES = {
    "not in the table": "were not in the table of participants",
    LISTED: "were on the study's list of exclusions",
    "lacks the target": "had no value for the outcome",
    "has no score": "had no score",
}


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
