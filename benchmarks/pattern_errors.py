"""Measure how often the test of patterns finds what is not there, and what is."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from prognome import Dataset, Design, EdgeSpace, Runner, StackedRidge, evaluate
from prognome.seeds import stream

MOST_FALSE_POSITIVES = 0.09
N_PEOPLE, FISHER_SD = 100, 0.2
NETWORKS = np.repeat(list("ABCD"), 6)
SPACE = EdgeSpace(24, pd.DataFrame({"node": np.arange(24).astype(str), "network": NETWORKS}))
PLANTED = (NETWORKS[SPACE.ends[0]] == "A") & (NETWORKS[SPACE.ends[1]] == "B")
DESIGN = Design(folds=2, repeats=1, permutations=59, intervals=False, learning_curve=False)


@dataclass(frozen=True)
class Case:
    """What a study has besides noise. ``shared`` is the SD of a signal that is in every edge."""

    design: Design = DESIGN
    shared: float = 0.7
    has_mixed_signs: bool = False
    is_class: bool = False


_BY_SITE = replace(DESIGN, site="site", confounds=["age"])
CASES = {
    "Independent edges": Case(shared=0),
    "A signal that all edges share": Case(),
    "Twins; planted edges of either sign": Case(
        replace(DESIGN, group="family"), has_mixed_signs=True
    ),
    "Eight sites, a curve of age, and gaps": Case(_BY_SITE),
    "Two classes that differ in age": Case(replace(DESIGN, confounds=["age"]), is_class=True),
}


def study(name: str, number: int, signal: float) -> Dataset:
    """Draw a study in which only the edges between networks A and B carry the outcome's trait."""
    case, generator = CASES[name], stream(number, f"{name} {signal}")
    family = np.arange(N_PEOPLE) // (2 if case.design.group else 1)

    def draw(*shape: int) -> np.ndarray:
        of_family, of_person = generator.normal(size=(2, N_PEOPLE, *shape))
        return 0.8 * of_family[family] + 0.6 * of_person

    trait, age, site = draw(), generator.normal(size=N_PEOPLE), generator.integers(8, size=N_PEOPLE)
    X, y = draw(SPACE.size) + case.shared * draw(1), trait + 0.5 * draw()
    signs = generator.choice([-1, 1], PLANTED.sum()) if case.has_mixed_signs else 1
    X[:, PLANTED] += signal * trait[:, None] * signs
    if case.design.site:
        level, spread = generator.normal(size=8), generator.uniform(0.6, 1.6, 8)
        X = spread[site, None] * X + generator.normal(size=(8, SPACE.size))[site]
        X += (level[site] + 0.5 * age**2)[:, None]
        y = spread[site] * y + level[site] + 0.7 * age**2
        X[generator.random(X.shape) < 0.01] = y[generator.random(N_PEOPLE) < 0.1] = np.nan
    if case.is_class:
        X, y = X + age[:, None], y + age > 0.3
    table = pd.DataFrame({"y": y, "age": age, "site": site, "family": family})
    return Dataset(FISHER_SD * X, table, {"rest": SPACE})


def findings(name: str, number: int, signal: float) -> list[bool]:
    """Tell whether a pair or an edge without signal is significant, and then one with it."""
    design = replace(CASES[name].design, seed=number)
    cohort = study(name, number, signal)
    tables = evaluate(StackedRidge(), cohort, "y", design=design, runner=Runner(1)).feature_tables()
    wrong, right = [], []
    for table in (tables["networks"], tables["edges"]):
        found = table[table["p_familywise"] <= 0.05]
        is_planted = (found["network_1"] == "A") & (found["network_2"] == "B") & (signal > 0)
        wrong.append(not is_planted.all())
        right.append(is_planted.any())
    return [*wrong, *right]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", type=int, default=200, help="of noise; a quarter as many with signal"
    )
    parser.add_argument("--signal", type=float, default=0.5, help="in SDs of an edge's noise")
    parser.add_argument("--first", type=int, default=10_000, help="number of the first data set")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    def rates(name: str, count: int, signal: float) -> list[float]:
        numbers = range(options.first, options.first + count)
        return list(
            np.mean(Parallel(options.jobs)(delayed(findings)(name, n, signal) for n in numbers), 0)
        )

    print(
        "| Case | Noise: any pair | Any edge | With signal: another pair | Another edge |", end=""
    )
    print(" The planted pair | A planted edge |\n" + "|---" * 7 + "|")
    worst = 0.0
    for name in CASES:
        null = rates(name, options.sets, 0)[:2]
        planted = rates(name, options.sets // 4, options.signal)
        cells = [*(f"{rate:.1%}" for rate in null), *(f"{rate:.0%}" for rate in planted)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *null)
    raise SystemExit("A case missed its bound." if worst > MOST_FALSE_POSITIVES else 0)
