"""The report's sections on whether a model is worth using: its chances and decisions."""

from functools import partial

import pandas as pd

from prognome import plotting
from prognome.engine.references import row_label
from prognome.errors import joined
from prognome.families.criteria import Criterion
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import figures_of
from prognome.prediction.result import Prediction
from prognome.report import formatting
from prognome.report.accuracy_sections import fitted_models, models_table
from prognome.report.catalogue import text_of
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section, SideBySide, Subheading
from prognome.results.evaluation import Evaluation
from prognome.results.readings import decision_finding
from prognome.results.trial import ignoring_arms
from prognome.targets.change import BASELINE
from prognome.text.notes import Note
from prognome.text.numbers import p_value


def calibration(result: Evaluation) -> Section:
    """Show whether the main model's predictions are on the right scale."""
    if result.setup.models[0] not in fitted_models(result):
        return Section("Calibration")
    text = text_of(result)
    aim = "A model is well calibrated if its predictions are right on average at every level."
    parts = [
        *text.calibration_figures(result.calibration),
        figures_of(result).calibration_picture(),
    ]
    return Section("Calibration", " ".join([aim, *text.explain_calibration()]), parts)


def chances(result: Evaluation | Prediction) -> Section:
    """Score the chances of response and of remission."""
    criteria, parts = result.target.criteria, list[Part]()
    for criterion in criteria:
        if result.scores.loc[result.scores["metric"] == criterion.metrics[1], "value"].count():
            caption = (
                f"People are grouped by their predicted chance of {criterion.name}, and the share "
                "who reached it is shown with its 95% confidence interval. Well calibrated chances "
                "lie on the line."
            )
            plots = [partial(plotting.plot_chances, result, criterion.name)]
            picture = Picture(f"chance-of-{criterion.noun}", caption, plots, (3.6, 3.4))
            parts.append(SideBySide([_scores(result, criterion), picture]))
    text = [f"{each.title} is {each.definition}." for each in criteria]
    text.append(
        "AUC is how often a person who reached it had a higher chance than one who did not; 0.5 is "
        "guessing. The Brier score is the mean squared error of the chances, so lower is better."
    )
    if result.target.baseline:
        text.append(
            "The baseline score alone often tells much of who will reach a threshold, so judge a "
            "model against that row, and not against 0.5."
        )
    if _gains(result) is not None:
        text.append("A difference is from the covariates or the baseline score alone; p tests it.")
    names = joined([each.name for each in criteria] or ["response"])
    return Section(f"Chance of {names}", " ".join(text), parts)


def decision_curves(result: Evaluation | Prediction) -> Section:
    """Set acting on the model against acting on a reference model, on everyone and on no one."""
    table, parts = result.decision_curve, list[Part]()
    # New people have no test of their own beyond the curve's intervals.
    is_supported = not isinstance(result, Evaluation) or result.prognosis.finding == "supported"
    events = table.groupby("event", sort=False) if len(table) else ()
    for number, (event, rows) in enumerate(events, start=1):
        caption = f"The net benefit of each way to choose people, for {event}. Higher is better."
        plots = [partial(plotting.plot_decision_curve, result, event)]
        parts += [
            Subheading(f"For {event}"),
            decision_finding(rows, is_supported=is_supported),
            Picture(f"decision-curve-{number}", caption, plots, (5.5, 3.2)),
            _net_benefits(rows),
        ]
    explanation = (
        "Would decisions be better with the model? Suppose that you act, for example by treating, "
        "if a person's chance reaches some threshold. A threshold of 20% says that one right "
        "choice is worth four wrong ones. Net benefit counts the right choices per person, minus "
        "the wrong ones at that rate. Decide on your threshold before you look."
    )
    trial = result.trial if isinstance(result, Evaluation) else result.model.trial
    limits = ignoring_arms(trial, Note("chances_ignore_arms"))
    return Section("Decision curve", " ".join([explanation, *limits]), parts)


def _scores(result: Evaluation | Prediction, criterion: Criterion) -> TextTable:
    table, lines = result.scores[result.scores["metric"].isin(criterion.metrics)], []
    gains = _gains(result)
    for (model, imputer), part in table.groupby(["model", "imputer"], sort=False):
        cells = []
        for _, row in part.iterrows():
            cells.append(formatting.with_interval(row, metric := row["metric"]))
            if gains is None:
                cells += ["", p_value(row["p"])]
            elif (key := (model, imputer, metric)) in gains.index:
                gain = gains.loc[key]
                cells += [formatting.with_interval(gain, metric), p_value(gain.get("p"))]
            else:
                cells += ["", ""]
        lines.append((model, imputer, cells))
    return models_table(["AUC", "Difference", "p", "Brier score", "Difference", "p"], lines)


def _gains(result: Evaluation | Prediction) -> pd.DataFrame | None:
    """Return each model's differences from the covariates, or else from the baseline score."""
    if not isinstance(result, Evaluation):
        return None
    references, table = result.setup.references, result.differences
    if not (references.adjusted or result.target.baseline):
        return None
    other = references.covariate_model if references.adjusted else BASELINE
    return table[table["other_model"] == other].set_index(["model", "imputer", "metric"])


def _net_benefits(rows: pd.DataFrame) -> TextTable:
    """Show every second threshold, with the model's lead over the best alternative."""
    lines = []
    for threshold, part in list(rows.groupby("threshold"))[1::2]:
        closest = part.loc[part["lead"].round(9).idxmin()]  # a reopened tie falls alike
        lead = formatting.with_interval(closest, "lead", ["lead", "lead_low", "lead_high"])
        lines.append([f"{threshold:.0%}", *map(formatting.number, part["net_benefit"]), lead])
    strategies = map(row_label, rows["strategy"].unique())
    return TextTable(["Threshold", *strategies, "Model minus best alternative"], lines, 1)
