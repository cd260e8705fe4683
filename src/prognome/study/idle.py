"""Find the people whom a study would neither test nor train on, from their gaps alone."""

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.readers.roster import Roster
from prognome.readers.tables.columns import Columns
from prognome.study.plan import Plan


def idle_people(roster: Roster, plan: Plan, columns: Columns) -> dict[str, str]:
    """Return them with the reason; nobody if they are everyone, which is a fault of the study."""
    people, target, design = roster.people, plan.target, plan.design
    names = dict.fromkeys([*target.measures, *design.all_confounds])
    gaps = pd.DataFrame({name: roster.participants.lacks(people, name, columns) for name in names})
    if gaps.all().any():
        return {}
    marks = {f"no value for the confound '{name}'": gaps[name] for name in design.all_confounds}
    if design.missing_scans == "exclude":
        for task, pairs in roster.scan_ids.items():
            marks[f"no usable scan of '{task}'"] = ~gaps.index.isin(list(pairs))
    # Zeros stand in for the scores, so that the target itself can say who lacks it.
    stand_ins = pd.DataFrame(np.where(gaps, np.nan, 0), gaps.index, gaps.columns)
    battery = target.battery(Dataset(np.empty((len(people), 0)), stand_ins))
    if all(imputer is None for imputer in plan.imputers.values()):
        marks["lacks the target"] = ~target.testable(battery)
    elif "mean" not in plan.imputers:
        marks["has no score"] = np.isnan(battery).all(axis=1)
    idle: dict[str, str] = {}
    for reason, marked in marks.items():
        for person in gaps.index[marked]:
            idle.setdefault(person, reason)
    return idle if len(idle) < len(people) else {}
