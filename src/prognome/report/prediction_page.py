"""The report of ``prognome predict``."""

import pandas as pd

from prognome.prediction.predict import Prediction
from prognome.report import charts, formatting
from prognome.report.formatting import TITLES, TextTable
from prognome.report.page import Picture, Section, render

_MOST_ROWS = 200


def prediction_page(result: Prediction, title: str, *, simulated: bool) -> str:
    """Return the report as HTML. With outcomes, it is marked as an external validation."""
    sections = [
        _validation(result),
        _people(result),
        _model(result),
        Section(
            "Notes",
            "What was left out, filled or assumed.",
            [list(result.notes)] if result.notes else [],
        ),
    ]
    kind = "Predictions" if result.scores.empty else "External validation"
    return render(
        f"{kind}: {title}", [headline(result)], result.warnings, sections, simulated=simulated
    )


def headline(result: Prediction) -> str:
    """Say in a sentence or two what was predicted, and how well."""
    model, count = result.model, result.predictions["predicted"].count()
    if result.scores.empty:
        noun = "person" if count == 1 else "people"
        return f"Predicted {model.outcome.label} for {count} new {noun}."
    rows, name = result.scores.set_index(["model", "metric"]), model.record.model
    figures = [
        f"{TITLES[metric]} = {formatting.with_interval(rows.loc[name, metric], metric)}"
        for metric in ("auc", "r2", "coverage")
        if (name, metric) in rows.index
    ]
    leads = result.scores[result.scores["metric"] == "r2_lead"]
    unbeaten = leads.loc[~(leads["low"] > 0), "model"].tolist()
    finding = "The model beats every comparator here."
    if unbeaten:
        finding = f"These data do not show that the model beats {', '.join(map(repr, unbeaten))}."
    elif not rows.loc[name, "r2"].value > 0:
        finding = "The model explains none of the variance among these people."
    count = len(result.predictions.dropna(subset=["predicted", "observed"]))
    return (
        f"External validation of {model.outcome.label} in {count} new people: "
        f"{'; '.join(figures)}. {finding}"
    )


def scores_by_metric(scores: pd.DataFrame) -> TextTable:
    """Show a column per predictor."""
    models, rows = list(scores["model"].unique()), []
    for metric, own in scores.dropna(subset="value").groupby("metric", sort=False):
        cells = {row["model"]: formatting.with_interval(row, metric) for _, row in own.iterrows()}
        rows.append([TITLES.get(metric, metric), *(cells.get(model, "") for model in models)])
    return TextTable(["Metric", *models], rows, 1)


def people_table(result: Prediction, most: int) -> TextTable:
    """Show the first people's predictions."""
    table = result.predictions.head(most).dropna(axis=1, how="all")
    words = table.select_dtypes(exclude="number").astype(object).fillna("")
    return formatting.plain(words.join(table.select_dtypes("number")))


def _validation(result: Prediction) -> Section:
    if result.scores.empty:
        return Section("External validation", "", [])
    scored = result.predictions.dropna(subset=["observed", "predicted"])
    figure, (ax,) = charts.panels(1, size=(4, 3.8))
    charts.agreement(ax, scored, has_classes=bool(result.model.outcome.classes))
    explanation = (
        "The model was not refitted. It holds no ids, so it cannot check that these people are "
        "new. Comparators were fitted on the training people too; R² is against the new people's "
        "own mean, so a shift between cohorts counts against it. A calibrated model has a slope of "
        f"1, and an offset (observed less predicted) of 0. Coverage should be {result.level:.0%}. "
        "Brackets are 95% intervals."
    )
    return Section(
        "External validation",
        explanation,
        [scores_by_metric(result.scores), Picture(figure, "Observed against predicted")],
    )


def _people(result: Prediction) -> Section:
    outcome, n_people = result.model.outcome, len(result.predictions)
    text = [
        f"Low to high holds the outcome for {result.level:.0%} of people who are like the training "
        "people, judged from held-out errors. It is a rate over people, not a promise for any one."
    ]
    if outcome.kind == "change":
        text.append(
            "Predicted is the change. Beside the expected later score is what the baseline score "
            "alone would predict."
        )
    if outcome.classes:
        text.append(
            f"Predicted is the probability of {outcome.classes[1]}, at the training people's share "
            f"of {result.model.mean:.0%}. An interval that reaches 1 allows {outcome.classes[1]}, "
            f"and one that reaches 0 allows {outcome.classes[0]}."
        )
    if n_people > _MOST_ROWS:
        text.append(f"These are the first {_MOST_ROWS} of the {n_people:,} in predictions.tsv.")
    return Section("Each person", " ".join(text), [people_table(result, _MOST_ROWS)])


def _model(result: Prediction) -> Section:
    record = result.model.record
    explanation = (
        f"{record.model} with the imputer '{record.imputer}', trained on {record.n_trained} "
        f"{'simulated ' * record.simulated}people. These figures are from its own study, by "
        "cross-validation."
    )
    accuracy = pd.DataFrame(record.accuracy).astype(dict.fromkeys(["value", "low", "high"], float))
    return Section("The model", explanation, [record.headline, scores_by_metric(accuracy)])
