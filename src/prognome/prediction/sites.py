"""What a saved model knows of the sites that it was trained at."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prognome.data.dataset import Dataset, level_codes
from prognome.engine.folds import folds_of
from prognome.engine.pooling import Pooled, cross_validation
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.seeds import stream

MOST_FOLDS = 10


@dataclass(frozen=True)
class Sites:
    """The column that marks sites, and the sites that gave the model several people."""

    column: str
    known: list[str]

    def are_new(self, people: Dataset) -> np.ndarray:
        """Mark the people who are not known to come from a training site."""
        if self.column not in people.table:
            return np.ones(len(people.table), dtype=bool)
        return np.asarray(level_codes(people.column(self.column), self.known) < 0)


def leave_sites_out(problem: Problem, when_pooled: Callable[[Pooled], None]) -> list[Stage]:
    """Predict everyone from other sites only. More than ten sites are left out in ten lots."""
    if (sites := problem.sites) is None:
        return []
    lots, people = sites % MOST_FOLDS, np.flatnonzero(problem.tested)
    generator = stream(problem.design.seed, "new sites")
    folds = folds_of(people, lots[people], np.arange(len(lots)), generator, lots)
    items = cross_validation(problem.without_chances(), folds, when_pooled)
    return [Stage("Accuracy at new sites", len(folds), items)]
