"""What a report says of several classes: which are told apart, and how people are classified."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import ClassVar

import pandas as pd

from prognome.engine.references import MEAN, NAMES, row_label
from prognome.plotting.predictions import figures_of
from prognome.prediction.outlook import Outlook
from prognome.prediction.result import pairs_confirmed
from prognome.report.formatting import CORRECTED_P, TextTable, cells
from prognome.report.outcome_text import RATES, OutcomeText
from prognome.report.page import KeyFigure, Part, Section
from prognome.results.classes import pairs_shown
from prognome.results.evaluation import Evaluation
from prognome.text.numbers import p_value

_MOST_COUNTED = 4
_ONE_EASY_CLASS = (
    "Each AUC here sets one class against all the others together. One class that is easy to "
    "recognise raises the AUC of every other class, and so the mean AUC, even if those others "
    "cannot be told from each other. Only the pairs show that."
)


class ClassText(OutcomeText):
    """Tables with a row for each class, or for each pair of classes."""

    r2_meaning = "It is 1 if they are perfect, and 0 or less if no better than the classes' shares."
    r2_of_new_people = (
        "The mean AUC averages each class's AUC against all the others: 0.5 is guessing, and 1 is "
        "perfect. R² is the Brier skill score: 1 for perfect chances, and 0 for giving everyone "
        "the classes' shares of the people here."
    )
    in_groups = (
        "The mean AUC is over the classes that a group has. R² is measured against the classes' "
        "shares in the group itself, so it is low if the model has learned only the differences "
        "between groups. Each class's calibration offset is in subgroups.tsv."
    )
    ranking_in_groups = "the mean AUC is"
    meanings: ClassVar = {
        "balanced_accuracy": "Balanced accuracy is the mean of the classes' sensitivities; "
        "guessing gives one over the number of classes.",
        "r2_within_site": "R² within sites leaves out the sites' differences in their classes.",
    }
    on_confounds = (
        "Each class has its own row, in which the outcome is being in that class, and the "
        "prediction is its probability.",
    )
    on_patterns = (
        "Each class has its own patterns, against all the other classes together. So a class that "
        "stands out appears in the others' patterns too, with the opposite sign, and a pattern "
        "does not show that two classes differ.",
    )
    on_coverage = (
        "Interval coverage is the share of people whose true class is among those that could not "
        "be ruled out for them.",
    )

    def findings(self) -> list[Section]:
        """Put the pairs first, since the finding rests on them."""
        return [self._pairs(), self.classification()]

    def classification(self) -> Section:
        """Show each class's AUC and rates, and the confusion matrix."""
        heading, result = "Each class against the rest", self.result
        if result.confusion.empty or self._model not in set(result.confusion["model"]):
            return Section(heading)
        family, rates = result.target.family, self._of(self._model, result.classification)
        sizes = self._of(self._model, result.confusion).groupby("observed")["people"].sum()
        areas = cells(self._of(self._model, result.scores), (f"auc{e}" for e in family.endings))
        rows = [
            [name, f"{sizes[name]:,.0f}", area, *cells(rates[rates["class"] == name], RATES)]
            for name, area in zip(family.outputs, areas, strict=True)
        ]
        text = (
            "A person is classified by the class whose probability is the greatest multiple of its "
            "share of the training people, so that a rare class can be chosen. That need not be "
            "the most probable class. Sensitivity is the share of a class's people who are "
            "classified so, and specificity is the share of other people who are not. The "
            "predictive values say how often it is right to classify someone so, or otherwise. "
            "They hold only where the classes are as common as here."
        )
        table = TextTable(["Class", "People", "AUC", *RATES.values()], rows, 1)
        return Section(heading, _ONE_EASY_CLASS, [table, text, *figures_of(result).beside_rates()])

    def explain_calibration(self) -> list[str]:
        """Say that each class has its own."""
        return ["Each class's probability is checked against the share of people in that class."]

    def calibration_figures(self, rows: pd.DataFrame) -> list[Part]:
        """Give each class a row."""
        family, kinds = self.result.target.family, ["calibration_slope", "calibration_offset"]
        lines = [
            [name, *cells(rows, (kind + ending for kind in kinds))]
            for name, ending in zip(family.outputs, family.endings, strict=True)
        ]
        return [
            TextTable(["Class", "Calibration slope", "Calibration offset"], lines, 1),
            "A slope is ideally 1: below that the probabilities are too extreme, and above it too "
            "cautious. An offset is the observed share minus the mean probability.",
        ]

    def typical_predictions(self, people: Sequence[Outlook]) -> Iterator[KeyFigure]:
        """Count those who are put in the commonest classes."""
        calls = Counter(each.row["predicted"] for each in people if pd.notna(each.row["predicted"]))
        for name, count in calls.most_common(_MOST_COUNTED):
            yield KeyFigure(f"Classified as {name}", f"{count:,}", [])

    @property
    def _model(self) -> str:
        return str(self.result.scores["model"].iloc[0])

    def _of(self, model: str, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["model"] == model]

    def _pairs(self) -> Section:
        heading, result = "Which classes can be told apart", self.result
        family, scores = result.target.family, result.scores.dropna(subset="value")
        if not any(areas := cells(self._of(self._model, scores), family.contrasts)):
            return Section(heading)
        first, second = zip(*combinations(family.outputs, 2), strict=True)
        columns: dict[str, Sequence[str]] = {"Class": first, "Other class": second, "AUC": areas}
        references = [name for name in scores["model"].unique() if name in NAMES and name != MEAN]
        for name in references:
            title = f"AUC: {row_label(name).lower()}"
            columns[title] = cells(self._of(name, scores), family.contrasts)
        text = [
            "Each row takes only the people of two classes. Its AUC is how often the model puts "
            "two people, one from each class, the right way round: 0.5 is guessing, and 1 is "
            "perfect."
        ]
        if scores["low"].count():
            text.append("Brackets are 95% confidence intervals, each for its own pair alone.")
        if isinstance(result, Evaluation):
            shown, tests = pairs_shown(result), result.of_main(result.significance)
            p = tests.set_index("metric")["p_familywise"].reindex(family.contrasts)
            columns[CORRECTED_P] = list(map(p_value, p))
            text += _on_tests(result, is_tested=p.notna().any())
        else:
            shown = pairs_confirmed(result)
            text.append(
                "A pair is shown to be told apart if the validation as a whole succeeds, and its "
                "interval lies above 0.5. That is not corrected for the number of pairs."
            )
        columns["Told apart"] = ["yes" if n in shown else "not shown" for n in family.contrasts]
        text.append('"Not shown" does not mean that two classes are alike.')
        table = TextTable.of(columns.items(), 2).without_empty_columns()
        return Section(heading, " ".join(text), [table])


def _on_tests(result: Evaluation, *, is_tested: bool) -> Iterator[str]:
    if is_adjusted := bool(result.setup.references.adjusted):
        yield "The model includes the covariates."
    if is_tested:
        what = f" of what the {result.setup.words.features} add to them" if is_adjusted else ""
        yield (
            f"The corrected p is from the permutation test{what}, and allows for all the pairs. A "
            "pair counts only if the study's finding as a whole is supported."
        )
    else:
        yield "No pair was tested."
