"""The regression forest, with the rules of MATLAB's TreeBagger."""

import math

import numpy as np

from prognome.errors import counted
from prognome.models.base import Model, Shape
from prognome.models.forests import trees
from prognome.models.forests.tree_growth import Sorted
from prognome.models.formula import Forest, Formula
from prognome.parameters import (
    is_count,
    is_positive,
    require,
    require_counts,
    require_seed,
    require_switches,
)
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream

MaxFeatures = int | float | str | None


class RandomForest(Model):
    """A regression forest with per-tree out-of-bag permutation importance.

    It differs from scikit-learn's forest where small samples feel it: leaf size counts bootstrap
    draws and not distinct people, and importance is measured out of bag. Tied cuts go to the
    feature drawn first, so no column is favoured. Features are compared as float32.

    Parameters
    ----------
    n_estimators : int, default=1000
    max_features : int, float, "sqrt" or None, default=1/3
        Features tried at each split: a count, a share (rounded up), or None for all (bagging).
    min_samples_leaf : int, default=5
        The fewest bootstrap draws in a leaf.
    importance : bool, default=True
        Whether to measure importances.
    random_state : int, RandomState or None

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_people,)
        The average of the trees that did not draw each person; the training mean if all did.
    oob_importances_ : ndarray of shape (n_features,)
        The rise in a tree's out-of-bag mean squared error when the feature is shuffled, averaged
        over all trees. Trees with fewer than two people out of bag count as zero.
    oob_importances_scaled_ : ndarray of shape (n_features,)
        That mean over its SD across trees, as MATLAB reports it.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 20))
    >>> forest = RandomForest(random_state=0).fit(X, 2 * X[:, 7])
    >>> int(forest.oob_importances_.argmax())
    7
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        max_features: MaxFeatures = 1 / 3,
        min_samples_leaf: int = 5,
        importance: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.importance = importance
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        check_forest_parameters(self)
        require_switches(self, "importance")

    def formula(self) -> Formula:
        """Return the trees."""
        return Formula(self.n_features_in_, forests=(Forest(self.trees_),))

    def describe(self, *, adjusted: bool) -> str:
        """Give the size of the forest and of its leaves."""
        leaves = f"at least {counted(self.min_samples_leaf, 'observation')} per leaf"
        if (tried := self.max_features) is None:
            return (
                f"an ensemble of {counted(self.n_estimators, 'bagged regression tree')} ({leaves})"
            )
        features = "the square root of the number of features"
        if not isinstance(tried, str):
            is_share = isinstance(tried, float)
            features = f"{tried:.0%} of the features" if is_share else counted(tried, "feature")
        return (
            f"a random forest of {counted(self.n_estimators, 'tree')} ({features} tried at each "
            f"split, and {leaves})"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for its trees."""
        tries = count_tries(self.max_features, shape.n_features)
        return {repr(self): self.n_estimators * tree_seconds(shape.n_people, tries)}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the trees and the features' ranks, which folds share if nothing is prepared."""
        size = shape.n_people * shape.n_features
        ranks, grown = 2 * size + min(2 * size, 2**23), 20 * shape.n_people * self.n_estimators
        return {"forest": (ranks, grown) if shape.is_plain else (0, grown + ranks + shape.n_bytes)}

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: None) -> None:
        grown = trees.grow(
            sorted_features(training),
            y,
            training.groups,
            stream(as_seed(self.random_state), "forest"),
            n_trees=self.n_estimators,
            tries=count_tries(self.max_features, training.n_features),
            min_leaf=self.min_samples_leaf,
        )
        self.trees_ = grown.trees
        self.notes_ += stump_notes(grown)
        self.oob_prediction_ = grown.oob_prediction()
        if self.importance:
            self.oob_importances_, self.oob_importances_scaled_ = grown.importances()


def check_forest_parameters(model: Model) -> None:
    """Refuse the parameters that every forest model has, if out of range."""
    require_counts(model, "n_estimators", "min_samples_leaf")
    require_seed(model)
    given = model.max_features
    usable = given in (None, "sqrt") or is_count(given) or is_positive(given, most=1)
    require(model, "max_features", usable, 'a count, a share up to 1.0, or "sqrt"')


def count_tries(max_features: MaxFeatures, n_features: int) -> int:
    """Turn ``max_features`` into the number of features tried at a split."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return math.isqrt(n_features)
    if is_count(max_features):
        return min(int(max_features), n_features)
    return max(math.ceil(max_features * n_features - 1e-9), 1)


def tree_seconds(n_people: float, tries: float) -> float:
    """Estimate the time to grow one tree."""
    return float((tries + 45) * n_people * 6e-10 * math.log2(max(n_people, 15) / 10) ** 2.2)


def sorted_features(training: TrainingSet) -> Sorted:
    """Sort once for all the forests of a fold; if nothing needs preparing, for all folds."""
    features = training.features
    if training.is_plain:
        everyone = features.remember("sorted", lambda: trees.sort_features(features.values))
        return everyone._replace(training=training.rows)
    return training.remember("sorted features", lambda: trees.sort_features(training.matrix))


def stump_notes(grown: trees.Grown) -> list[str]:
    """Say so if no tree could be split."""
    if (grown.trees.feature >= 0).any():
        return []
    return ["no tree could split (too few people, or nothing varies), so the mean was predicted"]
