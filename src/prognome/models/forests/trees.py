"""Forests as plain functions over arrays. Every forest in the package is grown here.

The compiled functions take the features as ``x[feature, person]``.
"""

from typing import NamedTuple

import numpy as np

from prognome.compiled import bare_kernel, inline_kernel
from prognome.errors import InputError
from prognome.models.forests import tree_growth
from prognome.models.forests.lanes import WIDTH
from prognome.models.forests.tree_growth import (
    N_TICKETS,
    GrowingTrees,
    Scratch,
    Sorted,
    Trees,
    divide,
    draw_below,
)

MAX_PEOPLE = 2**16 - 1  # sort orders are 16-bit, to keep them in cache
# Trees in a lot try the same features. With fewer lots, a small forest loses accuracy.
MIN_LOTS = 6
_SORTED_AT_ONCE, _MOST_ORDERED = 2**20, 2**22
_KEPT_BITS = 34


def sort_features(X: np.ndarray) -> Sorted:
    """Sort each column of people-by-features ``X`` once, for any number of forests."""
    if len(X) > MAX_PEOPLE:
        raise InputError(f"Forests take at most {MAX_PEOPLE:,} people; there are {len(X):,}.")
    x = _feature_major(X)
    ordered = len(X) if X.size <= _MOST_ORDERED else 0
    order, rank = np.empty((len(x), ordered), np.uint16), np.empty(x.shape, np.uint16)
    positions = np.arange(len(X), dtype=np.uint16)[None, :]
    width = _SORTED_AT_ONCE // len(X)
    for start in range(0, len(x), width):
        part = slice(start, start + width)
        people = np.argsort(x[part], axis=1, kind="stable")  # others break ties by processor
        order[part] = people[:, :ordered]
        np.put_along_axis(rank[part], people, positions, axis=1)
    return Sorted(x, order, rank, np.arange(len(X)))


def only(data: Sorted, columns: np.ndarray | list[int]) -> Sorted:
    """Keep some features, without sorting them again."""
    return Sorted(data.x[columns], data.order[columns], data.rank[columns], data.training)


def predict(trees: Trees, X: np.ndarray) -> np.ndarray:
    """Average the trees for each row of ``X``."""
    totals, counts = _summed(trees, _feature_major(X), np.zeros((1, len(X)), np.uint16))
    return np.asarray(totals / counts)


class Grown(NamedTuple):
    """A forest beside its training data, from which out-of-bag figures follow.

    ``y`` and each tree's ``draws`` have an entry for everyone in ``data``. Those who do not train
    count as drawn, which keeps them out of every out-of-bag figure.
    """

    trees: Trees
    data: Sorted
    y: np.ndarray
    draws: np.ndarray
    shuffle_seed: np.uint64
    mean: float

    def oob_prediction(self) -> np.ndarray:
        """Average the trees that did not draw each person; the training mean if all did."""
        totals, counts = _summed(self.trees, self.data.x, self.draws)[:, self.data.training]
        return np.where(counts > 0, totals / np.maximum(counts, 1), self.mean)

    def oob_error(self) -> float:
        """Return the mean squared error of the out-of-bag predictions."""
        return float(np.mean((self.y[self.data.training] - self.oob_prediction()) ** 2))

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's mean rise in error, and that mean over its SD across trees."""
        n_features, n_people = self.data.x.shape
        people, spans = _routing(self.trees, n_people)
        work = Shuffling(
            state=np.full(1, self.shuffle_seed),
            people=people,
            spans=spans,
            predicted=np.zeros(n_people),
            donors=np.empty_like(people),
            served=np.full(n_people, -1),
            first=np.full(n_features, -1),
            following=np.empty(len(spans), np.int64),
        )
        rises, squares = sums = np.zeros((2, n_features))
        _add_importances(work, self.trees, self.data.x, self.y, self.draws, sums)
        mean = rises / len(self.draws)
        spread = np.sqrt(np.maximum(squares / len(self.draws) - mean**2, 0))
        # A shuffle that only exchanges errors between people leaves rounding noise, not a rise.
        real = spread > 1e-12 * self.y[self.data.training].var()
        return mean, np.divide(mean, spread, out=np.zeros_like(mean), where=real)


def grow(
    data: Sorted,
    y: np.ndarray,
    groups: np.ndarray,
    generator: np.random.Generator,
    *,
    n_trees: int,
    tries: int,
    min_leaf: int,
) -> Grown:
    """Grow a forest on bootstrap samples of whole groups.

    Parameters
    ----------
    data : Sorted
    y : ndarray of shape (n_people,)
    groups : ndarray of shape (n_people,)
        Numbered 0, 1, 2 and so on.
    generator : Generator
    n_trees : int
    tries : int
        Features drawn at each node.
    min_leaf : int
        The fewest bootstrap draws in a leaf.
    """
    sizes, n = np.bincount(groups), data.x.shape[1]
    most_leaves = max(min(len(y), int(len(sizes) * sizes.max()) // min_leaf), 1)
    young = _room_for_trees(n_trees, n, 2 * most_leaves - 1)
    work = _scratch(n_trees, data, generator)
    every_y, every_group = np.zeros(n), np.full(n, len(sizes), np.uint16)
    every_y[data.training], every_group[data.training] = _rounded(y), groups
    tree_growth.bootstrap(work.state, every_group, np.empty(len(sizes) + 1, np.uint16), young)
    tree_growth.grow(work, data, every_y, int(tries), int(min_leaf), young)
    young.draws[:, every_group == len(sizes)] = 1
    used = np.flatnonzero(np.arange(young.left.shape[1]) < young.size[:, None])
    flat = (part.take(used) for part in (young.feature, young.left, young.value))
    roots = np.concatenate([[0], young.size.cumsum()])
    return Grown(Trees(roots, *flat), data, every_y, young.draws, work.state[0], y.mean())


def _rounded(y: np.ndarray) -> np.ndarray:
    """Drop the last digits, which differ between processors and would decide tied splits."""
    unit = np.ldexp(1.0, np.frexp(np.ptp(y))[1] - _KEPT_BITS)
    return np.asarray(np.round(y / unit) * unit)


def _room_for_trees(n_trees: int, n: int, most_nodes: int) -> GrowingTrees:
    nodes = (n_trees, most_nodes)
    return GrowingTrees(
        draws=np.empty((n_trees, n), np.uint16),
        people=np.empty((n_trees, n), np.uint16),
        spans=np.empty((*nodes, 2), np.uint16),
        feature=np.empty(nodes, np.int32),
        left=np.empty(nodes, np.int32),
        value=np.empty(nodes),
        size=np.ones(n_trees, np.int64),
        settled=np.zeros(n_trees, np.int64),
    )


def _scratch(n_trees: int, data: Sorted, generator: np.random.Generator) -> Scratch:
    n = data.x.shape[1]
    return Scratch(
        state=generator.integers(2**64, size=1, dtype=np.uint64),
        tickets=generator.random(N_TICKETS + WIDTH, np.float32),
        pool=np.arange(len(data.x), dtype=np.uint32),
        growing=np.arange(n_trees, dtype=np.uint32),
        lot=np.empty(min(max(n_trees // MIN_LOTS, 1), WIDTH), np.uint32),
        weights=_aligned_zeros(2 * WIDTH * n),
        lanes=_aligned_zeros(tree_growth.CUT + WIDTH),
        present=np.empty(n + 1, np.uint16),
        is_present=np.zeros(n, bool),
        bits=np.zeros(n // 64 + 1, np.uint64),
        by_rank=np.empty(n, np.uint16),
        line=np.empty(n, np.uint16),
    )


def _aligned_zeros(size: int) -> np.ndarray:
    """Start on a cache line, since lanes that straddle two take twice as long to read."""
    padded = np.zeros(size + WIDTH, np.float32)
    return padded[-padded.ctypes.data // padded.itemsize % WIDTH :][:size]


def _summed(trees: Trees, x: np.ndarray, draws: np.ndarray) -> np.ndarray:
    sums = np.zeros((2, x.shape[1]))
    _add_predictions(trees, x, draws, *_routing(trees, x.shape[1]), sums)
    return sums


def _routing(trees: Trees, n_people: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate room for people and for each node's span. Kernels take plain arrays quickest."""
    return np.empty(n_people, np.uint32), np.empty((np.diff(trees.roots).max(), 2), np.int64)


def _feature_major(X: np.ndarray) -> np.ndarray:
    return np.require(X.T, np.float32, ["C", "W"])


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
def _add_predictions(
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
def _add_importances(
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
