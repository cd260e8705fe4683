"""Say who was found, who was left out and why, and who took part."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from prognome.data.dataset import Dataset
from prognome.errors import listed

MOST_NAMED = 20
TRAINING_ONLY = "used only for training"
_LEFT_OUT, _TESTED = "left out: ", "tested"


def of_study(
    people: pd.DataFrame, is_named: Callable[[str], bool] = lambda _: False, use: str = _TESTED
) -> list[str]:
    """Count the parts in a table of people, and give the ids of those whose part ``is_named``."""
    parts = people["role"].map(part_of)
    counts = {}
    for part in sorted(parts.unique(), key=lambda part: not part.startswith(_LEFT_OUT)):
        ids = people["participant_id"][parts == part]
        named = part.startswith(_LEFT_OUT) and is_named(part)
        counts[f"{part} ({listed(ids, MOST_NAMED)})" if named else part] = len(ids)
    n_tested = counts.pop(_TESTED, 0)
    return _lines(len(people), counts | {use: n_tested})


def of_outcomes(tables: Sequence[pd.DataFrame]) -> list[str]:
    """Count those who were left out alike for every outcome. The table counts the others."""
    first, *others = (Counter(each["role"]) for each in tables)
    counts = {
        role: count
        for role, count in first.items()
        if role.startswith(_LEFT_OUT) and all(other[role] == count for other in others)
    }
    rest = len(tables[0]) - sum(counts.values())
    return _lines(len(tables[0]), counts | {"included; the table counts them by outcome": rest})


def of_dataset(dataset: Dataset, n_used: int, use: str) -> list[str]:
    """Count the people of a command that tests nobody, such as a simulation."""
    counts = dict(Counter(_LEFT_OUT + reason for reason in dataset.excluded.values()))
    if lost := len(dataset.ids) - n_used:
        counts[f"{_LEFT_OUT}some values are missing"] = lost
    return _lines(len(dataset.ids) + len(dataset.excluded), counts | {use: n_used})


def part_of(role: str) -> str:
    """Put a role of ``people.tsv`` in a few plain words."""
    if role == _TESTED or role.startswith(_LEFT_OUT):
        return role
    if role.endswith("under mean"):
        return f"{TRAINING_ONLY}, with the imputer 'mean': all scores are missing"
    return f"{TRAINING_ONLY if 'trains' in role else 'not used'}: the outcome is missing"


def _lines(n_found: int, counts: Mapping[str, int]) -> list[str]:
    found = f"{n_found:,} {'person was' if n_found == 1 else 'people were'} found"
    if len(counts) == 1:
        return [f"{found} and {next(iter(counts))}."]
    width = len(f"{n_found:,}") + 2
    return [f"{found}:", *(f"{count:>{width},} {part}" for part, count in counts.items())]
