"""Read one person's matrix or time series, from whichever program wrote it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np

from prognome.data.connectomes.triangles import FileLayout, Numbers, require_few_nodes
from prognome.data.shapes import node_axes
from prognome.errors import InputError
from prognome.readers.connectomes.arrays import (
    ARRAY_SUFFIXES,
    HDF5_SUFFIXES,
    brain_data,
    chosen_tasks,
    conn_series,
    datasets_of_one,
    read_arrays,
    read_datasets,
)
from prognome.readers.connectomes.text import (
    AFNI_SUFFIXES,
    TextGrid,
    grid_numbers,
    read_afni_matrix,
    read_list,
    read_roi_stats,
)
from prognome.readers.files import reading
from prognome.readers.images.reader import reading_image
from prognome.readers.tables.reader import read_lines

# What the programs' own file names promise. Anything else must be told apart by its values.
_SCALES = {
    "covariance": "desc-covariance",
    "z": "fisherz",
    "r": r"pearsoncorrelation|desc-correlation_|desc-(pearson|partial)(nilearn|afni)",
}
_TIME_IN_ROWS = r"_(seg|atlas)-.*_timeseries\b|\.1d$|^roisignals_|roimean"
_BINARY_TYPES = {1: "<i8", 2: "<f4", 3: "<f8"}
_CIFTI_SUFFIXES = (".nii", ".nii.gz")
_VOLUME = "is a volume. Name it under 'maps', or under 'bold' with an atlas."
_REFUSALS = {
    (".pkl", ".pickle", ".joblib", ".pt", ".rds", ".rdata"): (
        "is never opened, since that could run code. Save it as .npy or as CSV."
    ),
    (".xlsx", ".xls", ".ods"): "is a workbook. Save brain data as CSV.",
    (".hdr", ".img", ".head", ".brik", ".brik.gz", ".mgz", ".mgh"): _VOLUME,
}


def read_runs(path: Path, layout: FileLayout, *, average_runs: bool) -> list[Numbers]:
    """Read the runs in one person's file. Only HDF5 can hold several."""
    if path.suffix.lower() in HDF5_SUFFIXES:
        runs = read_datasets(path, datasets_of_one(path, layout), average_runs=average_runs)
    else:
        runs = [_read_one(path, layout)]
    in_rows, scale = bool(re.search(_TIME_IN_ROWS, path.name.lower())), scale_by_name(path)
    return [
        replace(
            run,
            values=_one_matrix(run, layout),
            scale=run.scale or scale,
            time_in_rows=run.time_in_rows or in_rows,
        )
        for run in runs
    ]


def _one_matrix(run: Numbers, layout: FileLayout) -> np.ndarray:
    """Pick the matrix that ``task`` names, where a person has one for each band or condition."""
    values, matrices = np.squeeze(run.values), [run.values]
    if values.ndim > (2 if layout.is_series else 3):
        raise InputError(
            f"{run.source} has shape {values.shape}, which has too many axes for one person. If "
            "it holds everyone, name it without {id}. Otherwise save each band or task by itself."
        )
    if values.ndim == 3:
        matrices = list(np.moveaxis(values, node_axes(values, run.source), (1, 2)))
        if layout.task is None:
            raise InputError(
                f"{run.source} holds {len(matrices)} matrices, as for frequency bands or tasks. "
                "Add task = 1 to its [brain] section to use the first; for several, write a "
                "section for each. If it holds everyone, name it without {id}."
            )
    return chosen_tasks(matrices, layout, run.source)[0]


def read_person(path: Path, layout: FileLayout) -> Numbers:
    """Read a file's first run as it stands, with what its format says about it."""
    return read_runs(path, replace(layout, task=None), average_runs=True)[0]


def is_plain_text(path: Path) -> bool:
    """Tell whether a file's name leaves it to be read as a grid of numbers."""
    others = (*_CIFTI_SUFFIXES, *ARRAY_SUFFIXES, *AFNI_SUFFIXES, *HDF5_SUFFIXES, ".binmatr", ".gii")
    return not any(path.name.lower().endswith(suffixes) for suffixes in (others, *_REFUSALS))


def _read_one(path: Path, layout: FileLayout) -> Numbers:
    name = path.name.lower()
    if name.endswith(_CIFTI_SUFFIXES):
        return _read_cifti(path, layout)
    if name.endswith(ARRAY_SUFFIXES):
        return _read_array(path, layout)
    if name.endswith(".binmatr"):
        return _read_binary_matrix(path)
    if name.endswith(".gii") and not layout.is_series:
        return _read_gifti(path)
    if name.endswith(AFNI_SUFFIXES):
        return read_afni_matrix(path, layout.variable)
    for suffixes, cause in _REFUSALS.items():
        if name.endswith(suffixes):
            raise InputError(f"{path} {cause}")
    lines = read_lines(path)
    if series := read_roi_stats(path, lines, layout):
        return series
    if all(re.match(r"data\Wdata\W", line) for line in [*lines, ""][:2]):
        lines[0] = ""  # DSI Studio's connectogram has totals above, and beside, its regions' names
    if "{'weight': " in "".join(lines[:1]):  # as NetworkX's write_edgelist has it
        lines = [re.sub(r"\{'weight': ([^,}]+)\}", r"\1", line) for line in lines]
    grid = TextGrid(path, lines)
    return read_list(grid, layout.variable) or grid_numbers(grid)


def scale_by_name(path: Path) -> str | None:
    """Return what a program's own file name says that the values are."""
    found = (scale for scale, words in _SCALES.items() if re.search(words, path.name, re.I))
    return next(found, None)


def _read_array(path: Path, layout: FileLayout) -> Numbers:
    variables = read_arrays(path)
    if layout.is_series and (series := conn_series(variables, path, layout)):
        return series
    values, names = brain_data(variables, layout.variable, path)
    return Numbers(str(path), np.squeeze(values), names, scale="z" if names else None)


def _read_cifti(path: Path, layout: FileLayout) -> Numbers:
    with reading_image(path, "a CIFTI file"):
        image: Any = nib.load(path)
        if not isinstance(image, nib.Cifti2Image):
            raise InputError(f"{path} {_VOLUME}")
        require_few_nodes(image.shape[-1], path)
        first, last = image.header.get_axis(0), image.header.get_axis(1)
        is_series = isinstance(first, nib.cifti2.SeriesAxis)
        if not isinstance(last, nib.cifti2.ParcelsAxis) or is_series != layout.is_series:
            raise InputError(
                f"{path} is not what was named: 'connectomes' takes .pconn.nii, and 'timeseries' "
                "takes .ptseries.nii."
            )
        return Numbers(str(path), image.get_fdata(), last.name.tolist(), time_in_rows=is_series)


def _read_gifti(path: Path) -> Numbers:
    """Read the one matrix that micapipe saves in a GIFTI file."""
    with reading_image(path, "a GIFTI file", ExpatError, KeyError, AttributeError):
        image: Any = nib.load(path)
        arrays = [array.data for array in image.darrays]
    if len(arrays) != 1 or arrays[0].shape != (len(arrays[0]),) * 2:
        raise InputError(
            f"{path} is a GIFTI file that does not hold one square matrix. If it holds a time "
            "series for each vertex, make a CIFTI file with wb_command "
            "-cifti-create-dense-timeseries and -cifti-parcellate, and name that under "
            "'timeseries'. If it holds a map, name it under 'maps'."
        )
    return Numbers(str(path), arrays[0])


def _read_binary_matrix(path: Path) -> Numbers:
    """BioImage Suite's format: 1700, the type, the rows and the columns, then the values."""
    with reading(path, "a BioImage Suite matrix"):
        magic, kind, n_rows, n_columns = np.fromfile(path, "<u4", count=4).tolist()
        if magic != 1700 or kind not in _BINARY_TYPES:
            raise ValueError("its header is not that of a .binmatr file")
        values = np.fromfile(path, _BINARY_TYPES[kind], offset=16).reshape(n_rows, n_columns)
    return Numbers(str(path), values)
