"""Keep what was computed from BOLD, so that a second run does not redo it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from prognome.atomic import replacing
from prognome.errors import InputError
from prognome.readers import checksums
from prognome.version import __version__

Arrays = dict[str, np.ndarray]


def cached(
    folder: Path, inputs: Sequence[Path], settings: object, compute: Callable[[], Arrays]
) -> Arrays:
    """Return the arrays for some input files and settings; any change to those makes them anew."""
    present = [path for path in inputs if path.exists()]
    states = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in present
    ]
    key = json.dumps([states, settings, __version__, version("nilearn")])
    entry = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    try:
        with entry.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            made = dict(arrays)
    except (OSError, ValueError, EOFError, BadZipFile):
        # Kept too, since hashing a cohort's BOLD would take longer than a second run does.
        made = compute() | {"sha256": np.array([checksums.sha256(path) for path in present])}
        _keep(made, entry)
    for path, checksum in zip(present, made.pop("sha256").tolist(), strict=True):
        checksums.record(path, checksum)
    return made


def _keep(made: Arrays, entry: Path) -> None:
    folder = entry.parent
    try:
        if not folder.is_dir():  # one that is there may be the user's
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        with replacing(entry) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **made)
    except OSError as error:
        raise InputError(
            f'Nothing can be kept in {folder}: {error.strerror}. Add cache = "FOLDER" at the top '
            "of the study file."
        ) from error
