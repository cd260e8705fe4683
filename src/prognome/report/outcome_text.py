"""The sections and explanations that depend on the kind of outcome. These suit most kinds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from prognome.engine.references import row_label
from prognome.plotting.predictions import figures_of
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import Prediction
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import KeyFigure, Part, Section
from prognome.results.evaluation import Evaluation

RATES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


@dataclass(frozen=True)
class OutcomeText:
    """What a report says of a number, or of two classes."""

    result: Evaluation | Prediction

    # What R² is: in a study, in new people, and within a group.
    r2_meaning: ClassVar[str] = (
        "R² is the share of the outcome's variance that is explained: 1 is perfect, and 0 or less "
        "is no better than the mean."
    )
    r2_of_new_people: ClassVar[str] = (
        "R² is 1 for perfect predictions, and 0 for predicting the mean of the people here. So it "
        "is negative if the predictions are far too high or too low for everyone."
    )
    in_groups: ClassVar[str] = (
        "R² is measured against the group's own mean, so it is low if a group varies little, or if "
        "the model has learned only the differences between groups. A positive calibration offset "
        "means that the group is predicted too low."
    )
    # The metrics that leave out the covariates within a group, with their verb.
    ranking_in_groups: ClassVar[str] = "r and AUC are"
    # Further or other explanations: of metrics, of the table of confounds, and of patterns.
    meanings: ClassVar[Mapping[str, str]] = {}
    on_confounds: ClassVar[Sequence[str]] = ()
    on_patterns: ClassVar[Sequence[str]] = ()
    # What to add to a description of the sample, and to a validation's calibration.
    on_sample: ClassVar[Sequence[str]] = ()
    on_coverage: ClassVar[Sequence[str]] = ()

    def findings(self) -> list[Section]:
        """Return the sections that follow the one on accuracy."""
        return [self.classification()]

    def classification(self) -> Section:
        """Show the rates at the model's own threshold, and its confusion table."""
        heading, result = "Sensitivity and specificity", self.result
        if result.confusion.empty:
            return Section(heading)
        calls = result.confusion.head(4)
        model, (positive, negative) = calls["model"].iloc[0], calls["observed"].unique()
        share = calls["people"].head(2).sum() / calls["people"].sum()
        explanation = (
            f"Here '{positive}' counts as positive, and '{negative}' as negative. A person is "
            "classified as positive if their predicted probability is above the share of positive "
            "people in the training data. This threshold was not tuned to these results. An exact "
            "tie counts half for each class."
        )
        text = (
            "Sensitivity is the share of positive people who are classified correctly, and "
            "specificity is that of negative people. The positive and negative predictive values "
            "say how often a positive or negative classification is right. They hold only where "
            f"{share:.0%} of people are positive, as here."
        )
        if result.classification["low"].notna().any():
            text += " Brackets are 95% confidence intervals."
        is_averaged = isinstance(result, Evaluation) and result.setup.design.n_repeats > 1
        counts = f"The counts of {model}{', averaged over the repeats' if is_averaged else ''}:"
        by_name = result.classification.groupby("model", sort=False)
        rows = [[row_label(name), *formatting.cells(part, RATES)] for name, part in by_name]
        parts: list[Part] = [TextTable(["Model", *RATES.values()], rows, 1), text, counts]
        parts += [_confusion(calls), *figures_of(result).beside_rates()]
        return Section(heading, explanation, parts)

    def explain_error(self) -> list[str]:
        """Say what the error in a table of accuracy is, if that is not plain."""
        return []

    def explain_calibration(self) -> list[str]:
        """Say what a slope and an offset refer to, if that is not plain."""
        return []

    def calibration_figures(self, rows: pd.DataFrame) -> list[Part]:
        """Give the slope and the offset of a study's main model."""
        end = self.result.target.family.endings[0]
        slope, offset = formatting.cells(
            rows, [f"calibration_{m}{end}" for m in ("slope", "offset")]
        )
        return [
            f"The calibration slope{end} is {slope}. It is ideally 1: below that the predictions "
            "are too extreme, and above it too cautious. The calibration offset, observed minus "
            f"predicted, is {offset}."
        ]

    def typical_predictions(self, people: Sequence[Outlook]) -> Iterator[KeyFigure]:
        """Sum up some new people's predictions."""
        for estimates in zip(*(each.estimates for each in people), strict=True):
            values, arm = pd.Series([each.value for each in estimates]), estimates[0].arm
            number = people[0].number
            span = f"from {number(values.min())} to {number(values.max())}"
            name = f"Median with {arm}" if arm else "Median prediction"
            yield KeyFigure(name, number(values.median()), [span])


def _confusion(calls: pd.DataFrame) -> TextTable:
    rows = [
        [observed, *(f"{count:,.1f}".removesuffix(".0") for count in part["people"])]
        for observed, part in calls.groupby("observed", sort=False)
    ]
    return TextTable(["True class", *(f"Classified as {row[0]}" for row in rows)], rows, 1)
