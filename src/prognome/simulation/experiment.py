"""All the trials of one target under one mechanism, with every imputer and with nothing hidden."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from prognome.engine.fit import Detail, Seen, expected_scores, fit, seeded_imputers
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, make_folds
from prognome.engine.problem import MIN_TESTED, Problem
from prognome.engine.run import HeldOut, Run, by_fold
from prognome.engine.runner import Stage
from prognome.errors import InputError, listed
from prognome.seeds import stream
from prognome.simulation.holes import Holes
from prognome.simulation.missingness import Missingness
from prognome.stats.metrics import Metrics, accuracy
from prognome.targets.filling import FoldOutcome

NO_MODEL = "n/a"
FULL = "full"


class Experiment:
    """Makes the trials, and keeps a row for each of their scores.

    ``found`` is the battery before it was cut down to the people who have every score.
    """

    def __init__(
        self, name: str, problem: Problem, found: np.ndarray, settings: Missingness, mechanism: str
    ) -> None:
        self._name, self._problem = name, problem
        self._settings, self._mechanism = settings, mechanism
        by = problem.dataset.column(settings.by) if settings.by else None
        n_parts, patterns = problem.target.n_parts, np.isnan(found)
        self._holes = Holes(settings, problem.battery, n_parts, self._visits(), patterns, by)
        self._grid = list(product(range(settings.trials), self._holes.rates(mechanism)))
        self._n_repeats = 1 if isinstance(problem.design.folds, str) else settings.repeats
        self._rows: list[tuple[object, ...]] = []

    @property
    def stage(self) -> Stage:
        """The items: a fold of a trial. Counting them also finds any rate that cannot be run."""
        first_repeats = (self._folds(self._hidden(*point), *point, 0) for point in self._grid)
        count = self._n_repeats * sum(len(folds) + len(further) for folds, further in first_repeats)
        name = f"Simulation of {self._name} ({self._mechanism})"
        items = (item for point in self._grid for item in self._run(*point).items())
        return Stage(name, count, items, self._settings.trials, "trials")

    def table(self) -> pd.DataFrame:
        """Return every trial's scores."""
        columns = ["target", "mechanism", "rate", "trial", "model", "imputer", "metric", "value"]
        return pd.DataFrame(self._rows, columns=columns)

    def _run(self, trial: int, rate: float) -> Run:
        """Cross-validate one set of holes, and score it when the last repeat has come in."""
        hidden, found = self._hidden(trial, rate), list[HeldOut]()
        splits = [self._folds(hidden, trial, rate, n) for n in range(self._n_repeats)]
        repeats = [folds for kind in zip(*splits, strict=True) for folds in kind if folds]

        def add(held_out: HeldOut) -> None:
            found.append(held_out)
            if len(found) == len(repeats):
                self._add(trial, rate, self._scores(hidden, found))

        return Run(self._problem, repeats, given=lambda: hidden, learn=by_fold(_learn), then=add)

    def _hidden(self, trial: int, rate: float) -> np.ndarray:
        purpose = f"holes {self._name} {self._mechanism} {rate}"
        return self._holes.draw(
            self._mechanism, rate, stream(self._problem.design.seed, purpose, trial)
        )

    def _folds(
        self, hidden: np.ndarray, trial: int, rate: float, repeat: int
    ) -> tuple[list[Fold], list[Fold]]:
        """Return the ordinary folds, and any that test the people whose target is hidden.

        Those people train in every ordinary fold, so they can be scored nowhere else.
        """
        split = partial(make_folds, self._problem, f"trial folds {rate}", trial, repeat)
        if self._problem.target.is_latent:
            return split(0), []
        if (left := np.count_nonzero(~hidden[:, 0])) < MIN_TESTED:
            raise InputError(
                f"Hiding {rate:.0%} of {self._name} leaves only {left} people to test."
            )
        has_further = self._mechanism != "mcar" and self._problem.models
        return split(0, tested=~hidden[:, 0]), split(1, tested=hidden[:, 0]) if has_further else []

    def _visits(self) -> list[int]:
        target, given = self._problem.target, self._settings.visits
        if given is None:
            columns = list(range(len(target.measures)))
            return [*columns[target.n_parts :], *columns[: target.n_parts]]
        if sorted(given) != sorted(target.measures):
            raise InputError(f"'visits' must list each of {listed(target.measures, 20)} once.")
        return [target.measures.index(name) for name in given]

    def _scores(self, hidden: np.ndarray, repeats: Sequence[HeldOut]) -> Metrics:
        """Return arrays of imputers by models, whose first row has nothing hidden."""
        problem = self._problem
        lacking = hidden[:, : problem.target.n_parts].sum(axis=1) > 0
        cells, papers = slice(1 + len(problem.imputers)), slice(1 + len(problem.imputers), None)
        ordinary, further = repeats[: self._n_repeats], repeats[self._n_repeats :]
        scores = {"r2": _r2(ordinary, cells, ~lacking | problem.target.is_latent)}
        if len(repeats[0].observed[papers]):
            scores["r2_paper"] = _r2(ordinary, papers, np.ones_like(lacking))
        if self._mechanism != "mcar":
            scores["r2_hidden"] = _r2(further or ordinary, cells, lacking)
        squares, counts = np.sum([each.totals for each in ordinary], axis=0)
        nrmse = np.sqrt(squares / np.where(counts > 0, counts, np.nan))[:, None]
        n_models = len(problem.models)
        return {**(scores if n_models else {}), "nrmse": np.repeat(nrmse, n_models or 1, axis=1)}

    def _add(self, trial: int, rate: float, scores: Metrics) -> None:
        point = self._name, self._mechanism, rate, trial + 1
        self._rows += [
            (*point, model, imputer, metric, values[row, column])
            for column, model in enumerate(self._problem.models or [NO_MODEL])
            for row, imputer in enumerate([FULL, *self._problem.imputers])
            for metric, values in scores.items()
        ]


def _learn(
    problem: Problem, fold: Fold, hidden: np.ndarray, detail: Detail, seen: Seen
) -> FoldResult:
    target, holed_all = problem.target, np.where(hidden, np.nan, problem.battery)
    train, imputers = fold.train(problem.groups), seeded_imputers(problem, fold)
    (full,) = target.prepare(problem.battery[train], problem.battery[fold.test], [None])
    holed, holed_test = holed_all[train], holed_all[fold.test]
    (expected,) = expected_scores(problem, train, [holed])
    cells, *other_ways = target.prepare_each_way(holed, holed_test, imputers, expected)
    papers = [each for way in other_ways for each in (full, *way)]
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


def _r2(repeats: Sequence[HeldOut], cells: slice, people: np.ndarray) -> np.ndarray:
    truth = np.where(people, [each.observed[cells, None] for each in repeats], np.nan)
    predicted = np.array([each.predicted[cells] for each in repeats])
    return np.asarray(accuracy(truth, predicted)["r2"].mean(axis=0))
