"""Say who was found, who was left out and why, and who took part."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from prognome.data.dataset import Dataset
from prognome.errors import listed
from prognome.results.records import Participation

MOST_NAMED = 20
_IN_WORDS = {
    Participation.TRAINS: "used only for training: the outcome is missing",
    Participation.UNDER_MEAN: (
        "used only for training, with the imputer 'mean': all scores are missing"
    ),
    Participation.UNUSED: "not used: the outcome is missing",
}


def of_study(people: pd.DataFrame, named: Collection[str] = (), use: str = "tested") -> list[str]:
    """Count the parts in a table of people. Of those who were left out, name some ids."""
    counts = {}
    for role, ids in _left_out(people).groupby("role", sort=False)["participant_id"]:
        counts[f"{role} ({listed(ids, MOST_NAMED)})" if ids.isin(named).any() else role] = len(ids)
    counts |= Counter(people["part"].map(_IN_WORDS).dropna())
    return _lines(len(people), counts | {use: sum(people["part"] == Participation.TESTED)})


def of_outcomes(tables: Sequence[pd.DataFrame]) -> list[str]:
    """Count those who were left out alike for every outcome. The table counts the others."""
    first, *others = (Counter(_left_out(each)["role"]) for each in tables)
    counts = {role: n for role, n in first.items() if all(other[role] == n for other in others)}
    rest = len(tables[0]) - sum(counts.values())
    return _lines(len(tables[0]), counts | {"included; the table counts them by outcome": rest})


def of_dataset(dataset: Dataset, n_used: int, use: str) -> list[str]:
    """Count the people of a command that tests nobody, such as a simulation."""
    counts = dict(Counter(f"left out: {reason}" for reason in dataset.excluded.values()))
    if lost := len(dataset.ids) - n_used:
        counts["left out: some values are missing"] = lost
    return _lines(len(dataset.ids) + len(dataset.excluded), counts | {use: n_used})


def n_only_training(people: pd.DataFrame) -> int:
    """Count those who trained models but were not tested."""
    return int(people["part"].isin([Participation.TRAINS, Participation.UNDER_MEAN]).sum())


def _left_out(people: pd.DataFrame) -> pd.DataFrame:
    return people[people["part"] == Participation.LEFT_OUT]


def _lines(n_found: int, counts: Mapping[str, int]) -> list[str]:
    found = f"{n_found:,} {'person was' if n_found == 1 else 'people were'} found"
    if len(counts) == 1:
        return [f"{found} and {next(iter(counts))}."]
    width = len(f"{n_found:,}") + 2
    return [f"{found}:", *(f"{count:>{width},} {part}" for part, count in counts.items())]
