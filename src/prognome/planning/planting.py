"""Simulated outcomes of a stated strength, and what counts as finding one."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.stats import norm, rankdata

from prognome.covariates.model import CovariateModel
from prognome.engine.design import Design
from prognome.engine.problem import Problem
from prognome.planning.scans import scaled
from prognome.planning.studies import Analyses, Studies
from prognome.targets.base import Target
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.measure import MeasureTarget

OUTCOME, SIMULATED_BASELINE = "simulated outcome", "simulated baseline"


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

    def explain(self, features: str) -> str:
        """Say what r2 is."""
        return (
            f"the share of the variance of {self.scored} that is explained by a weighted sum of "
            f"the {features}"
        )

    @property
    def scored(self) -> str:
        """What the signal is part of."""
        return "a score underlying the two classes" if self.prevalence else "the outcome"

    def describe(self) -> list[str]:
        """Say what a study must show to count toward the power."""
        return [
            "A study counted as a success if its cross-validated R² was positive, exceeded that of "
            "every reference model, and had p ≤ 0.05 in a permutation test."
        ]
