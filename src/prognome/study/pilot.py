"""Read a study file as a pilot, whose people need no outcome."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.engine.roles import with_roles
from prognome.engine.runner import Runner
from prognome.errors import InputError
from prognome.models.catalogue import MODELS
from prognome.planning.plan import PowerPlan, plan
from prognome.planning.planting import OUTCOME
from prognome.planning.scenarios import MOST_OUTCOMES, Scenarios
from prognome.readers.files import recording
from prognome.readers.roster import assemble
from prognome.readers.tables.columns import Columns
from prognome.study.estimators import build
from prognome.study.load import Study, roster_of
from prognome.study.plan import Plan, make_plans
from prognome.study.preflight import checked_pilot
from prognome.study.schema import StudyFile, TargetSection
from prognome.targets.classes import ClassTarget
from prognome.targets.codes import refuse_categories, refuse_possible_codes

_ONLY_RIDGE = (
    "The plan is for the model 'ridge', and other models may need more or fewer people. To run the "
    'analysis that was planned, set models = ["ridge"] under [analysis].'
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
        result = plan(
            replace(self.dataset, roles={}),  # the plan has them
            replace(scenarios, outcomes=max(count, scenarios.outcomes)),
            target=self.plan.target,
            design=replace(self.plan.design, intervals=True),
            model=build("model", MODELS, ["ridge"], self.file.models)["ridge"],
            runner=runner,
        )
        if next(iter(self.plan.models)) != "ridge":
            result = replace(result, cautions=(_ONLY_RIDGE, *result.cautions))
        return result


def load_pilot(path: str | Path) -> PilotStudy:
    """Read a study's people, scans and covariates. ``[target]`` and its columns may be lacking."""
    path = Path(path)
    with recording(path.parent) as inputs:
        file = checked_pilot(path)
        target = file.target or TargetSection(measure=OUTCOME)
        first, *further = make_plans(file.model_copy(update={"target": target}))
        section, columns = file.participants, _columns(file, first)
        roster = roster_of(file, path.parent, columns).meeting(
            section.rules, columns, section.group
        )
        table, dataset = roster.participants, assemble(roster, columns)
        keys = target.by_outcome()[0]
        if (name := keys["measure"]) and name not in section.quantities:
            labels = table.labels(roster.people, name, columns) if table.has(name) else pd.Series()
            is_listed = name in section.categories and labels.nunique() < 2
            if is_listed or labels.nunique() == 2 or keys["positive"] is not None:
                first = replace(first, target=ClassTarget(name))
            # The kind of outcome decides the plan, so it is asked as a run would ask it.
            numbers = pd.to_numeric(labels, errors="coerce")
            values = Dataset(np.empty((len(labels), 0)), {name: numbers})
            refuse_categories([first.target], values, section.categories)
            refuse_possible_codes([first.target], values, section.quantities)
    dataset = with_roles(dataset, first.design)
    return PilotStudy(file.title or path.stem, file, first, dataset, inputs, tuple(further))


def _columns(file: StudyFile, first: Plan) -> Columns:
    design, section = first.design, file.participants
    covariates = [*design.confounds, *design.predictors]
    either = [*covariates, *design.subgroups]
    return Columns(
        scores=[name for name in design.quantities if name in either],
        labels=list(filter(None, [design.group, *design.strata])),
        either=either,
        missing=section.missing,
        not_missing=section.not_missing,
        categories=[*design.categories, *(n for n in design.subgroups if n not in covariates)],
    )
