"""The error and the warning that speak to users, and the wording they share."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsInt

# Names that differ by one of these are near in spelling and opposite in meaning.
_OPPOSITES = [
    ("incl[a-z]*", "excl[a-z]*"),
    ("pre|before|baseline", "post|after|followup"),
    ("pretest|pretreatment", "posttest|posttreatment"),
    ("pos|positive", "neg|negative"),
    ("min|minimum", "max|maximum"),
    ("low(er|pass)?", "high(er|pass)?|upper"),
    ("l|lh|left", "r|rh|right"),
    ("on|with", "off|without"),
    ("internal[a-z]*", "external[a-z]*"),
    ("increased?", "decreased?"),
]
_NEGATION = "no[nt]?|un|in|im|a|ab|dis|fe"
_PLURAL_NOUNS = {
    "person": "people",
    "category": "categories",
    "matrix": "matrices",
    "vertex": "vertices",
}
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}

Values = Sequence[str | float] | Mapping[str, Sequence[str | float]]


class InputError(ValueError):
    """The user's files or settings cannot be used. The message names the cause."""


class DataWarning(UserWarning):
    """The data can be used, but something about them limits the result."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, and count those that do not fit."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def joined(words: Iterable[str], last: str = " and ", *, most: int | None = None) -> str:
    """Join words as a sentence lists them, and count any that do not fit."""
    *others, final = words
    if most is not None and len(others) >= most:
        return listed([*others, final], most)
    return last.join(filter(None, [", ".join(others), final]))


def pasted(key: str, values: Values) -> str:
    """Write a whole line of a study file.

    Examples
    --------
    >>> pasted("missing", {"age": [-9, "unknown"]})
    'missing = { "age" = [-9, "unknown"] }'
    """
    if isinstance(values, Mapping):
        parts = (pasted(_toml(name), each) for name, each in values.items())
        return f"{key} = {{ {', '.join(parts)} }}"
    return f"{key} = {_toml(list(dict.fromkeys(values)))}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def shortened(text: str, most: int = 200) -> str:
    """Cut a user's own text that is too long to repeat in a message."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def plural(noun: str) -> str:
    """Put a noun, or the last word of a phrase, in the plural."""
    *first, last = noun.split(" ")
    return " ".join([*first, _PLURAL_NOUNS.get(last, f"{last}s")])


def counted(count: SupportsInt, noun: str = "", verb: str = "") -> str:
    """Give a count with a noun and a verb that agree with it. Both are given in the singular.

    Examples
    --------
    >>> counted(1, "person", "was"), counted(1200, "training person", "lacks")
    ('1 person was', '1,200 training people lack')
    """
    if (number := int(count)) != 1:
        noun = noun and plural(noun)
        verb = _PLURAL_VERBS.get(verb, verb.removesuffix("s"))
    return " ".join(filter(None, [f"{number:,}", noun, verb]))


def continuing(sentence: str) -> str:
    """Lower the first letter of a sentence, so that it can follow an opening such as "In rest,"."""
    return sentence[:1].lower() + sentence[1:]


def suggestion(given: str, choices: Iterable[str]) -> str:
    """Offer the nearest choice to a mistyped name, but never its opposite; or else list them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not given.isascii() and not all(map(str.isascii, by_folded)):  # perhaps another code page
        return (
            f"The choices are: {listed(by_folded.values(), most=15)}. If their letters look "
            'wrong, save the file as UTF-8 (in Excel, choose "CSV UTF-8").'
        )
    for nearest in difflib.get_close_matches(given.casefold(), by_folded):
        if not _are_opposite(given, by_folded[nearest]):
            return f"Did you mean '{by_folded[nearest]}'?"
    # Names that contain the given word come first, or the right one may be cut off.
    ordered = sorted(by_folded.values(), key=lambda choice: given.lower() not in _words(choice))
    return f"The choices are: {listed(ordered, most=15)}."


def _are_opposite(one: str, other: str) -> bool:
    first, second = _words(one), _words(other)
    shorter, longer = sorted(("".join(first), "".join(second)), key=len)
    if len(shorter) > 3 and re.fullmatch(f"({_NEGATION}){shorter}", longer):
        return True
    differing = set(first) ^ set(second)
    return bool(differing & {"no", "non", "not"}) or any(
        all(any(re.fullmatch(pole, word) for word in differing) for pole in poles)
        for poles in _OPPOSITES
    )


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
