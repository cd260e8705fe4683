"""Write a run's files, without ever replacing what is not this run's to replace."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from prognome.errors import InputError, listed
from prognome.io.task_store import TaskStore
from prognome.io.writers import Writer, text_file
from prognome.version import __version__

FORMAT_VERSION = 1
MANIFEST, FIGURES = "run.json", "report-figures"
_INSIDE = re.compile(rf"({FIGURES}/)?\w[\w.-]*")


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
    """

    fingerprint: str
    settings: Mapping[str, Any]
    permutations: Mapping[str, int] = field(default_factory=dict)


class ResultFolder:
    """The folder for one study's results. It is checked and locked before any time is spent.

    Parameters
    ----------
    path : Path
    identity : Identity
    names : list of str
        Patterns for the files that the run might write. Figures are checked as they are written.
    overwrite : bool
    """

    def __init__(
        self, path: Path, identity: Identity, names: list[str], *, overwrite: bool
    ) -> None:
        self.path, self._identity = path, identity
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(f"Results cannot be written to {path}: {error.strerror}.") from error
        earlier = self._manifest()
        # A manifest is not trusted to name anything outside the folder.
        written = [name for name in earlier.get("files", []) if _INSIDE.fullmatch(name)]
        self._own = [*written, *[MANIFEST] * bool(earlier)]
        self._refuse_foreign(
            file.name
            for file in path.iterdir()
            if any(fnmatch(file.name, pattern) for pattern in [MANIFEST, *names])
        )
        self.store = TaskStore(path, identity.fingerprint)
        if overwrite:
            self.store.forget_other_studies()
        elif worth_keeping := self._worth_keeping(earlier):
            self.store.close()
            raise InputError(
                f"{path} holds {worth_keeping}. Choose another --out, or add --overwrite to "
                "replace it."
            )

    def close(self) -> None:
        """Let another run use the folder."""
        self.store.close()

    def write(self, files: Mapping[str, Writer]) -> None:
        """Write every file under a scratch name, then put them all in place."""
        manifest = {
            "format": "prognome results",
            "format_version": FORMAT_VERSION,
            "prognome": __version__,
            **asdict(self._identity),
            "files": list(files),
        }
        text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
        writers = {MANIFEST: text_file(text), **files}
        self._refuse_foreign(name for name in writers if (self.path / name).exists())
        try:
            for name, write in writers.items():
                write(self._scratch(name))
            for name in self._own:  # Windows cannot replace a table that a spreadsheet has open
                with suppress(FileNotFoundError):
                    (self.path / name).open("r+b").close()
            for name in self._own:
                if name not in writers:
                    (self.path / name).unlink(missing_ok=True)
            for name in writers:
                (self.path / name).parent.mkdir(exist_ok=True)
                self._scratch(name).replace(self.path / name)
        except OSError as error:
            for name in writers:
                self._scratch(name).unlink(missing_ok=True)
            advice = " If it is open in another program, close it and run the same command."
            advice *= isinstance(error, PermissionError)
            raise InputError(
                f"Results cannot be written to {self.path}: {error}.{advice}"
            ) from error

    def _worth_keeping(self, earlier: Mapping[str, Any]) -> str | None:
        fingerprint, counts = self._identity.fingerprint, self._identity.permutations
        if (
            earlier.get("fingerprint", fingerprint) != fingerprint
            or self.store.holds_another_study()
        ):
            return "work on other data or settings"
        if any(counts.get(key, 0) < done for key, done in earlier.get("permutations", {}).items()):
            return "a test with more permutations"
        return None

    def _refuse_foreign(self, present: Iterable[str]) -> None:
        if foreign := [name for name in present if name not in self._own]:
            raise InputError(
                f"{self.path} already holds {listed(foreign)}, which prognome did not write and "
                "would replace. Choose another --out."
            )

    def _scratch(self, name: str) -> Path:
        return self.path / f".partial-{name.replace('/', '-')}"

    def _manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return {}
        if not isinstance(manifest, dict) or manifest.get("format") != "prognome results":
            return {}
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer prognome. Choose another --out.")
        return manifest
