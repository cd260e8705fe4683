"""Figures of the voxels that a model leans on, over the MNI template."""

import numpy as np
from matplotlib.axes import Axes

from prognome.data.spaces import VoxelSpace
from prognome.errors import InputError
from prognome.plotting import style
from prognome.plotting.choices import choose, features
from prognome.plotting.style import axes
from prognome.results.evaluation import Evaluation
from prognome.results.leading import clusters, leading

_MOST_SLICES = 4


def plot_slices(
    result: Evaluation, *, task: str | None = None, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the leading voxels' pattern, in axial slices through the strongest clusters' peaks."""
    from nilearn.plotting import plot_stat_map  # takes seconds, so only when it is needed

    space, importance = features(result, VoxelSpace, task, model)
    if (peaks := clusters(space, importance)).empty:
        raise InputError("No voxel leads in this model, so there are no slices to draw.")
    voxels = leading(importance)
    shown = importance.pattern * np.isin(np.arange(space.size), voxels)
    heights = {round(z): z for z in np.r_[peaks["z"], space.coordinates[voxels, 2]].tolist()}
    ax, top = axes(ax), np.abs(shown).max()
    plot_stat_map(
        space.image(shown),
        axes=ax,
        display_mode="z",
        cut_coords=sorted(list(heights.values())[:_MOST_SLICES]),
        cmap=style.SIGNED,
        vmax=top,
        threshold=1e-6 * top,
        symmetric_cbar=True,
        resampling_interpolation="nearest",
        black_bg=False,
    )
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
    from nilearn.plotting import plot_glass_brain

    space, importance = features(result, VoxelSpace, task, model)
    shares = importance.frequencies[choose("stage of selection", stage, importance.frequencies)]
    ax = axes(ax)
    display = plot_glass_brain(
        space.image(shares) if shares.any() else None,
        axes=ax,
        cmap="viridis_r",
        vmin=0,
        vmax=1,
        threshold=1e-6,
        colorbar=bool(shares.any()),
        resampling_interpolation="nearest",
    )
    if not space.mask.all():
        display.add_contours(
            space.image(np.ones(space.size)), levels=[0.5], colors=[style.RED], linewidths=0.6
        )
    return ax
