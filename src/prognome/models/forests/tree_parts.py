"""What growing trees and using them have in common."""

from typing import Any, NamedTuple

import numpy as np

from prognome.compiled import inline_kernel


class Trees(NamedTuple):
    """A forest as flat arrays. ``roots`` has one further entry, the number of nodes.

    Node ``k`` is a leaf worth ``value[k]`` if ``feature[k] < 0``. Otherwise rows with
    ``x <= value[k]`` go to node ``root + left[k]``, and the rest to the node after that.
    """

    roots: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    value: np.ndarray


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
