"""Figures of how well models predict."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from prognome.engine.references import MEAN, row_label
from prognome.errors import InputError
from prognome.plotting.style import BLUE, GREY, RED, axes, choose, label, legend, literal, name_rows
from prognome.prediction.result import Prediction
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.results.readings import BLIND_STRATEGIES, findings, part_names
from prognome.results.records import ONLY
from prognome.text.numbers import in_sentence, stated_p

_BLIND_LINES = dict(zip(BLIND_STRATEGIES, ("--", ":"), strict=True))


def shown_metric(result: Evaluation, table: pd.DataFrame) -> str:
    """Name the metric to draw from one of its tables: AUC for classes, or else R²."""
    first = result.target.family.first_metric
    return first if first in set(table["metric"]) else "r2"


def score_rows(result: Evaluation, metric: str) -> pd.DataFrame:
    """Return the rows that :func:`plot_scores` draws."""
    rows = result.scores[result.scores["metric"] == metric]
    rows = rows[rows["model"] != MEAN] if result.target.metrics[metric].ranks else rows
    has_first_value = rows["value"].notna() & (rows["imputer"] == rows["imputer"].iloc[0])
    return _distinct(rows[rows["model"].isin(result.setup.models) | has_first_value])


def difference_rows(result: Evaluation, metric: str) -> pd.DataFrame:
    """Return the rows that :func:`plot_differences` draws."""
    rows = result.leads(metric).dropna(subset="value")
    rows = rows[rows[["value", "low", "high"]].fillna(0).round(3).any(axis=1)]
    rows = rows.assign(model=rows["other_model"], imputer=rows["other_imputer"])
    return _distinct(rows, result.setup.models[0])


def bracketed_p(result: Evaluation, metric: str) -> str:
    """Give the main model's p for a caption, with the corrected one if that differs."""
    tests = result.of_main(result.significance).set_index("metric").reindex([metric])
    texts = dict.fromkeys(map(stated_p, tests[["p", "p_familywise"]].iloc[0].dropna()))
    return f" ({'; corrected '.join(texts)})" if texts else ""


def plot_scores(result: Evaluation, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each model's accuracy with its 95% CI, and the reference models as hollow dots.

    By default the metric is AUC for classes, concordance for a time, and otherwise R².
    """
    ax, table = axes(ax), result.scores
    metric = choose("metric", metric or shown_metric(result, table), table["metric"])
    rows = score_rows(result, metric)
    _named_intervals(ax, rows, rows["name"], rows["model"].isin(result.setup.models))
    shown = result.target.metrics[metric]
    n_classes = len(result.target.family.endings) if metric == "balanced_accuracy" else 2
    ax.axvline(1 / max(n_classes, 2) if shown.scale == "share" else 0, color=GREY, linewidth=0.8)
    return label(ax, x=shown.title)


def plot_outcomes(result: Outcomes, *, ax: Axes | None = None) -> Axes:
    """Draw each outcome's main figure with its 95% CI, filled if the finding is supported.

    An AUC among other figures is drawn less its 0.5, so that all start from chance.
    """
    ax, rows, title = axes(ax), result.summary, " or ".join(result.figure_titles.values())
    chances = np.array([each.target.metrics[each.claimed_metric].chance for each in result])
    if chances.max() > (chance := chances.min()):
        rows[["value", "low", "high"]] -= chances[:, None]
        title += ", above chance"
    rows.loc[~rows.apply(result[0].claim.is_shown, axis=1), ["value", "low", "high"]] = np.nan
    names = rows["target"].mask(rows["qualifier"] == "in part", rows["target"] + " (in part)")
    _named_intervals(ax, rows, names, rows["finding"] == "supported")
    ax.axvline(chance, color=GREY, linewidth=0.8)
    return label(ax, x=title)


def plot_differences(
    result: Evaluation, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the main model minus each other model, on the same people and folds."""
    table = result.differences
    metric = choose("metric", metric or shown_metric(result, table), table["metric"])
    ax, rows = axes(ax), difference_rows(result, metric)
    _named_intervals(ax, rows, rows["name"], rows["model"].isin(result.setup.models))
    ax.axvline(0, color=RED, linewidth=1)
    title = result.target.metrics[metric].title
    return label(ax, x=f"Difference in {in_sentence(title)} (main model minus this model)")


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
    return label(ax, x="Training people with the outcome", y=result.main_title)


def plot_subgroups(
    result: Evaluation | Prediction, column: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the model's error at each level of a column, beside that of the reference models."""
    table, metric = result.subgroups, result.target.family.error_metric
    column = choose("column of subgroups", column, table["column"])
    errors = table[(table["column"] == column) & (table["metric"] == metric)]
    ax, ((model, part), *references) = axes(ax), errors.groupby("model", sort=False)
    names = [f"{level} ({count:,})" for level, count in part[["level", "people"]].to_numpy()]
    _named_intervals(ax, part, names, np.ones(len(part), bool), model)
    for (name, theirs), marker in zip(references, "xD^sv", strict=False):
        (line,) = ax.plot(theirs["value"], range(len(theirs)), marker, color=RED, markersize=5)
        line.set(fillstyle="none", label=row_label(name))
    ax.set_xlim(left=0)
    legend(ax, 3)
    return label(ax, x=f"{result.target.metrics[metric].title}; lower is better")


def plot_repeats(
    result: Evaluation, metric: str = "r2", *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of a model's score in each repeat, with the first imputer."""
    model = choose("repeats of a model", model, result.repeats.get("model", ()))
    table = result.repeats[result.repeats["model"] == model]
    table = table[table["imputer"] == table["imputer"].iloc[0]].dropna(subset="value")
    values = table.loc[table["metric"] == choose("metric", metric, table["metric"]), "value"]
    ax, span = axes(ax), (values.min() - 1e-3, values.max() + 1e-3)
    ax.hist(values, min(max(len(values) // 3, 5), 30), range=span, color=GREY, edgecolor="white")
    ax.axvline(values.mean(), color=RED, label="Mean")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.locator_params("x", nbins=4)
    legend(ax, 1)
    return label(ax, x=result.target.metrics[metric].title, y="Repeats")


def plot_lesions(result: Evaluation, kind: str = ONLY, *, ax: Axes | None = None) -> Axes:
    """Draw the difference in R² with ``"only"`` each part, or ``"without"`` it, and its 95% CI.

    A dot is filled if the part predicts alone, or if the loss without it is significant.
    """
    if (table := result.lesions).empty:
        raise InputError("This result has no lesions to draw. Set 'lesions' and run it again.")
    rows = table[table["kind"] == choose("kind of lesion", kind, table["kind"])]
    ax, names = axes(ax), part_names(table)
    places = pd.Series(pd.factorize(names)[0], table.index)[rows.index]
    _intervals(ax, places, rows.assign(value=rows["change"]), findings(table)[rows.index])
    ax.axvline(0, color=RED, linewidth=1, label="Whole model")
    if kind == ONLY:
        nothing = (rows["change"] - rows[result.setup.references.main_metric]).mean()
        ax.axvline(
            nothing, color=GREY, linestyle="--", linewidth=1, label=f"{result.main_title} = 0"
        )
    name_rows(ax, names.unique(), 30)
    legend(ax, 2)
    part = "only this part" if kind == ONLY else "without this part"
    return label(ax, x=f"Difference in R²\n({part}, minus whole)")


def plot_decision_curve(
    result: Evaluation | Prediction, event: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the net benefit of each model, and of choosing everyone or no one.

    ``event`` is "response" or "remission", if the result has both.
    """
    table = result.decision_curve.reindex(columns=["event", "threshold", "strategy", "net_benefit"])
    event = choose("decision curve", event, table["event"])
    rows, ax, markers = table[table["event"] == event], axes(ax), cycle("xD^s")
    for place, (name, part) in enumerate(rows.groupby("strategy", sort=False)):
        x, y, name = part["threshold"], part["net_benefit"], literal(row_label(name), 26)
        if name in _BLIND_LINES:
            ax.plot(x, y, _BLIND_LINES[name], color=GREY, linewidth=1, label=f"Choosing {name}")
        elif place:
            style = f"-{next(markers)}"
            ax.plot(x, y, style, color=RED, linewidth=1, markersize=4, fillstyle="none", label=name)
        else:
            ax.plot(x, y, color=BLUE, linewidth=2, zorder=3, label=name)
    # Far below zero a strategy is simply harmful, and would squeeze the rest of the figure.
    top = max(rows["net_benefit"].max(), 0.05)
    ax.set(xlim=(0, 1), ylim=(-0.2 * top, 1.05 * top))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, 3)
    return label(ax, x=f"Threshold for the chance of {event}", y="Net benefit")


def _distinct(rows: pd.DataFrame, always_with_imputer: str = "") -> pd.DataFrame:
    """Merge a model's equal rows, and give each a ``name``, with imputers only if they matter."""
    figures = rows[["value", "low", "high"]].round(3)
    equal = rows.groupby([rows["model"], *(figures[name] for name in figures)], dropna=False)
    imputers = equal["imputer"].transform(", ".join)
    rows = rows[equal.cumcount() == 0]
    is_varied = rows["model"].duplicated(keep=False) | (rows["model"] == always_with_imputer)
    names = rows["model"].map(row_label).astype(str)
    return rows.assign(name=names.mask(is_varied, names + " (" + imputers[rows.index] + ")"))


def _named_intervals(
    ax: Axes, rows: pd.DataFrame, names: Iterable[str], filled: ArrayLike, name: str = ""
) -> None:
    _intervals(ax, np.arange(len(rows)), rows, filled, name)
    ax.locator_params("x", nbins=5)
    name_rows(ax, names)


def _intervals(
    ax: Axes, places: ArrayLike, rows: pd.DataFrame, filled: ArrayLike, name: str = ""
) -> None:
    """Draw each row's ``value`` as a filled or hollow dot, on a bar from ``low`` to ``high``."""
    ax.hlines(places, rows["low"], rows["high"], color=BLUE, alpha=0.6)
    faces = np.where(filled, BLUE, "white").tolist()
    ax.scatter(rows["value"], places, 28, faces, edgecolors=BLUE, zorder=3, label=literal(name))
