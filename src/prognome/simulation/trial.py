"""One set of holes, cross-validated under every imputer and with nothing hidden."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from prognome.engine.fit import Detail, Seen, expected_scores, fit, seeded_imputers
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run, by_fold
from prognome.stats.metrics import accuracy
from prognome.targets.filling import FoldOutcome
from prognome.targets.latent import LatentTarget

FULL = "full"

# By metric, an array of (1 + n_imputers, n_models) whose first row has nothing hidden.
TrialScores = dict[str, np.ndarray]


class Hiding:
    """Runs one set of holes, and scores it when the last repeat has come in.

    ``further`` holds, per repeat, folds that test the people whose target was hidden. They train
    in every ordinary fold, so they can be scored nowhere else.
    """

    def __init__(
        self,
        problem: Problem,
        hidden: np.ndarray,
        repeats: Sequence[Sequence[Fold]],
        further: Sequence[Sequence[Fold]],
        then: Callable[[TrialScores], None],
        *,
        selective: bool,
    ) -> None:
        self._problem, self._hidden, self._selective, self._then = problem, hidden, selective, then
        self._n_repeats, self._held_out = len(repeats), list[HeldOut]()
        self.run = Run(
            problem,
            [folds for folds in (*repeats, *further) if folds],
            given=lambda: hidden,
            learn=by_fold(_learn),
            then=self._add,
        )

    def _add(self, held_out: HeldOut) -> None:
        self._held_out.append(held_out)
        if len(self._held_out) == len(self.run.repeats):
            self._then(self._scores())

    def _scores(self) -> TrialScores:
        problem, is_latent = self._problem, self._problem.target.n_parts > 1
        lacking = self._hidden[:, : problem.target.n_parts].sum(axis=1) > 0
        cells, papers = slice(1 + len(problem.imputers)), slice(1 + len(problem.imputers), None)
        ordinary, further = self._held_out[: self._n_repeats], self._held_out[self._n_repeats :]
        scores = {"r2": self._r2(ordinary, cells, ~lacking | is_latent)}
        if is_latent:
            scores["r2_paper"] = self._r2(ordinary, papers, np.ones_like(lacking))
        if self._selective:
            scores["r2_hidden"] = self._r2(further or ordinary, cells, lacking)
        squares, counts = np.sum([each.totals for each in ordinary], axis=0)
        nrmse = np.sqrt(squares / np.where(counts > 0, counts, np.nan))[:, None]
        n_models = len(problem.models)
        return {**(scores if n_models else {}), "nrmse": np.repeat(nrmse, n_models or 1, axis=1)}

    def _r2(self, repeats: Sequence[HeldOut], cells: slice, people: np.ndarray) -> np.ndarray:
        truth = np.where(people, [each.observed[cells, None] for each in repeats], np.nan)
        predicted = np.array([each.predicted[cells] for each in repeats])
        return np.asarray(accuracy(truth, predicted)["r2"].mean(axis=0))


def _learn(
    problem: Problem, fold: Fold, hidden: np.ndarray, detail: Detail, seen: Seen
) -> FoldResult:
    target, holed_all = problem.target, np.where(hidden, np.nan, problem.battery)
    train, imputers = fold.train(problem.groups), seeded_imputers(problem, fold)
    (full,) = target.prepare(problem.battery[train], problem.battery[fold.test], [None])
    holed, holed_test = holed_all[train], holed_all[fold.test]
    (expected,), papers = expected_scores(problem, train, [holed]), []
    if isinstance(target, LatentTarget):
        fillings = target.fill(holed, imputers, expected)
        cells = target.in_common(holed, fillings, holed_test)
        papers = [full, *target.separately(holed, fillings, holed_test, imputers)]
    else:
        cells = target.prepare(holed, holed_test, imputers, expected)
    # An imputed truth could flatter its imputer, so all are scored against the unhidden one.
    targets = [full, *(replace(cell, truth=full.truth) for cell in cells), *papers]
    fitted, errors = fit(problem, fold, targets), _errors(problem, hidden, train, targets)
    return FoldResult(fitted.truth, fitted.scores[:, : len(problem.models)], totals=errors)


def _errors(
    problem: Problem, hidden: np.ndarray, train: np.ndarray, targets: Sequence[FoldOutcome]
) -> np.ndarray:
    n_parts = problem.target.n_parts
    whole, totals = problem.battery[:, :n_parts], np.zeros((2, 1 + len(problem.imputers)))
    holes, spread = hidden[train, :n_parts], whole.std(axis=0, ddof=1)
    means = (whole[train] * ~holes).sum(axis=0) / np.maximum((~holes).sum(axis=0), 1)
    for cell, imputer in enumerate(problem.imputers.values(), start=1):
        if imputer is not None:
            # Someone with no score left is not imputed. All are charged the mean for them.
            filled = targets[cell].filled[:, :n_parts]
            errors = ((np.where(np.isnan(filled), means, filled) - whole[train]) / spread)[holes]
            totals[:, cell] = np.sum(errors**2), len(errors)
    return totals
