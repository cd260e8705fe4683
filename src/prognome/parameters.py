"""Checks of estimators' and designs' parameters, with messages that a user can act on.

A study file is checked by them before NumPy is imported.
"""

import math
from numbers import Integral, Real
from typing import Any

from prognome.errors import InputError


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


def require_counts(settings: Any, *names: str) -> None:
    """Refuse parameters that are not positive whole numbers."""
    for name in names:
        require(settings, name, is_count(getattr(settings, name)), "a whole number, 1 or more")


def require_between(settings: Any, name: str, least: int, most: int) -> None:
    """Refuse a parameter that is not a whole number within its limits."""
    value = getattr(settings, name)
    is_within = is_count(value, least) and value <= most
    require(settings, name, is_within, f"a whole number from {least} to {most:,}")


def require_switches(settings: Any, *names: str) -> None:
    """Refuse parameters that are not booleans."""
    for name in names:
        is_switch = type(getattr(settings, name)).__name__ in ("bool", "bool_")  # NumPy's too
        require(settings, name, is_switch, "true or false")


def require_seed(settings: Any) -> None:
    """Refuse a ``random_state`` that cannot seed a generator."""
    from numpy.random import RandomState

    state = settings.random_state
    usable = state is None or isinstance(state, RandomState) or is_count(state, 0)
    require(settings, "random_state", usable, "a whole number, 0 or more")
