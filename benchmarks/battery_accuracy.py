"""Learning from a battery, with 30% of the training scores hidden, and two ideas that lost."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from comparisons import Row, abide, draws, paired, predict, r2, split, standardised
from real_cohorts import aphasia
from sklearn.linear_model import RidgeCV

from prognome import (
    BatteryRidge,
    Design,
    IterativePCAImputer,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
)
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.seeds import draw_seed

Scores = Callable[[np.ndarray, np.ndarray], np.ndarray]
SIMULATED, REAL = "Simulated scores, ABIDE scans", "ABIDE, simulated gaps"
# From standardised log age and independent noise, a column per score.
BATTERIES: dict[str, Scores] = {
    "One factor": lambda age, noise: 0.7 * age + 0.714 * noise[:, :7],
    "Unrelated scores": lambda age, noise: 0.7 * age * np.eye(7)[0] + 0.714 * noise[:, :7],
    "Scores that share only noise": lambda age, noise: (
        0.7 * age * np.eye(7)[0] + 0.6 * noise[:, 7:] + 0.4 * noise[:, :7]
    ),
    "Third visit, with attrition": lambda age, noise: (
        0.7 * age + 0.4 * noise[:, 7:] + 0.59 * noise[:, :3]
    ),
}
# The Western Aphasia Battery's separate scores. Its other columns are sums of these.
APHASIA_SCORES = [
    f"wab_{name}"
    for name in (
        *("ic", "flu_rating", "comp_yesno", "comp_aud_words", "comp_seq_comm"),
        *("rep_subscore", "obj_naming", "word_flu", "sent_compl", "resp_speech"),
    )
]


def hide(scenario: str, scores: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    hidden = generator.random(scores.shape) < 0.3
    if "attrition" in scenario:  # the last visit comes first
        hidden = generator.random((len(scores), 1)) < [0.3, 0.15, 0]
    return np.where(hidden, np.nan, scores)


def left_out_ideas(X: np.ndarray, holed: np.ndarray, new: np.ndarray) -> dict[str, np.ndarray]:
    """Impute from scores and a cross-fitted guess of the scan; or weigh imputed people less."""
    kept = ~np.isnan(holed).all(axis=1)
    X, holed = X[kept], holed[kept]
    known, y = ~np.isnan(holed[:, 0]), holed[:, 0]
    filled = IterativePCAImputer(min_components=1).fit_transform(holed)
    brain = RidgeCPM().fit(X[known], y[known])
    guess = brain.predict(X) - y[known].mean()
    guess[known] = brain.held_out_
    others = np.nan_to_num((holed - np.nanmean(holed, axis=0)) / np.nanstd(holed, axis=0))[:, 1:]
    terms = np.column_stack([np.ones(len(y)), guess, others @ (others[known].T @ y[known])])
    joint = np.where(known, y, terms @ np.linalg.lstsq(terms[known], y[known])[0])
    certainty = np.where(known, 1, np.clip(filled[~known, 0].var() / y[known].var(), 0.02, 1))
    ridge = partial(RidgeCV, np.logspace(-2, 4, 25) * X.var(axis=0).sum())
    return {
        "`joint`": RidgeCPM().fit(X, joint).predict(new),
        "all edges, weighted": ridge().fit(X, filled[:, 0], certainty).predict(new),
        "all edges, `pca`": ridge().fit(X, filled[:, 0]).predict(new),
    }


def one_draw(
    problem: Problem, scenario: str, n_train: int, generator: np.random.Generator
) -> dict[str, float]:
    table = problem.dataset.table
    if scenario in BATTERIES:
        age = standardised(np.log(table[["age"]].to_numpy()))
        scores = BATTERIES[scenario](age, generator.normal(size=(len(age), 8)))
    else:
        scores = table[["VIQ", "FIQ", "PIQ"]].to_numpy()
    fold = split(generator, np.flatnonzero(~np.isnan(scores).any(axis=1)), n_train)
    holed, X = hide(scenario, scores, generator), problem.dataset.X
    problem = replace(problem, target=MeasureTarget("0", list("123456"[: scores.shape[1] - 1])))
    plain = replace(problem.primary(), imputers={"complete": None})
    found = dict(zip(problem.models, predict(problem, fold, holed)[0], strict=True))
    found["`complete`"], found["nothing hidden"] = (
        predict(plain, fold, each)[0, 0] for each in (holed, scores)
    )
    if n_train < 200:
        found |= left_out_ideas(X[fold.pool], holed[fold.pool], X[fold.test])
    return {name: r2(scores[fold.test, 0], predicted) for name, predicted in found.items()}


def rows(seed: int, share: float) -> Iterator[Row]:
    models = {
        "`pca`": RidgeCPM(),
        "`battery-ridge`": BatteryRidge(),
        "the paper's recipe, `pca`": RidgeCPM(recipe="paper"),
    }
    problem, lost = Problem.of(models, abide(), MeasureTarget("age"), ["pca"], Design()), []
    cases = [(name, 155) for name in [*BATTERIES, "Verbal IQ"]] + [
        (name, 360) for name in ("One factor", "Unrelated scores", "Verbal IQ")
    ]
    for scenario, n_train in cases:
        name, data = f"{scenario}, {n_train} train", SIMULATED if scenario in BATTERIES else REAL
        sets = draws(
            seed,
            name,
            round(share * (40 if n_train < 200 else 25)),
            partial(one_draw, problem, scenario, n_train),
        )
        rivals = (
            ["`pca`", "nothing hidden", "the paper's recipe, `pca`"]
            if scenario == "One factor"
            else ["`pca`", "`complete`"]
        )
        yield from paired(data, name, sets, "`battery-ridge`", rivals)
        if n_train < 200 and scenario in ("One factor", "Unrelated scores", "Verbal IQ"):
            lost += paired(data, name, sets, "`joint`", ["`pca`", "`complete`"])
            lost += paired(data, name, sets, "all edges, weighted", ["all edges, `pca`"])
    yield from lost


def aphasia_draw(problem: Problem, generator: np.random.Generator) -> dict[str, float]:
    """Take one of the ten scores as the target, make one set of holes, and cross-validate."""
    scores = generator.permutation(problem.battery, axis=1)
    holed, predicted = hide("", scores, generator), {}
    plain = replace(problem.primary(), imputers={"complete": None})
    sides = [
        (list(problem.models), problem, holed),
        (["`ridge`, `complete`"], plain, holed),
        (["`ridge`, nothing hidden"], plain, scores),
    ]
    folds = make_folds(problem, "holes", draw_seed(generator))
    for names, side, battery in sides:
        found = np.hstack([predict(side, fold, battery)[0] for fold in folds])
        predicted |= dict(zip(names, found, strict=True))
    truth = np.concatenate([scores[fold.test, 0] for fold in folds])
    known = ~np.isnan(truth)
    return {name: r2(truth[known], each[known]) for name, each in predicted.items()}


def aphasia_rows(seed: int, share: float) -> Iterator[Row]:
    cohort = aphasia()
    table = cohort.table.copy()
    table.loc[table["wab_rep_subscore"] > 10, "wab_rep_subscore"] = np.nan  # beyond its scale
    models = {
        "`ridge`, `pca`": StackedRidge(),
        "`battery-ridge`": BatteryRidge(),
        "`ridge-cpm`, `pca`": RidgeCPM(),
    }
    target = MeasureTarget(APHASIA_SCORES[0], APHASIA_SCORES[1:])
    problem = Problem.of(models, replace(cohort, table=table), target, ["pca"], Design(folds=5))
    data, name = "Aphasia, simulated gaps", "One of ten scores"
    sets = draws(seed, name, round(40 * share), partial(aphasia_draw, problem))
    yield from paired(data, name, sets, "`battery-ridge`", sets.columns.drop("`battery-ridge`"))
    yield from paired(data, name, sets, "`ridge`, `pca`", ["`ridge`, `complete`"])
