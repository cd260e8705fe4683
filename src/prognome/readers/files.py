"""Open a user's file or say why it cannot be read, and record it for the report's checksums."""

import errno
import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import chardet

from prognome.errors import InputError
from prognome.machine import size_text
from prognome.readers.limits import MAX_TEXT_BYTES

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_FAILURES = (OSError, ValueError, EOFError, BadZipFile, zlib.error)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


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


def sidecar(path: Path, suffix: str) -> Path:
    """Return the file that would describe an image: one of the same name, with another suffix."""
    return path.with_name(re.sub(r"\.\w+(\.gz)?$", "", path.name) + suffix)


def require_file(path: Path) -> None:
    """Refuse a path that leads to no file, or to an empty one."""
    if path.is_symlink() and not path.exists():
        raise InputError(
            f"{path} is a link to nothing. If it is in a DataLad dataset, run 'datalad get' on it."
        )
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")


@contextmanager
def reading(path: Path, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read a file into a message that names the file."""
    require_file(path)
    try:
        with path.open("rb") as file:
            if file.read(40).startswith(b"version https://git-lfs"):
                raise InputError(f"{path} is a Git LFS stub, not the data. Run 'git lfs pull'.")
        yield
        record(path)
    except InputError:
        raise
    except _FAILURES + failures as error:
        raise InputError(f"{path} {_why_unread(error, kind)}") from error


def require_intact(path: Path) -> None:
    """Test a gzip file's checksum. It is at the very end, which readers of images never reach."""
    if path.suffix.lower() in (".gz", ".mgz"):
        with reading(path, "a compressed file"), gzip.open(path) as file:
            while file.read(2**20):
                pass


def read_text(path: Path) -> str:
    """Read a text file in any of the encodings that spreadsheets and Notepad save."""
    with reading(path, "text"):
        if ".gii" in map(str.lower, path.suffixes[-2:]):
            raise InputError(
                f"{path} is a GIFTI file. If it holds a map, name it under 'maps'. If it holds "
                "time series, join the two hemispheres with wb_command "
                "-cifti-create-dense-timeseries, and then use -cifti-parcellate."
            )
        size, raw = path.stat().st_size, b""
        if size <= MAX_TEXT_BYTES:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                raw = file.read(MAX_TEXT_BYTES + 1 if path.suffix == ".gz" else -1)
        if max(size, len(raw)) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is over the limit of {size_text(MAX_TEXT_BYTES)} for text. Keep only the "
                "columns that the study needs, or save numbers as .npy."
            )
        found = chardet.detect(
            raw, include_encodings=_ENCODINGS, max_bytes=len(raw), no_match_encoding="cp1252"
        )
        if found["encoding"] is None:
            raise InputError(
                f"{path} is not text, and its name does not end like a format that can be used "
                "here. Check that it is the file you meant. If so, save it as CSV or TSV, or save "
                "a matrix as .npy or .mat."
            )
        return raw.decode(found["encoding"])


def _why_unread(error: Exception, kind: str) -> str:
    if isinstance(error, UnicodeDecodeError) and kind == "text":
        return (
            "is in a text encoding that cannot be read. Save it as UTF-8 (in Excel, choose "
            '"CSV UTF-8").'
        )
    if isinstance(error, gzip.BadGzipFile | zlib.error):
        return f"is damaged ({error}). Copy or download it again."
    if isinstance(error, PermissionError):
        return "may not be read. Check its permissions, and close any program that has it open."
    if isinstance(error, OSError) and error.errno in _NO_LOCKS:
        return (
            "is on a disk without file locks, such as some network drives. Copy it to another "
            "disk, or set the environment variable HDF5_USE_FILE_LOCKING=FALSE."
        )
    cause = str(error).splitlines()[0] if str(error) else type(error).__name__
    return f"cannot be read as {kind}; it may be cut short or of another kind ({cause})."
