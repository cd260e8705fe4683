"""Trials whose arms differ in their scans, and differences in benefit that are barely found."""

import numpy as np
import pandas as pd
from plain_tests import f_test
from scipy import special, stats

from prognome import (
    ClassTarget,
    Dataset,
    Design,
    Evaluation,
    InputError,
    MeasureTarget,
    Runner,
    StackedRidge,
    evaluate,
)
from prognome.seeds import stream
from prognome.targets.base import Target

SCORE = MeasureTarget("y", better="higher")
GROSSLY, SLIGHTLY = "Arms differ in their scans", "Arms differ slightly in their scans"
WEAK_BENEFIT = "Benefit differs weakly in a trial"
RARE_EVENT = "A trial's average effect on a rare event, with unequal arms"


def run(
    X: np.ndarray,
    y: np.ndarray,
    arm: np.ndarray,
    permutations: int,
    seed: int,
    target: Target = SCORE,
) -> Evaluation:
    quick = {"folds": 5, "repeats": 1, "intervals": False, "learning_curve": False}
    design = Design(arm="arm", control=0, permutations=permutations, seed=seed, **quick)
    people = Dataset(X, pd.DataFrame({"y": y, "arm": arm}))
    return evaluate(StackedRidge(), people, target, design=design, runner=Runner(1))


def unlike_arms(title: str, pull: float, number: int, signal: bool) -> tuple[bool, bool]:
    """Tell whether one arm is called the better.

    Without an effect, a prognostic trait raises the log odds of treatment by ``pull`` per SD. With
    one, allocation is random.
    """
    generator = stream(number, title)
    trait, X = generator.normal(size=200), generator.normal(size=(200, 40))
    X[:, :10] += 0.7 * trait[:, None]
    arm = 1 * (generator.random(200) < special.expit(pull * trait * (not signal)))
    y = 0.8 * trait + 0.4 * signal * arm + generator.normal(size=200)
    remarks = " ".join(run(X, y, arm, 0, number).verdict.remarks)
    return "is the better arm" in remarks, f_test(arm[:, None], y, X)


def grossly_unlike(number: int, signal: bool) -> tuple[bool, bool]:
    """ANCOVA on all 40 features."""
    return unlike_arms(GROSSLY, 1.0, number, signal)


def slightly_unlike(number: int, signal: bool) -> tuple[bool, bool]:
    """ANCOVA on all 40 features."""
    return unlike_arms(SLIGHTLY, 0.4, number, signal)


def weak_benefit(number: int, signal: bool) -> tuple[bool, bool]:
    """An F test of the arm's interactions with all five features.

    The claim is a supported verdict whose interval leaves out zero.
    """
    generator = stream(number, WEAK_BENEFIT)
    X, arm = generator.normal(size=(150, 5)), generator.permutation(150) % 2
    benefit = 0.3 + 0.55 * signal * X @ [1, -1, 1, -1, 1] / 5**0.5
    y = X.sum(axis=1) / 5**0.5 + (arm - 0.5) * benefit + generator.normal(size=150)
    result = run(X, y, arm, 39, number)
    low = result.effects.set_index("quantity").low["benefit_slope"]
    claimed = result.verdict.finding == "supported" and low > 0
    return bool(claimed), f_test(X * arm[:, None], y, X, arm)


def rare_event(number: int, signal: bool) -> tuple[bool, bool]:
    """Fisher's exact test."""
    generator = stream(number, RARE_EVENT)
    arm = 1 * (generator.permutation(160) % 4 > 0)
    y = 1 * (generator.random(160) < 0.05 + 0.16 * signal * arm)
    try:
        effects = run(generator.normal(size=(160, 5)), y, arm, 0, number, ClassTarget("y")).effects
    except InputError:  # too few events
        return False, False
    plain = stats.fisher_exact(pd.crosstab(arm, y)).pvalue
    return effects.set_index("quantity").p["average_effect"] <= 0.05, plain <= 0.05


CASES = {
    RARE_EVENT: rare_event,
    GROSSLY: grossly_unlike,
    SLIGHTLY: slightly_unlike,
    WEAK_BENEFIT: weak_benefit,
}
