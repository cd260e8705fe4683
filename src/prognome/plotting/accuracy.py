"""Figures of how well models predict."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from prognome.engine.references import MEAN, row_label
from prognome.errors import InputError
from prognome.plotting.choices import choose
from prognome.plotting.style import BLUE, GREY, RED, axes, label, legend, literal, name_rows
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.results.records import is_erratic


def shown_metric(result: Evaluation, table: pd.DataFrame) -> str:
    """Name the metric to draw from one of its tables: AUC for classes, or else R²."""
    leading = [m for m in result.target.family.leading_metrics[:1] if m in set(table["metric"])]
    return leading[0] if leading else "r2"


def score_rows(result: Evaluation, metric: str) -> pd.DataFrame:
    """Return the rows that :func:`plot_scores` draws."""
    rows = result.scores[result.scores["metric"] == metric]
    rows = rows[rows["model"] != MEAN] if result.target.metrics[metric].ranks else rows
    is_model = rows["model"].isin(result.setup.models)
    rows = rows[is_model | (rows["imputer"] == rows["imputer"].iloc[0])]
    return _distinct(rows[rows["value"].notna() | rows["model"].isin(result.setup.models)])


def difference_rows(result: Evaluation, metric: str) -> pd.DataFrame:
    """Return the rows that :func:`plot_differences` draws."""
    rows = result.leads(metric).dropna(subset="value")
    rows = rows[rows[["value", "low", "high"]].fillna(0).round(3).any(axis=1)]
    rows = rows.assign(model=rows["other_model"], imputer=rows["other_imputer"])
    return _distinct(rows, result.setup.models[0])


def plot_scores(result: Evaluation, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each model's accuracy with its 95% CI, and the reference models as hollow dots.

    By default the metric is AUC for two classes, and otherwise R².
    """
    ax, table = axes(ax), result.scores
    metric = choose("metric", metric or shown_metric(result, table), table["metric"])
    rows = score_rows(result, metric)
    _intervals(ax, rows, rows["name"], filled=rows["model"].isin(result.setup.models).to_numpy())
    ax.axvline(
        0.5 if result.target.metrics[metric].scale == "share" else 0, color=GREY, linewidth=0.8
    )
    return label(ax, x=result.target.metrics[metric].title)


def plot_outcomes(result: Outcomes, *, ax: Axes | None = None) -> Axes:
    """Draw each outcome's main figure with its 95% CI, filled if the finding is supported.

    An AUC among other figures is drawn less its 0.5, so that all start from chance.
    """
    ax, rows, title = axes(ax), result.summary, " or ".join(result.figure_titles.values())
    chances = np.array([each.target.metrics[each.claimed_metric].chance for each in result])
    if chances.max() > (chance := chances.min()):
        rows[["value", "low", "high"]] -= chances[:, None]
        title += ", above chance"
    if result[0].trial:
        rows.loc[rows.apply(is_erratic, axis=1), ["value", "low", "high"]] = np.nan
    _intervals(ax, rows, list(rows["target"]), filled=(rows["finding"] == "supported").to_numpy())
    ax.axvline(chance, color=GREY, linewidth=0.8)
    return label(ax, x=title)


def plot_differences(
    result: Evaluation, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the main model minus each other model, on the same people and folds."""
    table = result.differences
    metric = choose("metric", metric or shown_metric(result, table), table["metric"])
    ax, rows = axes(ax), difference_rows(result, metric)
    _intervals(ax, rows, rows["name"], filled=rows["model"].isin(result.setup.models).to_numpy())
    ax.axvline(0, color=RED, linewidth=1)
    title = result.target.metrics[metric].title
    return label(ax, x=f"Difference in {title} (main model minus this model)")


def plot_permutations(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the main model's accuracy on shuffled outcomes, and on the real ones."""
    if result.permuted is None and len(result.significance):
        raise InputError("prognome 0.2.0 did not store the permutations. Run the study again.")
    if (statistics := result.test_statistics) is None:
        raise InputError("This result has no permutation test to draw.")
    ax, finite = axes(ax), statistics[np.isfinite(statistics)]
    span = (finite.min() - 1e-3, finite.max() + 1e-3)
    ax.stairs(*np.histogram(finite[1:], 50, span), fill=True, color=GREY, label="Shuffled outcomes")
    ax.axvline(statistics[0], color=RED, label="Real outcomes")
    ax.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    ax.locator_params("x", nbins=6)
    legend(ax, 2)
    return label(ax, x=result.tested_title, y="Permutations")


def plot_learning_curve(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw accuracy against the number of training people, with its 95% CIs."""
    if result.learning_curve.empty:
        raise InputError("This result has no learning curve to draw.")
    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    curve = result.learning_curve
    ax.vlines(curve["n_training"], curve["low"], curve["high"], color=BLUE, alpha=0.6)
    ax.plot(curve["n_training"], curve["value"], "o-", color=BLUE)
    ax.set_xlim(left=0)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return label(
        ax,
        x="Training people with the outcome",
        y=result.main_title,
    )


def plot_subgroups(
    result: Evaluation | Prediction, column: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the model's error at each level of a column, beside that of the reference models."""
    table, metric = result.subgroups, result.target.family.error_metric
    column = choose("column of subgroups", column, table["column"])
    errors = table[(table["column"] == column) & (table["metric"] == metric)]
    ax, ((model, part), *references) = axes(ax), errors.groupby("model", sort=False)
    names = [f"{level} ({count:,})" for level, count in part[["level", "people"]].to_numpy()]
    _intervals(ax, part, names, filled=np.ones(len(part), bool), name=model)
    for (name, theirs), marker in zip(references, "xD^sv", strict=False):
        (line,) = ax.plot(theirs["value"], range(len(theirs)), marker, color=RED, markersize=5)
        line.set(fillstyle="none", label=row_label(name))
    ax.set_xlim(left=0)
    legend(ax, 3)
    return label(ax, x=f"{result.target.metrics[metric].title}; lower is better")


def _distinct(rows: pd.DataFrame, always_with_imputer: str = "") -> pd.DataFrame:
    """Merge a model's equal rows, and give each a ``name``, with imputers only if they matter."""
    figures = rows[["value", "low", "high"]].round(3)
    equal = rows.groupby([rows["model"], *(figures[name] for name in figures)], dropna=False)
    imputers = equal["imputer"].transform(", ".join)
    rows = rows[equal.cumcount() == 0]
    is_varied = rows["model"].duplicated(keep=False) | (rows["model"] == always_with_imputer)
    names = rows["model"].map(row_label).astype(str)
    return rows.assign(name=names.mask(is_varied, names + " (" + imputers[rows.index] + ")"))


def _intervals(
    ax: Axes, rows: pd.DataFrame, names: Iterable[str], *, filled: np.ndarray, name: str = ""
) -> None:
    places = np.arange(len(rows))
    ax.hlines(places, rows["low"], rows["high"], color=BLUE, alpha=0.6)
    faces = np.where(filled, BLUE, "white").tolist()
    ax.scatter(rows["value"], places, 28, faces, edgecolors=BLUE, zorder=3, label=literal(name))
    ax.locator_params("x", nbins=5)
    name_rows(ax, names)
