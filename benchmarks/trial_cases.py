"""Simulated trials in which the images tell nothing of who benefits, and the same where they do."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from prognome import Dataset, Design, RidgeCPM, Runner, StackedRidge
from prognome.claims.benefit.claim import Benefit
from prognome.engine.problem import Problem, problem_of_predictors
from prognome.seeds import stream
from prognome.targets.catalogue import target_of_column

N_FEATURES = 60
# With 19 draws, p <= .05 means that the real trial beat them all. Skewed noise has real extremes.
QUICK = Design(folds=5, repeats=1, permutations=19, arm="arm", control=0, accept_extremes=["y"])
# The usual test regresses held-out observed on predicted benefit, as if folds were independent.
ON_NOISE = ["p ≤ .05 on noise", "The usual test", "Average effect covered"]
WITH_SIGNAL = ["With signal", "Slope covered", "Gain covered"]


@dataclass(frozen=True)
class Case:
    """A kind of trial. Sizes are in SDs of the control arm's noise.

    Ten features carry a trait that is only prognostic, ten a trait that sets the benefit if there
    is signal, and ten the predictor ``age``.
    """

    n: int
    effect: float = 0.5
    prognosis: float = 0.0
    share: float = 0.5
    treated_noise: float = 1.0
    # The SD of the benefit that the images carry, with signal; and of that which age carries.
    signal: float = 1.5
    by_age: float = 0.0
    is_skewed: bool = False
    has_classes: bool = False
    has_sites: bool = False
    has_families: bool = False
    has_images: bool = True

    @property
    def design(self) -> Design:
        """Declare what the trial has."""
        return replace(
            QUICK,
            predictors=["age"] if self.by_age else [] if self.has_images else ["score"],
            site="site" if self.has_sites else None,
            group="family" if self.has_families else None,
        )

    def draw(self, generator: np.random.Generator, *, signal: bool) -> Dataset:
        """Draw a trial. Its table also holds each person's true ``benefit``."""
        n, family = self.n, np.arange(self.n) // (2 if self.has_families else 1)
        site = np.arange(n) * (4 if self.has_sites else 1) // n

        def alike(values: np.ndarray) -> np.ndarray:
            return 0.8 * values[family] + 0.6 * values[::-1] if self.has_families else values

        outlook, trait, age, noise = map(alike, generator.normal(size=(4, n)))
        X = alike(generator.normal(size=(n, N_FEATURES)))
        X[:, :30] += np.repeat([outlook, trait, age], 10, axis=0).T
        benefit = self.effect + signal * self.signal * trait + self.by_age * age
        shares, level = np.full(n, self.share), self.prognosis * outlook
        if self.has_sites:  # they differ in scanner, outcome, benefit and allocation
            X += generator.normal(size=(4, N_FEATURES))[site]
            level, benefit = (each + generator.normal(size=4)[site] for each in (level, benefit))
            shares = np.array([0.25, 0.5, 0.5, 0.75])[site]
        arm = (stats.rankdata(generator.random(n)) / n)[family] <= shares
        noise = np.expm1(0.7 * noise) - 0.28 if self.is_skewed else noise
        y = level + arm * benefit + noise * np.where(arm, self.treated_noise, 1)
        if self.has_classes:  # without signal, the difference in probability is constant
            chance, benefit = 0.35 + 0.3 * np.tanh(level) * (not signal), 0.3 * np.tanh(benefit)
            benefit *= 1 + signal
            treated = np.clip(chance + benefit, 0, 1)
            y, benefit = generator.random(n) < np.where(arm, treated, chance), treated - chance
        columns = {"y": 1.0 * y, "arm": 1 * arm, "benefit": benefit}
        if not self.has_images:  # one score shows both traits
            X, columns["score"] = X[:, :0], outlook + trait
        return Dataset(X, pd.DataFrame(columns | {"age": age, "site": site, "family": family}))


CASES = {
    "A large constant effect": Case(60, effect=3, signal=2),
    "A brain that is only prognostic": Case(100, prognosis=2),
    "Unequal arms, 1 to 3": Case(120, effect=1, prognosis=1, share=0.25),
    "Unequal variances, 1 to 9": Case(200, treated_noise=3, signal=2),
    "All four at once, with skewed noise": Case(
        80, effect=3, prognosis=2, share=0.3, treated_noise=3, signal=5, is_skewed=True
    ),
    "Benefit differs with a predictor that the brain shows": Case(100, prognosis=1, by_age=2),
    "Sites differ in benefit and in allocation": Case(120, prognosis=1, has_sites=True, signal=2),
    "Pairs of siblings are allocated together": Case(100, prognosis=1, has_families=True, signal=2),
    "Two classes, with unequal arms": Case(150, prognosis=1, share=0.33, has_classes=True),
    "One predictor and no images, with unequal arms and variances": Case(
        72, prognosis=1, share=0.65, treated_noise=2, signal=3, has_images=False
    ),
}


def analysed(dataset: Dataset, design: Design, *, ridge: bool = True) -> Benefit:
    """Run the part of an evaluation that concerns benefit, and spare the rest."""
    models = {"model": StackedRidge() if ridge else RidgeCPM(cv=3)}
    build = Problem.of if dataset.X.shape[1] else problem_of_predictors
    problem = build(models, dataset, target_of_column("y", dataset, ()), None, design)
    trial = Benefit(problem)
    Runner(1).run(trial.stages, problem)
    return trial


def outcomes(name: str, number: int, *, ridge: bool, signal: bool = False) -> list[bool]:
    """Analyse one trial, and return the answers to ``ON_NOISE`` or to ``WITH_SIGNAL``."""
    case = CASES[name]
    dataset = case.draw(stream(number, name), signal=signal)
    trial = analysed(dataset, replace(case.design, seed=number), ridge=ridge)
    rows, truth = trial.effects().set_index("quantity"), dataset.table["benefit"].to_numpy()
    # What the same predictions would score, were each person's benefit known.
    known = replace(trial.benefits, observed=truth[None])
    contest = "model", known.problem.references.covariate_model

    def covers(quantity: str, value: float) -> bool:
        return bool(
            rows.low[quantity] <= value <= rows.high[quantity] or rows.value[quantity] == value
        )

    rejects = bool(rows.p["benefit_slope"] <= 0.05)
    if signal:
        slope, gain = known.slope(contest).value, known.gain("model").value
        return [rejects, covers("benefit_slope", slope), covers("gain", gain)]
    usual = bool(trial.benefits.sums(contest).statistic.item() > stats.norm.ppf(0.95))
    return [rejects, usual, covers("average_effect", truth.mean())]
