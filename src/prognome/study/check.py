"""Say what a study holds and what running it will cost, without fitting anything."""

import warnings
from dataclasses import dataclass
from time import monotonic

import pandas as pd
from sklearn.base import clone

from prognome.claims.evaluate import claims_of
from prognome.engine.footprint import Footprint
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner
from prognome.errors import DataWarning
from prognome.imputers.miss_forest import MissForest
from prognome.study.clusters import check_cluster
from prognome.study.cost import Cost, estimate, estimate_simulation
from prognome.study.load import Study
from prognome.study.rehearsal import first_work
from prognome.tables.people import people_table
from prognome.targets.filling import fill
from prognome.text.notes import Note

# What was computed from BOLD runs is kept, so reading them again takes only seconds.
_FROM_CACHE = 10.0


@dataclass(frozen=True, eq=False)
class Findings:
    """Who was found, which scores they lack, and the cost of each command that suits the study."""

    problem: Problem
    people: list[pd.DataFrame]  # for each outcome
    scores: pd.DataFrame
    tallies: list[Note]  # of any classes and events
    cost: Cost | None
    simulation_cost: Cost | None


def check_study(study: Study, runner: Runner, began: float | None = None) -> Findings:
    """Make every check that ``run`` would and, given a ``[simulation]`` section, ``simulate``.

    They will spend as long on starting, reading and checking as has passed since this ``began``.
    """
    file, plan = study.file, study.plan
    simulates = "simulation" in file.model_fields_set
    claims = (
        claims_of(study.questions(), study.dataset) if file.has_features or not simulates else []
    )
    problems = [each.problem for each in claims]
    problems = problems or [Problem.of({}, study.dataset, plan.target, plan.imputers, plan.design)]
    problem = problems[0]
    preparing, simulation_cost = monotonic() - began if began else 0.0, None
    if any(section.bold for section in file.brain.values()):
        preparing = min(preparing, _FROM_CACHE)
    if simulates:
        simulation_cost = estimate_simulation(*first_work(study.simulate), runner, preparing)
    for each in problems:
        _check_imputers(each)
    if file.cluster:
        check_cluster(file.cluster, Footprint.of(problem))
    scores = pd.DataFrame({name: s for each in problems for name, s in _scores(each).items()})
    # The numbers that stand for several classes have no order.
    unordered = [p.target.label for p in problems if p.target.codes and p.target.family.outputs[1:]]
    ordered = scores.drop(columns=unordered).reindex(columns=scores.columns)
    summary = {
        "score": scores.columns,
        "observed": scores.count(),
        "missing": scores.isna().sum(),
        "lowest": ordered.min(),
        "highest": ordered.max(),
    }
    cost = estimate(claims, runner, preparing) if claims else None
    people = list(map(people_table, problems))
    tallies = [Note.of(*said) for p in problems if (said := p.target.tally(p.battery))]
    return Findings(problem, people, pd.DataFrame(summary), tallies, cost, simulation_cost)


def _scores(problem: Problem) -> pd.DataFrame:
    table, target = problem.dataset.table, problem.target
    if target.codes:
        return pd.DataFrame({target.label: target.values(problem.battery)}, table.index)
    return table[list(target.measures)]


def _check_imputers(problem: Problem) -> None:
    """Let missForest grow one tree, since only a table can show that 'categorical' is mistyped."""
    for imputer in problem.imputers.values():
        if isinstance(imputer, MissForest) and imputer.categorical:
            quick = clone(imputer).set_params(n_estimators=1, max_iter=1)
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                fill(problem.battery, problem.target.battery_names, quick)
