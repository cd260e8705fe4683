"""Read a study file, and the people and scans that it names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from prognome.claims.evaluate import Question, answer
from prognome.data.dataset import Dataset
from prognome.data.overview import Overview, Summarised
from prognome.engine.roles import with_roles
from prognome.engine.runner import Runner
from prognome.errors import InputError, counted, listed
from prognome.readers.files import Inputs, recording
from prognome.readers.roster import Roster, assemble
from prognome.readers.tables.columns import Columns
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation, simulate
from prognome.study.brain_sources import read_tasks
from prognome.study.idle import idle_people
from prognome.study.masks import with_masks
from prognome.study.plan import Plan, make_plans
from prognome.study.preflight import checked_study, naming
from prognome.study.rehearsal import rehearse
from prognome.study.schema import ClusterSection, StudyFile
from prognome.study.table_sources import columns_named, read_participants
from prognome.targets.codes import stated_amounts

_IDLE_NOTE = (
    "{} left out at the start. They take no part in the analysis, and some of their values or "
    "files could not be used. They are not counted among those with missing scores."
)


@dataclass(frozen=True, eq=False, repr=False)
class Study(Summarised):
    """A study whose files have been read and joined. ``plan`` is that of the first outcome."""

    title: str
    file: StudyFile
    plan: Plan
    dataset: Dataset
    inputs: Inputs
    further_plans: tuple[Plan, ...] = ()

    @property
    def plans(self) -> list[Plan]:
        """One for each outcome."""
        return [self.plan, *self.further_plans]

    def overview(self) -> Overview:
        """Say what would be predicted, how, and from what."""
        data = self.dataset.overview()
        sentences = [
            f"Outcomes: {listed(plan.target.label for plan in self.plans)}.",
            f"Models: {listed(self.plan.models) or 'none'}.",
            f"{data.heading}.",
            *data.sentences,
        ]
        return Overview(f"Study: {self.title}", sentences, attributes=["dataset", "evaluate()"])

    def on_scheduler(self, address: str | None) -> Self:
        """Put a Dask scheduler, if one is given, in place of the file's ``[cluster]``."""
        update = {"cluster": ClusterSection(address=address)} if address else {}
        return replace(self, file=self.file.model_copy(update=update))

    def evaluate(self, runner: Runner | None = None) -> Evaluation | Outcomes:
        """Do the work of ``prognome run``."""
        return answer(self.questions(), self.dataset, runner or Runner())

    def questions(self) -> list[Question]:
        """Return what ``prognome run`` would ask of the data."""
        if not self.file.has_features:
            raise InputError(
                "The study has no [brain.NAME] section and no 'predictors', so there is nothing to "
                "fit. If it is only for 'prognome simulate', say so with a [simulation] section."
            )
        return [Question(p.models, p.target, p.imputers, p.design) for p in self.plans]

    def simulate(self, runner: Runner | None = None) -> Simulation:
        """Do the work of ``prognome simulate``."""
        plan = self.plan
        if self.further_plans:
            raise InputError(
                "A simulation takes one outcome under [target]. List the others under 'auxiliary', "
                "and under 'targets' in [simulation] to let each be the outcome in turn."
            )
        return simulate(
            plan.simulation_models,
            replace(self.dataset, roles={}),  # the plan has them
            plan.target,
            missingness=plan.missingness,
            imputers=plan.simulation_imputers,
            design=plan.simulation_design,
            runner=runner,
        )


def load_study(path: str | Path) -> Study:
    """Read a study file and everything that it names."""
    path = Path(path)
    with recording(path.parent) as inputs:
        return _load(path, inputs)


def _load(path: Path, inputs: Inputs) -> Study:
    file = checked_study(path)
    with naming(path):
        with_edges = with_masks(file, path.parent)
        plans = make_plans(with_edges)
    columns = _columns(file, plans)

    def study_of(roster: Roster) -> Study:
        section = file.participants
        dataset = assemble(roster.meeting(section.rules, columns, section.group), columns)
        with naming(path):
            first, *further = make_plans(with_edges, dataset)
        amounts = stated_amounts([plan.target for plan in (first, *further)])
        dataset = with_roles(dataset, first.design, amounts)
        return Study(file.title or path.stem, file, first, dataset, inputs, tuple(further))

    roster = roster_of(file, path.parent, columns)
    idle, *for_others = (idle_people(roster, plan, columns) for plan in plans)
    idle = {who: why for who, why in idle.items() if all(who in each for each in for_others)}
    # Those who take no part stay if they can, for the report to compare them with the others.
    try:
        return _unhindered_by(idle, study_of(roster))
    except InputError:
        if not idle:
            raise
    roster = roster_of(file, path.parent, columns)  # a reader serves once
    return study_of(roster.without(idle, [_IDLE_NOTE.format(counted(len(idle), "person", "was"))]))


def _unhindered_by(idle: Mapping[str, str], study: Study) -> Study:
    """Leave out the people who take no part, if it is they whom the engine would refuse."""
    dataset = study.dataset
    reasons = np.array([idle.get(person, "") for person in dataset.ids])
    if not (count := np.count_nonzero(reasons)) or not (refusal := _refusal(study)):
        return study
    dataset = dataset.without({why: reasons == why for why in dict.fromkeys(idle.values())})
    notes = (*dataset.notes, _IDLE_NOTE.format(counted(count, "person", "was")))
    fewer = replace(study, dataset=replace(dataset, notes=notes))
    return study if _refusal(fewer) == refusal else fewer


def _refusal(study: Study) -> str | None:
    try:
        rehearse(study.evaluate)
    except InputError as error:
        return str(error)
    return None


def _columns(file: StudyFile, plans: list[Plan]) -> Columns:
    section, plan, design = file.participants, plans[0], plans[0].design
    measures = [keys["measure"] for keys in file.outcome_keys]
    covariates = [*design.confounds, *design.predictors]
    either = [*measures, *covariates, *design.subgroups, plan.missingness.by]
    only_subgroups = [name for name in design.subgroups if name not in (*measures, *covariates)]
    scores = [
        name
        for each, measure in zip(plans, measures, strict=True)
        for name in each.target.measures
        if name != measure
    ]
    return Columns(
        scores=[*scores, *(name for name in design.quantities if name in either)],
        labels=plan.labels,
        either=list(filter(None, either)),
        missing=section.missing,
        not_missing=section.not_missing,
        categories=[*design.categories, *only_subgroups],
        auxiliary=file.target.auxiliary if file.target else (),
    )


def roster_of(file: StudyFile, folder: Path, columns: Columns) -> Roster:
    """Read the tables, refuse a misspelt column, and only then look for the scans."""
    participants = read_participants(
        file.participants, folder, columns, by_position=file.pairs_by_position
    )
    participants.require(columns_named(file.participants, columns))
    tasks = read_tasks(file, folder, participants, {})
    return Roster.of(participants, tasks, list(map(str, file.participants.exclude)))
