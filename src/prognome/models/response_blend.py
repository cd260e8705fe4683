"""The default model for maps: an even blend of models that fail in different ways."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from prognome.data.partition import deal
from prognome.models.base import Model, Shape
from prognome.models.forests.forest import RandomForest, StepwiseBagging
from prognome.models.formula import Formula
from prognome.models.linear import dual_ridge
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.parameters import COUNT, SEED
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream
from prognome.text.notes import Note

RESAMPLES = 6
# Of the mean squared length of a person's voxels. Twenty people tune it worse than it is fixed.
DIFFUSE_PENALTY = 0.5


@dataclass(eq=False, repr=False)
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

    n_estimators: int = field(default=1000, metadata=COUNT)
    _: KW_ONLY
    n_selection_trees: int = field(default=5000, metadata=COUNT)
    min_samples_leaf: int = field(default=5, metadata=COUNT)
    random_state: RandomState = field(default=None, metadata=SEED)

    def formula(self) -> Formula:
        """Return the mean of the four models."""
        forest, stepwise = (part.formula().scaled(1 / 4) for part in (self.forest_, self.stepwise_))
        forests = forest.forests + stepwise.forests
        return Formula(self.n_features_in_, self.intercept_ / 2, self.coef_ / 2, forests)

    def selections(self) -> dict[str, np.ndarray]:
        """Return the candidates and final inputs of the stepwise model."""
        return self.stepwise_.selections()

    def describe(self, *, adjusted: bool) -> str:
        """Name its four models."""
        return Note("model_blend", model=self, resamples=RESAMPLES)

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
        masks = (parts != part for part in np.unique(parts))
        # Too few people to leave any out train whole.
        kept = [mask for mask in masks if mask.sum() > 2 + training.covariates.shape[1]]
        kept = kept or [parts >= 0]
        weights = [_on_all_voxels(training, y) for y in Y.T]
        for mask in kept:
            some = training.subset(mask)
            fits = RidgeCPM(random_state=seed).fit_each(some, some.residuals(Y[mask]))
            for total, fit in zip(weights, fits, strict=True):
                total += fit.coef_ / len(kept)
        return [total / 2 for total in weights]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: np.ndarray) -> None:
        self.coef_ = shared
        self.intercept_ = float(np.mean(y - training.weigh(shared, training.rows)))
        settings, Y = self.get_params(), y[:, None]
        (self.stepwise_,) = StepwiseBagging(**settings, bias_correction=False).fit_each(training, Y)
        del settings["n_selection_trees"]
        (self.forest_,) = RandomForest(**settings, importance=False).fit_each(training, Y)
        self.notes_ += self.forest_.notes_


def _on_all_voxels(training: TrainingSet, y: np.ndarray) -> np.ndarray:
    """Return the weights of a ridge in which every feature set has the same variance."""
    feature_sets = training.layout.distinct_feature_sets
    factors, gram = np.zeros(training.n_features), np.zeros((len(y), len(y)))
    for feature_set in feature_sets:
        part = training.gram(feature_set)
        if (trace := np.trace(part, dtype=np.float64)) > 0:
            factors[training.columns(feature_set)] = factor = len(y) / (trace * len(feature_sets))
            gram += factor * part
    dual = dual_ridge.solve(gram, y, DIFFUSE_PENALTY)
    return np.asarray(factors * training.primal_weights(dual, training.chunks())[0])
