"""Measure the false findings, power and intervals of lesions, on small simulated studies."""

import argparse
import warnings
from contextlib import nullcontext
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from prognome import Dataset, DataWarning, Design, EdgeSpace, Runner, StackedRidge, evaluate
from prognome.seeds import stream
from prognome.tables.lesions.plan import LesionPlan

MOST_FALSE_POSITIVES = 0.09
N_PEOPLE, N_VOLUMES = 80, 150
NETWORKS = np.repeat(list("ABC"), 6)
SPACE = EdgeSpace(18, pd.DataFrame({"node": np.arange(1, 19), "network": NETWORKS}))


class Case(NamedTuple):
    """The share of the score's variance that network A's coupling has, and what else is there."""

    signal: float = 0
    has_confounds: bool = False
    has_class: bool = False
    is_diffuse: bool = False


CASES = {
    "Pure noise": Case(),
    "Signal in network A": Case(0.6),
    "The same, with sites, and motion that drives network B and the score": Case(0.6, True),
    "Two outcomes of noise, one a class and one with gaps": Case(has_class=True),
}
SIZE_CASES = {"Signal in every edge": Case(0.6, is_diffuse=True), "Signal in network A": Case(0.6)}


def cohort(case: Case, generator: np.random.Generator) -> Dataset:
    """Correlate time series in which each person's networks are coupled to their own degree."""
    *traits, noise = generator.normal(size=(4, N_PEOPLE))
    motion, site = traits[1], np.arange(N_PEOPLE) % 4
    members = np.ones((18, 1)) if case.is_diffuse else NETWORKS[:, None] == np.unique(NETWORKS)
    couplings = 0.7 + 0.15 * np.transpose(traits[: members.shape[1]])
    sources = couplings[..., None] * generator.normal(size=(*couplings.shape, N_VOLUMES))
    series = members @ sources + generator.normal(size=(N_PEOPLE, 18, N_VOLUMES))
    X = np.arctanh([np.corrcoef(person)[SPACE.ends] for person in series])
    score = np.sqrt(case.signal) * traits[0] + np.sqrt(1 - case.signal) * noise
    if case.has_confounds:
        X += 0.1 * generator.normal(size=(4, SPACE.size))[site]
        score += 0.7 * motion + 0.5 * site
    table = pd.DataFrame({"score": score, "motion": motion, "site": site})
    if case.has_class:
        table["ill"] = np.where(generator.random(N_PEOPLE) < 0.4, "yes", "no")
        table.loc[generator.random(N_PEOPLE) < 0.2, "score"] = np.nan
    return Dataset(X, table, {"rest": SPACE})


def lesions(name: str, case: Case, number: int, with_sizes: bool) -> pd.DataFrame:
    """Run one study. Random nodes cost most, and play no part in the family-wise p."""
    covariates = {"site": "site", "confounds": ["motion"]} if case.has_confounds else {}
    design = Design(
        folds=3,
        repeats=1,
        permutations=39,
        intervals=False,
        learning_curve=False,
        lesions="network",
        seed=number,
        **covariates,
    )
    data, targets = cohort(case, stream(number, name)), ["score", "ill"][: 1 + case.has_class]
    with (
        warnings.catch_warnings(action="ignore", category=DataWarning),
        nullcontext() if with_sizes else patch.object(LesionPlan, "networks_alone", []),
    ):
        result = evaluate(StackedRidge(), data, targets, design=design, runner=Runner(1))
    return result.lesions.assign(study=number)


def studies(name: str, case: Case, options: argparse.Namespace) -> pd.DataFrame:
    run, with_sizes = Parallel(options.jobs), options.part == "sizes"
    count = options.sets // 5 if with_sizes else options.sets
    numbers = range(options.first, options.first + count)
    tables = run(delayed(lesions)(name, case, number, with_sizes) for number in numbers)
    return pd.concat(tables, ignore_index=True)


def share_with_any(rows: pd.DataFrame, column: str = "p_familywise") -> float:
    return float((rows.groupby("study")[column].min() <= 0.05).mean())


def errors(options: argparse.Namespace) -> None:
    titles = "Any false finding | Without correction | False `without`, uncorrected"
    print(f"| Case | {titles} | Power, `only` | Power, `without` | Coverage, least to most |")
    print("|---" * 7 + "|")
    worst = 0.0
    for name, case in CASES.items():
        rows = studies(name, case, options)
        is_real = (rows["part"] == "A") & bool(case.signal)
        null, truth = rows[~is_real], rows.groupby(["target", "part", "kind"])["change"]
        rows["covers"] = truth.transform("mean").between(rows["low"], rows["high"])
        coverage = rows.groupby(["target", "part", "kind"])["covers"].mean()
        false_losses = (null.loc[null["kind"] == "without", "p"] <= 0.05).mean()
        rates = [share_with_any(null), share_with_any(null, "p"), false_losses]
        power = [f"{share_with_any(each):.0%}" for _, each in rows[is_real].groupby("kind")]
        cells = [*(f"{rate:.1%}" for rate in rates), *(power or ["", ""])]
        print(
            f"| {name} | {' | '.join(cells)} | {coverage.min():.0%} to {coverage.max():.0%} |",
            flush=True,
        )
        worst = max(worst, rates[0])
    if worst > MOST_FALSE_POSITIVES:
        raise SystemExit("A case missed its bound.")


def sizes(options: argparse.Namespace) -> None:
    print("| Case | A predicts alone | A beats random nodes | B or C beats them, per network |")
    print("|---" * 4 + "|")
    for name, case in SIZE_CASES.items():
        rows = studies(name, case, options).dropna(subset="p_size")
        first, others = rows[rows["part"] == "A"], rows[rows["part"] != "A"]
        rates = (
            share_with_any(first),
            *((each["p_size"] <= 0.05).mean() for each in (first, others)),
        )
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["errors", "sizes"])
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--first", type=int, default=10_000, help="the number of the first set")
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    errors(given) if given.part == "errors" else sizes(given)
