"""Time default runs in CPU seconds, beside the estimates of ``prognome check``."""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from comparisons import CONNECTOMES, ROOT
from races import in_fresh_process, peak_megabytes, timed
from ridge_races import cohort

from prognome import (
    CPM,
    ClassTarget,
    Dataset,
    DataWarning,
    Design,
    EdgeSpace,
    MeasureTarget,
    Runner,
    StackedRidge,
    evaluate,
    load_study,
)
from prognome.claims.prognosis.claim import Prognosis
from prognome.engine.problem import Problem
from prognome.study.check import check_study
from prognome.study.cost import estimate

BARE = Design(repeats=1, permutations=999, intervals=False, learning_curve=False)
SCORE = MeasureTarget("a")


def command(study: Path) -> float:
    """Return the CPU time of ``prognome run``."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with TemporaryDirectory() as out:
        subprocess.run(
            [sys.executable, "-m", "prognome", "run", study, "--out", out, "--jobs", "1"],
            check=True,
            capture_output=True,
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def whole(name: str, study: Path) -> None:
    expected, seconds = check_study(load_study(study), Runner(1)).cost.seconds, command(study)
    print(f"{name}: {seconds:.0f} s, estimated {expected:.0f}", flush=True)


def abide() -> None:
    whole("ABIDE age", ROOT / "examples" / "abide-age.toml")


def maps() -> None:
    wager = (CONNECTOMES.parent / "maps" / "wager2008").resolve()
    with TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text(
            f"[participants]\ntable = '{wager}/participants.tsv'\n"
            f"[brain.task]\nmaps = '{wager}/{{id}}_*_statmap.nii.gz'\n"
            "[target]\nmeasure = 'reappraisal_success'\n"
        )
        whole("Wager's 30 maps with no mask", study)


def variants() -> None:
    data = cohort(500, 19_900)
    data = replace(data, table=pd.DataFrame({"a": data.table["a"], "high": data.table["a"] > 0}))

    def seconds(model: object, target: object = SCORE) -> float:
        run = partial(evaluate, model, target=target, runner=Runner(1))
        run(data, design=replace(BARE, folds=2, permutations=2))  # compiles
        return timed(lambda: run(data, design=BARE))[0]

    ridge, pearson = seconds(StackedRidge()), seconds(CPM())
    for name, plain, other in [
        ("Two classes, `ridge`", ridge, seconds(StackedRidge(), ClassTarget("high"))),
        ("Spearman CPM", pearson, seconds(CPM(correlation="spearman"))),
    ]:
        print(f"{name}: {other:.0f} s, {other / plain:.2f} times its plain form", flush=True)


def sized(n_people: int) -> tuple[Dataset, dict[str, StackedRidge]]:
    data = cohort(n_people, 79_800)
    data.X[:] *= np.float32(0.2)
    return replace(data, spaces={"rest": EdgeSpace(400)}), {"ridge": StackedRidge()}


def one_size(n_people: int) -> str:
    data, models = sized(n_people)
    cost = estimate([Prognosis(Problem.of(models, data, SCORE, None, BARE))], Runner())
    start = time.perf_counter()
    seconds, _ = timed(lambda: evaluate(models, data, SCORE, design=BARE))
    return (
        f"{n_people:,} x 79,800: {seconds:.0f} CPU s; {time.perf_counter() - start:.0f} s, "
        f"estimated {cost.seconds:.0f}; {peak_megabytes():,.0f} MB, estimated "
        f"{cost.n_bytes / 1e6:,.0f}"
    )


def dask() -> None:
    """Run 2,000 people on two worker processes."""
    from distributed import Client

    data, models = sized(2000)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        start = time.perf_counter()
        evaluate(models, data, SCORE, design=BARE, runner=Runner(client=client))
        print(
            f"2,000 x 79,800 on Dask: {sum(client.run(time.process_time).values()):.0f} CPU s in "
            f"the workers; {time.perf_counter() - start:.0f} s; "
            f"{max(client.run(peak_megabytes).values()):,.0f} MB in each worker",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (abide, maps, variants, dask)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)}, or a number of people"
    )
    warnings.simplefilter("ignore", DataWarning)
    for name in parser.parse_args().parts or [*parts, "1000"]:
        if name in parts:
            parts[name]()
        else:
            print(in_fresh_process(partial(one_size, int(name))), flush=True)
