"""Where items run: by default, on this process's threads."""

import time
from collections.abc import Callable
from typing import Protocol

from prognome import machine
from prognome.engine.fold_result import FoldResult
from prognome.engine.footprint import LIBRARY_BYTES, Footprint

Work = Callable[[], FoldResult]


class Workers(Protocol):
    """Runs work for any number of calling threads, up to ``most_callers``."""

    most_callers: int

    def count(self) -> int:
        """Return how many items can run at once just now."""

    def run(self, work: Work) -> tuple[FoldResult, float]:
        """Return the result, and the seconds that it took."""

    def close(self) -> None:
        """Let go of the study."""


class Threads:
    """Runs work in the calling thread, and allows as many callers as fit in memory."""

    def __init__(self, n_jobs: int, footprint: Footprint) -> None:
        footprint.items_in(machine.memory(), "this computer")
        # What other programs hold slows a run down, but does not stop it.
        room = max(machine.free_memory() + LIBRARY_BYTES + footprint.features, footprint.total(1))
        self.most_callers = max(min(n_jobs, footprint.items_in(room, "this computer")), 1)
        self._count = min(self.most_callers, machine.cores())

    def count(self) -> int:
        """Return how many items really run at once."""
        return self._count

    def run(self, work: Work) -> tuple[FoldResult, float]:
        """Do the work here."""
        return timed(work)

    def close(self) -> None:
        """Do nothing, since nothing is held."""


def timed(work: Work) -> tuple[FoldResult, float]:
    """Return the result, and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start
