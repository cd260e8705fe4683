"""Each model's features as files that brain viewers open."""

from functools import partial

import nibabel as nib
import numpy as np

from prognome.data.dataset import tasks_of
from prognome.data.spaces import EdgeSpace, MapSpace
from prognome.results import leading
from prognome.results.evaluation import Evaluation
from prognome.results.records import Importance
from prognome.storage.writers import Writer, task_labels

PATTERNS = ["task-*_model-*.nii*", "task-*_model-*_edges.csv"]


def brain_files(result: Evaluation) -> dict[str, Writer]:
    """Return images on the maps' grid, and matrices for BioImage Suite's connectivity viewer."""
    spaces, files = result.setup.spaces, dict[str, Writer]()
    labels = task_labels(spaces)
    for task, space, columns in tasks_of(spaces):
        for model, importance in result.importance.items():
            made = _matrices(space, importance.of(columns)) if isinstance(space, EdgeSpace) else {}
            made |= _images(space, importance.of(columns)) if isinstance(space, MapSpace) else {}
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
