"""Match ids between files. They are text, and other spellings match only if unambiguous."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from prognome.errors import InputError, listed


def loose(spelling: str) -> str:
    """Keep what survives BIDS and spreadsheets: ``sub-007``, ``007`` and ``7.0`` agree."""
    text = unicodedata.normalize("NFKC", spelling).strip().casefold().removeprefix("sub-")
    text = text.replace("ndar_", "ndar")  # BIDS allows no underscore in NDA's ids
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text)
    return number[1] if number else text


def in_order(ids: Iterable[str]) -> list[str]:
    """Sort ids so that neither a file's row order nor the ids' spelling can change a result."""
    return sorted(ids, key=lambda spelling: (len(loose(spelling)), loose(spelling), spelling))


def match(ours: Iterable[str], theirs: Iterable[str], where: str) -> dict[str, str]:
    """Pair ids that are equal, then those that are loosely equal."""
    left, right = dict.fromkeys(ours), dict.fromkeys(theirs)
    pairs = {spelling: spelling for spelling in left if spelling in right}
    rest: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, spellings in enumerate((left, right)):
        for spelling in spellings:
            if spelling not in pairs:
                rest[loose(spelling)][side].append(spelling)
    for left_spellings, right_spellings in rest.values():
        if left_spellings and right_spellings:
            if len(left_spellings) + len(right_spellings) > 2:
                raise InputError(
                    f"The ids {listed(left_spellings)} and, in {where}, {listed(right_spellings)} "
                    "could match in more than one way. Spell each person's id the same everywhere."
                )
            pairs[left_spellings[0]] = right_spellings[0]
    return pairs
