"""The report's section on which networks and tasks matter."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from prognome import plotting
from prognome.errors import joined
from prognome.report import formatting
from prognome.report.formatting import TextTable
from prognome.report.page import Fold, Part, Section
from prognome.report.pictures import Picture, rows_tall
from prognome.results.evaluation import Evaluation
from prognome.results.lesions import findings, part_names
from prognome.results.records import ALPHA, ONLY, WITHOUT
from prognome.text.numbers import p_value

_HEADING, _MOST_NAMED = "Which parts matter (virtual lesions)", 20


def lesions(result: Evaluation) -> Section:
    """Say which parts predict alone and which are needed, and show every refit."""
    if (table := result.lesions).empty:
        return Section(_HEADING)
    kinds = [kind for kind in (ONLY, WITHOUT) if kind in set(table["kind"])]
    caption = (
        "Any bars are 95% confidence intervals for the difference from the whole model. Filled "
        "dots are "
        "findings: a part that predicts alone (left), or a significant loss without it (right)."
    )
    plots = [partial(plotting.plot_lesions, result, kind) for kind in kinds]
    size = (3.9, rows_tall(part_names(table).nunique())[1] + 0.3)
    parts: list[Part] = [list(_reading(result)), Picture("lesions", caption, plots, size)]
    tables = [_table(result, kind) for kind in kinds]
    parts += [" ".join(_limits(result)), Fold("The figures for each part", tables)]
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


def _reading(result: Evaluation) -> Iterator[str]:
    """Put the findings in words."""
    table = result.lesions
    names, found, alone = part_names(table), findings(table), table["kind"] == ONLY
    if table["p"].isna().all():
        yield "No test was run, so there is no claim about any part."
        return
    if (enough := found & alone).any():
        yield f"These parts predict {result.target.phrase} alone: {_listed(names[enough])}."
    else:
        yield f"These data do not show that any part predicts {result.target.phrase} alone."
    if (special := enough & (table["p_size"] <= ALPHA)).any():
        yield f"These also beat random nodes of the same number: {_listed(names[special])}."
    if (usual := enough & (table["p_size"] > ALPHA)).any():
        yield (
            "These do not clearly beat random nodes of the same number, so their size may be all "
            f"that counts: {_listed(names[usual])}."
        )
    if table.loc[~alone, "p"].isna().all():
        yield "The losses could not be tested; the notes say why."
    elif (needed := found & ~alone).any():
        yield f"Prediction is worse without each of these: {_listed(names[needed])}."
    else:
        yield (
            "No part is shown to be needed. That does not mean that none matters: other parts may "
            "carry the same information, and a small loss is hard to detect."
        )


def _limits(result: Evaluation) -> Iterator[str]:
    table, references = result.lesions, result.setup.references
    if result.trial:
        yield "These lesions are about the outcome in both arms together, and not who benefits."
    yield "A lesion changes what the model is shown. It does not tell what a brain would do."
    if table["p_size"].notna().any():
        yield "The p against random nodes is not corrected for the number of networks."
    if result.prognosis.finding == "not supported":
        yield (
            "The whole model is not shown to predict, so any finding here needs confirming in new "
            "people."
        )
    if references.sites and not references.adjusted:
        yield "Sites were not adjusted for, so a part may seem needed because it tells sites apart."
    if result.people["missing_scans"].notna().any():
        yield (
            "Some people lack a task. With that task alone nothing is known of their brains, which "
            'lowers its R². To compare tasks on equal terms, set missing_scans = "exclude".'
        )


def _table(result: Evaluation, kind: str) -> TextTable:
    rows = result.lesions.assign(name=part_names(result.lesions), value=result.lesions["change"])
    rows = rows[rows["kind"] == kind]
    columns = {
        "Only" if kind == ONLY else "Without": rows["name"],
        "Nodes": rows["n_nodes"].map("{:,.0f}".format, na_action="ignore"),
        "R²": rows["r2"].map(formatting.number),
        result.main_title: rows[result.setup.references.main_metric].map(formatting.number),
        "Difference in R²": rows.apply(formatting.with_interval, axis=1, metric="r2"),
    }
    titles = {"p": "p", "p_familywise": formatting.CORRECTED_P, "p_size": "p against random nodes"}
    for name, title in titles.items():
        columns[title] = rows[name].map(p_value, na_action="ignore")
    shown = pd.DataFrame(columns).dropna(axis=1, how="all").fillna("")
    return TextTable(list(shown), shown.to_numpy().tolist(), 1)


def _listed(names: pd.Series) -> str:
    return joined(names, most=_MOST_NAMED)
