"""Say why an image cannot be read. Apart from ``files``, which must load without nibabel."""

from contextlib import AbstractContextManager
from pathlib import Path

from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from prognome.readers.files import reading


def reading_image(
    path: Path, kind: str, *failures: type[Exception]
) -> AbstractContextManager[None]:
    """Turn nibabel's failure to read a file into a message that names the file."""
    return reading(path, kind, ImageFileError, HeaderDataError, *failures)
