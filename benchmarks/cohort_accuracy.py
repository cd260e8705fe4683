"""The default model on every real outcome, beside both papers' methods and nilearn's recipe."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from comparisons import Row, abide, draws, figure, paired, predict, r2, split, standardised
from nilearn.connectome import ConnectivityMeasure
from real_cohorts import CHOSEN_ON, UNSEEN, Outcome, aphasia, film
from sklearn.covariance import EmpiricalCovariance
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score

from prognome import (
    Dataset,
    Design,
    MeasureTarget,
    RidgeCPM,
    Runner,
    StackedRidge,
    StepwiseBagging,
    evaluate,
)
from prognome.data.features import SHRINKAGE
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem

RIDGES = {"`ridge`": StackedRidge(), "`ridge-cpm`": RidgeCPM()}
LIANG, FOREST, TANGENT = "Liang's recipe", "`rf-bs-bc`", "Tangent"
MODELS = RIDGES | {
    LIANG: RidgeCPM(recipe="paper"),
    FOREST: StepwiseBagging(n_selection_trees=500, n_estimators=100),
}
# Larger cohorts get one repeat, and one tangent embedding for all folds.
MOST_PEOPLE = 300
# With more people, stepwise refinement takes minutes an outcome.
MOST_FOR_FOREST = 600
BARE = Design(permutations=0, intervals=False, learning_curve=False)


def square_roots(cohort: Dataset) -> Iterator[np.ndarray]:
    """Yield series whose covariance is a person's correlation matrix, shrunk as `ridge` does."""
    (space,) = cohort.spaces.values()
    for edges in cohort.X:
        matrix = np.eye(space.n_nodes)
        matrix[space.ends] = matrix.T[space.ends] = (1 - SHRINKAGE) * np.tanh(np.nan_to_num(edges))
        yield np.linalg.cholesky(space.n_nodes * matrix).T


def tangent_space(cohort: Dataset, reference: np.ndarray) -> np.ndarray:
    """Embed everyone about the geometric mean of some of them."""
    series = list(square_roots(cohort))
    measure = ConnectivityMeasure(
        EmpiricalCovariance(store_precision=False, assume_centered=True),
        kind="tangent",
        vectorize=True,
        discard_diagonal=True,
    )
    return measure.fit([series[row] for row in reference]).transform(series)


def tangent_accuracy(problem: Problem, embedded: dict[tuple, np.ndarray]) -> float:
    """Cross-validate on the product's folds. ``embedded`` keeps a large cohort's embedding."""
    cohort, y, tested, found = problem.dataset, problem.battery[:, 0], problem.tested, []
    if len(y) > MOST_PEOPLE and tuple(cohort.ids) not in embedded:
        embedded[tuple(cohort.ids)] = tangent_space(cohort, np.arange(len(y)))
    for repeat in range(problem.design.n_repeats):
        predicted = np.full(len(y), np.nan)
        for fold in make_folds(problem, "folds", repeat):
            train = fold.train(problem.groups)
            train = train[tested[train]]
            X = (
                embedded[tuple(cohort.ids)]
                if len(y) > MOST_PEOPLE
                else tangent_space(cohort, train)
            )
            ridge = RidgeCV(np.logspace(-3, 4, 29) * X[train].var(axis=0).sum())
            predicted[fold.test] = ridge.fit(X[train], y[train]).predict(X[fold.test])
        metric = roc_auc_score if problem.target.codes else r2
        found.append(metric(y[tested], predicted[tested]))
    return float(np.mean(found))


def accuracies(outcome: Outcome, seed: int, embedded: dict[tuple, np.ndarray]) -> str:
    cohort, metric = outcome.cohort(), "auc" if outcome.target.codes else "r2"
    design = replace(BARE, repeats=1 if len(cohort.ids) > MOST_PEOPLE else 2, seed=seed)
    models = {k: v for k, v in MODELS.items() if k != FOREST or len(cohort.X) <= MOST_FOR_FOREST}
    result = evaluate(models, cohort, outcome.target, design=design, runner=Runner(1))
    found = result.scores[result.scores["metric"] == metric].set_index("model")["value"].to_dict()
    if result.problem.features.layout.kinds == ("correlations",):
        found[TANGENT] = tangent_accuracy(result.problem, embedded)
    cells = [figure(found[name]) if name in found else "not run" for name in [*MODELS, TANGENT]]
    name = f"{outcome.name}, AUC" if outcome.target.codes else outcome.name
    return f"| {name} | {result.problem.n_units:,} | {' | '.join(cells)} |"


def table(seed: int, _: float) -> Iterator[str]:
    """Yield R², or AUC, for every outcome."""
    embedded: dict[tuple, np.ndarray] = {}
    for title, outcomes in (("Chosen on", CHOSEN_ON), ("Unseen", UNSEEN)):
        yield f"\n| {title} | n | {' | '.join([*MODELS, TANGENT])} |\n{'|---' * 7}|"
        yield from (accuracies(outcome, seed, embedded) for outcome in outcomes)


def verdicts(seed: int, _: float) -> Iterator[str]:
    """Test, with the default repeats and permutations, the outcomes that nothing predicts."""
    yield "| Outcome | R² | p | Verdict |\n|---|---|---|---|"
    for outcome in (each for each in CHOSEN_ON + UNSEEN if each.is_null):
        design = replace(BARE, permutations=None, seed=seed)
        result = evaluate(
            StackedRidge(), outcome.cohort(), outcome.target, design=design, runner=Runner(1)
        )
        main = result.scores.query("metric == 'r2'").iloc[0]
        cells = [outcome.name, figure(main.value), figure(main.p), result.verdict.finding]
        yield f"| {' | '.join(cells)} |"


def one_split(
    problem: Problem, y: np.ndarray, n_train: int, generator: np.random.Generator
) -> pd.Series:
    fold = split(generator, np.arange(len(y)), n_train)
    return pd.Series(r2(y[fold.test], predict(problem, fold, y[:, None])[0]), list(problem.models))


def sparse_signal(problem: Problem, n_train: int, generator: np.random.Generator) -> pd.Series:
    """25 edges, with weights of either sign, explain four fifths of the outcome."""
    X = problem.dataset.X
    edges = standardised(X[:, generator.choice(X.shape[1], 25, replace=False)])
    y = 2 * standardised(edges @ generator.choice([-1, 1], 25)) + generator.normal(size=len(X))
    return one_split(problem, y, n_train, generator)


def with_noise_tracts(cohort: Dataset, generator: np.random.Generator) -> dict[str, float]:
    """Add counts, drawn at random from real tractography, as a second connectome."""
    (space,) = cohort.spaces.values()
    tracts = generator.choice(aphasia().X.ravel(), cohort.X.shape)
    X = np.asfortranarray(np.hstack([cohort.X, tracts]))
    both = replace(cohort, X=X, spaces={"film": space, "tracts": space})
    fold, found = split(generator, np.arange(len(X)), 100), {}
    for name, side in (("`ridge`, with noise", both), ("`ridge`", cohort)):
        problem = Problem.of({name: StackedRidge()}, side, MeasureTarget("Age"), None, BARE)
        predicted = predict(problem, fold, problem.battery)[0, 0]
        found[name] = r2(problem.battery[fold.test, 0], predicted)
    return found


def planted_rows(seed: int, share: float) -> Iterator[Row]:
    problem = Problem.of(RIDGES, abide(), MeasureTarget("age"), None, BARE)
    noise = np.asfortranarray(np.random.default_rng(seed).normal(0, 0.2, problem.dataset.X.shape))
    independent = replace(problem.dataset, X=noise.astype(np.float32))
    for data, each in (
        ("Simulated outcome, ABIDE scans", problem),
        ("Independent edges", Problem.of(RIDGES, independent, problem.target, None, BARE)),
    ):
        for n_train in (200, 500):
            name = f"25 of 19,900 edges, {n_train} train"
            sets = draws(seed, name, round(12 * share), partial(sparse_signal, each, n_train))
            yield from paired(data, name, sets, "`ridge`", ["`ridge-cpm`"])
    name = "Age, and tractography of noise"
    sets = draws(seed, name, round(20 * share), partial(with_noise_tracts, film()))
    yield from paired("Pixar", name, sets, "`ridge`, with noise", ["`ridge`"])
