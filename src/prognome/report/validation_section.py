"""The report's words on how well a saved model predicted people whose outcome is known."""

import pandas as pd

from prognome.claims.prognosis.verdict import SMALL_SAMPLE
from prognome.data.dataset import words_for
from prognome.engine.references import MEAN, TITLES, row_label
from prognome.errors import counted, joined, listed
from prognome.plotting.predictions import calibration_picture
from prognome.prediction.overlap import RELATIVE, TRAINED, UNCHECKED
from prognome.prediction.predict import ORIGINAL, Prediction
from prognome.report import trust
from prognome.report.formatting import TextTable, with_interval
from prognome.report.page import Details, KeyFigure, Part, Section
from prognome.targets.base import Target
from prognome.text.numbers import rounded


def is_confirmed(result: Prediction) -> bool:
    """Whether new people show that the model beats every reference model."""
    if result.scores.empty or result.is_recalibration or result.repeats_training:
        return False
    explains = result.tested == "auc" or _of_model(result).loc["r2", "value"] > 0
    return not _unbeaten(result) and bool(explains)


def headline(result: Prediction) -> str:
    """Give the finding, its figures and the average error."""
    target, rows = result.target, _of_model(result)
    if result.stand_ins and rows.loc["r2", "value"] < 0 and result.tested != "auc":
        return (
            f"Taken as {target.label} itself, {listed(result.stand_ins)} is predicted worse than "
            "by its own mean, so it may be another measure or in other units."
        )
    if result.repeats_training:
        return (
            "These seem to be the people who trained the model. If so, this validates nothing, and "
            "the scores are far too good."
        )
    what = target.phrase + (f" (given as {listed(result.stand_ins)})" if result.stand_ins else "")
    people = f"{result.n_scored:,} new people"
    finding = f"In {people}, the model predicts {what} better than {_references(result)}"
    if unbeaten := _unbeaten(result):
        others = joined([TITLES[name] for name in unbeaten], " or ")
        finding = f"These {people} do not show that the model predicts {what} better than {others}"
    elif not is_confirmed(result):
        finding = f"In {people}, the model explains none of the variance in {what}"
    shown = ["auc"] if result.tested == "auc" else [*target.family.leading_metrics[:1], "r2"]
    figures = [*(_stated(target, rows.loc[metric]) for metric in shown), *_deciding_lead(result)]
    sentences = [f"{finding} ({'; '.join(figures)}).", trust.latest_error(result, says_where=False)]
    if is_confirmed(result) and min(rows.loc["r2", "value"], *_leads(result, "r2")["value"]) <= 0:
        sentences.append(
            "So it ranks people, but its chances cannot be taken at face value here; try "
            "--recalibrate."
        )
    if result.model.trial:
        sentences.append("This checks prognosis with both arms together, and not who benefits.")
    return " ".join(sentences)


def remarks(result: Prediction) -> list[str]:
    """Say whether the predictions are at the right level, and what limits the finding."""
    if result.scores.empty or result.repeats_training:
        return []
    rows, found = _of_model(result), []
    if not is_confirmed(result) and not result.is_recalibration and rows["low"].get("auc", 0) > 0.5:
        more = "it ranks them better" if result.tested == "auc" else "its chances are more accurate"
        found.append(
            "The AUC shows that the model ranks people better than chance. The finding asks for "
            f"more: that {more} than every reference model."
        )
    if "calibration_offset" in rows.index:
        offset = rows.loc["calibration_offset"]
        if offset["low"] > 0 or offset["high"] < 0:
            by = "" if result.target.is_class else f" by {rounded(abs(offset['value']))}"
            found.append(
                f"On average, the predictions were too {'low' if offset['value'] > 0 else 'high'}"
                f"{by}. The option --recalibrate corrects such a shift."
            )
    if "coverage" in rows.index and rows.loc["coverage", "high"] < result.level:
        found.append(
            f"The {result.level:.0%} prediction intervals held the outcome for only "
            f"{rows.loc['coverage', 'value']:.0%} of people, so they are too narrow here."
        )
    if result.n_scored < SMALL_SAMPLE:
        found.append(
            f"With only {result.n_scored} people, these figures are uncertain: another sample of "
            "this size could give quite different ones."
        )
    return found


def key_figures(result: Prediction) -> list[KeyFigure]:
    """Return the numbers to see first, unless they seem to come from the training people."""
    if result.repeats_training:
        return []
    target, rows = result.target, _of_model(result)
    shown = (m for m in (*target.family.leading_metrics[:1], "r2_added", "r2") if m in rows.index)
    figures = [KeyFigure.of(target.metrics[metric].title, rows.loc[metric]) for metric in shown]
    figures.append(trust.key_figure(result, says_where=False))
    if "coverage" in rows.index:
        share, aim = (
            f"{rows.loc['coverage', 'value']:.0%}",
            f"the aim is {result.level:.0%} or more",
        )
        figures.append(KeyFigure(target.metrics["coverage"].title, share, [aim]))
    given = [f"of {count:,}"] if (count := len(result.predictions)) > result.n_scored else []
    return [*figures, KeyFigure("People scored", f"{result.n_scored:,}", given)]


def accuracy(result: Prediction) -> Section:
    """Set the model beside the reference models."""
    text = [
        f"The reference models use no {words_for(result.model.spaces).feature}, and were "
        f"{'recalibrated' if result.model.recalibration else 'fitted'} on the same people as the "
        "model. R² is 1 for perfect predictions, and 0 for predicting the mean of the people here. "
        "So it is negative if the predictions are far too high or too low for everyone."
    ]
    if result.is_recalibration:
        text.insert(0, "Each person was scored by a recalibration that had not seen them.")
    if "r2_added" in _of_model(result).index:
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
        main_table(result, "r2_added", f"{_tested(result)}_lead"),
        Details("Every metric", everything),
    ]
    return Section("Accuracy", " ".join(text), parts)


def calibration(result: Prediction) -> Section:
    """Show whether the predictions can be taken at face value."""
    text = "Can the predictions be taken at face value?"
    if not result.is_recalibration:
        text += (
            " Ideally the calibration slope is 1 and the offset (observed minus predicted) is 0. A "
            "slope below 1 means that the predictions are too extreme."
        )
    rows = _of_model(result).reset_index(drop=True)
    rows = rows[rows["metric"].str.startswith(("calibration", "coverage", "interval"))]
    parts: list[Part] = [every_metric(rows, result.target)] if len(rows) else []
    return Section("Calibration", text, [*parts, calibration_picture(result)])


def main_table(result: Prediction, *further: str) -> TextTable:
    """Show a row for each model, with the metrics that a reader needs first."""
    target, rows = result.target, result.scores.dropna(subset="value")
    ranking = () if result.is_recalibration else target.family.leading_metrics[:1]
    metrics, lines = [*ranking, "r2", target.family.error_metric, *further], []
    for model, label in _labels(rows).items():
        part = rows[rows["model"] == model].set_index("metric")
        cells = [with_interval(part.loc[m], m) if m in part.index else "" for m in metrics]
        lines.append([label, *cells])
    header = ["Model", *(_title(target, metric, "this row") for metric in metrics)]
    return TextTable(header, lines, 1, has_main_row=True).without_empty_columns()


def every_metric(scores: pd.DataFrame, target: Target) -> TextTable:
    """Show a row for each metric and a column for each model."""
    labels, rows = _labels(scores), []
    for metric, part in scores.dropna(subset="value").groupby("metric", sort=False):
        cells = {row["model"]: with_interval(row, metric) for _, row in part.iterrows()}
        rows.append([_title(target, metric, "this column"), *(cells.get(m, "") for m in labels)])
    return TextTable(["Metric", *labels.values()], rows, 1).without_empty_columns()


def methods(result: Prediction) -> list[str]:
    """Say who was scored, and how."""
    sentences = []
    flags, reasons = (
        result.predictions["flag"].dropna(),
        {
            TRAINED: "had helped to train the model",
            RELATIVE: "had a relative or a second record among the training people",
        },
    )
    for reason, what in reasons.items():
        if count := sum(reason in flag for flag in flags):
            sentences.append(f"We excluded from all tests {counted(count, 'person')} who {what}.")
    remaining = "remaining " if sentences else ""
    if any(note.startswith(UNCHECKED) for note in result.notes):
        sentences.append("Overlap with the training sample could not be fully checked.")
    if len(result.scores):
        others = joined(TITLES[name] for name in result.scores["model"].unique() if name in TITLES)
        sentences.append(
            f"Accuracy and calibration were measured in the {result.n_scored:,} "
            f"{remaining}people who had the outcome, and accuracy was compared "
            f"with that of {others}."
        )
        if pd.notna(_of_model(result).loc["r2", "low"]):
            sentences.append("We used the jackknife for 95% confidence intervals of accuracy.")
            if result.tested == "auc":
                sentences.append(
                    "The interval of AUC was widened, where needed, to match the variance of the "
                    "Mann-Whitney test."
                )
    return sentences


def _of_model(result: Prediction) -> pd.DataFrame:
    rows = result.scores[result.scores["model"] == result.model.record.model]
    is_shown = rows["value"].notna() | rows["metric"].isin(
        ["r2", *result.target.family.leading_metrics]
    )
    return rows[is_shown].set_index("metric", drop=False)


def _tested(result: Prediction) -> str:
    """Name the metric that decides. A recalibration leaves AUC as it was."""
    return result.tested if result.tested and not result.is_recalibration else "r2"


def _leads(result: Prediction, metric: str) -> pd.DataFrame:
    return result.scores[result.scores["metric"] == f"{metric}_lead"]


def _unbeaten(result: Prediction) -> list[str]:
    leads = _leads(result, _tested(result))
    return list(leads.loc[~(leads["low"] > 0), "model"])


def _deciding_lead(result: Prediction) -> list[str]:
    """Give the least certain lead, unless the model's own interval already tells the verdict."""
    leads = _leads(result, metric := _tested(result)).dropna(subset="low")
    if not result.tested or leads.empty:
        return []
    row = leads.loc[leads["low"].idxmin()]
    is_above = _of_model(result).loc[metric, "low"] > (0.5 if metric == "auc" else 0)
    if len(leads) == 1 and is_above == (row["low"] > 0):
        return []
    return [_stated(result.target, row, f"lead over {TITLES[row['model']]}")]


def _references(result: Prediction) -> str:
    return TITLES[MEAN] if result.scores["model"].nunique() == 2 else "every reference model"


def _stated(target: Target, row: pd.Series, title: str = "") -> str:
    interval = "" if pd.isna(row["low"]) else f", 95% CI {row['low']:z.2f} to {row['high']:z.2f}"
    value = "n/a" if pd.isna(row["value"]) else f"{row['value']:z.2f}"
    return f"{title or target.metrics[row['metric']].title} = {value}{interval}"


def _title(target: Target, metric: str, other: str) -> str:
    title = target.metrics[metric].title
    return f"{title} (model minus {other})" if metric.endswith("_lead") else title


def _labels(scores: pd.DataFrame) -> dict[str, str]:
    labels = {name: row_label(name) for name in scores["model"].unique()}
    if ORIGINAL in labels:
        labels |= {next(iter(labels)): "Recalibrated", ORIGINAL: "Before recalibration"}
        labels[MEAN] = f"Local {labels[MEAN].lower()}"
    return labels
