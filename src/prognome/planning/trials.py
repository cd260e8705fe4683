"""Plans for a trial with two arms, in which the features say who benefits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from prognome.engine.design import Design
from prognome.engine.fitting import Seen, fit_fold
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, make_folds
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage, WorkItem, work_key
from prognome.inference.trial.arms import Arms
from prognome.inference.trial.estimates import HeldOut
from prognome.inference.trial.learner import BENEFIT, Lesson, beyond, contests
from prognome.planning.planting import Planting
from prognome.planning.studies import Analyses, p_against
from prognome.results.records import ALPHA
from prognome.targets.measure import MeasureTarget

ARM = "simulated arm"


@dataclass(frozen=True)
class TrialPlanting(Planting):
    """An outcome whose only signal is the product of the arm and a weighted sum of the features.

    Attributes
    ----------
    treated : float
        The share of people who are allocated to the treatment.
    """

    treated: float = 0.5
    # A model that has learned nothing predicts almost no differences, so its slope has no bounds.
    interval_of, typical_width = "the benefit slope", "median"

    def design(self, design: Design) -> Design:
        """Add the arms."""
        return replace(super().design(design), arm=ARM, control=0)

    def columns(self, sites: np.ndarray, generator: np.random.Generator) -> dict[str, np.ndarray]:
        """Allocate people at random within each site."""
        order, arms = np.lexsort((generator.random(len(sites)), sites)), np.empty(len(sites), int)
        arms[order] = np.diff(np.floor(np.arange(len(sites) + 1) * self.treated + 0.5))
        return super().columns(sites, generator) | {ARM: arms}

    def scores(
        self, cohort: Problem, signal: np.ndarray, noise: np.ndarray, r2: float
    ) -> np.ndarray:
        """Give the signal opposite signs in the two arms."""
        arms = cohort.dataset.scores([ARM])[:, 0]
        return super().scores(cohort, signal * (arms - arms.mean()) / arms.std(), noise, r2)

    def studies(self, cohort: Problem, batteries: np.ndarray, n_intervals: int) -> Analyses:
        """Return the analyses of benefit. Their intervals cost nothing, so all get one."""
        return Trials(cohort, batteries[..., 0])

    def explain(self, features: str) -> str:
        """Say what r2 is."""
        return (
            f"the share of the variance of {self.scored} that is due to differences in benefit "
            f"(the interaction of the arm with a weighted sum of the {features})"
        )

    def describe(self) -> list[str]:
        """Say how people were allocated, and what a trial must show."""
        return [
            f"We allocated {100 * self.treated:.3g}% of participants at random to the treatment. "
            "The power refers to differences in benefit, and not to the average effect of "
            "treatment, which was set to zero.",
            "A trial counted as a success if observed benefit rose with cross-validated predicted "
            "benefit (p ≤ 0.05). R² is the share of the variance in observed benefit that was "
            "predicted.",
        ]


class Trials:
    """The learner and the statistic of a trial, for many rows of outcomes at once."""

    def __init__(self, problem: Problem, outcomes: np.ndarray) -> None:
        self._problem, self._outcomes, self._arms = problem, outcomes, Arms.of(problem)
        self._repeats = [make_folds(problem, "folds", n) for n in range(problem.design.n_repeats)]
        self._arms.check_folds(problem, [fold for folds in self._repeats for fold in folds])
        shape = (len(outcomes), len(self._repeats), len(problem.all_models), outcomes.shape[1])
        self._observed, self._benefit = np.empty((*shape[:2], shape[3])), np.empty(shape)

    @property
    def stages(self) -> list[Stage]:
        """The items: a fold of every trial."""
        return [Stage("Simulated trials", sum(map(len, self._repeats)), self._items())]

    def findings(self, nulls: np.ndarray) -> pd.DataFrame:
        """Test each trial's benefit slope against those of the trials marked."""
        problem, contest, rows = self._problem, contests(self._problem)[0], []
        trials = [
            HeldOut(problem, self._arms, observed, benefit, np.empty(0))
            for observed, benefit in zip(self._observed, self._benefit, strict=True)
        ]
        statistics = np.concatenate([each.sums(contest).statistic for each in trials])
        for each, statistic in zip(trials, statistics, strict=True):
            slope = each.slope(contest, statistics[nulls])
            left, added = beyond(each.observed, each.benefit, problem.all_models, contest)
            r2 = 1 - np.square(left - added).sum() / np.square(left).sum()
            rows.append((statistic, r2, slope.high - slope.low))
        found = pd.DataFrame(rows, columns=["statistic", "expected_r2", "interval_width"])
        p = p_against(statistics, nulls)
        return found.assign(p=p, is_supported=(p <= ALPHA) & (found["statistic"] > 0))

    def _items(self) -> Iterator[WorkItem]:
        problem, arms, outcomes = self._problem, self._arms, self._outcomes
        given = np.vstack([outcomes, arms.weights])
        for repeat, folds in enumerate(self._repeats):
            for fold in folds:
                key = partial(work_key, problem, fold, given)
                work = partial(_learn_benefits, problem, fold, arms, outcomes)
                yield WorkItem(key, work, partial(self._add, repeat, fold))

    def _add(self, repeat: int, fold: Fold, result: FoldResult) -> None:
        self._observed[:, repeat][..., fold.test] = result.truth
        self._benefit[:, repeat][..., fold.test] = result.predicted


def _learn_benefits(problem: Problem, fold: Fold, arms: Arms, outcomes: np.ndarray) -> FoldResult:
    seen: Seen = {}
    lessons = Lesson.of_each(problem, fold, arms, outcomes, seen)
    responses = [lesson.responses[BENEFIT] for lesson in lessons]
    return fit_fold(replace(problem, target=MeasureTarget("")), fold, responses, seen=seen)
