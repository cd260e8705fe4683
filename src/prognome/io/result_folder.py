"""Write a run's files, without ever replacing what is not this run's to replace."""

import json
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from prognome.errors import InputError, listed
from prognome.io.task_store import TaskStore
from prognome.version import __version__

FORMAT_VERSION = 1
MANIFEST = "run.json"

Writer = Callable[[Path], object]


class ResultFolder:
    """The folder for one study's results. It is checked and locked before any time is spent.

    Parameters
    ----------
    path : Path
    fingerprint : str
        Stands for the data and settings. Results with another fingerprint are kept safe.
    names : list of str
        Patterns for every file that the run might write.
    overwrite : bool
    """

    def __init__(self, path: Path, fingerprint: str, names: list[str], *, overwrite: bool) -> None:
        self.path, self._fingerprint = path, fingerprint
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(f"Results cannot be written to {path}: {error.strerror}.") from error
        earlier = self._manifest()
        present = [file.name for file in path.iterdir()]
        self._stale = [name for name in present if name in earlier.get("files", [])]
        own = [*self._stale, *[MANIFEST] * bool(earlier)]
        foreign = [
            name
            for name in present
            if name not in own and any(fnmatch(name, pattern) for pattern in [MANIFEST, *names])
        ]
        if foreign:
            raise InputError(
                f"{path} already holds {listed(foreign)}, which prognome did not write and would "
                "replace. Choose another --out."
            )
        self.store = TaskStore(path, fingerprint)
        if overwrite:
            self.store.forget_other_studies()
        elif (
            earlier.get("fingerprint", fingerprint) != fingerprint
            or self.store.holds_another_study()
        ):
            self.store.close()
            raise InputError(
                f"{path} holds work on other data or settings. Choose another --out, or add "
                "--overwrite to replace it."
            )

    def close(self) -> None:
        """Let another run use the folder."""
        self.store.close()

    def write(self, files: Mapping[str, Writer], settings: Mapping[str, Any]) -> None:
        """Write every file under a scratch name, then put them all in place."""
        manifest = {
            "format": "prognome results",
            "format_version": FORMAT_VERSION,
            "prognome": __version__,
            "fingerprint": self._fingerprint,
            "files": list(files),
            "settings": settings,
        }
        text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
        writers = {MANIFEST: lambda path: path.write_text(text, encoding="utf-8"), **files}
        try:
            for name, write in writers.items():
                write(self._scratch(name))
            for name in self._stale:
                (self.path / name).unlink(missing_ok=True)
            for name in writers:
                self._scratch(name).replace(self.path / name)
        except OSError as error:
            for name in writers:
                self._scratch(name).unlink(missing_ok=True)
            raise InputError(f"Results cannot be written to {self.path}: {error}.") from error

    def _scratch(self, name: str) -> Path:
        return self.path / f".partial-{name}"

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


def tsv(table: pd.DataFrame) -> Writer:
    """Return a writer of a table, in which text that a spreadsheet would run stays text."""
    safe = table.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        distinct = safe[name].dropna().unique()
        risky = {text: f"'{text}" for text in distinct if re.match(r"[=+\-@\t\r]", str(text))}
        safe[name] = safe[name].replace(risky) if risky else safe[name]
    return lambda path: safe.to_csv(
        path, sep="\t", index=False, na_rep="n/a", float_format="%.10g", lineterminator="\n"
    )
