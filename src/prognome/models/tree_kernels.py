"""Compiled growth of regression trees, with out-of-bag predictions and importance.

A forest is four flat arrays. Node ``k`` is a leaf worth ``value[k]`` if ``feature[k] < 0``.
Otherwise rows with ``x <= value[k]`` go to node ``left[k]`` and the rest to ``left[k] + 1``.
Features are passed feature-major: ``x[feature, person]``.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from prognome.compiled import bare_kernel, inline_kernel, kernel

# A later cut must beat the best by this share, so rounding error never settles a tie.
TIE = 1e-9
# The best possible gain is worth finding only where chance is likely to reach it.
CEILING_MAX_DRAWS, CEILING_MIN_TRIES = 32, 16


class Sorted(NamedTuple):
    """Features with their sort order. ``order[f, rank[f, person]] == person``."""

    x: np.ndarray
    order: np.ndarray
    rank: np.ndarray


class Trees(NamedTuple):
    """A grown forest; ``roots`` has one further entry, the number of nodes."""

    roots: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    value: np.ndarray


class Scratch(NamedTuple):
    """Working arrays for growing trees, allocated once per forest."""

    state: np.ndarray  # of the random generator
    pool: np.ndarray  # feature numbers, shuffled as they are drawn
    drawn: np.ndarray  # how often the tree drew each group
    people: np.ndarray  # those drawn, arranged node by node
    spans: np.ndarray  # each node's range in `people`
    weight: np.ndarray  # each person's draws, and zero outside the node
    pull: np.ndarray  # draws times centred target, and zero outside the node
    factor: np.ndarray  # turns a squared pull into a gain, by draws on the left; 0 if not allowed
    most: np.ndarray  # the largest pull that any subset has, by draws
    bits: np.ndarray  # a bit per rank
    line: np.ndarray  # a small node's members in one feature's order


def scratch(n_features: int, n_people: int, n_groups: int, most_draws: int) -> Scratch:
    """Allocate the working arrays."""
    return Scratch(
        state=np.empty(1, np.uint64),
        pool=np.arange(n_features, dtype=np.uint32),
        drawn=np.empty(n_groups, np.uint32),
        people=np.empty(n_people, np.uint16),
        spans=np.empty((2 * n_people + 1, 2), np.int64),
        weight=np.zeros(n_people, np.uint64),
        pull=np.zeros(n_people),
        factor=np.empty(most_draws + 1),
        most=np.empty(CEILING_MAX_DRAWS + 1),
        bits=np.zeros(n_people // 64 + 1, np.uint64),
        line=np.empty(n_people, np.uint16),
    )


@inline_kernel
def _below(state: np.ndarray, bound: int) -> np.uint64:
    """Draw an integer in [0, bound) by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@inline_kernel
def _ceiling(work: Scratch, members: np.ndarray, draws: int) -> float:
    """Find the largest gain of any division of the node, by a knapsack over draws.

    Among thousands of features one soon reaches it, and no later feature could then win.
    """
    most = work.most
    most[0] = 0.0
    for count in range(1, draws + 1):
        most[count] = -np.inf
    for person in members:
        size = np.int64(work.weight[person])
        for count in range(draws, size - 1, -1):
            most[count] = max(most[count], most[count - size] + work.pull[person])
    ceiling = 0.0
    for count in range(draws):
        if most[count] > 0:
            ceiling = max(ceiling, most[count] * most[count] * work.factor[count])
    return ceiling


@inline_kernel
def _line_up(work: Scratch, data: Sorted, column: int, members: np.ndarray) -> np.ndarray:
    """Put a node's members in the order of one feature, by setting and reading a bit per rank."""
    bits, line, order, ranks = work.bits, work.line, data.order[column], data.rank[column]
    for person in members:
        rank = np.uint64(ranks[person])
        bits[rank >> np.uint64(6)] |= np.uint64(1) << (rank & np.uint64(63))
    filled = np.uint64(0)
    for word in range(len(bits)):
        marks = bits[word]
        bits[word] = 0
        while marks:
            line[filled] = order[np.uint64(word * 64) + trailing_zeros(marks)]  # type: ignore[call-arg]
            filled += np.uint64(1)
            marks &= marks - np.uint64(1)
    return line[: len(members)]


@bare_kernel
def _scan(
    walk: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    factor: np.ndarray,
    x: np.ndarray,
    bar: float,
) -> tuple[float, float]:
    """Walk one feature's order; return the raised bar and the cut that raised it, if any did."""
    draws, total, cut = np.uint64(0), 0.0, 0.0
    for position in range(len(walk) - 1):
        person = walk[position]
        draws += weight[person]
        total += pull[person]
        if total * total * factor[draws] > bar:
            following = position + 1
            while not weight[walk[following]]:
                following += 1
            low, high = np.float64(x[person]), np.float64(x[walk[following]])
            # Tested first, the weight would be a branch that the processor cannot predict.
            if low < high and weight[person]:
                # Two float32 values always have a float64 strictly between them.
                bar, cut = total * total * factor[draws] * (1 + TIE), (low + high) / 2
    return bar, cut


@inline_kernel
def _best_cut(
    work: Scratch, data: Sorted, members: np.ndarray, draws: int, tries: int
) -> tuple[int, float]:
    """Try features in random order and keep the first best cut; feature -1 means none."""
    pool, everyone = work.pool, data.order.shape[1]
    # People outside the node weigh nothing, so a large node walks everyone's order as it stands.
    sparse = everyone > 32 and everyone > 3 * len(members)
    ceiling = np.inf
    if draws <= CEILING_MAX_DRAWS and tries >= CEILING_MIN_TRIES:
        ceiling = _ceiling(work, members, draws)
    best_feature, best_cut, bar = -1, 0.0, 0.0
    for attempt in range(tries):
        pick = np.uint64(attempt) + _below(work.state, len(pool) - attempt)
        column = pool[pick]
        pool[pick] = pool[attempt]
        pool[attempt] = column
        walk = _line_up(work, data, column, members) if sparse else data.order[column]
        raised, cut = _scan(walk, work.weight, work.pull, work.factor, data.x[column], bar)
        if raised > bar:
            best_feature, best_cut, bar = int(column), cut, raised
            if bar >= ceiling:
                break
    return best_feature, best_cut


@inline_kernel
def _settle(
    work: Scratch,
    data: Sorted,
    y: np.ndarray,
    groups: np.ndarray,
    members: np.ndarray,
    tries: int,
    min_leaf: int,
) -> tuple[int, float]:
    """Return a node's feature and cut, or -1 and its mean if it is a leaf."""
    draws, total, varies = 0, 0.0, False
    for person in members:
        draws += work.drawn[groups[person]]
        total += work.drawn[groups[person]] * y[person]
        varies |= y[person] != y[members[0]]
    mean = total / draws
    if not varies or draws < 2 * min_leaf:
        return -1, mean
    for person in members:
        work.weight[person] = work.drawn[groups[person]]
        work.pull[person] = work.drawn[groups[person]] * (y[person] - mean)
    for count in range(draws + 1):
        allowed = min_leaf <= count <= draws - min_leaf
        work.factor[count] = 1.0 / (count * (draws - count)) if allowed else 0.0
    column, cut = _best_cut(work, data, members, draws, tries)
    for person in members:
        work.weight[person], work.pull[person] = 0, 0.0
    return column, mean if column < 0 else cut


@inline_kernel
def _bootstrap(work: Scratch, groups: np.ndarray, outside: np.ndarray) -> int:
    """Draw groups with replacement, and return how many people that brings in."""
    for group in range(len(work.drawn)):
        work.drawn[group] = 0
    for _ in range(len(work.drawn)):
        work.drawn[_below(work.state, len(work.drawn))] += 1
    in_bag = 0
    for person in range(len(groups)):
        work.people[in_bag] = person
        outside[person] = work.drawn[groups[person]] == 0
        in_bag += not outside[person]
    return in_bag


@inline_kernel
def _divide(members: np.ndarray, x: np.ndarray, cut: float) -> int:
    """Move the members at or below the cut to the front, and count them."""
    n_left = 0
    for position in range(len(members)):
        person = members[position]
        members[position] = members[n_left]
        members[n_left] = person
        n_left += x[person] <= cut
    return n_left


@bare_kernel
def _descend(trees: Trees, node: int, x: np.ndarray, person: int, swap: int, donor: int) -> float:
    """Predict one person with one tree, taking feature ``swap`` from the person ``donor``."""
    while trees.feature[node] >= 0:
        column = trees.feature[node]
        observed = x[column, donor if column == swap else person]
        node = trees.left[node] + (observed > trees.value[node])
    return trees.value[node]


@bare_kernel
def grow(
    work: Scratch,
    data: Sorted,
    y: np.ndarray,
    groups: np.ndarray,
    tries: int,
    min_leaf: int,
    seeds: np.ndarray,
    trees: Trees,
    outside: np.ndarray,
) -> None:
    """Grow a tree per seed into ``trees``, and mark in ``outside`` whom each tree did not draw."""
    spans, n_nodes = work.spans, 0
    for tree in range(len(seeds)):
        work.state[0] = seeds[tree]
        spans[0, 0], spans[0, 1] = 0, _bootstrap(work, groups, outside[tree])
        trees.roots[tree] = root = node = n_nodes
        n_nodes += 1
        while node < n_nodes:
            start, stop = spans[node - root, 0], spans[node - root, 1]
            members = work.people[start:stop]
            column, value = _settle(work, data, y, groups, members, tries, min_leaf)
            trees.feature[node], trees.value[node], trees.left[node] = column, value, -1
            if column >= 0:
                middle, child = start + _divide(members, data.x[column], value), n_nodes - root
                spans[child, 0], spans[child, 1] = start, middle
                spans[child + 1, 0], spans[child + 1, 1] = middle, stop
                trees.left[node] = n_nodes
                n_nodes += 2
            node += 1
    trees.roots[len(seeds)] = n_nodes


@kernel
def sum_predictions(trees: Trees, x: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Sum each person's trees marked in ``asked[tree, person]``; all trees if it is empty."""
    totals = np.zeros(x.shape[1])
    for tree in range(len(trees.roots) - 1):
        for person in range(x.shape[1]):
            if not asked.size or asked[tree, person]:
                totals[person] += _descend(trees, trees.roots[tree], x, person, -1, 0)
    return totals


@kernel
def sum_importances(
    trees: Trees, x: np.ndarray, y: np.ndarray, outside: np.ndarray, seed: np.uint64
) -> tuple[np.ndarray, np.ndarray]:
    """Sum over trees the rise in out-of-bag error when a feature is shuffled, and its square."""
    rises, squares = np.zeros(x.shape[0]), np.zeros(x.shape[0])
    last_used = np.full(x.shape[0], -1)
    people, donors = np.empty(len(y), np.int64), np.empty(len(y), np.int64)
    errors, state = np.empty(len(y)), np.full(1, seed)
    for tree in range(len(trees.roots) - 1):
        root, count = trees.roots[tree], 0
        for person in range(len(y)):
            people[count] = donors[count] = person
            count += outside[tree, person]
        if count < 2:
            continue
        for k in range(count):
            errors[k] = (y[people[k]] - _descend(trees, root, x, people[k], -1, 0)) ** 2
        for node in range(root, trees.roots[tree + 1]):
            column = trees.feature[node]
            if column < 0 or last_used[column] == tree:
                continue
            last_used[column] = tree
            rise = 0.0
            for k in range(count):
                pick = k + np.int64(_below(state, count - k))
                donors[k], donors[pick] = donors[pick], donors[k]
                shuffled = _descend(trees, root, x, people[k], column, donors[k])
                rise += (y[people[k]] - shuffled) ** 2 - errors[k]
            rises[column] += rise / count
            squares[column] += (rise / count) ** 2
    return rises, squares
