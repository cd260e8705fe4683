"""A model that is shown only a subset of the study's features."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from prognome.data.features import FeatureMatrix, Memo
from prognome.data.subsets import Subset, SubsetFeatures
from prognome.models.base import Batteries, Model, Predictions, Shape, as_called
from prognome.prepare.step import Cohort, PlannedStep
from prognome.prepare.training_set import TrainingSet

# Batches run one after another, and the last folds of one overlap with the first of the next.
_BATCHES_HELD = 2


class Lesioned(Model):
    """Fits ``model`` on a subset, which every step prepares afresh in each fold.

    To the engine it is one more model. So the subsets of a ``batch`` share a fold's imputation and
    reference models, and a cluster's workers cut them from the features that they already hold.
    """

    def __init__(
        self, model: Model, subset: Subset, steps: Sequence[PlannedStep], batch: str
    ) -> None:
        self.model, self.subset, self.steps, self.batch = model, subset, steps, batch
        self.batch_size, self.gives_held_out = model.batch_size, model.gives_held_out
        self.learns_from_battery = model.learns_from_battery

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"{as_called(self.model)} on {self.subset.name}"

    def predict_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries, rows: np.ndarray
    ) -> Predictions:
        """Hand the model the same people with fewer features."""
        whole, shared = training.features, training.unadjusted
        # A fold keeps hold of its batch, however many others have begun since.
        held = shared.remember(self.batch, partial(_batches_of(whole), self.batch))
        features = held.remember(self.subset, partial(SubsetFeatures, whole, self.subset))
        cohort = Cohort(features, training.cohort.covariates, training.cohort.table)
        on_subset = partial(
            TrainingSet, cohort, training.rows, groups=training.groups, steps=self.steps
        )
        unadjusted = shared.remember(self.subset, lambda: on_subset().unadjusted)
        return self.model.predict_outcomes(on_subset(unadjusted=unadjusted), Y, batteries, rows)

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Estimate the model's time on so many features."""
        return {repr(self): sum(self.model.seconds(self._shape(shape)).values())}

    def shared_seconds(self, shape: Shape) -> float:
        """Estimate what the model prepares for all folds of the subset."""
        return self.model.shared_seconds(self._shape(shape))

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the subset's features, beside what the whole study's folds have shared."""
        smaller = self._shape(shape)
        shared, per_item = np.sum([(smaller.n_bytes, 0), *self.model.memory(smaller).values()], 0)
        kept = {name: (needs[0], 0.0) for name, needs in self.model.memory(shape).items()}
        return kept | {repr(self): (_BATCHES_HELD * shared, per_item)}

    def _shape(self, shape: Shape) -> Shape:
        return shape._replace(
            n_features=self.subset.n_features,
            n_sets=min(shape.n_sets, len(self.subset.pieces)),
            n_logarithms=min(shape.n_logarithms, self.subset.n_features),
        )


def _batches_of(features: FeatureMatrix) -> Callable[[str], Memo]:
    """Return where the latest batches keep their subsets, for all folds and outcomes to share."""
    return features.remember("batches", lambda: lru_cache(_BATCHES_HELD)(lambda _: Memo()))


def free_subsets(features: FeatureMatrix) -> None:
    """Push out the last batches, which would otherwise live as long as the result."""
    for number in range(_BATCHES_HELD):
        _batches_of(features)(str(number))
