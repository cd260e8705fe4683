"""Open NumPy and MATLAB files, and pick the variable that holds the data. Nothing is unpickled."""

from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy import sparse

from prognome.errors import InputError, listed, suggestion
from prognome.readers.connectomes import matlab
from prognome.readers.files import reading
from prognome.readers.limits import require_memory

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
_USUAL_NAMES = ("edges", "timeseries", "all_mats")


def read_arrays(path: Path) -> dict[str, Any]:
    """Return a file's variables by name."""
    if path.suffix.lower() == ".mat":
        return {name: _dense(value, path) for name, value in matlab.read_variables(path).items()}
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
    require_memory(
        8 * np.prod(value.shape, dtype=float), path, "Parcellate it with an atlas first."
    )
    return value.toarray()


def _member(arrays: Any, name: str) -> Any:
    """Pass over pickled objects, which matter only if they turn out to be needed."""
    try:
        return arrays[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None


def pick(variables: dict[str, Any], name: str | None, path: Path) -> Any:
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


def _is_numeric(value: Any) -> bool:
    """A list is a MATLAB cell array, which may hold a matrix per person."""
    if isinstance(value, list):
        return bool(value) and all(_is_numeric(item) and np.ndim(item) == 2 for item in value)
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size > 2
