"""The report's section on the edges, voxels and measures behind a model's predictions."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from prognome import plotting
from prognome.data.connectomes import anatomy
from prognome.data.spaces import EdgeSpace, MapSpace, Space, VoxelSpace
from prognome.errors import joined, plural
from prognome.plotting.brains import fits_template
from prognome.plotting.charts import MOST_NETWORKS
from prognome.plotting.chords import has_networks
from prognome.plotting.patterns import HUBS, NETWORKS, Patterns, main_patterns
from prognome.plotting.picture import Picture
from prognome.plotting.predictions import figures_of
from prognome.report.catalogue import text_of
from prognome.report.formatting import CORRECTED_P, TextTable, amount
from prognome.report.page import Details, Download, Part, Section, Subheading
from prognome.report.pictures import task_name, task_picture
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.feature_tables import feature_sets, task_tables
from prognome.results.records import ALPHA, Importance
from prognome.storage.writers import tsv_text
from prognome.text.numbers import p_value

_STAGES = {"candidate": "a candidate", "final": "a final input", "selected": "selected"}
_MOST_ROWS = 10
Tables = Mapping[str, pd.DataFrame]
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


def brain(result: Evaluation) -> Section:
    """Show the main model's features, task by task. Unless it predicts, all is folded away."""
    heading, tasks = result.setup.words.heading, Patterns.of(result)
    if not tasks:
        return Section(heading)
    units = {each.space.unit for each in tasks}
    unit = units.pop() if len(units) == 1 else "feature"
    parts: list[Part] = []
    for output, of_output in groupby(tasks, lambda each: each.output):
        found = _of_output(list(of_output))
        if output != tasks[0].output:
            found = [Details(f"The class '{output}'", found)]
        elif output:
            found.insert(0, Subheading(f"The class '{output}', which has the best AUC"))
        parts += found
    predicted = result.claim.prediction or figures_of(result).prediction
    meaning = (
        f"Each {unit} has a pattern: a number that says how much higher or lower that {unit} is in "
        f"people with a higher {predicted}. The strongest {plural(unit)} are those whose patterns "
        "are furthest from zero, whether positive or negative."
    )
    meaning = " ".join([meaning, *text_of(result).on_patterns])
    if result.verdict.finding == "supported":
        return Section(heading, meaning, parts)
    what = result.claim.subject or result.target.phrase
    if adjusted := result.setup.references.adjusted:
        what += f", beyond {joined(adjusted, most=5)}"
    reason = f"These data do not show that the {result.setup.words.features} predict {what}"
    if result.verdict.finding == "untested":
        reason = "The prediction was not tested"
    explanation = f"{reason}. So the {plural(unit)} that the model used may be only noise."
    fold = Details(f"The {plural(unit)} that the model used", [meaning, *parts])
    return Section(heading, explanation, [fold])


def _of_output(tasks: list[Patterns]) -> list[Part]:
    parts: list[Part] = []
    for patterns in tasks:
        parts += [Subheading(patterns.task)] if len(tasks) > 1 else []
        parts += _task(patterns)
    return [*parts, Details("How stable the patterns are", [_stability(tasks[0].importance)])]


def _task(patterns: Patterns) -> list[Part]:
    space, importance = patterns.space, patterns.importance
    named = anatomy.with_region_names(space) if isinstance(space, EdgeSpace) else space
    tables = task_tables(named, importance)
    sentence, significant = _findings(patterns, tables)
    if not len(patterns.strongest):
        unused = f"No {space.unit} was selected in at least {_share(importance)} of the folds."
        return [*sentence, unused, *significant]
    pictures = _pictures(patterns)
    hubs = [Details("Hubs", [pictures.pop(HUBS)])] if HUBS in pictures else []
    ranked = [_ranking(patterns), *_tables(patterns, named, tables)]
    is_supported = patterns.result.verdict.finding == "supported"
    if pictures or not is_supported:
        kind = strongest.kind_of_edges(importance) if isinstance(space, EdgeSpace) else "strongest"
        ranked = [Details(f"The {kind} {space.units}", ranked)]
    further = _further_pictures(patterns) if is_supported and patterns.is_leading else []
    shown = [
        *sentence,
        *pictures.values(),
        *(_not_drawn(space) if is_supported and patterns.is_leading else ()),
    ]
    return [*shown, *ranked, *significant, *hubs, *further]


def _pictures(patterns: Patterns) -> dict[str, Picture]:
    """Draw what the first screen does not: one picture if untested, and none if not supported."""
    found, main = patterns.pictures(), main_patterns(patterns.result)
    if not main:
        found = found[:1] if patterns.result.verdict.finding == "untested" else []
    elif not patterns.is_leading:  # twelve classes would make the page too heavy to open
        found = found[:1]
    elif main.task == patterns.task:
        found = found[1:]
    found.sort(key=lambda each: each.name == NETWORKS)
    pictures = {each.name: task_picture(patterns, each) for each in found}
    if matrix := pictures.get(NETWORKS):  # here there is room for each sign, with counts
        (plot,) = patterns.plots(plotting.plot_network_matrix)
        caption, side = patterns.networks_caption(), matrix.size[0] + 0.8
        plots = [partial(plot, sign) for sign in strongest.SIGNS]
        pictures[NETWORKS] = Picture(matrix.name, caption, plots, (side, side))
    return pictures


def _not_drawn(space: Space) -> Iterator[str]:
    if isinstance(space, VoxelSpace) and not fits_template(space.coordinates):
        yield "These maps are not in MNI space, so they are not drawn on a brain."
    if isinstance(space, EdgeSpace) and not fits_template(space.coordinates):
        yield "To see the edges in a brain, give a 'nodes' table with MNI x, y and z for each node."


def _ranking(patterns: Patterns) -> str:
    """Say how the features that are shown were chosen."""
    space, importance, count = patterns.space, patterns.importance, len(patterns.strongest)
    selects = "selected" in importance.frequencies
    often = f"that the model selected in at least {_share(importance)} of the folds"
    if selects and isinstance(space, EdgeSpace):
        text = f"The consensus edges are those {often}: {count:,} of the {space.size:,}."
        if 2 * count > space.size:
            text += " That is most of the connectome, so only their signs and sizes say anything."
    else:
        text = (
            f"The {space.units} are ranked by the size of their patterns, and the top {count:,} of "
            f"the {space.size:,} count as the strongest."
        )
        text += f" Only those {often} are ranked." if selects else ""
    units = f"SDs of the {space.unit}" if space.has_mixed_units else f"the {space.unit}'s units"
    return f"{text} This is not a test. A pattern is in {units}, per SD of the prediction."


def _tables(patterns: Patterns, named: Space, tables: Tables) -> list[Part]:
    space, importance, unit = patterns.space, patterns.importance, patterns.space.unit
    if isinstance(space, EdgeSpace) and isinstance(named, EdgeSpace):
        edges, by_region = (strongest.edge_table(each, importance) for each in (space, named))
        if not np.array_equal(space.names, named.names):
            edges = edges.assign(region_1=by_region["node_1"], region_2=by_region["node_2"])
        name = f"{task_name(patterns)}_{strongest.kind_of_edges(importance)}_edges.tsv"
        label = f"Download {patterns.name_edges(strongest.MOST)}"
        return [
            _first_rows(by_region, unit),
            Download(name, label, tsv_text(edges[: strongest.MOST])),
        ]
    if isinstance(space, VoxelSpace):
        text = (
            "Each row is a cluster of the strongest voxels that touch, and is placed at its peak."
        )
        parts: list[Part] = [text, _first_rows(tables["clusters"], unit)]
    else:
        single = next(iter(space.tables(importance.table()).values()))
        parts = [_first_rows(single.iloc[patterns.strongest], unit)]
    if isinstance(space, MapSpace) and "regions" in tables:
        parts.append(Details("Means over each region", [_first_rows(tables["regions"], unit)]))
    return parts


def _further_pictures(patterns: Patterns) -> list[Part]:
    result, space, task, name = patterns.result, patterns.space, patterns.task, task_name(patterns)
    if isinstance(space, EdgeSpace) and not has_networks(space):
        caption = (
            "The pattern of every edge. To group the edges by network, give the 'nodes' table a "
            f"column 'network' with 2 to {MOST_NETWORKS} networks."
        )
        plots = patterns.plots(plotting.plot_edge_matrix)
        return [Details("All edges", [Picture(f"{name}_edges", caption, plots, (5, 4.2))])]
    keys = (key for key, (_, output) in result.importance_keys.items() if output == patterns.output)
    selecting = [key for key in keys if result.importance[key].frequencies]
    if not (selecting and isinstance(space, VoxelSpace) and fits_template(space.coordinates)):
        return []
    pictures = [
        Picture(
            f"{name}_{stage}",
            f"The share of folds in which a voxel was {_STAGES[stage]} in {selecting[0]}. Any mask "
            "is outlined.",
            [partial(plotting.plot_selection, result, stage, task=task, model=selecting[0])],
            (6.0, 2.2),
            is_brain=True,
        )
        for stage in result.importance[selecting[0]].frequencies
        if stage in _STAGES
    ]
    return [Details("How often each voxel was selected", pictures)]


def _stability(importance: Importance) -> str:
    text = (
        "Would other people give the same patterns? Between the folds of cross-validation, the "
        f"patterns correlate at r = {importance.stability_across_folds:.2f}. The folds share most "
        "of their people, so this is high even for noise."
    )
    if np.isnan(importance.stability_across_folds):
        text = "The patterns of different folds could not be compared."
    if np.isnan(halves := importance.stability_across_halves):
        return text
    return (
        f"{text} A stricter check trains the model on two separate halves of the people, where "
        f"noise gives about 0. It gives r = {halves:z.2f}."
    )


def _share(importance: Importance) -> str:
    return f"{100 * importance.consensus:g}%"


def _first_rows(table: pd.DataFrame, unit: str) -> TextTable:
    """Show the top of a table of features, with titles in words. The files have every column."""
    top = table.head(_MOST_ROWS)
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
    return TextTable.of((names | figures).items(), len(names))


def _findings(patterns: Patterns, tables: Tables) -> tuple[list[Part], list[Part]]:
    """Return a sentence on one task's significant features and sets, and a fold that lists them."""
    if "p_familywise" not in (single := next(iter(tables.values()))):
        return [], []
    result, space, sets = patterns.result, patterns.space, feature_sets(patterns.space)
    tested = {_SETS[sets.table_name]: tables[sets.table_name]} if sets else {}
    tested[space.units] = single
    counts, lists = [], list[Part]()
    for units, table in tested.items():
        found = table[table["p_familywise"] <= ALPHA].sort_values("p_familywise", kind="stable")
        count = f"{len(found):,}" if len(found) else "none"
        counts.append(f"{count} of the {len(table):,} {units}")
        if len(found) > _MOST_ROWS:
            lists.append(f"The first {_MOST_ROWS} {units} follow; the result files have them all.")
        if len(found):
            lists.append(_first_rows(found, space.unit))
    beyond = " beyond the covariates" if result.setup.references.adjusted else ""
    covered = "features and classes" if patterns.output else "features"
    outcome = "being in this class" if patterns.output else "the outcome"
    sentence = (
        f"A significant relation to {outcome}{beyond} was found for {joined(counts)} (corrected "
        f"p ≤ {ALPHA:g})."
    )
    if not lists:
        sentence = (
            f"After correction for multiple tests, no single {space.unit} has a significant "
            f"relation to {outcome}{beyond}. A model can still predict from many weak ones."
        )
        return [sentence], []
    meaning = (
        f"A significant {space.unit} is related to {outcome} in the direction of its pattern. "
        "That does not show that the model needs it, and one that is not significant may still "
        f"help the model. The correction covers all {covered}, but not any other outcomes."
    )
    return [sentence], [Details("What was significant", [meaning, *lists])]
