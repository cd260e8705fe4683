"""What the accuracy benchmarks share: the public data, one split at a time, and paired rows."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from prognome import Dataset, EdgeSpace
from prognome.engine.fit import fit, seeded_imputers
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.seeds import draw_seed, stream

ROOT = Path(__file__).resolve().parents[1]
CONNECTOMES = ROOT.parent / "shared" / "data" / "connectomes"
HEADER = (
    "| Data | Scenario | Method | Against | Figures | Difference (95% interval) |\n"
    + "|---" * 6
    + "|"
)


def figure(value: float, sign: str = "") -> str:
    """Write three decimals, with a true minus and no leading zero."""
    return re.sub(r"\b0\.", ".", f"{value:{sign}.3f}").replace("-", "−")


@dataclass(frozen=True)
class Row:
    """One paired difference in R², unless the scenario names another metric."""

    data: str
    scenario: str
    method: str
    rival: str
    ours: float
    theirs: float
    low: float
    high: float

    def __str__(self) -> str:
        lead, low, high = (figure(x, "+") for x in (self.ours - self.theirs, self.low, self.high))
        figures = f"{figure(self.ours)}, {figure(self.theirs)} | {lead} ({low} to {high})"
        return f"| {self.data} | {self.scenario} | {self.method} | {self.rival} | {figures} |"


def paired(
    data: str, scenario: str, sets: pd.DataFrame, method: str, rivals: Sequence[str]
) -> Iterator[Row]:
    """Compare columns of a table that has a row per independent draw."""
    for rival in rivals:
        interval = stats.ttest_rel(sets[method], sets[rival]).confidence_interval()
        yield Row(
            data,
            scenario,
            method,
            rival,
            sets[method].mean(),
            sets[rival].mean(),
            *interval,
        )


def draws(
    seed: int, name: str, count: int, draw: Callable[[np.random.Generator], Mapping[str, float]]
) -> pd.DataFrame:
    return pd.DataFrame([draw(stream(seed, name, number)) for number in range(count)])


def split(generator: np.random.Generator, people: np.ndarray, n_train: int) -> Fold:
    """Train on some people, and test all the others."""
    train, test = map(np.sort, np.split(generator.permutation(people), [n_train]))
    return Fold(0, test, train, test, draw_seed(generator))


def predict(problem: Problem, fold: Fold, battery: np.ndarray) -> np.ndarray:
    """Return predictions by imputer, model and test person."""
    problem = replace(problem, battery=battery)
    train = fold.train(problem.groups)
    targets = problem.target.prepare(
        battery[train], battery[fold.test], seeded_imputers(problem, fold)
    )
    return fit(problem, fold, targets).scores[:, : len(problem.models)]


def r2(truth: np.ndarray, predicted: np.ndarray, variance: float | None = None) -> np.ndarray:
    return 1 - np.mean((truth - predicted) ** 2, axis=-1) / (variance or truth.var())


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


@cache
def abide(*, good_only: bool = True) -> Dataset:
    table = pd.read_csv(CONNECTOMES / "abide" / "phenotypes.csv", index_col="participant_id")
    edges = np.load(CONNECTOMES / "abide" / "connectomes_cc200.npz")["edges"]
    cohort = Dataset(np.asfortranarray(edges, np.float32), table, {"rest": EdgeSpace(200)})
    poor = table.eval("qc_pass != 1 or n_flat_nodes > 0").to_numpy()
    return cohort.without({"a poor scan": poor & good_only})


def pixar(n_parts: int = 1) -> Dataset:
    """Cut the film into parts, and make a connectome of each."""
    table = pd.read_csv(
        CONNECTOMES / "pixar" / "participants.tsv", sep="\t", index_col="participant_id"
    )
    series = np.load(CONNECTOMES / "pixar" / "timeseries_basc64.npz")["timeseries"].astype(float)
    edges = [
        [np.corrcoef(person.T)[EdgeSpace(64).ends] for person in part]
        for part in np.array_split(series, n_parts, axis=1)
    ]
    spaces = {f"part {number}": EdgeSpace(64) for number in range(n_parts)}
    return Dataset(np.asfortranarray(np.hstack(edges), np.float32), table, spaces)
