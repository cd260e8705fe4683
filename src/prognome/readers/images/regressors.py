"""Read a run's confounds and events."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from prognome.errors import InputError, joined, suggestion
from prognome.readers.connectomes.text import read_grid
from prognome.readers.tables.reader import read_table

# fMRIPrep writes hundreds of columns; using them all would leave no signal.
FMRIPREP_DEFAULT = {
    "trans_?": "head translations",
    "rot_?": "head rotations",
    "csf": "the mean cerebrospinal fluid signal",
    "white_matter": "the mean white matter signal",
    "cosine*": "cosine drift terms",
    "non_steady_state_outlier*": "indicators of non-steady-state volumes",
}


def read_confounds(
    path: Path | None, patterns: Sequence[str] | None, n_volumes: int
) -> pd.DataFrame | None:
    """Return the chosen columns. The default is fMRIPrep's usual few, or all of another file."""
    if path is None:
        return None
    grid = read_grid(path)
    names = list(grid.columns or map(str, range(1, grid.values.shape[1] + 1)))
    for pattern in patterns or ():
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(f"{path} has no column '{pattern}'. {suggestion(pattern, names)}")
    chosen = _mark_chosen(names, patterns)
    values = grid.values[:, chosen]
    if len(values) != n_volumes or 2 * values.shape[1] > n_volumes:
        raise InputError(
            f"{path} gives {values.shape[1]} confounds for {len(values)} volumes, and the run has "
            f"{n_volumes}. They must be equally many, and 'confound_columns' must leave at least "
            "two per confound."
        )
    values[0] = np.nan_to_num(values[0])  # a derivative has no first value
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(
            f"{path}: '{np.array(names)[chosen][column]}' has no value at volume {row + 1}."
        )
    return pd.DataFrame(values).add_prefix("confound ")


def describe_confounds(path: Path, patterns: Sequence[str] | None) -> str:
    """Name the confounds that are taken from one run's file, for a methods section."""
    if not (names := list(read_grid(path).columns or ())):
        return "the supplied nuisance time series"
    chosen = list(compress(names, _mark_chosen(names, patterns)))
    if not patterns and "trans_x" in names:
        found = (key for key in FMRIPREP_DEFAULT if any(fnmatchcase(name, key) for name in chosen))
        return joined(FMRIPREP_DEFAULT[key] for key in found)
    return joined(chosen, most=40)


def _mark_chosen(names: list[str], patterns: Sequence[str] | None) -> list[bool]:
    patterns = patterns or (list(FMRIPREP_DEFAULT) if "trans_x" in names else ["*"])
    return [any(fnmatchcase(name, pattern) for pattern in patterns) for name in names]


def read_events(path: Path) -> pd.DataFrame:
    """Return a BIDS events table's ``onset``, ``duration`` and ``trial_type``."""
    table = read_table(path, "onset")
    duration, condition = table.find("duration"), table.find("trial_type")
    if duration is None or condition is None:
        raise InputError(f"{path} needs the columns onset, duration and trial_type.")
    events = pd.DataFrame(
        {
            "onset": table.numbers(table.rows, table.id_position),
            "duration": table.numbers(table.rows, duration),
            "trial_type": table.labels(table.rows, condition),
        }
    )
    events = events[events["trial_type"].notna()]  # BIDS's way to mark a row as no condition
    for row in events.index[events.isna().any(axis=1)][:1]:
        raise InputError(
            f"{path}, line {table.rows[row].line}: the event lacks its onset or duration."
        )
    return events.reset_index(drop=True)
