"""The error and the warning that speak to users, and the wording they share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user's files or settings cannot be used. The message names the cause."""


class DataWarning(UserWarning):
    """The data can be used, but something about them limits the result."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, and count those that do not fit."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(given: str, choices: Iterable[str]) -> str:
    """Offer the nearest choice to a mistyped name, or else list the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(given.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"The choices are: {listed(by_folded.values(), most=15)}."
