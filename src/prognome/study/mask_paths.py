"""Find what a study's ``mask`` models give as their masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prognome.data.choices import MASK_KEYS
from prognome.errors import InputError
from prognome.study.schema import StudyFile
from prognome.study.section import plain_path


def given_masks(file: StudyFile) -> Iterator[tuple[str, str, Any]]:
    """Yield each mask's model, its key, and its path or its edges."""
    for name, keys in file.models.items():
        if keys.get("model", name) == "mask":
            yield from ((name, key, keys[key]) for key in MASK_KEYS if key in keys)


def mask_path(given: str, name: str, key: str, folder: Path) -> Path:
    """Return the file of a mask."""
    try:
        return folder / plain_path(given)
    except ValueError as error:
        raise InputError(f"in 'models.{name}.{key}', {error}") from error
