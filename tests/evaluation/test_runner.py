import threading
import time
import tracemalloc
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, dataset, quick
from threadpoolctl import threadpool_info

from prognome import InputError, MeasureTarget, RandomForest, RidgeCPM, Runner, evaluate, machine
from prognome.engine.fold_result import FoldResult
from prognome.engine.footprint import LIBRARY_BYTES, Footprint
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem


class Shelf(dict):
    put = dict.__setitem__


@pytest.fixture(scope="module")
def problem():
    return Problem.of({"ridge": RidgeCPM()}, cohort(), MeasureTarget("a"), None, quick())


def run(works, problem, **settings):
    """Run a task per function, and return the order in which they were collected."""
    collected = []

    def work(number):
        works[number]()
        return [FoldResult(np.array(number), np.empty(0))]

    tasks = (
        WorkItem(
            partial(str, n),
            partial(work, n),
            lambda result: collected.append(int(result[0].observed)),
        )
        for n in range(len(works))
    )
    Runner(**settings).run([Stage("all", len(works), tasks)], problem)
    return collected


def test_only_the_task_in_flight_is_lost(problem):
    shelf, done = Shelf(), []

    def fail_last():
        deadline = time.monotonic() + 30
        while len(shelf) < 9 and time.monotonic() < deadline:
            time.sleep(0.01)
        raise MemoryError

    with pytest.raises(MemoryError):
        run([fail_last, *[list] * 9], problem, n_jobs=2, store=shelf)
    assert run([partial(done.append, n) for n in range(10)], problem, store=shelf) == list(
        range(10)
    )
    assert done == [0]


@pytest.mark.parametrize(("room_for", "at_once"), [(0.2, 1), (2.5, 2), (100, 4)])
def test_only_as_many_tasks_run_as_fit(problem, monkeypatch, room_for, at_once):
    footprint, together, threads = Footprint.of(problem), threading.Barrier(at_once), set()
    monkeypatch.setattr(
        machine, "free_memory", lambda: footprint.shared + room_for * footprint.per_item
    )

    def meet():
        threads.add(threading.get_ident())
        together.wait(timeout=60)

    run([meet] * 8, problem, n_jobs=4)
    assert len(threads) == at_once


def test_a_study_too_large_for_one_task_is_refused(problem, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: Footprint.of(problem).total(0.5))
    with pytest.raises(InputError, match="One fold of this study needs"):
        run([list], problem)


def test_tasks_get_one_blas_thread(problem):
    seen = []
    run(
        [lambda: seen.extend(pool for pool in threadpool_info() if pool["user_api"] == "blas")],
        problem,
    )
    assert {pool["num_threads"] for pool in seen} == {1}


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC"])
def test_a_schedulers_allocation_is_respected(monkeypatch, variable):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv(variable, "3")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert (machine.cores(), machine.memory()) == (3, 300 * 2**20)


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [
        ("0::/job/step", "job", "memory.max"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes"),
    ],
)
def test_a_control_groups_memory_limit_is_respected(tmp_path, monkeypatch, line, folder, name):
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / name).write_text("5000000\n")
    (tmp_path / folder / "step" / name).write_text("max\n")
    (tmp_path / "cgroup").write_text(line)
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    assert machine.memory() == 5_000_000


@pytest.mark.parametrize(
    "model", [RidgeCPM(), RidgeCPM(recipe="paper"), RandomForest(2, max_features=9)], ids=repr
)
def test_memory_stays_below_a_second_copy_whatever_the_permutations(model):
    rng = np.random.default_rng(0)
    data = dataset(rng.standard_normal((450, 30_000), np.float32), y=rng.normal(size=450))
    evaluate(model, cohort(), MeasureTarget("a"), design=quick(permutations=2))
    peaks = []
    for permutations in (32, 64):
        tracemalloc.start()
        result = evaluate(
            model,
            data,
            MeasureTarget("y"),
            design=quick(folds=2, permutations=permutations),
            runner=Runner(1),
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.05 * peaks[0] < data.X.nbytes
    assert LIBRARY_BYTES + data.X.nbytes + peaks[1] < Footprint.of(result.problem).total(1) + 3e7


class AllAtOnce(RidgeCPM):
    takes_all_folds = True
    calls: ClassVar[list[int]] = []

    def predict_requests(self, requests):
        self.calls.append(len(requests))
        return super().predict_requests(requests)


def test_a_model_may_take_all_the_folds_of_a_repeat_at_once():
    data, design = cohort(), quick(folds=4, repeats=2, permutations=9)
    one_by_one, at_once = (
        evaluate({"model": kind()}, data, "a", design=design) for kind in (RidgeCPM, AllAtOnce)
    )
    assert AllAtOnce.calls == [4] * 4  # two repeats of the real scores, and two of the permuted
    pd.testing.assert_frame_equal(at_once.scores, one_by_one.scores)
    pd.testing.assert_frame_equal(at_once.predictions, one_by_one.predictions)
