"""Keep each finished work item in a result folder, so that a stopped run can go on."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prognome.errors import InputError

FILE_NAME = ".progress.sqlite"


class ProgressStore:
    """An SQLite file, locked while it is open. A work item is in it whole or not at all."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder, fingerprint
        self.is_untouched = True
        # The table keeps the name that it has in the folders of earlier versions.
        with self._explaining():
            self._database = sqlite3.connect(folder / FILE_NAME, timeout=0, isolation_level=None)
            try:
                self._database.executescript(
                    """
                    PRAGMA locking_mode = EXCLUSIVE;
                    PRAGMA journal_mode = WAL;
                    PRAGMA synchronous = NORMAL;
                    BEGIN EXCLUSIVE;
                    CREATE TABLE IF NOT EXISTS tasks (
                        study TEXT, key TEXT, result BLOB, PRIMARY KEY (study, key)
                    );
                    COMMIT;
                    """
                )
            except sqlite3.Error:
                self.close()
                raise

    def holds_another_study(self) -> bool:
        """Tell whether work on other data or settings is kept here."""
        with self._explaining():
            query = "SELECT 1 FROM tasks WHERE study != ? LIMIT 1"
            return bool(self._database.execute(query, [self._fingerprint]).fetchone())

    def forget_other_studies(self) -> None:
        """Delete that work."""
        self.is_untouched = False
        with self._explaining():
            self._database.execute("DELETE FROM tasks WHERE study != ?", [self._fingerprint])

    def get(self, key: str) -> bytes | None:
        """Return a work item's result, if it has been done."""
        with self._explaining():
            query = "SELECT result FROM tasks WHERE study = ? AND key = ?"
            row = self._database.execute(query, [self._fingerprint, key]).fetchone()
            return zlib.decompress(row[0]) if row else None

    def put(self, key: str, result: bytes) -> None:
        """Keep a work item's result."""
        self.is_untouched = False
        with self._explaining():
            row = [self._fingerprint, key, zlib.compress(result, 1)]
            self._database.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?)", row)

    def close(self) -> None:
        """Release the folder."""
        self._database.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error) as error:
            is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if is_busy and _allows_locks(self._folder):
                raise InputError(f"Another run is using {self._folder}.") from error
            if isinstance(error, sqlite3.OperationalError):
                is_full = error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE"))
                cause = "its disk does not allow file locks" if is_busy else error
                advice = (
                    "Free some space, and run the same command to go on"
                    if is_full
                    else "Choose an --out on a disk that allows file locks, such as a local one"
                )
                raise InputError(
                    f"Progress cannot be saved in {self._folder}: {cause}. {advice}."
                ) from error
            if isinstance(error, sqlite3.Error) and type(error) is not sqlite3.DatabaseError:
                raise  # SQLite's other errors are a caller's mistake
            raise InputError(
                f"{self._folder / FILE_NAME} is damaged. Delete it, and the run will start afresh."
            ) from error


def _allows_locks(folder: Path) -> bool:
    """Lock a file that nobody else knows. On NFS without locks, SQLite calls every file busy."""
    with TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        try:
            with closing(sqlite3.connect(Path(scratch, FILE_NAME), timeout=0)) as database:
                database.executescript("BEGIN EXCLUSIVE; COMMIT;")
        except sqlite3.OperationalError:
            return False
    return True
