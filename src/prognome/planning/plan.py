"""The front door of planning: run every scenario, and say what was found and assumed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from prognome.data.dataset import Dataset, describe_features
from prognome.engine.design import Design
from prognome.engine.roles import inherit
from prognome.engine.runner import Progress, Runner, Stage
from prognome.errors import InputError
from prognome.families.base import Work
from prognome.inference.intervals import MIN_UNITS
from prognome.models.linear.stacked_ridge import StackedRidge
from prognome.planning.pilot import Pilot
from prognome.planning.scenarios import Scenarios
from prognome.planning.studies import STUDIES, Planting, over_cohorts, simulate_cohort
from prognome.planning.trials import with_any_arms
from prognome.results.origin import Origin
from prognome.targets.base import Target
from prognome.text.notes import Note
from prognome.version import SOFTWARE

WANTED_POWER, NEARLY_SURE = 0.8, 0.99
# Below this, benchmarks/planning.py finds that the luck of the pilot matters.
SMALL_PILOT = 50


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
    pilot, design = inherit(pilot, design, [target.own_columns] if target else [])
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
        tuple(findings(table)),
        tuple(_cautions(table, people, planting)),
        list(_paragraph(table, people, planting, scenarios)),
        tuple(_notes(table, people, planting)),
        scenarios,
        people.size,
        design.seed,
    )


def _planting(target: Target | None, design: Design, scenarios: Scenarios) -> Planting:
    if target:
        target.family.require(Work.PLAN, target.label)
    if target and target.needs_prevalence and not scenarios.prevalence:
        raise InputError(
            f"The outcome '{target.label}' has two classes, and power depends on their sizes. Give "
            "the share of people whom you expect in the positive class, as in --prevalence 0.4. If "
            "the outcome is a quantity, list it under 'quantities'."
        )
    baseline = False, False
    if target and target.baseline not in (None, *design.confounds, *design.predictors):
        baseline = True, target.adjusts_for_baseline
    return with_any_arms(Planting(scenarios.prevalence, *baseline), design, scenarios.treated)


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
    figures = ["power", "expected_r2", "interval_width", "power_error"]
    return table[["n", "r2", *figures, "n_analysed", "scans"]].reset_index(drop=True)


class _OnlyStalls(Progress):
    def __init__(self, listener: Progress) -> None:
        self._listener = listener

    def stall(self, reason: str) -> None:
        self._listener.stall(reason)


def findings(table: pd.DataFrame) -> Iterator[str]:
    """Name, for each effect, the smallest of the sizes that has enough power."""
    if not table["r2"].any():
        yield Note("only_no_effect")
    for row in smallest_sizes(table):
        code = "enough_power" if row.power >= WANTED_POWER else "too_little_power"
        yield Note(code, r2=row.r2, n=row.n, power=power_text(row.power), wanted=WANTED_POWER)


def _cautions(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """Say what the effect size means, and how far to trust the plan."""
    yield Note("effect_size_means", meaning=_effect_size(pilot, planting))
    yield Note("effect_size_source")
    if _is_modelled(table) and pilot.size < SMALL_PILOT:
        yield Note("small_pilot", n=pilot.size)


def _paragraph(
    table: pd.DataFrame, pilot: Pilot, planting: Planting, scenarios: Scenarios
) -> Iterator[str]:
    """Write the sentences for a grant."""
    dataset, record = pilot.problem.dataset, pilot.problem.words.record
    features = describe_features(dataset.spaces, dataset.X.shape[1])
    yield Note("power_simulated", software=SOFTWARE, record=record, n=pilot.size, features=features)
    if _is_modelled(table):
        yield Note("scans_modelled", n=pilot.size)
    yield Note("effect_size_defined", meaning=_effect_size(pilot, planting))
    yield from _assumptions(pilot, planting, scenarios)
    yield Note("studies_analysed", count=scenarios.cohorts * STUDIES, scheme=_scheme(pilot))
    yield from planting.describe()
    yield Note("plan_null")
    for row in smallest_sizes(table):
        error = row.power_error if row.power < NEARLY_SURE else None
        width = row.interval_width if pd.notna(row.interval_width) else None
        power = power_text(row.power)
        yield Note(
            "planned_size", row=row, power=power, error=error, width=width, planting=planting
        )


def _notes(table: pd.DataFrame, pilot: Pilot, planting: Planting) -> Iterator[str]:
    """List what was left out or filled in the pilot, and why any width is lacking."""
    yield from pilot.problem.notes()
    if table["interval_width"].notna().any():
        yield Note("plan_widths", planting=planting)
    if pilot.design.intervals and table["interval_width"].isna().any():
        yield Note("plan_without_widths", fewest=MIN_UNITS)


def _assumptions(pilot: Pilot, planting: Planting, scenarios: Scenarios) -> Iterator[str]:
    references = pilot.problem.references
    covariates = list(dict.fromkeys(name for each in references.columns.values() for name in each))
    yield Note("like_the_pilot")
    if covariates := covariates + (["the baseline score"] if planting.has_baseline else []):
        yield Note("signal_unrelated", covariates=covariates)
    if references.sites:
        yield from map(Note, planting.on_sites)
    if pilot.group:
        yield Note("one_per_group", group=pilot.group)
    if scenarios.prevalence:
        yield Note("planned_classes", share=scenarios.prevalence, is_skill=planting.r2_is_skill)
    if scenarios.outcomes > 1:
        yield Note("planned_outcomes", count=scenarios.outcomes)
    percent = 100 * scenarios.dropout
    yield Note("dropout_share" if percent else "no_dropout", percent=percent)


def smallest_sizes(table: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield, for each effect, the first row with enough power, or else the last."""
    for _, rows in table[table["r2"] > 0].groupby("r2"):
        enough = rows[rows["power"] >= WANTED_POWER]
        yield enough.iloc[0] if len(enough) else rows.iloc[-1]


def power_text(power: float) -> str:
    """Round a power. A few hundred simulated studies cannot show that one is sure to succeed."""
    return "over 95%" if power >= NEARLY_SURE else f"{power:.0%}"


def _effect_size(pilot: Pilot, planting: Planting) -> str:
    is_clinical = pilot.problem.features.layout.holds_predictors
    features = pilot.problem.words.features if is_clinical else "brain features"
    scored = "a score underlying the two classes" if planting.prevalence else "the outcome"
    return Note(planting.meaning, scored=scored, features=features)


def _scheme(pilot: Pilot) -> str:
    design = pilot.design
    if design.repeats or isinstance(design.folds, str):
        return design.scheme()
    return f"{design.folds}-fold cross-validation, repeated up to 10 times"


def _is_modelled(table: pd.DataFrame) -> bool:
    return bool((table["scans"] == "modelled").any())
