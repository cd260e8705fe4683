"""Measure how often the test rejects and the intervals cover, on seeded simulated studies."""

import argparse
from functools import partial

import coverage_cases
import hard_cases
import null_cases
import numpy as np
import pandas as pd
import trial_cases
from joblib import Parallel, delayed

from prognome import InputError

MOST_FALSE_POSITIVES, LEAST_POWER, LEAST_COVERAGE = 0.09, 0.5, 93
# One valid case in two hundred passes that bound by chance. It then gets more data sets.
RERUN_SETS, MOST_IN_RERUN = 1000, 0.065


def check_tests(
    parallel: Parallel, n_sets: int, words: list[str], first: int, *, ridge: bool
) -> bool:
    print("| Case | Imputer | p ≤ .05 on noise | With signal | Noise, design not declared |")
    print("|---|---|---|---|---|")
    passed = True
    for name, case in null_cases.CASES.items():
        if not any(word in name for word in words):
            continue

        def rates(count: int, start: int = first, name: str = name, **options: bool) -> pd.Series:
            numbers = range(start, start + count)
            run = delayed(partial(null_cases.rejections, name, ridge=ridge, **options))
            runs = parallel(map(run, numbers))
            return pd.DataFrame(runs).mean()

        null, power = rates(n_sets), rates(n_sets // 5, signal=True)
        high = null.index[null > MOST_FALSE_POSITIVES]
        rerun = rates(RERUN_SETS, first + n_sets)[high] if len(high) else null[high]
        declares = case.design.group or case.design.confounds or case.design.predictors
        naive = f"{rates(n_sets // 10, naive=True).iloc[0]:.0%}" if declares else ""
        for imputer, rate in null.items():
            again = f" ({rerun[imputer]:.1%} of {RERUN_SETS:,} more)" if imputer in high else ""
            cells = [name, imputer, f"{rate:.1%}{again}", f"{power[imputer]:.0%}", naive]
            print(f"| {' | '.join(cells)} |", flush=True)
        passed &= (rerun <= MOST_IN_RERUN).all() and power.min() >= LEAST_POWER
    return passed


def check_intervals(
    parallel: Parallel, n_sets: int, words: list[str], first: int, *, ridge: bool
) -> bool:
    """Give the coverage and width of the default model's R² by case, and then of each figure."""
    if not ridge:
        return True
    names = [name for name in coverage_cases.CASES if any(word in name for word in words)]
    run = delayed(partial(coverage_cases.studies, draws=range(first, first + 4), count=n_sets // 4))
    table = pd.concat(parallel(map(run, names)))
    by_case = table.groupby(["figure", "case"], sort=False).apply(coverage_cases.summary)
    print("| Case | True R² | Coverage | Too high | Width | R² > 0 | r > 0 | Plain r > 0 |")
    print("|---" * 8 + "|")
    for name, rows in table[table["figure"] == "r2"].groupby("case", sort=False):
        main = rows[::2]  # the two models take turns
        coverage, too_high, width = coverage_cases.summary(main)
        cells = [name, f"{main['truth'].iloc[0]:z.2f}", f"{coverage:.1f}%", f"{too_high:.1f}%"]
        lows = table[table["case"] == name].groupby("figure")["low"]
        cells.append(f"{width:.2f}")
        for figure, step in (("r2", 2), ("r", 2), (coverage_cases.PLAIN_R, 1)):
            is_given = figure in lows.groups
            cells.append(f"{(lows.get_group(figure)[::step] > 0).mean():.0%}" if is_given else "")
        print(f"| {' | '.join(cells)} |")
    print("\n| Figure | Cases | Coverage | Least to most | Too high | Width |\n" + "|---" * 6 + "|")
    for figure, rows in by_case.groupby("figure", sort=False):
        coverage, too_high = rows["coverage"], rows["too high"].mean()
        cells = [figure, len(rows), f"{coverage.mean():.1f}%"]
        cells += [f"{coverage.min():.0f}% to {coverage.max():.0f}%", f"{too_high:.1f}%"]
        print(f"| {' | '.join(map(str, cells))} | {rows['width'].median():.2f} |")
    ours = (
        by_case["coverage"].groupby("figure").mean().drop(coverage_cases.PLAIN_R, errors="ignore")
    )
    return ours.min() >= LEAST_COVERAGE


def check_trials(
    parallel: Parallel, n_sets: int, words: list[str], first: int, *, ridge: bool
) -> bool:
    """Test for differences in benefit. ``trial_cases.py`` says what each column holds."""
    print(f"| Trial | n | {' | '.join(trial_cases.ON_NOISE + trial_cases.WITH_SIGNAL)} |")
    print("|---" * (2 + len(trial_cases.ON_NOISE + trial_cases.WITH_SIGNAL)) + "|")
    passed = True
    for name, case in trial_cases.CASES.items():
        if not any(word in name for word in words):
            continue

        def rates(count: int, start: int = first, name: str = name, **options: bool) -> pd.Series:
            run = delayed(partial(trial_cases.outcomes, name, ridge=ridge, **options))
            return pd.DataFrame(parallel(map(run, range(start, start + count)))).mean()

        null, power = rates(n_sets), rates(n_sets // 5, signal=True)
        cells = [f"{rate:.1%}" for rate in null] + [f"{rate:.0%}" for rate in power]
        if null.iloc[0] > MOST_FALSE_POSITIVES:
            rerun = rates(RERUN_SETS, first + n_sets).iloc[0]
            cells[0] += f" ({rerun:.1%} of {RERUN_SETS:,} more)"
            passed &= rerun <= MOST_IN_RERUN
        print(f"| {name} | {case.n} | {' | '.join(cells)} |", flush=True)
        passed &= power.iloc[0] >= LEAST_POWER
    return passed


def _claims(case: hard_cases.HardCase, number: int, signal: bool) -> np.ndarray:
    """Return NaN for a study that prognome refuses, as when one fold has most of a rare class."""
    try:
        return np.array(case(number, signal), dtype=float)
    except InputError:
        return np.full(2, np.nan)


def check_hard_cases(
    parallel: Parallel, n_sets: int, words: list[str], first: int, *, ridge: bool
) -> bool:
    """Set the defaults beside the plain analysis, without a true effect and with one."""
    if not ridge:
        return True
    print("| Case | False claims | Power | Plain analysis | Its false claims | Its power |")
    print("|---" * 6 + "|")
    passed = True
    for name, case in hard_cases.all_cases().items():
        if not any(word in name for word in words):
            continue
        runs = [
            np.array(parallel(delayed(_claims)(case, first + n, signal) for n in range(count)))
            for signal, count in ((False, n_sets), (True, 3 * n_sets // 10))
        ]
        null, power = (np.nanmean(each, axis=0) for each in runs)
        ours, theirs = ([f"{null[n]:.1%}", f"{power[n]:.0%}"] for n in (0, 1))
        if refused := sum(np.isnan(each[:, 0]).sum() for each in runs):
            name = f"{name} ({refused} refused)"
        plain = getattr(case, "func", case).__doc__.splitlines()[0].rstrip(".")
        print(f"| {' | '.join([name, *ours, plain, *theirs])} |", flush=True)
        passed &= null[0] <= MOST_FALSE_POSITIVES
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="data sets per case")
    parser.add_argument("--jobs", type=int, default=-1, help="processes")
    parser.add_argument("--only", choices=["tests", "intervals", "trials", "hard"])
    parser.add_argument("--model", choices=["ridge", "others"], help="by default both")
    parser.add_argument("--cases", nargs="+", default=[""], help="words in the tests to run")
    # The tests, and work on the methods, use the data sets numbered from 0.
    parser.add_argument("--first", type=int, default=10_000, help="number of the first data set")
    options = parser.parse_args()
    checks = {
        "tests": check_tests,
        "intervals": check_intervals,
        "trials": check_trials,
        "hard": check_hard_cases,
    }
    with Parallel(options.jobs) as workers:
        outcomes = [
            check(workers, options.sets, options.cases, options.first, ridge=model == "ridge")
            for model in ("ridge", "others")
            if options.model in (None, model)
            for name, check in checks.items()
            if options.only in (None, name)
        ]
    raise SystemExit(0 if all(outcomes) else "A case missed its bound.")
