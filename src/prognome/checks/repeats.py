"""Stop where one person would be counted as two, and so be tested on a model that they trained."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import poisson
from sklearn.isotonic import IsotonicRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from prognome.checks.duplicates import Neighbours, unit_free
from prognome.data.dataset import Dataset
from prognome.data.faults import Fault, leaving_out
from prognome.data.features import FeatureMatrix
from prognome.data.people import (
    ID,
    WITHOUT_SESSION,
    is_person_title,
    is_site_title,
    may_name_people,
    people_in,
    shared_labels,
)
from prognome.errors import InputError, listed
from prognome.targets.base import Target
from prognome.text.notes import Note

RARE_DUPLICATES = 0.005
_CHANCE = 1e-4

_HARM = "A model would be tested on people that it has seen."
_WHERE = "under [participants], or to Design in Python"
_WAY_OUT = f'If every row is a different, unrelated person, say so instead:\n  group = "{ID}"'
# The R² that the pairs must be worth. Large public cohorts hold a few people who took part twice.
LEAST_GAIN = 0.04
# How far two visits' outcomes may differ, as a share of how far neighbours' do. The first is a tie.
_WIDTHS = np.array([1e-6, 0.1, 0.3, 0.5])
# The odds needed at each width. By Ville's inequality, chance gives them once in so many studies.
_ODDS = np.array([1e5, 1e6, 1e6, 1e6])
# The share of nearest scans that are expected to be someone else's all the same.
_STRANGERS = 0.15
_FOLDS, _MOST_FITTED, _BEYOND = 5, 1200, slice(4, 7)
_REGRESSIONS = [(0.1, 0.001), (0.1, 0.1), (1, 0.01), (1, 1), (4, 0.01), (4, 0.3)]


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
    copies = Note("same_scans", pairs=_named(ids, pairs, 10))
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
    return np.unique(groups, return_inverse=True)[1], [Note("copies_kept_together", copies=copies)]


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
        pairs = paired_off(features.values, task, target.family.as_outputs(outcome), groups, codes)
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


def _clues(dataset: Dataset) -> list[tuple[str, np.ndarray, bool]]:
    """Return what joins rows: its name for `group`, each row's label, and whether it is plain."""
    titles = [title for title in dataset.table if isinstance(title, str) and may_name_people(title)]
    clues = [
        (title, labels, is_person_title(title))
        for title in titles
        if not is_site_title(title) and (labels := shared_labels(dataset.table[title])) is not None
    ]
    people, is_plain = people_in(dataset.ids.tolist())
    clues.append((WITHOUT_SESSION, pd.factorize(np.array(people))[0], is_plain))
    return sorted(clues, key=lambda clue: not clue[-1])  # the plainest first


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


def paired_off(
    values: np.ndarray, neighbours: Neighbours, y: np.ndarray, groups: np.ndarray, sites: np.ndarray
) -> np.ndarray:
    """Return the pairs of rows that look like one person, or none if the evidence is not strong."""
    pairs, squares = _candidates(neighbours, y, groups, sites)
    if not len(pairs):
        return pairs
    evidence = np.max(_evidence(squares) - np.log(_ODDS)[:, None], axis=0)
    if evidence.max() < 0:
        return pairs[:0]
    pairs = pairs[: evidence.argmax() + 1]
    return pairs if _r2_gained(values, neighbours, y, pairs) >= LEAST_GAIN else pairs[:0]


def _candidates(
    neighbours: Neighbours, y: np.ndarray, groups: np.ndarray, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows with their nearest, and give each one's squared distance in outcome from its own.

    The nearest comes first. The rest count if, like it, they are at the row's site, or are not.
    """
    rows, nearest = neighbours.rows, neighbours.nearest
    squares = np.square(y[rows, None] - y[nearest]).sum(axis=-1)
    at_home = sites[nearest] == sites[rows, None]
    squares[at_home != at_home[:, :1]] = np.nan
    usable = ~np.isnan(squares[:, 0]) & (groups[rows] != groups[nearest[:, 0]])
    partner_of: dict[int, int] = {}
    places = []
    for place in np.flatnonzero(usable):  # a pair, or a scan that is like many, is evidence once
        row, partner = rows[place], nearest[place, 0]
        if partner not in partner_of and partner_of.get(row) != partner:
            partner_of[partner] = row
            places.append(place)
    return np.column_stack([rows[places], nearest[places, 0]]), squares[places]


def _evidence(squares: np.ndarray) -> np.ndarray:
    """Add up, pair by pair, the log odds that the nearest's outcome is closer than the next ones'.

    Ties and sites give the next neighbours the same outcome too, and so add nothing.
    """
    spread = np.nanmean(squares, axis=1, keepdims=True)
    excess = (squares - np.nanmin(squares, axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
    closeness = np.exp(-excess / (2 * _WIDTHS[:, None, None] ** 2))
    odds = closeness[:, :, 0] / np.nanmean(closeness, axis=2)
    return np.asarray(np.log(_STRANGERS + (1 - _STRANGERS) * odds).cumsum(axis=1))


def _r2_gained(
    values: np.ndarray, neighbours: Neighbours, y: np.ndarray, pairs: np.ndarray
) -> float:
    """Return what the pairs add to the R² of a regression that never sees a row's nearest scan.

    A real signal adds nothing: two people differ by twice the variance that it leaves, or more.
    """
    known = ~np.isnan(y[neighbours.rows, 0])
    links = (np.ones(len(known)), (neighbours.rows, neighbours.nearest[:, 0]))
    clusters = connected_components(sparse.coo_array(links, shape=(len(y), len(y))))[1]
    rows = neighbours.rows[known][:_MOST_FITTED]
    folds = np.unique(clusters[rows], return_inverse=True)[1] % _FOLDS
    if not folds.any():
        return 0.0
    errors = _held_out_errors(unit_free(values[np.ix_(rows, neighbours.columns)]), y[rows], folds)
    # Neighbours beyond one person's own scans stand for a site, which the folds may keep whole.
    beyond = y[neighbours.nearest[known][:_MOST_FITTED, _BEYOND]]
    beyond = np.where(np.isnan(beyond), y[rows].mean(axis=0), beyond)
    of_site = np.sum((y[rows] - np.median(beyond, axis=1)) ** 2, axis=1)
    unexplained = min(each[np.isin(rows, pairs)].mean() for each in [*errors, of_site])
    within = np.sum((y[pairs[:, 0]] - y[pairs[:, 1]]) ** 2, axis=1).mean() / 2
    gain, variance = unexplained - within, y[rows].var(axis=0).sum()
    # A regression's misfit gives some gain, and small sites more. At a site, unlike in a person, a
    # scan is seldom the nearest of its own nearest.
    nearest = dict(zip(neighbours.rows, neighbours.nearest[:, 0], strict=True))
    are_mutual = np.mean([nearest[partner] == row for row, partner in pairs]) >= 0.5
    if gain < max((0.55 if are_mutual else 0.75) * unexplained, 0.15 * variance):
        return 0.0
    return float(gain / variance * len(np.unique(pairs)) / known.sum())


def _held_out_errors(scans: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Iterator[np.ndarray]:
    """Yield everyone's squared error under kernel ridge regressions, from straight to curved."""
    distances, y = euclidean_distances(scans.astype(float), squared=True), y - y.mean(axis=0)
    for curving, penalty in _REGRESSIONS:
        kernel = np.exp(-curving * distances / distances.mean())
        ridge = KernelRidge(penalty, kernel="precomputed")
        predicted = cross_val_predict(ridge, kernel, y, cv=PredefinedSplit(folds))
        # A rising curve lets them fit classes, floors and ceilings.
        fitted = list(map(IsotonicRegression().fit_transform, predicted.T, y.T))
        yield np.sum((y.T - fitted) ** 2, axis=0)
