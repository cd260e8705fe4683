"""The outlines of a glass brain, and the figure of a model's strongest edges in it."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.choices import features
from prognome.plotting.style import SIGN_COLOURS, SMALL, axes
from prognome.results import strongest
from prognome.results.evaluation import Evaluation

MOST_IN_BRAIN = 60
# Where each view's origin goes, in millimetres. A view is named by the axis that it looks along.
_IN_A_ROW = {"x": (0, -22), "y": (165, -22), "z": (330, 0)}
_IN_TWO_ROWS = {"x": (0, 0), "y": (-17, -160), "z": (155, -45)}


def plot_connectome(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a model's 60 strongest edges from the side, the back and above.

    Nodes need MNI coordinates. A node's size shows how many of these edges it has.
    """
    space, importance = features(result, EdgeSpace, task, model)
    if space.coordinates is None:
        raise InputError(
            "A glass brain needs a 'nodes' table with 'x', 'y' and 'z' for every node."
        )
    ax, edges = axes(ax, (7, 2.4)), strongest.ranked_edges(importance)[:MOST_IN_BRAIN][::-1]
    ends = space.coordinates[np.transpose(space.ends)[edges]]
    nodes, degrees = np.unique(ends.reshape(-1, 3), axis=0, return_counts=True)
    colours = np.where(strongest.edge_signs(importance)[edges] > 0, *SIGN_COLOURS.values()).tolist()
    is_wide = style.is_wide(ax)
    weight = 1.0 if is_wide else 0.7
    for plane, origin in draw_outlines(ax):
        lines = list(ends[..., plane] + origin)
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=weight, alpha=0.8))
        (x, y), sizes = (nodes[:, plane] + origin).T, weight**2 * (3 + 3 * degrees)
        ax.scatter(x, y, sizes, style.INK, linewidths=0, zorder=3)
    loc, corner = ("center left", (1.02, 0.5)) if is_wide else ("lower right", (1, 0))
    shape: dict[str, Any] = {"borderpad": 0, "borderaxespad": 0, "handleheight": 0.2, "loc": loc}
    swatches = [Patch(color=each, label=sign.capitalize()) for sign, each in SIGN_COLOURS.items()]
    ax.legend(handles=swatches, bbox_to_anchor=corner, frameon=False, fontsize=8, **shape)
    return ax


def draw_outlines(ax: Axes) -> list[tuple[list[int], tuple[int, int]]]:
    """Draw an empty glass brain. Return each view's two MNI axes, and where its origin is."""
    origins, weight = (_IN_A_ROW, 0.45) if style.is_wide(ax) else (_IN_TWO_ROWS, 0.32)
    views = []
    for view, origin in origins.items():
        for (colour, width), path in _outline(view).items():
            placed = [path.transformed(Affine2D().translate(*origin))]
            pen: dict[str, Any] = {"edgecolors": [colour], "linewidths": weight * width}
            ax.add_collection(PathCollection(placed, facecolors="none", capstyle="round", **pen))
        for x, side in ((-64, "L"), (64, "R")) if view != "x" else ():
            ax.text(origin[0] + x, origin[1] + 62, side, ha="center", size=SMALL)
        views.append(([axis for axis in range(3) if axis != "xyz".index(view)], origin))
    ax.set_aspect("equal")
    ax.margins(0.01)
    ax.set_axis_off()
    return views


@cache
def _outline(view: str) -> dict[tuple[Any, float], Path]:
    """Join nilearn's hundreds of strokes by colour and width, which draws many times faster."""
    from nilearn.plotting.glass_brain import plot_brain_schematics  # slow, and not always needed

    ax, pens = Figure().add_subplot(), defaultdict(list)
    plot_brain_schematics(ax, view)
    strokes = ax.patches
    to_millimetres = strokes[0].get_transform() - ax.transData
    for stroke in strokes:
        pens[stroke.get_edgecolor(), stroke.get_linewidth()].append(stroke.get_path())
    return {
        pen: Path.make_compound_path(*paths).transformed(to_millimetres)
        for pen, paths in pens.items()
    }
