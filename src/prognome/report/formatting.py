"""Numbers and tables as text, the same in the report and on the screen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prognome.text.numbers import rounded_alike

CORRECTED_P = "Corrected p"
_MOST_FIGURES = 7
_FIGURE = ("value", "low", "high")
_IN_UNITS = ("mse", "mae", "calibration_offset", "interval_width", "effect")


@dataclass(frozen=True)
class TextTable:
    """A table ready to show. Its first ``n_labels`` columns are names and the rest are figures."""

    header: list[str]
    rows: list[list[str]]
    n_labels: int
    has_main_row: bool = False

    @classmethod
    def of(cls, columns: Iterable[tuple[str, Iterable[str]]], n_labels: int) -> "TextTable":
        """Make it from its columns, each with its title."""
        header, texts = zip(*columns, strict=True)
        return cls(list(header), [list(row) for row in zip(*texts, strict=True)], n_labels)

    def pieces(self) -> list["TextTable"]:
        """Split a table that is too wide for a page into several with the same labels."""
        figures = np.arange(self.n_labels, len(self.header))
        parts = np.array_split(figures, max(-(-len(figures) // _MOST_FIGURES), 1))
        pieces = [self.only([*range(self.n_labels), *part]) for part in parts]
        if len(pieces) == 1:
            return pieces
        return [replace(p, rows=[row for row in p.rows if any(row[p.n_labels :])]) for p in pieces]

    def without_empty_columns(self) -> "TextTable":
        """Leave out the columns that no row fills."""
        return self.only([at for at in range(len(self.header)) if any(r[at] for r in self.rows)])

    def only(self, columns: Sequence[int]) -> "TextTable":
        """Keep some columns, by their places."""
        header, *rows = ([row[at] for at in columns] for row in [self.header, *self.rows])
        n_labels = sum(at < self.n_labels for at in columns)
        return replace(self, header=header, rows=rows, n_labels=n_labels)


def number(value: float) -> str:
    """Give three decimals, or four significant digits for values that are large or tiny."""
    if pd.isna(value):
        return "n/a"
    value = float(f"{value:.10g}")  # as in a result file, so that a reopened result rounds alike
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 10 else f"{value:.3f}".replace("-0.000", "0.000")


def amount(value: float) -> str:
    """Format a value in the user's own units, which may be of any size."""
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else number(value)


def with_interval(row: pd.Series, metric: str, columns: Sequence[str] = _FIGURE) -> str:
    """Give a value and, where there is one, its interval, from three columns of a row."""
    figures = row.reindex(columns).astype(float).tolist()
    value, low, high = rounded_alike(*figures) if metric in _IN_UNITS else map(number, figures)
    return value if pd.isna(figures[1]) else f"{value} [{low}, {high}]"


def cells(rows: pd.DataFrame, names: Iterable[str], by: str = "metric") -> list[str]:
    """Give the figure of each name in a column, with its interval, or nothing if it has no row."""
    found = {row[by]: with_interval(row, row["metric"]) for _, row in rows.iterrows()}
    return [found.get(name, "") for name in names]


def column(values: Iterable[Any], form: Callable[[Any], str]) -> list[str]:
    """Give each value in some form, or nothing where it is missing."""
    return ["" if pd.isna(value) else form(value) for value in values]


def plain(table: pd.DataFrame) -> TextTable:
    """Show any table whose names come before its numbers."""
    columns = {
        name.replace("_", " ").capitalize(): values.map(amount if values.dtype.kind == "f" else str)
        for name, values in table.items()
    }
    return TextTable.of(columns.items(), table.select_dtypes(exclude=["number", "bool"]).shape[1])
