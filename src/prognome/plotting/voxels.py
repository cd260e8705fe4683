"""Figures of the voxels that a model leans on, over the MNI template."""

from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from nibabel import Nifti1Image
from nibabel.affines import apply_affine
from scipy import ndimage

from prognome.data.spaces import VoxelSpace
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.choices import choose, features
from prognome.plotting.glass_brain import draw_outlines
from prognome.plotting.style import SMALL, axes
from prognome.results.evaluation import Evaluation
from prognome.results.strongest import clusters, strongest_features

_MOST_SLICES = 4
# A slice's pixels in MNI millimetres, with room above the brain for its title.
_X, _Y = np.arange(-80, 81), np.arange(-112, 95)
# What a glass brain looks through, along x, y and z.
_BOX = (np.arange(-80, 81, 2), np.arange(-112, 79, 2), np.arange(-74, 87, 2))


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
    for plane, origin in draw_outlines(ax):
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
    voxels = np.moveaxis(apply_affine(np.linalg.inv(image.affine), places), -1, 0)
    return np.asarray(ndimage.map_coordinates(image.dataobj, voxels, order=0, mode="grid-constant"))


def _colour_bar(cells: AxesImage, room: Axes, title: str) -> None:
    room.figure.colorbar(cells, cax=room).set_label(title, size=8)
    room.tick_params(labelsize=SMALL)
