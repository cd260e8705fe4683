"""The container of a model or a result: an ``.npz`` whose array ``header`` is versioned JSON."""

import gzip
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from prognome.atomic import replacing
from prognome.errors import InputError
from prognome.readers.limits import require_memory
from prognome.version import __version__

VERSIONS = {"model": 5, "result": 5}


class Arrays(dict[str, np.ndarray]):
    """A file's arrays, by name."""

    def take(self, name: str, kind: str, *shape: int | None, gaps: bool = False) -> np.ndarray:
        """Return an array of one of NumPy's kinds. In its shape, None stands for any size."""
        array = self[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        require(fits and array.dtype.kind == kind and (gaps or np.isfinite(array).all()), name)
        return array


def require(holds: object, part: str) -> None:
    """Refuse a file in which one part does not fit the others."""
    if not holds:
        raise ValueError(f"'{part}' does not fit the rest")


def write(
    path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any], kind: str = "model"
) -> None:
    """Write the header, stamped with its versions, and the arrays."""
    stamped = {
        "format": f"prognome {kind}",
        "format_version": VERSIONS[kind],
        "prognome": __version__,
        **header,
    }
    text = np.frombuffer(json.dumps(stamped, allow_nan=False).encode(), np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


@contextmanager
def reading(path: Path, kind: str = "model") -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. Whatever is amiss with them becomes one message."""
    with explaining(path, kind):
        is_other = f"{path} is not a prognome {kind}. 'prognome run' writes one as {kind}.npz."
        if "header.npy" not in _checked_parts(path, kind):
            raise InputError(is_other)
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            if header["format"] != f"prognome {kind}":
                raise InputError(is_other)
            if (version := header["format_version"]) > VERSIONS[kind]:
                raise InputError(
                    f"{path} is a {kind} of format version {version}, from a newer prognome; this "
                    f"one reads up to version {VERSIONS[kind]}. Upgrade prognome."
                )
            arrays = Arrays(file)
        yield header, arrays


def _checked_parts(path: Path, kind: str) -> list[str]:
    """Name the parts of an archive, if all have the right checksum."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as zipped:
                size = sum(part.file_size for part in zipped.infolist())
                require_memory(size, path, f"It is no {kind}.")
                if part := zipped.testzip():
                    raise zipfile.BadZipFile(f"wrong checksum of {part!r}")
                return zipped.namelist()
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a wrong byte can make zipfile raise nearly anything
            raise zipfile.BadZipFile(error) from error


@contextmanager
def explaining(path: Path, kind: str) -> Iterator[None]:
    """Turn a failure to read a model or a result into one message.

    Only a checksum or a broken container shows damage. Any other error may be our own.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"The {kind} {error.filename or path} cannot be read: {error.strerror or error}."
        ) from error
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{path} is damaged, or is not a prognome {kind} ({error}). Copy it again."
        ) from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise InputError(
            f"prognome {__version__} could not open {path} ({cause}). Unless the {kind} was "
            "edited, the fault is in prognome or a library that it uses. Keep the "
            f"{kind}, try prognome in a new Python environment, and report this message."
        ) from error
