"""The report's tables of features, and what it says of those that are significant."""

from collections.abc import Mapping

import pandas as pd

from prognome.data.spaces import Space
from prognome.errors import joined
from prognome.report.formatting import CORRECTED_P, TextTable, amount
from prognome.report.page import Fold, Part
from prognome.results.evaluation import Evaluation
from prognome.results.feature_sets import feature_sets
from prognome.results.records import ALPHA
from prognome.text.numbers import p_value

MOST_ROWS = 10
_SETS = {"networks": "pairs of networks", "regions": "regions"}
_NAMES = {
    "node_1": "One end",
    "node_2": "Other end",
    "network_1": "Network",
    "network_2": "Other network",
    "region": "Region",
    "structure": "Structure",
    "position": "Position in the file",
    "hemisphere": "Hemisphere",
    "vertex": "Vertex",
    "place": "x, y, z (mm)",
}
_COUNT, _SHARE = "{:,}".format, "{:.0%}".format
_FIGURES = {
    "n_edges": ("Edges", _COUNT),
    "n_voxels": ("Voxels", _COUNT),
    "n_grayordinates": ("Grayordinates", _COUNT),
    "n_vertices": ("Vertices", _COUNT),
    "pattern": ("Pattern", amount),
    "mean": ("Mean pattern", amount),
    "peak_pattern": ("Pattern at the peak", amount),
    "pattern_size": ("Mean size of the patterns", amount),
    "selected_frequency": ("Folds that selected it", _SHARE),
    "final_frequency": ("Folds that kept it", _SHARE),
    "top_selected_frequency": ("Folds that selected its top voxel", _SHARE),
    "top_final_frequency": ("Folds that kept its top voxel", _SHARE),
    "p": ("p", p_value),
    "p_familywise": (CORRECTED_P, p_value),
}


def first_rows(table: pd.DataFrame, unit: str) -> TextTable:
    """Show the top of a table of features, with titles in words. The files have every column."""
    top = table.head(MOST_ROWS)
    if "x" in top:
        places = top[["x", "y", "z"]].round().astype(int).astype(str)
        top = top.assign(place=places.agg(", ".join, axis=1))
    if "node_1" in top:
        top = top.drop(columns=["network_1", "network_2"], errors="ignore")
    if "pattern_size" in top:  # means over a set of features
        top = top.drop(columns=top.filter(like="_frequency")).rename(columns={"pattern": "mean"})
    titles = {"measure": unit.capitalize(), **_NAMES}
    names = {title: top[name].astype(str) for name, title in titles.items() if name in top}
    figures = {
        title: top[name].map(text) for name, (title, text) in _FIGURES.items() if name in top
    }
    shown = pd.DataFrame(names | figures)
    return TextTable(list(shown), shown.to_numpy().tolist(), len(names))


def findings(
    result: Evaluation, space: Space, tables: Mapping[str, pd.DataFrame]
) -> tuple[list[Part], list[Part]]:
    """Return a sentence on one task's significant features and sets, and a fold that lists them."""
    if "p_familywise" not in (single := next(iter(tables.values()))):
        return [], []
    sets = feature_sets(space)
    tested = {_SETS[sets.table_name]: tables[sets.table_name]} if sets else {}
    tested[space.units] = single
    counts, lists = [], list[Part]()
    for plural, table in tested.items():
        found = table[table["p_familywise"] <= ALPHA].sort_values("p_familywise", kind="stable")
        count = f"{len(found):,}" if len(found) else "none"
        counts.append(f"{count} of the {len(table):,} {plural}")
        if len(found) > MOST_ROWS:
            lists.append(f"The first {MOST_ROWS} {plural} follow; the result files have them all.")
        if len(found):
            lists.append(first_rows(found, space.unit))
    beyond = " beyond the covariates" if result.setup.references.adjusted else ""
    sentence = (
        f"A significant relation to the outcome{beyond} was found for {joined(counts)} (corrected "
        f"p ≤ {ALPHA:g})."
    )
    if not lists:
        sentence = (
            f"After correction for multiple tests, no single {space.unit} has a significant "
            f"relation to the outcome{beyond}. A model can still predict from many weak ones."
        )
        return [sentence], []
    meaning = (
        f"A significant {space.unit} is related to the outcome in the direction of its pattern. "
        "That does not show that the model needs it, and one that is not significant may still "
        "help the model. The correction covers all features, but not any other outcomes."
    )
    return [sentence], [Fold("What was significant", [meaning, *lists])]
