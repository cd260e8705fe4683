"""How a table of lesions is read: what its parts are called, and what was found."""

from collections.abc import Iterator

import pandas as pd

from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA, ONLY, WHOLE_TASK, WITHOUT
from prognome.results.trial import ignoring_arms
from prognome.text.notes import Note


def part_names(lesions: pd.DataFrame) -> pd.Series:
    """Name each row's network or task, with the task's name only if there are several."""
    if lesions["task"].nunique() == 1:
        return lesions["part"]
    return lesions["task"] + (": " + lesions["part"]).where(lesions["part"] != WHOLE_TASK, "")


def findings(lesions: pd.DataFrame) -> pd.Series:
    """Mark the significant rows. As in the verdict, a part alone must also explain something."""
    explains = (lesions.filter(["r2", "r2_added"]).iloc[:, -1] > 0) | (lesions["kind"] == WITHOUT)
    return (lesions["p_familywise"] <= ALPHA) & explains


def lesion_reading(result: Evaluation) -> Iterator[Note]:
    """Say which parts predict alone, and which are needed."""
    table, outcome = result.lesions, result.target.phrase
    names, found, alone = part_names(table), findings(table), table["kind"] == ONLY
    if table["p"].isna().all():
        yield Note("parts_untested")
        return
    enough, needed = found & alone, found & ~alone
    yield Note(
        "parts_enough" if enough.any() else "no_part_enough", outcome=outcome, parts=names[enough]
    )
    if (special := enough & (table["p_size"] <= ALPHA)).any():
        yield Note("parts_beat_random", parts=names[special])
    if (usual := enough & (table["p_size"] > ALPHA)).any():
        yield Note("parts_like_random", parts=names[usual])
    if table.loc[~alone, "p"].isna().all():
        yield Note("part_losses_untested")
    else:
        yield Note("parts_needed" if needed.any() else "no_part_needed", parts=names[needed])


def lesion_limits(result: Evaluation) -> Iterator[Note]:
    """Say what those findings cannot show."""
    references = result.setup.references
    yield from ignoring_arms(result.trial, Note("parts_ignore_arms"))
    yield Note("parts_not_of_brain")
    if result.lesions["p_size"].notna().any():
        yield Note("random_nodes_uncorrected")
    if result.prognosis.finding == "not supported":
        yield Note("parts_need_confirming")
    if references.sites and not references.adjusted:
        yield Note("parts_may_tell_sites")
    if result.people["missing_scans"].notna().any():
        yield Note("parts_with_missing_tasks")
