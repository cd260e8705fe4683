"""Studies that real data bring and that tidy simulations miss, each beside a plain analysis.

A module's ``CASES`` maps a title to a function of a data set's number, and of whether it has a
true effect. That returns whether prognome made the claim, and whether the plain analysis did. The
first line of its docstring names the plain analysis.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

HardCase = Callable[[int, bool], tuple[bool, bool]]


def all_cases() -> dict[str, HardCase]:
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return {title: case for module in modules for title, case in module.CASES.items()}
