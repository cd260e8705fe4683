"""Check plans from small pilots against real subsamples of the size that they plan for.

Give part of a case's name to run only that case, or "verdicts" or "two arms" for the second table.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import real_cohorts
from comparisons import figure
from real_cohorts import TABLES, measures, read

from prognome import Dataset, Design, InputError, Runner, Scenarios, StackedRidge, evaluate, plan
from prognome.claims.benefit.claim import Benefit
from prognome.engine.problem import Problem
from prognome.planning.pilot import Pilot
from prognome.planning.scans import scaled
from prognome.planning.studies import (
    NULLS,
    OUTCOME,
    STUDIES,
    WITH_INTERVALS,
    Planting,
    Studies,
    signals,
)
from prognome.planning.trials import TrialPlanting
from prognome.seeds import stream

# The model of the scans was developed on other pilots, which came from seed 0.
SEED = 2027
DESIGN = Design(repeats=1, intervals=False)
ALLOWED, PLANNED_COHORTS, REAL_COHORTS = 0.15, 2, 6
# A comparison of tests has one cohort, where a plan has four. So it needs the nulls of four.
MANY_NULLS = 4 * NULLS


class Case(NamedTuple):
    """Pilots of one size from one cohort, and the study that they plan."""

    name: str
    cohort: Callable[[], Dataset]
    n_pilot: int
    n: int
    r2: tuple[float, ...]
    n_pilots: int = 5
    design: Design = DESIGN
    with_widths: bool = False


def abide() -> Dataset:
    return real_cohorts.everyone()


def fcon1000() -> Dataset:
    return measures(TABLES / "fcon1000_ixi" / "fcon1000_features.csv", "fcon1000_scores.csv")


def actg175() -> Dataset:
    table = read(TABLES / "trials" / "actg175.csv")
    return Dataset(np.empty((len(table), 0)), table)


AT_BASELINE = ["age", "wtkg", "karnof", "preanti", "cd40", "cd80", "gender", "race", "symptom"]
CASES = [
    Case("ABIDE, 100 for 200", abide, 100, 200, (0.05, 0.1, 0.2), with_widths=True),
    Case("ABIDE, 100 for 400", abide, 100, 400, (0.03, 0.06, 0.1)),
    Case("ABIDE, 80 for 800", abide, 80, 800, (0.02, 0.04), 3),
    Case("ABIDE, 16 for 160", abide, 16, 160, (0.1, 0.2), 8),
    Case("FCON1000 table, 40 for 400", fcon1000, 40, 400, (0.02, 0.04)),
    Case("FCON1000 table, 16 for 160", fcon1000, 16, 160, (0.05, 0.1), 8),
    Case(
        "ACTG175 predictors, 40 for 200",
        actg175,
        40,
        200,
        (0.04, 0.07),
        design=replace(DESIGN, predictors=AT_BASELINE),
    ),
]


def sample(people: Dataset, count: int, design: Design, generator: np.random.Generator) -> Dataset:
    """Draw some people, and draw again if a run would refuse them, as for two near copies."""
    while True:
        rows = generator.choice(len(people.ids), count, replace=False)
        some = replace(people, X=people.X[rows], table=people.table.iloc[rows])
        try:
            Pilot.of(some, design, StackedRidge())
        except InputError as error:
            if not any(words in str(error) for words in ("same scan", "like scans")):
                raise
        else:
            return some


def real_studies(
    case: Case, people: Dataset, everyone: Problem, design: Design, generator: np.random.Generator
) -> pd.DataFrame:
    """Plant outcomes in the whole cohort, and test one real subsample against shuffled ones."""
    values = scaled(everyone.features).values
    signal = generator.standard_normal((STUDIES, values.shape[1]), np.float32) @ values.T
    cohort = Pilot.of(sample(people, case.n, design, generator), design, StackedRidge()).problem
    rows = everyone.dataset.table.index.get_indexer(cohort.dataset.table.index)
    signal = signal[:, rows] / signal.std(axis=1, keepdims=True)
    noise = generator.standard_normal(signal.shape)
    planted = [r2**0.5 * signal + (1 - r2) ** 0.5 * noise for r2 in case.r2]
    planted = np.stack(planted, axis=1).reshape(-1, len(rows))
    shuffled = generator.permuted(planted[np.arange(NULLS) % len(planted)], axis=1)
    n_intervals = WITH_INTERVALS * len(case.r2)
    studies = Studies(cohort, np.vstack([planted, shuffled])[..., None], n_intervals)
    Runner(1).run(studies.stages, cohort)
    found = studies.findings(np.arange(len(planted) + NULLS) >= len(planted))[: len(planted)]
    found = found.rename(columns={"is_supported": "power"})
    return found.groupby(np.resize(case.r2, len(planted))).mean()


def compare(case: Case) -> Iterator[str]:
    """Yield a row per effect. Widths come from the first pilot and the first two subsamples."""
    people, generator = case.cohort(), stream(SEED, case.name)
    design = replace(case.design, accept_extremes=[*people.spaces, *people.table])
    everyone = Pilot.of(people, design, StackedRidge()).problem
    people = people.without({"unusable, or a copy": ~np.isin(people.ids, everyone.dataset.ids)})
    scenarios, real, plans = Scenarios(n=[case.n], r2=case.r2, cohorts=PLANNED_COHORTS), [], []
    for number in range(REAL_COHORTS):
        each = replace(design, seed=number, intervals=case.with_widths and number < 2)
        real.append(real_studies(case, people, everyone, each, generator))
    for number in range(case.n_pilots):
        each = replace(design, seed=number, intervals=case.with_widths and number < 1)
        pilot = sample(people, case.n_pilot, design, generator)
        plans.append(plan(pilot, scenarios, design=each, runner=Runner(1)).plan)
    for r2, truth in pd.concat(real).groupby(level=0).mean().iterrows():
        found = pd.concat(plans).query(f"r2 == {r2}")
        power, within = found["power"], (found["power"] - truth.power).abs() <= ALLOWED
        cells = [
            case.name,
            f"{r2:g}",
            f"{truth.power:.2f}",
            f"{power.mean():.2f} ({power.min():.2f} to {power.max():.2f})",
            f"{within.sum()} of {len(within)}",
            f"{figure(truth.expected_r2)}, {figure(found['expected_r2'].mean())}",
            f"{figure(truth.interval_width)}, {figure(found['interval_width'].mean())}"
            if case.with_widths
            else "",
        ]
        yield f"| {' | '.join(cells)} |"


def verdicts(r2: float) -> str:
    """Give the same studies to ``evaluate``, which permutes each one within its sites."""
    folder, generator = TABLES / "abide1_freesurfer", stream(SEED, "verdicts")
    people = measures(folder / "features.csv")
    largest = people.table["site"].value_counts().index[:4]
    people = people.without({"a small site": ~people.table["site"].isin(largest).to_numpy()})
    design = replace(DESIGN, folds=5, site="site", confounds=["age"], learning_curve=False)
    pilot = Pilot.of(sample(people, 80, design, generator), design, StackedRidge())
    cohort = pilot.cohort(80, 0, Planting())
    noise = generator.standard_normal((STUDIES + MANY_NULLS, 80))
    scores = Planting().scores(cohort, signals(cohort, STUDIES, generator), noise[:STUDIES], r2)
    studies = Studies(cohort, np.vstack([scores, noise[STUDIES:]])[..., None], 1)
    Runner(1).run(studies.stages, cohort)
    found = studies.findings(np.arange(len(noise)) >= STUDIES)[:STUDIES]
    planned, real = found["is_supported"], np.zeros(STUDIES, bool)
    for number in np.flatnonzero(found["expected_r2"] > 0):  # no p could save the others
        study = replace(
            cohort.dataset, table=cohort.dataset.table.assign(**{OUTCOME: scores[number]})
        )
        result = evaluate(StackedRidge(), study, OUTCOME, design=cohort.design, runner=Runner(1))
        real[number] = result.verdict.finding == "supported"
    return f"| {r2:g} | {real.mean():.2f} | {planned.mean():.2f} | {np.mean(real == planned):.0%} |"


def trial_verdicts(r2: float, n: int = 120) -> str:
    """Give the same trials to the real test, which flips the signs of each one's benefits."""
    people, generator = (
        measures(TABLES / "abide1_freesurfer" / "features.csv"),
        stream(SEED, "arms"),
    )
    design, planting = replace(DESIGN, folds=5), TrialPlanting()
    pilot = Pilot.of(sample(people, n, design, generator), design, StackedRidge())
    cohort, noise = (
        pilot.cohort(n, 0, planting),
        generator.standard_normal((STUDIES + MANY_NULLS, n)),
    )
    scores = planting.scores(cohort, signals(cohort, STUDIES, generator), noise[:STUDIES], r2)
    trials = planting.studies(cohort, np.vstack([scores, noise[STUDIES:]])[..., None], 0)
    Runner(1).run(trials.stages, cohort)
    planned = trials.findings(np.arange(len(noise)) >= STUDIES)["is_supported"][:STUDIES]
    real = np.empty(STUDIES, bool)
    for number, y in enumerate(scores):
        design = replace(cohort.design, permutations=99, seed=number)
        problem = replace(cohort, battery=y[:, None], design=design)
        Runner(1).run((trial := Benefit(problem)).stages, problem)
        slope = trial.effects().set_index("quantity").loc["benefit_slope"]
        real[number] = slope.p <= 0.05 and slope.value > 0
    figures = f"{real.mean():.2f} | {planned.mean():.2f} | {np.mean(real == planned):.0%}"
    return f"| {r2:g}, two arms | {figures} |"


if __name__ == "__main__":
    wanted = " ".join(sys.argv[1:])
    print("| Pilot and plan | r2 | Real power | Planned (range) | Within .15 | R² | Width |")
    for case in (case for case in CASES if wanted in case.name):
        print(*compare(case), sep="\n", flush=True)
    if wanted in "verdicts":
        print(
            "\n| r2 | Power of `evaluate` | Of the plan | Same verdict |", verdicts(0.2), sep="\n"
        )
    if wanted in "two arms":
        print(trial_verdicts(0.15))
