"""Pictures of the voxels that each stage of a model kept."""

from collections.abc import Mapping

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from prognome.data.spaces import VoxelSpace

_STAGE_TITLES = {"candidate": "Candidates", "final": "Final inputs", "selected": "Selected"}


def selection_stages(space: VoxelSpace, frequencies: Mapping[str, np.ndarray]) -> Figure:
    """Draw the mask, then how often each voxel passed each stage, through a glass brain."""
    from nilearn.plotting import plot_glass_brain  # takes seconds, so only when maps need it

    stages = {f"Mask: {space.size:,} voxels": np.full(space.size, 0.3)}
    for stage, shares in frequencies.items():
        stages[f"{_STAGE_TITLES[stage]}: {np.count_nonzero(shares):,} in any fold"] = shares
    figure = Figure(figsize=(8, 2.5 * len(stages)))
    for row, (title, values) in enumerate(stages.items()):
        ax = figure.add_axes((0, 1 - (row + 1) / len(stages), 0.88, 0.88 / len(stages)))
        figure.text(0.02, 1 - (row + 0.1) / len(stages), title, fontsize=10)
        image = space.image(values) if values.any() else None
        colours = "viridis_r" if row else "Blues"
        plot_glass_brain(
            image, axes=ax, cmap=colours, vmin=0, vmax=1, colorbar=False, threshold=1e-6
        )
    scale = figure.add_axes((0.9, 0.1, 0.015, 0.35))
    figure.colorbar(ScalarMappable(cmap="viridis_r"), cax=scale, label="Share of folds")
    return figure
