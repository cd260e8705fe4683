"""The report's sections on parts of the data: which ones matter, and which the models selected."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from prognome import plotting
from prognome.data.spaces import EdgeSpace
from prognome.data.spaces.base import tasks_of
from prognome.errors import joined
from prognome.plotting.picture import Picture, rows_tall
from prognome.plotting.style import choose_key
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import Details, Part, Section
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.readings import lesion_limits, lesion_reading, part_names
from prognome.results.records import ONLY, WITHOUT
from prognome.text.numbers import p_value

_HEADING = "Which parts matter (virtual lesions)"


def lesions(result: Evaluation) -> Section:
    """Say which parts predict alone and which are needed, and show every refit."""
    if (table := result.lesions).empty:
        return Section(_HEADING)
    kinds = [kind for kind in (ONLY, WITHOUT) if kind in set(table["kind"])]
    caption = (
        "Any bars are 95% confidence intervals for the difference from the whole model. Filled "
        "dots are findings: a part that predicts alone (left), or a significant loss without it "
        "(right)."
    )
    plots = [partial(plotting.plot_lesions, result, kind) for kind in kinds]
    size = (3.9, rows_tall(part_names(table).nunique())[1] + 0.3)
    parts: list[Part] = [list(lesion_reading(result)), Picture("lesions", caption, plots, size)]
    tables = [_table(result, kind) for kind in kinds]
    parts += [" ".join(lesion_limits(result)), Details("The figures for each part", tables)]
    return Section(_HEADING, " ".join(_explanation(result)), parts)


def _explanation(result: Evaluation) -> Iterator[str]:
    setup, table = result.setup, result.lesions
    yield (
        f"The main model, {setup.models[0]}, was trained again on the same people and folds: "
        "with only one part of the data, to see whether that part is enough, and without it, to "
        "see whether it is needed."
    )
    if isinstance(setup.design.lesions, str):
        yield (
            "A network alone keeps the edges among its own nodes. Leaving it out removes every "
            "edge that touches them."
        )
    if adjusted := setup.references.adjusted:
        yield (
            f"Every model keeps {joined(adjusted)}, so R² includes what they predict. The tests "
            f"are about the added R², which is what the {setup.words.features} add."
        )
    if table["p"].notna().any():
        yield (
            "The corrected p allows for all of these tests, and those of any other outcomes: the "
            "chance of any false finding among them is at most 5%."
        )


def _table(result: Evaluation, kind: str) -> TextTable:
    rows = result.lesions.assign(name=part_names(result.lesions), value=result.lesions["change"])
    rows = rows[rows["kind"] == kind]
    columns = {
        "Only" if kind == ONLY else "Without": rows["name"],
        "Nodes": formatting.column(rows["n_nodes"], "{:,.0f}".format),
        "R²": rows["r2"].map(formatting.number),
        result.main_title: rows[result.setup.references.main_metric].map(formatting.number),
        "Difference in R²": rows.apply(formatting.with_interval, axis=1, metric="r2"),
        "p": rows["p"].map(p_value),
        formatting.CORRECTED_P: rows["p_familywise"].map(p_value),
        "p against random nodes": rows["p_size"].map(p_value),
    }
    return TextTable.of(columns.items(), 1).without_empty_columns()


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
    model = choose_key(result, "summed-edge model", None, result.strengths["model"])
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
