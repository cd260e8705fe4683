"""The front door of the simulation."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from prognome.claims.evaluate import named
from prognome.claims.prognosis.methods import fitting
from prognome.data.dataset import Dataset, describe_features
from prognome.data.overview import Overview, Summarised
from prognome.engine.design import Design
from prognome.engine.folds import check_folds
from prognome.engine.problem import MIN_TESTED, Estimators, Imputers, Problem
from prognome.engine.roles import inherit
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed, suggestion
from prognome.imputers.catalogue import IMPUTERS, describe_imputer
from prognome.results.origin import Origin
from prognome.simulation import summary
from prognome.simulation.experiment import FULL, Experiment
from prognome.simulation.missingness import LATENT, Missingness
from prognome.simulation.summary import outcome_phrase, recommend
from prognome.targets.base import Target
from prognome.targets.codes import refuse_categories, refuse_possible_codes
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import MeasureTarget
from prognome.text.notes import Note
from prognome.version import SOFTWARE

CAVEAT = Note("simulation_caveat")


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Summarised):
    """The results of :func:`simulate`. Each table is also a file of ``prognome simulate``.

    Attributes
    ----------
    recommendations : tuple of str
    by_rate, over_rates, trials : DataFrame
    notes : tuple of str
    methods : list of str
        The sentences of a methods section.
    missingness : Missingness
    n_people : int
        The number of people who have every score.
    seed : int
    origin : Origin
        The title, the input files and the versions of the software, for the report.
    """

    recommendations: tuple[Note | str, ...]
    by_rate: pd.DataFrame
    over_rates: pd.DataFrame
    trials: pd.DataFrame
    notes: tuple[Note | str, ...]
    methods: list[Note | str]
    missingness: Missingness
    n_people: int
    seed: int
    origin: Origin = field(default_factory=Origin, repr=False, kw_only=True)

    def overview(self) -> Overview:
        """Show the recommendations."""
        heading = f"Simulation of missing scores in {self.n_people:,} people"
        tables = ["over_rates", "by_rate", "trials", "notes"]
        return Overview(heading, list(self.recommendations), attributes=tables)


def simulate(
    models: BaseEstimator | Estimators,
    dataset: Dataset,
    target: Target,
    *,
    missingness: Missingness | None = None,
    imputers: Imputers = None,
    design: Design | None = None,
    runner: Runner | None = None,
) -> Simulation:
    """Hide some scores of the people who have them all, and compare the imputers.

    All imputers see the same hidden scores and folds. ``full``, with nothing hidden, is scored
    on the same test people.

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
        Its folds, group, confounds and seed are used. Any role that it does not state is taken from
        the dataset's ``roles``.
    runner : Runner, optional
    """
    settings, target = missingness or Missingness(), target.without_criteria()
    if not target.can_be_imputed:
        raise InputError(
            "A class or a time to an event is never imputed, so there is nothing to simulate."
        )
    dataset, design = inherit(dataset, design, [target.own_columns], target.measures)
    targets = _targets(target, settings)
    refuse_categories([target, *targets.values()], dataset, design.categories)
    refuse_possible_codes([target, *targets.values()], dataset, design.quantities)
    incomplete = np.isnan(target.battery(dataset)).any(axis=1)
    if (count := (~incomplete).sum()) < 2 * MIN_TESTED:
        raise InputError(
            f"A simulation needs at least {2 * MIN_TESTED} people who have all of "
            f"{listed(target.measures)}, and this study has {count}. Name fewer scores."
        )
    leaving = {"some scores are already missing": incomplete}
    if "mar" in settings.mechanisms and settings.by:
        leaving[f"no '{settings.by}'"] = dataset.column(settings.by).isna().to_numpy()
    imputers = list(IMPUTERS) if imputers is None else imputers
    if FULL in imputers:
        raise InputError(f"'{FULL}' stands for nothing hidden, and is always run.")
    base = Problem.of(named(models), dataset, target, imputers, design, leaving)
    check_folds(base)
    experiments = [
        Experiment(name, _with_target(base, each), each.battery(dataset), settings, mechanism)
        for name, each in targets.items()
        for mechanism in settings.mechanisms
    ]
    (runner or Runner()).run([experiment.stage for experiment in experiments], base)
    trials = pd.concat([experiment.table() for experiment in experiments], ignore_index=True)
    paired = summary.with_differences(trials)
    by_rate = summary.by_rate(paired)
    return Simulation(
        recommendations=tuple(recommend(trials)),
        by_rate=by_rate,
        over_rates=summary.over_rates(paired),
        trials=trials,
        notes=(*base.notes(), CAVEAT),
        methods=_methods(base, settings, by_rate),
        missingness=settings,
        n_people=len(base.battery),
        seed=base.design.seed,
    )


def _methods(problem: Problem, settings: Missingness, by_rate: pd.DataFrame) -> list[str]:
    rates = [f"{100 * rate:.3g}%" for rate in sorted(by_rate["rate"].unique())]
    outcomes = list(map(outcome_phrase, by_rate["target"].unique()))
    imputers = list(map(describe_imputer, problem.imputers.values()))
    ways = list(map(settings.describe, settings.mechanisms))
    sentences: list[str] = [
        Note.of(
            Note("simulated_in", n=len(problem.battery), scores=problem.target.measures),
            Note("scores_hidden", ways=ways, rates=rates, trials=settings.trials_per_rate),
        ),
        Note("imputers_compared", outcomes=outcomes, imputers=imputers),
    ]
    if problem.models:
        images = describe_features(problem.dataset.spaces, problem.dataset.X.shape[1])
        sentences.append(Note("simulation_features", features=images))
        sentences += fitting(problem, settings.repeats)
    if settings.trials > 1:
        sentences.append(Note("intervals_over_trials"))
    return [*sentences, Note("simulation_software", software=SOFTWARE, seed=problem.design.seed)]


def _targets(target: Target, settings: Missingness) -> dict[str, Target]:
    """Return the study's target, or each of the named ones with the rest as auxiliaries."""
    if not settings.targets:
        return {LATENT if target.is_latent else target.label: target}
    if not isinstance(target, MeasureTarget | LatentTarget):
        raise InputError("'targets' needs a battery: a 'measure' with auxiliaries, or 'latent'.")
    battery = target.measures
    targets: dict[str, Target] = {}
    for name in settings.targets:
        if name in battery:
            others = [other for other in battery if other != name]
            targets[name] = MeasureTarget(name, others)
        elif name == LATENT:
            targets[name] = target if target.is_latent else LatentTarget(battery)
        else:
            hint = suggestion(name, [*battery, LATENT])
            raise InputError(f"'targets' names '{name}', which is not in the battery. {hint}")
    return targets


def _with_target(problem: Problem, target: Target) -> Problem:
    settled = target.settled(problem.dataset, target.measures)
    return replace(problem, target=settled, battery=target.battery(problem.dataset))
