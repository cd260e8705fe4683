"""The report's section on a saved model's correlations with the outcome and related measures."""

from functools import partial

import pandas as pd

from prognome.data.dataset import words_for
from prognome.plotting.new_people import plot_correlation
from prognome.plotting.picture import Picture
from prognome.prediction.correlation import OUTCOME, RELATED
from prognome.prediction.result import (
    MOST_IN_HEADLINE,
    Prediction,
    correlations_of,
    strongest_correlations,
)
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import KeyFigure, Part, Section
from prognome.text.numbers import p_value

_MOST_DRAWN = 9


def key_figures(result: Prediction) -> list[KeyFigure]:
    """Give the strongest correlations with related measures."""
    rows = strongest_correlations(result)
    figures = [KeyFigure.of(f"r with {row['measure']}", row) for row in rows]
    if len(rows) == 1 and pd.notna(p := rows[0]["p"]):
        figures.append(KeyFigure("p", p_value(p), [f"{rows[0]['permutations']:,} permutations"]))
    return [*figures, KeyFigure("People tested", f"{max(row['people'] for row in rows):,}", [])]


def overview(result: Prediction) -> Picture:
    """Draw the strongest correlations with related measures."""
    return _picture(result, "strongest-correlations", strongest_correlations(result))


def table(result: Prediction) -> TextTable:
    """Show a row per measure."""
    related = correlations_of(result, RELATED)
    rows = [
        [
            row["measure"],
            "" if pd.isna(row["given"]) else row["given"],
            f"{row['people']:,}",
            formatting.with_interval(row, "r"),
            p_value(row["p"]),
            p_value(row["p_familywise"]) if related[1:] and row["role"] == RELATED else "",
        ]
        for row in [*correlations_of(result, OUTCOME), *related]
    ]
    header = ["Measure", "Held constant", "People", "r", "p", formatting.CORRECTED_P]
    return TextTable(header, rows, 2).without_empty_columns()


def section(result: Prediction) -> Section:
    """Give the correlations, and draw those that the first screen does not."""
    if result.correlations.empty:
        return Section("Correlations")
    features, related = words_for(result.model.spaces).features, correlations_of(result, RELATED)
    text = [
        f"Each measure is correlated with the part of the prediction that comes from the "
        f"{features}."
    ]
    if result.correlations["low"].count():
        text.append("Brackets are 95% confidence intervals.")
    if any(pd.notna(row["p"]) for row in correlations_of(result, OUTCOME)):
        sign = "a correlation of either sign" if result.tested else "a positive correlation"
        text.append(f"For the model's own outcome, p tests for {sign}.")
    if any(pd.notna(row["p"]) for row in related):
        text.append("For a related measure, p tests for a correlation of either sign.")
        if related[1:]:
            text.append(f"The corrected p allows for testing {len(related)} related measures.")
    parts: list[Part] = [table(result)]
    if related:
        text.append(
            "A correlation with another measure does not show that the model predicts "
            f"{result.target.phrase} accurately."
        )
        if len(result.scores) or len(related) > MOST_IN_HEADLINE:
            parts.append(_picture(result, "correlations", related[:_MOST_DRAWN]))
    return Section("Correlations", " ".join(text), parts)


def _picture(result: Prediction, name: str, rows: list[pd.Series]) -> Picture:
    plots = [partial(plot_correlation, result, row["measure"]) for row in rows]
    caption = "Each dot is a person, and the line is the best fit. Both values are centred on zero"
    caption += "." if pd.isna(rows[0]["given"]) else f", and adjusted for {rows[0]['given']}."
    return Picture(name, caption, plots, (2.8, 2.7) if plots[1:] else (3.4, 3.0))
