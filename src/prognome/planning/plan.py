"""The front door of planning."""

import time
from dataclasses import dataclass, field, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.roles import inherit
from prognome.engine.runner import Progress, Runner, Stage
from prognome.errors import InputError
from prognome.models.linear.stacked_ridge import StackedRidge
from prognome.planning import wording
from prognome.planning.pilot import Pilot
from prognome.planning.planting import Planting
from prognome.planning.power import over_cohorts, simulate_cohort
from prognome.planning.scenarios import Scenarios
from prognome.planning.trials import TrialPlanting
from prognome.results.origin import Origin
from prognome.targets.base import Target
from prognome.text.notes import Note

_COLUMNS = [
    "n",
    "r2",
    "power",
    "expected_r2",
    "interval_width",
    "power_error",
    "n_analysed",
    "scans",
]


@dataclass(frozen=True, eq=False)
class PowerPlan:
    """The results of :func:`plan`.

    Attributes
    ----------
    plan : DataFrame
        A row for each ``n`` and ``r2``, as in ``plan.tsv``.
    findings, cautions : tuple of str
        How many people each effect needs, and what limits that answer.
    paragraph : list of str
        The sentences of a paragraph for a grant.
    notes : tuple of str
    scenarios : Scenarios
    n_pilot, seed : int
    origin : Origin
        The title, the input files and the versions of the software, for the report.
    """

    plan: pd.DataFrame
    findings: tuple[Note | str, ...]
    cautions: tuple[Note | str, ...]
    paragraph: list[Note | str]
    notes: tuple[Note | str, ...]
    scenarios: Scenarios
    n_pilot: int
    seed: int
    origin: Origin = field(default_factory=Origin, repr=False, kw_only=True)


def plan(
    pilot: Dataset,
    scenarios: Scenarios,
    *,
    target: Target | None = None,
    design: Design | None = None,
    model: StackedRidge | None = None,
    runner: Runner | None = None,
) -> PowerPlan:
    """Estimate the power and accuracy of future studies, from simulated outcomes.

    Cohorts up to the pilot's size are its own people. Larger ones come from a model of their scans.

    Parameters
    ----------
    pilot : Dataset
        Scans like those of the future study. Their outcomes, if they have any, are never read.
    scenarios : Scenarios
    target : Target, optional
        Only its kind matters: a ``ChangeTarget`` gets a simulated baseline score.
    design : Design, optional
        The future study's folds, repeats, confounds, site and predictors. With an ``arm``, the plan
        is for the test of who benefits. Arms are simulated, so the pilot needs none.
    model : StackedRidge, optional
    runner : Runner, optional

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 50)) + rng.normal(size=(40, 50))
    >>> design = Design(folds=3, repeats=1, intervals=False)
    >>> scenarios = Scenarios(n=[20, 100], r2=[0.3], cohorts=1)
    >>> found = plan(Dataset(X, pd.DataFrame(index=range(40))), scenarios, design=design)
    >>> (found.plan["power"] > 0.8).tolist()
    [False, True]
    """
    pilot, design = inherit(pilot, design, [target.measures[: target.n_parts]] if target else [])
    model = model or StackedRidge()
    if not isinstance(model, StackedRidge):
        raise InputError("A plan can be made only for the model 'ridge', which is StackedRidge.")
    if target and target.adjusts_for_baseline and len(design.predictors) > 1:
        # Every model holds it constant, so it must not count among the predictors that are tested.
        others = [name for name in design.predictors if name != target.baseline]
        design = replace(design, predictors=others)
    planting = _planting(target, design, scenarios)
    # More threads would round differently, and a stopped plan could then not go on.
    with threadpool_limits(1):
        people = Pilot.of(pilot, replace(design, arm=None, control=None, treatment=None), model)
        people.require_reach(scenarios.analysed(scenarios.n[-1]))
        table = _simulate(people, planting, scenarios, runner or Runner())
    return PowerPlan(
        table,
        tuple(wording.findings(table)),
        tuple(wording.cautions(table, people, planting)),
        list(wording.paragraph(table, people, planting, scenarios)),
        tuple(wording.notes(table, people, planting)),
        scenarios,
        people.size,
        design.seed,
    )


def _planting(target: Target | None, design: Design, scenarios: Scenarios) -> Planting:
    if target and target.codes and not scenarios.prevalence:
        raise InputError(
            f"The outcome '{target.label}' has two classes, and power depends on their sizes. Give "
            "the share of people whom you expect in the positive class, as in --prevalence 0.4. If "
            "the outcome is a quantity, list it under 'quantities'."
        )
    baseline = False, False
    if target and target.baseline not in (None, *design.confounds, *design.predictors):
        baseline = True, target.adjusts_for_baseline
    if design.arm:
        return TrialPlanting(scenarios.prevalence, *baseline, scenarios.treated)
    if scenarios.treated != 0.5:
        raise InputError("'treated' is given, but the study has no arms. Name 'arm' and 'control'.")
    return Planting(scenarios.prevalence, *baseline)


def _simulate(
    pilot: Pilot, planting: Planting, scenarios: Scenarios, runner: Runner
) -> pd.DataFrame:
    """Run a cohort at a time, since each has features of its own."""
    progress, count = runner.progress, scenarios.cohorts
    quiet = replace(runner, progress=_OnlyStalls(progress))
    stages = {
        n: Stage(f"Studies of {n:,} people", count, iter(()), count, "cohorts") for n in scenarios.n
    }
    found: dict[int, list[pd.DataFrame]] = {n: [] for n in scenarios.n}
    progress.begin(list(stages.values()))
    try:
        for number in range(count):
            start = time.perf_counter()
            for n, stage in stages.items():
                cohort = pilot.cohort(scenarios.analysed(n), number, planting)
                found[n].append(simulate_cohort(cohort, planting, scenarios, quiet))
                progress.advance(stage)
            # After every round, since those that an earlier run finished take no time.
            progress.expect((time.perf_counter() - start) * (count - number - 1))
    finally:
        progress.end()
    table = pd.concat([over_cohorts(each).assign(n=n) for n, each in found.items()])
    table["n_analysed"] = table["n"].map(scenarios.analysed)
    table["scans"] = ["pilot" if n <= pilot.size else "modelled" for n in table["n_analysed"]]
    return table[_COLUMNS].reset_index(drop=True)


class _OnlyStalls(Progress):
    def __init__(self, listener: Progress) -> None:
        self._listener = listener

    def stall(self, reason: str) -> None:
        self._listener.stall(reason)
