"""What is read from a result's tables: lines, bands and findings.

None of it is stored, so old folders have it too.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA, ONLY, WHOLE_TASK, WITHOUT
from prognome.results.trial import ignoring_arms
from prognome.stats.classification import CHOOSING_ALL, CHOOSING_NONE
from prognome.stats.curves import (
    area_under,
    band_numbers,
    limits_of_means,
    limits_of_shares,
    line_ends,
)
from prognome.stats.estimates import MIN_JACKKNIFED
from prognome.text.notes import Note

# The strategies of a decision curve that use no model.
BLIND_STRATEGIES = (CHOOSING_ALL, CHOOSING_NONE)


def typical_repeat(predictions: pd.DataFrame) -> pd.DataFrame:
    """Keep the repeat in which the first analysis's error is closest to its mean over them all."""
    analyses = predictions[["model", "imputer"]]
    main = predictions[(analyses == analyses.iloc[0]).all(axis=1)]
    errors = ((main["observed"] - main["predicted"]) ** 2).groupby(main["repeat"]).mean().fillna(0)
    # Two repeats are equally close, whatever rounding makes of it.
    distances = ((errors - errors.mean()).abs() / (errors.mean() or 1)).round(6)
    return predictions[predictions["repeat"] == distances.idxmin()]


def regression_line(people: pd.DataFrame, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the places, in both columns, of the ends of the line of one on the other."""
    return line_ends(people[x].to_numpy(float), people[y].to_numpy(float))


def bands_of_amounts(people: pd.DataFrame) -> pd.DataFrame:
    """Give the mean of ``predicted`` and of ``observed``, with the latter's interval, by band."""
    bands = _bands(people)
    low, high = limits_of_means(*bands["observed"].agg(["mean", "sem", "size"]).to_numpy().T)
    return bands.mean().assign(low=low, high=high)


def bands_of_chances(people: pd.DataFrame) -> pd.DataFrame:
    """Give the same for an outcome that is 0 or 1."""
    bands = _bands(people)
    low, high = limits_of_shares(*bands["observed"].agg(["sum", "size"]).to_numpy().T)
    return bands.mean().assign(low=low, high=high)


def roc_area(curve: pd.DataFrame) -> float:
    """Return the AUC of one model's rows of the table ``roc``."""
    return area_under(curve["specificity"].to_numpy(), curve["sensitivity"].to_numpy())


def decision_finding(curve: pd.DataFrame, *, is_supported: bool) -> Note:
    """Say where the model wins in one event's rows of the table ``decision_curve``.

    Some lead is likely by chance, so neighbouring thresholds and the study's own test must agree.
    """
    wins = curve.dropna(subset="lead").groupby("threshold")["lead_low"].min(skipna=False) > 0
    runs = [run.index for _, run in wins[wins].groupby((~wins).cumsum()) if len(run) > 1]
    if not (runs and is_supported):
        return Note("no_threshold_wins")
    return Note("thresholds_win", spans=[f"from {run[0]:.0%} to {run[-1]:.0%}" for run in runs])


def subgroup_limits(subgroups: pd.DataFrame) -> list[Note]:
    """Say what limits any intervals in the table ``subgroups``."""
    return [Note("subgroup_intervals", fewest=MIN_JACKKNIFED)] if subgroups["low"].count() else []


def _bands(people: pd.DataFrame) -> DataFrameGroupBy:
    return people.sort_values("predicted").groupby(band_numbers(len(people)))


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
    if result.target.family.contrasts:
        yield Note("parts_not_by_class")
    yield Note("parts_not_of_brain")
    if result.lesions["p_size"].notna().any():
        yield Note("random_nodes_uncorrected")
    if result.prognosis.finding == "not supported":
        yield Note("parts_need_confirming")
    if references.sites and not references.adjusted:
        yield Note("parts_may_tell_sites")
    if result.people["missing_scans"].notna().any():
        yield Note("parts_with_missing_tasks")
