"""Coverage of the intervals, and calibration of the chances, for several classes and for times."""

import argparse
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from coverage_cases import summary
from family_cases import CLASSES, TIMES, Case
from joblib import Parallel, delayed

from prognome import Dataset, DataWarning, Runner, StackedRidge
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import Run
from prognome.inference.observed import Observed
from prognome.inference.scoring import score
from prognome.seeds import stream

N_FRESH, DRAWS, PER_DRAW = 2000, 4, 50
NAMES = ("Random censoring", "40 people", "Age drives the scans, the hazard and follow-up")
NAMES += ("Five yearly visits, so heavy ties", "5% have the event", "Twins")
NAMES += ("Three equal classes", "45 people", "A class of 5%", "One easy class, and a confound")
SHOWN = ("concordance", "concordance_added", "auc", "auc_added", "r2", "brier")


def posed(
    case: Case, generator: np.random.Generator, has_signal: bool, n: int
) -> tuple[Problem, np.ndarray]:
    """Return a problem, and the batteries of many studies of its scans."""
    data, tables = case.draw(generator, has_signal, n, PER_DRAW)
    design = case.design(folds=5, repeats=2, seed=int(generator.integers(2**31)))
    # All draws must have the same horizon, and the same classes in the same order.
    target = case.target.settled(case.draw(stream(0, "settled"), has_signal, N_FRESH)[0])
    with (
        patch("prognome.checks.repeats.search_tasks", return_value=[]),
        patch.object(type(target), "settled", lambda self, *_: self),
    ):
        problem = Problem.of({"ridge": StackedRidge()}, data, target, None, design)
        batteries = np.array([target.battery(Dataset(np.empty((n, 0)), each)) for each in tables])
    return replace(problem, battery=batteries[0]), batteries


def in_fresh_people(
    case: Case, generator: np.random.Generator, has_signal: bool
) -> dict[str, float]:
    """Train on a fold's number of people. Also give the slope and Brier score of the chances."""
    n_train = round(0.4 * case.n) * 2
    problem, batteries = posed(case, generator, has_signal, n_train + N_FRESH)
    fresh = n_train + np.arange(N_FRESH)
    (found,) = Run(
        problem, [[Fold(0, fresh, np.arange(n_train), fresh, 0)]], given=lambda: batteries
    ).now()
    metrics = {name: values[:, 0].mean(axis=0) for name, values in score(problem, found).items()}
    pairs = zip(found.observed[:, 0, 0], found.predicted[:, 0, 0], strict=True)
    slopes = [
        problem.target.family.calibration_slopes(y[:, fresh], p[:, fresh], 0 * fresh)[:, 0]
        for y, p in pairs
    ]
    skill = 1 - metrics["brier"][0] / metrics["brier"][1]
    return {name: values[0] for name, values in metrics.items()} | {
        "slope": np.nanmedian(slopes),
        "skill": skill,
    }


def row(name: str, first: int) -> str:
    case, rows = (TIMES | CLASSES)[name], []
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        true, on_noise = (
            pd.DataFrame(
                in_fresh_people(case, stream(first + n, f"truth {name}"), signal)
                for n in range(count)
            ).mean()
            for signal, count in ((True, 2 * DRAWS), (False, 2))
        )
        for number in range(first, first + DRAWS):
            problem, batteries = posed(case, stream(number, f"coverage {name}"), True, case.n)
            observed = Observed(problem, batteries=batteries)
            Runner(1).run(observed.stages, problem)
            for metric in (
                m for m in observed.metrics if m in (*SHOWN, *problem.target.family.contrasts)
            ):
                for study, value in enumerate(observed.metrics[metric][:, 0]):
                    rows.append(
                        (metric, value, *observed.interval(metric, (study, 0)), true[metric])
                    )
    table = pd.DataFrame(rows, columns=["metric", "value", "low", "high", "truth"]).dropna()
    by_metric = table.groupby("metric", sort=False).apply(summary)
    first_metric = problem.target.family.first_metric
    kinds = [
        [first_metric],
        [f"{first_metric}_added"],
        problem.target.family.contrasts,
        ["r2"],
        ["brier"],
    ]
    figures = (by_metric.reindex(each).mean() for each in kinds)
    cells = [
        "" if each.isna().all() else "{:.0f}% ({:.0f}%), {:.2f}".format(*each) for each in figures
    ]
    return f"| {name} | {' | '.join(cells)} | {true['slope']:.2f} | {on_noise['skill']:.3f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases that contain one of these")
    parser.add_argument("--first", type=int, default=10_000, help="number of the first draw")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    chosen = [name for name in NAMES if any(word in name for word in options.words or [""])]
    print("| Case | Concordance or AUC | Added | Pairs | R² | Brier | Slope | Skill on noise |")
    print("|---" * 8 + "|")
    for line in Parallel(options.jobs, return_as="generator")(
        delayed(row)(name, options.first) for name in chosen
    ):
        print(line, flush=True)
