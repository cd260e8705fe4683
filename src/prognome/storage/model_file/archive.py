"""The container of a model file: an ``.npz`` whose array ``header`` is versioned JSON."""

import json
import tokenize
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

FORMAT, FORMAT_VERSION = "prognome model", 2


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


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write the header, stamped with its versions, and the arrays."""
    stamped = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "prognome": __version__,
        **header,
    }
    text = np.frombuffer(json.dumps(stamped, allow_nan=False).encode(), np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


@contextmanager
def reading(path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. Whatever is amiss with them becomes one message."""
    try:
        with zipfile.ZipFile(path) as file:
            require_memory(sum(part.file_size for part in file.infolist()), path, "It is no model.")
            names = file.namelist()
        if "header.npy" not in names:
            raise InputError(
                f"{path} is not a prognome model. 'prognome run' writes one as model.npz."
            )
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            require(header["format"] == FORMAT, "format")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} is a model of format version {header['format_version']}, from a newer "
                    f"prognome; this one reads up to version {FORMAT_VERSION}. Upgrade prognome."
                )
            arrays = Arrays(file)
        yield header, arrays
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror}.") from error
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
    ) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged, or is not a prognome model ({cause}). Copy it again."
        ) from error
