"""Each model's features as files that brain viewers open."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from glob import escape

import nibabel as nib
import numpy as np

from prognome.data.connectomes import anatomy
from prognome.data.shapes import square
from prognome.data.spaces import EdgeSpace, MapSpace
from prognome.data.spaces.base import tasks_of
from prognome.results import strongest
from prognome.results.evaluation import Evaluation
from prognome.results.records import Importance
from prognome.storage.writers import Writer, task_labels, text_file


def patterns(tasks: Iterable[str], models: Collection[str]) -> list[str]:
    """Return patterns for the files that a study may write."""
    ends: tuple[str, ...] = (
        "*.nii.gz",
        "*.nii",
        "*.func.gii",
        "*_edges.csv",
        "network.edge",
        "network.node",
    )
    ends += ("class-*_network.edge", "class-*_network.node")
    labels = task_labels(tasks).values()
    return [f"task-{a}_model-{escape(b)}_{end}" for a in labels for b in models for end in ends]


def brain_files(result: Evaluation) -> dict[str, Writer]:
    """Return images on the maps' grid, and networks for BioImage Suite and BrainNet Viewer."""
    spaces, files = result.setup.spaces, dict[str, Writer]()
    labels, classes = task_labels(spaces), task_labels(result.target.family.outputs)
    for task, space, columns in tasks_of(spaces):
        for key, (model, output) in result.importance_keys.items():
            importance, start = result.importance[key], f"task-{labels[task]}_model-{model}_"
            start += f"class-{classes[output]}_" if output else ""
            made = _matrices(space, importance.of(columns)) if isinstance(space, EdgeSpace) else {}
            made |= _images(space, importance.of(columns)) if isinstance(space, MapSpace) else {}
            files |= {start + end: writer for end, writer in made.items()}
    return files


def _matrices(space: EdgeSpace, importance: Importance) -> dict[str, Writer]:
    signs = square(strongest.edge_signs(importance), space.n_nodes)
    files: dict[str, Writer] = {
        f"{name}_edges.csv": partial(np.savetxt, X=signs == sign, fmt="%d", delimiter=",")
        for name, sign in strongest.SIGNS.items()
    }
    files["network.edge"] = partial(np.savetxt, X=signs, fmt="%d", delimiter="\t")
    if space.coordinates is not None:
        files["network.node"] = text_file(_brainnet_nodes(space, space.coordinates, signs))
    return files


def _brainnet_nodes(space: EdgeSpace, places: np.ndarray, signs: np.ndarray) -> str:
    """Write x, y, z, a colour for the network, the degree as the size, and a label."""
    colours = np.ones(space.n_nodes, int)
    if space.networks is not None:
        colours += anatomy.networks(space).codes
    # The viewer reads ASCII, splits a line at any space, and takes # for a comment.
    labels = (re.sub(r"[^\w.-]+", ".", name, flags=re.ASCII) or "-" for name in space.names)
    rows = zip(places, colours, np.count_nonzero(signs, axis=1), labels, strict=True)
    return "".join(
        f"{x:g}\t{y:g}\t{z:g}\t{colour}\t{degree}\t{label}\n"
        for (x, y, z), colour, degree, label in rows
    )


def _images(space: MapSpace, importance: Importance) -> dict[str, Writer]:
    maps = importance.table().drop(columns=["pattern_sd", "sign_agreement"])
    return {name + space.suffix: partial(nib.save, space.image(maps[name])) for name in maps}
