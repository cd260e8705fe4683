"""Check what is stated of a score's scale. A study file is checked by these without NumPy."""

import math
import re
from collections.abc import Collection
from numbers import Real
from typing import Any

from prognome.errors import InputError
from prognome.parameters import is_positive, require

_PERCENT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*%\s*")
_LONGEST = 30  # a longer name would not fit on a figure's axis


def check_scale(scale: Any, *, is_change: bool) -> None:
    """Refuse an object's ``range``, ``responder`` or ``remission``, given its ``better``."""
    low, high = -math.inf, math.inf
    if (ends := scale.range) is not None:
        is_pair = isinstance(ends, Collection) and len(ends) == 2 and all(map(_is_number, ends))
        low, high = ends if is_pair else (0, 0)
        require(scale, "range", low < high, "the scale's lowest and highest score, such as [0, 52]")
    for key in ("responder", "remission"):
        if getattr(scale, key) is not None and not scale.better:
            raise InputError(
                f"'{key}' needs to know which way is good. Add better = \"lower\", as for "
                'symptoms, or better = "higher".'
            )
    if scale.responder is not None:
        _check_responder(scale, is_change=is_change)
    if (cut_off := scale.remission) is not None:
        is_score = _is_number(cut_off) and math.isfinite(cut_off) and low <= cut_off <= high
        require(scale, "remission", is_score, "a score on the scale, such as 7")
    if (name := scale.remission_name) is not None:
        if cut_off is None:
            raise InputError(
                "'remission_name' names a cut-off. Give that too, as in remission = 2."
            )
        is_name = isinstance(name, str) and name.isprintable() and 0 < len(name.strip()) <= _LONGEST
        expected = f'a name of up to {_LONGEST} characters, such as "independent"'
        require(scale, "remission_name", is_name, expected)


def percentage(text: str) -> float:
    """Read "50%" as 50, and any other text as NaN."""
    return float(found[1]) if (found := _PERCENT.fullmatch(text)) else math.nan


def _check_responder(scale: Any, *, is_change: bool) -> None:
    if not is_change:
        raise InputError(
            "'responder' is about a change, so it goes with 'before' and 'after'. For a "
            "cut-off on one score, use 'remission'."
        )
    amount, most = scale.responder, math.inf
    if isinstance(amount, str):
        amount, most = percentage(amount), 100 if scale.better == "lower" else math.inf
    expected = 'the size of an improvement: a percentage such as "50%", or points such as 5'
    require(scale, "responder", is_positive(amount, most), expected)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
