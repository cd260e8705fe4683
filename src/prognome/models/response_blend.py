"""The default model for maps: an even blend of models that fail in different ways."""

from collections.abc import Sequence

import numpy as np

from prognome.data.partition import deal
from prognome.errors import counted
from prognome.models.base import Model, Shape
from prognome.models.forests.forest import RandomForest
from prognome.models.forests.stepwise_bagging import StepwiseBagging
from prognome.models.formula import Formula
from prognome.models.linear import dual_ridge
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.weights import intercept, primal_weights
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream

RESAMPLES = 6
# Of the mean squared length of a person's voxels. Twenty people tune it worse than it is fixed.
DIFFUSE_PENALTY = 0.5


class ResponseBlend(Model):
    """The mean of a forest, the stepwise bagging of Dvornek et al., and two ridge regressions.

    Stepwise bagging finds a few strong voxels, and the forest steadies it. One ridge takes all
    voxels, for diffuse signal. The other selects them, and is averaged over six resamples that each
    leave out a sixth of the people. The weights are equal, since twenty people cannot choose better
    ones, and there is no bias correction, which would stretch noise.

    Parameters
    ----------
    n_estimators, n_selection_trees, min_samples_leaf : int
        As in :class:`StepwiseBagging`.
    random_state : int, RandomState or None

    Attributes
    ----------
    forest_ : RandomForest
    stepwise_ : StepwiseBagging
    coef_, intercept_
        The mean of the two ridges.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 50))
    >>> ResponseBlend(random_state=0).fit(X[:30], X[:30, 7]).score(X[30:], X[30:, 7]) > 0.5
    True
    """

    def __init__(
        self,
        n_estimators: int = 1000,
        *,
        n_selection_trees: int = 5000,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_selection_trees = n_selection_trees
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        StepwiseBagging(**self.get_params()).check_parameters()

    def formula(self) -> Formula:
        """Return the mean of the four models."""
        forests = [
            forest
            for part in (self.forest_, self.stepwise_)
            for forest in part.formula().scaled(1 / 4).forests
        ]
        return Formula(self.n_features_in_, self.intercept_ / 2, self.coef_ / 2, tuple(forests))

    def selections(self) -> dict[str, np.ndarray]:
        """Return the candidates and final inputs of the stepwise model."""
        return self.stepwise_.selections()

    def describe(self, *, adjusted: bool) -> str:
        """Name its four models."""
        return (
            "the average of four models: a random forest of "
            f"{counted(self.n_estimators, 'tree')}; as many bagged trees on features that were "
            f"selected by the importances of {counted(self.n_selection_trees, 'tree')} and then "
            "stepwise (Dvornek et al., 2016); a ridge regression on all features; and a ridge "
            "regression on the features that correlated with the outcome, averaged over "
            f"{RESAMPLES} subsamples of the training set. All trees had at least "
            f"{counted(self.min_samples_leaf, 'observation')} per leaf"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Add up its parts."""
        ridges = {repr(self): RESAMPLES * sum(RidgeCPM().seconds(shape).values())}
        forest, stepwise = RandomForest(self.n_estimators), StepwiseBagging(**self.get_params())
        return ridges | forest.seconds(shape) | stepwise.seconds(shape)

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for forests and for ridges."""
        return StepwiseBagging(**self.get_params()).memory(shape) | RidgeCPM().memory(shape)

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[np.ndarray]:
        """Return each target's mean ridge weights."""
        seed = as_seed(self.random_state)
        parts = deal(training.groups, RESAMPLES, stream(seed, "resamples"))
        # Too few people to leave any out train whole.
        kept = [
            mask
            for part in np.unique(parts)
            if (mask := parts != part).sum() > 2 + training.covariates.shape[1]
        ]
        kept = kept or [parts >= 0]
        weights = [_on_all_voxels(training, y) for y in Y.T]
        for mask in kept:
            some = training.subset(mask)
            for total, fit in zip(
                weights,
                RidgeCPM(random_state=seed).fit_each(some, some.residuals(Y[mask])),
                strict=True,
            ):
                total += fit.coef_ / len(kept)
        return [total / 2 for total in weights]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: np.ndarray) -> None:
        self.coef_, self.intercept_ = shared, intercept(training, shared, y)
        settings = self.get_params()
        (self.stepwise_,) = StepwiseBagging(**settings, bias_correction=False).fit_each(
            training, y[:, None]
        )
        del settings["n_selection_trees"]
        (self.forest_,) = RandomForest(**settings, importance=False).fit_each(training, y[:, None])
        self.notes_ += self.forest_.notes_


def _on_all_voxels(training: TrainingSet, y: np.ndarray) -> np.ndarray:
    """Return the weights of a ridge in which every block of the layout has the same variance."""
    layout, factors = training.features.layout, np.zeros(training.n_features)
    blocks, gram = layout.distinct_feature_sets, np.zeros((len(y), len(y)))
    for block in blocks:
        part = training.gram(block if len(blocks) > 1 else None)
        if (trace := np.trace(part, dtype=np.float64)) > 0:
            factors[layout.in_feature_set(block)] = factor = len(y) / (trace * len(blocks))
            gram += factor * part
    dual = dual_ridge.solve(gram, y, DIFFUSE_PENALTY)
    return np.asarray(factors * primal_weights(training.chunks(), dual, training.n_features)[0])
