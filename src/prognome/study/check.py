"""Say what a study holds and what running it will cost, without fitting anything."""

from dataclasses import dataclass

import pandas as pd

from prognome.evaluation.folds import check_folds
from prognome.evaluation.problem import Problem
from prognome.evaluation.result_tables import people_table
from prognome.evaluation.runner import Runner
from prognome.evaluation.subgroups import study_levels
from prognome.study.cost import Cost, estimate
from prognome.study.load import Study


@dataclass(frozen=True, eq=False)
class Findings:
    """Who was found, which scores they lack, and the cost of a run; None without images."""

    problem: Problem
    roles: pd.DataFrame
    scores: pd.DataFrame
    cost: Cost | None


def check_study(study: Study, runner: Runner) -> Findings:
    """Run every check that ``run`` would."""
    plan = study.plan
    problem = Problem.of(plan.models, study.dataset, plan.target, plan.imputers, plan.design)
    check_folds(problem)
    study_levels(problem)
    roles = people_table(problem)["role"].value_counts(sort=False).rename("people").reset_index()
    scores = problem.dataset.table[list(plan.target.measures)]
    if problem.has_classes:
        scores = pd.DataFrame(problem.battery, columns=[problem.target.label])
    summary = {
        "score": scores.columns,
        "observed": scores.count(),
        "missing": scores.isna().sum(),
        "lowest": scores.min(),
        "highest": scores.max(),
    }
    cost = estimate(problem, runner) if study.file.brain else None
    return Findings(problem, roles, pd.DataFrame(summary), cost)
