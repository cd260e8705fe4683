"""Open NumPy, MATLAB and HDF5 files, and pick what holds the data. Nothing is unpickled."""

import warnings
from fnmatch import fnmatch
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZipFile

import h5py
import numpy as np
import pymatreader
from scipy import sparse
from scipy.io import whosmat
from scipy.io.matlab import MatReadError

from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.errors import InputError, listed, suggestion
from prognome.readers.files import reading
from prognome.readers.limits import require_memory
from prognome.readers.patterns import are_runs

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
_USUAL_NAMES = ("edges", "timeseries", "all_mats")
HDF5_SUFFIXES = (".h5", ".hdf5")
_DAMAGE = (KeyError, RuntimeError, TypeError)  # what h5py raises, besides OSError


def read_arrays(path: Path) -> dict[str, Any]:
    """Return a file's variables by name."""
    if path.suffix.lower() == ".mat":
        return _read_matlab(path)
    # A damaged header can promise an array of any size.
    failures = (TokenError, MemoryError, OverflowError, KeyError)
    with reading(path, "a NumPy file of plain arrays, without pickled objects", *failures):
        if path.suffix.lower() == ".npy":
            require_memory(path.stat().st_size, path, "Save it as float32, or with fewer tasks.")
            return {path.stem: np.load(path, allow_pickle=False)}
        with ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        require_memory(n_bytes, path, "Save it as float32, or with fewer tasks.")
        with np.load(path, allow_pickle=False) as arrays:
            if {"format", "shape", "data"} <= set(arrays):
                return {path.stem: _dense(sparse.load_npz(path), path)}
            return {name: _member(arrays, name) for name in arrays}


def _dense(value: Any, path: Path) -> Any:
    """Fill in the zeros of a sparse matrix, or of those in a cell array."""
    if isinstance(value, list):
        return [_dense(item, path) for item in value]
    if not sparse.issparse(value):
        return value
    n_bytes = 8 * np.prod(value.shape, dtype=float)
    require_memory(n_bytes, path, "Parcellate it with an atlas first.")
    return value.toarray()


def _member(arrays: Any, name: str) -> Any:
    """Pass over pickled objects, which matter only if they turn out to be needed."""
    try:
        return arrays[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None


def _pick(variables: dict[str, Any], name: str | None, path: Path) -> Any:
    """Return the named variable, or the only one that could be brain data."""
    if name is not None and name not in variables:
        raise InputError(f"{path} has no variable '{name}'. {suggestion(name, variables)}")
    usable = {key: value for key, value in variables.items() if _is_numeric(value)}
    wide = [key for key, value in usable.items() if isinstance(value, list) or value.ndim > 1]
    usual = [key for key in _USUAL_NAMES if key in usable]
    choices = [name] if name else usual[:1] or wide or list(usable)
    if not choices or choices[0] not in usable:
        raise InputError(
            f"{path} holds no plain array of numbers{f' named {name!r}' if name else ''}. Pickles "
            "and MATLAB tables, strings and structs cannot be read; save the array itself, and "
            "tables as CSV."
        )
    if len(choices) > 1:
        raise InputError(
            f'{path} holds several arrays: {listed(choices)}. Add variable = "{choices[0]}", or '
            "another, to its [brain] section."
        )
    return usable[choices[0]]


def chosen_tasks(tasks: list[Any], layout: FileLayout, source: object) -> list[Any]:
    """Keep the one that ``task`` names, or else all."""
    if layout.task is None:
        return tasks
    if not 1 <= layout.task <= len(tasks):
        raise InputError(f"'task' is {layout.task}, but {source} has tasks 1 to {len(tasks)}.")
    return [tasks[layout.task - 1]]


def _is_numeric(value: Any) -> bool:
    """A list is a MATLAB cell array, which may hold a matrix per person."""
    if isinstance(value, list):
        return bool(value) and all(_is_numeric(item) and np.ndim(item) == 2 for item in value)
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size > 2


def _read_matlab(path: Path) -> dict[str, Any]:
    """Return the variables in MATLAB's own axis order. Axes of length 1 are dropped."""
    with reading(path, "a MATLAB file", MatReadError, IndexError, NotImplementedError, *_DAMAGE):
        n_bytes = 8 * sum(np.prod(shape, dtype=float) for shape in _shapes(path))
        require_memory(n_bytes, path, "Save fewer tasks, or a file per person.")
        # Its warnings are about tables and strings, which we refuse by name.
        with warnings.catch_warnings(action="ignore"):
            variables = pymatreader.read_mat(path)
    return {name: _dense(variables[name], path) for name in variables if not name.startswith("__")}


def _shapes(path: Path) -> list[tuple[int, ...]]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return [getattr(item, "shape", ()) for item in file.values()]
    try:
        return [shape for _, shape, _ in whosmat(path)]
    except TypeError:  # SciPy cannot list a file that holds a table or a string
        return []


def brain_data(
    variables: dict[str, Any], name: str | None, path: Path
) -> tuple[Any, list[str] | None]:
    """Return the data, or CONN's ``Z`` cut to sources by sources, with the sources' names."""
    if not {"Z", "names", "names2"} <= set(variables):
        return _pick(variables, name, path), None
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


def datasets_by_person(path: Path, layout: FileLayout) -> dict[str, list[Path]]:
    """List the wanted datasets of a file that has a group per person."""
    found: dict[str, list[Path]] = {}
    for name in (names := _dataset_names(path)):
        person = next((part for part in name.parts[:-1] if part.startswith("sub-")), None)
        if person and _is_wanted(name, layout):
            found.setdefault(person, []).append(name)
    if not found:
        raise InputError(
            f"{path} has no dataset like sub-*/{_pattern(layout)}; it has {listed(names[-5:])}."
        )
    return found


def datasets_of_one(path: Path, layout: FileLayout) -> list[Path]:
    """List the wanted datasets of one person's file."""
    names = _dataset_names(path)
    wanted = [name for name in names if _is_wanted(name, layout)]
    if not wanted and (layout.variable or len(names) != 1):
        raise InputError(
            f"{path} has no dataset like {_pattern(layout)}. Set 'variable' in its [brain] section "
            f"to one of its arrays of numbers: {listed(names) or 'it has none'}."
        )
    return wanted or names


def read_datasets(path: Path, names: list[Path], *, average_runs: bool) -> list[Numbers]:
    """Read one person's runs."""
    if not (average_runs or are_runs(names)):
        raise InputError(
            f"{path} has {len(names)} datasets for one person: {listed(names)}. Choose with "
            f'variable = "{names[0].name}", where * is a wildcard. If they are runs of one task, '
            'add runs = "average".'
        )
    runs = []
    with reading(path, "an HDF5 file", *_DAMAGE), h5py.File(path) as file:
        for name in names:
            dataset = file[name.as_posix()]
            require_memory(8 * dataset.size, path, "Parcellate it with an atlas first.")
            is_giga = name.name.startswith("sub-") or name.parts[0].startswith("sub-")
            scale = "r" if is_giga else None
            runs.append(Numbers(f"{path}/{name}", dataset[()], scale=scale, time_in_rows=is_giga))
    return runs


def _pattern(layout: FileLayout) -> str:
    return layout.variable or ("*_timeseries" if layout.is_series else "*_connectome")


def _is_wanted(name: Path, layout: FileLayout) -> bool:
    return fnmatch(name.name, _pattern(layout)) or name.as_posix() == layout.variable


def _dataset_names(path: Path) -> list[Path]:
    names: list[Path] = []

    def collect(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "fiub" and item.ndim:
            names.append(Path(name))

    with reading(path, "an HDF5 file", *_DAMAGE), h5py.File(path) as file:
        file.visititems(collect)
    return names
