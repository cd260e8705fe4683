"""How a figure reads in a sentence or a table, the same in verdicts and in reports."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

UNSEEN = "in people whom the model had not seen"
NO_SLOPE = "cannot be estimated"
_SMALLEST_P = 0.001
_TWO_DECIMALS = "{:z.2f}".format

Form = Callable[[float], str]


def p_value(p: float | None) -> str:
    """Give a p-value to three digits, or nothing where there was no test."""
    if p is None or pd.isna(p):
        return ""
    return f"< {_SMALLEST_P}" if round(p, 9) < _SMALLEST_P else f"{p:.3g}"


def in_sentence(title: str) -> str:
    """Give the title of a metric within a sentence: "added R²" or "concordance", but "AUC"."""
    return title[0].lower() + title[1:] if title.split()[0][1:].islower() else title


def stated_p(p: float) -> str:
    """Give a p-value as a sentence does: "p = 0.02" or "p < 0.001"."""
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def rounded(value: float, like: float | None = None) -> str:
    """Give a value in the user's units to three digits, or with the decimals that another gets."""
    if pd.isna(value):
        return "n/a"
    # As in a result file, so that a reopened result rounds alike.
    value, size = (float(f"{each:.10g}") for each in (value, value if like is None else like))
    decimals = int(np.clip(2 - np.floor(np.log10(abs(size) or 1)), 0, 12))
    return f"{value:z,.{decimals}f}"


def rounded_alike(value: float, low: float, high: float) -> list[str]:
    """Give a value and the ends of its interval with the same decimals."""
    size = np.fmax(abs(value), (high - low) / 2)
    return [rounded(each, size) for each in (value, low, high)]


def ci(low: float, high: float, form: Form = _TWO_DECIMALS) -> str:
    """Give a 95% confidence interval as a sentence does, or nothing where there is none."""
    return "" if pd.isna(low) else f"95% CI {form(low)} to {form(high)}"


def stated(figure: Any, form: Form = _TWO_DECIMALS) -> str:
    """Give anything that has a ``value``, ``low`` and ``high``: "0.31, 95% CI 0.12 to 0.47"."""
    value = "n/a" if pd.isna(figure.value) else form(figure.value)
    return ", ".join(filter(None, [value, ci(figure.low, figure.high, form)]))
