"""Compiled predictions and out-of-bag importance. Features are passed as ``x[feature, person]``."""

from typing import NamedTuple

import numpy as np

from prognome.compiled import bare_kernel, inline_kernel
from prognome.models.forests.tree_parts import Trees, divide, draw_below


@inline_kernel
def _route(
    trees: Trees,
    tree: int,
    x: np.ndarray,
    draws: np.ndarray,
    people: np.ndarray,
    spans: np.ndarray,
    predicted: np.ndarray,
) -> int:
    """Send the people with no ``draws`` down a tree together, and count them.

    Each node gets a span of ``people``, and a leaf adds its value to its people's ``predicted``.
    """
    root, count = trees.roots[tree], 0
    for person in range(len(draws)):
        people[count] = person
        count += draws[person] == 0
    spans[0, 0], spans[0, 1] = 0, count
    for node in range(root, trees.roots[tree + 1]):
        column, value = trees.feature[node], trees.value[node]
        if column >= 0:
            divide(people, spans, node - root, trees.left[node], x[column], value)
        else:
            for person in people[spans[node - root, 0] : spans[node - root, 1]]:
                predicted[person] += value
    return count


@bare_kernel
def _descend(
    trees: Trees, root: int, node: int, x: np.ndarray, person: int, swap: int, donor: int
) -> float:
    """Predict one person from a node down, taking feature ``swap`` from the person ``donor``."""
    while trees.feature[node] >= 0:
        column = trees.feature[node]
        observed = x[column, donor if column == swap else person]
        node = root + trees.left[node] + (observed > trees.value[node])
    return trees.value[node]


@bare_kernel
def add_predictions(
    trees: Trees,
    x: np.ndarray,
    draws: np.ndarray,
    people: np.ndarray,
    spans: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up and count the trees that did not draw each person. One row of draws may serve all."""
    for tree in range(len(trees.roots) - 1):
        drawn = draws[min(tree, len(draws) - 1)]
        for person in people[: _route(trees, tree, x, drawn, people, spans, sums[0])]:
            sums[1, person] += 1


class Shuffling(NamedTuple):
    """Working arrays for importances."""

    state: np.ndarray
    people: np.ndarray
    spans: np.ndarray
    predicted: np.ndarray  # by person, under the current tree
    donors: np.ndarray
    served: np.ndarray  # by person, the first node of the feature that was last shuffled
    first: np.ndarray  # by feature, its first node in the current tree
    following: np.ndarray  # by node, the next with the same feature


@bare_kernel
def add_importances(
    work: Shuffling, trees: Trees, x: np.ndarray, y: np.ndarray, draws: np.ndarray, sums: np.ndarray
) -> None:
    """Add up each tree's rise in out-of-bag error when a feature is shuffled, and its square.

    Only the people who reach a node of that feature can move, so only they draw a donor.
    """
    people, spans, donors = work.people, work.spans, work.donors
    for tree in range(len(trees.roots) - 1):
        root, stop = trees.roots[tree], trees.roots[tree + 1]
        count = _route(trees, tree, x, draws[tree], people, spans, work.predicted)
        for k in range(count):
            donors[k] = people[k]
        for node in range(stop - 1, root - 1, -1):
            column = trees.feature[node]
            if column >= 0:
                work.following[node - root], work.first[column] = work.first[column], node
        for top in range(root, stop):
            column = trees.feature[top]
            if column < 0 or work.first[column] != top:
                continue
            work.first[column] = -1
            node, used, rise = top, 0, 0.0
            while node >= 0:
                for person in people[spans[node - root, 0] : spans[node - root, 1]]:
                    if work.served[person] != top:
                        pick = used + draw_below(work.state, count - used)
                        donors[used], donors[pick] = donors[pick], donors[used]
                        moved = _descend(trees, root, node, x, person, column, donors[used])
                        rise += (y[person] - moved) ** 2 - (y[person] - work.predicted[person]) ** 2
                        work.served[person], used = top, used + 1
                node = work.following[node - root]
            sums[0, column] += rise / max(count, 1)
            sums[1, column] += (rise / max(count, 1)) ** 2
        for k in range(count):
            work.predicted[people[k]] = 0.0
