"""The report of ``prognome run``."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from prognome.data.spaces import VoxelSpace
from prognome.evaluation.evaluate import Evaluation
from prognome.evaluation.importance import Importance
from prognome.report import brains, charts, formatting
from prognome.report.formatting import TITLES, TextTable, main_metric
from prognome.report.page import Picture, Section, render
from prognome.targets.change import ChangeTarget
from prognome.targets.latent import LatentTarget

_TOP_ROWS = 10


def evaluation_page(
    result: Evaluation, features: Mapping[str, pd.DataFrame], title: str, *, simulated: bool
) -> str:
    """Return the report as HTML, with only the sections that apply."""
    sections = [
        _people(result),
        _scores(result),
        _scatter(result),
        _slides_table(result),
        _differences(result),
        _permutations(result),
        _learning_curve(result),
        _brain(result, features),
        Section(
            "Notes",
            "What was left out, filled or assumed.",
            [list(result.notes)] if result.notes else [],
        ),
    ]
    verdict = result.verdict
    supported = verdict.finding == "supported"
    return render(
        title,
        [verdict.headline],
        verdict.remarks,
        sections,
        simulated=simulated,
        supported=supported,
    )


def _primary(result: Evaluation) -> tuple[str, str]:
    return result.problem.predictors[0], next(iter(result.problem.imputers))


def _people(result: Evaluation) -> Section:
    counts = result.people["role"].value_counts(sort=False)
    rows = [[role[0].upper() + role[1:], str(count)] for role, count in counts.items()]
    tasks = [
        f"{name} ({space.size:,} {space.unit}s)"
        for name, space, _ in result.problem.dataset.tasks()
    ]
    explanation = f"Images: {', '.join(tasks)}. Each person is listed in people.tsv."
    return Section("Who was included", explanation, [TextTable(["Role", "People"], rows, 1)])


def _scores(result: Evaluation) -> Section:
    problem, design = result.problem, result.problem.design
    scheme = (
        design.folds if isinstance(design.folds, str) else f"{design.repeats} × {design.folds}-fold"
    )
    text = [
        f"Held-out accuracy for {problem.target.label}, by {scheme} cross-validation with seed "
        f"{design.seed}. Predictions are pooled within a repeat, and metrics averaged over "
        "repeats. R² is the share of variance explained; below zero, the mean would have done "
        "better. Brackets are 95% intervals for fresh people."
    ]
    if design.group:
        text.append(f"People with the same '{design.group}' were never split.")
    if problem.confounds:
        text.append(
            "A model's row is for brain and confounds together, and p tests what the brain adds."
        )
    if isinstance(problem.target, LatentTarget):
        text.append(
            f"The factor is in the units of {problem.target.latent[problem.target.lead or 0]}. "
            "A test person's gaps were filled from their own other scores; the figure on whole "
            "batteries depends on no imputed truth."
        )
    if problem.has_classes:
        text.append(
            "Predictions are probabilities, so R² is the Brier skill score. For balanced accuracy, "
            "a person is called positive if their probability is above that class's share of the "
            "training people."
        )
    metrics = [
        "auc",
        "balanced_accuracy",
        "brier",
        "r2",
        "r2_added",
        "r2_brain_alone",
        "r2_whole",
        "sqrt_r2",
        "r",
        "r_beyond_baseline",
        "mse",
        "mae",
        "rae",
        "mape",
    ]
    return Section("Scores", " ".join(text), [formatting.scores(result, metrics)])


def _scatter(result: Evaluation) -> Section:
    table = result.predictions
    first = table[(table["repeat"] == 1) & table["model"].isin(result.problem.models)].dropna()
    explanation = (
        "Each dot is a held-out person in the first repeat. On the line, a prediction is perfect."
    )
    if result.problem.has_classes:
        explanation = (
            "Held-out people of the first repeat, in bands of predicted probability, against the "
            f"share who were {result.problem.target.label}. Calibrated probabilities lie on the "
            "line."
        )
    if first.empty:
        return Section("Observed against predicted", explanation, [])
    analyses = first.groupby(["model", "imputer"], sort=False)
    figure, axes = charts.panels(len(analyses), per_row=2 if len(analyses) == 4 else 3)
    for ax, ((model, imputer), own) in zip(axes, analyses, strict=True):
        name = f"{model}, {imputer}" if len(result.problem.imputers) > 1 else model
        charts.agreement(ax, own, has_classes=result.problem.has_classes, title=name, among=first)
    return Section("Observed against predicted", explanation, [Picture(figure, explanation)])


def _slides_table(result: Evaluation) -> Section:
    explanation = (
        "The layout of Dvornek et al.: SDs are across people, and each metric has its own p."
    )
    is_change = isinstance(result.problem.target, ChangeTarget)
    if is_change:
        explanation += (
            " MSE and r are on the normalised change. RAE and MAPE are on the later score, which "
            "contains the baseline, so compare them with the rows that use no image."
        )
    applies = (is_change or len(result.problem.models) > 1) and not result.problem.has_classes
    return Section(
        "Each metric with its test", explanation, [formatting.accuracy(result)] if applies else []
    )


def _differences(result: Evaluation) -> Section:
    model, imputer = _primary(result)
    own = result.differences.query("model == @model and imputer == @imputer and metric == 'r2'")
    rows = [
        [row["other_model"], row["other_imputer"], formatting.with_interval(row, "r2")]
        for _, row in own.iterrows()
    ]
    return Section(
        "Paired differences",
        f"How far {model} with {imputer} leads each alternative, on the same people and folds. "
        "All pairs are in differences.tsv.",
        [TextTable(["Against model", "Imputer", "Lead in R²"], rows, 2)],
    )


def _permutations(result: Evaluation) -> Section:
    metric = main_metric(result)
    if result.permuted is None or np.isnan(result.permuted.p[metric][0, 0]):
        return Section("Permutation test", "", [])
    statistics = result.permuted.statistics[metric][:, 0, 0]
    figure, (ax,) = charts.panels(1, size=(5.5, 2.6))
    charts.permutation_distribution(ax, statistics)
    charts.label(ax, x=TITLES[metric], y="Permutations")
    explanation = (
        f"The first repeat of the primary analysis was run again {len(statistics) - 1} times with "
        "scores shuffled against scans, refitting every step. p is the share of runs, the real one "
        "included, that did at least as well."
    )
    return Section(
        "Permutation test", explanation, [Picture(figure, "The permutation distribution")]
    )


def _learning_curve(result: Evaluation) -> Section:
    if result.learning_curve["value"].count() < 2:
        return Section("Learning curve", "", [])
    figure, (ax,) = charts.panels(1, size=(5.5, 2.6))
    charts.learning_curve(ax, result.learning_curve)
    charts.label(ax, x="Training people with the target", y=TITLES[main_metric(result)])
    explanation = (
        "The primary analysis with fewer training people and the same test folds. A curve that is "
        "still rising suggests that more people would help."
    )
    return Section("Learning curve", explanation, [Picture(figure, "Accuracy by training size")])


def _stability(importance: Importance) -> str:
    text = (
        f"Patterns correlate {formatting.number(importance.stability_across_folds)} between folds. "
        "Folds share most of their people, so even noise scores high."
    )
    if np.isnan(halves := importance.stability_across_halves):
        return text
    return f"{text} Between separate halves of the cohort, where noise gives 0, it is {halves:.3f}."


def _brain(result: Evaluation, features: Mapping[str, pd.DataFrame]) -> Section:
    model, _ = _primary(result)
    importance = result.importance[model]
    parts: list[TextTable | Picture | str] = []
    if result.verdict.finding != "supported":
        parts.append("Prediction was not shown, so what follows may be noise.")
    parts.append(_stability(importance))
    selecting = [
        (name, own.frequencies) for name, own in result.importance.items() if own.frequencies
    ]
    for task, space, columns in result.problem.dataset.tasks():
        if isinstance(space, VoxelSpace) and selecting:
            name, frequencies = selecting[0]
            figure = brains.selection_stages(space, {s: f[columns] for s, f in frequencies.items()})
            caption = f"The voxels of {task} that {name} kept, drawn on the MNI outline."
            parts += [caption, Picture(figure, caption)]
    for name, table in features.items():
        top = table[table["model"] == model].groupby("task", sort=False).head(_TOP_ROWS)
        top = top.drop(columns=["model", "pattern_sd"], errors="ignore").dropna(axis=1, how="all")
        if "x" in top:
            place = top[["x", "y", "z"]].round().astype(int).astype(str).agg(", ".join, axis=1)
            top = top.drop(columns=["x", "y", "z"])
            top.insert(1, "position_(mm)", place)
        parts += [f"The first {name} in {name}.tsv:", formatting.plain(top)]
    explanation = (
        f"What {model} used. A frequency is the share of folds that selected a feature. The "
        "pattern (Haufe et al. 2014) is how much a feature differs per SD of the prediction; "
        "unlike a weight, it can be read feature by feature."
    )
    return Section("Which features matter", explanation, parts)
