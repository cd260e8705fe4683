"""Keep each finished task in a result folder, so that a stopped run can go on."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prognome.errors import InputError

FILE_NAME = ".progress.sqlite"


class TaskStore:
    """An SQLite file, locked for as long as it is open. A task is in it whole or not at all."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder, fingerprint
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
        with self._explaining():
            self._database.execute("DELETE FROM tasks WHERE study != ?", [self._fingerprint])

    def get(self, key: str) -> bytes | None:
        """Return a task's result, if it has been done."""
        with self._explaining():
            query = "SELECT result FROM tasks WHERE study = ? AND key = ?"
            row = self._database.execute(query, [self._fingerprint, key]).fetchone()
            return zlib.decompress(row[0]) if row else None

    def put(self, key: str, result: bytes) -> None:
        """Keep a task's result."""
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
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise InputError(f"Another run is using {self._folder}.") from error
            if isinstance(error, sqlite3.OperationalError):
                is_full = error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE"))
                advice = "Free some space, and run the same command to go on"
                raise InputError(
                    f"Progress cannot be saved in {self._folder}: {error}. "
                    f"{advice if is_full else 'Choose an --out on a disk that allows file locks'}."
                ) from error
            raise InputError(
                f"{self._folder / FILE_NAME} is damaged. Delete it, and the run will start afresh."
            ) from error
