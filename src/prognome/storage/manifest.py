"""The file ``run.json``, which says what a result folder holds and which files were written."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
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


@dataclass(frozen=True, kw_only=True)
class Manifest(Identity):
    """A folder's identity, who wrote it, and its files."""

    format_version: int
    prognome: str
    files: list[str]

    @classmethod
    def of(cls, identity: Identity, files: list[str]) -> "Manifest":
        """Describe what is about to be written."""
        return cls(
            **asdict(identity), format_version=FORMAT_VERSION, prognome=__version__, files=files
        )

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

    def describes(self, identity: Identity) -> bool:
        """Tell whether a command would give the very result that is there, under any title."""
        retitled = replace(identity, settings={**identity.settings, "title": None})
        ours = replace(self, settings={**self.settings, "title": None})
        pairs = ((getattr(ours, key), value) for key, value in vars(retitled).items())
        return all(json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True) for a, b in pairs)

    def text(self) -> str:
        """Write it out as JSON."""
        heading = {"format": FORMAT, "format_version": self.format_version}
        return json.dumps(heading | asdict(self), indent=2, ensure_ascii=False) + "\n"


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
