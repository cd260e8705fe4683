"""Divide things up: people into folds that split no group, and keys into equal ones."""

import heapq
from collections.abc import Hashable, Iterable

import numpy as np


def deal(groups: np.ndarray, n_folds: int, generator: np.random.Generator) -> np.ndarray:
    """Give each person a fold number at random, so that folds are as even as the groups allow.

    Parameters
    ----------
    groups : ndarray of shape (n_people,)
        People with the same value share a fold.
    n_folds : int
        With fewer groups than this, each group is a fold.
    generator : Generator
    """
    _, group_of_person, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = generator.permutation(len(sizes))
    # Only groups large enough to unbalance a fold go first; sorting all would repeat the split.
    large = np.where(sizes * n_folds * 4 > len(groups), sizes, 0)
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    loads = [(0, fold) for fold in range(n_folds)]
    for group in shuffled[np.argsort(-large[shuffled], kind="stable")].tolist():
        load, fold = loads[0]
        fold_of_group[group] = fold
        heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    return fold_of_group[group_of_person]


def alike(keys: Iterable[Hashable]) -> list[list[int]]:
    """Gather the positions of equal keys."""
    positions: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return list(positions.values())
