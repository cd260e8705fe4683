"""What a race between prognome and a peer consists of, and how each side is timed."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")
# CPU seconds, and numbers that the other side should also arrive at.
Lap = tuple[float, np.ndarray]


class NoPeerError(Exception):
    """The peer is not installed."""


@dataclass(frozen=True)
class Race:
    """Two ways to do one job.

    Their answers may differ by ``tolerance`` of the peer's SD. Where the work is random, ours has a
    row for each of two seeds, and the peer may be twice as far from us as they are apart.
    """

    work: str
    peer: str
    ours: Callable[[], Lap]
    theirs: Callable[[], Lap]
    tolerance: float = 0.0
    outside: bool = True  # whether the peer is another program


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """Return the median CPU time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def peak_megabytes(*, outside: bool = False) -> float:
    """Return this process's peak memory, or that of the outside peer that it ran."""
    who = resource.RUSAGE_CHILDREN if outside else resource.RUSAGE_SELF
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_fresh_process(work: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work).result()


def in_r(package: str, work: str, table: np.ndarray, repeats: int, *numbers: int) -> Lap:
    """Run one work of peers.R, with the first Rscript that has its package."""
    for rscript in os.environ.get("RSCRIPTS", "Rscript").split(os.pathsep):
        if succeeds([rscript, "-e", f"library({package})"]):
            with TemporaryDirectory() as folder:
                np.savetxt(Path(folder, "input.csv"), table, delimiter=",")
                script = Path(__file__).with_name("peers.R")
                command = [rscript, script, work, folder, *map(str, [repeats, *numbers])]
                subprocess.run(command, check=True)
                output = np.loadtxt(Path(folder, "output.txt"))
            return output[0], output[1:]
    raise NoPeerError(f"no Rscript in RSCRIPTS has {package}")


def succeeds(command: list[str]) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False
