"""The container of a model or a result: an ``.npz`` whose array ``header`` is versioned JSON."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
from nibabel.filebasedimages import ImageFileError

from prognome.atomic import replacing
from prognome.errors import InputError
from prognome.readers.limits import require_memory
from prognome.version import __version__

VERSIONS = {"model": 4, "result": 4}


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
    with refusing_damage(path, kind):
        with zipfile.ZipFile(path) as file:
            require_memory(
                sum(part.file_size for part in file.infolist()), path, f"It is no {kind}."
            )
            names = file.namelist()
        if "header.npy" not in names:
            raise InputError(
                f"{path} is not a prognome {kind}. 'prognome run' writes one as {kind}.npz."
            )
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            require(header["format"] == f"prognome {kind}", "format")
            if (version := header["format_version"]) > VERSIONS[kind]:
                raise InputError(
                    f"{path} is a {kind} of format version {version}, from a newer prognome; this "
                    f"one reads up to version {VERSIONS[kind]}. Upgrade prognome."
                )
            arrays = Arrays(file)
        yield header, arrays


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a model or a result into one message."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"The {kind} {error.filename} cannot be read: {error.strerror}."
        ) from error
    except (
        ArithmeticError,
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        OSError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
        ExpatError,
        ImageFileError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged, or is not a prognome {kind} ({cause}). Copy it again."
        ) from error
