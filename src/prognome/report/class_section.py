"""The report's section on how well a model sorts people into two classes."""

import pandas as pd

from prognome.engine.references import row_label
from prognome.prediction.result import Prediction
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.main_figure import roc_picture
from prognome.report.page import Part, Section
from prognome.results.evaluation import Evaluation
from prognome.stats.classification import RATES

_HEADING = "Sensitivity and specificity"


def classification(result: Evaluation | Prediction) -> Section:
    """Show the rates at the model's own threshold, and its confusion table."""
    if result.confusion.empty:
        return Section(_HEADING)
    calls = result.confusion.head(4)
    model, (positive, negative) = calls["model"].iloc[0], calls["observed"].unique()
    share = calls["people"].head(2).sum() / calls["people"].sum()
    explanation = (
        f"Here '{positive}' counts as positive, and '{negative}' as negative. A person is "
        "classified as positive if their predicted probability is above the share of positive "
        "people in the training data. This threshold was not tuned to these results. An exact tie "
        "counts half for each class."
    )
    text = (
        "Sensitivity is the share of positive people who are classified correctly, and specificity "
        "is that of negative people. The positive and negative predictive values say how often a "
        f"positive or negative classification is right. They hold only where {share:.0%} of people "
        "are positive, as here."
    )
    if result.classification["low"].notna().any():
        text += " Brackets are 95% confidence intervals."
    is_averaged = isinstance(result, Evaluation) and result.setup.design.n_repeats > 1
    counts = f"The counts of {model}{', averaged over the repeats' if is_averaged else ''}:"
    parts: list[Part] = [_rates(result.classification), text, counts, _confusion(calls)]
    if not result.target.is_class:  # for two classes, the curve is on the first screen
        parts.append(roc_picture(result))
    return Section(_HEADING, explanation, parts)


def _rates(table: pd.DataFrame) -> TextTable:
    rows = [
        [
            row_label(model),
            *(formatting.with_interval(row, row["metric"]) for _, row in part.iterrows()),
        ]
        for model, part in table.groupby("model", sort=False)
    ]
    return TextTable(["Model", *RATES.values()], rows, 1)


def _confusion(calls: pd.DataFrame) -> TextTable:
    rows = [
        [observed, *(f"{count:,.1f}".removesuffix(".0") for count in part["people"])]
        for observed, part in calls.groupby("observed", sort=False)
    ]
    return TextTable(["True class", *(f"Classified as {row[0]}" for row in rows)], rows, 1)
