"""The report's sections on how well a saved model predicted people whose outcome is known."""

import pandas as pd

from prognome.data.dataset import words_for
from prognome.engine.references import MEAN, row_label
from prognome.plotting.predictions import figures_of
from prognome.prediction.result import (
    ORIGINAL,
    Prediction,
    deciding_metric,
    own_scores,
    recalibration_errors,
    trust_of,
)
from prognome.prediction.trust import Checked, Trust
from prognome.report.catalogue import text_of
from prognome.report.formatting import TextTable, cells
from prognome.report.page import Details, KeyFigure, Part, Section
from prognome.targets.base import Target
from prognome.text.numbers import rounded

_RECALIBRATED, _BEFORE = "Recalibrated", "Before recalibration"


def key_figures(result: Prediction) -> list[KeyFigure]:
    """Return the numbers to see first, unless they seem to come from the training people."""
    target, rows, trust = result.target, own_scores(result), trust_of(result)
    if result.is_recalibration:
        names = _RECALIBRATED, _BEFORE, "Local mean alone"
        errors = zip(names, recalibration_errors(result), strict=True)
        figures = [KeyFigure(name, error, [trust.error_name]) for name, error in errors]
        return [*figures, KeyFigure("Local people", f"{result.n_scored:,}", ["with the outcome"])]
    if result.repeats_training:
        return []
    shown = (m for m in (*target.family.leading_metrics[:1], "r2_added", "r2") if m in rows.index)
    figures = [KeyFigure.of(target.metrics[metric].title, rows.loc[metric]) for metric in shown]
    figures.append(error_figure(trust, trust.checks[-1]))
    if "coverage" in rows.index:
        share, aim = rows.loc["coverage", "value"], f"the aim is {result.level:.0%} or more"
        figures.append(KeyFigure(target.metrics["coverage"].title, f"{share:.0%}", [aim]))
    given = [f"of {count:,}"] if (count := len(result.predictions)) > result.n_scored else []
    return [*figures, KeyFigure("People scored", f"{result.n_scored:,}", given)]


def error_figure(trust: Trust, check: Checked, *context: str) -> KeyFigure:
    """Show the error in one of a model's checks."""
    name, title = trust.error_name, trust.family.metrics[trust.family.error_metric].title
    name = title if name == title else f"{name.capitalize()} ({title})"
    if pd.isna(check.ours):
        return KeyFigure(name, "n/a", [*context, "follow-up is too short"])
    theirs = f"{row_label(check.reference)}: {rounded(check.theirs)}"
    return KeyFigure(name, rounded(check.ours, check.theirs), [*context, theirs])


def accuracy(result: Prediction) -> Section:
    """Set the model beside the reference models."""
    text = [
        f"The reference models use no {words_for(result.model.spaces).feature}, and were "
        f"{'recalibrated' if result.model.recalibration else 'fitted'} on the same people as the "
        "model.",
        text_of(result).r2_of_new_people,
        *text_of(result).explain_error(),
    ]
    if result.is_recalibration:
        text.insert(0, "Each person was scored by a recalibration that had not seen them.")
    if "r2_added" in own_scores(result).index:
        features = words_for(result.model.spaces).features
        text.append(f"Added R² is what the {features} add to the best reference model.")
    if result.scores["low"].count():
        text.append("Brackets are 95% confidence intervals.")
    everything: list[Part] = [every_metric(result.scores, result.target)]
    if result.is_recalibration:
        everything.append(
            "Recalibration keeps people in the same order, so correlations and AUC are given only "
            "for the model before recalibration."
        )
    parts: list[Part] = [
        main_table(result, "r2_added", f"{deciding_metric(result)}_lead"),
        Details("Every metric", everything),
    ]
    return Section("Accuracy", " ".join(text), parts)


def calibration(result: Prediction) -> Section:
    """Show whether the predictions can be taken at face value."""
    text = "Can the predictions be taken at face value?"
    text = " ".join([text, *text_of(result).explain_calibration()])
    if not result.is_recalibration:
        text += (
            " Ideally the calibration slope is 1 and the offset (observed minus predicted) is 0. A "
            "slope below 1 means that the predictions are too extreme."
        )
    text = " ".join([text, *text_of(result).on_coverage])
    rows = own_scores(result).reset_index(drop=True)
    rows = rows[rows["metric"].str.startswith(("calibration", "coverage", "interval"))]
    parts: list[Part] = [every_metric(rows, result.target)] if len(rows) else []
    return Section("Calibration", text, [*parts, figures_of(result).calibration_picture()])


def main_table(result: Prediction, *further: str) -> TextTable:
    """Show a row for each model, with the metrics that a reader needs first."""
    target, rows = result.target, result.scores.dropna(subset="value")
    ranking = () if result.is_recalibration else target.family.leading_metrics[:1]
    metrics, lines = [*ranking, "r2", target.family.error_metric, *further], []
    for model, label in _labels(rows).items():
        lines.append([label, *cells(rows[rows["model"] == model], metrics)])
    header = ["Model", *(_title(target, metric, "this row") for metric in metrics)]
    return TextTable(header, lines, 1, has_main_row=True).without_empty_columns()


def every_metric(scores: pd.DataFrame, target: Target) -> TextTable:
    """Show a row for each metric and a column for each model."""
    labels, rows = _labels(scores), []
    for metric, part in scores.dropna(subset="value").groupby("metric", sort=False):
        rows.append([_title(target, metric, "this column"), *cells(part, labels, by="model")])
    return TextTable(["Metric", *labels.values()], rows, 1).without_empty_columns()


def _title(target: Target, metric: str, other: str) -> str:
    title = target.metrics[metric].title
    return f"{title} (model minus {other})" if metric.endswith("_lead") else title


def _labels(scores: pd.DataFrame) -> dict[str, str]:
    labels = {name: row_label(name) for name in scores["model"].unique()}
    if ORIGINAL in labels:
        labels |= {next(iter(labels)): _RECALIBRATED, ORIGINAL: _BEFORE}
        labels[MEAN] = f"Local {labels[MEAN].lower()}"
    return labels
