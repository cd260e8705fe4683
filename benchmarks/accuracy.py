"""Compare the newer methods with the papers', on the same people and folds."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import battery_accuracy
import cohort_accuracy
import response_accuracy
import task_accuracy
from comparisons import HEADER, Row
from threadpoolctl import threadpool_limits

from prognome import DataWarning

# The methods were developed on seeds 0 and 1.
REPORTED_SEED = 2


def with_header(
    rows: Callable[[int, float], Iterator[Row]], seed: int, share: float
) -> Iterator[str]:
    yield HEADER
    yield from map(str, rows(seed, share))


PARTS = {
    "real": cohort_accuracy.table,
    "nulls": cohort_accuracy.verdicts,
    "planted": partial(with_header, cohort_accuracy.planted_rows),
    "aphasia": partial(with_header, battery_accuracy.aphasia_rows),
    "response": partial(with_header, response_accuracy.rows),
    "unmasked": partial(with_header, response_accuracy.unmasked_rows),
    "tasks": partial(with_header, task_accuracy.rows),
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of draws")
    given = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        for part in given.parts or PARTS:
            print(f"\n{part}\n")
            for line in PARTS[part](given.seed, given.share):
                print(line, flush=True)
