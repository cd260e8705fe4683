"""Forest selection, stepwise bagging and bias correction (Dvornek et al. 2016)."""

import numpy as np

from prognome.errors import counted
from prognome.models.base import Model, Shape
from prognome.models.forests import trees
from prognome.models.forests.forest import (
    MaxFeatures,
    RandomForest,
    check_forest_parameters,
    count_tries,
    sorted_features,
    stump_notes,
    tree_seconds,
)
from prognome.models.formula import Forest, Formula
from prognome.parameters import require_counts, require_switches
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream

_ROUNDING = 1e-9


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

    def __init__(
        self,
        *,
        n_selection_trees: int = 5000,
        n_estimators: int = 1000,
        max_features: MaxFeatures = None,
        min_samples_leaf: int = 5,
        stepwise: bool = True,
        bias_correction: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.n_selection_trees = n_selection_trees
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.stepwise = stepwise
        self.bias_correction = bias_correction
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        check_forest_parameters(self)
        require_counts(self, "n_selection_trees")
        require_switches(self, "stepwise", "bias_correction")

    def formula(self) -> Formula:
        """Return the trees, with the bias correction."""
        forest = Forest(self.trees_, self.inputs_, self.slope_)
        return Formula(self.n_features_in_, self.intercept_, forests=(forest,))

    def selections(self) -> dict[str, np.ndarray]:
        """Return the candidates and the final inputs."""
        return {"candidate": self.candidates_, "final": self.inputs_}

    def describe(self, *, adjusted: bool) -> str:
        """Name the steps that it takes."""
        final = RandomForest(
            self.n_estimators,
            max_features=self.max_features,
            min_samples_leaf=self.min_samples_leaf,
        )
        steps = [
            "its features were selected by the out-of-bag importances of "
            + counted(self.n_selection_trees, "tree")
        ]
        if self.stepwise:
            steps[0] += " and then by forward stepwise selection"
        if self.bias_correction:
            steps.append("its bias was corrected by a linear fit to its out-of-bag predictions")
        return f"{final.describe(adjusted=adjusted)}; {', and '.join(steps)} (Dvornek et al., 2016)"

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
            self.notes_.append(
                "no feature passed the importance threshold, so the top one was kept"
            )
        self.inputs_ = self.candidates_
        if self.stepwise:
            refinement = ("refined", selection, self.n_estimators, self.max_features)
            self.inputs_ = training.remember(refinement, lambda: self._refine(training, y, seed))
        final = self._bag(training, y, self.inputs_.tolist(), stream(seed, "final trees"))
        self.trees_ = final.trees
        self.notes_ += stump_notes(final)
        self.slope_, self.intercept_ = 1.0, 0.0
        if self.bias_correction:
            self._correct_bias(final.oob_prediction(), y)

    def _select(self, training: TrainingSet, y: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
        generator = stream(seed, "selection")
        forest = trees.grow(
            sorted_features(training),
            y,
            training.groups,
            generator,
            n_trees=self.n_selection_trees,
            tries=count_tries(1 / 3, training.n_features),
            min_leaf=self.min_samples_leaf,
        )
        return rank_candidates(*forest.importances(), generator)

    def _refine(self, training: TrainingSet, y: np.ndarray, seed: int) -> np.ndarray:
        generator = stream(seed, "stepwise")
        kept: list[int] = []
        lowest = np.inf
        for candidate in self.candidates_.tolist():
            error = self._bag(training, y, [*kept, candidate], generator).oob_error()
            if error < lowest:
                kept, lowest = [*kept, candidate], error
        return np.array(kept)

    def _bag(
        self,
        training: TrainingSet,
        y: np.ndarray,
        inputs: list[int],
        generator: np.random.Generator,
    ) -> trees.Grown:
        return trees.grow(
            trees.only(sorted_features(training), inputs),
            y,
            training.groups,
            generator,
            n_trees=self.n_estimators,
            tries=count_tries(self.max_features, len(inputs)),
            min_leaf=self.min_samples_leaf,
        )

    def _correct_bias(self, out_of_bag: np.ndarray, y: np.ndarray) -> None:
        centred = out_of_bag - out_of_bag.mean()
        covariance, variance = centred @ (y - y.mean()), centred @ centred
        if covariance > 0 and variance > 1e-12 * len(y) * y.var() and np.ptp(y) > 0:
            self.slope_ = float(covariance / variance)
            self.intercept_ = float(y.mean() - self.slope_ * out_of_bag.mean())
        else:
            self.notes_.append("the bias correction had no positive slope, so it was left out")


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
