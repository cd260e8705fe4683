"""Keep track of the files that a study reads, so that its report can vouch for them."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Inputs:
    """A study's folder, and each file in the order of reading, with its SHA-256 if known."""

    folder: Path
    files: dict[Path, str | None] = field(default_factory=dict)

    def table(self, *further: Path) -> "pd.DataFrame":
        """Return a row per file, with its path from the study's folder where it has one."""
        import pandas as pd  # not above, since a study file is read before any heavy import

        files = dict.fromkeys(further) | self.files
        rows = [(self.name(path), known or sha256(path)) for path, known in files.items()]
        return pd.DataFrame(rows, columns=["file", "sha256"])

    def name(self, path: Path) -> str:
        """Shorten a path. Results are passed on, so they should not show where things are kept."""
        # Unlike Path.resolve, this removes ".." without following DataLad's links.
        path, folder = (Path(os.path.normpath(each.absolute())) for each in (path, self.folder))
        inside = path.is_relative_to(folder)
        return (path.relative_to(folder) if inside else Path("…", path.name)).as_posix()


# Readers also open sidecars that no study file names, so they report here and not to a caller.
_INPUTS: ContextVar[Inputs] = ContextVar("inputs")


@contextmanager
def recording(folder: Path) -> Iterator[Inputs]:
    """Collect the files that are read inside the block."""
    token = _INPUTS.set(Inputs(folder))
    try:
        yield _INPUTS.get()
    finally:
        _INPUTS.reset(token)


def record(path: Path, checksum: str | None = None) -> None:
    """Note that a file was read."""
    if inputs := _INPUTS.get(None):
        inputs.files[path] = checksum or inputs.files.get(path)


def sha256(path: Path) -> str:
    """Return what ``sha256sum`` would print."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
