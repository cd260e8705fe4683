"""Read all of a drafted table of measures, to find what would stop the study."""

from pathlib import Path

import pandas as pd

from prognome.checks.extremes import MEASURE_GAP, is_dense, refuse_gross_values
from prognome.errors import InputError
from prognome.readers.ids import match
from prognome.readers.measures import MeasureChoice, Measures
from prognome.readers.tables.measure_files import read_measure_table
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.table import Table
from prognome.study.drafting.trials import FoundTask

# More columns than this share point to a faulty person, who is the one to leave out.
_MOST_EXTREME = 0.2


def read_measures(task: FoundTask, folder: Path, table: Table) -> pd.DataFrame | None:
    """Return everyone's measures, if the task is a table that can be read."""
    if task.kind != "table":
        return None
    participants = Participants([table])
    known = list(participants.ids)
    choice = MeasureChoice(task.titles("columns"), task.titles("drop"), known_ids=known)
    try:
        tables = [
            participants.numbered(path) or read_measure_table(path, table.id_column, known)
            for path in (folder / name for name in (task.pattern, *task.joined))
        ]
        measures = Measures(tables, "table", choice)
        people = match(known, measures.ids, task.pattern)
        names = measures.space(list(people.values())).names
    except InputError:  # `check` will explain it
        return None
    return pd.DataFrame(list(map(measures.read, people.values())), list(people), names)


def extreme_columns(measures: pd.DataFrame) -> list[str]:
    """List the few measures in which someone's value is too far from the others'."""
    found = []
    for name in measures.columns[is_dense(measures)]:
        try:
            refuse_gross_values(measures[[name]], (), MEASURE_GAP)
        except InputError:
            found.append(name)
    return found if len(found) <= _MOST_EXTREME * measures.shape[1] else []
