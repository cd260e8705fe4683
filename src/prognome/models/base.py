"""The contract of a model: one fit that serves a single target or a batch."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from prognome.data.algebra import orthonormal
from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix, Layout
from prognome.models.formula import Formula
from prognome.models.views import in_one_unit, may_be_tables
from prognome.parameters import check_fields
from prognome.prepare.basic_steps import residuals_from
from prognome.prepare.training_set import TrainingSet
from prognome.text.notes import Note

# For each outcome, the training people's observed scores, with the outcome's own first.
Batteries = Sequence[np.ndarray]
_FLOATS = [np.float64, np.float32]


class Shape(NamedTuple):
    """The size of one fold's work, for estimates of time and memory."""

    n_people: float
    n_features: int
    itemsize: int = 4
    n_targets: int = 1
    n_sets: int = 1
    is_plain: bool = True
    n_logarithms: int = 0

    @property
    def n_bytes(self) -> float:
        """The size of the features."""
        return self.n_people * self.n_features * self.itemsize


class Predictions(NamedTuple):
    """What a model gave for a batch.

    Attributes
    ----------
    values : ndarray of shape (n_targets, n_people)
    notes : set of str
    held_out : ndarray of shape (n_targets, n_training_people), or None
        What the features add to each training person's prediction when they are left out.
    explain : callable
        Gives the first target's selections, and its predictions for the training people.
    choices : dict of float, optional
        The first target's threshold and the like.
    """

    values: np.ndarray
    notes: set[str]
    held_out: np.ndarray | None
    explain: Callable[[], tuple[dict[str, np.ndarray], np.ndarray]]
    choices: dict[str, float] | None = None


class Request(NamedTuple):
    """A model seeded for one fold, and the arguments of its :meth:`Model.predict_outcomes`."""

    model: "Model"
    training: TrainingSet
    Y: np.ndarray
    batteries: Sequence[np.ndarray]
    rows: np.ndarray


# To a type checker, a dataclass with an untyped base such as scikit-learn's takes any keyword.
if TYPE_CHECKING:

    class _Regressor:
        def __getattr__(self, name: str) -> Any: ...
        def __repr__(self, N_CHAR_MAX: int = 700) -> str: ...
else:

    class _Regressor(RegressorMixin, BaseEstimator): ...


class Model(_Regressor):
    """A scikit-learn regressor whose ``fit`` is the one-column case of :meth:`fit_each`.

    Our models are dataclasses. Their fields are their parameters, and a field's metadata is the
    rule for its value, as in ``parameters.py``.

    Attributes
    ----------
    notes_ : list of Note
        The fallbacks that this fit had to take.
    """

    # Permutations in one work item. They share a pass over the features, and are lost together.
    batch_size = 32
    # By default: the permutations, and the people times repeats, that its speed allows.
    default_permutations, repeated_people = 199, 60
    # Whether a fit leaves ``held_out_``, which spares classes their inner folds.
    gives_held_out = False
    # Whether `_share` is safe with missing values and notices them, which spares `fit` a pass.
    finds_missing = False
    # Whether it can tell a filled scan from a real one, and whether it learns from all the observed
    # scores in place of imputed ones.
    notices_filled_scans = True
    learns_from_battery = False
    # Whether its parameters name columns of the features, so that it cannot be fitted on a subset.
    names_features = False
    # Whether all the folds of a cross-validation come to `predict_requests` at once.
    takes_all_folds = False
    # Whether it weighs features by their size, and so needs them in one unit. It has a ``coef_``.
    needs_one_unit = False

    coef_: np.ndarray
    n_features_in_: int
    held_out_: np.ndarray

    @property
    def fixed_weights(self) -> np.ndarray | None:
        """The weights of a score that was fixed beforehand, which is then tested as it stands."""
        return None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
            Finite values. :func:`prognome.evaluate` fills missing ones from training people.
        y : array-like of shape (n_people,)
        groups : array-like of shape (n_people,), optional
            Families or repeated scans, kept together in inner folds and bootstrap samples.
        """
        training, target = self._read(X, y, groups)
        with np.errstate(all="ignore"):
            fits = self.fit_each(training, target[:, None])
        self._refuse_missing(training)
        vars(self).update(vars(next(fits)))
        return self

    def fit_each(self, training: TrainingSet, Y: np.ndarray) -> Iterator[Self]:
        """Yield, for each column of ``Y``, the model that ``fit`` would give."""
        self.check_parameters()
        training, scales = in_one_unit(training) if self.needs_one_unit else (training, None)
        return self._learn_each(training, Y, self._share(training, Y), scales)

    def fit_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries
    ) -> Iterator[Self]:
        """Yield a model for each column of ``Y`` in a study, where each comes with its battery."""
        if self.notices_filled_scans and training.lacks_scans:
            # Who lacks a scan must not predict the target.
            absent = training.features.absent()[training.rows]
            Y = residuals_from(orthonormal(np.column_stack([training.covariates, absent])), Y)
        return self.fit_each(training, Y)

    def predict_outcomes(
        self, training: TrainingSet, Y: np.ndarray, batteries: Batteries, rows: np.ndarray
    ) -> Predictions:
        """Fit a batch and predict some people. A model may do so without forming every fit."""
        fits = self.fit_outcomes(training, Y, batteries)
        first, values, held_out, notes = next(fits), [], [], set()
        for fitted in chain([first], fits):
            values.append(fitted.predict_people(training, rows))
            held_out += [fitted.held_out_] if self.gives_held_out else []
            notes.update(fitted.notes_)
        return Predictions(
            np.array(values),
            notes,
            np.array(held_out) if held_out else None,
            lambda: (first.selections(), first.predict_people(training, training.rows)),
            first.choices(),
        )

    def predict_requests(self, requests: Sequence[Request]) -> list[Predictions]:
        """Answer for several folds, between which a model may share its work."""
        return [each.model.predict_outcomes(*each[1:]) for each in requests]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the target for each row of ``X``."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self.formula().apply(values)

    def formula(self) -> Formula:
        """Return all that prediction needs."""
        raise NotImplementedError

    def predict_people(self, training: TrainingSet, rows: np.ndarray) -> np.ndarray:
        """Predict any of the study's people, prepared as the model's training people were."""
        return self.formula().predict_people(training, rows)

    def selections(self) -> dict[str, np.ndarray]:
        """Return the columns that each stage of the fit kept."""
        return {}

    def choices(self) -> dict[str, float]:
        """Return the settings that this fit used or tuned, such as its threshold."""
        return {}

    def settled(self, dataset: Dataset, notes: list[str]) -> Self:
        """Return the model for one study's features, and note anything that it had to assume."""
        return self

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        check_fields(self)

    def check_covariates(self, has_any: bool) -> None:
        """Raise InputError if it needs covariates that the study lacks."""

    def describe(self, *, adjusted: bool) -> str:
        """Return a noun phrase for a methods section. ``adjusted``: there are covariates."""
        return as_called(self)

    def describe_further(self, layout: Layout) -> list[str]:
        """Return any sentences that follow the phrase, on how it treats these tasks."""
        return [Note("model_in_one_unit")] if self.needs_one_unit and may_be_tables(layout) else []

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Estimate a fit's time on a 2 GHz core. Parts that models name alike are done once."""
        n, p = shape.n_people, shape.n_features
        return {repr(self): 0.002 + 2.5e-7 * n * n + 2e-9 * n * p}

    def shared_seconds(self, shape: Shape) -> float:
        """Estimate the time of what one thread prepares for all folds."""
        return 0.0

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Estimate the bytes that all folds share, and those of each; likewise by part."""
        return {"copies": (0, 3 * shape.n_bytes)}  # ours, and the two that a pipeline may make

    def _read(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[TrainingSet, np.ndarray]:
        self.check_parameters()
        self.notes_: list[str] = []
        values, target = validate_data(
            self, X, y, dtype=_FLOATS, y_numeric=True, ensure_min_samples=2, ensure_all_finite=False
        )
        check_consistent_length(values, groups)
        labels = None if groups is None else np.asarray(groups)
        training = TrainingSet(self._features(values), groups=labels)
        if not self.finds_missing:
            self._refuse_missing(training)
        return training, target.astype(np.float64)

    def _features(self, values: np.ndarray) -> FeatureMatrix:
        return FeatureMatrix(values)

    def _refuse_missing(self, training: TrainingSet) -> None:
        if not training.features.is_finite():
            assert_all_finite(training.features.values, input_name="X")

    def _learn_each(
        self, training: TrainingSet, Y: np.ndarray, parts: Iterable[Any], scales: np.ndarray | None
    ) -> Iterator[Self]:
        for y, shared in zip(Y.T, parts, strict=True):
            model = copy.copy(self)
            model.n_features_in_, model.notes_ = training.n_features, []
            model._learn(training, np.ascontiguousarray(y), shared)
            if scales is not None:
                model.coef_ = model.coef_ / scales
            yield model

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[Any]:
        """Do the work that is cheaper for all columns at once, and return each one's part."""
        return [None] * Y.shape[1]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Any) -> None:
        raise NotImplementedError


def as_called(estimator: BaseEstimator) -> str:
    """Spell an estimator as it would be typed."""
    return " ".join(estimator.__repr__(N_CHAR_MAX=2000).split())


class LinearRegressor(Model):
    """A regressor that ends in a weight per feature and an intercept."""

    intercept_: float
    notices_filled_scans, repeated_people = False, 300

    def formula(self) -> Formula:
        """Return the weights."""
        return Formula(self.n_features_in_, self.intercept_, self.coef_)

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for Gram matrices, and for the edges that each target of a batch selects."""
        n = shape.n_people
        # Per edge and target: a weight, and a byte for each inner fold.
        choices = (14 * shape.n_targets + 64) * shape.n_features
        grams = (7 + 2 * shape.n_sets) * shape.itemsize * n * n
        return {"linear": (8 * shape.n_sets * n * n, grams + choices + min(shape.n_bytes, 2**27))}
