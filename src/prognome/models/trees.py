"""Forests as plain functions over arrays. Every forest in the package is grown here."""

from dataclasses import dataclass

import numpy as np

from prognome.errors import InputError
from prognome.models import tree_kernels
from prognome.models.tree_kernels import Sorted, Trees

MAX_PEOPLE = 2**16 - 1  # sort orders are 16-bit, to keep them in cache
_SORT_WIDTH = 4096


def sort_features(X: np.ndarray) -> Sorted:
    """Sort each column of people-by-features ``X`` once, for any number of forests."""
    if len(X) > MAX_PEOPLE:
        raise InputError(f"Forests take at most {MAX_PEOPLE:,} people; there are {len(X):,}.")
    x = _feature_major(X)
    order, rank = np.empty(x.shape, np.uint16), np.empty(x.shape, np.uint16)
    positions = np.arange(len(X), dtype=np.uint16)[None, :]
    for start in range(0, len(x), _SORT_WIDTH):
        part = slice(start, start + _SORT_WIDTH)
        order[part] = np.argsort(x[part], axis=1, kind="stable")
        np.put_along_axis(rank[part], order[part], positions, axis=1)
    return Sorted(x, order, rank)


def only(data: Sorted, columns: np.ndarray | list[int]) -> Sorted:
    """Keep some features, without sorting them again."""
    return Sorted(data.x[columns], data.order[columns], data.rank[columns])


def predict(trees: Trees, X: np.ndarray) -> np.ndarray:
    """Average the trees for each row of ``X``."""
    all_trees = np.empty((0, 0), dtype=bool)
    return tree_kernels.sum_predictions(trees, _feature_major(X), all_trees) / (
        len(trees.roots) - 1
    )


@dataclass(frozen=True)
class Grown:
    """A forest beside its training data, from which out-of-bag figures follow."""

    trees: Trees
    data: Sorted
    y: np.ndarray
    outside: np.ndarray
    shuffle_seed: np.uint64

    def oob_prediction(self) -> np.ndarray:
        """Average the trees that did not draw each person; the training mean if all did."""
        totals = tree_kernels.sum_predictions(self.trees, self.data.x, self.outside)
        counts = np.count_nonzero(self.outside, axis=0)
        return np.where(counts > 0, totals / np.maximum(counts, 1), self.y.mean())

    def oob_error(self) -> float:
        """Return the mean squared error of the out-of-bag predictions."""
        return float(np.mean((self.y - self.oob_prediction()) ** 2))

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's mean rise in error, and that mean over its SD across trees."""
        rises, squares = tree_kernels.sum_importances(
            self.trees, self.data.x, self.y, self.outside, self.shuffle_seed
        )
        mean = rises / len(self.outside)
        spread = np.sqrt(np.maximum(squares / len(self.outside) - mean**2, 0))
        # A shuffle that only exchanges errors between people leaves rounding noise, not a rise.
        real = spread > 1e-12 * self.y.var()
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
        Numbered from 0 without gaps.
    generator : Generator
    n_trees : int
    tries : int
        Features drawn at each node.
    min_leaf : int
        The fewest bootstrap draws in a leaf.
    """
    sizes = np.bincount(groups)
    most_draws = int(len(sizes) * sizes.max())
    most_leaves = max(min(len(y), most_draws // min_leaf), 1)
    room = n_trees * (2 * most_leaves - 1)
    trees = Trees(
        np.empty(n_trees + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int64),
        np.empty(room),
    )
    outside = np.empty((n_trees, len(y)), dtype=bool)
    seeds = generator.integers(2**64, size=n_trees + 1, dtype=np.uint64)
    y = np.array(y, dtype=np.float64)
    work = tree_kernels.scratch(len(data.x), len(y), len(sizes), most_draws)
    tree_kernels.grow(work, data, y, groups, int(tries), int(min_leaf), seeds[1:], trees, outside)
    used = trees.roots[-1]
    trimmed = Trees(trees.roots, *(nodes[:used].copy() for nodes in trees[1:]))
    return Grown(trimmed, data, y, outside, seeds[0])


def _feature_major(X: np.ndarray) -> np.ndarray:
    return np.require(X.T, np.float32, ["C", "W"])
