"""Simulate one cohort's studies: outcomes of a stated strength, their analyses and their power."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from prognome.claims.prognosis.verdict import objection_to
from prognome.covariates.model import CovariateModel
from prognome.engine.design import Design
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner, Stage
from prognome.inference.observed import Observed
from prognome.inference.significance import TIE
from prognome.planning.scans import scaled
from prognome.planning.scenarios import Scenarios
from prognome.results.records import ALPHA
from prognome.seeds import stream
from prognome.stats.nulls import p_values
from prognome.targets.base import Target
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import Note

OUTCOME, SIMULATED_BASELINE = "simulated outcome", "simulated baseline"
# In each cohort: the studies of each effect, those of them that get an interval, and those without
# any signal for each outcome of the study. With 199, p can be exactly .05.
STUDIES, WITH_INTERVALS, NULLS = 100, 5, 199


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


def fixed_terms(problem: Problem) -> np.ndarray:
    """Return the constant and every reference model's columns, orthonormal over the people."""
    everyone = np.arange(len(problem.groups))
    terms = CovariateModel(problem.covariates, everyone, everyone[:0]).terms().train
    return np.column_stack([np.full(len(everyone), len(everyone) ** -0.5), terms])


def signals(cohort: Problem, count: int, generator: np.random.Generator) -> np.ndarray:
    """Return so many rows of randomly weighted sums, with variance 1 beyond the covariates."""
    values, fixed = scaled(cohort.features).values, fixed_terms(cohort)
    weights = generator.standard_normal((count, values.shape[1]), np.float32)
    sums = weights @ values.T
    sums = sums - sums @ fixed @ fixed.T
    variances = np.square(sums).sum(axis=1, keepdims=True) / (len(fixed) - fixed.shape[1])
    return np.asarray(sums / np.sqrt(variances))


@dataclass(frozen=True)
class Planting:
    """An outcome that the features predict alike in everyone.

    Attributes
    ----------
    prevalence : float or None
        The share of the positive class, if the outcome has two.
    has_baseline, adjusts_for_baseline : bool
        Whether there is a score from before treatment, and whether every model contains it.
    """

    prevalence: float | None = None
    has_baseline: bool = False
    adjusts_for_baseline: bool = False
    # Whose interval a plan gives, and how its widths are summed up.
    interval_of: ClassVar[str] = "R²"
    typical_width: ClassVar[str] = "mean"
    # Whether the R² of two classes is a Brier skill score.
    r2_is_skill: ClassVar[bool] = True
    # The codes of the notes that say what r2 is, and what was assumed of sites.
    meaning: ClassVar[str] = "planted_signal"
    on_sites: ClassVar[tuple[str, ...]] = ("sites_of_pilot",)

    @property
    def target(self) -> Target:
        """What stands in for the study's target."""
        if self.prevalence:
            return ClassTarget(OUTCOME)
        if self.has_baseline:
            return ChangeTarget(
                SIMULATED_BASELINE, OUTCOME, adjust_baseline=self.adjusts_for_baseline
            )
        return MeasureTarget(OUTCOME)

    def design(self, design: Design) -> Design:
        """Add to a design the columns that are simulated."""
        if self.prevalence and self.adjusts_for_baseline:
            return replace(design, confounds=[*design.confounds, SIMULATED_BASELINE])
        return design

    def columns(self, sites: np.ndarray, generator: np.random.Generator) -> dict[str, np.ndarray]:
        """Return them for people at some sites, and an outcome that only sets a cohort up."""
        usual = norm.ppf((np.arange(len(sites)) + 0.5) / len(sites))
        outcome, baseline = generator.permutation(usual), generator.permutation(usual)
        return {OUTCOME: self.observed(outcome), SIMULATED_BASELINE: baseline}

    def scores(
        self, cohort: Problem, signal: np.ndarray, noise: np.ndarray, r2: float
    ) -> np.ndarray:
        """Return outcomes, studies by people, from a signal and noise that each have variance 1."""
        return self.observed(np.sqrt(r2) * signal + np.sqrt(1 - r2) * noise)

    def observed(self, scores: np.ndarray) -> np.ndarray:
        """Cut scores into classes, if the outcome has two."""
        if not self.prevalence:
            return scores
        return 1.0 * (rankdata(-scores, axis=-1) <= round(self.prevalence * scores.shape[-1]))

    def studies(self, cohort: Problem, batteries: np.ndarray, n_intervals: int) -> Analyses:
        """Return the analyses of a cohort's simulated studies."""
        return Studies(cohort, batteries, n_intervals)

    def describe(self) -> list[Note]:
        """Say what a study must show to count toward the power."""
        return [Note("study_succeeds")]


def simulate_cohort(
    cohort: Problem, planting: Planting, scenarios: Scenarios, runner: Runner
) -> pd.DataFrame:
    """Return a row per effect: its power, that figure's variance, its accuracy and its width."""
    effects, scores, has_interval = _outcomes(cohort, planting, scenarios)
    order = np.argsort(~has_interval, kind="stable")
    effects, n_intervals = effects[order], int(has_interval.sum())
    batteries = np.repeat(cohort.battery[None], len(scores), axis=0)
    batteries[..., 0] = scores[order]
    studies = planting.studies(cohort, batteries, n_intervals)
    runner.run(studies.stages, cohort)
    nulls, level = effects == 0, ALPHA / scenarios.outcomes
    found = studies.findings(nulls)
    found["power"] = found["is_supported"] & (found["p"] <= level)
    # The nulls fix the level only to within this much, which moves all these studies together.
    found["doubtful"] = (found["p"] - level).abs() <= np.sqrt(level * (1 - level) / nulls.sum())
    by_effect = found.groupby(effects)
    means = by_effect[["power", "doubtful", "expected_r2"]].mean()
    means["interval_width"] = by_effect["interval_width"].agg(planting.typical_width)
    variance = means["power"] * (1 - means["power"]) / by_effect.size() + means["doubtful"] ** 2 / 4
    return means.drop(columns="doubtful").assign(variance=variance).loc[list(scenarios.r2)]


def over_cohorts(cohorts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Average the cohorts of one size. They may agree by luck, so the variance has a floor."""
    by_effect = pd.concat(cohorts).groupby(level=0)
    means = by_effect.mean()
    variance = np.fmax(by_effect["power"].var(), means.pop("variance"))
    return means.assign(power_error=np.sqrt(variance / len(cohorts))).reset_index(names="r2")


def _outcomes(
    cohort: Problem, planting: Planting, scenarios: Scenarios
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each study's effect, its scores, and whether it gets an interval.

    All effects share their weights and their noise, so that luck does not blur their differences.
    """
    generator, n = stream(cohort.design.seed, "outcomes"), len(cohort.groups)
    signal, noise = signals(cohort, STUDIES, generator), generator.standard_normal((STUDIES, n))
    nulls = generator.standard_normal((NULLS * scenarios.outcomes, n))
    parts = {r2: planting.scores(cohort, signal, noise, r2) for r2 in scenarios.r2 if r2}
    parts[0.0] = planting.scores(cohort, 0 * nulls, nulls, 0.0)
    effects = np.repeat(list(parts), list(map(len, parts.values())))
    places = np.concatenate([np.arange(len(part)) for part in parts.values()])
    has_interval = (places < WITH_INTERVALS) & np.isin(effects, scenarios.r2)
    return effects, np.vstack([*parts.values()]), has_interval
