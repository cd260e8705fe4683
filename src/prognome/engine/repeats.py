"""Stop where one person would be counted as two, and so be tested on a model that they trained."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import poisson

from prognome.data.dataset import Dataset
from prognome.data.faults import Fault, leaving_out
from prognome.data.features import FeatureMatrix
from prognome.data.people import (
    ID,
    WITHOUT_SESSION,
    is_person_title,
    may_name_people,
    people_in,
    shared_labels,
)
from prognome.engine.duplicates import Neighbours
from prognome.engine.pairing import paired_off
from prognome.engine.references import is_site_title
from prognome.errors import InputError, listed
from prognome.targets.base import Target

RARE_DUPLICATES = 0.005
_CHANCE = 1e-4

_HARM = "A model would be tested on people that it has seen."
_WHERE = "under [participants], or to Design in Python"
_WAY_OUT = f'If every row is a different, unrelated person, say so instead:\n  group = "{ID}"'


class _Clue(NamedTuple):
    """Something that joins rows: what `group` would name, and each row's label as a number."""

    name: str
    labels: np.ndarray
    is_plain: bool


def search_tasks(features: FeatureMatrix) -> list[Neighbours]:
    """Find the most similar scans in each task."""
    columns = np.arange(features.values.shape[1])
    return [
        Neighbours.of(features.values, np.flatnonzero(~lacks), columns[task])
        for task, lacks in zip(features.layout.tasks, features.absent().T, strict=True)
    ]


def settle_groups(
    dataset: Dataset, features: FeatureMatrix, group: str | None, sites: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """Stop if one person, or one scan, is in two groups; return the groups, and any note.

    Large public cohorts hold the odd misfiled scan: ABIDE has two pairs. Where they are that rare,
    each pair is named and kept in one fold instead, so it can flatter nothing.
    """
    ids, tasks, codes = dataset.ids, search_tasks(features), _site_codes(dataset, sites)
    groups = dataset.codes(group) if group else np.arange(len(ids))
    repeats = None
    if not group or len(np.unique(groups)) < len(ids):
        tasks = tasks + [
            again for task in tasks for again in task.across_sites(features.values, codes, groups)
        ]
        features.remember("neighbours", lambda: tasks)
        repeats = _named_repeats(dataset, tasks, groups, group, codes)
    elif group == WITHOUT_SESSION:
        raise InputError(
            f'group = "{group}" joins nobody, since no two ids differ only in a session or a '
            f"run. Name a column of people instead. {_WAY_OUT}"
        )
    found = sorted({pair for task in tasks for pair in task.copies})
    pairs = [(first, second) for first, second in found if groups[first] != groups[second]]
    copies = f"These people have the same scan, or nearly: {_named(ids, pairs, 10)}."
    if len(np.unique(pairs)) >= RARE_DUPLICATES * len(ids):
        if repeats:
            raise InputError(f"{copies} {repeats}")
        raise Fault.of(
            f"{copies} A model would be tested on a scan that it has seen. List the copies in "
            "'exclude', or name a 'group' column that joins each pair. The line below takes the "
            "second of each pair for the copy, so check whose scan it is.",
            leaving_out(ids[second] for _, second in pairs),
        )
    if repeats:
        raise InputError(repeats if group else f"{repeats}\n{_WAY_OUT}")
    if not pairs:
        return groups, []
    for first, second in pairs:
        groups = np.where(groups == groups[second], groups[first], groups)
    note = (
        f"{copies} Each pair was kept in one fold. A scan may be misfiled; consider listing them "
        "in 'exclude'."
    )
    return np.unique(groups, return_inverse=True)[1], [note]


def refuse_paired_scans(
    dataset: Dataset,
    features: FeatureMatrix,
    groups: np.ndarray,
    group: str | None,
    sites: Sequence[str],
    target: Target,
    outcome: np.ndarray,
) -> None:
    """Stop if only the scans and the outcome show repeats that the groups keep apart."""
    # All outcomes share the search of `settle_groups`. There is none in a simulated cohort, or
    # where the group says that everyone is a different person.
    tasks: list[Neighbours] = features.remember("neighbours", list)
    codes = _site_codes(dataset, sites)
    for task in tasks:
        pairs = paired_off(features.values, task, outcome, groups, codes, is_class=target.is_class)
        if len(pairs):
            raise InputError(
                f"Many scans have (nearly) the same {target.label} as the one scan most like them, "
                f"and not as the next ones: {_named(dataset.ids, pairs.tolist(), 3)}. Two scans of "
                f"one person look like this, and so do twins. {_HARM} Give the table a column, "
                f"such as 'person', with one label for each person or family. {_how(group)}:\n"
                '  group = "person"\nIf small sites explain it, name their column in '
                f"'site'. {_WAY_OUT}"
            )


def _named_repeats(
    dataset: Dataset,
    tasks: Sequence[Neighbours],
    groups: np.ndarray,
    group: str | None,
    sites: np.ndarray,
) -> str | None:
    """Say which rows the ids or a column join, if the groups keep them apart."""
    for name, labels, is_plain in _clues(dataset):
        firsts = np.unique(labels, return_index=True)[1][np.unique(labels, return_inverse=True)[1]]
        apart = np.flatnonzero(groups != groups[firsts])
        if not len(apart) or np.array_equal(pd.factorize(labels)[0], sites):
            continue
        # A study with a group cannot also say "id", so its other columns count for one step less.
        is_doubted = bool(group) and name != WITHOUT_SESSION
        is_clear, may_be = is_plain and not is_doubted, is_plain or not is_doubted
        if is_clear or (may_be and any(_are_alike(t, labels, groups, sites) for t in tasks)):
            what = "ids differ only in" if is_plain else "ids have like scans, and differ only in"
            start = f"Some {what} what seems to be a session or a run"
            if name != WITHOUT_SESSION:
                start = f"Some rows have the same '{name}'{'' if is_plain else ', and like scans'}"
            pairs = np.column_stack([firsts[apart], apart]).tolist()
            is_whole = name == WITHOUT_SESSION or dataset.column(name).notna().all()
            return (
                f"{start}: {_named(dataset.ids, pairs, 3)}. {_HARM} {_how(group)}"
                f"{'' if is_whole else ', and fill in the blanks in that column'}:\n"
                f'  group = "{name}"\nIf some people are related, name the column of families.'
                + ("" if is_plain else " If those rows share a site, name its column in 'site'.")
            )
    return None


def _how(group: str | None) -> str:
    return f'Change group = "{group}" to' if group else f"Add this {_WHERE}"


def _clues(dataset: Dataset) -> Iterator[_Clue]:
    """Yield the plainest first."""
    titles = [title for title in dataset.table if isinstance(title, str) and may_name_people(title)]
    columns = [
        _Clue(title, labels, is_person_title(title))
        for title in titles
        if not is_site_title(title) and (labels := shared_labels(dataset.table[title])) is not None
    ]
    people, is_plain = people_in(dataset.ids.tolist())
    of_ids = _Clue(WITHOUT_SESSION, pd.factorize(np.array(people))[0], is_plain)
    yield from sorted([*columns, of_ids], key=lambda clue: not clue.is_plain)


def _are_alike(task: Neighbours, labels: np.ndarray, groups: np.ndarray, sites: np.ndarray) -> bool:
    """Tell whether rows that share a label are each other's nearest far beyond chance."""
    rows, nearest = task.rows, task.nearest[:, 0]
    counts = np.zeros((labels.max() + 1, sites.max() + 1), dtype=np.int32)
    np.add.at(counts, (labels[rows], sites[rows]), 1)
    asked = (counts.sum(axis=1)[labels[rows]] > 1) & (groups[rows] != groups[nearest])
    hits = np.sum(asked & (labels[rows] == labels[nearest]))
    # By chance, the nearest could be anyone else at its site.
    there, itself = sites[nearest], sites[nearest] == sites[rows]
    chances = (counts[labels[rows], there] - itself) / (counts.sum(axis=0)[there] - itself)
    by_chance = chances[asked].sum()
    # The two rows of a pair are one coincidence.
    return bool(4 * hits > asked.sum() and poisson.sf(hits // 2 - 1, by_chance / 2) < _CHANCE)


def _site_codes(dataset: Dataset, sites: Sequence[str]) -> np.ndarray:
    """Number the sites, whether the study names their column or only its title does."""
    sites = sites or [title for title in dataset.table if is_site_title(str(title))]
    if not sites:
        return np.zeros(len(dataset.table), dtype=int)
    return np.asarray(pd.factorize(dataset.column(sites[0]), use_na_sentinel=False)[0])


def _named(ids: np.ndarray, pairs: Sequence[Sequence[int]], most: int) -> str:
    return listed((f"{ids[first]} and {ids[second]}" for first, second in pairs), most)
