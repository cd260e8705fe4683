"""The report's section on the edges, voxels and measures behind a model's predictions."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from prognome import plotting
from prognome.data.connectomes import anatomy
from prognome.data.spaces import EdgeSpace, MapSpace, Space, VoxelSpace
from prognome.errors import joined, plural
from prognome.plotting import panels
from prognome.plotting.chords import has_networks
from prognome.plotting.edges import MOST_NETWORKS
from prognome.plotting.panels import Patterns
from prognome.report import tested_patterns
from prognome.report.main_figure import task_name, task_picture
from prognome.report.page import Download, Fold, Part, Section, Subheading
from prognome.report.pictures import Picture
from prognome.report.tested_patterns import first_rows
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.feature_tables import task_tables
from prognome.results.records import Importance
from prognome.storage.writers import tsv_text

_STAGES = {"candidate": "a candidate", "final": "a final input", "selected": "selected"}


def brain(result: Evaluation) -> Section:
    """Show the main model's features, task by task. Unless it predicts, all is folded away."""
    heading, tasks = result.setup.words.heading, Patterns.of(result)
    if not tasks:
        return Section(heading)
    units = {each.space.unit for each in tasks}
    unit = units.pop() if len(units) == 1 else "feature"
    parts: list[Part] = []
    for patterns in tasks:
        parts += [Subheading(patterns.task)] if len(tasks) > 1 else []
        parts += _task(result, patterns)
    parts.append(Fold("How stable the patterns are", [_stability(tasks[0].importance)]))
    if result.verdict.finding == "supported":
        return Section(heading, _what_a_pattern_is(result, unit), parts)
    what = "who benefits more" if result.trial else result.target.phrase
    if adjusted := result.setup.references.adjusted:
        what += f", beyond {joined(adjusted, most=5)}"
    reason = f"These data do not show that the {result.setup.words.features} predict {what}"
    if result.verdict.finding == "untested":
        reason = "The prediction was not tested"
    explanation = f"{reason}. So the {plural(unit)} that the model used may be only noise."
    fold = Fold(
        f"The {plural(unit)} that the model used", [_what_a_pattern_is(result, unit), *parts]
    )
    return Section(heading, explanation, [fold])


def _what_a_pattern_is(result: Evaluation, unit: str) -> str:
    predicted = f"predicted {'probability' if result.target.is_class else 'outcome'}"
    return (
        f"Each {unit} has a pattern: a number that says how much higher or lower that {unit} is in "
        f"people with a higher {'predicted benefit' if result.trial else predicted}. The strongest "
        f"{plural(unit)} are those whose patterns are furthest from zero, whether positive or "
        "negative."
    )


def _task(result: Evaluation, patterns: Patterns) -> list[Part]:
    space, importance = patterns.space, patterns.importance
    named = anatomy.with_region_names(space) if isinstance(space, EdgeSpace) else space
    tables = task_tables(named, importance)
    sentence, significant = tested_patterns.findings(result, space, tables)
    if not len(patterns.strongest):
        unused = f"No {space.unit} was selected in at least {_share(importance)} of the folds."
        return [*sentence, unused, *significant]
    pictures = _pictures(result, patterns)
    hubs = [Fold("Hubs", [pictures.pop(panels.HUBS)])] if panels.HUBS in pictures else []
    ranked = [_ranking(patterns), *_tables(result, patterns, named, tables)]
    is_supported = result.verdict.finding == "supported"
    if pictures or not is_supported:
        kind = strongest.kind_of_edges(importance) if isinstance(space, EdgeSpace) else "strongest"
        ranked = [Fold(f"The {kind} {space.units}", ranked)]
    further = _further_pictures(result, patterns) if is_supported else []
    shown = [*sentence, *pictures.values(), *(_not_drawn(space) if is_supported else ())]
    return [*shown, *ranked, *significant, *hubs, *further]


def _pictures(result: Evaluation, patterns: Patterns) -> dict[str, Picture]:
    """Draw what the first screen does not: one picture if untested, and none if not supported."""
    found, main = panels.feature_panels(result, patterns), panels.main_patterns(result)
    if not main:
        found = found[:1] if result.verdict.finding == "untested" else []
    elif main.task == patterns.task:
        found = found[1:]
    found.sort(key=lambda panel: panel.name == panels.NETWORKS)
    pictures = {panel.name: task_picture(result, patterns.task, panel) for panel in found}
    if matrix := pictures.get(panels.NETWORKS):  # here there is room for each sign, with counts
        plot = partial(plotting.plot_network_matrix, result, task=patterns.task)
        caption, side = panels.networks_caption(patterns), matrix.size[0] + 0.8
        plots = [partial(plot, sign) for sign in strongest.SIGNS]
        pictures[panels.NETWORKS] = Picture(matrix.name, caption, plots, (side, side))
    return pictures


def _not_drawn(space: Space) -> Iterator[str]:
    if isinstance(space, VoxelSpace) and not panels.fits_template(space.coordinates):
        yield "These maps are not in MNI space, so they are not drawn on a brain."
    if isinstance(space, EdgeSpace) and not panels.fits_template(space.coordinates):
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


def _tables(
    result: Evaluation, patterns: Patterns, named: Space, tables: Mapping[str, pd.DataFrame]
) -> list[Part]:
    space, importance, unit = patterns.space, patterns.importance, patterns.space.unit
    if isinstance(space, EdgeSpace) and isinstance(named, EdgeSpace):
        edges, by_region = (strongest.edge_table(each, importance) for each in (space, named))
        if not np.array_equal(space.names, named.names):
            edges = edges.assign(region_1=by_region["node_1"], region_2=by_region["node_2"])
        name = f"{task_name(result, patterns.task)}_{strongest.kind_of_edges(importance)}_edges.tsv"
        label = f"Download {panels.strongest_edges(patterns, strongest.MOST)}"
        return [
            first_rows(by_region, unit),
            Download(name, label, tsv_text(edges[: strongest.MOST])),
        ]
    if isinstance(space, VoxelSpace):
        text = (
            "Each row is a cluster of the strongest voxels that touch, and is placed at its peak."
        )
        parts: list[Part] = [text, first_rows(tables["clusters"], unit)]
    else:
        single = next(iter(space.tables(importance.table()).values()))
        parts = [first_rows(single.iloc[patterns.strongest], unit)]
    if isinstance(space, MapSpace) and "regions" in tables:
        parts.append(Fold("Means over each region", [first_rows(tables["regions"], unit)]))
    return parts


def _further_pictures(result: Evaluation, patterns: Patterns) -> list[Part]:
    space, task, name = patterns.space, patterns.task, task_name(result, patterns.task)
    if isinstance(space, EdgeSpace) and not has_networks(space):
        caption = (
            "The pattern of every edge. To group the edges by network, give the 'nodes' table a "
            f"column 'network' with 2 to {MOST_NETWORKS} networks."
        )
        plots = [partial(plotting.plot_edge_matrix, result, task=task)]
        return [Fold("All edges", [Picture(f"{name}_edges", caption, plots, (5, 4.2))])]
    selecting = [model for model, each in result.importance.items() if each.frequencies]
    if not (
        selecting and isinstance(space, VoxelSpace) and panels.fits_template(space.coordinates)
    ):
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
    return [Fold("How often each voxel was selected", pictures)]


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
