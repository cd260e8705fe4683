"""Learning from a battery, with 30% of the training scores hidden."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from comparisons import Row, draws, paired, predict, r2
from real_cohorts import aphasia

from prognome import (
    BatteryRidge,
    Design,
    MeasureTarget,
    RidgeCPM,
    StackedRidge,
)
from prognome.engine.folds import make_folds
from prognome.engine.problem import Problem
from prognome.seeds import draw_seed

# The Western Aphasia Battery's separate scores. Its other columns are sums of these.
APHASIA_SCORES = [
    f"wab_{name}"
    for name in (
        *("ic", "flu_rating", "comp_yesno", "comp_aud_words", "comp_seq_comm"),
        *("rep_subscore", "obj_naming", "word_flu", "sent_compl", "resp_speech"),
    )
]


def aphasia_draw(problem: Problem, generator: np.random.Generator) -> dict[str, float]:
    """Take one of the ten scores as the target, make one set of holes, and cross-validate."""
    scores = generator.permutation(problem.battery, axis=1)
    holed, predicted = np.where(generator.random(scores.shape) < 0.3, np.nan, scores), {}
    plain = replace(problem.main(), imputers={"complete": None})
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
