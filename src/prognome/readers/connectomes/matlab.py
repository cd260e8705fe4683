"""Read MATLAB files of any version, and CONN's variables in them."""

import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader
from scipy.io import whosmat
from scipy.io.matlab import MatReadError

from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.errors import InputError, listed
from prognome.readers.connectomes.hdf5 import DAMAGE
from prognome.readers.files import reading
from prognome.readers.limits import require_memory


def read_variables(path: Path) -> dict[str, Any]:
    """Return the variables in MATLAB's own axis order. Axes of length 1 are dropped."""
    with (
        reading(path, "a MATLAB file", MatReadError, IndexError, NotImplementedError, *DAMAGE),
        warnings.catch_warnings(),
    ):
        n_bytes = 8 * sum(np.prod(shape, dtype=float) for shape in _shapes(path))
        require_memory(n_bytes, path, "Save fewer tasks, or a file per person.")
        warnings.simplefilter("ignore")  # about tables and strings, which we refuse by name
        variables = pymatreader.read_mat(path)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _shapes(path: Path) -> list[tuple[int, ...]]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return [getattr(item, "shape", ()) for item in file.values()]
    try:
        return [shape for _, shape, _ in whosmat(path)]
    except TypeError:  # SciPy cannot list a file that holds a table or a string
        return []


def conn_matrices(variables: dict[str, Any], path: Path) -> tuple[np.ndarray, list[str]] | None:
    """Return CONN's ``Z`` cut to sources by sources, and their names; None for another file."""
    if not {"Z", "names", "names2"} <= set(variables):
        return None
    if isinstance(variables["names"], str):
        raise InputError(
            f"{path} has one seed, so it is not a connectome. Use all regions as sources."
        )
    sources, targets = list(variables["names"]), list(variables["names2"])
    if absent := [name for name in sources if name not in targets]:
        raise InputError(f"In {path}, these sources are not among the targets: {listed(absent)}.")
    return np.asarray(variables["Z"])[:, [targets.index(name) for name in sources]], sources


def conn_series(variables: dict[str, Any], path: Path, layout: FileLayout) -> Numbers | None:
    """Return CONN's series for the regions in the node table, within the file's condition."""
    if not {"data", "names", "conditionweights"} <= set(variables):
        return None
    signals = dict(zip(variables["names"], variables["data"], strict=True))
    wanted = [] if layout.nodes is None else layout.nodes["node"].tolist()
    if not wanted or not set(wanted) <= set(signals):
        raise InputError(
            f"{path} mixes regions with tissue signals and covariates. Give a 'nodes' table whose "
            f"names pick the regions from: {listed(signals, 12)}."
        )
    weights = variables["conditionweights"]
    inside = np.ravel(weights[0] if isinstance(weights, list) else weights) > 0
    series = [np.reshape(signals[name], (len(inside), -1))[inside, 0] for name in wanted]
    return Numbers(str(path), np.column_stack(series), wanted, time_in_rows=True)
