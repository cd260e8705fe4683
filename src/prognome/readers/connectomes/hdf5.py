"""Read HDF5 files, such as giga_connectome's up to version 0.4: one for everyone, or per person."""

from fnmatch import fnmatch
from pathlib import Path

import h5py

from prognome.data.connectomes.triangles import FileLayout, Numbers
from prognome.errors import InputError, listed
from prognome.readers.files import reading
from prognome.readers.limits import require_memory
from prognome.readers.patterns import are_runs

HDF5_SUFFIXES = (".h5", ".hdf5")
DAMAGE = (KeyError, RuntimeError, TypeError)  # what h5py raises, besides OSError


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
    with reading(path, "an HDF5 file", *DAMAGE), h5py.File(path) as file:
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

    with reading(path, "an HDF5 file", *DAMAGE), h5py.File(path) as file:
        file.visititems(collect)
    return names
