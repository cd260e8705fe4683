"""One set of holes, cross-validated under every imputer and with nothing hidden."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from prognome.engine.fitting import expected_scores, fit_fold, seeded_imputers
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.runner import WorkItem, work_key
from prognome.targets.latent import LatentTarget
from prognome.targets.metrics import accuracy
from prognome.targets.records import FoldOutcome

FULL = "full"

# By metric, an array of (1 + n_imputers, n_models) whose first row has nothing hidden.
TrialScores = dict[str, np.ndarray]


class Trial:
    """Pools the folds of one trial, and scores it when the last has come in.

    ``further`` holds, per repeat, folds that test the people whose target was hidden. They train
    in every ordinary fold, so they can be scored nowhere else.
    """

    def __init__(
        self,
        problem: Problem,
        hidden: np.ndarray,
        repeats: Sequence[Sequence[Fold]],
        further: Sequence[Sequence[Fold]],
        *,
        selective: bool,
    ) -> None:
        self._problem, self._hidden, self._selective = problem, hidden, selective
        self._repeats, self._further = repeats, further
        self._holed = np.where(hidden, np.nan, problem.battery)
        self._latent = isinstance(problem.target, LatentTarget)
        self._n_parts = problem.target.n_parts
        self._n_cells = 1 + len(problem.imputers)
        shape = (len(repeats), self._n_cells * (1 + self._latent))
        self._truth = np.full((*shape, 1, len(hidden)), np.nan)
        self._predicted = np.full((*shape, len(problem.models), len(hidden)), np.nan)
        self._imputation_errors = np.zeros((2, self._n_cells))

    def items(self, when_scored: Callable[[TrialScores], None]) -> Iterator[WorkItem]:
        """Yield an item per fold."""
        work = [
            (repeat, fold, ordinary)
            for ordinary, repeats in ((True, self._repeats), (False, self._further))
            for repeat, folds in enumerate(repeats)
            for fold in folds
        ]

        def collect(number: int, result: FoldResult) -> None:
            self._add(*work[number], result)
            if number == len(work) - 1:
                when_scored(self._scores())

        for number, (_, fold, _) in enumerate(work):
            key = partial(work_key, self._problem, fold, self._holed)
            yield WorkItem(
                key, partial(_fit, self._problem, self._hidden, fold), partial(collect, number)
            )

    def _add(self, repeat: int, fold: Fold, ordinary: bool, result: FoldResult) -> None:
        self._truth[repeat][..., fold.test] = result.truth[:, None]
        self._predicted[repeat][..., fold.test] = result.predicted[:, : len(self._problem.models)]
        if ordinary:
            self._imputation_errors += result.imputation_errors

    def _scores(self) -> TrialScores:
        lacking = self._hidden[:, : self._n_parts].sum(axis=1) > 0
        cells, papers = slice(self._n_cells), slice(self._n_cells, None)
        scores = {"r2": self._r2(cells, ~lacking | self._latent)}
        if self._latent:
            scores["r2_paper"] = self._r2(papers, np.ones_like(lacking))
        if self._selective:
            scores["r2_hidden"] = self._r2(cells, lacking)
        squares, counts = self._imputation_errors
        nrmse = np.sqrt(squares / np.where(counts > 0, counts, np.nan))[:, None]
        n_models = len(self._problem.models)
        return {**(scores if n_models else {}), "nrmse": np.repeat(nrmse, n_models or 1, axis=1)}

    def _r2(self, cells: slice, people: np.ndarray) -> np.ndarray:
        truth = np.where(people, self._truth[:, cells], np.nan)
        return np.asarray(accuracy(truth, self._predicted[:, cells])["r2"].mean(axis=0))


def _fit(problem: Problem, hidden: np.ndarray, fold: Fold) -> FoldResult:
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
    result = fit_fold(problem, fold, targets)
    return replace(result, imputation_errors=_errors(problem, hidden, train, targets))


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
