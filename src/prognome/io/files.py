"""Open a user's file, or say why it cannot be read."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import chardet
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from prognome.errors import InputError
from prognome.io import checksums
from prognome.io.limits import MAX_TEXT_BYTES
from prognome.machine import size_text

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_FAILURES = (OSError, ValueError, EOFError, BadZipFile, zlib.error, ImageFileError, HeaderDataError)


@contextmanager
def reading(path: Path, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read a file into a message that names the file."""
    if path.is_symlink() and not path.exists():
        raise InputError(
            f"{path} is a link to nothing. If it is in a DataLad dataset, run 'datalad get' on it."
        )
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    try:
        with path.open("rb") as file:
            if file.read(40).startswith(b"version https://git-lfs"):
                raise InputError(f"{path} is a Git LFS stub, not the data. Run 'git lfs pull'.")
        yield
        checksums.record(path)
    except InputError:
        raise
    except _FAILURES + failures as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"{path} cannot be read as {kind}; it may be cut short or of another kind ({cause})."
        ) from error


def read_text(path: Path) -> str:
    """Read a text file in any of the encodings that spreadsheets and Notepad save."""
    with reading(path, "text"):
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
        return raw.decode(found["encoding"] or "utf-8")
