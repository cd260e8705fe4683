"""Figures of a model's edges and voxels in the brain: a glass brain, and slices of the template."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from nibabel import Nifti1Image
from nibabel.affines import apply_affine

from prognome.data.spaces import EdgeSpace, VoxelSpace
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.style import SIGN_COLOURS, SMALL, axes, choose, features
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.strongest import clusters, strongest_features

MOST_IN_BRAIN = 60
# Where each view's origin goes, in millimetres. A view is named by the axis that it looks along.
_IN_A_ROW = {"x": (0, -22), "y": (165, -22), "z": (330, 0)}
_IN_TWO_ROWS = {"x": (0, 0), "y": (-17, -160), "z": (155, -45)}
_MOST_SLICES = 4
_MNI_BOX = ((-100, -135, -80), (100, 100, 115))
# A slice's pixels in MNI millimetres, with room above the brain for its title.
_X, _Y = np.arange(-80, 81), np.arange(-112, 95)
# What a glass brain looks through, along x, y and z.
_BOX = (np.arange(-80, 81, 2), np.arange(-112, 79, 2), np.arange(-74, 87, 2))


def fits_template(coordinates: np.ndarray | None) -> bool:
    """Tell whether most places lie where a brain in MNI space does."""
    if coordinates is None:
        return False
    low, high = _MNI_BOX
    return bool(((coordinates >= low) & (coordinates <= high)).all(axis=1).mean() > 0.5)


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
    for plane, origin in _draw_outlines(ax):
        lines = list(ends[..., plane] + origin)
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=weight, alpha=0.8))
        (x, y), sizes = (nodes[:, plane] + origin).T, weight**2 * (3 + 3 * degrees)
        ax.scatter(x, y, sizes, style.INK, linewidths=0, zorder=3)
    loc, corner = ("center left", (1.02, 0.5)) if is_wide else ("lower right", (1, 0))
    shape: dict[str, Any] = {"borderpad": 0, "borderaxespad": 0, "handleheight": 0.2, "loc": loc}
    swatches = [Patch(color=each, label=sign.capitalize()) for sign, each in SIGN_COLOURS.items()]
    ax.legend(handles=swatches, bbox_to_anchor=corner, frameon=False, fontsize=8, **shape)
    return ax


def _draw_outlines(ax: Axes) -> list[tuple[list[int], tuple[int, int]]]:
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


def plot_slices(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the strongest voxels' pattern, in axial slices through the strongest clusters' peaks."""
    space, importance = features(result, VoxelSpace, task, model)
    if (peaks := clusters(space, importance)).empty:
        raise InputError("This model used no voxel often enough, so there are no slices to draw.")
    voxels = strongest_features(importance)
    shown = importance.pattern * np.isin(np.arange(space.size), voxels)
    found = {round(z): z for z in np.r_[peaks["z"], space.coordinates[voxels, 2]].tolist()}
    heights, image = sorted(list(found.values())[:_MOST_SLICES]), space.image(shown)
    ax, top = axes(ax, (7, 2.4)), np.abs(shown).max()
    columns = len(heights) if style.is_wide(ax) else min(len(heights), 2)
    for place, z in enumerate(heights):
        x, y = len(_X) * (place % columns), -len(_Y) * (place // columns)
        box = (x + _X[0] - 0.5, x + _X[-1] + 0.5, y + _Y[0] - 0.5, y + _Y[-1] + 0.5)
        sampled = (_sampled(each, _X, _Y[:, None], z) for each in (_template(), image))
        brain, pattern = (np.ma.masked_equal(each, 0) for each in sampled)
        ax.imshow(brain, "gray", vmin=-0.3, vmax=1.1, extent=box, origin="lower")
        cells = ax.imshow(pattern, style.SIGNED, vmin=-top, vmax=top, extent=box, origin="lower")
        cells.set_interpolation("nearest")
        title = f"z = {round(z)}".replace("-", "−")
        ax.text(x, y + _Y[-1], title, ha="center", va="top", size=SMALL)
    for x, side in ((-68, "L"), (68, "R")):
        ax.text(x, 62, side, ha="center", size=SMALL)
    right, bottom = _X[0] + len(_X) * columns, y + _Y[0]
    ax.set(xlim=(_X[0], right + 20), ylim=(bottom, _Y[-1]))
    ax.set_axis_off()
    room = ax.inset_axes((right + 8, (bottom + _Y[-1]) / 2 - 80, 9, 150), transform=ax.transData)
    _colour_bar(cells, room, style.PATTERN)
    return ax


def plot_selection(
    result: Evaluation,
    stage: str | None = None,
    *,
    task: str | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw, in a glass brain, the share of folds in which each voxel passed a stage.

    The stages are "candidate" and "final" for the forests, and "selected" for the linear models.
    The mask is outlined.
    """
    space, importance = features(result, VoxelSpace, task, model)
    shares = importance.frequencies[choose("stage of selection", stage, importance.frequencies)]
    # One is added, so that a single sampling also tells where the mask is.
    ax, volume = axes(ax, (7, 2.4)), _sampled(space.image(shares + 1), *np.ix_(*_BOX))
    for plane, origin in _draw_outlines(ax):
        seen = volume.max(axis=3 - sum(plane)).T - 1
        x, y = (_BOX[axis] + shift for axis, shift in zip(plane, origin, strict=True))
        box, shown = (x[0] - 1, x[-1] + 1, y[0] - 1, y[-1] + 1), np.ma.masked_less_equal(seen, 0)
        cells = ax.imshow(shown, "viridis_r", vmin=0, vmax=1, extent=box, origin="lower")
        if not space.mask.all() and (seen >= 0).any():
            ax.contour(x, y, seen >= 0, [0.5], colors=style.RED, linewidths=0.6)
    ax.autoscale(tight=True)
    _colour_bar(cells, ax.inset_axes((1.02, 0.15, 0.02, 0.7)), "Share of the folds")
    return ax


@cache
def _template() -> Nifti1Image:
    from nilearn.datasets import load_mni152_template  # slow, so only when it is needed

    template: Nifti1Image = load_mni152_template()
    return template


def _sampled(image: Nifti1Image, *coordinates: np.ndarray | float) -> np.ndarray:
    """Return the nearest voxel's value at each x, y and z, which broadcast against each other."""
    places = np.stack(np.broadcast_arrays(*coordinates), axis=-1)
    voxels = np.floor(apply_affine(np.linalg.inv(image.affine), places) + 0.5).astype(int)
    inside = voxels.clip(0, np.subtract(image.shape, 1))
    values = np.asarray(image.dataobj)[tuple(np.moveaxis(inside, -1, 0))]
    return np.where((inside == voxels).all(axis=-1), values, 0)


def _colour_bar(cells: AxesImage, room: Axes, title: str) -> None:
    room.figure.colorbar(cells, cax=room).set_label(title, size=8)
    room.tick_params(labelsize=SMALL)
