"""Measure whole runs: peak memory, the gain from more cores, and the papers' full protocols."""

import argparse
import time
from collections.abc import Callable
from functools import partial

from races import in_fresh_process, peak_megabytes, timed
from ridge_races import cohort, each_further, paper, permutations
from tree_races import six_methods

from prognome import (
    Design,
    MeasureTarget,
    Missingness,
    RidgeCPM,
    Runner,
    evaluate,
    machine,
    simulate,
)
from prognome.simulation.missingness import PAPER_RATES


def ridge_run(n_people: int, count: int, n_jobs: int) -> tuple[float, float, float, float]:
    """Return the CPU time, the wall time, and the peak memory before and during `ridge-cpm`."""
    design = Design(repeats=1, permutations=count, intervals=False, learning_curve=False)
    run = partial(
        evaluate, RidgeCPM(), target=MeasureTarget("a"), design=design, runner=Runner(n_jobs)
    )
    run(cohort(100, 2000))
    libraries, data = peak_megabytes(), cohort(n_people)
    start = time.perf_counter()
    seconds, _ = timed(lambda: run(data))
    return seconds, time.perf_counter() - start, libraries, peak_megabytes() - data.X.nbytes / 1e6


def memory() -> None:
    for n_people, count in [(500, 0), (500, 32), (500, 64), (5000, 0)]:
        seconds, _, libraries, peak = in_fresh_process(partial(ridge_run, n_people, count, 2))
        print(
            f"{n_people} people, {count} permutations, two tasks at once: {seconds:,.0f} CPU s; "
            f"{peak - libraries:,.0f} MB beside the features and {libraries:.0f} MB of libraries"
        )


def wall(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cores() -> None:
    n_jobs = machine.cores()
    six_methods(0)
    one, many = (wall(partial(six_methods, 32, jobs)) for jobs in (1, n_jobs))
    print(f"Six methods, 32 permutations: {one:.0f} s on one core, {one / many:.2f}x on {n_jobs}")
    one, many = (ridge_run(500, 16, jobs)[1] for jobs in (1, n_jobs))
    print(f"Ridge CPM, 16 permutations: {one:.0f} s on one core, {one / many:.2f}x on {n_jobs}")


def recipes() -> None:
    data, seconds = cohort(), []
    for model in (paper, RidgeCPM()):
        design = Design(repeats=3, permutations=0, intervals=False, learning_curve=False)
        permuted, _ = each_further(permutations, model, 1, 33)
        real, _ = timed(
            partial(evaluate, model, data, MeasureTarget("a"), design=design, runner=Runner(1))
        )
        seconds.append((real / 30, permuted / 10))
    for scores, plain, tuned in zip(("real", "permuted"), *seconds, strict=True):
        print(
            f"A fold with {scores} scores: the paper's recipe {plain:.3f} s, the default "
            f"{tuned:.3f} s, {tuned / plain:.1f}x"
        )


def dvornek() -> None:
    start = time.perf_counter()
    seconds, _ = timed(lambda: six_methods(1000, None))
    print(
        f"Six methods, 19 x 954, 1,000 permutations: {seconds / 60:.1f} CPU minutes, "
        f"{(time.perf_counter() - start) / 60:.1f} on {machine.cores()} cores"
    )


def simulation() -> None:
    """Run one trial, of one repeat, at each of the paper's rates, with all four imputers."""
    target, data = MeasureTarget("a", list("bcdefg")), cohort()
    grid = Missingness(rates=PAPER_RATES, trials=1, repeats=1)
    simulate(
        paper, cohort(100, 2000), target, missingness=Missingness(rates=[0.2], trials=1, repeats=1)
    )
    seconds, _ = timed(lambda: simulate(paper, data, target, missingness=grid, runner=Runner(1)))
    print(
        f"A thousandth of the paper's simulation for one target: {seconds:.0f} CPU s; "
        f"so about {1000 * seconds / 3600:.0f} CPU hours in all"
    )


PARTS = {part.__name__: part for part in (memory, cores, recipes, dvornek, simulation)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
