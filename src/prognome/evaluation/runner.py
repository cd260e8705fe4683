"""Run tasks on threads, hand back results in a fixed order, and say how long it will take."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Protocol

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from prognome.errors import DataWarning, InputError
from prognome.evaluation.fold_result import FoldResult
from prognome.models.parameters import is_count


@dataclass(frozen=True)
class Task:
    """Work for any thread, and what the calling thread does with its result."""

    key: str
    work: Callable[[], FoldResult]
    collect: Callable[[FoldResult], None]


class Store(Protocol):
    """Keeps the finished tasks of one study."""

    def get(self, key: str) -> bytes | None:
        """Return a task's result, if it has been done."""

    def put(self, key: str, result: bytes) -> None:
        """Keep a task's result."""


@dataclass(frozen=True)
class Stage:
    """Tasks of about equal cost, made as they are needed and collected in order."""

    name: str
    count: int
    tasks: Iterator[Task]


class Progress:
    """Hears how a run is going. This one stays silent."""

    def begin(self, stages: Sequence[Stage]) -> None:
        """Hear what will be run."""

    def expect(self, seconds: float) -> None:
        """Hear how long the rest should take, judged from the first tasks of each stage."""

    def advance(self, stage: Stage) -> None:
        """Hear that a task is done."""

    def end(self) -> None:
        """Hear that the run is over, or has failed."""


class Runner:
    """Runs an evaluation's tasks. Results do not depend on the number of threads.

    Parameters
    ----------
    n_jobs : int, optional
        Threads; by default one per core that this process may use.
    progress : Progress, optional
    store : Store, optional
        Tasks found there are not run again.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        *,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        if n_jobs is not None and not is_count(n_jobs):
            raise InputError(f"The number of jobs must be 1 or more; it is {n_jobs!r}.")
        self.n_jobs = n_jobs or cpu_count()
        self.progress, self.store = progress or Progress(), store

    def run(self, stages: Sequence[Stage]) -> None:
        """Run every task of every stage."""
        stages = [stage for stage in stages if stage.count]
        pool = ThreadPoolExecutor(self.n_jobs)
        self.progress.begin(stages)
        try:
            # Estimators' warnings come back as notes, counted over folds.
            with (
                threadpool_limits(1),
                warnings.catch_warnings(action="ignore", category=DataWarning),
            ):
                if left := [rest for rest in map(self._replay, stages) if rest.count]:
                    self._run_all(pool, left)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.progress.end()

    def _replay(self, stage: Stage) -> Stage:
        """Collect the tasks that an earlier run finished, and return the rest of the stage."""
        for done, task in enumerate(stage.tasks):
            kept = self.store.get(task.key) if self.store else None
            if kept is None:
                return replace(stage, count=stage.count - done, tasks=chain([task], stage.tasks))
            task.collect(FoldResult.from_bytes(kept))
            self.progress.advance(stage)
        return replace(stage, count=0)

    def _run_all(self, pool: ThreadPoolExecutor, stages: Sequence[Stage]) -> None:
        def take(stage: Stage, count: int | None) -> Iterator[tuple[Stage, Task]]:
            return ((stage, task) for task in islice(stage.tasks, count))

        # The very first tasks also compile kernels and fill shared caches, so they are not timed.
        done = dict.fromkeys((stage.name for stage in stages), 0)
        for stage, _ in self._run(pool, take(stages[0], self.n_jobs)):
            done[stage.name] += 1
        samples: dict[str, list[float]] = {stage.name: [] for stage in stages}
        probes = (item for stage in stages for item in take(stage, max(self.n_jobs, 2)))
        for stage, seconds in self._run(pool, probes):
            done[stage.name] += 1
            samples[stage.name].append(seconds)
        left = sum(
            (stage.count - done[stage.name]) * sum(times) / len(times)
            for stage in stages
            if (times := samples[stage.name])
        )
        self.progress.expect(left / min(self.n_jobs, cpu_count()))
        for _ in self._run(pool, (item for stage in stages for item in take(stage, None))):
            pass

    def _run(
        self, pool: ThreadPoolExecutor, items: Iterator[tuple[Stage, Task]]
    ) -> Iterator[tuple[Stage, float]]:
        running: deque[tuple[Stage, Task, Future[tuple[FoldResult, float]]]] = deque()
        while True:
            for stage, task in islice(items, 3 * self.n_jobs - len(running)):
                running.append((stage, task, pool.submit(_timed, task.work)))
            if not running:
                return
            stage, task, future = running.popleft()
            result, seconds = future.result()
            if self.store:
                self.store.put(task.key, result.to_bytes())
            task.collect(result)
            self.progress.advance(stage)
            yield stage, seconds


def _timed(work: Callable[[], FoldResult]) -> tuple[FoldResult, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
