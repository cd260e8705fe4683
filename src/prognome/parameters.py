"""Checks of estimators' and designs' parameters, with messages that a user can act on.

A study file is checked by them before NumPy is imported.
"""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

from prognome.errors import InputError, joined


def require(settings: Any, name: str, holds: bool, expected: str) -> None:
    """Refuse a parameter, saying what it should have been."""
    if not holds:
        raise InputError(f"'{name}' must be {expected}; it is {getattr(settings, name)!r}.")


def is_count(value: object, least: int = 1) -> bool:
    """Tell whether a parameter is a whole number of at least some size."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_positive(value: object, most: float = math.inf) -> bool:
    """Tell whether a parameter is a finite number above zero, and at most some size."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return 0 < float(value) <= most and math.isfinite(value)


def require_between(settings: Any, name: str, least: int, most: int) -> None:
    """Refuse a parameter that is not a whole number within its limits."""
    value = getattr(settings, name)
    is_within = is_count(value, least) and value <= most
    require(settings, name, is_within, f"a whole number from {least} to {most:,}")


def require_switches(settings: Any, *names: str) -> None:
    """Refuse parameters that are not booleans."""
    for name in names:
        require(settings, name, _is_switch(getattr(settings, name)), "true or false")


def _is_switch(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy's too


def _is_seed(value: object) -> bool:
    from numpy.random import RandomState

    return value is None or isinstance(value, RandomState) or is_count(value, 0)


# A rule is the metadata of a field: what its value must be, in words, and the test of that.
COUNT = {"a whole number, 1 or more": is_count}
SWITCH = {"true or false": _is_switch}
SEED = {"a whole number, 0 or more": _is_seed}
POSITIVE = {"a number above 0": is_positive}
P_VALUE = {"a p-value above 0 and at most 1": partial(is_positive, most=1)}


def one_of(*choices: str) -> dict[str, Callable[[Any], bool]]:
    """Return the rule for a choice among some words."""
    return {joined((f'"{each}"' for each in choices), " or "): lambda value: value in choices}


def check_fields(settings: Any) -> None:
    """Refuse a field of a dataclass that breaks its rule. Its default, such as None, never does."""
    for field in fields(settings) if is_dataclass(settings) else ():
        if (value := getattr(settings, field.name)) is not field.default:
            for expected, holds in field.metadata.items():
                require(settings, field.name, holds(value), expected)
