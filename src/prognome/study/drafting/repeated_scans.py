"""Find, in a small stack of connectomes, the repeated scans that would stop a study."""

from pathlib import Path

import numpy as np

from prognome.checks.duplicates import duplicate_pairs
from prognome.checks.repeats import RARE_DUPLICATES
from prognome.data.connectomes.triangles import FileLayout
from prognome.errors import InputError
from prognome.readers.connectomes.cohort import Connectomes
from prognome.readers.connectomes.stacks import read_stack
from prognome.readers.roster import Roster, assemble
from prognome.readers.tables.columns import Columns
from prognome.readers.tables.participants import Participants
from prognome.readers.tables.table import Table
from prognome.study.drafting.trials import FoundTask

_LARGEST_STACK = 20 * 10**6  # bytes, which are read in a few seconds


def repeated_scans(task: FoundTask, folder: Path, table: Table) -> list[tuple[str, str]]:
    """Return the pairs of people with the same scan, unless they are rare enough to allow."""
    path = folder / task.pattern
    is_readable_stack = task.kind == "connectomes" and path.is_file() and not task.questions
    if not is_readable_stack or path.stat().st_size > _LARGEST_STACK:
        return []
    participants = Participants([table])
    layout = FileLayout(id_column=table.id_column, known_ids=list(participants.ids))
    try:
        sources, layout = read_stack(path, layout, average_runs=True)
        scans = Connectomes(sources[0], layout, task.pattern)
        dataset = assemble(Roster.of(participants, {task.pattern: scans}), Columns())
    except InputError:  # `check` will explain it
        return []
    scanned = np.flatnonzero(np.isfinite(dataset.X).any(axis=1))
    pairs = duplicate_pairs(dataset.X, scanned, np.arange(dataset.X.shape[1]))
    if len(np.unique(pairs)) < RARE_DUPLICATES * len(dataset.ids):
        return []
    return [(dataset.ids[first], dataset.ids[second]) for first, second in pairs]
