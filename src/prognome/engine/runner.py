"""Run work items, keep their results, hand them back in order, and say how long it takes."""

import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import chain, islice
from statistics import fmean
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from prognome import machine
from prognome.engine.fold_result import FoldResult, from_bytes, to_bytes
from prognome.engine.footprint import LIBRARY_BYTES, Footprint
from prognome.engine.problem import Problem
from prognome.errors import DataWarning, InputError
from prognome.parameters import is_count

Work = Callable[[], list[FoldResult]]
# Per item that can run at once: those handed out, and those that may wait behind a slow one.
_HANDED_OUT, _UNCOLLECTED = 2, 32
NO_WORKER = "Waiting for a worker."
_Pending = Future[tuple[list[FoldResult], float]]


class Threads:
    """Runs work for up to ``most_callers`` calling threads, each of which does its own."""

    def __init__(self, most_callers: int, count: int) -> None:
        self.most_callers, self._count = most_callers, count

    def count(self) -> int:
        """Return how many items can run at once just now."""
        return self._count

    def run(self, work: Work) -> tuple[list[FoldResult], float]:
        """Return the result, and the seconds that it took."""
        return timed(work)

    def close(self) -> None:
        """Let go of anything that is held for the study."""


def timed(work: Work) -> tuple[list[FoldResult], float]:
    """Return the result, and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@dataclass(frozen=True)
class WorkItem:
    """Work for any thread or worker, and what the calling thread does with its result."""

    key: Callable[[], str]  # asked only if results are kept
    work: Work
    collect: Callable[[list[FoldResult]], None]


class Store(Protocol):
    """Keeps the finished items of one study."""

    def get(self, key: str) -> bytes | None:
        """Return an item's result, if it has been done."""

    def put(self, key: str, result: bytes) -> None:
        """Keep an item's result."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Items of about equal cost, made as they are needed and collected in order.

    ``asked`` is the work as the user counts it, in ``unit``, such as 199 permutations that run as
    70 items. It is None for work that the user did not count. Any ``runs`` tell its cost.
    """

    name: str
    count: int
    items: Iterator[WorkItem]
    asked: int | None = None
    unit: str = ""
    runs: Sequence[Any] = ()


class Progress:
    """Hears how a run is going. This one stays silent."""

    def begin(self, stages: Sequence[Stage]) -> None:
        """Hear what will be run."""

    def expect(self, seconds: float) -> None:
        """Hear how long the rest of these stages should take. A command may run further ones."""

    def stall(self, reason: str) -> None:
        """Hear why a cluster has no worker just now."""

    def advance(self, stage: Stage) -> None:
        """Hear that an item is done."""

    def end(self) -> None:
        """Hear that the run is over, or has failed."""


@dataclass(frozen=True)
class Runner:
    """Runs an evaluation's items. Results do not depend on the number of threads or workers.

    Parameters
    ----------
    n_jobs : int, optional
        Threads; by default one per core that this process may use. Fewer run if memory is short.
    client : distributed.Client, optional
        Run on this Dask cluster instead.
    progress : Progress, optional
    store : Store, optional
        Items found there are not run again.
    why_no_worker : callable, optional
        Asked while the cluster has no worker. It gives the reason, or raises to end the wait.
    """

    n_jobs: int | None = None
    _: KW_ONLY
    client: Any = None
    progress: Progress = field(default_factory=Progress)
    store: Store | None = None
    why_no_worker: Callable[[], str] | None = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not is_count(self.n_jobs):
            raise InputError(f"The number of jobs must be 1 or more; it is {self.n_jobs!r}.")

    def threads(self, footprint: Footprint) -> Threads:
        """Return the threads that a run here would use: no more than fit in memory."""
        footprint.items_in(machine.memory(), "this computer")
        # What other programs hold slows a run down, but does not stop it.
        room = max(machine.free_memory() + LIBRARY_BYTES + footprint.features, footprint.total(1))
        fitting = max(footprint.items_in(room, "this computer"), 1)
        callers = min(self.n_jobs or machine.cores(), fitting)
        return Threads(callers, min(callers, machine.cores()))

    def run(self, stages: Sequence[Stage], problem: Problem) -> None:
        """Run every item of every stage. They all work on the features of ``problem``."""
        stages = [stage for stage in stages if stage.count]
        workers = self._workers(problem)
        pool = ThreadPoolExecutor(workers.most_callers)
        self.progress.begin(stages)
        try:
            # Estimators' warnings come back as notes, counted over folds.
            with (
                closing(workers),
                threadpool_limits(1),
                warnings.catch_warnings(action="ignore", category=DataWarning),
            ):
                rests = {stage: self._replay(stage) for stage in stages}
                if left := {stage: rest for stage, rest in rests.items() if rest.count}:
                    self._run_all(pool, workers, left)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.progress.end()

    def _workers(self, problem: Problem) -> Threads:
        if self.client is None:
            return self.threads(Footprint.of(problem))
        from prognome.engine.cluster import Cluster  # Dask is an extra

        return Cluster(self.client, problem.features, Footprint.of(problem))

    def _kept(self, item: WorkItem) -> list[FoldResult] | None:
        content = None if self.store is None else self.store.get(item.key())
        return None if content is None else from_bytes(content)

    def _replay(self, stage: Stage) -> Stage:
        """Collect the first items, if an earlier run finished them, and return the rest."""
        for done, item in enumerate(stage.items):
            if (kept := self._kept(item)) is None:
                return replace(stage, count=stage.count - done, items=chain([item], stage.items))
            item.collect(kept)
            self.progress.advance(stage)
        return replace(stage, count=0)

    def _run_all(
        self, pool: ThreadPoolExecutor, workers: Threads, rests: Mapping[Stage, Stage]
    ) -> None:
        """Run the rest of each stage. Progress hears of the whole stage, which it was told of."""

        def take(stage: Stage, count: int | None) -> Iterator[tuple[Stage, WorkItem]]:
            return ((stage, item) for item in islice(rests[stage].items, count))

        stages, few = list(rests), max(workers.count(), 2)
        # The very first items also compile kernels and fill shared caches, so they are not timed.
        warming = list(take(stages[0], few))
        probes = [item for stage in stages for item in take(stage, few)]
        rest = (item for stage in stages for item in take(stage, None))
        left, samples = {stage: rests[stage].count for stage in stages}, defaultdict(list)
        for number, (stage, seconds) in enumerate(
            self._run(pool, workers, chain(warming, probes, rest))
        ):
            left[stage] -= 1
            if seconds and len(warming) <= number < len(warming) + len(probes):
                samples[stage].append(seconds)
            if number + 1 == len(warming) + len(probes):
                total = sum(left[each] * fmean(times) for each, times in samples.items())
                self.progress.expect(total / max(workers.count(), 1))

    def _run(
        self, pool: ThreadPoolExecutor, workers: Threads, items: Iterator[tuple[Stage, WorkItem]]
    ) -> Iterator[tuple[Stage, float]]:
        """Keep each result as soon as it comes, and collect it when its turn comes."""
        queue: deque[tuple[Stage, WorkItem, _Pending]] = deque()
        running: dict[_Pending, WorkItem] = {}
        while True:
            count = workers.count()
            at_once = max(count, min(workers.most_callers, self.n_jobs or 1))
            room = min(_HANDED_OUT * at_once - len(running), _UNCOLLECTED * at_once - len(queue))
            for stage, item in islice(items, max(room, 0)):
                if kept := self._kept(item):
                    future: _Pending = Future()
                    future.set_result((kept, 0.0))
                else:
                    running[future := pool.submit(workers.run, item.work)] = item
                queue.append((stage, item, future))
            if not queue:
                return
            if running and not count:
                self.progress.stall(self.why_no_worker() if self.why_no_worker else NO_WORKER)
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                item, (result, _) = running.pop(future), future.result()
                if self.store is not None:
                    self.store.put(item.key(), to_bytes(result))
            while queue and queue[0][2] not in running:
                stage, item, future = queue.popleft()
                result, seconds = future.result()
                item.collect(result)
                self.progress.advance(stage)
                yield stage, seconds
