"""The file ``run.json``, which says what a result folder holds and which files were written."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from prognome.errors import InputError
from prognome.version import __version__

MANIFEST = "run.json"
FORMAT, FORMAT_VERSION = "prognome results", 5


@dataclass(frozen=True)
class Identity:
    """What a folder holds.

    Attributes
    ----------
    fingerprint : str
        Stands for the data and settings. Results with another fingerprint are kept safe.
    settings : mapping
    permutations : mapping of str to int
        These may rise under one fingerprint. Results that had more are kept safe too.
    extras : sequence of str
        Further results that were asked for, such as lesions. These may be added likewise.
    """

    fingerprint: str
    settings: Mapping[str, Any]
    permutations: Mapping[str, int] = field(default_factory=dict)
    extras: Sequence[str] = ()

    def manifest(self, files: list[str]) -> str:
        """Return the ``run.json`` of a folder with these files."""
        heading = {"format": FORMAT, "format_version": FORMAT_VERSION}
        content = {**heading, **asdict(self), "prognome": __version__, "files": files}
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"

    def untitled(self) -> str:
        """Return a text that is equal for commands that give the same result, under any title."""
        parts = self.fingerprint, {**self.settings, "title": None}, self.permutations, self.extras
        return json.dumps(parts, sort_keys=True)


@dataclass(frozen=True, kw_only=True)
class Manifest(Identity):
    """A folder's identity, who wrote it, and its files."""

    format_version: int
    prognome: str
    files: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """Return a folder's manifest, if it has a whole one."""
        content = _content(folder)
        if content.get("format") != FORMAT:
            return None
        if isinstance(version := content.get("format_version"), int) and version > FORMAT_VERSION:
            raise InputError(
                f"{folder} was written by a newer prognome. Upgrade, or choose another folder."
            )
        try:
            return TypeAdapter(cls).validate_python(content)
        except ValidationError:
            return None


def is_damaged(folder: Path) -> bool:
    """Tell whether a folder's ``run.json`` is neither a whole manifest nor another program's."""
    content = _content(folder)
    is_foreign = bool(content) and content.get("format") != FORMAT
    return (folder / MANIFEST).is_file() and not is_foreign and not Manifest.read(folder)


def _content(folder: Path) -> dict[str, Any]:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
