"""All the trials of one target under one mechanism."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from prognome.engine.folds import Fold, make_folds
from prognome.engine.problem import MIN_TESTED, Problem
from prognome.engine.runner import Stage, WorkItem
from prognome.errors import InputError, listed
from prognome.seeds import stream
from prognome.simulation.holes import Holes
from prognome.simulation.missingness import Missingness
from prognome.simulation.trial import FULL, Hiding, TrialScores
from prognome.targets.latent import LatentTarget

NO_MODEL = "n/a"


class Experiment:
    """Makes the trials, and keeps a row for each of their scores.

    ``as_found`` is the battery before it was cut down to the people without gaps.
    """

    def __init__(
        self,
        name: str,
        problem: Problem,
        as_found: np.ndarray,
        settings: Missingness,
        mechanism: str,
    ) -> None:
        self._name, self._problem = name, problem
        self._settings, self._mechanism = settings, mechanism
        by = problem.dataset.column(settings.by) if settings.by else None
        self._holes = Holes(
            settings,
            problem.battery,
            problem.target.n_parts,
            self._visits(),
            np.isnan(as_found),
            by,
        )
        self._grid = list(product(range(settings.trials), self._holes.rates(mechanism)))
        self._n_repeats = 1 if isinstance(problem.design.folds, str) else settings.repeats
        self._rows: list[tuple[object, ...]] = []

    @property
    def stage(self) -> Stage:
        """The items: a fold of a trial. Counting them also finds any rate that cannot be run."""
        first_repeats = (self._folds(self._hidden(*point), *point, 0) for point in self._grid)
        count = self._n_repeats * sum(len(folds) + len(further) for folds, further in first_repeats)
        name = f"Simulation of {self._name} ({self._mechanism})"
        return Stage(name, count, self._items(), self._settings.trials, "trials")

    def table(self) -> pd.DataFrame:
        """Return every trial's scores."""
        table = pd.DataFrame(
            self._rows, columns=["rate", "trial", "model", "imputer", "metric", "value"]
        )
        table.insert(0, "mechanism", self._mechanism)
        table.insert(0, "target", self._name)
        return table

    def _items(self) -> Iterator[WorkItem]:
        for number, rate in self._grid:
            hidden = self._hidden(number, rate)
            splits = [self._folds(hidden, number, rate, n) for n in range(self._n_repeats)]
            repeats, further = zip(*splits, strict=True)
            then, selective = partial(self._add, number, rate), self._mechanism != "mcar"
            hiding = Hiding(self._problem, hidden, repeats, further, then, selective=selective)
            yield from hiding.run.items()

    def _hidden(self, trial: int, rate: float) -> np.ndarray:
        purpose = f"holes {self._name} {self._mechanism} {rate}"
        return self._holes.draw(
            self._mechanism, rate, stream(self._problem.design.seed, purpose, trial)
        )

    def _folds(
        self, hidden: np.ndarray, trial: int, rate: float, repeat: int
    ) -> tuple[list[Fold], list[Fold]]:
        """Return the ordinary folds, and any that test the people whose target is hidden."""
        split = partial(make_folds, self._problem, f"trial folds {rate}", trial, repeat)
        if isinstance(self._problem.target, LatentTarget):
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

    def _add(self, trial: int, rate: float, scores: TrialScores) -> None:
        models = list(self._problem.models) or [NO_MODEL]
        for column, model in enumerate(models):
            for row, imputer in enumerate([FULL, *self._problem.imputers]):
                self._rows += [
                    (rate, trial + 1, model, imputer, metric, values[row, column])
                    for metric, values in scores.items()
                ]
