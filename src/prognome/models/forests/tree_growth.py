"""Compiled growth of regression trees, sixteen at a time.

Growth goes in rounds, and each tree offers one node per round. Sixteen nodes take a lane each, with
zeros for the people outside them, so that one walk along a feature's order finds all sixteen cuts.

Those nodes try the same features. Every tree is still drawn exactly as if it grew alone, and the
lots of a round go through the features in turn, which evens out what sharing would add in noise.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from prognome.compiled import bare_kernel, inline_kernel
from prognome.models.forests.lanes import WIDTH, every, if_above, load, store

# Gains within this share of each other are tied, so that rounding error never settles a tie.
TIE = 1e-5
N_TICKETS = 4096
# The rows of `Scratch.lanes`.
DRAWS, BAR, TICKET, ATTEMPT, CUT = (row * WIDTH for row in range(5))


class Trees(NamedTuple):
    """A forest as flat arrays. ``roots`` has one further entry, the number of nodes.

    Node ``k`` is a leaf worth ``value[k]`` if ``feature[k] < 0``. Otherwise rows with
    ``x <= value[k]`` go to node ``root + left[k]``, and the rest to the node after that.
    """

    roots: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    value: np.ndarray


class Sorted(NamedTuple):
    """Features as ``x[feature, person]``, with ``order[f, rank[f, person]] == person``.

    ``order`` only saves time, and may have no columns. People outside ``training`` are never drawn,
    so they change no tree.
    """

    x: np.ndarray
    order: np.ndarray
    rank: np.ndarray
    training: np.ndarray


class GrowingTrees(NamedTuple):
    """Trees as they grow, a row each. The nodes are those of :class:`Trees`."""

    draws: np.ndarray  # by person
    people: np.ndarray  # those drawn, arranged node by node
    spans: np.ndarray  # each node's range in `people`
    feature: np.ndarray
    left: np.ndarray
    value: np.ndarray
    size: np.ndarray
    settled: np.ndarray  # how many of the nodes have had their turn


class Scratch(NamedTuple):
    """Working arrays."""

    state: np.ndarray  # of the random generator
    tickets: np.ndarray  # random numbers in [0, 1), of which the highest wins a tie
    pool: np.ndarray  # feature numbers, shuffled as they are drawn
    growing: np.ndarray  # the trees that may still split
    lot: np.ndarray  # the tree in each lane
    weights: np.ndarray  # by person: lanes of draws, then lanes of draws times centred target
    lanes: np.ndarray  # each node's draws, and its best cut so far
    present: np.ndarray  # the people in any of the nodes
    is_present: np.ndarray
    bits: np.ndarray  # a bit per rank
    by_rank: np.ndarray
    line: np.ndarray  # the people present, in one feature's order


@inline_kernel
def draw_below(state: np.ndarray, bound: int) -> Any:
    """Draw an integer in [0, bound) by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((z >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@inline_kernel
def divide(
    people: np.ndarray, spans: np.ndarray, node: int, child: int, x: np.ndarray, cut: float
) -> None:
    """Arrange a node's span of ``people`` so that each of its two children has a span of it."""
    start, stop = np.uint64(spans[node, 0]), np.uint64(spans[node, 1])
    middle = start
    for position in range(start, stop):
        person = people[position]
        people[position] = people[middle]
        people[middle] = person
        middle += np.uint64(x[person] <= cut)
    spans[child, 0], spans[child, 1] = start, middle
    spans[child + 1, 0], spans[child + 1, 1] = middle, stop


@bare_kernel
def bootstrap(
    state: np.ndarray, groups: np.ndarray, drawn: np.ndarray, trees: GrowingTrees
) -> None:
    """Draw groups with replacement for each tree, and put their people in its root.

    The last group is everyone who does not train.
    """
    for tree in range(len(trees.size)):
        for group in range(len(drawn)):
            drawn[group] = 0
        for _ in range(len(drawn) - 1):
            drawn[np.uint64(draw_below(state, len(drawn) - 1))] += 1
        in_bag = np.uint64(0)
        for person in range(len(groups)):
            trees.people[tree, in_bag] = person
            trees.draws[tree, person] = draws = drawn[groups[person]]
            in_bag += np.uint64(draws > 0)
        trees.spans[tree, 0, 0], trees.spans[tree, 0, 1] = 0, in_bag


@inline_kernel
def _offer(
    work: Scratch,
    trees: GrowingTrees,
    tree: int,
    y: np.ndarray,
    min_leaf: int,
    lane: int,
    present: int,
) -> int:
    """Put a tree's next node that might split in a lane. Return the number present, or else -1."""
    draws, people, spans = trees.draws[tree], trees.people[tree], trees.spans[tree]
    for node in range(trees.settled[tree], trees.size[tree]):
        start, stop = np.uint64(spans[node, 0]), np.uint64(spans[node, 1])
        count, total, spread, first = 0.0, 0.0, 0.0, y[people[start]]
        for position in range(start, stop):
            times, offset = np.float64(draws[people[position]]), y[people[position]] - first
            count += times
            total += times * offset
            spread += times * abs(offset)
        shift = total / count
        trees.feature[tree, node], trees.left[tree, node] = -1, -1
        trees.value[tree, node] = first + shift
        if count >= 2 * min_leaf and spread > 0:
            scale = 1 / spread
            for position in range(start, stop):
                person = people[position]
                place = np.uint64(2 * WIDTH * person + lane)
                work.weights[place] = draws[person]
                pull = draws[person] * (y[person] - first - shift)
                work.weights[place + np.uint64(WIDTH)] = pull * scale
                work.present[np.uint64(present)] = person
                present += not work.is_present[person]
                work.is_present[person] = True
            work.lanes[DRAWS + lane], trees.settled[tree] = count, node + 1
            return present
    return -1


@inline_kernel
def _line_up(work: Scratch, data: Sorted, column: int, present: int) -> np.ndarray:
    """Put the people present in the order of one feature, by setting and reading a bit per rank."""
    bits, line, order, ranks = work.bits, work.line, work.by_rank, data.rank[column]
    for person in work.present[:present]:
        rank = np.uint64(ranks[person])
        order[rank] = person
        bits[rank >> np.uint64(6)] |= np.uint64(1) << (rank & np.uint64(63))
    filled = np.uint64(0)
    for word in range(len(bits)):
        marks = bits[word]
        bits[word] = 0
        while marks:
            line[filled] = order[np.uint64(word * 64) + trailing_zeros(marks)]  # type: ignore[call-arg]
            filled += np.uint64(1)
            marks &= marks - np.uint64(1)
    return line[:present]


@inline_kernel
def _scan(work: Scratch, walk: np.ndarray, x: np.ndarray, min_leaf: int, attempt: int) -> None:
    """Walk one feature's order, and keep its best cut in the lanes where it is the best so far."""
    weights, lanes = work.weights, work.lanes
    draws, zero, margin = load(lanes, DRAWS), every(0), every(1 + TIE)
    least = every(min_leaf - 0.5) * (draws - every(min_leaf - 0.5))
    count, total, best, cut, low = zero, zero, zero, zero, x[walk[0]]
    for position in range(len(walk) - 1):
        place, high = 2 * WIDTH * walk[position], x[walk[position + 1]]
        count, total = count + load(weights, place), total + load(weights, place + WIDTH)
        if low < high:
            pairs = count * (draws - count)
            gain = if_above(pairs, least, total * total / pairs, zero)
            cut = if_above(gain, best, every(low), cut)
            best = if_above(gain, best, gain * margin, best)
        low = high
    bar, held = load(lanes, BAR), load(lanes, TICKET)
    ticket = load(work.tickets, draw_below(work.state, N_TICKETS))
    claim = if_above(best, bar * margin, every(2), if_above(best * margin, bar, ticket, zero))
    store(lanes, BAR, if_above(best, bar * margin, best, bar))
    store(lanes, TICKET, if_above(claim, held, ticket, held))
    store(lanes, ATTEMPT, if_above(claim, held, every(attempt), load(lanes, ATTEMPT)))
    store(lanes, CUT, if_above(claim, held, cut, load(lanes, CUT)))


@inline_kernel
def _split(trees: GrowingTrees, tree: int, column: int, x: np.ndarray, cut: float) -> None:
    """Give the node on offer its children, and move the cut midway between their people."""
    node, child = trees.settled[tree] - 1, trees.size[tree]
    people, spans = trees.people[tree], trees.spans[tree]
    divide(people, spans, node, child, x, cut)
    low, high = np.float32(-np.inf), np.float32(np.inf)
    for position in range(np.uint64(spans[node, 0]), np.uint64(spans[node, 1])):
        value = x[people[position]]
        low = max(low, value if value <= cut else np.float32(-np.inf))
        high = min(high, value if value > cut else np.float32(np.inf))
    # Two float32 values always have a float64 strictly between them.
    trees.value[tree, node] = (np.float64(low) + np.float64(high)) / 2
    trees.feature[tree, node], trees.left[tree, node], trees.size[tree] = column, child, child + 2


@bare_kernel
def _settle(
    work: Scratch,
    data: Sorted,
    trees: GrowingTrees,
    tried: np.ndarray,
    min_leaf: int,
    filled: int,
    present: int,
) -> None:
    """Find and make the cuts of the nodes in the first lanes, and empty the lanes."""
    lanes, draws = work.lanes, load(work.lanes, DRAWS)
    store(lanes, BAR, every(TIE * TIE) / (draws * draws))  # a smaller gain is rounding error
    store(lanes, TICKET, every(1))
    store(lanes, ATTEMPT, every(-1))
    # The absent weigh nothing, so unless they are many, everyone's order serves as it stands.
    sparse = 3 * present < 2 * data.rank.shape[1] or not data.order.size
    for attempt in range(len(tried)):
        column = tried[attempt]
        walk = _line_up(work, data, column, present) if sparse else data.order[column]
        _scan(work, walk, data.x[column], min_leaf, attempt)
    for lane in range(filled):
        if lanes[ATTEMPT + lane] >= 0:
            column = tried[np.uint64(lanes[ATTEMPT + lane])]
            _split(trees, work.lot[lane], column, data.x[column], lanes[CUT + lane])
    for person in work.present[:present]:
        store(work.weights, 2 * WIDTH * person, every(0))
        store(work.weights, 2 * WIDTH * person + WIDTH, every(0))
        work.is_present[person] = False


@inline_kernel
def _draw_features(work: Scratch, start: int, tries: int) -> int:
    """Draw features to follow those before ``start`` in the pool, and return where they begin.

    If too few are left, they come first and the rest are drawn afresh.
    """
    pool, left = work.pool, len(work.pool) - start
    for step in range(tries):
        if left >= tries:
            place, pick = start + step, start + step + draw_below(work.state, left - step)
        elif step < left:
            place, pick = step, start + step
        else:
            place, pick = step, step + draw_below(work.state, len(pool) - step)
        pool[place], pool[pick] = pool[pick], pool[place]
    return start if left >= tries else 0


@bare_kernel
def grow(
    work: Scratch, data: Sorted, y: np.ndarray, tries: int, min_leaf: int, trees: GrowingTrees
) -> None:
    """Grow every tree from its root."""
    n_growing = len(work.growing)
    while n_growing:
        kept, filled, present, drawn = 0, 0, 0, 0
        for position in range(n_growing):
            tree = work.growing[position]
            now_present = _offer(work, trees, tree, y, min_leaf, filled, present)
            if now_present >= 0:
                work.lot[filled] = work.growing[kept] = tree
                kept, filled, present = kept + 1, filled + 1, now_present
            if filled == len(work.lot) or (filled and position == n_growing - 1):
                start = _draw_features(work, drawn, tries)
                drawn = start + tries
                _settle(work, data, trees, work.pool[start:drawn], min_leaf, filled, present)
                filled, present = 0, 0
        n_growing = kept
