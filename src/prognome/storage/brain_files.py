"""Each model's features as files that brain viewers open."""

from functools import partial

import nibabel as nib
import numpy as np

from prognome.data.spaces import EdgeSpace, MapSpace
from prognome.inference.evaluate import Evaluation
from prognome.inference.importance import Importance
from prognome.results import leading
from prognome.storage.writers import Writer, task_labels

PATTERNS = ["task-*_model-*.nii*", "task-*_model-*_edges.csv"]


def brain_files(result: Evaluation) -> dict[str, Writer]:
    """Return images on the maps' grid, and matrices for BioImage Suite's connectivity viewer."""
    dataset, files = result.problem.dataset, dict[str, Writer]()
    labels = task_labels(dataset.spaces)
    for task, space, columns in dataset.tasks():
        for model, importance in result.importance.items():
            part = importance.of(columns)
            made = _matrices(space, part) if isinstance(space, EdgeSpace) else _images(space, part)
            files |= {f"task-{labels[task]}_model-{model}_{end}": f for end, f in made.items()}
    return files


def _matrices(space: EdgeSpace, importance: Importance) -> dict[str, Writer]:
    return {
        f"{sign}_edges.csv": partial(
            np.savetxt, X=leading.adjacency(space, importance, sign), fmt="%d", delimiter=","
        )
        for sign in leading.SIGNS
    }


def _images(space: MapSpace, importance: Importance) -> dict[str, Writer]:
    maps = importance.table().drop(columns=["pattern_sd", "sign_agreement"])
    return {name + space.suffix: partial(nib.save, space.image(maps[name])) for name in maps}
