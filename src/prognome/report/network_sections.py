"""The report's sections on the repeats, and on what the models selected."""

from functools import partial

import pandas as pd

from prognome import plotting
from prognome.data.spaces import EdgeSpace
from prognome.data.spaces.base import tasks_of
from prognome.report.formatting import TextTable
from prognome.report.page import Part, Section
from prognome.report.pictures import Picture
from prognome.results import strongest
from prognome.results.evaluation import Evaluation


def repeats(result: Evaluation) -> Section:
    """Show how the main model's score varies with the folds."""
    if result.repeats.empty or not result.is_fitted or result.setup.design.n_repeats < 2:
        return Section("Repeats of cross-validation")
    table = result.repeats.dropna(subset="value")
    table = table[(table[["model", "imputer"]] == list(result.setup.main_names)).all(axis=1)]
    wanted = [
        result.setup.references.main_metric,
        *result.target.family.leading_metrics[:1],
        "r",
        "rho",
    ]
    plots = [partial(plotting.plot_repeats, result, m) for m in wanted if m in set(table["metric"])]
    explanation = (
        "Each repeat splits the same people into new folds, and the reported accuracy is the mean "
        "of the repeats. Their spread shows only the luck of the split. It is not a confidence "
        "interval, because other people would give results that differ much more. The values for "
        "every model are in repeats.tsv."
    )
    caption = f"The accuracy of the main model in each of {result.setup.design.n_repeats} repeats."
    return Section(
        "Repeats of cross-validation", explanation, [Picture("repeats", caption, plots, (2.6, 2.3))]
    )


def networks(result: Evaluation) -> Section:
    """Say what each model selected, and what its exported edges are."""
    explanation = (
        "Some models select features, and do so again in every fold, from the training people "
        "alone. The choices of each fold are in selection.tsv."
    )
    parts = [*_thresholds(result.selection), *_exports(result), *_strengths(result)]
    return Section("Selected features", explanation, parts if len(result.selection) else [])


def _thresholds(selection: pd.DataFrame) -> list[Part]:
    if "n_selected" not in selection:
        return []
    rows = []
    for model, folds in selection.dropna(subset="n_selected").groupby("model", sort=False):
        for rule, counts in folds["n_selected"].groupby(folds.apply(_rule, axis=1)):
            low, high = counts.min(), counts.max()
            kept = f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"
            rows.append([str(model), str(rule), f"{len(counts)} of {len(folds)}", kept])
    return [TextTable(["Model", "Selection", "Folds", "Features kept"], rows, 2)]


def _rule(fold: pd.Series) -> str:
    if pd.notna(share := fold.get("sparsity")):
        return f"the strongest {100 * share:g}%"
    if pd.notna(threshold := fold.get("threshold")):
        return f"p ≤ {threshold:g}" if threshold < 1 else "none: all features"
    return "a given mask"


def _exports(result: Evaluation) -> list[Part]:
    rows = []
    for model, importance in result.importance.items():
        for task, space, columns in tasks_of(result.setup.spaces):
            if isinstance(space, EdgeSpace):
                signs = strongest.edge_signs(importance.of(columns))
                counts = (f"{(signs == sign).sum():,}" for sign in strongest.SIGNS.values())
                rows.append([model, task, f"{strongest.kind_of_edges(importance)} edges", *counts])
    text = (
        "The result folder has each model's edges as matrices, and as files for BrainNet Viewer. "
        f"Consensus edges are those selected in at least {100 * result.setup.design.consensus:g}% "
        "of the folds; 'consensus' under [analysis] sets that share. A model that selects no edges "
        "has no consensus, so its files hold its strongest edges. These people chose the edges, so "
        "any further test of them needs new people."
    )
    header = ["Model", "Task", "Its files hold", "Positive", "Negative"]
    return [text, TextTable(header, rows, 3)] if rows else []


def _strengths(result: Evaluation) -> list[Part]:
    if result.strengths.empty:
        return []
    model = result.strengths["model"].iloc[0]
    people = result.strengths[result.strengths["model"] == model].query("repeat == 1")
    signs = [sign for sign in strongest.SIGNS if people[f"n_{sign}"].any()]
    text = (
        "A person's network strength is the sum of their edges in the positive or the negative "
        "network. The edges were selected from other people, so the person's own score played no "
        "part in choosing them. "
    )
    if result.setup.references.adjusted:
        text += "The covariates' effect has been removed from the strengths. "
    text += "Everyone's strengths are in strengths.tsv."
    caption = f"Each person's network strength in {model}, divided by the number of edges."
    plots = [partial(plotting.plot_strengths, result, sign, model=model) for sign in signs]
    return [text, Picture("strengths", caption, plots, (3.4, 3.0))] if plots else []
