"""The chord plot of CPM papers: a model's edges across a ring of the nodes."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import is_color_like, to_hex
from matplotlib.patches import Patch
from matplotlib.path import Path

from prognome.data.connectomes import anatomy
from prognome.data.spaces import EdgeSpace
from prognome.plotting import style
from prognome.plotting.charts import MOST_HUBS, MOST_NETWORKS
from prognome.plotting.style import SIGN_COLOURS, SMALL, axes, choose, features, literal
from prognome.results import strongest
from prognome.results.evaluation import Evaluation

MOST_CHORDS, MOST_NAMED, _LETTERS = 200, 48, 14
# In radii of a ring: half of its panel, where its names start, and a line of the legend.
_HALF, _NAMES, _LINE = 2.0, 1.17, 0.19
# The radius, in inches, below which the text shrinks with the ring.
_FULL_RADIUS = 0.8
# In radians: the breaks between hemispheres and between groups, and the room for a name.
_SIDE_BREAK, _GROUP_BREAK, _NAME_ROOM = 0.16, 0.03, 0.1
_YEO_7 = {
    "Vis": "#781286",
    "SomMot": "#4682b4",
    "DorsAttn": "#00760e",
    "SalVentAttn": "#c43afa",
    "Limbic": "#dcf8a4",
    "Cont": "#e69422",
    "Default": "#cd3e4e",
}
# Paul Tol's muted colours, which stay distinct under colour blindness, and then a grey.
_MUTED = "#332288 #88ccee #44aa99 #117733 #999933 #ddcc77 #cc6677 #882255 #aa4499 #bbbbbb"


@dataclass(frozen=True)
class Ring:
    """Where each node sits, clockwise from the top, with the left hemisphere on the left.

    Attributes
    ----------
    angles : ndarray of shape (n_nodes,)
    step : float
        The angle that one node takes.
    arcs : list of (str, ndarray)
        Each lobe of each hemisphere, or else each network, with its nodes in order. The names are
        empty if the table has neither.
    has_sides : bool
    """

    angles: np.ndarray
    step: float
    arcs: list[tuple[str, np.ndarray]]
    has_sides: bool

    @classmethod
    def of(cls, space: EdgeSpace) -> "Ring":
        """Order the nodes by hemisphere, lobe and network, as far as those are known."""
        sides, lobes = anatomy.hemispheres(space), anatomy.lobes(space)
        nothing = pd.Categorical([""] * space.n_nodes)
        networks = anatomy.networks(space) if has_networks(space) else nothing
        groups = lobes if lobes is not None and len(lobes.categories) <= MOST_NETWORKS else networks
        order, arcs, breaks = np.lexsort([networks.codes, groups.codes]), [], []
        for side in (anatomy.RIGHT, "", anatomy.LEFT) if sides is not None else (None,):
            nodes = order if sides is None else order[sides[order] == side]
            nodes = nodes[::-1] if side == anatomy.LEFT else nodes  # so that the halves mirror
            for place, (name, members) in enumerate(groupby(nodes, groups.__getitem__)):
                arcs.append((name, np.array(list(members))))
                breaks.append(_GROUP_BREAK if place else _SIDE_BREAK)
        step = (2 * np.pi - sum(breaks)) / space.n_nodes
        angles, start = np.zeros(space.n_nodes), -_SIDE_BREAK / 2
        for (_, nodes), skipped in zip(arcs, breaks, strict=True):
            angles[nodes] = start + skipped + step * (np.arange(len(nodes)) + 0.5)
            start += skipped + step * len(nodes)
        return cls(angles, step, arcs, sides is not None)

    def band(self, nodes: np.ndarray, inner: float, outer: float) -> np.ndarray:
        """Return the corners of a band that runs beside some neighbouring nodes."""
        start, stop = self.angles[nodes[[0, -1]]] + [-self.step / 2, self.step / 2]
        edge = _points(np.linspace(start, stop, 2 + int(20 * (stop - start))))
        return np.vstack([inner * edge, outer * edge[::-1]])


def has_networks(space: EdgeSpace) -> bool:
    """Tell whether the nodes are in networks that are few enough to draw."""
    return 1 < space.n_networks <= MOST_NETWORKS


def chords_size(space: EdgeSpace) -> tuple[float, float]:
    """Return the inches in which both rings have text of full size."""
    return 7.0, 0.84 * (2 * _HALF + _extra_height(space, 5))


def plot_chords(
    result: Evaluation,
    sign: str | None = None,
    *,
    task: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's 200 strongest edges across a ring of the nodes, with a ring for each sign.

    As far as the node table allows, the halves of a ring are the hemispheres, its arcs are the
    lobes, and its colours are the networks. With ``sign``, only the "positive" or the "negative"
    ring is drawn. A ring needs about 3 inches, and its text shrinks in less.
    """
    space, importance = features(result, EdgeSpace, task, model)
    signs = list(strongest.SIGNS) if sign is None else [choose("sign", sign, strongest.SIGNS)]
    ax, ring, columns = axes(ax, chords_size(space)), Ring.of(space), 1 + 2 * len(signs)
    width, extra = 2 * _HALF * len(signs), _extra_height(space, columns)
    scale = min(1, *style.inches(ax) / [width, 2 * _HALF + extra] / _FULL_RADIUS)
    size, colours = SMALL * scale, _network_colours(space)
    edges, directions = strongest.ranked_edges(importance), strongest.edge_signs(importance)
    names = _names(ring, space, strongest.hubs(space, importance).index[:MOST_HUBS].to_numpy())
    pairs, sizes = np.transpose(space.ends), np.abs(importance.pattern)
    for place, each in enumerate(signs):
        centre = np.array([2 * _HALF * place, 0])
        is_of_sign = directions[edges] == strongest.SIGNS[each]
        shown = edges[:MOST_CHORDS][is_of_sign[:MOST_CHORDS]][::-1]
        widths = 1.2 * scale * sizes[shown] / (sizes[edges].max(initial=0) or 1)
        _draw_chords(ax, _points(ring.angles)[pairs[shown]], centre, SIGN_COLOURS[each], widths)
        _draw_bands(ax, ring, space, colours, centre)
        _write_names(ax, names, centre, size)
        count = f"{len(shown)} of " if len(shown) < is_of_sign.sum() else ""
        title = f"{each.capitalize()} edges ({count}{is_of_sign.sum():,})"
        ax.text(centre[0], _HALF + 0.05, title, ha="center", size=size * 9 / SMALL)
        for x, side in ((-1.45, "Left"), (1.45, "Right")) if ring.has_sides else ():
            ax.text(centre[0] + x, 1.55, side, ha="center", size=size * 8 / SMALL, weight="bold")
    top = _HALF + _LINE
    ax.set(xlim=(-_HALF, width - _HALF), ylim=(top - 2 * _HALF - extra, top), aspect="equal")
    ax.set_axis_off()
    if colours:
        swatches = [Patch(color=colour) for colour in colours.values()]
        texts = [literal(name, 20) for name in colours]
        shape = {"ncols": columns, "handlelength": 1, "columnspacing": 1.5, "borderaxespad": 0}
        ax.legend(swatches, texts, loc="lower center", frameon=False, fontsize=size, **shape)
    return ax


def _points(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1)


def _extra_height(space: EdgeSpace, columns: int) -> float:
    """Return the room for a line of titles and for the legend."""
    return _LINE * (1 + (-(-space.n_networks // columns) if has_networks(space) else 0))


def _network_colours(space: EdgeSpace) -> dict[str, str]:
    """Take the table's colours, or else Yeo's for his seven networks, or else a palette."""
    names = list(anatomy.networks(space).categories) if has_networks(space) else []
    for known in (anatomy.network_colours(space), _YEO_7):
        if all(is_color_like(known.get(name)) for name in names):
            return {name: known[name] for name in names}
    palette = _MUTED.split()
    if len(names) > len(palette):
        palette = [to_hex(colormaps[name](at)) for name in ("tab20", "tab20b") for at in range(20)]
    return dict(zip(names, palette, strict=False))


def _names(ring: Ring, space: EdgeSpace, hubs: np.ndarray) -> dict[float, str]:
    """Name the arcs, or else some nodes. A name that would run into a greater one is left out."""
    arcs = sorted(ring.arcs, key=lambda arc: -len(arc[1]))
    wanted = [(ring.angles[nodes].mean(), name) for name, nodes in arcs if name]
    if not wanted:
        named = np.arange(space.n_nodes) if space.n_nodes <= MOST_NAMED else hubs
        regions = anatomy.with_region_names(space).names
        wanted = list(zip(ring.angles[named], regions[named], strict=True))
    names: dict[float, str] = {}
    for angle, name in wanted:
        if all(np.cos(angle - other) < np.cos(_NAME_ROOM) for other in names):
            names[angle] = name
    return names


def _draw_chords(
    ax: Axes, ends: np.ndarray, centre: np.ndarray, colour: str, widths: np.ndarray
) -> None:
    codes = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
    chords = [Path(np.array([a, 0.25 * (a + b), b]) + centre, codes) for a, b in ends]
    lines = PathCollection(chords, facecolors="none", edgecolors=colour, linewidths=widths)
    lines.set_alpha(0.6)
    ax.add_collection(lines, autolim=False)


def _draw_bands(
    ax: Axes, ring: Ring, space: EdgeSpace, colours: dict[str, str], centre: np.ndarray
) -> None:
    """Draw a band in the networks' colours, and outside it a thin line along each arc."""
    networks = space.names if space.networks is None else space.networks
    fills = np.array([colours.get(name, style.PALE) for name in networks])
    bands = [(ring.band(nodes, 1.115, 1.13), style.INK) for _, nodes in ring.arcs]
    for _, nodes in ring.arcs:
        for fill, run in groupby(nodes, fills.__getitem__):
            bands.append((ring.band(np.array(list(run)), 1.01, 1.1), str(fill)))
    corners, faces = [band + centre for band, _ in bands], [fill for _, fill in bands]
    ax.add_collection(PolyCollection(corners, facecolors=faces, linewidths=0), autolim=False)


def _write_names(ax: Axes, names: dict[float, str], centre: np.ndarray, size: float) -> None:
    for angle, name in names.items():
        (x, y), is_left = centre + _NAMES * _points(np.array(angle)), np.sin(angle) < 0
        ax.text(
            x,
            y,
            literal(name, _LETTERS),
            rotation=(270 if is_left else 90) - np.degrees(angle),
            rotation_mode="anchor",
            ha="right" if is_left else "left",
            va="center",
            size=size,
        )
