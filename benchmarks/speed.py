"""Time prognome beside each peer in one run: CPU time, one thread, the same work.

Each side runs in a process of its own, whose peak memory includes its libraries and the data.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial

import cpm_races
import numpy as np
import ridge_races
import stack_races
import tree_races
from races import Lap, NoPeerError, Race, in_fresh_process, peak_megabytes


def measure(side: Callable[[], Lap], outside: bool) -> tuple[float, np.ndarray, float]:
    return *side(), peak_megabytes(outside=outside)


def run(race: Race) -> bool:
    """Print one row, and tell whether the two sides agreed."""
    try:
        theirs, expected, their_peak = in_fresh_process(partial(measure, race.theirs, race.outside))
        ours, answer, our_peak = in_fresh_process(partial(measure, race.ours, False))
    except NoPeerError as error:
        print(f"| {race.work} | {race.peer} | not run: {error} |")
        return True
    first, *other_seeds = np.atleast_2d(answer)[:, : len(expected)]
    gap, *chance = (
        np.sqrt(np.mean((first - other) ** 2)) / expected.std()
        for other in [expected, *other_seeds]
    )
    allowed = race.tolerance + 2 * sum(chance)
    print(
        f"| {race.work} | {race.peer} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} | "
        f"{our_peak:,.0f} / {their_peak:,.0f} | {gap:.1g} / {allowed:.1g} |",
        flush=True,
    )
    return bool(gap <= allowed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that contain one of these")
    words = parser.parse_args().words or [""]
    os.environ.update(
        dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    )
    print("| Work | Peer | Ours, s | Peer, s | Ratio | Peak MB, ours / peer | Gap / allowed, SD |")
    print("|---" * 7 + "|")
    races = [*tree_races.RACES, *ridge_races.RACES, *stack_races.RACES, *cpm_races.RACES]
    chosen = [race for race in races if any(word in race.work for word in words)]
    if differing := [race.work for race in chosen if not run(race)]:
        raise SystemExit(f"The two sides did not do the same work: {'; '.join(differing)}.")
