"""Read a study file, and the people and scans that it names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from prognome.claims.evaluate import Question, answer
from prognome.data.dataset import Dataset
from prognome.data.faults import Faults
from prognome.data.overview import Overview, Summarised
from prognome.engine.design import Design
from prognome.engine.roles import with_roles
from prognome.engine.runner import Runner
from prognome.errors import InputError, listed
from prognome.families.base import Work
from prognome.planning.plan import PowerPlan
from prognome.planning.plan import plan as plan_power
from prognome.planning.scenarios import MOST_OUTCOMES, Scenarios
from prognome.planning.studies import OUTCOME
from prognome.readers.files import Inputs, recording
from prognome.readers.roster import Roster, assemble
from prognome.readers.tables.cells import looks_like_quantity
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.reader import NoSuchColumnError, read_numbered, read_table
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.simulation.simulate import Simulation, simulate
from prognome.study.brain_sources import read_tasks
from prognome.study.plan import Plan, build, make_plans, with_masks
from prognome.study.preflight import checked_pilot, checked_study, naming
from prognome.study.rehearsal import rehearse
from prognome.study.schema import ClusterSection, ParticipantsSection, StudyFile, TargetSection
from prognome.targets.censoring import censoring_of
from prognome.targets.classes import ClassTarget
from prognome.targets.codes import refuse_categories, refuse_possible_codes, stated_amounts
from prognome.targets.several_classes import MulticlassTarget
from prognome.targets.time_titles import marks_of
from prognome.text.notes import Note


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


@dataclass(frozen=True, eq=False)
class PilotStudy(Study):
    """A study whose ``dataset`` holds no outcome."""

    def power(self, scenarios: Scenarios, runner: Runner | None = None) -> PowerPlan:
        """Do the work of ``prognome plan``."""
        if (count := len(self.plans)) > MOST_OUTCOMES:
            raise InputError(
                f"A plan can correct for {MOST_OUTCOMES} outcomes at most, and [target] lists "
                f"{count}. Keep only those on which the study's claim will rest."
            )
        result = plan_power(
            replace(self.dataset, roles={}),  # the plan has them
            replace(scenarios, outcomes=max(count, scenarios.outcomes)),
            target=self.plan.target,
            design=replace(self.plan.design, intervals=True),
            model=build("model", ["ridge"], self.file.models)["ridge"],
            runner=runner,
        )
        if next(iter(self.plan.models)) != "ridge":
            result = replace(result, cautions=(Note("plan_only_ridge"), *result.cautions))
        return result


def load_pilot(path: str | Path) -> PilotStudy:
    """Read a study's people, scans and covariates. ``[target]`` and its columns may be lacking."""
    path = Path(path)
    with recording(path.parent) as inputs:
        file = checked_pilot(path)
        section, target = file.participants, file.target or TargetSection(measure=OUTCOME)
        first, *further = make_plans(file.model_copy(update={"target": target}))
        columns = _columns(file, replace(first.design, arm=None, control=None, treatment=None))
        roster = _roster(file, path.parent, columns).meeting(section.rules, columns, section.group)
        table, dataset = roster.participants, assemble(roster, columns)
        keys = target.by_outcome()[0]
        if (name := keys["measure"]) and name not in section.quantities:
            labels = table.labels(roster.people, name, columns) if table.has(name) else pd.Series()
            is_listed, count = name in section.categories, labels.nunique()
            is_text = not looks_like_quantity(labels.dropna())
            if count > 2 and (is_listed or is_text) and keys["positive"] is None:
                first = replace(first, target=MulticlassTarget(name))
            elif (is_listed and count < 2) or count == 2 or keys["positive"] is not None:
                first = replace(first, target=ClassTarget(name))
            # The kind of outcome decides the plan, so it is asked as a run would ask it.
            numbers = pd.to_numeric(labels.str.replace(",", ".") if count else labels, "coerce")
            marks = _marks(roster, columns, [name]) if count else {}
            values = Dataset(np.empty((len(labels), 0)), {name: numbers, **marks})
            refuse_categories([first.target], values, section.categories)
            refuse_possible_codes([first.target], values, section.quantities)
    first.target.family.require(Work.PLAN, first.target.label)
    dataset = with_roles(dataset, first.design)
    return PilotStudy(file.title or path.stem, file, first, dataset, inputs, tuple(further))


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
    columns = _columns(file, plans[0].design, plans)

    def study_of(roster: Roster) -> Study:
        section = file.participants
        roster = roster.meeting(section.rules, columns, section.group)
        dataset = assemble(roster, columns)
        measures = [keys["measure"] for keys in file.outcome_keys if keys["measure"]]
        marks = _marks(roster, columns, [n for n in measures if n not in section.quantities])
        unread = {title: marks[title] for title in marks if title not in dataset.table}
        dataset = replace(dataset, table=dataset.table.assign(**unread))
        with naming(path):
            first, *further = (
                replace(plan, target=plan.target.labelled(roster.participants.meanings))
                for plan in make_plans(with_edges, dataset)
            )
        amounts = stated_amounts([plan.target for plan in (first, *further)])
        # A time that is better when it is longer is censored all the same.
        amounts = [name for name in amounts if not censoring_of(name, dataset.table)]
        dataset = with_roles(dataset, first.design, amounts)
        return Study(file.title or path.stem, file, first, dataset, inputs, tuple(further))

    roster = _roster(file, path.parent, columns)
    idle, *for_others = (_idle_people(roster, plan, columns) for plan in plans)
    idle = {who: why for who, why in idle.items() if all(who in each for each in for_others)}
    # Those who take no part stay if they can, for the report to compare them with the others.
    try:
        return _unhindered_by(idle, study_of(roster))
    except InputError:
        if not idle:
            raise
    roster = _roster(file, path.parent, columns)  # a reader serves once
    return study_of(roster.without(idle, [Note("idle_left_out", count=len(idle))]))


def _marks(roster: Roster, columns: Columns, measures: Sequence[str]) -> dict[str, pd.Series]:
    """Read the columns that may show a measure to be a censored time, though none is named."""
    table, found = roster.participants, {}
    for measure in measures:
        _, at, visit = measure.partition("@")
        for title in marks_of(measure, table.titles):
            for name in dict.fromkeys([title, title + at + visit]):
                with suppress(InputError):  # a column that the study does not name may be faulty
                    found[name] = table.labels(roster.people, name, columns)
                    break
    return found


def _idle_people(roster: Roster, plan: Plan, columns: Columns) -> dict[str, str]:
    """Say who would be neither tested nor trained on, and why, from their missing values alone.

    If that is everyone, the fault is the study's, and nobody is listed.
    """
    people, target, design = roster.people, plan.target, plan.design
    names = dict.fromkeys([*target.measures, *design.all_confounds])
    lacks = pd.DataFrame({n: roster.participants.lacks(people, n, columns) for n in names})
    if lacks.all().any():
        return {}
    marks = {f"no value for the confound '{name}'": lacks[name] for name in design.all_confounds}
    if design.missing_scans == "exclude":
        for task, pairs in roster.scan_ids.items():
            marks[f"no usable scan of '{task}'"] = ~lacks.index.isin(list(pairs))
    battery = target.lacked(lacks)
    if all(imputer is None for imputer in plan.imputers.values()):
        marks["lacks the target"] = ~target.testable(battery) & ~target.half_known(lacks)
    elif "mean" not in plan.imputers:
        marks["has no score"] = np.isnan(battery).all(axis=1)
    idle: dict[str, str] = {}
    for reason, marked in marks.items():
        for person in lacks.index[marked]:
            idle.setdefault(person, reason)
    return idle if len(idle) < len(people) else {}


def _unhindered_by(idle: Mapping[str, str], study: Study) -> Study:
    """Leave out the people who take no part, if it is they whom the engine would refuse."""
    dataset = study.dataset
    reasons = np.array([idle.get(person, "") for person in dataset.ids])
    if not (count := np.count_nonzero(reasons)) or not (refusal := _refusal(study)):
        return study
    dataset = dataset.without({why: reasons == why for why in dict.fromkeys(idle.values())})
    notes = (*dataset.notes, Note("idle_left_out", count=count))
    fewer = replace(study, dataset=replace(dataset, notes=notes))
    return study if _refusal(fewer) == refusal else fewer


def _refusal(study: Study) -> str | None:
    try:
        rehearse(study.evaluate)
    except InputError as error:
        return str(error)
    return None


def _columns(file: StudyFile, design: Design, plans: Sequence[Plan] = ()) -> Columns:
    """Say how to read the columns of a design, and those of the outcomes that have plans."""
    measures, scores = [], []
    for plan, keys in zip(plans, file.outcome_keys, strict=False):
        measures.append(keys["measure"])
        measures += plan.target.codes
        scores += [name for name in plan.target.amounts if name != keys["measure"]]
    fitted = [*measures, *design.confounds, *design.predictors]
    either = list(filter(None, [*fitted, *design.subgroups, file.simulation.by if plans else None]))
    return Columns(
        scores=[*scores, *(name for name in design.quantities if name in either)],
        labels=list(filter(None, [design.group, design.arm, *design.strata])),
        either=either,
        missing=file.participants.missing,
        not_missing=file.participants.not_missing,
        categories=[*design.categories, *(name for name in design.subgroups if name not in fitted)],
        auxiliary=file.target.auxiliary if file.target and plans else (),
    )


def _roster(file: StudyFile, folder: Path, columns: Columns) -> Roster:
    """Read the tables, refuse a misspelt column, and only then look for the scans."""
    participants = read_participants(file, folder, columns)
    participants.require(columns_named(file.participants, columns))
    tasks = read_tasks(file, folder, participants, {})
    return Roster.of(participants, tasks, list(map(str, file.participants.exclude)))


def columns_named(section: ParticipantsSection, columns: Columns) -> list[str]:
    """Return the columns that the analysis and the rules of ``include`` need."""
    return [*columns.names, *(each.column for rule in section.rules for each in rule.conditions)]


def read_participants(file: StudyFile, folder: Path, columns: Columns) -> Participants:
    """Read the named tables. BIDS's ``phenotype/`` supplies any column that they lack.

    If scans are paired by position, or are columns of it, a lone table need have no id column.
    """
    section, names = file.participants, columns_named(file.participants, columns)
    read = partial(read_table, decimal=section.decimal, sheet=section.sheet, wanted=names)
    paths = section.table_paths(folder)
    try:
        tables = [read(path, section.id) for path in paths]
    except NoSuchColumnError:
        if len(paths) > 1 or not file.pairs_by_position or "id" in section.model_fields_set:
            raise
        table = read_numbered(paths[0], section.decimal, sheet=section.sheet, wanted=names)
        return Participants([table], section.visit)
    if not any(tables[0].id_of(row) for row in tables[0].rows):
        raise InputError(f"{paths[0]} has no row with an id under '{section.id}'.")
    if lacking := [name for name in names if not any(table.has(name) for table in tables)]:
        roots = [path.parent for path in paths if path.name == "participants.tsv"]
        extra, faults = [], Faults()
        for path in (path for root in roots for path in sorted(root.glob("phenotype/[!.]*.tsv"))):
            with faults.noting():
                extra.append(read(path, section.id))
        if faults.found and not all(any(table.has(name) for table in extra) for name in lacking):
            raise faults.found[0]
        useful = [table for table in extra if any(table.has(name) for name in lacking)]
        tables += useful or extra  # with nothing useful, their titles still serve the message
    return Participants(tables, section.visit)
