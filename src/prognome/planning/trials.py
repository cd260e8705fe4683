"""Plans for a trial with two arms, in which the features say who benefits."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.estimates import Benefits
from prognome.claims.benefit.learner import BENEFIT, Taught, beyond, contests
from prognome.engine.design import Design
from prognome.engine.fit import Detail, Seen, fit
from prognome.engine.fold_result import FoldResult
from prognome.engine.folds import Fold, repeats_of
from prognome.engine.problem import Problem
from prognome.engine.run import Run, by_fold, stage_of
from prognome.errors import InputError
from prognome.planning.studies import Analyses, Planting, p_against
from prognome.results.records import ALPHA
from prognome.text.notes import Note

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
    r2_is_skill = False
    meaning, on_sites = "planted_benefit", (*Planting.on_sites, "arms_by_site")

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
        return SimulatedTrials(cohort, batteries[..., 0])

    def describe(self) -> list[Note]:
        """Say how people were allocated, and what a trial must show."""
        return [Note("planned_allocation", percent=100 * self.treated), Note("trial_succeeds")]


def with_any_arms(planting: Planting, design: Design, treated: float) -> Planting:
    """Plant benefit instead, if the design has arms."""
    if design.arm:
        return TrialPlanting(**asdict(planting), treated=treated)
    if treated != 0.5:
        raise InputError("'treated' is given, but the study has no arms. Name 'arm' and 'control'.")
    return planting


class SimulatedTrials:
    """The learner and the statistic of a trial, for many rows of outcomes at once."""

    def __init__(self, problem: Problem, outcomes: np.ndarray) -> None:
        self._problem, self._arms, repeats = problem, Arms.of(problem), repeats_of(problem)
        self._arms.check_folds(problem, repeats)
        learn = by_fold(_learn_benefits, self._arms)
        self._run = Run(problem, repeats, given=lambda: outcomes, learn=learn)
        self.stages = [stage_of("Simulated trials", self._run)]

    def findings(self, nulls: np.ndarray) -> pd.DataFrame:
        """Test each trial's benefit slope against those of the trials marked."""
        problem, contest, rows = self._problem, contests(self._problem)[0], []
        observed = np.stack([each.observed for each in self._run.held_out], axis=1)
        benefits = np.stack([each.predicted for each in self._run.held_out], axis=1)
        trials = [
            Benefits(problem, self._arms, *pair, np.empty(0))
            for pair in zip(observed, benefits, strict=True)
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


def _learn_benefits(
    arms: Arms, problem: Problem, fold: Fold, outcomes: np.ndarray, detail: Detail, seen: Seen
) -> FoldResult:
    taught = Taught.of_each(problem, fold, arms, outcomes, seen)
    fitted = fit(problem, fold, [each.outcomes[BENEFIT] for each in taught], seen=seen)
    return FoldResult(fitted.truth, fitted.scores)
