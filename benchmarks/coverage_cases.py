"""Simulated studies whose true accuracy is known, for checking the intervals.

Many studies share one set of scans, each with a signal of its own, and are fitted together.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

from prognome import (
    ClassTarget,
    Dataset,
    DataWarning,
    Design,
    EdgeSpace,
    LatentTarget,
    MeasureTarget,
    Runner,
)
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run
from prognome.inference.intervals import jackknifed
from prognome.inference.observed import Observed
from prognome.inference.scoring import Scored, score
from prognome.models.catalogue import MODELS
from prognome.seeds import stream
from prognome.tables import learning_curve
from prognome.tables.events import event_tables

SPACE, N_NETWORKS, N_FRESH = EdgeSpace(16), 8, 1500
METRICS = ("r2", "r", "mae", "auc", "balanced_accuracy", "brier", "r2_added", "auc_added")
# The usual analysis: Fisher's interval for the correlation of held-out predictions and scores.
PLAIN_R = "plain r"
# A figure's name, its value and limits, and its true value. NaN stands for the mean of all values.
Row = tuple[str, float, float, float, float]


@dataclass(frozen=True)
class Case:
    """A kind of study. ``signal`` is the share of a score's variance that the scans could show."""

    n: int
    signal: float
    # How many edges carry it. By default they are those of two networks.
    edges: int = 0
    positives: float = 0
    # The noise is log-normal, with this SD of its logarithm. At 1 its skewness is 6.
    tail: float = 0
    # Whether the scans of high scorers are noisier.
    spread_goes_with_score: bool = False
    # How alike the two scans and scores of a pair of relatives are.
    kinship: float = 0
    has_confound: bool = False
    has_sites: bool = False
    has_gaps: bool = False
    models: tuple[str, str] = ("ridge", "cpm")
    folds: int = 5
    repeats: int = 2

    def draw(
        self, generator: np.random.Generator, n: int, count: int
    ) -> tuple[Problem, np.ndarray]:
        """Return a problem with n people, and the batteries of so many studies."""
        family, site = np.arange(n) // 2, np.arange(n) % 4

        def normal(columns: int) -> np.ndarray:
            own, shared = generator.normal(size=(2, n, columns))
            return np.sqrt(1 - self.kinship) * own + np.sqrt(self.kinship) * shared[family]

        sources, X = normal(N_NETWORKS), normal(SPACE.size)
        if self.edges:
            sources = X
        else:
            X = 0.6 * sources[:, np.arange(SPACE.size) % N_NETWORKS] + 0.8 * X
        weights = np.zeros((count, sources.shape[1]))
        weights[:, : self.edges or 2] = np.resize([1, -1], self.edges or 2)
        signal = generator.permuted(weights, axis=1) @ sources.T / np.sqrt(self.edges or 2)
        noise, age = normal(count).T, np.expm1(0.5 * generator.normal(size=n))
        if self.spread_goes_with_score:
            # What the studies share of their noise also sets each person's spread.
            shared = generator.normal(size=n)
            X, noise = X * np.exp(0.3 * shared)[:, None], 0.6 * shared + 0.8 * noise
        if self.tail:
            noise = (np.exp(self.tail * noise - self.tail**2 / 2) - 1) / np.sqrt(
                np.expm1(self.tail**2)
            )
        y = np.sqrt(self.signal) * signal + np.sqrt(1 - self.signal) * noise
        if self.has_confound:
            X, y = X + 0.4 * age[:, None], 0.8 * y + age
        if self.has_sites:
            X, y = X + 0.5 * stream(0, "sites").normal(size=(4, SPACE.size))[site], y + 0.4 * site
        batteries, target = y[..., None], MeasureTarget("a")
        if self.positives:
            batteries = 1.0 * (batteries > stats.norm.isf(self.positives))
            target = ClassTarget("a", positive=1)
        if self.has_gaps:
            batteries = batteries + 0.5 * generator.normal(size=(count, n, 3))
            batteries[:, generator.random((n, 3)) < 0.15] = np.nan
            target = LatentTarget(list("abc"))
        # The checks see one study, which must not lack a rare class by luck.
        first = np.arange(n)[:, None] % 2 if self.positives else batteries[0]
        table = pd.DataFrame(dict(zip("abc", first.T, strict=False)))
        table = table.assign(family=family, age=age, site=site)
        design = Design(
            folds=self.folds,
            repeats=self.repeats,
            group="family" if self.kinship else None,
            confounds=["age"] if self.has_confound else [],
            site="site" if self.has_sites else None,
            accept_extremes=["rest", "age", *table.columns[: first.shape[1]]],
            seed=int(generator.integers(2**31)),
        )
        models = {name: MODELS[name]() for name in self.models}
        dataset = Dataset(0.25 * X, table, {"rest": SPACE})
        with patch("prognome.checks.repeats.search_tasks", return_value=[]):
            return Problem.of(models, dataset, target, None, design), batteries


CASES = {
    "No signal, 40 people": Case(40, 0),
    "No signal, 300 people": Case(300, 0),
    "40 people": Case(40, 0.5),
    "80 people, ten folds ten times": Case(80, 0.3, folds=10, repeats=10),
    "A strong signal": Case(120, 0.75, models=("ridge", "ridge-cpm")),
    "500 people, a weak signal": Case(500, 0.075, repeats=1),
    "One edge": Case(100, 0.3, edges=1, models=("ridge", "ridge-cpm")),
    "Every edge": Case(200, 0.5, edges=SPACE.size),
    "A skewed score": Case(120, 0.25, tail=0.5),
    "A very long tail": Case(200, 0.5, tail=1),
    "The spread of the scans goes with a skewed score": Case(
        150, 0.25, tail=0.5, spread_goes_with_score=True
    ),
    "Twins": Case(140, 0.3, kinship=0.5),
    "Everyone is scanned twice": Case(160, 0.3, kinship=0.9),
    "A skewed confound": Case(150, 0.25, has_confound=True),
    "The confound explains all": Case(150, 0, has_confound=True),
    "Sites differ in scans and scores": Case(160, 0.25, has_sites=True),
    "A latent score with missing values": Case(120, 0.35, has_gaps=True),
    "Two classes": Case(100, 0.4, positives=0.45),
    "Two classes, no signal": Case(80, 0, positives=0.45),
    "Two classes and a confound": Case(200, 0.35, positives=0.4, has_confound=True),
    "A class of 5%": Case(400, 0.35, positives=0.05),
}


def truth(case: Case, generator: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Return each metric by model, in fresh people, after training on a fold's number."""
    n_train = round(case.n * (1 - 1 / case.folds) / 2) * 2
    problem, batteries = case.draw(generator, n_train + N_FRESH, count)
    fresh = n_train + np.flatnonzero(problem.tested[n_train:])
    fold = Fold(0, fresh, np.arange(n_train), fresh, 0)
    metrics = score(problem, *Run(problem, [[fold]], given=lambda: batteries).now())
    # A constant prediction has no r, and counts as zero.
    return {name: np.nan_to_num(values[:, 0]).mean(axis=0) for name, values in metrics.items()}


def studies(name: str, draws: range, count: int, case: Case | None = None) -> pd.DataFrame:
    """Return a row per study and figure, of ``count`` studies on each draw of the scans."""
    case, rows = case or CASES[name], []
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        truths = [truth(case, stream(n, f"truth {name}", k), count) for n in draws for k in (0, 1)]
        true = {metric: np.mean([each[metric] for each in truths], axis=0) for metric in truths[0]}
        for number in draws:
            problem, batteries = case.draw(stream(number, f"coverage {name}"), case.n, count)
            observed = Observed(problem, batteries=batteries)
            Runner(1).run(observed.stages, problem)
            rows += _of_learning(observed, batteries)
            for study in range(count):
                rows += _of_accuracy(observed, study, true)
                rows += _of_predictions(observed, study, true, case.positives)
    table = pd.DataFrame(rows, columns=["figure", "value", "low", "high", "truth"])
    table["truth"] = table["truth"].fillna(table.groupby("figure")["value"].transform("mean"))
    return table.dropna().assign(case=name)


def _of_accuracy(observed: Observed, study: int, true: dict[str, np.ndarray]) -> Iterator[Row]:
    problem, added = observed.problem, observed.problem.target.added
    nested = [problem.all_models.index(name) for name in problem.references.nested]
    for metric in (each for each in METRICS if each in true):
        if metric in added and not problem.references.adjusted:
            continue
        values = true[metric]
        if metric in added and not problem.references.adds_within_sites:
            values = true[added[metric]] - true[added[metric]][nested].max()
        for model in (0, 1):
            cell = study, model
            value = observed.metrics[metric][cell]
            yield metric, value, *observed.interval(metric, cell), values[model]
        if metric in ("r2", "r", "auc"):
            lead = observed.lead(metric, (study, 0), (study, 1))
            yield "difference between models", *lead[:3], values[0] - values[1]


def _of_learning(observed: Observed, batteries: np.ndarray) -> Iterator[Row]:
    curve, metric = learning_curve.LearningCurve(observed), observed.problem.references.main_metric
    run = curve._runs[0.5]
    run.given = lambda: batteries
    figures = jackknifed(observed.problem, list(map(curve._padded, run.now())))
    for study in range(len(batteries)):
        with patch.multiple(learning_curve, _MAIN=(study, 0), jackknifed=lambda *_: figures):
            gain = curve._row(0.5, observed.metrics[metric][study, 0])[-3:]
        yield "gain from twice the people", *gain, np.nan


def _of_predictions(
    observed: Observed, study: int, true: dict[str, np.ndarray], positives: float
) -> Iterator[Row]:
    def of_study(repeats: list[HeldOut]) -> list[HeldOut]:
        parts = ("given", "observed", "predicted", "means")
        return [replace(each, **{p: getattr(each, p)[[study]] for p in parts}) for each in repeats]

    problem, halves = observed.problem, observed.intervals.run.held_out
    scored = Scored.held_out(problem, of_study(observed.held_out), of_study(halves))
    metric = problem.target.family.first_metric
    some = scored.only(scored.known & (np.arange(len(scored.groups)) < len(scored.groups) // 2))
    yield "half of the people", *next(some.rows([metric]))[2][:3], true[metric][0]
    if "r" in true:
        plain = stats.pearsonr(scored.observed[0, 0], scored.predicted[scored.model][0, 0])
        yield PLAIN_R, plain.statistic, *plain.confidence_interval(), true["r"][0]
    if positives and "classification" in (tables := event_tables(scored)):
        rates = tables["classification"].set_index(["model", "metric"]).loc[scored.model]
        yield from ((rate, *row, np.nan) for rate, row in rates.iterrows())
        curve = tables["decision_curve"]
        rows = curve[np.isclose(curve["threshold"], positives)].set_index("strategy")
        for other in ("everyone", "no one"):
            yield f"net benefit over {other}", *rows.loc[other, "lead":], np.nan


def summary(table: pd.DataFrame) -> pd.Series:
    """Return the coverage in percent, and the width over the true spread of the middle 95%."""
    errors = table["value"] - table["truth"]
    too_high, too_low = table["low"] > table["truth"], table["high"] < table["truth"]
    return pd.Series(
        {
            "coverage": 100 * (~too_high & ~too_low).mean(),
            "too high": 100 * too_high.mean(),
            "width": (table["high"] - table["low"]).median()
            / np.ptp(errors.quantile([0.025, 0.975])),
        }
    )
