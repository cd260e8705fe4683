"""The random forest, and the stepwise bagging that Dvornek et al. (2016) built on it."""

import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from prognome.models.base import Model, Shape
from prognome.models.forests import trees
from prognome.models.forests.tree_growth import Sorted
from prognome.models.formula import Forest, Formula
from prognome.parameters import (
    COUNT,
    SEED,
    SWITCH,
    is_count,
    is_positive,
)
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream
from prognome.text.notes import Note

MaxFeatures = int | float | str | None
_ROUNDING = 1e-9
_MAX_FEATURES = {
    'a count, a share up to 1.0, or "sqrt"': lambda given: (
        given in (None, "sqrt") or is_count(given) or is_positive(given, most=1)
    )
}


@dataclass(eq=False, repr=False)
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

    n_estimators: int = field(default=1000, metadata=COUNT)
    _: KW_ONLY
    max_features: MaxFeatures = field(default=1 / 3, metadata=_MAX_FEATURES)
    min_samples_leaf: int = field(default=5, metadata=COUNT)
    importance: bool = field(default=True, metadata=SWITCH)
    random_state: RandomState = field(default=None, metadata=SEED)

    def formula(self) -> Formula:
        """Return the trees."""
        return Formula(self.n_features_in_, forests=(Forest(self.trees_),))

    def describe(self, *, adjusted: bool) -> str:
        """Give the size of the forest and of its leaves."""
        code = "model_bagging" if self.max_features is None else "model_forest"
        return Note(
            code, trees=self.n_estimators, tried=self.max_features, leaf=self.min_samples_leaf
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for its trees."""
        tries = self._count_tries(shape.n_features)
        return {repr(self): self.n_estimators * tree_seconds(shape.n_people, tries)}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the trees and the features' ranks, which folds share if nothing is prepared."""
        size = shape.n_people * shape.n_features
        ranks, grown = 2 * size + min(2 * size, 2**23), 20 * shape.n_people * self.n_estimators
        return {"forest": (ranks, grown) if shape.is_plain else (0, grown + ranks + shape.n_bytes)}

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: None) -> None:
        grown = self._grow(training, y, stream(as_seed(self.random_state), "forest"))
        self.trees_ = grown.trees
        self.notes_ += stump_notes(grown)
        self.oob_prediction_ = grown.oob_prediction()
        if self.importance:
            self.oob_importances_, self.oob_importances_scaled_ = grown.importances()

    def _grow(
        self,
        training: TrainingSet,
        y: np.ndarray,
        generator: np.random.Generator,
        inputs: list[int] | None = None,
    ) -> trees.Grown:
        """Grow its trees on some columns, or on all."""
        data = sorted_features(training)
        data = data if inputs is None else trees.only(data, inputs)
        sizes = {"n_trees": self.n_estimators, "min_leaf": self.min_samples_leaf}
        tries = self._count_tries(len(data.x))
        return trees.grow(data, y, training.groups, generator, tries=tries, **sizes)

    def _count_tries(self, n_features: int) -> int:
        """Turn ``max_features`` into the number of features tried at a split."""
        if self.max_features is None:
            return n_features
        if isinstance(self.max_features, str):
            return math.isqrt(n_features)
        if is_count(self.max_features):
            return min(int(self.max_features), n_features)
        return max(math.ceil(self.max_features * n_features - 1e-9), 1)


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
    return [] if (grown.trees.feature >= 0).any() else [Note("no_tree_split")]


@dataclass(eq=False, repr=False, kw_only=True)
class StepwiseBagging(Model):
    """The pipeline of Dvornek et al.: select, refine, bag, and correct the bias.

    1. A forest ranks the features by scaled out-of-bag importance. Those above the size of the most
       negative score are candidates. If there is none, the top feature is.
    2. Candidates are added in rank order, and kept if the out-of-bag error of bagged trees falls.
    3. Bagged trees are grown on the kept features.
    4. A line from out-of-bag predictions to true values corrects new predictions. If its slope is
       not positive, predictions are left uncorrected.

    Dvornek et al. do not give the stepwise rule or the two fallbacks; these are our reading.
    Out-of-bag figures are optimistic once they have chosen the features, so none is exposed.

    Parameters
    ----------
    n_selection_trees : int, default=5000
        Trees in step 1, where a third of the features are tried at each split.
    n_estimators : int, default=1000
        Trees in steps 2 and 3.
    max_features : int, float, "sqrt" or None, default=None
        Features tried at each split in steps 2 and 3. None is bagging.
    min_samples_leaf : int, default=5
        The fewest observations in a leaf, counting each bootstrap copy.
    stepwise, bias_correction : bool, default=True
        Switch off steps 2 and 4, for the simpler methods of Dvornek et al.
    random_state : int, RandomState or None

    Attributes
    ----------
    candidates_ : ndarray of int
        The columns that passed step 1, best first.
    inputs_ : ndarray of int
        The columns of the final trees.
    slope_, intercept_ : float
        The bias correction.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 50))
    >>> int(StepwiseBagging(random_state=0).fit(X, 2 * X[:, 7]).inputs_[0])
    7
    """

    n_selection_trees: int = field(default=5000, metadata=COUNT)
    n_estimators: int = field(default=1000, metadata=COUNT)
    max_features: MaxFeatures = field(default=None, metadata=_MAX_FEATURES)
    min_samples_leaf: int = field(default=5, metadata=COUNT)
    stepwise: bool = field(default=True, metadata=SWITCH)
    bias_correction: bool = field(default=True, metadata=SWITCH)
    random_state: RandomState = field(default=None, metadata=SEED)

    def formula(self) -> Formula:
        """Return the trees, with the bias correction."""
        forest = Forest(self.trees_, self.inputs_, self.slope_)
        return Formula(self.n_features_in_, self.intercept_, forests=(forest,))

    def selections(self) -> dict[str, np.ndarray]:
        """Return the candidates and the final inputs."""
        return {"candidate": self.candidates_, "final": self.inputs_}

    def describe(self, *, adjusted: bool) -> str:
        """Name the steps that it takes."""
        return Note("model_stepwise", final=self._bagging().describe(adjusted=adjusted), model=self)

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for the selection, which models share, and for trying about twenty candidates."""
        selecting = self.n_selection_trees * tree_seconds(shape.n_people, shape.n_features / 3)
        bagging = (21 if self.stepwise else 1) * self.n_estimators * tree_seconds(shape.n_people, 4)
        return {f"{self.n_selection_trees} selection trees": selecting, repr(self): bagging}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the larger of its forests."""
        return RandomForest(max(self.n_estimators, self.n_selection_trees)).memory(shape)

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: None) -> None:
        seed = as_seed(self.random_state)
        # Models that differ only in later steps find the earlier ones already done.
        selection = (y.tobytes(), seed, self.n_selection_trees, self.min_samples_leaf)
        self.candidates_, survived = training.remember(
            ("candidates", selection), lambda: self._select(training, y, seed)
        )
        if not survived:
            self.notes_.append(Note("top_feature_kept"))
        self.inputs_ = self.candidates_
        if self.stepwise:
            refinement = ("refined", selection, self.n_estimators, self.max_features)
            self.inputs_ = training.remember(refinement, lambda: self._refine(training, y, seed))
        final = self._bagging()._grow(training, y, stream(seed, "final trees"), list(self.inputs_))
        self.trees_ = final.trees
        self.notes_ += stump_notes(final)
        self.slope_, self.intercept_ = 1.0, 0.0
        if self.bias_correction:
            self._correct_bias(final.oob_prediction(), y)

    def _bagging(self) -> RandomForest:
        """Return the forest of steps 2 and 3."""
        tried, leaf = self.max_features, self.min_samples_leaf
        return RandomForest(self.n_estimators, max_features=tried, min_samples_leaf=leaf)

    def _select(self, training: TrainingSet, y: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
        generator = stream(seed, "selection")
        forest = RandomForest(self.n_selection_trees, min_samples_leaf=self.min_samples_leaf)
        return rank_candidates(*forest._grow(training, y, generator).importances(), generator)

    def _refine(self, training: TrainingSet, y: np.ndarray, seed: int) -> np.ndarray:
        generator = stream(seed, "stepwise")
        kept: list[int] = []
        lowest = np.inf
        for candidate in self.candidates_.tolist():
            error = self._bagging()._grow(training, y, generator, [*kept, candidate]).oob_error()
            if error < lowest:
                kept, lowest = [*kept, candidate], error
        return np.array(kept)

    def _correct_bias(self, out_of_bag: np.ndarray, y: np.ndarray) -> None:
        centred = out_of_bag - out_of_bag.mean()
        covariance, variance = centred @ (y - y.mean()), centred @ centred
        if covariance > 0 and variance > 1e-12 * len(y) * y.var() and np.ptp(y) > 0:
            self.slope_ = float(covariance / variance)
            self.intercept_ = float(y.mean() - self.slope_ * out_of_bag.mean())
        else:
            self.notes_.append(Note("bias_uncorrected"))


def rank_candidates(
    raw: np.ndarray, scaled: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Return the features above the size of the most negative score, and whether there were any.

    A feature used by one tree always scores the same size, so ties are common. They fail the
    threshold, and are ranked by raw importance and then at random.
    """
    ranked = np.lexsort((generator.random(len(raw)), -raw, -np.round(scaled, 12)))
    threshold = max(-scaled.min(), 0.0) * (1 + _ROUNDING)
    survivors = ranked[scaled[ranked] > threshold]
    return (survivors, True) if len(survivors) else (ranked[:1], False)
