"""Charts of a model's features: matrices, hubs and strengths of edges, and bars of measures.

The edges are the consensus or, if the model selects none, the strongest. By default a chart shows
the first model and the first task.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from prognome.data.connectomes import anatomy
from prognome.data.shapes import square
from prognome.data.spaces import EdgeSpace, TableSpace
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.predictions import figures_of
from prognome.plotting.style import (
    SIGN_COLOURS,
    SMALL,
    axes,
    choose,
    features,
    label,
    legend,
    literal,
    name_rows,
)
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.feature_tables import significant_sets

MOST_HUBS, MOST_NETWORKS, BOTH = 15, 30, "both"
_MOST_COUNTED = 14
MOST_MEASURES = 12


def plot_network_matrix(
    result: Evaluation,
    sign: str = "positive",
    *,
    task: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's edges by pair of networks, in the atlas's order.

    A cell's shade is their share of the pair's edges, and its number is their count. ``sign`` is
    "positive", "negative" or "both", which splits each cell in two and leaves the counts out.
    """
    space, importance = features(result, EdgeSpace, task, model)
    if space.networks is None:
        raise InputError("A network matrix needs a 'nodes' table with a 'network' column.")
    pairs = {each: strongest.between_networks(space, importance, each) for each in strongest.SIGNS}
    shares = {
        each: (part / total.clip(lower=1)).to_numpy() for each, (part, total) in pairs.items()
    }
    ax, sign = axes(ax), choose("sign", sign, [*pairs, BOTH])
    counts, top = pairs["positive"][0], max(part.max() for part in shares.values()) or 1
    if sign == BOTH:
        _shade_both(ax, shares, top)
    else:
        _shade_one(ax, sign, pairs[sign][0], shares[sign], top)
    for pair in significant_sets(space, importance):
        corner = np.sort(counts.index.get_indexer(pair)) - 0.5
        ax.add_patch(Rectangle(tuple(corner), 1, 1, fill=False, linewidth=1.5, clip_on=False))
    name_rows(ax, counts.index, 22)
    names = [literal(name, 22) for name in counts.index]
    ax.set_xticks(range(len(names)), names, rotation=50, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0, labelsize=SMALL)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(-0.5, len(names) - 0.5), aspect="equal")
    return label(ax, "" if sign == BOTH else f"{sign.capitalize()} edges")


def plot_edge_matrix(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw every edge's pattern, nodes by nodes."""
    space, importance = features(result, EdgeSpace, task, model)
    ax, top, end = axes(ax), np.abs(importance.pattern).max() or 1, space.n_nodes + 0.5
    matrix = square(importance.pattern.astype(np.float32), space.n_nodes)
    image = ax.imshow(matrix, style.DIVERGING, vmin=-top, vmax=top, extent=(0.5, end, end, 0.5))
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label=style.PATTERN).ax.tick_params(labelsize=8)
    ax.locator_params(integer=True)
    return label(ax, x="Node", y="Node")


def plot_hubs(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the 15 nodes with the most of a model's edges."""
    space, importance = features(result, EdgeSpace, task, model)
    hubs = strongest.hubs(anatomy.with_region_names(space), importance).head(MOST_HUBS)
    ax, places = axes(ax), range(len(hubs))
    for sign, start in (("positive", 0), ("negative", hubs["positive"])):
        ax.barh(places, hubs[sign], left=start, color=SIGN_COLOURS[sign], label=sign.capitalize())
    pairs = zip(hubs["node"], hubs.get("network", hubs["node"]), strict=True)
    names = (node if network in node else f"{node} ({network})" for node, network in pairs)
    name_rows(ax, names, 52 if style.inches(ax)[0] > 4 else 28)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend(ax, 2)
    return label(ax, x=f"Number of {strongest.kind_of_edges(importance)} edges")


def plot_strengths(
    result: Evaluation, sign: str = "positive", *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each person's mean edge in one network against their outcome, in the first repeat.

    A sum would mostly show how many edges the person's fold selected.
    """
    table, sign = result.strengths, choose("sign", sign, SIGN_COLOURS)
    key = style.choose_key(result, "summed-edge model", model, table.get("model", ()))
    people = table[(table["model"] == key) & (table["repeat"] == 1) & (table[f"n_{sign}"] > 0)]
    means = (people[sign] / people[f"n_{sign}"]).set_axis(people["participant_id"])
    ax, output = axes(ax), result.importance_keys.get(key, ("", ""))[1]
    observed = figures_of(result).draw_against_outcome(ax, means, SIGN_COLOURS[sign], output)
    return label(ax, f"{sign.capitalize()} network", observed, "Mean of its edges")


def plot_measures(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the pattern of the strongest measures, 12 at most, as a bar for each."""
    space, importance = features(result, TableSpace, task, model)
    shown = strongest.strongest_features(importance)[:MOST_MEASURES]
    ax, patterns = axes(ax), importance.pattern[shown]
    for sign, direction in strongest.SIGNS.items():
        if len(places := (patterns * direction > 0).nonzero()[0]):
            ax.barh(places, patterns[places], color=SIGN_COLOURS[sign], label=sign.capitalize())
    ax.axvline(0, color="black", linewidth=0.6)
    name_rows(ax, (space.names[column] for column in shown), 44 if style.inches(ax)[0] > 4 else 28)
    if len(shown):
        legend(ax, 2)
    return label(ax, x="Pattern (in SDs)")


def _shade_one(ax: Axes, sign: str, counts: pd.DataFrame, shares: np.ndarray, top: float) -> None:
    """Shade the lower triangle, and write the counts in it if there is room."""
    places, lower = np.arange(len(counts)), np.tri(len(counts), dtype=bool)
    shown = np.where(lower, shares, np.nan)
    cells = ax.pcolormesh(places, places, shown, cmap=_shades(sign), vmin=0, vmax=top)
    for row, column in np.argwhere(lower & (counts > 0) & (len(counts) <= _MOST_COUNTED)):
        ink = "white" if shares[row, column] > 0.65 * top else "black"
        count = counts.iat[row, column]
        ax.text(column, row, count, ha="center", va="center", size=SMALL, color=ink)
    _share_bar(ax, cells, 0.8)


def _shade_both(ax: Axes, shares: dict[str, np.ndarray], top: float) -> None:
    """Split each cell of the lower triangle between the signs."""
    rows, columns = np.tril_indices(len(shares["positive"]))
    for sign, direction in strongest.SIGNS.items():
        corners = direction * np.array([[-0.46, 0.46], [-0.46, -0.46], [0.46, -0.46]])
        halves = np.column_stack([columns, rows])[:, None] + corners
        cells = PolyCollection(list(halves), array=shares[sign][rows, columns], cmap=_shades(sign))
        cells.set(clim=(0, top), linewidth=0)
        ax.add_collection(cells)
        bar = _share_bar(ax, cells, 0.78 - 0.03 * direction)
        bar.set_title("+" if direction > 0 else "−", size=8, pad=2)
        bar.tick_params(right=direction < 0, labelright=direction < 0)


def _shades(sign: str) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list(sign, ["#f4f6f8", SIGN_COLOURS[sign]])


def _share_bar(ax: Axes, cells: Collection, left: float) -> Axes:
    room = ax.inset_axes((left, 0.6, 0.04, 0.33))
    percent = FuncFormatter(lambda share, _: f"{100 * share:.3g}%")
    ax.figure.colorbar(cells, cax=room, ticks=MaxNLocator(3), format=percent)
    room.tick_params(labelsize=SMALL)
    return room
