"""The report's words on a saved model's correlations with the outcome and with related measures."""

from functools import partial

import pandas as pd

from prognome.data.dataset import words_for
from prognome.errors import counted, joined
from prognome.plotting.new_people import plot_correlation
from prognome.plotting.picture import Picture
from prognome.prediction.correlation import OUTCOME, RELATED
from prognome.prediction.predict import Prediction
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import KeyFigure, Part, Section
from prognome.results.records import ALPHA
from prognome.text.numbers import p_value, stated_p

_MOST_IN_HEADLINE, _MOST_DRAWN = 3, 9


def rows_of(result: Prediction, role: str) -> list[pd.Series]:
    """Return the correlation with the outcome, or those with the related measures."""
    return [row for _, row in result.correlations.iterrows() if row["role"] == role]


def related_sentences(result: Prediction) -> list[str]:
    """Say which related measures the prediction is shown to go with, the strongest first."""
    sentences = []
    for row in _strongest(result):
        figures, measure = f"r = {row['r']:z.2f}", row["measure"]
        if pd.notna(row["low"]):
            figures += f", 95% CI {row['low']:z.2f} to {row['high']:z.2f}"
        people = f"{row['people']:,} new people"
        claim = f"These {people} do not show that {measure} is related to"
        if pd.isna(row["p"]):
            claim = f"No test was run in these {people}, so there is no claim about {measure} and"
        else:
            figures += f", {stated_p(row['p'])}"
            if _has_several(result):
                figures += f"; corrected {stated_p(row['p_familywise'])}"
            if row["p_familywise"] <= ALPHA:
                claim = f"In {people}, {measure} {'rises' if row['r'] > 0 else 'falls'} with"
        if result.repeats_training:
            claim = "These seem to be the people who trained the model, so there is no claim about"
            claim += f" {measure} and"
        given = "" if pd.isna(row["given"]) else f", with {row['given']} held constant"
        sentences.append(f"{claim} {_what(result)}{given} ({figures}).")
    return sentences


def key_figures(result: Prediction) -> list[KeyFigure]:
    """Give the strongest correlations with related measures."""
    rows = _strongest(result)
    figures = [KeyFigure.of(f"r with {row['measure']}", _as_score(row)) for row in rows]
    if not _has_several(result) and pd.notna(p := rows[0]["p"]):
        figures.append(KeyFigure("p", p_value(p), [f"{rows[0]['permutations']:,} permutations"]))
    return [*figures, KeyFigure("People tested", f"{max(row['people'] for row in rows):,}", [])]


def overview(result: Prediction) -> list[Part]:
    """Draw the strongest correlations with related measures."""
    return [_picture(result, "strongest-correlations", _strongest(result))]


def table(result: Prediction) -> TextTable:
    """Show a row per measure."""
    rows = [
        [
            row["measure"],
            "" if pd.isna(row["given"]) else row["given"],
            f"{row['people']:,}",
            formatting.with_interval(_as_score(row), "r"),
            p_value(row["p"]),
            p_value(row["p_familywise"]) if _has_several(result) and row["role"] == RELATED else "",
        ]
        for _, row in result.correlations.iterrows()
    ]
    header = ["Measure", "Held constant", "People", "r", "p", formatting.CORRECTED_P]
    return TextTable(header, rows, 2).without_empty_columns()


def section(result: Prediction) -> Section:
    """Give the correlations, and draw those that the first screen does not."""
    if result.correlations.empty:
        return Section("Correlations")
    features, related = words_for(result.model.spaces).features, rows_of(result, RELATED)
    text = [
        f"Each measure is correlated with the part of the prediction that comes from the "
        f"{features}."
    ]
    if result.correlations["low"].count():
        text.append("Brackets are 95% confidence intervals.")
    if any(pd.notna(row["p"]) for row in rows_of(result, OUTCOME)):
        sign = "a correlation of either sign" if result.tested else "a positive correlation"
        text.append(f"For the model's own outcome, p tests for {sign}.")
    if any(pd.notna(row["p"]) for row in related):
        text.append("For a related measure, p tests for a correlation of either sign.")
        if _has_several(result):
            text.append(f"The corrected p allows for testing {len(related)} related measures.")
    parts: list[Part] = [table(result)]
    if related:
        text.append(
            "A correlation with another measure does not show that the model predicts "
            f"{result.target.phrase} accurately."
        )
        if len(result.scores) or len(related) > _MOST_IN_HEADLINE:
            parts.append(_picture(result, "correlations", related[:_MOST_DRAWN]))
    return Section("Correlations", " ".join(text), parts)


def methods(result: Prediction) -> list[str]:
    """Describe the tests."""
    sentences, rows = [], result.correlations
    features = words_for(result.model.spaces).features
    for role in (OUTCOME, RELATED):
        if of_role := rows_of(result, role):
            sides = "two-sided" if result.tested or role == RELATED else "one-sided"
            first, measures = of_role[0], joined(row["measure"] for row in of_role)
            given = f", holding {first['given']} constant" if pd.notna(first["given"]) else ""
            test = f" ({sides} test)" if first["permutations"] else ""
            sentences.append(
                f"We correlated {'the outcome' if role == OUTCOME else measures} with the part of "
                f"the prediction that came from the {features}{given}{test}."
            )
    if len(rows) and (count := rows["permutations"].iloc[0]):
        text = f"We obtained p values from {counted(count, 'permutation')}"
        if result.restrictions:
            text += f", which {joined(result.restrictions)} (Winkler et al., 2015)"
        sentences.append(f"{text}.")
        if result.tested and rows["low"].count():
            sentences.append(
                "Each correlation was divided by its jackknife standard error (DiCiccio and "
                "Romano, 2017), and the same permutations gave its confidence interval."
            )
        if rows["given"].notna().any():
            sentences.append(
                "Only the residuals from the covariates were permuted (Freedman and Lane, 1983)."
            )
        if _has_several(result):
            sentences.append(
                "The family-wise error rate was controlled over the related measures (Westfall and "
                "Young, 1993)."
            )
    return sentences


def _strongest(result: Prediction) -> list[pd.Series]:
    rows = sorted(rows_of(result, RELATED), key=lambda row: -abs(row["r"]))
    return sorted(rows, key=lambda row: row["p"])[:_MOST_IN_HEADLINE]


def _has_several(result: Prediction) -> bool:
    return len(rows_of(result, RELATED)) > 1


def _picture(result: Prediction, name: str, rows: list[pd.Series]) -> Picture:
    plots = [partial(plot_correlation, result, row["measure"]) for row in rows]
    caption = "Each dot is a person, and the line is the best fit. Both values are centred on zero"
    caption += "." if pd.isna(rows[0]["given"]) else f", and adjusted for {rows[0]['given']}."
    return Picture(name, caption, plots, (2.8, 2.7) if plots[1:] else (3.4, 3.0))


def _what(result: Prediction) -> str:
    features = words_for(result.model.spaces).features
    return f"the prediction of {result.target.phrase} from the {features}"


def _as_score(row: pd.Series) -> pd.Series:
    return row.rename({"r": "value"})
