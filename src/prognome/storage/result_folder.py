"""Write a run's files, without ever replacing what is not this run's to replace."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryFile

from prognome.atomic import remove_leftovers, replacing
from prognome.errors import InputError, joined, listed
from prognome.storage.manifest import FORMAT_VERSION, MANIFEST, Identity, Manifest, is_damaged
from prognome.storage.progress import FILE_NAME, ProgressStore
from prognome.storage.writers import Writer, text_file

FIGURES = "report-figures"
FIGURE_1 = "figure-1"
_DRAWN = ("*.svg", "*.png", f"*{FIGURE_1}.pdf", f"*{FIGURE_1}.txt")
_INSIDE = re.compile(rf"({FIGURES}/)?\w[\w.-]*")


class ResultFolder:
    """The folder for one study's results. It is checked and locked before any time is spent.

    A command that is refused leaves it as it was, or absent.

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
        ours = (path / FILE_NAME, path, *path.parents)
        self._made = [each for each in ours if not os.path.lexists(each)]
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(f"Results cannot be written to {path}: {error.strerror}.") from error
        earlier = Manifest.read(path)
        present = [
            file.name
            for file in sorted(path.iterdir())
            if any(fnmatch(file.name, pattern) for pattern in [MANIFEST, *names])
        ]
        self._replaceable = self._written(earlier, present, overwrite)
        self._refuse_foreign(present)
        self.store = ProgressStore(path, identity.fingerprint)
        if not overwrite and (worth_keeping := self._worth_keeping(earlier)):
            self.close()
            raise InputError(
                f"{path} holds {worth_keeping}. Choose another --out, or add --overwrite to "
                "replace it."
            )
        # The same result may be drawn again in another format, and both sets of figures stay.
        is_same = earlier and not overwrite and earlier.untitled() == identity.untitled()
        self._staying = set(self._replaceable) - {MANIFEST} if is_same else set()

    def close(self) -> None:
        """Let another run use the folder. Take away what was made for work that never began."""
        unused = self._made if self.store.is_untouched else []
        self.store.close()
        with suppress(OSError):  # a folder that is not empty stays
            for path in unused:
                path.rmdir() if path.is_dir() else path.unlink()

    def write(self, files: Mapping[str, Writer]) -> None:
        """Write every file under a scratch name, then put them all in place."""
        kept = sorted(name for name in self._staying - {*files} if (self.path / name).exists())
        manifest = self._identity.manifest([*files, *kept])
        writers = {MANIFEST: text_file(manifest), **files}
        self._refuse_foreign(name for name in writers if (self.path / name).exists())
        try:
            for name in writers:
                remove_leftovers(self.path / name)
            with ExitStack() as pending:
                # They are put in place last to first, and the manifest must lead.
                for name, write in reversed(writers.items()):
                    (path := self.path / name).parent.mkdir(exist_ok=True)
                    write(pending.enter_context(replacing(path)))
                self._make_way_for([*writers, *kept])
        except OSError as error:
            advice = " If it is open in another program, close it and run the same command."
            advice = advice if isinstance(error, PermissionError) else ""
            raise InputError(
                f"Results cannot be written to {self.path}: {error}.{advice}"
            ) from error
        self.store.forget_other_studies()

    def _make_way_for(self, names: Collection[str]) -> None:
        """Delete the earlier run's other files, once it is sure that all can be replaced."""
        for name in self._replaceable:  # Windows cannot replace a table that a spreadsheet has open
            with suppress(FileNotFoundError):
                (self.path / name).open("r+b").close()
        for name in set(self._replaceable).difference(names):
            (self.path / name).unlink(missing_ok=True)

    def _written(self, earlier: Manifest | None, present: list[str], overwrite: bool) -> list[str]:
        """List the files of an earlier run. If its list of them is damaged, go by their names."""
        if earlier:
            # A manifest is not trusted to name anything outside the folder.
            return [*filter(_INSIDE.fullmatch, earlier.files), MANIFEST]
        has_run = any((self.path / name).exists() for name in (FILE_NAME, FIGURES))
        if not (has_run and is_damaged(self.path)):
            return []
        figures = [file for kind in _DRAWN for file in self.path.glob(f"{FIGURES}/{kind}")]
        named = [*present, *(f"{FIGURES}/{figure.name}" for figure in figures)]
        if not overwrite:
            raise InputError(
                f"{self.path / MANIFEST} is damaged, so it is not known which study these results "
                "are from. Choose another --out, or add --overwrite to replace these files: "
                f"{listed(named, 100)}."
            )
        return named

    def _worth_keeping(self, earlier: Manifest | None) -> str | None:
        if earlier and earlier.format_version < FORMAT_VERSION:
            return f"results of prognome {earlier.prognome}, which this version cannot continue"
        if earlier and earlier.fingerprint != self._identity.fingerprint:
            return "work on other data or settings"
        if self.store.holds_another_study():
            return "unfinished work on other data or settings, or by another version of prognome"
        counts, done = self._identity.permutations, earlier.permutations if earlier else {}
        if any(counts.get(key, 0) < count for key, count in done.items()):
            return "a test with more permutations"
        had = earlier.extras if earlier else ()
        if dropped := [each for each in had if each not in self._identity.extras]:
            return f"work that this command does not ask for: {joined(dropped)}"
        return None

    def _refuse_foreign(self, present: Iterable[str]) -> None:
        if foreign := [name for name in present if name not in self._replaceable]:
            raise InputError(
                f"{self.path} already holds {listed(foreign)}, which prognome did not write and "
                "would replace. Choose another --out."
            )
