"""The analysis of ``evaluate``, run on many simulated outcomes of one cohort at once."""

from typing import Protocol

import numpy as np
import pandas as pd

from prognome.claims.prognosis.verdict import objection_to
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.inference.observed import Observed
from prognome.inference.significance import TIE
from prognome.results.records import ALPHA
from prognome.stats.nulls import p_values


class Analyses(Protocol):
    """The analyses of a batch of simulated studies."""

    @property
    def stages(self) -> list[Stage]:
        """Their work."""

    def findings(self, nulls: np.ndarray) -> pd.DataFrame:
        """Give each study's ``p``, ``is_supported``, ``expected_r2`` and ``interval_width``.

        The studies that are marked have no signal, and stand in for every study's permutations.
        """


def p_against(statistics: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    """Test each study's statistic against those of the studies marked; higher is better."""
    against = np.repeat(statistics[nulls, None], len(statistics), axis=1)
    return p_values(np.vstack([statistics, against]), TIE)[0]


class Studies(Observed):
    """Each battery is one study's scores. The first ``n_intervals`` studies get intervals.

    So ``metrics`` are studies by models, and the cell of an interval is a study and a model.
    """

    def __init__(self, problem: Problem, batteries: np.ndarray, n_intervals: int) -> None:
        super().__init__(problem, "Simulated studies", None, batteries, n_intervals)

    def findings(self, nulls: np.ndarray) -> pd.DataFrame:
        """Reach each study's verdict. Its p-values come from the studies marked."""
        problem, main = self.problem, self.problem.references.main_metric
        tested = problem.accuracy_metric
        values = pd.DataFrame({name: each[:, 0] for name, each in self.metrics.items()})
        directions = [problem.target.metrics[name].direction for name in values]
        p = (values * directions).apply(lambda column: p_against(column.to_numpy(), nulls))
        supported = p[tested] <= ALPHA
        for study in np.flatnonzero(supported):
            by_model = {name: each[study] for name, each in self.metrics.items()}
            scores = pd.DataFrame(by_model, problem.all_models)
            supported[study] = objection_to(problem, tested, scores, p.loc[study]) is None
        widths = [
            np.ptp(self.interval(main, (study, 0))) for study in range(self._n_intervals or 0)
        ]
        found = {"p": p[tested], "is_supported": supported, "expected_r2": values[main]}
        return pd.DataFrame(found).assign(interval_width=pd.Series(widths))
