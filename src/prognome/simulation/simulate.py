"""The front door of the simulation."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.folds import check_folds
from prognome.engine.problem import MIN_TESTED, Imputers, Models, Problem
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed, suggestion
from prognome.imputers.catalogue import IMPUTERS
from prognome.inference.evaluate import named
from prognome.simulation import summary
from prognome.simulation.experiment import Experiment
from prognome.simulation.missingness import LATENT, Missingness
from prognome.simulation.recommendation import recommend
from prognome.simulation.trial import FULL
from prognome.targets.base import Target
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import MeasureTarget

CAVEAT = (
    "Intervals cover the choice of holes and folds in this cohort. They do not cover the choice "
    "of people."
)


@dataclass(frozen=True, eq=False)
class Simulation:
    """The results of :func:`simulate`. Each table is also a file of ``prognome simulate``.

    Attributes
    ----------
    recommendations : tuple of str
    by_rate, over_rates, trials : DataFrame
    notes : tuple of str
    problem : Problem
    missingness : Missingness
        The data and settings as they were used.
    """

    recommendations: tuple[str, ...]
    by_rate: pd.DataFrame
    over_rates: pd.DataFrame
    trials: pd.DataFrame
    notes: tuple[str, ...]
    problem: Problem
    missingness: Missingness

    @property
    def n_people(self) -> int:
        """The number of people with whole batteries."""
        return len(self.problem.battery)


def simulate(
    models: BaseEstimator | Models,
    dataset: Dataset,
    target: Target,
    *,
    missingness: Missingness | None = None,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Simulation:
    """Hide scores of the people whose batteries are whole, and compare the imputers.

    All imputers see the same holes and folds. ``full``, with nothing hidden, is scored on the same
    test people.

    Parameters
    ----------
    models : regressor, or mapping of name to regressor
        With an empty mapping, only the imputation error is measured.
    dataset : Dataset
    target : MeasureTarget, LatentTarget or ChangeTarget
    missingness : Missingness, optional
    imputers : list of str, or mapping of name to imputer, optional
        By default all four.
    design : Design, optional
        Its folds, group, confounds and seed are used.
    runner : Runner, optional
    """
    settings = missingness or Missingness()
    if isinstance(target, ClassTarget):
        raise InputError("A class is never imputed, so there is nothing to simulate.")
    gapped = np.isnan(target.battery(dataset)).any(axis=1)
    if (~gapped).sum() < 2 * MIN_TESTED:
        raise InputError(
            f"A simulation starts from whole batteries, and only {(~gapped).sum()} people have all "
            f"of {listed(target.measures)}."
        )
    leaving = {"the battery already has gaps": gapped}
    if "mar" in settings.mechanisms and settings.by:
        leaving[f"no '{settings.by}'"] = dataset.column(settings.by).isna().to_numpy()
    imputers = list(IMPUTERS) if imputers is None else imputers
    if FULL in imputers:
        raise InputError(f"'{FULL}' stands for nothing hidden, and is always run.")
    base = Problem.of(named(models), dataset, target, imputers, design or Design(), leaving)
    check_folds(base)
    experiments = [
        Experiment(name, _with_target(base, each), each.battery(dataset), settings, mechanism)
        for name, each in _targets(target, settings).items()
        for mechanism in settings.mechanisms
    ]
    (runner or Runner()).run([experiment.stage for experiment in experiments], base)
    trials = pd.concat([experiment.table() for experiment in experiments], ignore_index=True)
    paired = summary.with_differences(trials)
    return Simulation(
        recommendations=tuple(recommend(trials)),
        by_rate=summary.by_rate(paired),
        over_rates=summary.over_rates(paired),
        trials=trials,
        notes=(*base.notes(), CAVEAT),
        problem=base,
        missingness=settings,
    )


def _targets(target: Target, settings: Missingness) -> dict[str, Target]:
    """Return the study's target, or each of the named ones with the rest as auxiliaries."""
    if not settings.targets:
        return {LATENT if isinstance(target, LatentTarget) else target.label: target}
    if not isinstance(target, MeasureTarget | LatentTarget):
        raise InputError("'targets' needs a battery: a 'measure' with auxiliaries, or 'latent'.")
    battery = target.measures
    targets: dict[str, Target] = {}
    for name in settings.targets:
        if name in battery:
            others = [other for other in battery if other != name]
            targets[name] = MeasureTarget(name, others)
        elif name == LATENT:
            targets[name] = target if isinstance(target, LatentTarget) else LatentTarget(battery)
        else:
            hint = suggestion(name, [*battery, LATENT])
            raise InputError(f"'targets' names '{name}', which is not in the battery. {hint}")
    return targets


def _with_target(problem: Problem, target: Target) -> Problem:
    if isinstance(target, LatentTarget):  # trials give the paper's scoring beside the common one
        target = replace(target, scoring="common")
    battery = target.battery(problem.dataset)
    return replace(problem, target=target.oriented(battery), battery=battery)
